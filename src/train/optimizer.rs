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

/// The optimizers of a model's parameters, in order.
pub enum Descent<B: Backend> {
    Sgd(Vec<(Sgd<B>, Option<SgdState<B, 3>>)>),
    /// Each has a run of parameters that decay alike.
    Adam(Vec<PiecewiseAdam<B>>),
}

/// A parameter's optimizer state, as checkpoints store it.
#[derive(Record)]
pub struct DescentRecord<B: Backend> {
    sgd: Option<SgdState<B, 3>>,
    adam: Option<AdamState<B, 3>>,
}

impl<B: Backend> Descent<B> {
    /// The first of the parameters is the weights, which alone decay.
    pub fn new(config: &Config, parameters: &[Tensor<B, 3>]) -> Self {
        let decay = |index: usize| {
            (index == 0 && config.weight_decay > 0.0)
                .then(|| WeightDecayConfig::new(config.weight_decay as f32))
        };
        match config.optimizer {
            Optimizer::Adam => {
                let shapes = Vec::from_iter(parameters.iter().map(Tensor::dims));
                let runs = <[_; 2]>::from(shapes.split_at(decay(0).is_some().into()));
                let adam = |(index, shapes)| {
                    let adam = AdamConfig::new().with_epsilon(1e-8).with_weight_decay(decay(index));
                    PiecewiseAdam::new(adam.build(), shapes)
                };
                Self::Adam(
                    runs.into_iter().filter(|run| !run.is_empty()).enumerate().map(adam).collect(),
                )
            }
            Optimizer::Sgd => {
                let momentum = (config.momentum > 0.0).then(|| {
                    MomentumConfig::new()
                        .with_momentum(config.momentum)
                        .with_dampening(config.momentum)
                });
                let sgd = |(index, parameter): (usize, &Tensor<B, 3>)| {
                    // Without a velocity to start from, Burn would leave the first step undamped.
                    let at_rest =
                        || SgdState::new(Some(MomentumState::new(parameter.zeros_like())));
                    let sgd = SgdConfig::new()
                        .with_weight_decay(decay(index))
                        .with_momentum(momentum.clone());
                    (sgd.build(), momentum.is_some().then(at_rest))
                };
                Self::Sgd(parameters.iter().enumerate().map(sgd).collect())
            }
        }
    }

    /// Moves each parameter against its gradient.
    pub fn step(
        &mut self,
        rate: f64,
        mut pairs: impl Iterator<Item = (Tensor<B, 3>, Tensor<B, 3>)>,
    ) -> Vec<Tensor<B, 3>> {
        match self {
            Self::Adam(runs) => runs
                .iter_mut()
                .flat_map(|run| run.step(rate, pairs.by_ref().take(run.shapes.len())))
                .collect(),
            Self::Sgd(each) => {
                let steps =
                    each.iter_mut().zip(pairs).map(|((sgd, state), (parameter, gradient))| {
                        let moved;
                        (moved, *state) = sgd.step(rate, parameter, gradient, state.take());
                        moved
                    });
                steps.collect()
            }
        }
    }

    /// One for each parameter.
    pub fn to_records(&self) -> Vec<DescentRecord<B>> {
        let of_run = |run: &PiecewiseAdam<B>| {
            let mut states = run.states().into_iter();
            (0..run.shapes.len()).map(move |_| DescentRecord { sgd: None, adam: states.next() })
        };
        match self {
            Self::Sgd(each) => each
                .iter()
                .map(|(_, state)| DescentRecord { sgd: state.clone(), adam: None })
                .collect(),
            Self::Adam(runs) => runs.iter().flat_map(of_run).collect(),
        }
    }

    pub fn load_records(&mut self, records: Vec<DescentRecord<B>>) {
        let mut records = records.into_iter();
        match self {
            Self::Sgd(each) => {
                each.iter_mut().zip(records).for_each(|((_, state), record)| *state = record.sgd)
            }
            Self::Adam(runs) => runs.iter_mut().for_each(|run| {
                let own = Vec::from_iter(records.by_ref().take(run.shapes.len()));
                run.set_states(
                    own.into_iter()
                        .map(|record| record.adam)
                        .collect::<Option<_>>()
                        .unwrap_or_default(),
                );
            }),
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
        let mut descent = Descent::new(&config, std::slice::from_ref(&zero));
        let pair = |gradient| [(zero.clone(), zero.full_like(gradient))].into_iter();
        gradients.map(|gradient| -download(descent.step(1.0, pair(gradient)).remove(0))[0])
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
