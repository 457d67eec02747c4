//! The partition function of a large model, by annealed importance sampling (Neal 2001) and its
//! reverse (Burda, Grosse and Salakhutdinov 2015).

use burn::prelude::Backend;

use super::bounds;
use super::rows::data_log_weights;
use super::temperatures::{Temperatures, mean_and_error};
use super::walk::{Flips, Walk};
use crate::backend::{in_pool, ops};
use crate::data::Dataset;
use crate::error::{Error, Result, TENSOR_LIMIT, check_size};
use crate::kernel::{log_sum_exp, share};
use crate::memory;
use crate::model::Rbm;
use crate::rng::{Key, Purpose};
use crate::sampler::{AnnealingPath, Gibbs};

/// The nats by which the two estimates may differ, if their intervals do not meet.
const TOLERANCE: f64 = 3.0;
/// The standard errors on each side of an estimate. Two would cover 95% of a normal one, but the
/// weights are skewed, and a run that has missed the large ones also understates its error.
const WIDTH: f64 = 2.5;
/// The trial run, which finds where the steps are needed, has one step for this many.
const TRIAL: usize = 20;

/// How to anneal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Annealing {
    /// The independent chains in each direction.
    pub chains: usize,
    /// The temperatures between independent units and the model, with a sweep at each. Without a
    /// number, small models get 100,000 and larger ones down to 10,000.
    pub steps: Option<usize>,
    /// Decides every random draw.
    pub seed: u64,
}

impl Default for Annealing {
    fn default() -> Self {
        Self { chains: 100, steps: None, seed: 0 }
    }
}

/// A figure, and an interval that holds what it estimates at least 95% of the time, unless every
/// chain has missed the same mode.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The figure.
    pub value: f64,
    /// The lower and the upper end.
    pub interval: [f64; 2],
}

impl Estimate {
    fn new(value: f64, standard_error: f64, chains: usize) -> Self {
        // Few chains know their own spread less well, as in Student's t.
        let margin = WIDTH * standard_error * (1.0 + 2.5 / (chains - 1) as f64);
        Self { value, interval: [value - margin, value + margin] }
    }

    fn is_far_below(&self, other: &Self) -> bool {
        self.value + TOLERANCE < other.value && self.interval[1] < other.interval[0]
    }
}

/// What annealing found about ln Z of the [folded](crate::Parameters::folded) model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Annealed {
    /// From independent units to the model. Too few steps make it too small, which flatters the model.
    pub forward: Estimate,
    /// From rows of the data back to independent units. Too few steps tend to make it too large.
    pub reverse: Estimate,
    /// Bounds that hold for certain. The lower is the weight of the states that were seen.
    pub proven: [f64; 2],
    /// How many equally weighted chains the forward ones are worth.
    pub effective_chains: f64,
    /// The temperatures in each direction.
    pub steps: usize,
    /// The mean of −F over the data, which is the log-likelihood plus ln Z.
    pub mean_log_weight: f64,
}

impl Annealed {
    /// Why no single figure can be trusted, if none can.
    pub fn doubt(&self) -> Option<&'static str> {
        if self.is_disproved(self.forward.interval[1]) {
            Some("a state in hand proves the forward estimate of log Z too small")
        } else if self.forward.is_far_below(&self.reverse)
            || self.reverse.is_far_below(&self.forward)
        {
            Some("the forward and reverse estimates disagree")
        } else if self.bounds()[1] - self.bounds()[0] > 3.0 * TOLERANCE {
            Some("the estimates are too uncertain")
        } else {
            None
        }
    }

    /// Allows for the rounding of free energies.
    fn is_disproved(&self, log_z: f64) -> bool {
        log_z < self.proven[0] - 1e-3 - 1e-6 * log_z.abs()
    }

    /// The forward estimate, unless it is in [doubt](Self::doubt).
    pub fn log_z(&self) -> Option<f64> {
        self.doubt().is_none().then_some(self.forward.value)
    }

    /// The mean log-probability of a row, likewise.
    pub fn log_likelihood(&self) -> Option<f64> {
        Some(self.mean_log_weight - self.log_z()?)
    }

    /// Where ln Z lies by all the evidence. An estimate that other evidence rules out counts for nothing.
    pub fn bounds(&self) -> [f64; 2] {
        let [forward, reverse] = [self.forward.interval, self.reverse.interval];
        let low = forward[0].max(self.proven[0]).min(self.proven[1]);
        let is_credible = !self.is_disproved(forward[1])
            && reverse[1] + TOLERANCE >= low
            && !self.reverse.is_far_below(&self.forward);
        [
            low,
            if is_credible {
                reverse[1].max(forward[1]).min(self.proven[1])
            } else {
                self.proven[1]
            }
            .max(low),
        ]
    }
}

