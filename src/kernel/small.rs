//! Stacks of models with at most 64 units a layer, for which setting up tiles would cost more than
//! the arithmetic. A state is one word, and one call serves every repeat.
//!
//! Fields come from a table with an entry for each pattern of each four bits. The gradient is that
//! look-up backwards: each row adds to the entries that it read.

use std::f32::consts::LN_2;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array3, ArrayView3, Axis};

use super::activation::{Marginal, low_bits};
use super::bits::mask;
use super::random::Uniforms;
use super::tile::{self, LANES, Strip, Vector, WIDTH};
use super::{Isa, Levels, math};
use crate::rng::Key;

const GROUP: usize = 4;
const PATTERNS: usize = 1 << GROUP;

/// The first `N` vectors of a strip.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row<const N: usize>([Vector; N]);

/// For each group of source units and each of its patterns, a row of the target layer.
type Table<const N: usize> = [[Row<N>; PATTERNS]];

/// Calls a kernel with as few vectors to a row as hold this many units.
macro_rules! sized {
    ($isa:expr, $units:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!($isa, simd => match $units.div_ceil(LANES) {
            1 => $kernel::<_, 1>(simd, $($argument),*),
            2 => $kernel::<_, 2>(simd, $($argument),*),
            3 => $kernel::<_, 3>(simd, $($argument),*),
            _ => $kernel::<_, 4>(simd, $($argument),*),
        })
    };
}

/// Like a [`Projection`](super::Projection), with each slice holding every repeat in turn.
#[derive(Clone, Copy)]
pub struct SmallModels<'a> {
    pub isa: Isa,
    /// `[repeats, source, target]`, in any layout.
    pub weight: ArrayView3<'a, f32>,
    pub source_offset: &'a [f32],
    pub target_bias: &'a [f32],
    pub source: Levels,
    pub target: Levels,
}

impl SmallModels<'_> {
    pub fn suit(sources: usize, targets: usize) -> bool {
        sources.max(targets) <= WIDTH
    }

    /// A draw of the target layer, given each of `states`.
    pub fn draw(&self, states: &[u64], key: Key) -> Vec<u64> {
        sized!(self.isa, self.weight.dim().2, draw(self, states, key))
    }

    /// The free energy of each of `states`.
    pub fn free_energy(
        &self,
        source_bias: &[f32],
        target_offset: &[f32],
        states: &[u64],
    ) -> Vec<f32> {
        sized!(self.isa, self.weight.dim().2, free_energy(self, source_bias, target_offset, states))
    }

    /// Each repeat's sum of those with `weights`, and then the sum's gradients with respect to the
    /// weight and the source and target biases.
    pub fn weighted_free_energy(
        &self,
        source_bias: &[f32],
        target_offset: &[f32],
        states: &[u64],
        weights: &[f32],
    ) -> [Array3<f32>; 4] {
        let (repeats, sources, targets) = self.weight.dim();
        let [sums, weight, source_bias, target_bias] = sized!(
            self.isa,
            targets,
            weighted_free_energy(self, source_bias, target_offset, states, weights)
        );
        [
            (sums, 1, 1),
            (weight, sources, targets),
            (source_bias, 1, sources),
            (target_bias, 1, targets),
        ]
        .map(|(values, rows, columns)| {
            Array3::from_shape_vec((repeats, rows, columns), values)
                .expect("a value for each place")
        })
    }
}

impl<const N: usize> Row<N> {
    const ZERO: Self = Self([[0.0; LANES]; N]);

    #[inline(always)]
    fn of(strip: &Strip) -> Self {
        Self(*strip.0.as_chunks().0.first_chunk().expect("a strip is the longest row"))
    }

    #[inline(always)]
    fn plus<S: Simd>(mut self, simd: S, other: &Self) -> Self {
        for (sum, other) in self.0.iter_mut().zip(&other.0) {
            (f32x16::load_array_ref(simd, sum) + f32x16::load_array_ref(simd, other))
                .store_array(sum);
        }
        self
    }

    #[inline(always)]
    fn plus_scaled<S: Simd>(mut self, simd: S, scale: f32, other: &Self) -> Self {
        for (sum, other) in self.0.iter_mut().zip(&other.0) {
            f32x16::load_array_ref(simd, other)
                .mul_add(scale, f32x16::load_array_ref(simd, sum))
                .store_array(sum);
        }
        self
    }
}

