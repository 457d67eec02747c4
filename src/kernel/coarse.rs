//! Dense products in 16-bit integers, at twice the speed of floats. They mix the weights with the root of a
//! covariance, for noise to multiply.
//!
//! Rows on the left and columns on the right are scaled to a length just under 2¹⁴. So no sum of
//! two entries overflows 16 bits and, by the Cauchy–Schwarz inequality, no result overflows 32. The
//! error is about 3e-5 of the product of the two lengths.
//!
//! Processors have more adders than multipliers, so half of the multiplies are traded away as in
//! Winograd 1968: a₀b₀ + a₁b₁ = (a₀ + b₁)(a₁ + b₀) − a₀a₁ − b₀b₁, where the last two terms belong to
//! one row or one column alone.

use fearless_simd::{dispatch, f32x16, i16x8, i16x32, i32x4, i32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::Isa;
use super::reading::{read, shuffle};
use super::threads::share;
use super::tile::{LANES, ROW_STEP, Region, Strip, Tile, WIDTH, holds_a_vector, spans};

const LENGTH: f32 = 16_000.0;
/// Rows of the product that stay in registers together.
const HEIGHT: usize = 4;

/// Up to [`HEIGHT`] rows, with a 32-bit word for each pair of neighbouring entries.
struct Band {
    pairs: Vec<[i32; HEIGHT]>,
    /// The leading steps, of two pairs each, that are zero in every row: half of a triangular matrix.
    skipped: usize,
    /// Each row's sum of a₀a₁.
    own_terms: [i32; HEIGHT],
    units: [f32; HEIGHT],
}

/// A left operand, ready to multiply any number of tiles.
pub struct Coarse {
    /// The bands of each block of [`ROW_STEP`] rows.
    blocks: Vec<Vec<Band>>,
}

impl Coarse {
    /// Rounds a row-major matrix.
    pub fn new(isa: Isa, values: &[f32], columns: usize) -> Self {
        let blocks = values.chunks(ROW_STEP * columns).collect();
        Self { blocks: share(blocks, 16 * values.len(), |block| round_block(isa, block, columns)) }
    }

    /// One tile of `self × right`.
    pub fn multiply(&self, isa: Isa, right: ArrayView2<f32>, region: Region) -> Tile {
        let mut tile = Tile::zeros(region);
        let blocks = &self.blocks[tile.region.rows.start / ROW_STEP..];
        dispatch!(isa, simd => multiply(simd, blocks, right, &mut tile));
        tile
    }
}

fn round_block(isa: Isa, block: &[f32], columns: usize) -> Vec<Band> {
    block
        .chunks(HEIGHT * columns)
        .map(|rows| dispatch!(isa, simd => round_band(simd, rows, columns)))
        .collect()
}

/// The value of one step of the integers that stand for a vector with this sum of squares.
#[inline(always)]
fn unit(squares: f32) -> f32 {
    (squares.sqrt() / LENGTH).max(f32::MIN_POSITIVE)
}

#[inline(always)]
fn round_pair<S: Simd>(first: f32x16<S>, second: f32x16<S>) -> i32x16<S> {
    let (first, second): (i32x16<S>, i32x16<S>) =
        (first.round_ties_even().to_int(), second.round_ties_even().to_int());
    (first & 0xFFFF) | (second << 16)
}

#[simd]
fn round_band<S: Simd>(simd: S, rows: &[f32], columns: usize) -> Band {
    let mut band = Band {
        pairs: vec![[0; HEIGHT]; columns.next_multiple_of(WIDTH) / 2],
        skipped: 0,
        own_terms: [0; HEIGHT],
        units: [0.0; HEIGHT],
    };
    for (row, own_unit) in rows.chunks(columns).zip(&mut band.units) {
        let mut squares = [f32x16::splat(simd, 0.0); WIDTH / LANES];
        for strip in row.chunks(WIDTH).map(Strip::padded) {
            for (vector, sum) in squares.iter_mut().enumerate() {
                *sum = strip.get(simd, vector).mul_add(strip.get(simd, vector), *sum);
            }
        }
        *own_unit = unit(((squares[0] + squares[1]) + (squares[2] + squares[3])).reduce_sum());
    }
    for (span, pairs) in spans(columns, WIDTH).zip(band.pairs.as_chunks_mut::<{ WIDTH / 2 }>().0) {
        let mut halves = [[i32x16::splat(simd, 0); HEIGHT]; 2];
        for (index, row) in rows.chunks(columns).enumerate().take(HEIGHT) {
            let (strip, scale) = (Strip::padded(&row[span.clone()]), band.units[index].recip());
            for (half, rounded) in halves.iter_mut().enumerate() {
                let (even, odd) =
                    strip.get(simd, 2 * half).deinterleave(strip.get(simd, 2 * half + 1));
                rounded[index] = round_pair(even * scale, odd * scale);
            }
        }
        let by_pair = [shuffle(shuffle(halves[0])), shuffle(shuffle(halves[1]))];
        for (values, place) in
            by_pair.as_flattened().iter().zip(pairs.as_flattened_mut().as_chunks_mut().0)
        {
            values.store_array(place);
        }
    }
    let steps = band.pairs.as_chunks::<2>().0;
    band.skipped =
        steps[..columns / 4].iter().take_while(|&&step| step == [[0; HEIGHT]; 2]).count();
    let mut own_terms = i32x4::splat(simd, 0);
    for [first, second] in steps {
        let [first, second]: [i16x8<S>; 2] = [
            i32x4::load_array_ref(simd, first).bitcast(),
            i32x4::load_array_ref(simd, second).bitcast(),
        ];
        own_terms += first.pairwise_dot_product(second);
    }
    Band { own_terms: own_terms.into(), ..band }
}

/// Two rows of one vector's columns, with a 32-bit word for each column.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Pairs([i32; LANES]);

impl Pairs {
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S) -> i16x32<S> {
        i32x16::load_array_ref(simd, &self.0).bitcast()
    }
}

