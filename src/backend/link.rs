//! A model as the operations see it.

use std::sync::Arc;

use burn::prelude::{Backend, Tensor};

use super::{ops, shareable};
use crate::kernel::{Kept, Kind, Levels};

/// The operations that repay keeping the weights in the kernels' forms, or else a transposed copy.
const WORTH_KEEPING: usize = 4;
const WORTH_TURNING: usize = 16;

/// A layer. Its bias, offset and any precisions are `[repeats, 1, units]`.
#[derive(Clone, Debug)]
pub struct Side<B: Backend> {
    pub bias: Tensor<B, 3>,
    pub offset: Tensor<B, 3>,
    pub levels: Levels,
    pub kind: Kind<Tensor<B, 3>>,
}

impl<B: Backend> Side<B> {
    /// The layer whose own energy is this one's times `scale`.
    pub fn scaled(&self, scale: f32) -> Self {
        let kind = self.kind.map(|precision| precision.clone() * scale);
        Self { bias: self.bias.clone() * scale, kind, ..self.clone() }
    }

    /// The layer whose own energy is this one's and that of another of its kind.
    pub fn plus(&self, other: &Self) -> Self {
        let kind = self.kind.map(|own| {
            other.kind.precision().into_iter().fold(own.clone(), |sum, other| sum + other.clone())
        });
        Self { bias: self.bias.clone() + other.bias.clone(), kind, ..self.clone() }
    }

    /// The same with each tensor converted, as to another backend.
    pub fn map<C: Backend>(&self, convert: impl Fn(Tensor<B, 3>) -> Tensor<C, 3>) -> Side<C> {
        Side {
            bias: convert(self.bias.clone()),
            offset: convert(self.offset.clone()),
            levels: self.levels,
            kind: self.kind.map(|precision| convert(precision.clone())),
        }
    }
}

/// A model seen from one layer. The fields on the other are `(states − offset) × weight + bias`.
#[derive(Clone)]
pub struct Link<B: Backend> {
    /// `[repeats, source, target]`
    pub weight: Tensor<B, 3>,
    pub source: Side<B>,
    pub target: Side<B>,
    /// What the CPU's kernels keep of each repeat's weights. A link with other weights must not have it.
    pub kept: Option<Arc<[Kept]>>,
}

impl<B: Backend> Link<B> {
    pub fn new(weight: Tensor<B, 3>, source: Side<B>, target: Side<B>) -> Self {
        Self { weight, source, target, kept: None }
    }

    /// The same model seen from the other layer.
    pub fn reversed(&self) -> Self {
        Self::new(self.weight.clone().swap_dims(1, 2), self.target.clone(), self.source.clone())
    }

    /// The same, ready for about this many operations from this side.
    pub fn kept_for(self, uses: usize) -> Self {
        let kept = (uses >= WORTH_KEEPING).then(|| ops::<B>().keep(self.weight.dims()));
        Self { kept: kept.flatten(), ..self }
    }

    /// The same model, ready for that many from the other layer.
    pub fn reversed_for(&self, uses: usize) -> Self {
        match self.reversed().kept_for(uses) {
            link if link.kept.is_some() || uses < WORTH_TURNING => link,
            link => Self { weight: shareable(link.weight), ..link },
        }
    }

    /// The same model with each tensor converted, as to another backend.
    pub fn map<C: Backend>(&self, convert: impl Fn(Tensor<B, 3>) -> Tensor<C, 3>) -> Link<C> {
        let (source, target) = (self.source.map(&convert), self.target.map(&convert));
        Link::new(convert(self.weight.clone()), source, target)
    }

    /// The model whose energy is this one's times β.
    pub fn tempered(&self, beta: f32) -> Self {
        let (source, target) = (self.source.scaled(beta), self.target.scaled(beta));
        Self::new(self.weight.clone() * beta, source, target)
    }
}
