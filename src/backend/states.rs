//! States of a layer, in whichever tensor a backend computes with fastest.

use burn::prelude::{Backend, Int, Tensor};
use burn::tensor::backend::AutodiffBackend;

use super::{ops, upload};
use crate::kernel::{BitMatrix, Isa, Levels};

/// `[repeats, rows, units]`, with at least one row.
#[derive(Clone, Debug)]
pub enum States<B: Backend> {
    /// A float for each unit. Any operation takes these.
    Values(Tensor<B, 3>),
    /// A bit for each unit, in the integers of the backend whose operations made it.
    Packed { words: Tensor<B, 3, Int>, units: usize },
}

impl<B: Backend> States<B> {
    /// The rows of `bits`, divided equally among the repeats.
    pub fn from_bits(bits: BitMatrix, repeats: usize, levels: Levels, device: &B::Device) -> Self {
        ops().states(bits, repeats, levels, device)
    }

    /// Every repeat's rows in turn, of states that are all at the two levels.
    pub fn to_bits(&self, levels: Levels) -> BitMatrix {
        ops().bits(self, levels).expect("draws and data are at the two levels")
    }

    pub fn to_values(&self, levels: Levels) -> Tensor<B, 3> {
        match self {
            Self::Values(values) => values.clone(),
            Self::Packed { words, .. } => upload(
                self.to_bits(levels).unpack(Isa::new(), levels),
                self.dims(),
                &words.device(),
            ),
        }
    }

    pub fn dims(&self) -> [usize; 3] {
        match self {
            Self::Values(values) => values.dims(),
            Self::Packed { words, units } => {
                let [repeats, rows, _] = words.dims();
                [repeats, rows, *units]
            }
        }
    }
}

impl<B: AutodiffBackend> States<B> {
    pub fn from_inner(inner: States<B::InnerBackend>) -> Self {
        match inner {
            States::Values(values) => Self::Values(Tensor::from_inner(values)),
            States::Packed { words, units } => {
                Self::Packed { words: Tensor::from_inner(words), units }
            }
        }
    }

    pub fn inner(&self) -> States<B::InnerBackend> {
        match self.clone() {
            Self::Values(values) => States::Values(values.inner()),
            Self::Packed { words, units } => States::Packed { words: words.inner(), units },
        }
    }
}
