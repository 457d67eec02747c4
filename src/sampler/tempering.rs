//! Parallel tempering: a ladder of models with energies βE, whose chains trade places.

use burn::prelude::{Backend, Tensor};

use super::{Gibbs, Pace};
use crate::backend::{Ladder, Link, States, ops};
use crate::rng::{Key, Purpose};

pub struct Tempering<B: Backend> {
    model: Gibbs<B>,
    ladder: Ladder,
    pace: Pace,
}

impl<B: Backend> Tempering<B> {
    /// Two or more rungs, spaced evenly in β from 0 to 1, whose chains move this far in each of some `steps`.
    pub fn new(upward: &Link<B>, rungs: usize, pace: Pace, steps: usize) -> Self {
        let sweeps = pace.sweeps.saturating_mul(rungs).saturating_mul(steps);
        Self { model: Gibbs::new(upward, sweeps), ladder: Ladder(rungs), pace }
    }

    /// Sweeps each rung, and then swaps neighbours. Gives the share of swaps accepted by each pair,
    /// `[repeats, 1, pairs]`.
    pub fn step(&self, rungs: &mut [States<B>], key: Key) -> Tensor<B, 3> {
        let (Self { model, ladder, pace }, upward) = (self, &self.model.upward);
        for (rung, states) in rungs.iter_mut().enumerate() {
            // The energy of Gaussian units is not just scaled, so each rung has a model of its own.
            let gibbs = match upward.source.kind.precision() {
                Some(_) => Gibbs::new(&ladder.link(upward, rung), *pace),
                None => model.at(ladder.beta(rung)),
            };
            let key = key.of(Purpose::Rung).at(rung as u64);
            *states = gibbs.run(states.clone(), pace.sweeps, None, key);
        }
        let energies = ops().ladder_energies(upward, rungs);
        ops().exchange(rungs, energies, upward.source.levels, key.of(Purpose::Swap))
    }
}
