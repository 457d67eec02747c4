//! Burn's optimizers, with their state held in the order of the parameters.
//!
//! Burn's adaptor keys state by random identifiers. An order needs none, so a resumed run cannot
//! fail to find its state, and equal runs write equal checkpoints.

use burn::optim::decay::WeightDecayConfig;
use burn::optim::momentum::{MomentumConfig, MomentumState};
use burn::optim::{AdamConfig, AdamState, Sgd, SgdConfig, SgdState, SimpleOptimizer};
use burn::prelude::{Backend, Tensor};
use burn::record::Record;

use super::adam::PiecewiseAdam;
use super::{Config, Optimizer};

/// The optimizer of one parameter.
pub enum Descent<B: Backend> {
    Sgd(Sgd<B>, Option<SgdState<B, 3>>),
    Adam(PiecewiseAdam<B>),
}

/// A parameter's optimizer state, as checkpoints store it.
#[derive(Record)]
pub struct DescentRecord<B: Backend> {
    sgd: Option<SgdState<B, 3>>,
    adam: Option<AdamState<B, 3>>,
}

impl<B: Backend> Descent<B> {
    /// `decay` times the parameter is added to its gradient.
    pub fn new(config: &Config, decay: f64, parameter: &Tensor<B, 3>) -> Self {
        let decay = (decay > 0.0).then(|| WeightDecayConfig::new(decay as f32));
        let sgd = SgdConfig::new().with_weight_decay(decay.clone());
        match config.optimizer {
            Optimizer::Adam => {
                let adam = AdamConfig::new().with_epsilon(1e-8).with_weight_decay(decay);
                Self::Adam(PiecewiseAdam::new(adam.build(), parameter.dims()))
            }
            Optimizer::Sgd if config.momentum == 0.0 => Self::Sgd(sgd.build(), None),
            Optimizer::Sgd => {
                let momentum = MomentumConfig::new()
                    .with_momentum(config.momentum)
                    .with_dampening(config.momentum);
                // Without a velocity to start from, Burn would leave the first step undamped.
                let at_rest = SgdState::new(Some(MomentumState::new(parameter.zeros_like())));
                Self::Sgd(sgd.with_momentum(Some(momentum)).build(), Some(at_rest))
            }
        }
    }

    /// Moves the parameter against its gradient.
    pub fn step(
        &mut self,
        rate: f64,
        parameter: Tensor<B, 3>,
        gradient: Tensor<B, 3>,
    ) -> Tensor<B, 3> {
        match self {
            Self::Adam(adam) => adam.step(rate, parameter, gradient),
            Self::Sgd(sgd, state) => {
                let moved;
                (moved, *state) = sgd.step(rate, parameter, gradient, state.take());
                moved
            }
        }
    }

    pub fn to_record(&self) -> DescentRecord<B> {
        match self {
            Self::Sgd(_, state) => DescentRecord { sgd: state.clone(), adam: None },
            Self::Adam(adam) => DescentRecord { sgd: None, adam: adam.state() },
        }
    }

    pub fn load_record(&mut self, record: DescentRecord<B>) {
        match self {
            Self::Sgd(_, state) => *state = record.sgd,
            Self::Adam(adam) => adam.set_state(record.adam),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::download;
    use crate::testing::{Tested, assert_close};

    /// How far a parameter moves in each of two steps with these gradients, at a rate of one.
    fn steps(config: Config, gradients: [f32; 2]) -> [f32; 2] {
        let zero = Tensor::<Tested, 3>::zeros([1, 1, 1], &Default::default());
        let mut descent = Descent::new(&config, 0.0, &zero);
        gradients
            .map(|gradient| -download(descent.step(1.0, zero.clone(), zero.full_like(gradient)))[0])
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
