//! Training one model.

use burn::prelude::{Backend, Tensor};

use super::{Config, StackTrainer};
use crate::backend::in_pool;
use crate::data::{Dataset, Schema};
use crate::error::{Error, Result};
use crate::estimator::Diagnostics;
use crate::model::{Phase, Rbm, Stack, fixed};

/// Updates between looks at whether the parameters have run away.
const CHECK_INTERVAL: usize = 128;

/// Trains a model in memory, on any Burn backend. [`Run`](crate::Run) adds checkpoints and reports.
///
/// `B` is a plain backend, such as `NdArray` or `Wgpu`: the trainer wraps it in `Autodiff` itself.
pub struct Trainer<B: Backend> {
    pub(crate) inner: StackTrainer<B>,
}

impl<B: Backend> Trainer<B> {
    /// A trainer with a new model.
    ///
    /// # Errors
    ///
    /// If a setting makes no sense, or a size is past its limit.
    pub fn new(config: Config, data: Dataset, device: &B::Device) -> Result<Self> {
        Ok(Self { inner: in_pool::<B, _>(|| StackTrainer::new(config, data, 0..1, device))? })
    }

    /// Trains to the end, and gives the model.
    ///
    /// # Errors
    ///
    /// [`Error::Diverged`] if the parameters run away.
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
    /// [`Error::Diverged`] soon after the parameters run away, and at the last update.
    pub fn update(&mut self) -> Result<()> {
        if !self.is_finished() {
            in_pool::<B, _>(|| self.inner.update());
        }
        self.check_if_due()
    }

    /// The same with an estimator of your own. It is given the model and the batch, and its rows, by
    /// their [weights](Dataset::with_weights), are the negative phase.
    ///
    /// # Errors
    ///
    /// Those of the estimator and of [`update`](Self::update), and if its rows do not fit the model.
    pub fn update_with(
        &mut self,
        estimator: impl FnOnce(&Rbm<B>, &Dataset) -> Result<Dataset>,
    ) -> Result<()> {
        if !self.is_finished() {
            let ((positive, batch), model) = (self.inner.begin(), self.model());
            let batch =
                Dataset::from_matrix(model.stack.rows(&batch.states), model.schema().clone());
            let rows = estimator(&model, &batch)?;
            let rows = &*model.matched(&rows)?;
            rows.check_complete("a negative phase needs")?;
            let states = model.stack.states(rows, 0..rows.rows());
            self.inner.finish(
                positive,
                Phase { weights: rows.shares(1, &model.device()), ..Phase::uniform(states) },
            );
        }
        self.check_if_due()
    }

    fn check_if_due(&self) -> Result<()> {
        if self.is_finished() || self.updates().is_multiple_of(CHECK_INTERVAL) {
            self.check_bounded()
        } else {
            Ok(())
        }
    }

    /// The model as it is now.
    pub fn model(&self) -> Rbm<B> {
        self.model_with(&self.inner.stack)
    }

    /// The same with other parameters, such as earlier ones.
    pub(crate) fn model_with(&self, stack: &Stack<B>) -> Rbm<B> {
        let StackTrainer { chains, data_mean, covariance_root, config, .. } = &self.inner;
        let stopped = chains.stopped.last().map(|states| states.to_values(config.units.levels()));
        let moments = (data_mean.clone(), covariance_root.clone());
        trained(config, self.data().schema().clone(), stack.clone(), moments, stopped)
    }

    /// What the estimator has to report about the updates since this was last called.
    pub fn take_diagnostics(&mut self) -> Diagnostics {
        self.inner.take_diagnostics().remove(0)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.inner.config
    }

    /// The training data.
    pub fn data(&self) -> &Dataset {
        &self.inner.batches.feed.data
    }

    /// The number of whole epochs done.
    pub fn epoch(&self) -> usize {
        self.updates() / self.inner.updates_per_epoch()
    }

    /// The number of updates done.
    pub fn updates(&self) -> usize {
        self.inner.updates
    }

    /// The number of updates in the whole run.
    pub fn total_updates(&self) -> usize {
        self.inner.total_updates()
    }

    /// Whether every epoch is done.
    pub fn is_finished(&self) -> bool {
        self.updates() >= self.total_updates()
    }

    pub(crate) fn is_between_epochs(&self) -> bool {
        self.updates().is_multiple_of(self.inner.updates_per_epoch())
    }

    pub(crate) fn check_bounded(&self) -> Result<()> {
        let epoch = self.updates().div_ceil(self.inner.updates_per_epoch());
        self.inner.stack.is_bounded().ok_or(Error::Diverged { epoch, kept: None })
    }
}

/// The model that a run with these settings has made, with its data's mean and covariance root.
pub fn trained<B: Backend>(
    config: &Config,
    schema: Schema,
    stack: Stack<B>,
    (mean, root): (Tensor<B, 3>, Option<Tensor<B, 3>>),
    chains: Option<Tensor<B, 3>>,
) -> Rbm<B> {
    let (sweeps, langevin) = config.sample_pace(schema.columns(stack.dims()[1]));
    Rbm {
        stack: stack.in_gauge(),
        data_mean: Some(fixed(mean)),
        covariance_root: root.map(fixed),
        chains: chains.map(fixed),
        sweeps,
        langevin,
        schema,
    }
}
