//! The estimators that run chains: where those start, how they move, and what each weighs.

use burn::prelude::Backend;
use rand::RngExt;

use super::{Estimator, Tally, exact_phase, weights};
use crate::backend::{Gaussian, Link, States};
use crate::model::{Phase, Stack};
use crate::rng::{Key, Purpose};
use crate::sampler::{gibbs, start_from_belief, temper};

/// What an update gives its estimator.
pub struct Batch<B: Backend> {
    pub states: States<B>,
    pub sweeps: usize,
    pub key: Key,
}

/// An estimator, with what it carries from one update to the next.
#[derive(Clone, Debug)]
pub struct Chains<B: Backend> {
    pub estimator: Estimator,
    /// The number of chains, unless there is one for each row of the batch.
    pub count: Option<usize>,
    pub rungs: usize,
    pub belief: Option<Gaussian<B>>,
    /// Where each rung's chains stopped, from the hottest, if they persist.
    pub stopped: Vec<States<B>>,
    pub tally: Tally,
}

impl<B: Backend> Chains<B> {
    pub fn negative_phase(&mut self, stack: &Stack<B>, batch: &Batch<B>) -> Phase<B> {
        if self.estimator == Estimator::Exact {
            return exact_phase(stack);
        }
        let (upward, mut rungs) = (stack.upward(), std::mem::take(&mut self.stopped));
        if rungs.is_empty() {
            rungs = vec![self.start(&upward, batch); self.rungs];
        }
        match &mut rungs[..] {
            [states] => *states = gibbs(&upward, states.clone(), batch.sweeps, batch.key),
            ladder => self.tally.add(&temper(&upward, ladder, batch.sweeps, batch.key)),
        }
        let mut phase = Phase::uniform(rungs[rungs.len() - 1].clone());
        if self.estimator.persists() {
            self.stopped = rungs;
        }
        if self.estimator.is_weighted() {
            let weights = weights::by_probability(&upward, &phase.states);
            self.tally.add(&Vec::from_iter(
                weights.chunks(phase.states.dims()[1]).map(weights::effective_size),
            ));
            phase.weights = Some(weights);
        }
        phase
    }

    fn start(&self, upward: &Link<B>, batch: &Batch<B>) -> States<B> {
        let ([repeats, rows, _], key) = (batch.states.dims(), batch.key.of(Purpose::Start));
        let (count, levels) = (self.count.unwrap_or(rows), upward.source.levels);
        if let Some(data) = &self.belief {
            return start_from_belief(upward, data, count, key);
        } else if count == rows {
            return batch.states.clone();
        }
        // Going round the batch from a random row favours none, whether chains are fewer or more.
        let round = |repeat: usize| {
            let first = key.skip_repeats(repeat).stream().random_range(0..rows);
            (first..first + count).map(move |row| repeat * rows + row % rows)
        };
        let chosen = batch.states.to_bits(levels).select((0..repeats).flat_map(round));
        States::from_bits(chosen, repeats, levels, &upward.weight.device())
    }
}
