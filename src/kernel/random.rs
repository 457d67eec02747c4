//! Matrices of random numbers.
//!
//! A matrix is cut into bands of 64 columns, and each band's places are numbered along its rows, so
//! that a narrow one wastes no lanes. A uniform draw has a coarse and a fine half, from separate
//! blocks of the generator. The coarse 16 bits decide all but one comparison in 65,536, so kernels
//! seldom need the rest.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16, u64x8};
use fearless_simd_macros::simd;
use ndarray::Array2;

use super::threads::share;
use super::tile::{LANES, ROW_STEP, Vector, WIDTH, spans};
use super::{BitMatrix, Isa, math};
use crate::rng::{Key, Lanes};

/// The vectors that one call of the generator serves.
pub const BURST: usize = 8;
/// The values of that many consecutive places.
pub type Burst = [Vector; BURST];
/// The number of values that a coarse half can take.
pub const COARSE_STEPS: f32 = 65_536.0;
/// Its bits.
pub const COINS_IN_A_DRAW: usize = 16;

/// The draws of one band.
#[derive(Clone, Copy)]
pub struct Uniforms {
    pub key: Key,
    pub band: usize,
}

impl Uniforms {
    /// Random 16-bit integers for a burst.
    #[inline(always)]
    fn halves<S: Simd>(self, simd: S, burst: usize, is_fine: bool) -> [u32x16<S>; BURST] {
        let lanes = u64x8::simd_from(simd, [0, 2, 4, 6, 8, 10, 12, 14]) + (burst * LANES) as u64;
        let (zero, line) = (u64x8::splat(simd, 0), 2 * self.band as u32 + u32::from(is_fine));
        let (even, odd) =
            (self.key.blocks(zero, lanes, line), self.key.blocks(zero, lanes + 1, line));
        let mut halves = [u32x16::splat(simd, 0); BURST];
        for ((pair, even), odd) in halves.as_chunks_mut().0.iter_mut().zip(even).zip(odd) {
            let words: u32x16<S> = ((even & 0xFFFF_FFFF) | (odd << 32)).bitcast();
            *pair = [words & 0xFFFF, words >> 16];
        }
        halves
    }

    /// A burst's draws in whole [`COARSE_STEPS`], rounded down.
    #[inline(always)]
    pub fn coarse<S: Simd>(self, simd: S, burst: usize) -> [u32x16<S>; BURST] {
        self.halves(simd, burst, false)
    }

    /// A burst's draws, strictly between 0 and 1.
    #[inline(always)]
    pub fn whole<S: Simd>(self, simd: S, burst: usize) -> Burst {
        let (coarse, fine) = (self.coarse(simd, burst), self.halves(simd, burst, true));
        let mut draws = Burst::default();
        for ((draws, coarse), fine) in draws.iter_mut().zip(coarse).zip(fine) {
            let steps: f32x16<S> = ((coarse << 8) | (fine >> 8) | 1).cast_signed().to_float();
            (steps * (f32::EPSILON / 2.0)).store_array(draws);
        }
        draws
    }
}

impl<S: Simd> Lanes for u64x8<S> {}

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Uniform,
    Normal,
}

impl Distribution {
    /// What one draw costs, in multiply-adds.
    pub(super) const COST: usize = 64;

    /// The matrix of draws that `key` names.
    pub fn draw(self, isa: Isa, key: Key, [rows, columns]: [usize; 2]) -> Array2<f32> {
        let blocks = share(spans(rows, ROW_STEP).collect(), Self::COST * rows * columns, |rows| {
            self.rows(isa, key, rows, columns)
        });
        Array2::from_shape_vec((rows, columns), blocks.concat()).expect("a value for each place")
    }

    /// Some rows of that matrix, starting at a multiple of [`ROW_STEP`].
    pub(super) fn rows(self, isa: Isa, key: Key, rows: Range<usize>, columns: usize) -> Vec<f32> {
        dispatch!(isa, simd => draw(simd, self, key, rows, columns))
    }

    /// Replaces `draws` by those rows of one band, laid end to end.
    #[inline(always)]
    pub(super) fn band<S: Simd>(
        self,
        simd: S,
        uniforms: Uniforms,
        rows: Range<usize>,
        width: usize,
        draws: &mut Vec<Vector>,
    ) {
        draws.clear();
        for burst in bursts(rows, width) {
            draws.extend(uniforms.whole(simd, burst));
        }
        if let Self::Normal = self {
            math::normal_quantiles(simd, draws);
        }
    }
}

/// A matrix of fair coins, whose rows are whole words. They are the coarse bits of uniform draws, lowest first.
pub fn coins(isa: Isa, key: Key, [rows, columns]: [usize; 2]) -> BitMatrix {
    let draws = Distribution::Uniform.draw(isa, key, [rows, columns / COINS_IN_A_DRAW]);
    let word = |draws: &[f32; WIDTH / COINS_IN_A_DRAW]| {
        draws
            .iter()
            .rfold(0, |word, draw| word << COINS_IN_A_DRAW | (draw * COARSE_STEPS) as u16 as u64)
    };
    let words = draws.as_slice().expect("row-major").as_chunks().0.iter().map(word);
    BitMatrix::from_words(columns, words.collect())
}

/// The bursts that cover some rows of a band, starting at a multiple of [`ROW_STEP`].
pub fn bursts(rows: Range<usize>, width: usize) -> Range<usize> {
    rows.start * width / (BURST * LANES)..(rows.end * width).div_ceil(BURST * LANES)
}

#[simd]
fn draw<S: Simd>(
    simd: S,
    distribution: Distribution,
    key: Key,
    rows: Range<usize>,
    columns: usize,
) -> Vec<f32> {
    let (mut matrix, mut draws) = (vec![0.0; rows.len() * columns], Vec::new());
    for (band, span) in spans(columns, WIDTH).enumerate() {
        distribution.band(simd, Uniforms { key, band }, rows.clone(), span.len(), &mut draws);
        for (row, draws) in matrix.chunks_mut(columns).zip(draws.as_flattened().chunks(span.len()))
        {
            row[span.clone()].copy_from_slice(draws);
        }
    }
    matrix
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::instruction_sets;

    #[test]
    fn each_uniform_comes_from_its_own_address() {
        let key = Key::new(3).at(9);
        for isa in instruction_sets() {
            let draws = Distribution::Uniform.draw(isa, key, [1301, 71]);
            for ((row, column), &draw) in draws.indexed_iter() {
                let (band, width) = if column < 64 { (0, 64) } else { (1, 7) };
                let place = row * width + column % 64;
                let [coarse, fine] = [0, 1].map(|half| {
                    let block = key.block((place / 128 * 16 + place % 16) as u32, 2 * band + half);
                    f64::from(block[place % 128 / 32] >> (place & 16) & 0xFFFF)
                });
                let expected = (coarse + fine / 65_536.0) / 65_536.0;
                assert!((f64::from(draw) - expected).abs() <= 2f64.powi(-24));
                assert!(0.0 < draw && draw < 1.0);
            }
        }
    }
}
