//! The operations on burn-ndarray, by the fused kernels.

use std::ops::Range;
use std::slice::from_ref;
use std::sync::Arc;

use burn_ndarray::{NdArray, NdArrayDevice, NdArrayTensor};
use ndarray::{ArcArray, Array3, Axis};

use super::arrays::{
    Arrays, Values, Words, drawn, one_repeat, packed, row_major, shared, tensor, whole,
};
use super::autodiff::Fused;
use super::{
    Gaussian, Ladder, Link, Moments, Ops, Plain, Side, States, Step, selection, stack, upload,
};
use crate::kernel::{
    BitMatrix, Distribution, Isa, Kept, Levels, Matrix, SmallModels, by_row, coins, share, spans,
};
use crate::rng::Key;

/// Values in a piece, so that a few pieces fit in a core's second-level cache.
const PIECE: usize = 24 * 1024;
/// What an optimizer's step costs for each value, in multiply-adds.
const STEP_COST: usize = 16;

#[derive(Clone, Copy)]
pub struct Kernels {
    /// The instruction set, if not the best that the processor has.
    pub isa: Option<Isa>,
}

impl Kernels {
    fn isa(self) -> Isa {
        self.isa.unwrap_or_else(Isa::new)
    }

    fn arrays(self, link: &Link<NdArray>) -> Arrays {
        Arrays {
            isa: self.isa(),
            weight: shared(link.weight.clone()),
            kept: link.kept.clone(),
            source_offset: row_major(&link.source.offset),
            target_bias: row_major(&link.target.bias),
            levels: [link.source.levels, link.target.levels],
            source_precision: link.source.kind.precision().map(row_major),
            target_kind: link.target.kind.map(row_major),
        }
    }

    /// Each repeat's rows of each part in turn, as bits if they are all at the two levels.
    fn merged(self, parts: &[States<NdArray>], side: &Side<NdArray>) -> Matrix {
        fn interleaved<T: Clone>(parts: &[&[T]], repeats: usize) -> Vec<T> {
            let mut all = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
            for repeat in 0..repeats {
                for part in parts {
                    all.extend_from_slice(
                        &part[repeat * (part.len() / repeats)..][..part.len() / repeats],
                    );
                }
            }
            all
        }
        let [repeats, rows, units] = parts[0].dims();
        let words =
            |part| side.kind.precision().map_or_else(|| self.words(part, side.levels), |_| None);
        if let Some(words) = parts.iter().map(words).collect::<Option<Vec<_>>>() {
            let words = interleaved(&Vec::from_iter(words.iter().map(|words| &**words)), repeats);
            return Matrix::Bits(BitMatrix::from_words(units, words));
        }
        match &Vec::from_iter(parts.iter().map(|part| row_major(&part.to_values(side.levels))))[..]
        {
            [only] => Matrix::Reals(
                only.clone().into_shape_with_order((repeats * rows, units)).expect("row-major"),
            ),
            several => Matrix::reals(
                interleaved(&Vec::from_iter(several.iter().map(whole)), repeats),
                units,
            ),
        }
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
}

impl Fused<NdArray> for Kernels {
    fn with_gradients(
        &self,
        link: &Link<NdArray>,
        parts: &[States<NdArray>],
        weights: Values,
    ) -> Vec<Values> {
        let weights = row_major(&weights);
        let weights = whole(&weights);
        let (arrays, states) = (self.arrays(link), self.merged(parts, &link.source));
        let [bias, offset] = [&link.source.bias, &link.target.offset].map(row_major);
        if let Some((models, bits)) = arrays.small().zip(states.bits()) {
            return models
                .weighted_free_energy(whole(&bias), whole(&offset), bits.words(), weights)
                .map(tensor)
                .into();
        }
        let mut each = arrays.each_share(&states, |repeat, projection, rows| {
            let weights = &weights[repeat * rows.rows()..][..rows.rows()];
            projection.weighted_free_energy(
                [&bias, &offset].map(|row| one_repeat(row, repeat)),
                rows,
                weights,
            )
        });
        let part = |part| {
            tensor(stack(each.iter_mut().map(|parts| std::mem::take(&mut parts[part])).collect()))
        };
        (0..4 + usize::from(arrays.source_precision.is_some())).map(part).collect()
    }
}

impl Ops<NdArray> for Kernels {
    fn upload(&self, values: Array3<f32>, _: &NdArrayDevice) -> Values {
        tensor(values)
    }

