//! A short trial that finds whether a run would go on to learn the noise in its data.

use burn::prelude::Backend;

use super::monitor::Monitor;
use super::{Job, JobData};
use crate::backend::in_pool;
use crate::error::{Error, Result};
use crate::train::Trainer;
use crate::unit::Units;

/// With this many rows for each hidden unit, noise costs a model too little to look for.
const AMPLE_ROWS: usize = 50;
/// Fewer rows leave too few to hold out.
const FEWEST_ROWS: usize = 129;
/// The trial has one epoch for this many of the run's.
const TRIAL: usize = 8;
/// The share of its best that the held-out score must lose.
const FALL: f64 = 0.01;

impl Job {
    /// Trains for an eighth of the epochs with a tenth of the rows held out. If the fit to those is by
    /// then falling while that to the rest rises, the job gets twice the epochs of the best fit, since
    /// its rate falls to nothing. Tells whether it did. `progress` is given the share of the trial that is done.
    ///
    /// There is no trial for measurements, for up to 128 rows, or with 50 rows for each hidden unit.
    ///
    /// # Errors
    ///
    /// If the settings are bad.
    pub fn shorten_to_fit<B: Backend>(
        &mut self,
        data: &JobData,
        device: &B::Device,
        mut progress: impl FnMut(f64) + Send,
    ) -> Result<bool> {
        self.check()?;
        let (rows, config) = (data.training.data.counted_rows().count(), &self.config);
        let at_risk = FEWEST_ROWS..config.hidden.saturating_mul(AMPLE_ROWS);
        if config.units == Units::Gaussian || !at_risk.contains(&rows) {
            return Ok(false);
        }
        let JobData { training, test } = self.split(data.training.clone(), 0.1)?;
        let monitor = Monitor::new(&training.data, test.as_ref().map(|test| &test.data));
        let mut trainer = Trainer::<B>::new(config.clone(), training.data, device)?;
        let epochs = std::iter::successors(Some(1usize), |epoch| Some(epoch + epoch.div_ceil(2)));
        let epochs = Vec::from_iter(epochs.take_while(|&epoch| epoch <= config.epochs / TRIAL));
        let updates = epochs.last().unwrap_or(&0) * trainer.inner.updates_per_epoch();
        let mut scores = Vec::new();
        for epoch in epochs {
            let metrics = in_pool::<B, _>(|| {
                while trainer.epoch() < epoch {
                    trainer.update()?;
                    progress(trainer.updates() as f64 / updates as f64);
                }
                monitor.measure(&mut trainer)
            });
            // The run itself reports that, and keeps its last sound model.
            if let Err(Error::Diverged { .. }) = metrics {
                return Ok(false);
            }
            let metrics = metrics?;
            let own = metrics.training.and_then(|fit| fit.score());
            scores.extend(metrics.fit.score().zip(own).map(|(held, own)| (epoch, held, own)));
        }
        let best = scores.iter().max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((&(epoch, held, own), last)) = best.zip(scores.last()) else { return Ok(false) };
        // The noise of training moves both scores together.
        let overfits = held - last.1 > FALL * held.abs() && last.2 - own > held - last.1;
        if overfits {
            self.config.epochs = 2 * epoch;
        }
        Ok(overfits)
    }
}
