//! The estimators that run chains: where those start, how they move, and what each weighs.

use burn::prelude::Backend;

use super::{Estimator, Tally, exact_phase};
use crate::backend::{Gaussian, Link, Side, States, ops};
use crate::model::{Phase, Stack};
use crate::rng::{Key, Purpose};
use crate::sampler::{Pace, Tempering, gibbs, jump, spread, start_from_belief};

/// Chains that jump do so once in this many updates.
const JUMP_INTERVAL: usize = 4;

/// What an update gives its estimator.
pub struct Batch<B: Backend> {
    pub states: States<B>,
    pub pace: Pace,
    pub update: usize,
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
    /// The layer that chains start from, if that is noise.
    pub noise: Option<Side<B>>,
    /// Where each rung's chains stopped, from the hottest, if they persist.
    pub stopped: Vec<States<B>>,
    pub tally: Tally<B>,
}

impl<B: Backend> Chains<B> {
    pub fn negative_phase(&mut self, stack: &Stack<B>, batch: &Batch<B>) -> Phase<B> {
        if self.estimator == Estimator::Exact {
            return exact_phase(stack);
        }
        let (upward, mut rungs) = (stack.upward(), std::mem::take(&mut self.stopped));
        if rungs.is_empty() {
            rungs = vec![self.start(&upward, batch); self.rungs];
        } else if self.estimator == Estimator::Jpcd && batch.update.is_multiple_of(JUMP_INTERVAL) {
            rungs[0] = jump(&upward, rungs[0].clone(), &batch.states, batch.key.of(Purpose::Jump));
        }
        match &mut rungs[..] {
            [states] => *states = gibbs(&upward, states.clone(), batch.pace, batch.key),
            ladder => {
                let tempering = Tempering::new(&upward, ladder.len(), batch.pace, 1);
                self.tally.add(tempering.step(ladder, batch.key));
            }
        }
        let mut phase = Phase::uniform(rungs[rungs.len() - 1].clone());
        if self.estimator.persists() {
            self.stopped = rungs;
        }
        if self.estimator.is_weighted() {
            let [weights, effective_size] = ops().probabilities(&upward, &phase.states);
            self.tally.add(effective_size);
            phase.weights = Some(weights);
        }
        phase
    }

    fn start(&self, upward: &Link<B>, batch: &Batch<B>) -> States<B> {
        let ([_, rows, _], key) = (batch.states.dims(), batch.key.of(Purpose::Start));
        let count = self.count.unwrap_or(rows);
        if let Some(data) = &self.belief {
            return start_from_belief(upward, data, count, key);
        } else if let Some(layer) = &self.noise {
            return ops().draw_alone(layer, count, key);
        } else if count == rows {
            return batch.states.clone();
        }
        spread(&batch.states, count, upward.source.levels, key)
    }
}
