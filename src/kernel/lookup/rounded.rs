//! Tables of 16-bit integers, two columns to a lane, which halve the loads.
//!
//! Each column of a block is scaled so that any sum of a dozen rows fits in 16 bits, and such sums are
//! widened before they are added. A weight then errs by about 5e-5 of the root mean square of its column's.

use fearless_simd::{dispatch, f32x16, i16x32, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::table::{Entry, Tables, tabulate, with_room};
use super::{Plan, groups};
use crate::kernel::Isa;
use crate::kernel::math::ROUNDER;
use crate::kernel::tile::{Block, Strip, Tile, WIDTH};

/// The most rows whose sum stays in 16 bits.
const DOZEN: usize = 12;
/// The range of that sum, less room for rounding and for what a low half borrows.
const RANGE: f32 = 65_500.0;
/// The largest step. One huge weight, such as a hard constraint, would otherwise drown its neighbours.
const COARSEST: f32 = 1e-3;

/// A block of the right operand in 16-bit integers.
#[derive(bytemuck::Zeroable)]
pub struct Rounded {
    /// For each pair of vectors, the rows with the first as low halves and the second as high ones. Groups
    /// of bits may reach past the last.
    pairs: [[Entry; WIDTH + 2]; 2],
    steps: Strip,
    /// What each column's sum lost in rounding, over the number of rows.
    losses: Strip,
}

impl Rounded {
    /// Becomes the first `vectors` of a block that is zero past `depth`, or declines if its steps would be too coarse.
    pub fn set(&mut self, isa: Isa, rows: &Block, [depth, vectors]: [usize; 2]) -> bool {
        let round = |pair| dispatch!(isa, simd => round_pair(simd, rows, depth, pair, self));
        (0..vectors.div_ceil(2)).all(round)
    }

    /// Adds its product with a word of each row, by groups of this many bits.
    pub(super) fn add(&self, isa: Isa, words: &[u64], plan: Plan, bits: usize, tile: &mut Tile) {
        let Tile { region, strips } = tile;
        with_room(groups(plan.used, bits) << bits, |room| {
            for pair in 0..region.vectors().div_ceil(2) {
                dispatch!(isa, simd => match bits {
                    4 => add_pair::<_, 4>(simd, self, room, words, plan.usual, pair, strips),
                    5 => add_pair::<_, 5>(simd, self, room, words, plan.usual, pair, strips),
                    _ => add_pair::<_, 6>(simd, self, room, words, plan.usual, pair, strips),
                });
            }
        });
    }
}

#[simd]
fn round_pair<S: Simd>(
    simd: S,
    rows: &Block,
    depth: usize,
    pair: usize,
    rounded: &mut Rounded,
) -> bool {
    // The remainder changes no value, but spares bounds checks.
    let (first, zero) = (pair % 2 * 2, f32x16::splat(simd, 0.0));
    let steps = [step(simd, rows, first), step(simd, rows, first + 1)];
    if steps[0].max(steps[1]).reduce_max() > COARSEST {
        return false;
    }
    let (scales, mut losses) = ([steps[0].recip(), steps[1].recip()], [zero; 2]);
    for (entry, row) in rounded.pairs[pair % 2].iter_mut().zip(rows) {
        let mut halves = [i32x16::splat(simd, 0); 2];
        for half in 0..2 {
            let values = row.get(simd, first + half);
            let whole = values.mul_add(scales[half], ROUNDER);
            losses[half] += values.mul_sub(scales[half], whole - ROUNDER);
            halves[half] = whole.bitcast();
        }
        let both = halves[0] - ROUNDER.to_bits().cast_signed() + (halves[1] << 16);
        both.bitcast::<f32x16<S>>().store_array(&mut entry.0);
    }
    for half in 0..2 {
        rounded.steps.set(first + half, steps[half]);
        rounded.losses.set(first + half, losses[half] * steps[half] / depth as f32);
    }
    true
}

/// The step at which each row fits with its sign, and so do the rows that are summed together.
#[inline(always)]
fn step<S: Simd>(simd: S, rows: &Block, vector: usize) -> f32x16<S> {
    let [mut largest, mut range, mut last, mut last_two] = [f32x16::splat(simd, 0.0); 4];
    // Those lie within three fours in a row, even when they are two groups of five.
    for [a, b, c, d] in rows.as_chunks().0 {
        let (a, b) = (a.get(simd, vector).abs(), b.get(simd, vector).abs());
        let (c, d) = (c.get(simd, vector).abs(), d.get(simd, vector).abs());
        let four = (a + b) + (c + d);
        (largest, range) = (largest.max(a.max(b).max(c.max(d))), range.max(last_two + four));
        (last, last_two) = (four, last + four);
    }
    (range.max(largest + largest) * RANGE.recip()).max(f32::MIN_POSITIVE)
}

/// Adds a pair of vectors of the product, for words that have about the `usual` number of bits set.
#[simd]
fn add_pair<S: Simd, const BITS: usize>(
    simd: S,
    rounded: &Rounded,
    room: &mut [Entry],
    words: &[u64],
    usual: f32,
    pair: usize,
    strips: &mut [Strip],
) {
    let (first, zero) = (pair % 2 * 2, i32x16::splat(simd, 0));
    let groups = rounded.pairs[pair % 2].as_chunks::<BITS>().0;
    for (table, rows) in room.chunks_exact_mut(1 << BITS).zip(groups) {
        // Entries count from the group's lowest sum, so that no half borrows from the other.
        let (mut own, mut start) = ([zero; BITS], i16x32::splat(simd, 0));
        for (own, row) in own.iter_mut().zip(rows) {
            *own = f32x16::load_array_ref(simd, &row.0).bitcast();
            start -= own.bitcast::<i16x32<S>>().min(0);
        }
        tabulate(start.bitcast(), own, table);
    }

    // Usual words are made right on average, and the lowest sums are put back.
    let tables = Tables::<BITS>(room);
    let steps = [rounded.steps.get(simd, first), rounded.steps.get(simd, first + 1)];
    let mut starts = sums(simd, tables, 0);
    for half in 0..2 {
        starts[half] = rounded.losses.get(simd, first + half) * usual - starts[half] * steps[half];
    }
    tables.look_up(
        simd,
        words,
        strips,
        #[inline(always)]
        move |tables, word, strip| {
            for (half, sum) in sums(simd, tables, word).into_iter().enumerate() {
                let (vector, product) =
                    ((first & 2) + half, sum.mul_add(steps[half], starts[half]));
                strip.set(vector, strip.get(simd, vector) + product);
            }
        },
    );
}

/// The sum of the low halves of a word's entries, and that of the high ones.
#[inline(always)]
fn sums<S: Simd, const BITS: usize>(simd: S, tables: Tables<BITS>, word: u64) -> [f32x16<S>; 2] {
    let [mut both, mut high] = [u32x16::splat(simd, 0); 2];
    for dozen in 0..Tables::<BITS>::GROUPS.div_ceil(DOZEN / BITS) {
        let mut sum = u32x16::splat(simd, 0);
        for index in 0..DOZEN / BITS {
            let group = dozen * (DOZEN / BITS) + index;
            if group < Tables::<BITS>::GROUPS
                && let Some(entry) = tables.get(simd, word, group)
            {
                sum += entry.bitcast::<u32x16<S>>();
            }
        }
        (both, high) = (both + sum, high + (sum >> 16));
    }
    [(both - (high << 16)).cast_signed().to_float(), high.cast_signed().to_float()]
}
