//! The operations on burn-ndarray, by the fused kernels.

use std::ops::Range;

use burn::prelude::Tensor;
use burn::tensor::{DType, TensorPrimitive};
use burn_ndarray::{NdArray, NdArrayDevice, NdArrayTensor};
use ndarray::{ArcArray, Array3, Axis, Ix3};

use super::{Gaussian, Link, Ops, Plain, stack};
use crate::kernel::{BitMatrix, Energy, Isa, Levels, Projection, Response, share, spans};
use crate::rng::Key;

pub static OPS: &dyn Ops<NdArray> = &Cpu { isa: None };

/// Values in a piece, so that a few pieces fit in a core's second-level cache.
const PIECE: usize = 12 * 1024;

type Values = Tensor<NdArray, 3>;
type Array = ArcArray<f32, Ix3>;

#[derive(Clone, Copy)]
pub struct Cpu {
    /// The instruction set, if not the best that the processor has.
    pub isa: Option<Isa>,
}

/// Shares a tensor's memory, whatever its layout.
fn array(tensor: Values) -> Array {
    match tensor.cast(DType::F32).into_primitive().tensor() {
        NdArrayTensor::F32(storage) => {
            storage.into_shared().into_dimensionality().expect("three axes")
        }
        _ => unreachable!("just cast"),
    }
}

fn row_major(tensor: Values) -> Array {
    let array = array(tensor);
    if array.is_standard_layout() {
        array
    } else {
        array.as_standard_layout().into_owned().into_shared()
    }
}

/// One repeat of a row-major array.
fn slice(array: &Array, repeat: usize) -> &[f32] {
    array.index_axis(Axis(0), repeat).to_slice().expect("row-major")
}

/// Unlike one from `Tensor::from_data`, which copies, this tensor is cloned by reference.
fn tensor(array: impl Into<Array>) -> Values {
    Tensor::from_primitive(TensorPrimitive::Float(array.into().into_dyn().into()))
}

/// A [`Link`] in host memory.
struct Arrays {
    isa: Isa,
    weight: Array,
    source_offset: Array,
    target_bias: Array,
    source: Levels,
    target: Levels,
}

impl Arrays {
    fn new(isa: Option<Isa>, link: &Link<NdArray>) -> Self {
        Self {
            isa: isa.unwrap_or_else(Isa::new),
            weight: array(link.weight.clone()),
            source_offset: row_major(link.source.offset.clone()),
            target_bias: row_major(link.target.bias.clone()),
            source: link.source.levels,
            target: link.target.levels,
        }
    }

    /// Runs a kernel for each repeat, on this many rows.
    fn each_repeat<T: Send>(
        &self,
        rows: usize,
        run: impl Fn(usize, Projection) -> T + Send + Sync,
    ) -> impl Iterator<Item = T> {
        let repeats = self.weight.outer_iter().enumerate().collect();
        let results = share(repeats, rows * self.weight.len(), |(repeat, weight)| {
            let projection = Projection {
                isa: self.isa,
                weight,
                source_offset: slice(&self.source_offset, repeat),
                target_bias: slice(&self.target_bias, repeat),
                source: self.source,
                target: self.target,
            };
            run(repeat, projection)
        });
        results.into_iter()
    }

    fn pack(&self, parts: &[Array], repeat: usize) -> Option<BitMatrix> {
        let parts: Vec<_> = parts.iter().map(|part| slice(part, repeat)).collect();
        BitMatrix::pack(self.isa, &parts, self.weight.len_of(Axis(1)), self.source)
    }
}

