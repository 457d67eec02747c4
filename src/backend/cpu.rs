//! The operations on burn-ndarray, by the fused kernels.

use std::ops::Range;

use burn_ndarray::{NdArray, NdArrayDevice, NdArrayTensor};
use ndarray::{ArcArray, Array3, Axis, array};

use super::arrays::{
    Arrays, Values, Words, one_repeat, packed, row_major, shared, tensor, whole, words_of,
};
use super::{Gaussian, Link, Ops, Plain, States, stack, upload};
use crate::kernel::{BitMatrix, Energy, Isa, Levels, spans};
use crate::rng::Key;

pub static OPS: &dyn Ops<NdArray> = &Cpu { isa: None };

/// Values in a piece, so that a few pieces fit in a core's second-level cache.
const PIECE: usize = 12 * 1024;

#[derive(Clone, Copy)]
pub struct Cpu {
    /// The instruction set, if not the best that the processor has.
    pub isa: Option<Isa>,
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

    fn draw_at(
        &self,
        link: &Link<NdArray>,
        states: &States<NdArray>,
        beta: f32,
        key: Key,
    ) -> States<NdArray> {
        let Some(words) = self.words(states, link.source.levels) else {
            return Plain.draw_at(link, states, beta, key);
        };
        let arrays = Arrays { target: link.target.levels.tempered(beta), ..self.arrays(link) };
        let (repeats, sources, targets) = arrays.weight.dim();
        if let Some(models) = arrays.small() {
            return packed(models.draw(&words, key), repeats, targets);
        }
        let bits = BitMatrix::from_words(sources, words.to_vec());
        arrays.drawn(arrays.each_repeat(bits.rows(), |repeat, projection| {
            projection.draw(&arrays.rows_of(&bits, repeat), key.skip_repeats(repeat))
        }))
    }

    fn anneal(
        &self,
        link: &Link<NdArray>,
        base: &Values,
        states: &States<NdArray>,
        betas: [f32; 2],
        key: Key,
    ) -> (States<NdArray>, Values) {
        let Some(bits) = self.bits(states, link.source.levels) else {
            return Plain.anneal(link, base, states, betas, key);
        };
        let (arrays, [repeats, rows, _]) = (self.arrays(link), states.dims());
        let vectors = [&link.source.bias, &link.target.offset, base].map(row_major);
        let each = arrays.each_repeat(bits.rows(), |repeat, projection| {
            projection.anneal(
                vectors.each_ref().map(|vector| one_repeat(vector, repeat)),
                &arrays.rows_of(&bits, repeat),
                betas,
                key.skip_repeats(repeat),
            )
        });
        let (drawn, gains): (_, Vec<_>) = each.into_iter().unzip();
        let gains = gains.iter().flatten().map(|&gain| gain as f32).collect();
        (arrays.drawn(drawn), upload(gains, [repeats, rows, 1], &NdArrayDevice::Cpu))
    }

    fn overlay(&self, parts: [&States<NdArray>; 3], levels: Levels) -> States<NdArray> {
        let [Some(drawn), Some(free), Some(known)] = parts.map(|part| self.words(part, levels))
        else {
            return Plain.overlay(parts, levels);
        };
        let words = drawn
            .iter()
            .zip(&*free)
            .zip(&*known)
            .map(|((drawn, free), known)| drawn & free | known & !free);
        let [repeats, _, units] = parts[0].dims();
        packed(words.collect(), repeats, units)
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
