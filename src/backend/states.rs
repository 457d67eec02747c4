//! States of a layer, in whichever tensor a backend computes with fastest.

use burn::prelude::{Backend, Int, Tensor, TensorData};
use burn::tensor::backend::AutodiffBackend;

use super::{ops, upload};
use crate::kernel::{BitMatrix, Isa, Levels, Matrix};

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

    /// The same for bits or real numbers.
    pub fn from_matrix(matrix: Matrix, repeats: usize, levels: Levels, device: &B::Device) -> Self {
        let shape = [repeats, matrix.rows() / repeats, matrix.columns()];
        match matrix {
            Matrix::Bits(bits) => Self::from_bits(bits, repeats, levels, device),
            reals => Self::Values(upload(reals.into_values(Isa::new(), levels), shape, device)),
        }
    }

    /// Every repeat's rows in turn, of states that are real numbers or else at the two levels.
    pub fn to_matrix(&self, levels: Levels, are_real: bool) -> Matrix {
        if are_real {
            Matrix::reals(ops().download(self.to_values(levels)), self.dims()[2])
        } else {
            Matrix::Bits(self.to_bits(levels))
        }
    }

    /// Bits that a device with [room](super::Ops::room) keeps, for [`select`](super::Ops::select) alone.
    pub fn kept(bits: &BitMatrix, device: &B::Device) -> Self {
        let halves = bits.words().iter().flat_map(|&word| [word as i32, (word >> 32) as i32]);
        let words = TensorData::new(halves.collect(), [1, bits.rows(), 2 * bits.words_per_row()]);
        Self::Packed { words: Tensor::from_data(words, device), units: bits.columns() }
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

    pub fn device(&self) -> B::Device {
        match self {
            Self::Values(values) => values.device(),
            Self::Packed { words, .. } => words.device(),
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
