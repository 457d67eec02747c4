//! The metrics that a run takes as it trains.

use std::sync::OnceLock;

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::data::Dataset;
use crate::error::Result;
use crate::estimator::{Diagnostics, Estimator};
use crate::eval::{Change, energy_coefficient_with};
use crate::model::{Enumeration, Rbm};
use crate::sampler::Imputation;
use crate::train::Trainer;

const TEST_ROWS: usize = 2000;
/// Fields that the likelihood may always cost at a measurement: a few milliseconds' worth.
const QUICK: u128 = 1 << 22;
/// The cells of each row that the pseudo-likelihood is estimated from.
const CELLS: usize = 32;

/// How well the model fits after an epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The epochs done.
    pub epoch: usize,
    /// The [energy coefficient](crate::energy_coefficient) between samples and test rows.
    pub energy_coefficient: f64,
    /// The fit to the test data, or to the training data if there is no other.
    #[serde(flatten)]
    pub fit: Fit,
    /// The fit to the training data, if there is test data too.
    #[serde(default)]
    pub training: Option<Fit>,
    /// What the estimator reported since the last measurement.
    pub diagnostics: Diagnostics,
}

/// How well the model fits some rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The share of values that one Gibbs sweep flips, unless they are measurements.
    pub flipped: Option<f64>,
    /// The root mean square [change](Change) in that sweep.
    #[serde(default)]
    pub reconstruction_error: f64,
    /// An estimate of the mean [pseudo-likelihood](crate::RowScores) of a row. Belief generation does
    /// not aim at probabilities, and has none. Nor have Gaussian units.
    pub pseudo_likelihood: Option<f64>,
    /// The exact mean log-probability of a complete row, if the model is small enough for that to be quick.
    pub log_likelihood: Option<f64>,
}

impl Fit {
    /// The log-likelihood, or else the pseudo-likelihood.
    pub fn score(&self) -> Option<f64> {
        self.log_likelihood.or(self.pseudo_likelihood)
    }
}

pub struct Monitor {
    pub test_rows: Dataset,
    training_rows: Option<Dataset>,
    /// The mean distance between test rows, which takes longer to find than all the others.
    spread: OnceLock<f64>,
}

impl Monitor {
    pub fn new(training: &Dataset, test: Option<&Dataset>) -> Self {
        let some_rows = |data: &Dataset| match data.weights {
            // Even steps could pass over a row that has most of the weight.
            Some(_) if data.rows() > TEST_ROWS => {
                Dataset { weights: None, ..data.select(&data.by_weight(TEST_ROWS, 0.5)) }
            }
            _ => data.thinned(TEST_ROWS),
        };
        let some_rows = |data| Dataset { probabilities: None, ..some_rows(data) };
        Self {
            test_rows: some_rows(test.unwrap_or(training)),
            training_rows: test.map(|_| some_rows(training)),
            spread: OnceLock::new(),
        }
    }

