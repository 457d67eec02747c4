//! A trainer's state, as checkpoints store it. Any change but a new optional field needs a new
//! format version.

use burn::prelude::{Backend, Tensor};
use burn::record::Record;

use super::optimizer::DescentRecord;
use super::trainer::trained;
use super::{Config, StackTrainer};
use crate::backend::{States, ops, shareable};
use crate::data::Schema;
use crate::estimator::Tally;
use crate::model::{Rbm, Stack, fixed, learned};
use crate::unit::Visible;

#[derive(Record)]
pub struct StackRecord<B: Backend> {
    weight: Tensor<B, 3>,
    visible_bias: Tensor<B, 3>,
    hidden_bias: Option<Tensor<B, 3>>,
    log_variance: Option<Tensor<B, 3>>,
    visible_offset: Tensor<B, 3>,
    hidden_offset: Tensor<B, 3>,
}

impl<B: Backend> StackRecord<B> {
    pub fn new(stack: &Stack<B>) -> Self {
        Self {
            weight: stack.weight.val(),
            visible_bias: stack.visible_bias.val(),
            hidden_bias: stack.hidden_bias.as_ref().map(|bias| bias.val()),
            log_variance: stack.log_variance.as_ref().map(|logs| logs.val()),
            visible_offset: stack.visible_offset.val(),
            hidden_offset: stack.hidden_offset.val(),
        }
    }

    /// The stack, unless its tensors do not fit each other or have run away.
    pub fn into_stack(self, layer: Visible) -> Option<Stack<B>> {
        let [repeats, visible, hidden] = self.weight.dims();
        let fits = self.log_variance.is_some() == layer.scale().is_some()
            && [&self.visible_bias, &self.visible_offset]
                .into_iter()
                .chain(&self.log_variance)
                .all(|row| row.dims() == [repeats, 1, visible])
            && self
                .hidden_bias
                .iter()
                .chain([&self.hidden_offset])
                .all(|row| row.dims() == [repeats, 1, hidden]);
        let stack = Stack {
            weight: learned(shareable(self.weight)),
            visible_bias: learned(shareable(self.visible_bias)),
            hidden_bias: self.hidden_bias.map(shareable).map(learned),
            log_variance: self.log_variance.map(shareable).map(learned),
            visible_offset: fixed(shareable(self.visible_offset)),
            hidden_offset: fixed(shareable(self.hidden_offset)),
            visible: layer,
        };
        (fits && stack.is_bounded()).then_some(stack)
    }
}

#[derive(Record)]
pub struct TrainerRecord<B: Backend> {
    pub updates: usize,
    pub model: StackRecord<B>,
    data_mean: Tensor<B, 3>,
    covariance_root: Option<Tensor<B, 3>>,
    chains: Vec<Tensor<B, 3>>,
    tally: Tally<B>,
    optimizer: Vec<DescentRecord<B>>,
}

impl<B: Backend> TrainerRecord<B> {
    pub fn new(trainer: &StackTrainer<B>) -> Self {
        let (chains, levels) = (&trainer.chains, trainer.config.units.levels());
        Self {
            updates: trainer.updates,
            model: StackRecord::new(&trainer.stack),
            data_mean: trainer.data_mean.clone(),
            covariance_root: trainer.covariance_root.clone(),
            chains: chains.stopped.iter().map(|states| states.to_values(levels)).collect(),
            tally: chains.tally.clone(),
            optimizer: trainer.descent.to_records(trainer.updates),
        }
    }

    /// Puts a trainer that has the same settings and data where the recorded one was, unless the
    /// record's tensors do not fit it.
    pub fn restore(self, trainer: &mut StackTrainer<B>) -> Option<()> {
        let stack = self
            .model
            .into_stack(trainer.stack.visible.clone())
            .filter(|stack| stack.is_like(&trainer.stack))?;
        let [repeats, visible, _] = stack.dims();
        let chains = Vec::from_iter(self.chains.into_iter().map(shareable).map(States::Values));
        let is_whole = |states: &States<B>| {
            states.dims() == [repeats, chains[0].dims()[1], visible]
                && stack
                    .visible
                    .takes(&ops().download(states.to_values(stack.visible.levels())), visible)
        };
        let fits = [0, trainer.chains.rungs].contains(&chains.len()) && chains.iter().all(is_whole);
        (fits && self.optimizer.len() == stack.learned().count()).then_some(())?;
        trainer.descent.load_records(self.optimizer);
        (trainer.stack, trainer.updates) = (stack, self.updates);
        (trainer.chains.stopped, trainer.chains.tally) = (chains, self.tally);
        Some(())
    }

    /// The model, unless its tensors do not fit each other.
    pub fn into_model(self, config: &Config, schema: Schema) -> Option<Rbm<B>> {
        let layer = schema.visible(config.units, self.model.weight.dims()[1]).ok()?;
        let (mean, root) = (shareable(self.data_mean), self.covariance_root.map(shareable));
        let (stack, chains) =
            (self.model.into_stack(layer)?, self.chains.into_iter().next_back().map(shareable));
        let [repeats, visible, _] = stack.dims();
        let fits = repeats == 1
            && mean.dims() == [1, 1, visible]
            && root.iter().chain(&chains).all(|rows| rows.dims() == [1, rows.dims()[1], visible])
            && chains
                .iter()
                .all(|chains| stack.visible.takes(&ops().download(chains.clone()), visible));
        fits.then(|| trained(config, schema, stack, (mean, root), chains))
    }
}
