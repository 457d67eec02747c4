//! Products of Gaussian noise with a matrix in 8-bit integers, which take half the operations of 16-bit ones.
//!
//! A draw is rounded to a fourteenth, which adds 0.04% to its variance. Each column of a block of the matrix
//! has a scale of its own, and is rounded up or down at random so that it is right on average. That adds
//! at most 0.1% more. Rounding to the nearest could lose every small entry beside a large one.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, i8x64, i16x32, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::Isa;
use super::math::{ROUNDER, normal_quantiles};
use super::random::{COARSE_STEPS, Distribution, Uniforms, bursts};
use super::threads::share;
use super::tile::{Block, LANES, ROW_STEP, Strip, Tile, WIDTH, spans};
use crate::rng::{Key, Purpose};

/// The steps in a standard deviation. Coarse halves reach 4.4 of those, so a draw fits in seven bits.
const STEPS: f32 = 14.0;
/// What a draw of zero is stored as.
const MIDDLE: u8 = 64;
/// The greatest length of a block's column. Its sum fits in 16 bits up to seven standard deviations.
const LENGTH: f32 = i16::MAX as f32 / (7.0 * STEPS);
/// Rows of the product that stay in registers together.
const HEIGHT: usize = 4;

/// A word's 64 values, two to a lane: each with the one a vector further on. Every lane has its pair twice.
type Pairs = [i32; WIDTH / 2];

/// The matrix of standard normal draws that a key names, ready to multiply any number of tiles.
pub struct Noise {
    /// For each block of [`ROW_STEP`] rows: the first word of every row, then the second, and so on.
    blocks: Vec<Vec<Pairs>>,
    /// For each word, what its rows of the right operand gain before they are rounded. A zero stays zero.
    dithers: Vec<Strip>,
    pub columns: usize,
}

impl Noise {
    pub fn new(isa: Isa, key: Key, rows: usize, columns: usize) -> Self {
        let work = Distribution::COST * rows * columns;
        let blocks = share(
            spans(rows, ROW_STEP).collect(),
            work,
            |rows| dispatch!(isa, simd => draw(simd, key, rows, columns)),
        );
        let dithers = Distribution::Uniform.rows(isa, key.of(Purpose::Rounding), 0..1, columns);
        let centred = |dithers| Strip(Strip::padded(dithers).0.map(|uniform| uniform - 0.5));
        Self { blocks, dithers: dithers.chunks(WIDTH).map(centred).collect(), columns }
    }

    /// Adds the product of one word of each row with its block of the right operand.
    pub fn add(&self, isa: Isa, word: usize, rows: &Block, tile: &mut Tile) {
        let blocks = &self.blocks[tile.region.rows.start / ROW_STEP..];
        let words = self.dithers.len();
        dispatch!(isa, simd => {
            for first in (0..tile.region.vectors()).step_by(2) {
                let panel = Panel::new(simd, rows, &self.dithers[word], first);
                for (block, strips) in blocks.iter().zip(tile.strips.chunks_mut(ROW_STEP)) {
                    panel.add(simd, &block[word * (block.len() / words)..], first, strips);
                }
            }
        });
    }
}

/// The nearest integer to `values × scale + shift`, as the lowest byte of each lane.
#[inline(always)]
fn byte<S: Simd>(values: f32x16<S>, scale: f32x16<S>, shift: f32) -> i32x16<S> {
    (values.mul_add(scale, shift) + ROUNDER).bitcast::<i32x16<S>>() & 0xFF
}