    /// Every epoch uses the same draws, so a change in the metrics is a change in the model.
    pub fn measure<B: Backend>(&self, trainer: &mut Trainer<B>) -> Result<Metrics> {
        trainer.check_bounded()?;
        let (model, seed) = (trainer.model(), trainer.config().seed);
        let is_belief = trainer.config().estimator == Estimator::Belief;
        // Without belief generation a sample takes many sweeps, so there are fewer.
        let (count, sweeps) =
            if is_belief { (TEST_ROWS, 0) } else { (250, model.default_sweeps().min(16)) };
        let count = affordable(count, &model);
        let samples = model.sample(count, sweeps, seed)?;
        let is_quick = has_quick_likelihood(&model, trainer.data());
        let folded = (!is_belief).then(|| model.folded()).transpose()?;
        let fit = |rows: &Dataset| -> Result<(Fit, Dataset)> {
            let filled = filled(&model, rows, seed)?;
            let exact =
                is_quick.then(|| rows.complete()).flatten().map(|rows| model.evaluate(&rows));
            let pseudo = |folded: &Rbm<B>| {
                Some(filled.mean_of(&folded.pseudo_likelihoods(&filled, stride(&filled))?))
            };
            let Change { flipped, error } = Change::new(&filled, &model.gibbs(&filled, 1, seed)?)?;
            let fit = Fit {
                flipped,
                reconstruction_error: error,
                pseudo_likelihood: folded.as_ref().and_then(pseudo),
                log_likelihood: exact.transpose()?.map(|exact| exact.log_likelihood),
            };
            Ok((fit, filled))
        };
        let (test_fit, filled) = fit(&self.test_rows)?;
        let test_rows = filled.plain().thinned(TEST_ROWS);
        // Missing cells are filled anew by each model.
        let spread = if self.test_rows.missing.is_none() { &self.spread } else { &OnceLock::new() };
        Ok(Metrics {
            epoch: trainer.epoch(),
            energy_coefficient: energy_coefficient_with(&test_rows, spread, &samples)?,
            fit: test_fit,
            training: self.training_rows.as_ref().map(fit).transpose()?.map(|(fit, _)| fit),
            diagnostics: trainer.take_diagnostics(),
        })
    }
}

/// Whether the metrics have the exact likelihood. On much data it may cost as much as a few sweeps over it all.
pub fn has_quick_likelihood<B: Backend>(model: &Rbm<B>, data: &Dataset) -> bool {
    let sweep = data.rows() as u128 * (model.visible() + model.hidden()) as u128;
    Enumeration::of(&model.stack).fields() <= QUICK.max(2 * sweep)
        && model.check_enumerable().is_ok()
}

/// Fewer rows have more of their cells looked at.
fn stride(rows: &Dataset) -> usize {
    (rows.rows() * rows.width() / (TEST_ROWS * CELLS))
        .clamp(1, rows.width().div_ceil(CELLS))
        .min(rows.columns())
}

/// The rows with any missing cells drawn.
pub fn filled<B: Backend>(model: &Rbm<B>, rows: &Dataset, seed: u64) -> Result<Dataset> {
    model.impute(rows, &Imputation { draw: true, sweeps: 16, seed })
}

/// This many chains, or fewer if the model has over half a million weights.
pub fn affordable<B: Backend>(chains: usize, model: &Rbm<B>) -> usize {
    (chains * 500_000 / (model.visible() * model.hidden())).clamp(chains / 16, chains)
}

/// Whether an epoch is measured. Unless the job says, that is every one up to 1000, then every tenth
/// up to 10,000, and so on. A short epoch can cost less than its metrics, so those thin out sooner.
pub fn is_due(job: &Job, rows: usize, epoch: usize) -> bool {
    let (digits, is_short) = (epoch.max(1).ilog10() + 1, rows < 10_000);
    let dropped = digits.saturating_sub(if is_short { 2 } else { 3 });
    let dropped = dropped.max((is_short && epoch > 30 && job.patience.is_none()).into());
    epoch.is_multiple_of(job.measure_every.unwrap_or(10usize.pow(dropped)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::train::Config;

    #[test]
    fn short_epochs_thin_out_sooner_unless_the_job_needs_them() {
        let measured = |rows, epochs, patience, measure_every| {
            let job = Job { patience, measure_every, ..Job::new("", Config::default()) };
            (1..=epochs).filter(|&epoch| is_due(&job, rows, epoch)).count()
        };
        assert_eq!(measured(60_000, 2000, None, None), 1000 + 100);
        assert_eq!(measured(5000, 2000, None, None), 30 + 97 + 10);
        assert_eq!(measured(5000, 2000, Some(5), None), 100 + 90 + 10);
        assert_eq!(measured(5000, 2000, None, Some(1)), 2000);
        assert_eq!(measured(60_000, 30, None, Some(7)), 4);
    }
}