    fn download(&self, tensor: Values) -> Vec<f32> {
        whole(&row_major(&tensor)).to_vec()
    }

    fn keep(&self, [repeats, sources, targets]: [usize; 3]) -> Option<Arc<[Kept]>> {
        (0..repeats).map(|_| Kept::new(sources, targets)).collect()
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
    fn split(&self, tensors: Vec<Values>) -> Vec<Values> {
        let cut = |values: Values| {
            let length = values.shape().num_elements();
            if length <= PIECE {
                return vec![values];
            }
            let flat = row_major(&values).into_shape_with_order((1, 1, length)).expect("row-major");
            let piece = |span: Range<usize>| flat.clone().slice_axis_move(Axis(2), span.into());
            spans(length, PIECE).map(|span| tensor(piece(span))).collect()
        };
        tensors.into_iter().flat_map(cut).collect()
    }

    fn join(&self, pieces: Vec<Values>, shapes: &[[usize; 3]]) -> Vec<Values> {
        let mut pieces = pieces.into_iter();
        let whole_of = |&shape: &[usize; 3]| {
            let length: usize = shape.iter().product();
            if length <= PIECE {
                return pieces.next().expect("a piece for each");
            }
            let mut values = Vec::with_capacity(length);
            for piece in pieces.by_ref().take(length.div_ceil(PIECE)) {
                values.extend_from_slice(whole(&row_major(&piece)));
            }
            tensor(Array3::from_shape_vec(shape, values).expect("pieces of this shape"))
        };
        shapes.iter().map(whole_of).collect()
    }

    /// Each piece goes back into its parameter while it is still in cache.
    fn descend(
        &self,
        parameters: Vec<Values>,
        gradients: Vec<Values>,
        moments: &mut Vec<Moments<NdArray>>,
        step: Step<NdArray>,
    ) -> Vec<Values> {
        let mut arrays = Vec::from_iter(parameters.into_iter().map(|whole| row_major(&whole)));
        let (work, gradients) =
            (arrays.iter().map(|array| STEP_COST * array.len()).sum(), self.split(gradients));
        moments.resize(gradients.len(), Moments::default());
        let pieces = arrays
            .iter_mut()
            .flat_map(|array| array.as_slice_mut().expect("row-major").chunks_mut(PIECE));
        share(
            pieces.zip(gradients).zip(moments).collect(),
            work,
            |((piece, gradient), moments)| {
                let before = upload(piece.to_vec(), gradient.dims(), &NdArrayDevice::Cpu);
                piece.copy_from_slice(whole(&row_major(&step([before, gradient], moments))));
            },
        );
        arrays.into_iter().map(tensor).collect()
    }

    /// Burn's broadcasts are several times slower.
    fn scale_rows(&self, matrix: Values, factors: Values) -> Values {
        let scaled =
            by_row::scaled(self.isa(), whole(&row_major(&matrix)), whole(&row_major(&factors)));
        tensor(scaled.into_shape_with_order(matrix.dims()).expect("row-major"))
    }

    fn scale_rows_back(&self, upstream: Values, operands: [Values; 2]) -> [Values; 2] {
        let (mut slopes, [matrix, factors]) =
            (row_major(&upstream), operands.each_ref().map(row_major));
        // With no other hold on them, they change in place.
        drop(upstream);
        let values = slopes.as_slice_mut().expect("row-major");
        let dots = by_row::dot_and_scale(self.isa(), values, whole(&matrix), whole(&factors));
        [tensor(slopes), upload(dots, factors.dim().into(), &NdArrayDevice::Cpu)]
    }

    fn dot_rows(&self, matrix: Values, row: Values) -> Values {
        let ([repeats, rows, _], matrix, row) = (matrix.dims(), shared(matrix), row_major(&row));
        let each = matrix.outer_iter().enumerate();
        let dots =
            each.flat_map(|(repeat, own)| by_row::dot(self.isa(), own, one_repeat(&row, repeat)));
        upload(dots.collect(), [repeats, 1, rows], &NdArrayDevice::Cpu)
    }

    fn means(&self, link: &Link<NdArray>, states: &States<NdArray>) -> Values {
        let states = self.merged(from_ref(states), &link.source);
        tensor(stack(
            self.arrays(link).each_share(&states, |_, projection, rows| projection.means(rows)),
        ))
    }

    fn draw_at(
        &self,
        link: &Link<NdArray>,
        states: &States<NdArray>,
        beta: f32,
        key: Key,
    ) -> States<NdArray> {
        let (arrays, [repeats, _, targets]) = (self.arrays(link), link.weight.dims());
        if let Some(models) = arrays.small()
            && let Some(words) = self.words(states, link.source.levels)
        {
            let tempered = SmallModels { target: models.target.tempered(beta), ..models };
            return packed(tempered.draw(&words, key), repeats, targets);
        }
        drawn(arrays.each_share(
            &self.merged(from_ref(states), &link.source),
            |repeat, projection, rows| projection.draw(rows, beta, key.skip_repeats(repeat)),
        ))
    }

    fn anneal(
        &self,
        link: &Link<NdArray>,
        base: &Values,
        states: &States<NdArray>,
        betas: [f32; 2],
        key: Key,
    ) -> (States<NdArray>, Values) {
        let ([repeats, rows, _], states) =
            (states.dims(), self.merged(from_ref(states), &link.source));
        let vectors = [&link.source.bias, &link.target.offset, base].map(row_major);
        let each = self.arrays(link).each_share(&states, |repeat, projection, rows| {
            let vectors = vectors.each_ref().map(|vector| one_repeat(vector, repeat));
            let (bits, gains) = projection.anneal(vectors, rows, betas, key.skip_repeats(repeat));
            (Matrix::Bits(bits), gains)
        });
        let (each, gains): (_, Vec<_>) = each.into_iter().unzip();
        let gains = gains.iter().flatten().map(|&gain| gain as f32).collect();
        (drawn(each), upload(gains, [repeats, rows, 1], &NdArrayDevice::Cpu))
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
        drawn(arrays.each_repeat(rows * arrays.weight.dim().0, |repeat, projection| {
            let ([noise, key], shape) =
                (keys.map(|key| key.skip_repeats(repeat)), [rows, root.dim().1]);
            let noise = match gaussian.has_coins {
                true => Matrix::Bits(coins(self.isa(), noise, shape)),
                false => Matrix::Reals(Distribution::Normal.draw(self.isa(), noise, shape).into()),
            };
            projection.draw_from_noise([&mean, &root].map(whole), &noise, key)
        }))
    }

    fn free_energy(&self, link: &Link<NdArray>, parts: &[States<NdArray>]) -> Values {
        let (arrays, states, [repeats, ..]) =
            (self.arrays(link), self.merged(parts, &link.source), link.weight.dims());
        let [bias, offset] = [&link.source.bias, &link.target.offset].map(row_major);
        let energies = match arrays.small().zip(states.bits()) {
            Some((models, bits)) => models.free_energy(whole(&bias), whole(&offset), bits.words()),
            None => arrays
                .each_share(&states, |repeat, projection, rows| {
                    projection
                        .free_energy([&bias, &offset].map(|row| one_repeat(row, repeat)), rows)
                })
                .concat(),
        };
        upload(energies, [repeats, states.rows() / repeats, 1], &NdArrayDevice::Cpu)
    }

    /// A rung's fields are found once, and serve every β.
    fn ladder_energies(&self, link: &Link<NdArray>, rungs: &[States<NdArray>]) -> Vec<Values> {
        let ladder = Ladder(rungs.len());
        let (arrays, [repeats, chains, _]) = (self.arrays(link), rungs[0].dims());
        if arrays.small().is_some() || arrays.source_precision.is_some() {
            return selection::ladder_energies(self, link, rungs);
        }
        let rows = [&link.source.bias, &link.target.offset].map(row_major);
        let mut energies = vec![vec![Vec::new(); repeats]; rungs.len()];
        for (origin, states) in rungs.iter().enumerate() {
            let betas = Vec::from_iter(ladder.nearby(origin).map(|rung| ladder.beta(rung)));
            let states = self.merged(from_ref(states), &link.source);
            let each = arrays.each_share(&states, |repeat, projection, states| {
                let biases = rows.each_ref().map(|row| one_repeat(row, repeat));
                projection.tempered_free_energies(biases, states, &betas)
            });
            for (repeat, found) in each.iter().enumerate() {
                for (rung, found) in ladder.nearby(origin).zip(found.chunks(chains)) {
                    energies[rung][repeat].extend_from_slice(found);
                }
            }
        }
        let of_rung = |each: Vec<Vec<f32>>| {
            upload(each.concat(), [repeats, each[0].len(), 1], &NdArrayDevice::Cpu)
        };
        energies.into_iter().map(of_rung).collect()
    }

    fn uses_pool(&self) -> bool {
        true
    }
}