#[simd]
fn draw<S: Simd>(simd: S, key: Key, rows: Range<usize>, columns: usize) -> Vec<Pairs> {
    let (height, steps) = (rows.len().next_multiple_of(HEIGHT), f32x16::splat(simd, STEPS));
    let (mut words, mut draws) = (Vec::with_capacity(height * columns.div_ceil(WIDTH)), Vec::new());
    for (band, span) in spans(columns, WIDTH).enumerate() {
        draws.clear();
        for burst in bursts(rows.clone(), span.len()) {
            for coarse in (Uniforms { key, band }).coarse(simd, burst) {
                let coarse: f32x16<S> = coarse.cast_signed().to_float();
                draws.push(coarse.mul_add(COARSE_STEPS.recip(), 0.5 / COARSE_STEPS).into());
            }
        }
        normal_quantiles(simd, &mut draws);
        // Places past a narrow band's edge meet zeros, so any draws serve there.
        draws.resize((height * span.len() + WIDTH).div_ceil(LANES), [0.0; LANES]);
        for row in 0..height {
            let (own, mut pairs) =
                (&draws.as_flattened()[row * span.len()..][..WIDTH], [0; WIDTH / 2]);
            for ([low, high], pairs) in
                own.as_chunks().0.as_chunks().0.iter().zip(pairs.as_chunks_mut().0)
            {
                let pair = byte(f32x16::load_array_ref(simd, low), steps, MIDDLE.into())
                    | byte(f32x16::load_array_ref(simd, high), steps, MIDDLE.into()) << 8;
                (pair | pair << 16).store_array(pairs);
            }
            words.push(pairs);
        }
    }
    words
}

/// Two vectors of a block's columns, in bytes.
struct Panel<S: Simd> {
    /// Rows paired as draws are, with the first vector in the low halves of lanes and the second in the high ones.
    pairs: [i32x16<S>; WIDTH / 2],
    /// What cancels the draws' [`MIDDLE`].
    start: i16x32<S>,
    units: [f32x16<S>; 2],
}

impl<S: Simd> Panel<S> {
    #[inline(always)]
    fn new(simd: S, rows: &Block, dithers: &Strip, first: usize) -> Self {
        // The mask changes no value, but spares bounds checks.
        let (first, zero) = (first & 2, f32x16::splat(simd, 0.0));
        let (mut scales, mut units) = ([zero; 2], [zero; 2]);
        for half in 0..2 {
            let (mut largest, mut squares) = (zero, zero);
            for row in rows {
                let values = row.get(simd, first + half);
                (largest, squares) = (largest.max(values.abs()), values.mul_add(values, squares));
            }
            // The largest stays within a byte, whatever its dither.
            let step = (largest / 126.9).max(squares.sqrt() / LENGTH).max(f32::MIN_POSITIVE);
            (scales[half], units[half]) = (step.recip(), step / STEPS);
        }
        let mut start = i16x32::splat(simd, 0);
        let mut pairs = [i32x16::splat(simd, 0); WIDTH / 2];
        for (index, pair) in pairs.iter_mut().enumerate() {
            for place in 0..4 {
                let (row, half) = (index + (index / LANES + place % 2) * LANES, place / 2);
                *pair |= byte(rows[row].get(simd, first + half), scales[half], dithers.0[row])
                    << (8 * place as u32);
            }
            start -= dot_pairs(i32x16::splat(simd, i32::from_ne_bytes([MIDDLE; 4])), *pair);
        }
        Self { pairs, start, units }
    }

    #[inline(always)]
    fn add(&self, simd: S, words: &[Pairs], first: usize, strips: &mut [Strip]) {
        for (words, strips) in words.as_chunks::<HEIGHT>().0.iter().zip(strips.chunks_mut(HEIGHT)) {
            let mut sums = [self.start; HEIGHT];
            for (index, &pair) in self.pairs.iter().enumerate() {
                for (sum, word) in sums.iter_mut().zip(words) {
                    *sum += dot_pairs(i32x16::splat(simd, word[index]), pair);
                }
            }
            for (row, sum) in sums.into_iter().enumerate() {
                let Some(strip) = strips.get_mut(row) else { break };
                let both: i32x16<S> = sum.bitcast();
                for (half, whole) in [both << 16 >> 16, both >> 16].into_iter().enumerate() {
                    let (vector, whole) = ((first & 2) + half, whole.to_float::<f32x16<S>>());
                    strip.set(vector, whole.mul_add(self.units[half], strip.get(simd, vector)));
                }
            }
        }
    }
}

