//! Early stopping, which keeps the best model seen.

use burn::prelude::Backend;

use super::monitor::has_quick_likelihood;
use super::{Job, Metrics};
use crate::error::{Error, Result};
use crate::train::Trainer;
use crate::unit::Units;

/// Refuses to stop by a score that does not follow the fit, as the energy coefficient of measurements does not.
pub fn check<B: Backend>(job: &Job, trainer: &Trainer<B>) -> Result<()> {
    let needs_likelihood = job.patience.is_some() && job.config.units == Units::Gaussian;
    if needs_likelihood && !has_quick_likelihood(&trainer.model(), trainer.data()) {
        return Err(Error::setting(
            "patience",
            "needs the exact likelihood of gaussian units, which this many hidden ones rule out; \
             give --hidden 10, or compare runs of several --epochs with `rbm eval`",
        ));
    }
    Ok(())
}

/// The nearest thing to the likelihood that a run measures.
fn score(metrics: &Metrics) -> f64 {
    metrics.fit.score().unwrap_or(-metrics.energy_coefficient)
}

/// The first of the measurements with the best score.
pub fn best(history: &[Metrics]) -> Option<&Metrics> {
    history.iter().reduce(|best, next| if score(next) > score(best) { next } else { best })
}

/// Whether the score has not improved for `patience` epochs.
pub fn is_stale(history: &[Metrics], patience: usize) -> bool {
    best(history)
        .zip(history.last())
        .is_some_and(|(best, last)| last.epoch.saturating_sub(best.epoch) >= patience)
}
