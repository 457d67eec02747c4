//! Products with few additions to a row, as the gradient of a modest batch of sparse rows or images has.
//!
//! Each row of the result is summed in registers, several strips wide, and written once. It starts from
//! the row before if their bits are alike, as those of neighbouring pixels are.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::Array2;

use super::rows::{sign, zeros};
use crate::kernel::bits::places;
use crate::kernel::tile::{self, Band, Block, ROW_STEP, Region, Strip, WIDTH, holds_a_vector};
use crate::kernel::{BitMatrix, Isa};

/// The most bits in a row, beyond which the right operand leaves the second-level cache.
const DEPTH: usize = 512;
/// The strips of a row that are made together.
const TOGETHER: usize = 4;

/// The additions to a row from which a narrow part, in the first-level cache, beats a wide one.
const MANY: usize = 12;

/// How many strips of a row to make together, if this way is quicker than tiles, by measured costs.
pub fn plan(isa: Isa, bits: &BitMatrix) -> Option<usize> {
    if bits.columns() > DEPTH {
        return None;
    }
    let mut additions = 0;
    dispatch!(isa, simd => {
        for row in 1..bits.rows() {
            let [set, changes] = counts(bits.row(row - 1), bits.row(row));
            additions += set.min(changes) as usize;
        }
        let is_wide = holds_a_vector(simd) || additions < bits.rows() * MANY;
        (additions <= bits.rows() * (bits.columns() / 12 + 8)).then_some(if is_wide { TOGETHER } else { 1 })
    })
}

/// The bits that are set, and those that differ from the row before.
#[inline(always)]
fn counts(before: &[u64], row: &[u64]) -> [u32; 2] {
    let (mut set, mut changes) = (0, 0);
    for (before, word) in before.iter().zip(row) {
        set += word.count_ones();
        changes += (word ^ before).count_ones();
    }
    [set, changes]
}

/// `bits × right + column × total`, where `bands` have the `columns` of those two.
pub fn product(
    isa: Isa,
    (bits, together): (&BitMatrix, usize),
    column: &[f32],
    bands: &[Band],
    columns: usize,
) -> Array2<f32> {
    let size = [TOGETHER / together * ROW_STEP, together * WIDTH];
    tile::assemble_parts(isa, [bits.rows(), columns], size, bits.columns(), |region| {
        let Region { rows, columns } = region;
        let bands = &bands[columns.start / WIDTH..columns.end.div_ceil(WIDTH)];
        let blocks =
            Vec::from_iter((0..bits.words_per_row()).map(|word| {
                std::array::from_fn(|band| bands[band.min(bands.len() - 1)].block(word))
            }));
        let mut sums = [Strip::ZERO; TOGETHER];
        #[inline(always)]
        move |index: usize, band: usize| {
            let row = rows.start + index;
            if band == 0 {
                let before = (index > 0).then(|| bits.row(row - 1));
                let sums = &mut sums[..bands.len()];
                dispatch!(isa, simd => advance(simd, &blocks, before, bits.row(row), sums));
            }
            let (mut strip, total) = (sums[band % TOGETHER], &bands[band].total);
            strip.0.iter_mut().zip(&total.0).for_each(|(sum, total)| *sum += column[row] * total);
            strip
        }
    })
}

/// Turns the `strips` of the row `before` into those of this one.
#[simd]
fn advance<S: Simd>(
    simd: S,
    blocks: &[[&Block; TOGETHER]],
    before: Option<&[u64]>,
    row: &[u64],
    strips: &mut [Strip],
) {
    let before =
        before.filter(|before| matches!(counts(before, row), [set, changes] if changes < set));
    // Only registers that hold whole vectors have room for them all.
    if holds_a_vector(simd) && strips.len() > TOGETHER / 2 {
        add_bands::<_, TOGETHER>(simd, blocks, before, row, 0, strips);
    } else {
        for band in 0..strips.len() {
            add_bands::<_, 1>(simd, blocks, before, row, band, &mut strips[band..]);
        }
    }
}

#[inline(always)]
fn add_bands<S: Simd, const BANDS: usize>(
    simd: S,
    blocks: &[[&Block; TOGETHER]],
    before: Option<&[u64]>,
    row: &[u64],
    first: usize,
    strips: &mut [Strip],
) {
    let mut sums = [zeros(simd); BANDS];
    for (band, sums) in sums.iter_mut().enumerate() {
        if let Some(strip) = before.and(strips.get(band)) {
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = strip.get(simd, vector);
            }
        }
    }
    for (index, (&word, blocks)) in row.iter().zip(blocks).enumerate() {
        let blocks: &[_; BANDS] = blocks[first..].first_chunk().expect("one for each");
        for place in places(word ^ before.map_or(0, |before| before[index])) {
            for (sums, block) in sums.iter_mut().zip(blocks) {
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = block[place].get(simd, vector).mul_add(sign(word, place), *sum);
                }
            }
        }
    }
    for (band, sums) in sums.into_iter().enumerate() {
        let Some(strip) = strips.get_mut(band) else { break };
        for (vector, sum) in sums.into_iter().enumerate() {
            strip.set(vector, sum);
        }
    }
}