/// The dot product of each lane's two bytes, where those of `draws` have seven bits and no sign.
#[inline(always)]
fn dot_pairs<S: Simd>(draws: i32x16<S>, others: i32x16<S>) -> i16x32<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(sums) = x86::dot_pairs(draws.simd.level(), draws.into(), others.into()) {
        return i16x32::simd_from(draws.simd, sums);
    }
    draws.bitcast::<i8x64<S>>().pairwise_dot_product(others.bitcast::<i8x64<S>>())
}

/// One instruction multiplies just such bytes, where the portable operation allows for any and takes several.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{__m256i, __m512i, _mm256_maddubs_epi16, _mm512_maddubs_epi16};

    use bytemuck::cast;
    use fearless_simd::kernel;

    kernel!(
        #[inline(always)]
        fn whole(token: Avx512, a: __m512i, b: __m512i) -> __m512i {
            _mm512_maddubs_epi16(a, b)
        }
    );
    kernel!(
        #[inline(always)]
        fn halves(token: Avx2, a: [__m256i; 2], b: [__m256i; 2]) -> [__m256i; 2] {
            [_mm256_maddubs_epi16(a[0], b[0]), _mm256_maddubs_epi16(a[1], b[1])]
        }
    );

    #[inline(always)]
    pub fn dot_pairs(isa: super::Isa, a: [i32; 16], b: [i32; 16]) -> Option<[i16; 32]> {
        Some(match isa.as_avx512() {
            Some(token) => cast(whole(token, cast(a), cast(b))),
            None => cast(halves(isa.as_avx2()?, cast(a), cast(b))),
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::kernel::blocks::Right;
    use crate::kernel::product::Left;
    use crate::kernel::{instruction_sets, tile};

    /// Columns of even sizes, of falling ones, and with one entry that leaves the rest under half a step.
    fn awkward(isa: Isa, depth: usize) -> Array2<f32> {
        let mut matrix = Distribution::Normal.draw(isa, Key::new(1), [depth, 70]);
        for ((row, column), value) in matrix.indexed_iter_mut() {
            *value = match column % 5 {
                0 => *value * 1e4,
                1 => *value / (1 + row) as f32,
                2 if row % WIDTH == 0 => 1.0,
                2 => 0.49 / 127.0,
                3 => 1e-4,
                _ => *value * value.abs().powi(3),
            };
        }
        matrix
    }

    /// The same draws in floats give the truth, so sampling adds little to the difference.
    #[test]
    fn the_covariance_is_within_half_a_percent() {
        let rows = 131;
        for isa in instruction_sets() {
            for depth in [64, 65, 300] {
                let right = awkward(isa, depth);
                let [mut ours, mut truth] = [(); 2].map(|()| Array2::<f32>::zeros((70, 70)));
                for key in (0..20).map(Key::new) {
                    let noise = Left::Noise(Noise::new(isa, key, rows, depth));
                    let fields = tile::assemble(isa, [rows, 70], depth, |region| {
                        let mut tile = Tile::zeros(region);
                        noise.multiply(isa, &[], Right::Matrix(&right.view(), None), &mut tile);
                        tile
                    });
                    let exact = Distribution::Normal.draw(isa, key, [rows, depth]).dot(&right);
                    ours += &fields.t().dot(&fields);
                    truth += &exact.t().dot(&exact);
                }
                for ((a, b), covariance) in ours.indexed_iter() {
                    let scale = truth[[a, a]].sqrt() * truth[[b, b]].sqrt();
                    assert!(
                        (covariance - truth[[a, b]]).abs() < 0.005 * scale,
                        "{depth}: {a}, {b}"
                    );
                }
            }
        }
    }
}
