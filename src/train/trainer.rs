//! The training loop.

use burn::prelude::{Backend, Tensor};
use burn::record::Record;
use burn_autodiff::Autodiff;

use super::batches::Batches;
use super::optimizer::{Descent, DescentRecord};
use super::{Config, initial};
use crate::backend::{Gaussian, States, in_pool, shareable, upload};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::estimator::{Chains, Estimator, Start};
use crate::model::{Phase, Rbm, Stack};
use crate::rng::{Key, Purpose};
use crate::unit::Units;

/// Trains a model in memory, on any Burn backend. [`Run`](crate::Run) adds checkpoints and reports.
///
/// `B` is a plain backend, such as `NdArray` or `Wgpu`: the trainer wraps it in `Autodiff` itself.
pub struct Trainer<B: Backend> {
    config: Config,
    data: Dataset,
    data_mean: Tensor<B, 3>,
    batches: Batches,
    stack: Stack<B>,
    chains: Chains<B>,
    /// One for each learned parameter.
    descents: Vec<Descent<B>>,
    /// With the seed, this is the whole random state.
    updates: usize,
}

impl<B: Backend> Trainer<B> {
    /// A trainer with a new model.
    ///
    /// # Errors
    ///
    /// If a setting makes no sense, or a size is past its limit.
    pub fn new(config: Config, data: Dataset, device: &B::Device) -> Result<Self> {
        config.check(&data)?;
        let (key, units) = (Key::new(config.seed), config.units);
        let means = data.frequencies().into_iter().map(|on| units.mean(on)).collect();
        let data_mean = upload::<B>(means, [1, 1, data.columns()], device);
        let start = match config.estimator {
            Estimator::Belief => Start::Belief(Gaussian {
                mean: data_mean.clone(),
                root: in_pool::<B, _>(|| data.covariance_root(units, device)),
            }),
            Estimator::Cd => Start::Batch,
            Estimator::Pcd => Start::Persistent(None),
        };
        let batches = Batches::new(data.rows(), config.batch_size, 1, key);
        let chains = Chains { start, count: batches.size(), steps: config.sweeps() };
        let stack = initial::stack(&config, &data, 1, key, device);
        let descents = stack.learned().map(|param| Descent::new(&config, param)).collect();
        Ok(Self { descents, config, data, data_mean, batches, stack, chains, updates: 0 })
    }

    /// Trains to the end, and gives the model.
    ///
    /// # Errors
    ///
    /// [`Error::Diverged`] if the parameters stop being finite.
    pub fn fit(mut self) -> Result<Rbm<B>> {
        in_pool::<B, _>(|| {
            while !self.is_finished() {
                self.update()?;
            }
            Ok(self.model())
        })
    }

    /// Trains on one batch, unless the run is finished.
    ///
    /// # Errors
    ///
    /// [`Error::Diverged`] if this update ends an epoch with parameters that are not finite.
    pub fn update(&mut self) -> Result<()> {
        if self.is_finished() {
            return Ok(());
        }
        in_pool::<B, _>(|| {
            let gradients = self.gradients();
            let rate = self.config.learning_rate(self.updates as f64 / self.total_updates() as f64);
            for ((param, descent), gradient) in
                self.stack.learned_mut().zip(&mut self.descents).zip(gradients)
            {
                *param = param.clone().map(|tensor| descent.step(rate, tensor, gradient));
            }
        });
        self.updates += 1;
        if self.is_between_epochs() { self.check_finite() } else { Ok(()) }
    }

    fn gradients(&mut self) -> Vec<Tensor<B, 3>> {
        let key = Key::new(self.config.seed).of(Purpose::Update).at(self.updates as u64);
        let rows = self.batches.rows(self.updates);
        let batch = self.data.states(
            rows,
            self.stack.dims()[0],
            self.config.units,
            &self.data_mean.device(),
        );
        let negative = self.chains.negative_phase(&self.stack.upward(), &batch, key);

        let tracked = self.stack.convert(Tensor::<Autodiff<B>, 3>::from_inner);
        let [positive, negative] =
            [batch, negative.states].map(|states| Phase::uniform(States::from_inner(states)));
        let mut gradients = tracked.loss_terms(positive, negative).backward();
        tracked
            .learned()
            .map(|param| {
                param.grad_remove(&mut gradients).expect("the loss depends on every parameter")
            })
            .collect()
    }

