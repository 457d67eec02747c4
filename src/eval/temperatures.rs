//! The temperatures of an annealing run.
//!
//! The error is least when every step adds the same variance to the log-weights. So the path is cut
//! into stages, and each gets steps in proportion to the spread of its gains in a short trial.

use crate::kernel::spans;
use crate::rng::Key;

const STAGES: usize = 25;
/// The share of the steps that are spread evenly, whatever the trial showed.
const EVEN: f64 = 0.2;
/// Steps whose gains may be added in single precision.
const RUN: usize = 100;

/// The steps in each of some equal stages of β, from 0 to 1.
pub struct Temperatures(Vec<usize>);

/// The β that a step leaves and the one that it reaches, with its draws.
pub type Step = ([f32; 2], Key);

/// Each chain's gain in each stage, from the hottest.
pub struct Gains(Vec<Vec<f64>>);

impl Gains {
    pub fn log_weights(&self) -> Vec<f64> {
        (0..self.0[0].len()).map(|chain| self.0.iter().map(|stage| stage[chain]).sum()).collect()
    }
}

impl Temperatures {
    /// At least this many steps, evenly spaced.
    pub fn even(steps: usize) -> Self {
        Self(vec![steps.div_ceil(STAGES); STAGES])
    }

    /// About this many steps, where the `trial` shows that they are needed.
    pub fn fitted(steps: usize, trial: [&Gains; 2]) -> Self {
        let spread =
            |stage: usize| trial.iter().map(|gains| mean_and_error(&gains.0[stage]).1).sum::<f64>();
        let total = (0..STAGES).map(spread).sum::<f64>().max(f64::MIN_POSITIVE);
        let share = |stage| EVEN / STAGES as f64 + (1.0 - EVEN) * spread(stage) / total;
        Self(
            (0..STAGES)
                .map(|stage| ((steps as f64 * share(stage)).round() as usize).max(1))
                .collect(),
        )
    }

    /// Goes the whole way, where `walk` takes some steps and gives what each chain gains by them.
    pub fn travel(
        &self,
        is_reverse: bool,
        key: Key,
        mut walk: impl FnMut(&[Step]) -> Vec<f64>,
    ) -> Gains {
        let mut totals = vec![Vec::new(); STAGES];
        for stage in (0..STAGES).map(|turn| if is_reverse { STAGES - 1 - turn } else { turn }) {
            let (steps, key) = (self.0[stage], key.at(stage as u64));
            let beta = |step: usize| {
                let within = if is_reverse { steps - step } else { step } as f64 / steps as f64;
                ((stage as f64 + within) / STAGES as f64) as f32
            };
            for run in spans(steps, RUN) {
                let gains = walk(&Vec::from_iter(
                    run.map(|step| ([beta(step), beta(step + 1)], key.at(step as u64))),
                ));
                totals[stage].resize(gains.len(), 0.0);
                totals[stage].iter_mut().zip(gains).for_each(|(total, gain)| *total += gain);
            }
        }
        Gains(totals)
    }
}

/// The mean of two or more values, and its standard error.
pub fn mean_and_error(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (
        mean,
        (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0) / count)
            .sqrt(),
    )
}
