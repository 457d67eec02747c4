//! The free energy of small models. Its gradient is the look-up of the odds backwards: each row adds
//! to the entries that it read.

use std::f32::consts::LN_2;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::SmallModels;
use super::merge::Merger;
use super::odds::Odds;
use super::row::{GROUP, PATTERNS, Row, Table, padded};
use crate::kernel::bits::mask;
use crate::kernel::math;
use crate::kernel::tile::{LANES, Strip, Vector, WIDTH};

/// Rows whose logarithms are taken together.
const BLOCK: usize = LANES;

/// One repeat's free energy, which is `constant + Σ slopes × bits − Σ ln(1 + odds)`.
struct Terms<'a, 'b, S: Simd, const N: usize> {
    simd: S,
    models: &'a SmallModels<'b>,
    source_bias: &'a [f32],
    target_offset: Vec<f32>,
    odds: Odds<'a, 'b, S, N>,
    /// Each target unit's offset, as a share of the way from off to on.
    pull: Row<S, N>,
    constant: f32,
    slopes: Strip,
}

impl<'a, 'b, S: Simd, const N: usize> Terms<'a, 'b, S, N> {
    #[inline(always)]
    fn new(
        simd: S,
        models: &'a SmallModels<'b>,
        source_bias: &'a [f32],
        target_offset: &[f32],
    ) -> Self {
        Self {
            simd,
            models,
            source_bias,
            target_offset: padded(target_offset),
            odds: Odds::new(simd, models, models.target.span()),
            pull: Row::splat(simd, 0.0),
            constant: 0.0,
            slopes: Strip::ZERO,
        }
    }

    #[inline(always)]
    fn load(&mut self, repeat: usize, rows: usize) {
        let (SmallModels { source, target, source_offset, .. }, (_, sources, targets)) =
            (*self.models, self.models.weight.dim());
        self.odds.load(repeat, rows);
        let offsets = Row::read(self.simd, &self.target_offset, repeat * targets, targets);
        self.pull = offsets.map(
            #[inline(always)]
            |offset| (offset - target.off) * target.span().recip(),
        );
        self.constant = self.pull.times(&self.odds.all_off).fold().reduce_sum();
        for ((unit, step), slope) in
            (repeat * sources..).zip(&self.odds.steps).zip(&mut self.slopes.0)
        {
            *slope =
                self.pull.times(step).fold().reduce_sum() - source.span() * self.source_bias[unit];
            self.constant -= self.source_bias[unit] * (source.off - source_offset[unit]);
        }
    }
}

/// Σ ln(1 + odds) for a block of rows, each folded to four lanes so that one logarithm serves several.
#[derive(Default)]
struct Logs {
    products: [[f32; 4]; BLOCK],
    sums: [[f32; 4]; BLOCK],
}

impl Logs {
    /// Takes a row's odds, and what its logarithms were cut short by, and gives its probabilities.
    #[inline(always)]
    fn put<S: Simd, const N: usize>(
        &mut self,
        row: usize,
        (odds, excess): (Row<S, N>, f32x16<S>),
    ) -> Row<S, N> {
        let totals = odds.map(
            #[inline(always)]
            |odds| odds + 1.0,
        );
        let (mut exponents, mut product) = math::take_apart(totals.0[0]);
        for &total in &totals.0[1..] {
            let (exponent, mantissa) = math::take_apart(total);
            (exponents, product) = (exponents + exponent, product * mantissa);
        }
        let (product, sum) =
            (product.split(), exponents.to_float::<f32x16<S>>().mul_add(LN_2, excess).split());
        let (product, sum) = ((product.0 * product.1).split(), (sum.0 + sum.1).split());
        (self.products[row], self.sums[row]) =
            ((product.0 * product.1).into(), (sum.0 + sum.1).into());
        odds.zip(
            &totals,
            #[inline(always)]
            |odds, total| odds / total,
        )
    }

    #[inline(always)]
    fn take<S: Simd>(&self, simd: S) -> Vector {
        let mut quarters = [f32x16::splat(simd, 0.0); 4];
        for ((logs, products), sums) in
            quarters.iter_mut().zip(self.products.chunks(4)).zip(self.sums.chunks(4))
        {
            let sums = f32x16::from_slice(simd, sums.as_flattened());
            *logs =
                math::log2(f32x16::from_slice(simd, products.as_flattened())).mul_add(LN_2, sums);
        }
        let [a, b, c, d] = quarters;
        add_neighbours(add_neighbours(a, b), add_neighbours(c, d)).into()
    }
}

#[inline(always)]
fn add_neighbours<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> f32x16<S> {
    let (even, odd) = first.deinterleave(second);
    even + odd
}

#[inline(always)]
fn masked<S: Simd>(state: u64, vector: usize, values: f32x16<S>) -> f32x16<S> {
    mask(values.simd, state, vector).select(values, f32x16::splat(values.simd, 0.0))
}

