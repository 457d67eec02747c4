//! A model as the operations see it.

use burn::prelude::{Backend, Tensor};

use super::shareable;
use crate::kernel::{Kind, Levels};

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
#[derive(Clone, Debug)]
pub struct Link<B: Backend> {
    /// `[repeats, source, target]`
    pub weight: Tensor<B, 3>,
    pub source: Side<B>,
    pub target: Side<B>,
}

impl<B: Backend> Link<B> {
    /// The same model seen from the other layer.
    pub fn reversed(&self) -> Self {
        Self {
            weight: self.weight.clone().swap_dims(1, 2),
            source: self.target.clone(),
            target: self.source.clone(),
        }
    }

    /// The same with its weights laid out for many operations from this side.
    pub fn laid_out(self) -> Self {
        Self { weight: shareable(self.weight), ..self }
    }

    /// The same model with each tensor converted, as to another backend.
    pub fn map<C: Backend>(&self, convert: impl Fn(Tensor<B, 3>) -> Tensor<C, 3>) -> Link<C> {
        let (source, target) = (self.source.map(&convert), self.target.map(&convert));
        Link { weight: convert(self.weight.clone()), source, target }
    }

    /// The model whose energy is this one's times β.
    pub fn tempered(&self, beta: f32) -> Self {
        let (source, target) = (self.source.scaled(beta), self.target.scaled(beta));
        Self { weight: self.weight.clone() * beta, source, target }
    }
}

/// The distribution of `mean + z × root` for standard normal z, which all repeats share.
#[derive(Clone, Debug)]
pub struct Gaussian<B: Backend> {
    /// `[1, 1, units]`
    pub mean: Tensor<B, 3>,
    /// `[1, rank, units]`
    pub root: Tensor<B, 3>,
}
