//! A trainer's state, as checkpoints store it. A change here needs a new format version.

use burn::prelude::{Backend, Tensor};
use burn::record::Record;

use super::StackTrainer;
use super::optimizer::{Descent, DescentRecord};
use crate::backend::{States, shareable};
use crate::estimator::Tally;
use crate::model::{Rbm, Stack};
use crate::unit::Units;

#[derive(Record)]
pub struct StackRecord<B: Backend> {
    weight: Tensor<B, 3>,
    visible_bias: Tensor<B, 3>,
    hidden_bias: Option<Tensor<B, 3>>,
    visible_offset: Tensor<B, 3>,
    hidden_offset: Tensor<B, 3>,
}

impl<B: Backend> StackRecord<B> {
    pub fn new(stack: &Stack<B>) -> Self {
        Self {
            weight: stack.weight.val(),
            visible_bias: stack.visible_bias.val(),
            hidden_bias: stack.hidden_bias.as_ref().map(|bias| bias.val()),
            visible_offset: stack.visible_offset.val(),
            hidden_offset: stack.hidden_offset.val(),
        }
    }

    pub fn into_stack(self, units: Units) -> Stack<B> {
        let offsets = [self.visible_offset, self.hidden_offset].map(shareable);
        let [weight, visible_bias] = [self.weight, self.visible_bias].map(shareable);
        Stack::new(units, weight, visible_bias, self.hidden_bias.map(shareable), offsets)
    }
}

#[derive(Record)]
pub struct TrainerRecord<B: Backend> {
    updates: usize,
    pub model: StackRecord<B>,
    data_mean: Tensor<B, 3>,
    covariance_root: Option<Tensor<B, 3>>,
    chains: Vec<Tensor<B, 3>>,
    tally: Tally,
    optimizer: Vec<DescentRecord<B>>,
}

impl<B: Backend> TrainerRecord<B> {
    pub fn new(trainer: &StackTrainer<B>) -> Self {
        let (chains, levels) = (&trainer.chains, trainer.config.units.levels());
        Self {
            updates: trainer.updates,
            model: StackRecord::new(&trainer.stack),
            data_mean: trainer.data_mean.clone(),
            covariance_root: chains.belief.as_ref().map(|data| data.root.clone()),
            chains: chains.stopped.iter().map(|states| states.to_values(levels)).collect(),
            tally: chains.tally.clone(),
            optimizer: trainer.descents.iter().map(Descent::to_record).collect(),
        }
    }

    /// Puts a trainer that has the same settings and data where the recorded one was.
    pub fn restore(self, trainer: &mut StackTrainer<B>) {
        trainer.stack = self.model.into_stack(trainer.config.units);
        trainer.updates = self.updates;
        trainer.chains.stopped = self.chains.into_iter().map(States::Values).collect();
        trainer.chains.tally = self.tally;
        for (descent, record) in trainer.descents.iter_mut().zip(self.optimizer) {
            descent.load_record(record);
        }
    }

    pub fn into_model(self, units: Units, image_shape: Option<[usize; 2]>) -> Rbm<B> {
        let (mean, root) = (shareable(self.data_mean), self.covariance_root.map(shareable));
        Rbm::from_stack(self.model.into_stack(units), Some(mean), root, image_shape)
    }
}
