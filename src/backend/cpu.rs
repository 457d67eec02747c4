//! The operations on burn-ndarray, by the fused kernels.

use std::ops::{Deref, Range};

use burn::prelude::Tensor;
use burn::tensor::{DType, TensorPrimitive};
use burn_ndarray::{NdArray, NdArrayDevice, NdArrayTensor};
use ndarray::{ArcArray, Array3, Axis, Ix3, IxDyn, array};

use super::{Gaussian, Link, Ops, Plain, States, stack, upload};
use crate::kernel::{BitMatrix, Energy, Isa, Levels, Projection, SmallModels, share, spans};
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
fn shared(tensor: Values) -> Array {
    match tensor.into_primitive().tensor() {
        NdArrayTensor::F32(storage) => {
            storage.into_shared().into_dimensionality().expect("three axes")
        }
        other => shared(Values::from_primitive(TensorPrimitive::Float(other)).cast(DType::F32)),
    }
}

fn row_major(tensor: &Values) -> Array {
    let array = shared(tensor.clone());
    if array.is_standard_layout() {
        array
    } else {
        array.as_standard_layout().into_owned().into_shared()
    }
}

fn whole(array: &Array) -> &[f32] {
    array.as_slice().expect("row-major")
}

fn one_repeat(array: &Array, repeat: usize) -> &[f32] {
    array.index_axis(Axis(0), repeat).to_slice().expect("row-major")
}

/// Unlike one from `Tensor::from_data`, which copies, this tensor is cloned by reference.
fn tensor(array: impl Into<Array>) -> Values {
    Tensor::from_primitive(TensorPrimitive::Float(array.into().into_dyn().into()))
}

fn packed(words: Vec<u64>, repeats: usize, units: usize) -> States<NdArray> {
    let across = units.div_ceil(64);
    let shape = [repeats, words.len() / repeats / across, across];
    let words = ArcArray::from_shape_vec(&shape[..], bytemuck::cast_vec::<u64, i64>(words))
        .expect("whole rows");
    States::Packed { words: Tensor::from_primitive(words.into()), units }
}

/// One repeat's share of the words of all.
fn words_of(words: &[u64], repeat: usize, repeats: usize) -> &[u64] {
    let size = words.len() / repeats;
    &words[repeat * size..][..size]
}

/// Packed states that share a tensor's memory.
struct Words(ArcArray<i64, IxDyn>);

impl Deref for Words {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        bytemuck::cast_slice(self.0.as_slice().expect("row-major"))
    }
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
    fn small(&self) -> Option<SmallModels<'_>> {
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
    fn each_repeat<T: Send>(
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
    fn rows_of(&self, states: &BitMatrix, repeat: usize) -> BitMatrix {
        let words = words_of(states.words(), repeat, self.weight.dim().0);
        BitMatrix::from_words(states.columns(), words.to_vec())
    }

    fn drawn(&self, each_repeat: Vec<BitMatrix>) -> States<NdArray> {
        let (repeats, _, targets) = self.weight.dim();
        packed(each_repeat.into_iter().flat_map(BitMatrix::into_words).collect(), repeats, targets)
    }
}

impl Cpu {
    fn isa(self) -> Isa {
        self.isa.unwrap_or_else(Isa::new)
    }

    fn arrays(self, link: &Link<NdArray>) -> Arrays {
        Arrays {
            isa: self.isa(),
            weight: shared(link.weight.clone()),
            source_offset: row_major(&link.source.offset),
            target_bias: row_major(&link.target.bias),
            source: link.source.levels,
            target: link.target.levels,
        }
    }

    /// Each repeat's rows of each part in turn, if the states are all at the two levels.
    fn merged(self, parts: &[States<NdArray>], levels: Levels) -> Option<BitMatrix> {
        let [repeats, _, units] = parts[0].dims();
        let parts: Vec<_> =
            parts.iter().map(|part| self.words(part, levels)).collect::<Option<_>>()?;
        let mut words = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for repeat in 0..repeats {
            for part in &parts {
                words.extend_from_slice(words_of(part, repeat, repeats));
            }
        }
        Some(BitMatrix::from_words(units, words))
    }

    /// The words of every row, if the states are all at the two levels.
    fn words(self, states: &States<NdArray>, levels: Levels) -> Option<Words> {
        Some(Words(match states {
            States::Values(values) => {
                let bits = BitMatrix::pack(
                    self.isa(),
                    whole(&row_major(values)),
                    values.dims()[2],
                    levels,
                )?;
                ArcArray::from_vec(bytemuck::cast_vec(bits.into_words())).into_dyn()
            }
            States::Packed { words, .. } => match words.clone().into_primitive() {
                NdArrayTensor::I64(words) => words.into_shared(),
                _ => unreachable!("made by `packed`"),
            },
        }))
    }

