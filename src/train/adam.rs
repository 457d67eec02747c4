//! Burn's Adam, applied to the pieces of some parameters that suit the backend.
//!
//! A step is some fifteen passes over the values. On the CPU, pieces stay in cache through all of them
//! and spread over the threads. On a GPU, parameters in one piece share each pass's launch. Adam treats
//! each value alone, so the result is the same.

use burn::optim::{Adam, AdamState, AdaptiveMomentumState, SimpleOptimizer};
use burn::prelude::{Backend, Tensor};

use crate::backend::ops;
use crate::kernel::share;

/// What a step costs for each value, in multiply-adds.
const COST: usize = 64;

pub struct PiecewiseAdam<B: Backend> {
    adam: Adam,
    pub shapes: Vec<[usize; 3]>,
    /// One for each piece, or none before the first step.
    states: Vec<AdamState<B, 3>>,
}

impl<B: Backend> PiecewiseAdam<B> {
    pub fn new(adam: Adam, shapes: &[[usize; 3]]) -> Self {
        Self { adam, shapes: shapes.to_vec(), states: Vec::new() }
    }

    /// Takes each parameter with its gradient.
    pub fn step(
        &mut self,
        rate: f64,
        pairs: impl Iterator<Item = (Tensor<B, 3>, Tensor<B, 3>)>,
    ) -> Vec<Tensor<B, 3>> {
        let (mut states, (parameters, gradients)) =
            (std::mem::take(&mut self.states).into_iter(), pairs.unzip());
        let pieces = ops().split(parameters).into_iter().zip(ops().split(gradients));
        let tasks = pieces.map(|piece| (piece, states.next())).collect();
        let values: usize = self.shapes.iter().map(|shape| shape.iter().product::<usize>()).sum();
        let work = if ops::<B>().uses_pool() { COST * values } else { 0 };
        let stepped = share(tasks, work, |((parameter, gradient), state)| {
            self.adam.step(rate, parameter, gradient, state)
        });
        let (moved, states): (_, Vec<_>) = stepped.into_iter().unzip();
        self.states = states.into_iter().flatten().collect();
        ops().join(moved, &self.shapes)
    }

    /// Each whole parameter's state, which any backend can take up, or none before the first step.
    pub fn states(&self) -> Vec<AdamState<B, 3>> {
        regrouped(self.states.clone(), |pieces| ops().join(pieces, &self.shapes))
    }

    pub fn set_states(&mut self, states: Vec<AdamState<B, 3>>) {
        self.states = regrouped(states, |whole| ops().split(whole));
    }
}

fn regrouped<B: Backend>(
    states: Vec<AdamState<B, 3>>,
    regroup: impl Fn(Vec<Tensor<B, 3>>) -> Vec<Tensor<B, 3>>,
) -> Vec<AdamState<B, 3>> {
    let Some(time) = states.first().map(|state| state.momentum.time) else { return states };
    let (first, second) = states
        .into_iter()
        .map(|AdamState { momentum }| (momentum.moment_1, momentum.moment_2))
        .unzip();
    let state = |(first, second)| AdamState::new(AdaptiveMomentumState::new(time, first, second));
    regroup(first).into_iter().zip(regroup(second)).map(state).collect()
}

#[cfg(test)]
mod tests {
    use burn::optim::AdamConfig;

    use super::*;
    use crate::backend::download;
    use crate::rng::Key;
    use crate::testing::{Tested, normal};

    #[test]
    fn pieces_give_the_same_bits_as_the_whole_also_through_a_record() {
        let shapes = [[1, 301, 100], [2, 1, 7], [1, 1, 100]];
        let tensors = |seed| shapes.map(|shape| normal::<Tested>(Key::new(seed), shape));
        let mut piecewise = PiecewiseAdam::new(AdamConfig::new().build(), &shapes);
        let (mut ours, mut wholes) = (tensors(0).to_vec(), tensors(0).map(|whole| (whole, None)));
        for step in 1..4 {
            ours = piecewise.step(0.1, ours.into_iter().zip(tensors(step)));
            for (whole, gradient) in wholes.iter_mut().zip(tensors(step)) {
                *whole = piecewise.adam.step(0.1, whole.0.clone(), gradient, whole.1.take());
            }
            piecewise.set_states(piecewise.states());
        }
        assert!(ours.into_iter().map(download).eq(wholes.map(|whole| download(whole.0))));
    }
}
