//! Drawing two-valued units from the odds against their being on.

use std::ops::Range;

use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::random::{BURST, Burst, COARSE_STEPS, Uniforms, bursts};
use super::tile::{LANES, ROW_STEP, Tile, WIDTH};
use super::{Levels, math};
use crate::rng::Key;

/// Room for the odds of up to [`ROW_STEP`] rows of a band, laid end to end.
pub struct Band {
    width: usize,
    odds: Vec<f32>,
    bits: Vec<u8>,
}

impl Band {
    pub fn new(rows: usize, width: usize) -> Self {
        let places = (bursts(0..rows.min(ROW_STEP), width).len() + 1) * BURST * LANES;
        Self { width, odds: vec![0.0; places], bits: vec![0; places / 8] }
    }

    /// Rows must be put in order, since each one's padding spills into the next.
    #[inline(always)]
    pub fn put<S: Simd>(&mut self, row: usize, vector: usize, odds: f32x16<S>) {
        odds.store_slice(&mut self.odds[row * self.width + vector * LANES..][..LANES]);
    }

    /// Turns the log-odds of this many rows into odds. A pass of its own skips the padding.
    #[inline(always)]
    pub fn exponentiate<S: Simd>(&mut self, simd: S, rows: usize) {
        for vector in &mut self.odds.as_chunks_mut().0[..(rows * self.width).div_ceil(LANES)] {
            math::exp(f32x16::load_array_ref(simd, vector)).store_array(vector);
        }
    }

    /// Draws a word for each row that was put, where the first is row `first` of its matrix.
    #[inline(always)]
    pub fn draw<S: Simd>(&mut self, simd: S, uniforms: Uniforms, first: usize, words: &mut [u64]) {
        let bursts = bursts(first..first + words.len(), self.width);
        draw_bursts(simd, uniforms, bursts, &self.odds, &mut self.bits);
        for (row, word) in words.iter_mut().enumerate() {
            let (byte, bit) = (row * self.width / 8, row * self.width % 8);
            let window = u128::from_le_bytes(*self.bits[byte..].first_chunk().expect("padded"));
            *word = (window >> bit) as u64 & u64::MAX >> (WIDTH - self.width);
        }
    }
}

/// A unit is on if u × (1 + odds) < 1 for its uniform draw u, which needs no division.
#[simd]
fn draw_bursts<S: Simd>(
    simd: S,
    uniforms: Uniforms,
    bursts: Range<usize>,
    odds: &[f32],
    bits: &mut [u8],
) {
    let odds = odds.as_chunks::<LANES>().0.as_chunks::<BURST>().0;
    let bits = bits.as_chunks_mut::<2>().0.as_chunks_mut::<BURST>().0;
    for ((burst, odds), bits) in bursts.zip(odds).zip(bits) {
        // A sign bit is set where the least and the most that u can be give different answers.
        let mut undecided = i32x16::splat(simd, 0);
        for ((odds, bits), coarse) in odds.iter().zip(&mut *bits).zip(&uniforms.coarse(simd, burst))
        {
            let step = f32x16::load_array_ref(simd, odds) + 1.0;
            let least = coarse.cast_signed().to_float::<f32x16<S>>().mul_sub(step, COARSE_STEPS);
            undecided |= least.bitcast::<i32x16<S>>() ^ (least + step).bitcast::<i32x16<S>>();
            *bits = signs(least.bitcast());
        }
        if signs(undecided) != [0; 2] {
            draw_finely(simd, uniforms, burst, odds, bits);
        }
    }
}

#[cold]
#[simd]
fn draw_finely<S: Simd>(
    simd: S,
    uniforms: Uniforms,
    burst: usize,
    odds: &Burst,
    bits: &mut [[u8; 2]; BURST],
) {
    for ((odds, bits), whole) in odds.iter().zip(bits).zip(uniforms.whole(simd, burst)) {
        let step = f32x16::load_array_ref(simd, odds) + 1.0;
        *bits = signs(f32x16::simd_from(simd, whole).mul_sub(step, 1.0).bitcast());
    }
}

#[inline(always)]
fn signs<S: Simd>(values: i32x16<S>) -> [u8; 2] {
    // Two short masks are cheaper to read than one long one, unless it is a single register.
    if S::i32s::LEN == LANES {
        return (values.simd_lt(0).to_bitmask() as u16).to_le_bytes();
    }
    let (low, high) = values.split();
    [low.simd_lt(0).to_bitmask() as u8, high.simd_lt(0).to_bitmask() as u8]
}

/// Draws the units of a tile of fields, a word to a row.
#[simd]
pub fn draw_tile<S: Simd>(simd: S, levels: Levels, key: Key, tile: &Tile) -> Vec<u64> {
    let Tile { region, strips } = tile;
    let uniforms = Uniforms { key, band: region.columns.start / WIDTH };
    let (mut band, mut words) =
        (Band::new(strips.len(), region.columns.len()), vec![0; strips.len()]);
    let blocks = strips.chunks(ROW_STEP).zip(words.chunks_mut(ROW_STEP));
    for (first, (strips, words)) in region.rows.clone().step_by(ROW_STEP).zip(blocks) {
        for (row, strip) in strips.iter().enumerate() {
            for vector in 0..region.vectors() {
                band.put(row, vector, strip.get(simd, vector) * -levels.span());
            }
        }
        band.exponentiate(simd, strips.len());
        band.draw(simd, uniforms, first, words);
    }
    words
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::kernel::tile::{Region, Strip};
    use crate::kernel::{Distribution, instruction_sets};

    #[test]
    fn events_rarer_than_a_coarse_step_happen_where_the_whole_draw_says() {
        let (rows, key, levels) = (60_000, Key::new(1), Levels { off: 0.0, on: 1.0 });
        let (region, rare) = (Region { rows: 0..rows, columns: 0..50 }, 5.0e-6_f32);
        let tile = Tile { region, strips: vec![Strip([rare.ln(); WIDTH]); rows] };
        for isa in instruction_sets() {
            let uniforms = Distribution::Uniform.draw(isa, key, [rows, 50]);
            let words = dispatch!(isa, simd => draw_tile(simd, levels, key, &tile));
            assert!(words.iter().filter(|&&word| word != 0).count() > 5);
            for ((row, column), &uniform) in uniforms.indexed_iter() {
                assert_eq!(words[row] >> column & 1 == 1, uniform < rare);
            }
        }
    }
}