/// One repeat's table, in memory that the next repeat reuses.
struct Fields<const N: usize> {
    weights: Vec<Strip>,
    table: Vec<[Row<N>; PATTERNS]>,
}

impl<const N: usize> Fields<N> {
    fn new(sources: usize) -> Self {
        Self {
            weights: vec![Strip::ZERO; sources],
            table: vec![[Row::ZERO; PATTERNS]; sources.div_ceil(GROUP)],
        }
    }

    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, models: &SmallModels, repeat: usize) {
        let (_, sources, targets) = models.weight.dim();
        tile::read(
            simd,
            models.weight.index_axis(Axis(0), repeat),
            0,
            0..targets,
            &mut self.weights,
        );
        let mut all_off =
            Row::of(&Strip::padded(&models.target_bias[repeat * targets..][..targets]));
        for (weights, offset) in self.weights.iter().zip(&models.source_offset[repeat * sources..])
        {
            all_off = all_off.plus_scaled(simd, models.source.off - offset, &Row::of(weights));
        }
        self.table[0][0] = all_off;
        for (entries, group) in self.table.iter_mut().zip(self.weights.chunks(GROUP)) {
            for (bit, weights) in group.iter().enumerate() {
                let (without, with) = entries.split_at_mut(1 << bit);
                for (without, with) in without.iter().zip(with) {
                    *with = without.plus_scaled(simd, models.source.span(), &Row::of(weights));
                }
            }
        }
    }
}

#[inline(always)]
fn look_up<S: Simd, const N: usize>(simd: S, table: &Table<N>, mut state: u64) -> Row<N> {
    let mut sum = Row::ZERO;
    for entries in table {
        sum = sum.plus(simd, &entries[state as usize % PATTERNS]);
        state >>= GROUP;
    }
    sum
}

#[inline(always)]
fn masked<S: Simd>(simd: S, state: u64, index: usize, values: f32x16<S>) -> f32x16<S> {
    mask(simd, state, index).select(values, f32x16::splat(simd, 0.0))
}

#[simd]
fn draw<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    states: &[u64],
    key: Key,
) -> Vec<u64> {
    let (repeats, sources, targets) = models.weight.dim();
    let (mut fields, uniforms) = (Fields::<N>::new(sources), Uniforms::new(simd, key));
    let (mut drawn, mut quad_draws) =
        (Vec::with_capacity(states.len()), [[f32x16::splat(simd, 0.0); 4]; N]);
    for (repeat, states) in states.chunks(states.len() / repeats).enumerate() {
        fields.load(simd, models, repeat);
        for (quad, states) in states.chunks(4).enumerate() {
            for (index, draws) in quad_draws.iter_mut().enumerate() {
                *draws = uniforms.get(repeat, quad, index * LANES);
            }
            for (row, &state) in states.iter().enumerate() {
                let mut word = 0;
                for (index, (fields, draws)) in
                    look_up(simd, &fields.table, state).0.iter().zip(&quad_draws).enumerate()
                {
                    word |= models.target.draw(f32x16::load_array_ref(simd, fields), draws[row])
                        << (index * LANES);
                }
                drawn.push(word & low_bits(targets));
            }
        }
    }
    drawn
}

#[simd]
fn free_energy<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    source_bias: &[f32],
    target_offset: &[f32],
    states: &[u64],
) -> Vec<f32> {
    let ((repeats, sources, targets), source) = (models.weight.dim(), models.source);
    let mut fields = Fields::<N>::new(sources);
    let (mut energies, mut products) =
        (Vec::with_capacity(states.len()), Vec::with_capacity(states.len()));
    for (repeat, states) in states.chunks(states.len() / repeats).enumerate() {
        fields.load(simd, models, repeat);
        let marginal = Marginal::new(models.target, &target_offset[repeat * targets..][..targets]);
        let (bias, offset) = (
            &source_bias[repeat * sources..][..sources],
            &models.source_offset[repeat * sources..],
        );
        let all_off: f32 =
            bias.iter().zip(offset).map(|(bias, offset)| bias * (source.off - offset)).sum();
        let bias = Strip::padded(bias);
        for &state in states {
            let mut row = look_up(simd, &fields.table, state);
            let [linear, product] = marginal.apply(simd, &mut row.0);
            let mut on = f32x16::splat(simd, 0.0);
            for index in 0..sources.div_ceil(LANES) {
                on += masked(simd, state, index, bias.get(simd, index));
            }
            energies.push(on.mul_add(-source.span(), linear).reduce_sum() - all_off);
            products.push(product.reduce_product());
        }
    }
    math::subtract_logs(simd, &mut energies, &products);
    energies
}

