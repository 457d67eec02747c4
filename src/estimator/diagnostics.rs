//! What estimators report about their own health.

use burn::record::Record;
use serde::{Deserialize, Serialize};

use super::Estimator;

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
pub struct Tally {
    updates: usize,
    sums: Vec<f64>,
}

impl Tally {
    pub(super) fn add(&mut self, figures: &[f64]) {
        self.sums.resize(figures.len(), 0.0);
        self.sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
        self.updates += 1;
    }

    /// Each repeat's means, after which the tally starts again.
    pub fn take(&mut self, estimator: Estimator, repeats: usize) -> Vec<Diagnostics> {
        let Self { updates, sums } = std::mem::take(self);
        let each = sums.len() / repeats;
        let report = |repeat: usize| {
            let mut means = sums[repeat * each..][..each].iter().map(|sum| sum / updates as f64);
            let effective_size = estimator.is_weighted().then(|| means.next()).flatten();
            Diagnostics { effective_size, swap_rates: means.collect() }
        };
        (0..repeats).map(report).collect()
    }
}