impl Cpu {
    /// The free energy and what its gradient needs, if the states are all at the two levels.
    pub fn forward(self, link: &Link<NdArray>, parts: &[Values]) -> Option<(Values, Vec<Energy>)> {
        let arrays = Arrays::new(self.isa, link);
        let parts: Vec<_> = parts.iter().cloned().map(row_major).collect();
        let (source_bias, target_offset) =
            (row_major(link.source.bias.clone()), row_major(link.target.offset.clone()));
        let rows = parts.iter().map(|part| part.len_of(Axis(1))).sum();
        let results = arrays.each_repeat(rows, |repeat, projection| {
            let (source_bias, target_offset) =
                (slice(&source_bias, repeat), slice(&target_offset, repeat));
            Some(Energy::new(&projection, source_bias, target_offset, arrays.pack(&parts, repeat)?))
        });
        let (out, energies): (Vec<_>, _) = results.collect::<Option<_>>()?;
        Some((tensor(stack(out)), energies))
    }

    /// The gradients of the weight, source bias and target bias, given that of the free energy.
    pub fn backward(energies: &[Energy], work: usize, upstream: Values) -> [Values; 3] {
        let upstream = row_major(upstream);
        let mut gradients =
            share(energies.iter().enumerate().collect(), work, |(repeat, energy)| {
                energy.gradient(slice(&upstream, repeat))
            });
        [0, 1, 2].map(|parameter| {
            tensor(stack(
                gradients
                    .iter_mut()
                    .map(|gradients| std::mem::take(&mut gradients[parameter]))
                    .collect(),
            ))
        })
    }
}

/// States with other values than the two levels, such as means, take the plain path.
impl Ops<NdArray> for Cpu {
    fn upload(&self, values: Array3<f32>, _: &NdArrayDevice) -> Values {
        tensor(values)
    }

    fn download(&self, tensor: Values) -> Vec<f32> {
        row_major(tensor).as_slice().expect("row-major").to_vec()
    }

    /// Burn's own reshape and slice would each copy.
    fn split(&self, whole: Values) -> Vec<Values> {
        let length = whole.shape().num_elements();
        if length <= PIECE {
            return vec![whole];
        }
        let flat = row_major(whole).into_shape_with_order((1, 1, length)).expect("row-major");
        let piece = |span: Range<usize>| flat.clone().slice_axis_move(Axis(2), span.into());
        spans(length, PIECE).map(|span| tensor(piece(span))).collect()
    }

    fn join(&self, mut pieces: Vec<Values>, shape: [usize; 3]) -> Values {
        if pieces.len() == 1 {
            return pieces.remove(0);
        }
        let mut values = Vec::with_capacity(shape.iter().product());
        pieces.into_iter().for_each(|piece| values.extend_from_slice(slice(&row_major(piece), 0)));
        tensor(Array3::from_shape_vec(shape, values).expect("pieces of this shape"))
    }

    fn respond(&self, link: &Link<NdArray>, states: Values, response: Response) -> Values {
        let (arrays, parts) = (Arrays::new(self.isa, link), [row_major(states.clone())]);
        let tuned = arrays.each_repeat(states.dims()[1], |repeat, projection| {
            Some(projection.respond(&arrays.pack(&parts, repeat)?, response.skip_repeats(repeat)))
        });
        match tuned.collect() {
            Some(out) => tensor(stack(out)),
            None => Plain.respond(link, states, response),
        }
    }

    fn respond_to_gaussian(
        &self,
        link: &Link<NdArray>,
        gaussian: &Gaussian<NdArray>,
        rows: usize,
        key: Key,
        response: Response,
    ) -> Values {
        let (mean, root) = (row_major(gaussian.mean.clone()), row_major(gaussian.root.clone()));
        let arrays = Arrays::new(self.isa, link);
        let out = arrays.each_repeat(rows, |repeat, projection| {
            let (key, response) = (key.skip_repeats(repeat), response.skip_repeats(repeat));
            projection.respond_to_gaussian(slice(&mean, 0), slice(&root, 0), rows, key, response)
        });
        tensor(stack(out.collect()))
    }

    fn free_energy(&self, link: &Link<NdArray>, parts: &[Values]) -> Values {
        self.forward(link, parts).map_or_else(|| Plain.free_energy(link, parts), |(out, _)| out)
    }

    fn uses_pool(&self) -> bool {
        true
    }
}
