//! One combination of data and settings, and how its repeats are trained and measured.

use std::collections::BTreeSet;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Loaded};
use crate::error::{Error, Result, TENSOR_LIMIT, check_size};
use crate::estimator::{Diagnostics, Estimator, check_exact};
use crate::eval::{Evaluation, evaluate};
use crate::model::Enumeration;
use crate::train::{Config, StackTrainer};
use crate::unit::Units;

/// Updates between reports of progress.
const REPORT_INTERVAL: usize = 200;

/// One combination of data and settings.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cell {
    /// The name or path of the data.
    pub data_name: String,
    /// The estimator, with the settings that tell this cell from others in its study.
    pub label: String,
    /// How each repeat is trained.
    pub config: Config,
    /// The number of independent runs.
    pub repeats: usize,
    /// Whether gradients are compared with the exact one along the way.
    pub cosine: bool,
    /// The data, and what there is to say about it.
    pub loaded: Arc<Loaded>,
}

/// A finished cell.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CellResult {
    /// What was run.
    pub cell: Cell,
    /// How each run went.
    pub repeats: Vec<Outcome>,
}

/// How one run went. Its figures are NaN if it diverged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The final model on the training data.
    pub evaluation: Evaluation,
    /// What the estimator reported between the last two of [`Cell::epochs`].
    pub diagnostics: Diagnostics,
    /// The KL divergence at each of [`Cell::epochs`].
    pub kl: Vec<f64>,
    /// If asked for, the cosine to the exact gradient of W, a and b at each of [`Cell::epochs`].
    pub cosines: Vec<Vec<f64>>,
}

impl Cell {
    /// The epochs after which runs are measured: twenty even steps, and doubling ones before them.
    pub fn epochs(&self) -> Vec<usize> {
        let total = self.config.epochs;
        let (even, early) = (
            (0..=20).map(|step| total * step / 20),
            (1..=6).map(|halvings| (total / 20) >> halvings),
        );
        Vec::from_iter(BTreeSet::from_iter(even.chain(early)))
    }

    pub(super) fn data(&self) -> &Dataset {
        &self.loaded.data
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.config.units == Units::Gaussian {
            return Err(Error::setting(
                "a study",
                "compares KL divergences, which a density does not have from single rows; use `rbm train` and `rbm eval` for gaussian units",
            ));
        }
        self.data().check_complete("a study needs")?;
        let enumeration = self.enumeration()?.for_evaluation()?;
        if self.cosine {
            check_exact(enumeration)?;
        }
        check_size("the rows' probabilities", &[self.repeats, self.data().rows()], TENSOR_LIMIT)
    }

    fn enumeration(&self) -> Result<Enumeration> {
        Ok(Enumeration::new(
            &self.config.check(self.data())?,
            self.data().width(),
            self.config.hidden,
        ))
    }

    /// Roughly the values that one repeat holds at once.
    pub(super) fn footprint(&self) -> u128 {
        let (visible, hidden, [rows, units]) =
            (self.data().width(), self.config.hidden, self.config.largest_tensor(self.data()));
        let enumerates = self.cosine || self.config.estimator == Estimator::Exact;
        let states = self.enumeration().ok().filter(|_| enumerates).map_or(0, |all| all.fields());
        states + (rows * units + visible * hidden) as u128
    }

    /// Roughly what one epoch of one repeat costs, for sharing out work and judging progress.
    pub(super) fn epoch_cost(&self) -> f64 {
        let (config, [rows, _]) = (&self.config, self.config.largest_tensor(self.data()));
        let updates = self.data().rows().div_ceil(config.batch_size) as f64;
        let exact =
            if config.estimator == Estimator::Exact { self.footprint() as f64 } else { 0.0 };
        updates
            * (exact
                + (rows * (self.data().width() + config.hidden)) as f64
                    * (config.sweeps_at(0.5) as f64 + 1.5))
    }

    /// Trains some of the repeats together, unless `progress`, which is told of the epochs done
    /// since its last call, asks to stop.
    pub(super) fn train<B: Backend>(
        &self,
        repeats: Range<usize>,
        device: &B::Device,
        progress: impl Fn(f64) -> ControlFlow<()>,
    ) -> Result<Option<Vec<Outcome>>> {
        let mut trainer = StackTrainer::<B>::new(
            self.config.clone(),
            Dataset::clone(self.data()),
            repeats.clone(),
            device,
        )?;
        let (per_epoch, mut updates) = (trainer.updates_per_epoch(), 0);
        let mut outcomes: Vec<Outcome> = Vec::new();
        for epoch in self.epochs() {
            while updates < epoch * per_epoch {
                let count = REPORT_INTERVAL.min(epoch * per_epoch - updates);
                (0..count).for_each(|_| trainer.update());
                updates += count;
                if progress(count as f64 / per_epoch as f64).is_break() {
                    return Ok(None);
                }
            }
            let cosines = if self.cosine { trainer.cosines() } else { Vec::new() };
            let measured =
                evaluate(&trainer.stack, self.data())?.into_iter().zip(trainer.take_diagnostics());
            let mut earlier = std::mem::take(&mut outcomes).into_iter();
            for (repeat, (evaluation, diagnostics)) in measured.enumerate() {
                let (mut kl, mut curves) =
                    earlier.next().map_or((Vec::new(), vec![Vec::new(); cosines.len()]), |last| {
                        (last.kl, last.cosines)
                    });
                kl.push(evaluation.kl);
                curves
                    .iter_mut()
                    .zip(&cosines)
                    .for_each(|(curve, cosines)| curve.push(cosines[repeat]));
                outcomes.push(Outcome { evaluation, diagnostics, kl, cosines: curves });
            }
        }
        Ok(Some(outcomes))
    }
}
