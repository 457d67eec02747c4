//! burn-ndarray's tensors as the arrays that the kernels take, without copies.

use std::ops::Deref;
use std::sync::Arc;

use burn::prelude::Tensor;
use burn::tensor::{DType, TensorPrimitive};
use burn_ndarray::{NdArray, NdArrayTensor};
use ndarray::{ArcArray, Axis, Ix3, IxDyn};

use super::States;
use crate::kernel::{Isa, Kept, Kind, Levels, Matrix, Projection, SmallModels, share};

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

/// Packed states that share a tensor's memory.
pub struct Words(pub ArcArray<i64, IxDyn>);

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        bytemuck::cast_slice(self.0.as_slice().expect("row-major"))
    }
}

/// A [`Link`](super::Link) in host memory.
pub struct Arrays {
    pub isa: Isa,
    pub weight: Array,
    pub kept: Option<Arc<[Kept]>>,
    pub source_offset: Array,
    pub target_bias: Array,
    pub levels: [Levels; 2],
    pub source_precision: Option<Array>,
    pub target_kind: Kind<Array>,
}

impl Arrays {
    /// The models, if the kernels for small ones suit them.
    pub fn small(&self) -> Option<SmallModels<'_>> {
        let (_, sources, targets) = self.weight.dim();
        let is_bits = self.source_precision.is_none() && self.target_kind.is_two_valued();
        (is_bits && SmallModels::suit(sources, targets)).then(|| SmallModels {
            isa: self.isa,
            weight: self.weight.view(),
            source_offset: whole(&self.source_offset),
            target_bias: whole(&self.target_bias),
            source: self.levels[0],
            target: self.levels[1],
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
                let own = |array| one_repeat(array, repeat);
                let projection = Projection {
                    isa: self.isa,
                    weight,
                    kept: self.kept.as_ref().map(|kept| &kept[repeat]),
                    source_offset: own(&self.source_offset),
                    target_bias: own(&self.target_bias),
                    source: self.levels[0],
                    target: self.levels[1],
                    source_precision: self.source_precision.as_ref().map(own),
                    target_kind: self.target_kind.map(own),
                };
                run(repeat, projection)
            },
        )
    }

    /// The same, with each repeat's share of the rows of `states`.
    pub fn each_share<T: Send>(
        &self,
        states: &Matrix,
        run: impl Fn(usize, Projection, &Matrix) -> T + Send + Sync,
    ) -> Vec<T> {
        let rows = states.rows() / self.weight.dim().0;
        self.each_repeat(states.rows(), |repeat, projection| match states.rows() {
            all if all == rows => run(repeat, projection, states),
            _ => run(repeat, projection, &states.select(repeat * rows..(repeat + 1) * rows)),
        })
    }
}

/// Each repeat's draws as states.
pub fn drawn(mut each: Vec<Matrix>) -> States<NdArray> {
    let (repeats, rows, units) = (each.len(), each[0].rows(), each[0].columns());
    match if repeats == 1 { each.remove(0) } else { Matrix::concat(&each) } {
        Matrix::Bits(bits) => packed(bits.into_words(), repeats, units),
        Matrix::Reals(values) => States::Values(tensor(
            values.into_shape_with_order((repeats, rows, units)).expect("row-major"),
        )),
    }
}
