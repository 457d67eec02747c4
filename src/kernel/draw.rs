//! Drawing two-valued units from the odds against their being on.

use fearless_simd::{f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::random::{BURST, COARSE_STEPS, Uniforms, bursts};
use super::tile::{LANES, ROW_STEP, Strip, Tile, Vector, WIDTH, holds_a_vector};
use super::{Levels, math};
use crate::rng::Key;

/// How a unit's odds against being on are given.
#[derive(Clone, Copy)]
pub enum Given {
    Odds,
    /// As values that this factor turns into their logarithms.
    Logarithms(f32),
}

impl Given {
    /// One more than the odds.
    #[inline(always)]
    fn step<S: Simd>(self, simd: S, values: &Vector) -> f32x16<S> {
        let values = f32x16::load_array_ref(simd, values);
        match self {
            Self::Odds => values + 1.0,
            Self::Logarithms(scale) => math::exp(values * scale) + 1.0,
        }
    }
}

/// Draws a word for each of some rows of a band, of which the first is row `first` of its matrix. The
/// `values` hold the rows end to end, each `width` long, and fill whole bursts.
#[simd]
pub fn draw_rows<S: Simd>(
    simd: S,
    (given, values): (Given, &[f32]),
    uniforms: Uniforms,
    [first, width]: [usize; 2],
    words: &mut [u64],
) {
    let values = values.as_chunks::<LANES>().0.as_chunks::<BURST>().0;
    let mut bits = [[[0; 2]; BURST]; ROW_STEP * WIDTH / (BURST * LANES) + 1];
    for ((burst, values), bits) in
        bursts(first..first + words.len(), width).zip(values).zip(&mut bits)
    {
        // In a single pass, each operation would wait for the one before.
        let mut steps = [f32x16::splat(simd, 0.0); BURST];
        for (step, values) in steps.iter_mut().zip(values) {
            *step = given.step(simd, values);
        }
        // A unit is on if u × (1 + odds) < 1 for its uniform draw u, which needs no division. A sign bit
        // is set where the least and the most that u can be give different answers.
        let mut undecided = i32x16::splat(simd, 0);
        for ((&step, bits), coarse) in
            steps.iter().zip(&mut *bits).zip(&uniforms.coarse(simd, burst))
        {
            let least = coarse.cast_signed().to_float::<f32x16<S>>().mul_sub(step, COARSE_STEPS);
            undecided |= least.bitcast::<i32x16<S>>() ^ (least + step).bitcast::<i32x16<S>>();
            *bits = signs(least.bitcast());
        }
        if signs(undecided) != [0; 2] {
            draw_finely(simd, uniforms, burst, &steps, bits);
        }
    }
    let bytes = bits.as_flattened().as_flattened();
    for (row, word) in words.iter_mut().enumerate() {
        let window = u128::from_le_bytes(*bytes[row * width / 8..].first_chunk().expect("padded"));
        *word = (window >> (row * width % 8)) as u64 & u64::MAX >> (WIDTH - width);
    }
}

#[cold]
#[simd]
fn draw_finely<S: Simd>(
    simd: S,
    uniforms: Uniforms,
    burst: usize,
    steps: &[f32x16<S>; BURST],
    bits: &mut [[u8; 2]; BURST],
) {
    for ((&step, bits), whole) in steps.iter().zip(bits).zip(uniforms.whole(simd, burst)) {
        *bits = signs(f32x16::simd_from(simd, whole).mul_sub(step, 1.0).bitcast());
    }
}

#[inline(always)]
fn signs<S: Simd>(values: i32x16<S>) -> [u8; 2] {
    // Two short masks are cheaper to read than one long one, unless it is a single register.
    if holds_a_vector(values.simd) {
        return (values.simd_lt(0).to_bitmask() as u16).to_le_bytes();
    }
    let (low, high) = values.split();
    [low.simd_lt(0).to_bitmask() as u8, high.simd_lt(0).to_bitmask() as u8]
}

/// Draws the units of a tile of fields, a word to a row. The fields are spoiled.
#[simd]
pub fn draw_tile<S: Simd>(simd: S, levels: Levels, key: Key, tile: &mut Tile) -> Vec<u64> {
    let Tile { region, strips } = tile;
    let (uniforms, width) =
        (Uniforms { key, band: region.columns.start / WIDTH }, region.columns.len());
    let mut words = vec![0; strips.len()];
    strips.resize(strips.len().next_multiple_of(BURST * LANES / WIDTH), Strip::ZERO);
    let blocks = strips.chunks_mut(ROW_STEP).zip(words.chunks_mut(ROW_STEP));
    for (first, (strips, words)) in region.rows.clone().step_by(ROW_STEP).zip(blocks) {
        let values: &mut [f32] = bytemuck::cast_slice_mut(strips);
        for row in 1..if width < WIDTH { words.len() } else { 0 } {
            for place in (0..width).step_by(LANES) {
                let vector = f32x16::from_slice(simd, &values[row * WIDTH + place..][..LANES]);
                vector.store_slice(&mut values[row * width + place..][..LANES]);
            }
        }
        draw_rows(
            simd,
            (Given::Logarithms(-levels.span()), values),
            uniforms,
            [first, width],
            words,
        );
    }
    words
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::kernel::tile::Region;
    use crate::kernel::{Distribution, instruction_sets};

    #[test]
    fn events_rarer_than_a_coarse_step_happen_where_the_whole_draw_says() {
        let (rows, key, levels) = (60_000, Key::new(1), Levels { off: 0.0, on: 1.0 });
        let (region, rare) = (Region { rows: 0..rows, columns: 0..50 }, 5.0e-6_f32);
        let tile = Tile { region, strips: vec![Strip([rare.ln(); WIDTH]); rows] };
        for isa in instruction_sets() {
            let uniforms = Distribution::Uniform.draw(isa, key, [rows, 50]);
            let words = dispatch!(isa, simd => draw_tile(simd, levels, key, &mut tile.clone()));
            assert!(words.iter().filter(|&&word| word != 0).count() > 5);
            for ((row, column), &uniform) in uniforms.indexed_iter() {
                assert_eq!(words[row] >> column & 1 == 1, uniform < rare);
            }
        }
    }
}