    /// The weighted free energy, and then its gradients with respect to the weight and the source
    /// and target biases, if the states are all at the two levels.
    pub fn with_gradients(
        self,
        link: &Link<NdArray>,
        parts: &[States<NdArray>],
        weights: &[f32],
    ) -> Option<[Values; 4]> {
        let (arrays, states) = (self.arrays(link), self.merged(parts, link.source.levels)?);
        let [bias, offset] = [&link.source.bias, &link.target.offset].map(row_major);
        if let Some(models) = arrays.small() {
            return Some(
                models
                    .weighted_free_energy(whole(&bias), whole(&offset), states.words(), weights)
                    .map(tensor),
            );
        }
        let mut each = arrays.each_repeat(states.rows(), |repeat, projection| {
            let (rows, bias, offset) = (
                arrays.rows_of(&states, repeat),
                one_repeat(&bias, repeat),
                one_repeat(&offset, repeat),
            );
            let weights = &weights[repeat * rows.rows()..][..rows.rows()];
            let (energies, kept) = Energy::new(&projection, bias, offset, rows);
            let sum: f64 = energies
                .iter()
                .zip(weights)
                .map(|(energy, weight)| f64::from(energy * weight))
                .sum();
            let [weight, source_bias, target_bias] = kept.gradient(weights);
            [array![[sum as f32]], weight, source_bias, target_bias]
        });
        Some([0, 1, 2, 3].map(|part| {
            tensor(stack(each.iter_mut().map(|parts| std::mem::take(&mut parts[part])).collect()))
        }))
    }
}

/// States with other values than the two levels, such as means, take the plain path.
impl Ops<NdArray> for Cpu {
    fn upload(&self, values: Array3<f32>, _: &NdArrayDevice) -> Values {
        tensor(values)
    }

    fn download(&self, tensor: Values) -> Vec<f32> {
        whole(&row_major(&tensor)).to_vec()
    }

    fn states(
        &self,
        bits: BitMatrix,
        repeats: usize,
        _: Levels,
        _: &NdArrayDevice,
    ) -> States<NdArray> {
        let units = bits.columns();
        packed(bits.into_words(), repeats, units)
    }

    fn bits(&self, states: &States<NdArray>, levels: Levels) -> Option<BitMatrix> {
        Some(BitMatrix::from_words(states.dims()[2], self.words(states, levels)?.to_vec()))
    }

    /// Burn's own reshape and slice would each copy.
    fn split(&self, values: Values) -> Vec<Values> {
        let length = values.shape().num_elements();
        if length <= PIECE {
            return vec![values];
        }
        let flat = row_major(&values).into_shape_with_order((1, 1, length)).expect("row-major");
        let piece = |span: Range<usize>| flat.clone().slice_axis_move(Axis(2), span.into());
        spans(length, PIECE).map(|span| tensor(piece(span))).collect()
    }

    fn join(&self, mut pieces: Vec<Values>, shape: [usize; 3]) -> Values {
        if pieces.len() == 1 {
            return pieces.remove(0);
        }
        let mut values = Vec::with_capacity(shape.iter().product());
        pieces.iter().for_each(|piece| values.extend_from_slice(whole(&row_major(piece))));
        tensor(Array3::from_shape_vec(shape, values).expect("pieces of this shape"))
    }

    fn means(&self, link: &Link<NdArray>, states: &States<NdArray>) -> Values {
        let Some(bits) = self.bits(states, link.source.levels) else {
            return Plain.means(link, states);
        };
        let arrays = self.arrays(link);
        tensor(stack(arrays.each_repeat(bits.rows(), |repeat, projection| {
            projection.means(&arrays.rows_of(&bits, repeat))
        })))
    }

    fn draw(&self, link: &Link<NdArray>, states: &States<NdArray>, key: Key) -> States<NdArray> {
        let Some(words) = self.words(states, link.source.levels) else {
            return Plain.draw(link, states, key);
        };
        let arrays = self.arrays(link);
        let (repeats, sources, targets) = arrays.weight.dim();
        if let Some(models) = arrays.small() {
            return packed(models.draw(&words, key), repeats, targets);
        }
        let bits = BitMatrix::from_words(sources, words.to_vec());
        arrays.drawn(arrays.each_repeat(bits.rows(), |repeat, projection| {
            projection.draw(&arrays.rows_of(&bits, repeat), key.skip_repeats(repeat))
        }))
    }

    fn draw_from_gaussian(
        &self,
        link: &Link<NdArray>,
        gaussian: &Gaussian<NdArray>,
        rows: usize,
        keys: [Key; 2],
    ) -> States<NdArray> {
        let (arrays, mean, root) =
            (self.arrays(link), row_major(&gaussian.mean), row_major(&gaussian.root));
        arrays.drawn(arrays.each_repeat(rows * arrays.weight.dim().0, |repeat, projection| {
            projection.draw_from_gaussian(
                whole(&mean),
                whole(&root),
                rows,
                keys.map(|key| key.skip_repeats(repeat)),
            )
        }))
    }

    fn free_energy(&self, link: &Link<NdArray>, parts: &[States<NdArray>]) -> Values {
        let Some(states) = self.merged(parts, link.source.levels) else {
            return Plain.free_energy(link, parts);
        };
        let (arrays, [repeats, ..]) = (self.arrays(link), link.weight.dims());
        let [bias, offset] = [&link.source.bias, &link.target.offset].map(row_major);
        if let Some(models) = arrays.small() {
            let energies = models.free_energy(whole(&bias), whole(&offset), states.words());
            return upload(energies, [repeats, states.rows() / repeats, 1], &NdArrayDevice::Cpu);
        }
        tensor(stack(arrays.each_repeat(states.rows(), |repeat, projection| {
            let (bias, offset) = (one_repeat(&bias, repeat), one_repeat(&offset, repeat));
            Energy::new(&projection, bias, offset, arrays.rows_of(&states, repeat)).0
        })))
    }

    fn uses_pool(&self) -> bool {
        true
    }
}
