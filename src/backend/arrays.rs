//! burn-ndarray's tensors as the arrays that the kernels take, without copies.

use std::ops::Deref;

use burn::prelude::Tensor;
use burn::tensor::{DType, TensorPrimitive};
use burn_ndarray::{NdArray, NdArrayTensor};
use ndarray::{ArcArray, Axis, Ix3, IxDyn};

use super::States;
use crate::kernel::{BitMatrix, Isa, Levels, Projection, SmallModels, share};

pub type Values = Tensor<NdArray, 3>;
type Array = ArcArray<f32, Ix3>;

/// Shares a tensor's memory, whatever its layout.
pub fn shared(tensor: Values) -> Array {
    match tensor.into_primitive().tensor() {
        NdArrayTensor::F32(storage) => {
            storage.into_shared().into_dimensionality().expect("three axes")
        }
        other => shared(Values::from_primitive(TensorPrimitive::Float(other)).cast(DType::F32)),
    }
}

pub fn row_major(tensor: &Values) -> Array {
    let array = shared(tensor.clone());
    if array.is_standard_layout() {
        array
    } else {
        array.as_standard_layout().into_owned().into_shared()
    }
}

pub fn whole(array: &Array) -> &[f32] {
    array.as_slice().expect("row-major")
}

pub fn one_repeat(array: &Array, repeat: usize) -> &[f32] {
    array.index_axis(Axis(0), repeat).to_slice().expect("row-major")
}

/// Unlike one from `Tensor::from_data`, which copies, this tensor is cloned by reference.
pub fn tensor(array: impl Into<Array>) -> Values {
    Tensor::from_primitive(TensorPrimitive::Float(array.into().into_dyn().into()))
}

pub fn packed(words: Vec<u64>, repeats: usize, units: usize) -> States<NdArray> {
    let across = units.div_ceil(64);
    let shape = [repeats, words.len() / repeats / across, across];
    let words = ArcArray::from_shape_vec(&shape[..], bytemuck::cast_vec::<u64, i64>(words))
        .expect("whole rows");
    States::Packed { words: Tensor::from_primitive(words.into()), units }
}

/// One repeat's share of the words of all.
pub fn words_of(words: &[u64], repeat: usize, repeats: usize) -> &[u64] {
    let size = words.len() / repeats;
    &words[repeat * size..][..size]
}

/// Packed states that share a tensor's memory.
pub struct Words(pub ArcArray<i64, IxDyn>);

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        bytemuck::cast_slice(self.0.as_slice().expect("row-major"))
    }
}

/// A [`Link`] in host memory.
pub struct Arrays {
    pub isa: Isa,
    pub weight: Array,
    pub source_offset: Array,
    pub target_bias: Array,
    pub source: Levels,
    pub target: Levels,
}

impl Arrays {
    pub fn small(&self) -> Option<SmallModels<'_>> {
        let (_, sources, targets) = self.weight.dim();
        SmallModels::suit(sources, targets).then(|| SmallModels {
            isa: self.isa,
            weight: self.weight.view(),
            source_offset: whole(&self.source_offset),
            target_bias: whole(&self.target_bias),
            source: self.source,
            target: self.target,
        })
    }

    /// Runs a kernel for each repeat, on this many rows in all.
    pub fn each_repeat<T: Send>(
        &self,
        rows: usize,
        run: impl Fn(usize, Projection) -> T + Send + Sync,
    ) -> Vec<T> {
        let (_, sources, targets) = self.weight.dim();
        share(
            self.weight.outer_iter().enumerate().collect(),
            rows * sources * targets,
            |(repeat, weight)| {
                let projection = Projection {
                    isa: self.isa,
                    weight,
                    source_offset: one_repeat(&self.source_offset, repeat),
                    target_bias: one_repeat(&self.target_bias, repeat),
                    source: self.source,
                    target: self.target,
                };
                run(repeat, projection)
            },
        )
    }

    /// One repeat's share of the rows of all.
    pub fn rows_of(&self, states: &BitMatrix, repeat: usize) -> BitMatrix {
        let words = words_of(states.words(), repeat, self.weight.dim().0);
        BitMatrix::from_words(states.columns(), words.to_vec())
    }

    pub fn drawn(&self, each_repeat: Vec<BitMatrix>) -> States<NdArray> {
        let (repeats, _, targets) = self.weight.dim();
        packed(each_repeat.into_iter().flat_map(BitMatrix::into_words).collect(), repeats, targets)
    }
}