#[simd]
fn weighted_free_energy<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    source_bias: &[f32],
    target_offset: &[f32],
    states: &[u64],
    weights: &[f32],
) -> [Vec<f32>; 4] {
    let ((repeats, sources, targets), source) = (models.weight.dim(), models.source);
    let [mut sums, mut weight_slopes, mut source_slopes, mut target_slopes] =
        [1, sources * targets, sources, targets].map(|size| Vec::with_capacity(repeats * size));
    let (mut fields, rows) = (Fields::<N>::new(sources), states.len() / repeats);
    let mut slopes = vec![[Row::<N>::ZERO; PATTERNS]; sources.div_ceil(GROUP)];
    let mut unit_slopes = vec![Row::<N>::ZERO; slopes.len() * GROUP];
    for (repeat, (states, weights)) in states.chunks(rows).zip(weights.chunks(rows)).enumerate() {
        fields.load(simd, models, repeat);
        let marginal = Marginal::new(models.target, &target_offset[repeat * targets..][..targets]);
        let (mut on, mut terms, mut total_weight) = (Strip::ZERO, f32x16::splat(simd, 0.0), 0.0);
        for (&state, &weight) in states.iter().zip(weights).filter(|(_, weight)| **weight != 0.0) {
            let mut row = look_up(simd, &fields.table, state);
            let [linear, product] = marginal.apply(simd, &mut row.0);
            terms = math::log2(product).mul_add(-LN_2, linear).mul_add(weight, terms);
            for (group, entries) in slopes.iter_mut().enumerate() {
                let entry = &mut entries[(state >> (group * GROUP)) as usize % PATTERNS];
                *entry = entry.plus_scaled(simd, weight, &row);
            }
            for index in 0..sources.div_ceil(LANES) {
                on.set(
                    index,
                    on.get(simd, index) + masked(simd, state, index, f32x16::splat(simd, weight)),
                );
            }
            total_weight += weight;
        }

        let (total, mut sum) = (drain(simd, &mut slopes, &mut unit_slopes), terms.reduce_sum());
        for (unit, (slopes, on)) in
            (repeat * sources..).zip(unit_slopes.iter().zip(&on.0[..sources]))
        {
            let shift = source.off - models.source_offset[unit];
            let row =
                Row::ZERO.plus_scaled(simd, shift, &total).plus_scaled(simd, source.span(), slopes);
            weight_slopes.extend_from_slice(&row.0.as_flattened()[..targets]);
            let slope = -(source.span() * on + shift * total_weight);
            source_slopes.push(slope);
            sum += slope * source_bias[unit];
        }
        target_slopes.extend_from_slice(&total.0.as_flattened()[..targets]);
        sums.push(sum);
    }
    [sums, weight_slopes, source_slopes, target_slopes]
}

/// Empties a table into a sum for each unit, over the patterns that have it on, and gives the sum
/// over any one group.
#[inline(always)]
fn drain<S: Simd, const N: usize>(
    simd: S,
    table: &mut Table<N>,
    unit_sums: &mut [Row<N>],
) -> Row<N> {
    let mut total = Row::ZERO;
    for (entries, sums) in table.iter_mut().zip(unit_sums.chunks_mut(GROUP)) {
        // Folding a group's upper half onto its lower gives the top unit's sum, and so on down.
        for (bit, sum) in sums.iter_mut().enumerate().rev() {
            let ((without, with), mut with_unit) = (entries.split_at_mut(1 << bit), Row::ZERO);
            for (without, with) in without.iter_mut().zip(with) {
                (with_unit, *without, *with) =
                    (with_unit.plus(simd, with), without.plus(simd, with), Row::ZERO);
            }
            *sum = with_unit;
        }
        total = std::mem::replace(&mut entries[0], Row::ZERO);
    }
    total
}
