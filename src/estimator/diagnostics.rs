//! What estimators report about their own health.

use burn::prelude::{Backend, Tensor};
use burn::record::Record;
use serde::{Deserialize, Serialize};

use super::Estimator;
use crate::backend::ops;

/// Updates whose figures are added in single precision, where they are made.
const RUN: usize = 256;

/// Means over the updates since the last report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Diagnostics {
    /// For a weighted estimator, 1 / Σw²: from one to the number of chains.
    pub effective_size: Option<f64>,
    /// For tempering, the share of swaps accepted by each pair of rungs, from the hottest.
    pub swap_rates: Vec<f64>,
}

/// Running sums of an estimator's figures, for each repeat in turn.
#[derive(Clone, Debug, Default, Record)]
pub struct Tally<B: Backend> {
    updates: usize,
    sums: Vec<f64>,
    /// What is not yet in those.
    recent: Option<Tensor<B, 3>>,
}

impl<B: Backend> Tally<B> {
    pub(super) fn add(&mut self, figures: Tensor<B, 3>) {
        let earlier = self.recent.take().filter(|recent| recent.dims() == figures.dims());
        self.recent = Some(earlier.into_iter().fold(figures, Tensor::add));
        self.updates += 1;
        if self.updates.is_multiple_of(RUN) {
            self.settle();
        }
    }

    fn settle(&mut self) {
        if let Some(recent) = self.recent.take().map(|recent| ops().download(recent)) {
            self.sums.resize(recent.len(), 0.0);
            self.sums.iter_mut().zip(recent).for_each(|(sum, recent)| *sum += f64::from(recent));
        }
    }

    /// Each repeat's means, after which the tally starts again.
    pub fn take(&mut self, estimator: Estimator, repeats: usize) -> Vec<Diagnostics> {
        self.settle();
        let Self { updates, sums, .. } = std::mem::take(self);
        let each = sums.len() / repeats;
        let report = |repeat: usize| {
            let mut means = sums[repeat * each..][..each].iter().map(|sum| sum / updates as f64);
            let effective_size = estimator.is_weighted().then(|| means.next()).flatten();
            Diagnostics { effective_size, swap_rates: means.collect() }
        };
        (0..repeats).map(report).collect()
    }
}
