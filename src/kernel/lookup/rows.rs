//! The methods that add rows of the right operand one at a time.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use crate::kernel::bits::places;
use crate::kernel::tile::{Block, LANES, ROW_STEP, Strip, WIDTH};

/// A strip in registers.
pub type Sums<S> = [f32x16<S>; WIDTH / LANES];

#[inline(always)]
pub fn zeros<S: Simd>(simd: S) -> Sums<S> {
    [f32x16::splat(simd, 0.0); WIDTH / LANES]
}

/// One if a bit is set, and otherwise minus one.
#[inline(always)]
pub fn sign(word: u64, place: usize) -> f32 {
    static SIGNS: [f32; 2] = [-1.0, 1.0];
    SIGNS[(word >> place & 1) as usize]
}

/// The sum of the `rows` whose bits are set.
#[inline(always)]
fn sum_of<S: Simd>(simd: S, rows: &Block, bits: u64) -> Sums<S> {
    let mut sums = zeros(simd);
    for place in places(bits) {
        for (vector, sum) in sums.iter_mut().enumerate() {
            *sum += rows[place].get(simd, vector);
        }
    }
    sums
}

#[inline(always)]
fn add_to<S: Simd>(simd: S, strip: &mut Strip, sums: Sums<S>) {
    for (vector, sum) in sums.into_iter().enumerate() {
        strip.set(vector, strip.get(simd, vector) + sum);
    }
}

/// Whether a value is so large that adding it and taking it away again would spoil a sum.
#[simd]
pub fn has_huge_value<S: Simd>(simd: S, rows: &Block) -> bool {
    const HUGE: f32 = 64.0;
    let mut sizes = zeros(simd);
    for row in rows {
        for (vector, largest) in sizes.iter_mut().enumerate() {
            *largest = largest.max(row.get(simd, vector).abs());
        }
    }
    sizes[0].max(sizes[1]).max(sizes[2].max(sizes[3])).reduce_max() > HUGE
}

/// For few bits that are set.
#[simd]
pub fn add_set<S: Simd>(simd: S, rows: &Block, words: &[u64], strips: &mut [Strip]) {
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word == 0 {
            continue;
        }
        add_to(simd, strip, sum_of(simd, rows, word));
    }
}

/// For few that are clear: their rows are taken from the sum of all.
#[simd]
pub fn subtract_clear<S: Simd>(
    simd: S,
    rows: &Block,
    words: &[u64],
    used: u64,
    strips: &mut [Strip],
) {
    let all = sum_of(simd, rows, used);
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word == 0 {
            continue;
        }
        let mut sums = sum_of(simd, rows, used & !word);
        for (sum, all) in sums.iter_mut().zip(all) {
            *sum = all - *sum;
        }
        add_to(simd, strip, sums);
    }
}

/// For bits that come in runs, as pixels do: a run is the difference of two running totals.
#[simd]
pub fn add_runs<S: Simd>(
    simd: S,
    rows: &Block,
    totals: &mut [Strip; WIDTH + 1],
    words: &[u64],
    used: u64,
    strips: &mut [Strip],
) {
    let mut total = zeros(simd);
    for (place, before) in totals.iter_mut().enumerate() {
        // One that is not used was not read.
        let row = rows.get(place).filter(|_| used >> place & 1 == 1).unwrap_or(&Strip::ZERO);
        for (vector, total) in total.iter_mut().enumerate() {
            before.set(vector, *total);
            *total += row.get(simd, vector);
        }
    }
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word == 0 {
            continue;
        }
        let (mut sums, mut lasts) = (zeros(simd), word & !(word >> 1));
        for first in places(word & !(word << 1)) {
            let after = lasts.trailing_zeros() as usize % WIDTH + 1;
            lasts &= lasts.wrapping_sub(1);
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum += totals[after].get(simd, vector) - totals[first].get(simd, vector);
            }
        }
        add_to(simd, strip, sums);
    }
}

/// For words that are like the one before, as those of neighbouring pixels are in a gradient.
#[simd]
pub fn add_changes<S: Simd>(simd: S, rows: &Block, words: &[u64], strips: &mut [Strip]) {
    // Starting afresh wherever a tile can start keeps the threads from changing any sum.
    for (strips, words) in strips.chunks_mut(ROW_STEP).zip(words.chunks(ROW_STEP)) {
        let (mut sums, mut before) = (zeros(simd), 0);
        for (strip, &word) in strips.iter_mut().zip(words) {
            if word == 0 {
                continue;
            }
            if word.count_ones() <= (word ^ before).count_ones() {
                (sums, before) = (zeros(simd), 0);
            }
            for place in places(word ^ before) {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum += rows[place].get(simd, vector) * sign(word, place);
                }
            }
            add_to(simd, strip, sums);
            before = word;
        }
    }
}
