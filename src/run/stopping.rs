//! Early stopping, which keeps the best model seen.

use super::Metrics;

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
