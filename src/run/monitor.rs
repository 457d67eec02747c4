//! The metrics that a run takes as it trains.

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::Result;
use crate::estimator::Diagnostics;
use crate::eval::{Enumeration, energy_coefficient, flipped_share};
use crate::train::Trainer;

const TEST_ROWS: usize = 2000;
/// Fields that the likelihood may always cost at a measurement: a few milliseconds' worth.
const QUICK: u128 = 1 << 22;

/// How well the model fits the test data after an epoch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metrics {
    /// The epochs done.
    pub epoch: usize,
    /// The [energy coefficient](crate::energy_coefficient) between samples and test rows.
    pub energy_coefficient: f64,
    /// The share of test values that one Gibbs sweep flips.
    pub flipped: f64,
    /// The root mean square change of ±1 values in that sweep.
    pub reconstruction_error: f64,
    /// The exact mean log-probability of a test row, if the model is small enough for that to be quick.
    pub log_likelihood: Option<f64>,
    /// What the estimator reported since the last measurement.
    pub diagnostics: Diagnostics,
}

pub struct Monitor {
    pub test_rows: Dataset,
}

impl Monitor {
    pub fn new(test_data: &Dataset) -> Self {
        Self { test_rows: test_data.thinned(TEST_ROWS) }
    }

    /// Every epoch uses the same draws, so a change in the metrics is a change in the model.
    pub fn measure<B: Backend>(&self, trainer: &mut Trainer<B>) -> Result<Metrics> {
        trainer.check_bounded()?;
        let (model, epoch, seed) = (trainer.model(), trainer.epoch(), trainer.config().seed);
        // Without belief generation a sample takes many sweeps, so there are fewer.
        let (count, sweeps) = if model.belief().is_some() { (TEST_ROWS, 0) } else { (250, 32) };
        let samples = model.sample(count, sweeps, seed)?;
        let flipped = flipped_share(&self.test_rows, &model.gibbs(&self.test_rows, 1, seed)?)?;
        let energy_coefficient = energy_coefficient(&self.test_rows, &samples)?;
        // On more data it may cost as much as a few sweeps over all of it.
        let sweep = trainer.data().rows() as u128 * (model.visible() + model.hidden()) as u128;
        let is_quick = Enumeration::new(model.visible(), model.hidden()).fields()
            <= QUICK.max(2 * sweep)
            && model.check_enumerable().is_ok();
        let log_likelihood = is_quick
            .then(|| model.evaluate(&self.test_rows))
            .transpose()?
            .map(|exact| exact.log_likelihood);
        Ok(Metrics {
            epoch,
            energy_coefficient,
            flipped,
            reconstruction_error: reconstruction_error(flipped),
            log_likelihood,
            diagnostics: trainer.take_diagnostics(),
        })
    }
}

pub fn reconstruction_error(flipped: f64) -> f64 {
    2.0 * flipped.sqrt()
}

/// Whether an epoch is measured: every one up to 1000, then every tenth up to 10,000, and so on.
/// Where an epoch is a single update, the thinning starts at 100, so that time goes to training.
pub fn is_due<B: Backend>(trainer: &Trainer<B>) -> bool {
    let digits = if trainer.updates() == trainer.epoch() { 2 } else { 3 };
    let dropped = (trainer.epoch().max(1).ilog10() + 1).saturating_sub(digits);
    trainer.is_between_epochs() && trainer.epoch().is_multiple_of(10usize.pow(dropped))
}
