//! A short trial that finds whether a run would go on to learn the noise in its data.

use burn::prelude::Backend;

use super::monitor::Monitor;
use super::{Job, JobData};
use crate::backend::in_pool;
use crate::error::{Error, Result};
use crate::train::{FEWEST_UPDATES, Trainer, is_learned_by_heart, rounded};
use crate::unit::Units;

/// With this many rows for each hidden unit, noise costs a model too little to look for.
const AMPLE_ROWS: usize = 50;
/// Fewer rows leave too few to hold out.
const FEWEST_ROWS: usize = 12;
/// A tenth of the rows are held out, or so many if that is more, up to a third.
const HELD_ROWS: f64 = 12.0;
/// The trial has one epoch for this many of the run's.
const TRIAL: usize = 8;
/// The share of a gain on the training rows that held-out ones must match for it to be worth having.
const CARRIED: f64 = 0.2;
/// The share of the held-out score that is too small a change to count.
const MARGIN: f64 = 0.01;

impl Job {
    /// Trains for an eighth of the epochs with some rows held out. If the fit to those has by then
    /// stopped following that to the rest, the job is cut to twice the epochs for which it did, since its
    /// rate falls to nothing. A run that would be very short gets a lower rate instead, unless `fixed` has one.
    /// Tells whether it changed the job. `progress` is given the share of the trial that is done.
    ///
    /// There is no trial if `fixed` has `epochs` or `patience`, for measurements, for data that is learned by heart, for under 12 rows, or
    /// with 50 rows for each hidden unit.
    ///
    /// # Errors
    ///
    /// If the settings are bad.
    pub fn shorten_to_fit<B: Backend>(
        &mut self,
        data: &JobData,
        fixed: &toml::Table,
        device: &B::Device,
        mut progress: impl FnMut(f64) + Send,
    ) -> Result<bool> {
        self.check()?;
        let (all, config) = (&data.training.data, &self.config);
        let rows = all.counts().map_or(all.counted_rows().count(), |_| all.observations());
        let at_risk = FEWEST_ROWS..config.hidden.saturating_mul(AMPLE_ROWS);
        let is_free = |keys: [&str; 2]| keys.iter().all(|&key| !fixed.contains_key(key));
        if config.units == Units::Gaussian
            || !at_risk.contains(&rows)
            || is_learned_by_heart(all)
            || !is_free(["epochs", "patience"])
        {
            return Ok(false);
        }
        let JobData { training, test } =
            self.split(data.training.clone(), (HELD_ROWS / rows as f64).clamp(0.1, 1.0 / 3.0))?;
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
        let Some(epoch) = last_useful(&scores) else { return Ok(false) };
        let (useful, per_epoch) = (2 * epoch, trainer.inner.updates_per_epoch());
        // A few large steps leave distant clusters with any weights, where many small ones balance them.
        let fewest =
            if is_free(["lr", "final_lr"]) { FEWEST_UPDATES.div_ceil(per_epoch) } else { 0 };
        self.config.epochs = useful.max(fewest.min(config.epochs));
        if self.config.epochs > useful {
            self.config.lr = rounded(self.config.lr * useful as f64 / self.config.epochs as f64);
        }
        Ok(true)
    }
}

/// The epoch after which a model learned noise, if it did, from its scores on held-out rows and on its own.
fn last_useful(scores: &[(usize, f64, f64)]) -> Option<usize> {
    let merit = |&(_, held, own): &(usize, f64, f64)| held - CARRIED * own;
    let (best, last) =
        (scores.iter().max_by(|a, b| merit(a).total_cmp(&merit(b)))?, scores.last()?);
    let (&(_, held, own), fall) = (best, merit(best) - merit(last));
    let margin = MARGIN * held.abs();
    // While its own score stays level, a model learns no noise, but it does settle its clusters' weights.
    let level = scores.iter().rfind(|later| later.2 <= own + margin)?;
    // The noise of training moves both scores together.
    (fall > margin && last.2 - own > fall).then_some(level.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_out_score_that_stalls_is_overfitting_and_one_that_lags_or_wavers_is_not() {
        let verdict = |held: [f64; 4], own: [f64; 4]| {
            last_useful(&Vec::from_iter((0..4).map(|at| ([2, 8, 27, 62][at], held[at], own[at]))))
        };
        assert_eq!(
            verdict([-179.1, -182.7, -190.5, -203.1], [-177.0, -169.2, -159.1, -144.7]),
            Some(2)
        );
        assert_eq!(verdict([-41.1, -40.8, -41.2, -39.9], [-37.6, -36.6, -34.6, -20.8]), Some(8));
        assert_eq!(verdict([-25.2, -25.9, -25.9, -25.7], [-23.4, -24.6, -23.9, -16.9]), Some(27));
        assert_eq!(verdict([-48.2, -41.9, -38.1, -36.0], [-45.6, -38.7, -33.2, -29.2]), None);
        assert_eq!(verdict([-13.0, -12.3, -12.8, -13.5], [-12.9, -12.5, -12.9, -13.4]), None);
    }
}
