//! Two ways for chains to go between independent units and a model with no offsets.

use burn::prelude::Backend;

use super::rows::log_weights;
use super::temperatures::{Gains, Temperatures};
use crate::backend::{Link, States, ops};
use crate::kernel::{BitMatrix, Distribution, Isa};
use crate::rng::{Key, Purpose};
use crate::sampler::AnnealingPath;

pub trait Walk<B: Backend>: Send + Sync {
    /// That of the independent units.
    fn log_z(&self) -> f64;

    /// Goes from them to the model or, if given visible states to start from, the other way. Gives
    /// the visible states at the end, too.
    fn travel(
        &self,
        temperatures: &Temperatures,
        chains: usize,
        from: Option<&States<B>>,
        key: Key,
    ) -> (Gains, States<B>);
}

/// A step is a Gibbs sweep.
impl<B: Backend> Walk<B> for AnnealingPath<B> {
    fn log_z(&self) -> f64 {
        AnnealingPath::log_z(self)
    }

    fn travel(
        &self,
        temperatures: &Temperatures,
        chains: usize,
        from: Option<&States<B>>,
        key: Key,
    ) -> (Gains, States<B>) {
        let mut states =
            from.cloned().unwrap_or_else(|| self.start(chains, key.of(Purpose::Start)));
        let gains = temperatures.travel(from.is_some(), key, |steps| {
            let gains = steps.iter().map(|&(betas, key)| {
                let gains;
                (states, gains) = self.step(&states, betas, key);
                gains
            });
            let sum = gains.reduce(|sum, gains| sum + gains).expect("there are steps");
            ops().download(sum).into_iter().map(f64::from).collect()
        });
        (gains, states)
    }
}

/// A step redraws one hidden unit, with the visible layer summed out, in the distribution exp(−β F).
///
/// Many visible units pin a few hidden ones so firmly that Gibbs sweeps stop changing them long before
/// β reaches one. Modes that gain weight after that are missed, in every chain alike.
pub struct Flips<B: Backend> {
    upward: Link<B>,
    downward: Link<B>,
}

impl<B: Backend> Flips<B> {
    /// The walk, if the hidden layer is small, and much the smaller.
    pub fn new(upward: &Link<B>) -> Option<Self> {
        let [_, visible, hidden] = upward.weight.dims();
        (hidden <= 64 && 2 * hidden <= visible)
            .then(|| Self { upward: upward.clone(), downward: upward.reversed_for(usize::MAX) })
    }

    fn units(&self) -> usize {
        self.upward.weight.dims()[2]
    }

    fn states(&self, words: Vec<u64>) -> States<B> {
        let Link { weight, target, .. } = &self.upward;
        States::from_bits(
            BitMatrix::from_words(self.units(), words),
            1,
            target.levels,
            &weight.device(),
        )
    }
}

impl<B: Backend> Walk<B> for Flips<B> {
    fn log_z(&self) -> f64 {
        self.units() as f64 * std::f64::consts::LN_2
    }

    fn travel(
        &self,
        temperatures: &Temperatures,
        chains: usize,
        from: Option<&States<B>>,
        key: Key,
    ) -> (Gains, States<B>) {
        let (visible, start) = (self.upward.weight.dims()[1], key.of(Purpose::Start));
        let levels = self.upward.source.levels;
        let anything = || {
            States::from_bits(
                BitMatrix::from_words(visible, vec![0; chains * visible.div_ceil(64)]),
                1,
                levels,
                &self.upward.weight.device(),
            )
        };
        // At β = 0 a draw is of fair coins, whatever it is given.
        let drawn = ops().draw_at(
            &self.upward,
            &from.cloned().unwrap_or_else(anything),
            from.is_some().into(),
            start,
        );
        let mut words = drawn.to_bits(self.upward.target.levels).into_words();
        let (mut weights, mut unit) = (log_weights(&self.downward, drawn).remove(0), 0);
        let gains = temperatures.travel(from.is_some(), key, |steps| {
            let mut gains = vec![0.0; chains];
            for &([before, after], key) in steps {
                unit = (unit + 1) % self.units();
                let flipped = log_weights(
                    &self.downward,
                    self.states(words.iter().map(|word| word ^ 1 << unit).collect()),
                )
                .remove(0);
                for (chain, &uniform) in
                    Distribution::Uniform.draw(Isa::new(), key, [chains, 1]).iter().enumerate()
                {
                    gains[chain] += (f64::from(after) - f64::from(before)) * weights[chain];
                    if f64::from(uniform)
                        * (1.0 + (f64::from(after) * (weights[chain] - flipped[chain])).exp())
                        < 1.0
                    {
                        (words[chain], weights[chain]) = (words[chain] ^ 1 << unit, flipped[chain]);
                    }
                }
            }
            gains
        });
        (gains, ops().draw(&self.downward, &self.states(words), key.of(Purpose::Visible)))
    }
}
