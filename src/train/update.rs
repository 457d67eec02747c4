//! The update that all training goes through, for any number of independent repeats at once.

use std::ops::Range;

use burn::module::Param;
use burn::prelude::{Backend, Tensor};
use burn_autodiff::Autodiff;

use super::batches::Batches;
use super::optimizer::Descent;
use super::{Centring, Config, initial};
use crate::backend::{Gaussian, States, ops, upload};
use crate::data::Dataset;
use crate::error::{Result, check_size};
use crate::estimator::{Batch, Chains, Diagnostics, Estimator, Tally, exact_phase};
use crate::memory;
use crate::model::{Phase, Stack, loss};
use crate::rng::{Key, Purpose};
use crate::sampler::Pace;

/// The hidden offsets move this share of the way to the batch's means, once in this many updates.
const CENTRING: (f32, usize) = (0.1, 10);

pub struct StackTrainer<B: Backend> {
    pub stack: Stack<B>,
    pub(super) config: Config,
    /// `[1, 1, visible]`
    pub(super) data_mean: Tensor<B, 3>,
    pub(super) covariance_root: Option<Tensor<B, 3>>,
    pub(super) chains: Chains<B>,
    pub(super) descent: Descent<B>,
    /// With the seed, this is the whole random state.
    pub(super) updates: usize,
    pub(super) batches: Batches<B>,
    /// Masks the gradients of idle units, if there are any.
    varying: Option<Tensor<B, 3>>,
    key: Key,
}

impl<B: Backend> StackTrainer<B> {
    /// New models with these repeat numbers. A repeat's draws depend on its number, not its company.
    pub fn new(
        config: Config,
        mut data: Dataset,
        repeats: Range<usize>,
        device: &B::Device,
    ) -> Result<Self> {
        data.schema.scale = data.matrix.values().map(|_| data.scale());
        let visible = config.check(&data)?;
        memory::check("training", config.memory(&data, &visible) * repeats.len() as u128)?;
        if let Some(room) = ops::<B>().room(device) {
            let largest = config.largest_on_device(&data, &visible) * repeats.len() as u128;
            check_size("a tensor on this device", &[largest as usize], room / 4)?;
        }
        let (key, repeats) = (Key::new(config.seed).skip_repeats(repeats.start), repeats.len());
        let means = visible.means(data.frequencies());
        let data_mean = upload::<B>(means.clone(), [1, 1, means.len()], device);
        let root = config.keeps_covariance(&data).then(|| data.covariance_root(&visible, device));
        let stack = initial::stack(&config, visible, (data.rows(), &means), repeats, key, device);
        let independent = stack.independent(&means, 0.0);
        let [is_belief, is_noise] =
            [Estimator::Belief, Estimator::Noise].map(|kind| config.estimator == kind);
        let chains = Chains {
            estimator: config.estimator,
            count: config
                .chains
                .or((is_belief || is_noise).then_some(config.batch_size.min(data.rows()))),
            rungs: config.ladder_length(),
            belief: root
                .clone()
                .filter(|_| is_belief)
                .map(|root| Gaussian::new(data_mean.clone(), root)),
            noise: is_noise.then(|| independent.clone()),
            stopped: Vec::new(),
            tally: Tally::default(),
        };
        let descent = Descent::new(&config, &Vec::from_iter(stack.learned().map(Param::val)));
        Ok(Self {
            varying: initial::varying(&stack.visible, device),
            batches: Batches::new(data, &stack, independent, config.batch_size, key),
            stack,
            config,
            data_mean,
            covariance_root: root,
            chains,
            descent,
            updates: 0,
            key: key.of(Purpose::Update),
        })
    }

    pub fn update(&mut self) {
        let (positive, batch) = self.begin();
        let negative = self.chains.negative_phase(&self.stack, &batch);
        self.finish(positive, negative);
    }

