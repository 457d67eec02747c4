//! Burn's Adam, applied on the CPU to pieces of a parameter.
//!
//! A step is some twenty passes over the values, on one thread. Pieces stay in cache through all of
//! them and spread over the threads, and since Adam treats each value alone the result is the same.

use burn::optim::{Adam, AdamState, AdaptiveMomentumState, SimpleOptimizer};
use burn::prelude::{Backend, Tensor};

use crate::backend::ops;
use crate::kernel::share;

/// What a step costs for each value, in multiply-adds.
const COST: usize = 64;

pub struct PiecewiseAdam<B: Backend> {
    adam: Adam,
    shape: [usize; 3],
    /// Empty before the first step.
    states: Vec<AdamState<B, 3>>,
}

impl<B: Backend> PiecewiseAdam<B> {
    pub fn new(adam: Adam, shape: [usize; 3]) -> Self {
        Self { adam, shape, states: Vec::new() }
    }

    pub fn step(
        &mut self,
        rate: f64,
        parameter: Tensor<B, 3>,
        gradient: Tensor<B, 3>,
    ) -> Tensor<B, 3> {
        let mut states = std::mem::take(&mut self.states).into_iter();
        let pieces = ops().split(parameter).into_iter().zip(ops().split(gradient));
        let tasks = pieces.map(|piece| (piece, states.next())).collect();
        let stepped = share(
            tasks,
            COST * self.shape.iter().product::<usize>(),
            |((parameter, gradient), state)| self.adam.step(rate, parameter, gradient, state),
        );
        let (moved, states): (_, Vec<_>) = stepped.into_iter().unzip();
        self.states = states.into_iter().flatten().collect();
        ops().join(moved, self.shape)
    }

    /// The state of the whole parameter, which any backend can take up.
    pub fn state(&self) -> Option<AdamState<B, 3>> {
        let time = self.states.first()?.momentum.time;
        let moments = self
            .states
            .iter()
            .map(|state| (state.momentum.moment_1.clone(), state.momentum.moment_2.clone()));
        let [first, second] =
            <[_; 2]>::from(moments.unzip()).map(|pieces| ops().join(pieces, self.shape));
        Some(AdamState::new(AdaptiveMomentumState::new(time, first, second)))
    }

    pub fn set_state(&mut self, state: Option<AdamState<B, 3>>) {
        let split = |AdamState { momentum }: AdamState<B, 3>| {
            let moments =
                ops().split(momentum.moment_1).into_iter().zip(ops().split(momentum.moment_2));
            moments.map(move |(first, second)| {
                AdamState::new(AdaptiveMomentumState::new(momentum.time, first, second))
            })
        };
        self.states = state.into_iter().flat_map(split).collect();
    }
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
        let tensor = |seed| normal::<Tested>(Key::new(seed), [1, 301, 100]);
        let (mut piecewise, mut ours, mut whole) = (
            PiecewiseAdam::new(AdamConfig::new().build(), [1, 301, 100]),
            tensor(0),
            (tensor(0), None),
        );
        for step in 1..4 {
            ours = piecewise.step(0.1, ours, tensor(step));
            whole = piecewise.adam.step(0.1, whole.0, tensor(step), whole.1);
            piecewise.set_state(piecewise.state());
        }
        assert_eq!(download(ours), download(whole.0));
    }
}