    /// The model as it is now.
    pub fn model(&self) -> Rbm<B> {
        let root = if let Start::Belief(data) = &self.chains.start {
            Some(data.root.clone())
        } else {
            None
        };
        Rbm::from_stack(
            self.stack.clone(),
            Some(self.data_mean.clone()),
            root,
            self.data.image_shape(),
        )
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The training data.
    pub fn data(&self) -> &Dataset {
        &self.data
    }

    /// The number of whole epochs done.
    pub fn epoch(&self) -> usize {
        self.updates / self.batches.per_epoch()
    }

    /// The number of updates done.
    pub fn updates(&self) -> usize {
        self.updates
    }

    /// The number of updates in the whole run.
    pub fn total_updates(&self) -> usize {
        self.config.epochs * self.batches.per_epoch()
    }

    /// Whether every epoch is done.
    pub fn is_finished(&self) -> bool {
        self.updates >= self.total_updates()
    }

    pub(crate) fn is_between_epochs(&self) -> bool {
        self.updates.is_multiple_of(self.batches.per_epoch())
    }

    pub(crate) fn check_finite(&self) -> Result<()> {
        let epoch = self.updates.div_ceil(self.batches.per_epoch());
        self.stack.is_finite().then_some(()).ok_or(Error::Diverged { epoch })
    }

    pub(crate) fn to_record(&self) -> TrainerRecord<B> {
        let (covariance_root, chains) = match &self.chains.start {
            Start::Belief(data) => (Some(data.root.clone()), None),
            Start::Batch => (None, None),
            Start::Persistent(chains) => {
                (None, chains.as_ref().map(|chains| chains.to_values(self.config.units.levels())))
            }
        };
        TrainerRecord {
            updates: self.updates,
            weight: self.stack.weight.val(),
            visible_bias: self.stack.visible_bias.val(),
            hidden_bias: self.stack.hidden_bias.as_ref().map(|bias| bias.val()),
            visible_offset: self.stack.visible_offset.val(),
            hidden_offset: self.stack.hidden_offset.val(),
            data_mean: self.data_mean.clone(),
            covariance_root,
            chains,
            optimizer: self.descents.iter().map(Descent::to_record).collect(),
        }
    }

    /// Continues from a record that was made with the same settings and data.
    pub(crate) fn load_record(&mut self, record: TrainerRecord<B>) {
        self.stack = record.stack(self.config.units);
        self.updates = record.updates;
        for (descent, record) in self.descents.iter_mut().zip(record.optimizer) {
            descent.load_record(record);
        }
        if let Start::Persistent(chains) = &mut self.chains.start {
            *chains = record.chains.map(States::Values);
        }
    }
}

/// A trainer's state, as checkpoints store it. A change to it needs a new format version.
#[derive(Record)]
pub struct TrainerRecord<B: Backend> {
    updates: usize,
    weight: Tensor<B, 3>,
    visible_bias: Tensor<B, 3>,
    hidden_bias: Option<Tensor<B, 3>>,
    visible_offset: Tensor<B, 3>,
    hidden_offset: Tensor<B, 3>,
    data_mean: Tensor<B, 3>,
    covariance_root: Option<Tensor<B, 3>>,
    chains: Option<Tensor<B, 3>>,
    optimizer: Vec<DescentRecord<B>>,
}

impl<B: Backend> TrainerRecord<B> {
    fn stack(&self, units: Units) -> Stack<B> {
        let offsets = [self.visible_offset.clone(), self.hidden_offset.clone()];
        Stack::new(
            units,
            self.weight.clone(),
            self.visible_bias.clone(),
            self.hidden_bias.clone(),
            offsets,
        )
        .convert(shareable)
    }

    pub fn into_model(self, units: Units, image_shape: Option<[usize; 2]>) -> Rbm<B> {
        Rbm::from_stack(
            self.stack(units),
            Some(shareable(self.data_mean)),
            self.covariance_root.map(shareable),
            image_shape,
        )
    }
}