    /// The part of an update before its negative phase is made.
    pub(super) fn begin(&mut self) -> (Phase<B>, Batch<B>) {
        let (positive, batch) = self.next_batch();
        // Beside Gaussian units the offsets stay at a half. Moving ones lose narrow modes.
        let follows = self.config.centring == Centring::Both && self.stack.log_variance.is_none();
        if follows && self.updates.is_multiple_of(CENTRING.1) {
            self.stack.recentre(&batch.states, CENTRING.0);
        }
        (positive, batch)
    }

    pub(super) fn finish(&mut self, positive: Phase<B>, negative: Phase<B>) {
        let (mut gradients, rate) =
            (self.gradients(positive, negative), self.config.learning_rate(self.share_done()));
        if self.config.l1 > 0.0 {
            gradients[0] = gradients[0].clone() + self.stack.weight.val().sign() * self.config.l1;
        }
        if let (Some(varying), [weight, bias, .., log_variance]) =
            (&self.varying, &mut gradients[..])
        {
            *weight = ops().scale_rows(weight.clone(), varying.clone());
            [bias, log_variance].into_iter().for_each(|row| *row = row.clone() * varying.clone());
        }
        // With the stack's own hold on them gone, the parameters can change in place.
        let (parameters, stand_in) =
            (Vec::from_iter(self.stack.learned().map(Param::val)), &self.data_mean);
        self.stack.set_learned(std::iter::repeat(stand_in).cloned());
        self.stack.set_learned(self.descent.step(
            rate,
            self.updates,
            parameters.into_iter().zip(gradients),
        ));
        // A value that many rows share would otherwise draw its variance down without end.
        if let Some(logs) = &mut self.stack.log_variance {
            *logs = logs.clone().map(|logs| logs.clamp_min(self.config.min_variance.ln()));
        }
        self.updates += 1;
    }

    fn next_batch(&mut self) -> (Phase<B>, Batch<B>) {
        let key = self.key.at(self.updates as u64);
        let (positive, states) = self.batches.get(&self.stack, self.updates, key.of(Purpose::Data));
        let pace = Pace {
            sweeps: self.config.sweeps_at(self.share_done()),
            langevin: self.config.langevin,
        };
        (positive, Batch { states, pace, update: self.updates, key })
    }

    /// The gradient of each learned parameter, by Burn's autodiff of the free-energy difference.
    fn gradients(&self, positive: Phase<B>, negative: Phase<B>) -> Vec<Tensor<B, 3>> {
        let mut learned = Vec::with_capacity(4);
        let track = |tensor| {
            learned.push(Tensor::<Autodiff<B>, 3>::from_inner(tensor).require_grad());
            learned[learned.len() - 1].clone()
        };
        let tracked = self.stack.upward_with(track, Tensor::from_inner);
        let [positive, negative] =
            [positive, negative].map(|Phase { layer, states, weights }| Phase {
                layer,
                states: States::from_inner(states),
                weights: weights.map(Tensor::from_inner),
            });
        let mut gradients = loss(&tracked, positive, negative).backward();
        learned
            .iter()
            .map(|param| {
                param.grad_remove(&mut gradients).expect("the loss depends on every parameter")
            })
            .collect()
    }

    /// For each learned parameter and each repeat, the cosine between the next update's gradient
    /// and the exact one. Training is not disturbed.
    pub fn cosines(&mut self) -> Vec<Vec<f64>> {
        let ((positive, batch), repeats) = (self.next_batch(), self.stack.dims()[0]);
        let phases =
            [self.chains.clone().negative_phase(&self.stack, &batch), exact_phase(&self.stack)];
        let [estimated, exact] = phases.map(|negative| {
            self.gradients(positive.clone(), negative)
                .into_iter()
                .map(|gradient| ops().download(gradient))
        });
        let each_repeat = |(a, b): (Vec<f32>, Vec<f32>)| {
            a.chunks(a.len() / repeats)
                .zip(b.chunks(b.len() / repeats))
                .map(|(a, b)| cosine(a, b))
                .collect()
        };
        estimated.zip(exact).map(each_repeat).collect()
    }