impl<B: Backend> Rbm<B> {
    /// Estimates the likelihood of `data` under a model of any size.
    ///
    /// # Errors
    ///
    /// If the data does not fit the model or has missing cells, or a setting is out of range.
    pub fn anneal(&self, data: &Dataset, annealing: &Annealing) -> Result<Annealed> {
        let data = &*self.matched(data)?;
        data.check_complete("scores need")?;
        let (weights, chains) = (self.visible() * self.hidden(), annealing.chains);
        let steps = annealing
            .steps
            .unwrap_or((4_000_000_000 / weights as u64).clamp(10_000, 100_000) as usize);
        if chains < 4 || !(1..=10_000_000).contains(&steps) {
            return Err(Error::setting(
                "annealing",
                "needs 4 or more chains, and from 1 to ten million steps",
            ));
        }
        let widest = self.visible().max(self.hidden());
        check_size("the chains", &[chains, widest], TENSOR_LIMIT)?;
        memory::check("the chains", 24 * (chains * widest) as u128)?;

        let (folded, key) = (self.folded()?, Key::new(annealing.seed).of(Purpose::Annealing));
        let gibbs = Gibbs::new(&folded.stack.upward(), steps);
        let spread = |count: usize| self.stack.states(data, data.by_weight(count, 0.5).into_iter());
        let means =
            self.data_means().unwrap_or_else(|| self.stack.visible.means(data.frequencies()));
        let (rows, shift) = (spread(chains), folded.stack.log_z_shift());
        let walk: Box<dyn Walk<B>> = match Flips::new(&gibbs.upward) {
            Some(flips) => Box::new(flips),
            None => {
                Box::new(AnnealingPath::new(&gibbs, &folded.stack, &means, &spread(self.block())))
            }
        };
        let base = walk.log_z() + shift;
        let both_ways = |temperatures: &Temperatures, key: Key| {
            let work = if ops::<B>().uses_pool() { usize::MAX } else { 0 };
            share(vec![None, Some(&rows)], work, |from| {
                walk.travel(temperatures, chains, from, key.at(from.is_some().into()))
            })
        };
        Ok(in_pool::<B, _>(|| {
            let trial = both_ways(&Temperatures::even(steps.div_ceil(TRIAL)), key.at(0));
            let ends =
                both_ways(&Temperatures::fitted(steps, [&trial[0].0, &trial[1].0]), key.at(1));
            let (forward, effective_chains) = log_mean(&ends[0].0.log_weights(), base);
            // Chains that wander from the data may find modes that annealing passed by.
            let wandered = gibbs.run(rows.clone(), steps.div_ceil(TRIAL), None, key);
            let lower = bounds::lower(
                &gibbs.upward,
                &[rows.clone(), wandered, ends[0].1.clone()],
                key.of(Purpose::Hidden),
            );
            let log_weights = data_log_weights(&folded.stack, data).remove(0);
            let of_data = data
                .matrix
                .bits()
                .map(|_| log_sum_exp(data.distinct().iter().map(|&(row, _)| log_weights[row])));
            Annealed {
                forward,
                reverse: mean(&Vec::from_iter(
                    ends[1].0.log_weights().iter().map(|gain| base - gain),
                )),
                proven: [
                    of_data.into_iter().fold(lower + shift, f64::max),
                    bounds::upper(&gibbs.upward) + shift,
                ],
                effective_chains,
                steps,
                mean_log_weight: data.mean_of(&log_weights),
            }
        }))
    }
}

fn mean(values: &[f64]) -> Estimate {
    let (mean, error) = mean_and_error(values);
    Estimate::new(mean, error, values.len())
}

/// `base` plus the logarithm of the mean weight, and the effective number of weights.
fn log_mean(log_weights: &[f64], base: f64) -> (Estimate, f64) {
    let count = log_weights.len() as f64;
    let log_mean = log_sum_exp(log_weights.iter().copied()) - count.ln();
    let ratios = Vec::from_iter(log_weights.iter().map(|weight| (weight - log_mean).exp()));
    let effective = count * count / ratios.iter().map(|ratio| ratio * ratio).sum::<f64>();
    (Estimate::new(base + log_mean, mean_and_error(&ratios).1, log_weights.len()), effective)
}
