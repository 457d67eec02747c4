//! The metrics that a run takes as it trains.

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::Result;
use crate::eval::{energy_coefficient, flipped_share};
use crate::model::Rbm;

const TEST_ROWS: usize = 2000;

/// How well the model fits the test data after an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
}

pub struct Monitor {
    pub test_rows: Dataset,
}

impl Monitor {
    pub fn new(test_data: &Dataset) -> Self {
        Self { test_rows: test_data.thinned(TEST_ROWS) }
    }

    /// Every epoch uses the same draws, so a change in the metrics is a change in the model.
    pub fn measure<B: Backend>(&self, model: &Rbm<B>, epoch: usize, seed: u64) -> Result<Metrics> {
        // Without belief generation a sample takes many sweeps, so there are fewer.
        let (count, sweeps) = if model.belief().is_some() { (TEST_ROWS, 0) } else { (250, 32) };
        let samples = model.sample(count, sweeps, seed)?;
        let flipped = flipped_share(&self.test_rows, &model.gibbs(&self.test_rows, 1, seed)?)?;
        let energy_coefficient = energy_coefficient(&self.test_rows, &samples)?;
        Ok(Metrics {
            epoch,
            energy_coefficient,
            flipped,
            reconstruction_error: reconstruction_error(flipped),
        })
    }
}

pub fn reconstruction_error(flipped: f64) -> f64 {
    2.0 * flipped.sqrt()
}

/// Every epoch up to 1000, then every tenth up to 10,000, and so on, so that long runs on small
/// data spend their time training.
pub fn is_due(epoch: usize) -> bool {
    epoch.is_multiple_of(10usize.pow(epoch.max(100).ilog10() - 2))
}