    pub fn take_diagnostics(&mut self) -> Vec<Diagnostics> {
        self.chains.tally.take(self.config.estimator, self.stack.dims()[0])
    }

    pub fn updates_per_epoch(&self) -> usize {
        self.batches.per_epoch()
    }

    pub(super) fn total_updates(&self) -> usize {
        self.config.epochs * self.updates_per_epoch()
    }

    fn share_done(&self) -> f64 {
        self.updates as f64 / self.total_updates() as f64
    }
}

/// The thesis's equation 40, smoothed so that it is defined for a zero gradient.
fn cosine(a: &[f32], b: &[f32]) -> f64 {
    const SMOOTHING: f64 = 1e-12;
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
    };
    (dot(a, b) + SMOOTHING) / ((dot(a, a) * dot(b, b)).sqrt() + SMOOTHING)
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::backend::download;
    use crate::testing::{Tested, Untuned, assert_close};
    use crate::train::Optimizer;

    fn trainer<B: Backend>(config: &Config, repeats: Range<usize>) -> StackTrainer<B> {
        StackTrainer::new(
            config.clone(),
            Dataset::load("bs3").unwrap(),
            repeats,
            &Default::default(),
        )
        .unwrap()
    }

    #[test]
    fn a_repeat_trains_alone_as_it_does_in_company() {
        fn check<B: Backend>(config: &Config) {
            let [alone, stack] = [2..3, 0..4].map(|repeats| {
                let mut trainer = trainer::<B>(config, repeats);
                (0..6).for_each(|_| trainer.update());
                download(trainer.stack.weight.val())
            });
            let stack = Vec::from_iter(stack.chunks(alone.len()));
            assert_close(stack[2], &alone, 1e-5);
            assert!(stack[1] != stack[2]);
        }
        for &estimator in Estimator::value_variants() {
            for (hidden, batch_size, chains) in [(5, 14, None), (70, 6, Some(4))] {
                let config = Config {
                    estimator,
                    hidden,
                    batch_size,
                    chains,
                    rungs: 3,
                    optimizer: Optimizer::Sgd,
                    lr: 0.5,
                    weight_std: 0.5,
                    ..Config::default()
                };
                check::<Tested>(&config);
                check::<Untuned>(&config);
            }
        }
    }

    #[test]
    fn decay_shrinks_the_weights_and_leaves_the_biases() {
        let [plain, decayed] = [0.0, 0.25].map(|weight_decay| {
            let config = Config {
                optimizer: Optimizer::Sgd,
                momentum: 0.0,
                lr: 0.5,
                weight_std: 1.0,
                weight_decay,
                ..Config::default()
            };
            let mut trainer = trainer::<Tested>(&config, 0..1);
            let before = trainer.stack.weight.val();
            trainer.update();
            (before, trainer.stack.weight.val(), download(trainer.stack.visible_bias.val()))
        });
        assert_close(&download(plain.1 - decayed.1), &download(plain.0 * 0.125), 1e-5);
        assert_eq!(plain.2, decayed.2);
    }

    #[test]
    fn cosines_approach_one_as_the_estimate_improves() {
        let weight_cosine = |estimator, chains, steps| {
            let config = Config {
                estimator,
                chains: Some(chains),
                steps: Some(steps),
                hidden: 6,
                weight_std: 1.0,
                ..Config::default()
            };
            trainer::<Tested>(&config, 0..1).cosines()[0][0]
        };
        assert!((weight_cosine(Estimator::Exact, 1, 0) - 1.0).abs() < 1e-9);
        assert!(weight_cosine(Estimator::Cd, 20_000, 30) > 0.995);
        assert!(weight_cosine(Estimator::Cd, 1, 1) < 0.9);
    }
}