#[simd]
fn multiply<S: Simd>(simd: S, blocks: &[Vec<Band>], right: ArrayView2<f32>, tile: &mut Tile) {
    let mut rows = vec![Strip::ZERO; right.nrows().next_multiple_of(2)];
    for span in spans(right.nrows(), WIDTH) {
        read(simd, &right, span.start, tile.region.columns.clone(), u64::MAX, &mut rows[span]);
    }
    let mut squares = Strip::ZERO;
    for row in &rows {
        for vector in 0..WIDTH / LANES {
            let values = row.get(simd, vector);
            squares.set(vector, values.mul_add(values, squares.get(simd, vector)));
        }
    }
    let units = Strip(squares.0.map(unit));
    // A register that holds a whole vector leaves room for the sums of a whole strip.
    if holds_a_vector(simd) {
        multiply_panel::<_, { WIDTH / LANES }>(simd, blocks, &rows, &units, 0, &mut tile.strips);
    } else {
        for first in 0..tile.region.vectors() {
            multiply_panel::<_, 1>(simd, blocks, &rows, &units, first, &mut tile.strips);
        }
    }
}

/// Rounds `VECTORS` of the right operand's `rows` from `first`, and computes those of the product.
#[inline(always)]
fn multiply_panel<S: Simd, const VECTORS: usize>(
    simd: S,
    blocks: &[Vec<Band>],
    rows: &[Strip],
    units: &Strip,
    first: usize,
    strips: &mut [Strip],
) {
    let mut panel = vec![[Pairs([0; LANES]); VECTORS]; rows.len().next_multiple_of(4) / 2];
    for index in 0..VECTORS {
        let scale = units.get(simd, first + index).recip();
        for (pairs, rows) in panel.iter_mut().zip(rows.as_chunks::<2>().0) {
            let (even, odd) = (rows[0].get(simd, first + index), rows[1].get(simd, first + index));
            round_pair(even * scale, odd * scale).store_array(&mut pairs[index].0);
        }
    }
    let steps = panel.as_chunks::<2>().0;
    // Each column's sum of −b₀b₁, from each step to the last.
    let mut own_terms = vec![[i32x16::splat(simd, 0); VECTORS]; steps.len() + 1];
    for (step, [first, second]) in steps.iter().enumerate().rev() {
        for index in 0..VECTORS {
            own_terms[step][index] = own_terms[step + 1][index]
                - first[index].get(simd).pairwise_dot_product(second[index].get(simd));
        }
    }
    let bands = strips.chunks_mut(ROW_STEP).flat_map(|block| block.chunks_mut(HEIGHT));
    for (band, strips) in blocks.iter().flatten().zip(bands) {
        let mut sums = [own_terms[band.skipped]; HEIGHT];
        for ([a0, a1], [b0, b1]) in
            band.pairs.as_chunks::<2>().0[band.skipped..].iter().zip(&steps[band.skipped..])
        {
            for (row, sums) in sums.iter_mut().enumerate() {
                let (a0, a1): (i16x32<S>, i16x32<S>) = (
                    i32x16::splat(simd, a0[row]).bitcast(),
                    i32x16::splat(simd, a1[row]).bitcast(),
                );
                for (index, sum) in sums.iter_mut().enumerate() {
                    *sum +=
                        (a0 + b1[index].get(simd)).pairwise_dot_product(a1 + b0[index].get(simd));
                }
            }
        }
        for (row, (strip, sums)) in strips.iter_mut().zip(sums).enumerate() {
            for (vector, sum) in (first..).zip(sums) {
                let product: f32x16<S> = (sum - band.own_terms[row]).to_float();
                strip.set(vector, product * units.get(simd, vector) * band.units[row]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::{Distribution, instruction_sets, tile};
    use crate::rng::Key;
    use crate::testing::assert_close;

    #[test]
    fn a_triangular_product_matches_floats() {
        for isa in instruction_sets() {
            for [rows, depth, columns] in [[1, 3, 2], [131, 150, 70]] {
                let mut left = Distribution::Normal.draw(isa, Key::new(1), [rows, depth]);
                left.indexed_iter_mut()
                    .for_each(|((row, at), value)| *value *= f32::from(at >= row));
                let right = Distribution::Normal.draw(isa, Key::new(2), [depth, columns]);
                let coarse = Coarse::new(isa, left.as_slice().unwrap(), depth);
                let multiply = |region| coarse.multiply(isa, right.view(), region);
                let ours = tile::assemble(isa, [rows, columns], depth, multiply);
                assert_close(ours.as_slice().unwrap(), left.dot(&right).as_slice().unwrap(), 1e-3);
            }
        }
    }
}
