//! Burn's optimizers, with their state held in the order of the parameters.
//!
//! Burn's adaptor keys state by random identifiers. An order needs none, so a resumed run cannot
//! fail to find its state, and equal runs write equal checkpoints.

use burn::optim::momentum::{MomentumConfig, MomentumState};
use burn::optim::{Adam, AdamConfig, AdamState, Sgd, SgdConfig, SgdState, SimpleOptimizer};
use burn::prelude::{Backend, Tensor};
use burn::record::Record;

use super::{Config, Optimizer};
use crate::model::Stack;

/// The state of one parameter, for whichever optimizer is in use.
#[derive(Record, Clone)]
pub struct State<B: Backend> {
    sgd: Option<SgdState<B, 3>>,
    adam: Option<AdamState<B, 3>>,
}

enum Rule<B: Backend> {
    Sgd(Sgd<B>),
    Adam(Adam),
}

pub struct Descent<B: Backend> {
    rule: Rule<B>,
    pub states: Vec<State<B>>,
}

impl<B: Backend> Descent<B> {
    pub fn new(config: &Config, stack: &Stack<B>) -> Self {
        let has_momentum = config.optimizer == Optimizer::Sgd && config.momentum > 0.0;
        let momentum =
            MomentumConfig::new().with_momentum(config.momentum).with_dampening(config.momentum);
        let rule = match config.optimizer {
            Optimizer::Sgd => {
                Rule::Sgd(SgdConfig::new().with_momentum(has_momentum.then_some(momentum)).build())
            }
            Optimizer::Adam => Rule::Adam(AdamConfig::new().with_epsilon(1e-8).build()),
        };
        // Without a velocity to start from, Burn would leave the first step undamped.
        let at_rest =
            |tensor: Tensor<B, 3>| SgdState::new(Some(MomentumState::new(tensor.zeros_like())));
        let states = stack
            .learned()
            .map(|param| State { sgd: has_momentum.then(|| at_rest(param.val())), adam: None });
        Self { rule, states: states.collect() }
    }

    /// Moves each learned parameter against its gradient.
    pub fn step(&mut self, rate: f64, stack: &mut Stack<B>, gradients: Vec<Tensor<B, 3>>) {
        for ((param, state), gradient) in stack.learned_mut().zip(&mut self.states).zip(gradients) {
            *param = param.clone().map(|tensor| {
                let moved;
                match &self.rule {
                    Rule::Sgd(sgd) => {
                        (moved, state.sgd) = sgd.step(rate, tensor, gradient, state.sgd.take())
                    }
                    Rule::Adam(adam) => {
                        (moved, state.adam) = adam.step(rate, tensor, gradient, state.adam.take())
                    }
                }
                moved
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::download;
    use crate::testing::{Tested, assert_close, random_model};
    use crate::unit::Units;

    /// How far a bias moves in each of two steps with these gradients, at a rate of one.
    fn steps(config: Config, gradients: [f32; 2]) -> [f32; 2] {
        let mut stack = random_model::<Tested>(Units::Binary, 1, 1, 1.0, 0).stack;
        let mut descent = Descent::new(&config, &stack);
        gradients.map(|gradient| {
            let (before, gradients) = (
                stack.visible_bias.val(),
                stack.learned().map(|param| param.full_like(gradient)).collect(),
            );
            descent.step(1.0, &mut stack, gradients);
            download(before - stack.visible_bias.val())[0]
        })
    }

    #[test]
    fn momentum_is_a_running_mean_from_the_first_step() {
        let sgd = |momentum| Config { optimizer: Optimizer::Sgd, momentum, ..Config::default() };
        assert_close(&steps(sgd(0.9), [1.0, 2.0]), &[0.1, 0.29], 1e-5);
        assert_close(&steps(sgd(0.0), [1.0, 2.0]), &[1.0, 2.0], 1e-5);
    }

    #[test]
    fn adam_halves_a_step_whose_gradient_equals_the_usual_epsilon() {
        assert_close(&steps(Config::default(), [1e-8, 1e-8]), &[0.5, 0.5], 1e-3);
    }
}