#[simd]
pub fn each<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    source_bias: &[f32],
    target_offset: &[f32],
    states: &[u64],
) -> Vec<f32> {
    let (repeats, sources, _) = models.weight.dim();
    let mut terms = Terms::<S, N>::new(simd, models, source_bias, target_offset);
    let mut logs = Logs::default();
    let (rows, mut energies) = (states.len() / repeats, vec![0.0; states.len()]);
    for (repeat, (states, energies)) in
        states.chunks(rows).zip(energies.chunks_mut(rows)).enumerate()
    {
        terms.load(repeat, rows);
        for (states, energies) in states.chunks(BLOCK).zip(energies.chunks_mut(BLOCK)) {
            for (row, &state) in states.iter().enumerate() {
                logs.put(row, terms.odds.given(state));
            }
            for ((&state, log), energy) in states.iter().zip(logs.take(simd)).zip(energies) {
                let mut on = f32x16::splat(simd, 0.0);
                for vector in 0..sources.div_ceil(LANES) {
                    on += masked(state, vector, terms.slopes.get(simd, vector));
                }
                *energy = terms.constant + on.reduce_sum() - log;
            }
        }
    }
    energies
}

#[simd]
pub fn weighted<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    source_bias: &[f32],
    target_offset: &[f32],
    states: &[u64],
    weights: &[f32],
) -> [Vec<f32>; 4] {
    let ((repeats, sources, targets), source) = (models.weight.dim(), models.source);
    let sizes = [1, sources * targets, sources, targets].map(|size| repeats * size);
    let mut results = sizes.map(|size| vec![0.0; size + WIDTH]);
    let [sums, weight_slopes, source_slopes, target_slopes] = &mut results;
    let mut terms = Terms::<S, N>::new(simd, models, source_bias, target_offset);
    let mut logs = Logs::default();
    let (rows, zero) = (states.len() / repeats, Row::<S, N>::splat(simd, 0.0));
    let (mut merger, mut table, mut by_unit) =
        (Merger::new(rows), Row::table(simd, sources), vec![zero; sources]);
    for (repeat, (states, weights)) in states.chunks(rows).zip(weights.chunks(rows)).enumerate() {
        let merged = merger.merge(states, weights);
        terms.load(repeat, merged.len());
        let (mut on, mut sum, mut total_weight) = (Strip::ZERO, 0.0, 0.0);
        for merged in merged.chunks(BLOCK) {
            for (row, &(state, weight)) in merged.iter().enumerate() {
                let probabilities = logs.put(row, terms.odds.given(state));
                for (group, entries) in table.iter_mut().enumerate() {
                    let entry = &mut entries[(state >> (group * GROUP)) as usize % PATTERNS];
                    *entry = entry.plus_scaled(weight, &probabilities);
                }
            }
            for (&(state, weight), log) in merged.iter().zip(logs.take(simd)) {
                for vector in 0..sources.div_ceil(LANES) {
                    on.set(
                        vector,
                        on.get(simd, vector) + masked(state, vector, f32x16::splat(simd, weight)),
                    );
                }
                (sum, total_weight) = (sum - weight * log, total_weight + weight);
            }
        }

        // A field's slope is span × (pull − probability).
        let total = drain(simd, &mut table, &mut by_unit).plus_scaled(-total_weight, &terms.pull);
        let total = zero.plus_scaled(-models.target.span(), &total);
        sum += total_weight * terms.constant;
        for (index, (unit, both_on)) in (repeat * sources..).zip(&by_unit).enumerate() {
            let (on, shift) = (on.0[index], source.off - models.source_offset[unit]);
            let when_on = both_on.plus_scaled(-on, &terms.pull);
            zero.plus_scaled(shift, &total)
                .plus_scaled(-source.span() * models.target.span(), &when_on)
                .write(weight_slopes, unit * targets);
            source_slopes[unit] = -(source.span() * on + shift * total_weight);
            sum += on * terms.slopes.0[index];
        }
        total.write(target_slopes, repeat * targets);
        sums[repeat] = sum;
    }
    results.iter_mut().zip(sizes).for_each(|(values, size)| values.truncate(size));
    results
}

/// Empties a table into a sum for each unit, over the patterns that have it on, and gives the sum
/// over any one group.
#[inline(always)]
fn drain<S: Simd, const N: usize>(
    simd: S,
    table: &mut Table<S, N>,
    by_unit: &mut [Row<S, N>],
) -> Row<S, N> {
    let zero = Row::splat(simd, 0.0);
    let mut total = zero;
    for (entries, sums) in table.iter_mut().zip(by_unit.chunks_mut(GROUP)) {
        // Folding a group's upper half onto its lower gives the top unit's sum, and so on down.
        for bit in (0..GROUP).rev() {
            let Some(sum) = sums.get_mut(bit) else { continue };
            let mut with_unit = zero;
            for without in 0..1 << bit {
                let with = std::mem::replace(&mut entries[without + (1 << bit)], zero);
                (with_unit, entries[without]) =
                    (with_unit.plus(&with), entries[without].plus(&with));
            }
            *sum = with_unit;
        }
        total = std::mem::replace(&mut entries[0], zero);
    }
    total
}
