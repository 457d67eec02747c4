//! Tables of 16-bit integers, two columns to a lane, which halve the loads.
//!
//! Each column of a block is scaled so that any sum of a dozen rows fits in 16 bits, and such sums are
//! widened before they are added. A weight then errs by about 5e-5 of the root mean square of its column's.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::table::{self, Entry, Tables, tabulate, with_room};
use super::{Plan, groups, used_row};
use crate::kernel::Isa;
use crate::kernel::math::ROUNDER;
use crate::kernel::tile::{Block, Strip, Tile, spans};

/// The most rows whose sum stays in 16 bits.
const DOZEN: usize = 12;
/// The range of that sum, less room for rounding.
const RANGE: f32 = 65_520.0;
/// The largest step. One huge weight, such as a hard constraint, would otherwise drown its neighbours.
const COARSEST: f32 = 1e-3;

pub fn add(isa: Isa, rows: &Block, words: &[u64], plan: Plan, bits: usize, tile: &mut Tile) {
    let Tile { region, strips } = tile;
    for pair in spans(region.vectors(), 2) {
        let is_added = with_room(groups(plan.used, bits) << bits, |room| {
            dispatch!(isa, simd => match bits {
                4 => add_pair::<_, 4>(simd, rows, room, words, plan, pair.start, strips),
                5 => add_pair::<_, 5>(simd, rows, room, words, plan, pair.start, strips),
                _ => add_pair::<_, 6>(simd, rows, room, words, plan, pair.start, strips),
            })
        });
        if !is_added {
            table::add(isa, rows, words, plan.used, bits, pair, strips);
        }
    }
}

/// Adds two vectors of the product, from the `first`, as the low and the high halves of entries. It
/// declines if their steps would be too coarse.
#[simd]
fn add_pair<S: Simd, const BITS: usize>(
    simd: S,
    rows: &Block,
    room: &mut [Entry],
    words: &[u64],
    Plan { used, density, .. }: Plan,
    first: usize,
    strips: &mut [Strip],
) -> bool {
    // The mask changes no value, but spares bounds checks.
    let (first, zero, together) = (first & 2, f32x16::splat(simd, 0.0), DOZEN / BITS * BITS);

    let (mut totals, mut steps) = ([zero; 2], [f32x16::splat(simd, f32::MIN_POSITIVE); 2]);
    for start in (0..(room.len() >> BITS) * BITS).step_by(together) {
        let mut ranges = [zero; 2];
        for place in start..start + together {
            for half in 0..2 {
                let values = used_row(rows, used, place).get(simd, first + half);
                (totals[half], ranges[half]) = (totals[half] + values, ranges[half] + values.abs());
            }
        }
        for half in 0..2 {
            steps[half] = steps[half].max(ranges[half] * RANGE.recip());
        }
    }
    if steps[0].max(steps[1]).reduce_max() > COARSEST {
        return false;
    }

    let scales = [steps[0].recip(), steps[1].recip()];
    for (group, table) in room.chunks_exact_mut(1 << BITS).enumerate() {
        // Entries count from the group's lowest sum, so that no half borrows from the other.
        let (mut own, mut lowest) = ([i32x16::splat(simd, 0); BITS], [i32x16::splat(simd, 0); 2]);
        for (bit, own) in own.iter_mut().enumerate() {
            let row = used_row(rows, used, group * BITS + bit);
            let low = round(row.get(simd, first), scales[0]);
            let high = round(row.get(simd, first + 1), scales[1]);
            *own = low + (high << 16);
            lowest = [lowest[0] + low.min(0), lowest[1] + high.min(0)];
        }
        tabulate(-(lowest[0] + (lowest[1] << 16)), own, table);
    }

    // Words of the usual density are made right on average, which also puts back the lowest sums.
    let (tables, mut starts) = (Tables::<BITS>(room), [zero; 2]);
    let (none, all) = (sums(simd, tables, 0), sums(simd, tables, used));
    for half in 0..2 {
        let usual = (all[half] - none[half]).mul_add(density, none[half]);
        starts[half] = totals[half] * density - usual * steps[half];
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
    true
}

#[inline(always)]
fn round<S: Simd>(values: f32x16<S>, scale: f32x16<S>) -> i32x16<S> {
    values.mul_add(scale, ROUNDER).bitcast::<i32x16<S>>() - ROUNDER.to_bits().cast_signed()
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
