//! Products whose left operand is real numbers.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArcArray2, Array2, ArrayView2};

use super::Isa;
use super::reading::cut;
use super::tile::{self, LANES, Strip, Tile, WIDTH, holds_a_vector};

/// Rows of the product that stay in registers together.
const HEIGHT: usize = 6;

/// The transpose of a row-major matrix, in that order too.
pub fn transposed(isa: Isa, values: ArrayView2<f32>) -> Array2<f32> {
    let turned = values.reversed_axes();
    tile::assemble(isa, turned.dim().into(), 8, |region| cut(isa, &turned, region))
}

/// Adds the product of a row-major `left`'s columns from `first` with as many `rows`.
#[simd]
pub fn add<S: Simd>(simd: S, left: &ArcArray2<f32>, first: usize, rows: &[Strip], tile: &mut Tile) {
    let (values, width) = (left.as_slice().expect("row-major"), left.ncols());
    let (own, vectors) = (tile.region.rows.clone(), tile.region.vectors());
    for (top, strips) in own.clone().step_by(HEIGHT).zip(tile.strips.chunks_mut(HEIGHT)) {
        // A short band repeats its last row.
        let mut factors = [&values[..0]; HEIGHT];
        for (row, factors) in (top..).zip(&mut factors) {
            *factors = &values[row.min(own.end - 1) * width + first..][..rows.len()];
        }
        // A register that holds a whole vector leaves room for the sums of a whole strip.
        if holds_a_vector(simd) && vectors > 2 {
            add_band::<_, { WIDTH / LANES }>(simd, factors, rows, 0, strips);
        } else {
            for vector in 0..vectors {
                add_band::<_, 1>(simd, factors, rows, vector, strips);
            }
        }
    }
}

#[inline(always)]
fn add_band<S: Simd, const VECTORS: usize>(
    simd: S,
    factors: [&[f32]; HEIGHT],
    rows: &[Strip],
    first: usize,
    strips: &mut [Strip],
) {
    let mut sums = [[f32x16::splat(simd, 0.0); VECTORS]; HEIGHT];
    let first = first.min(WIDTH / LANES - VECTORS);
    for (step, row) in rows.iter().enumerate() {
        for (sums, factors) in sums.iter_mut().zip(factors) {
            for (vector, sum) in (first..).zip(sums) {
                *sum = row.get(simd, vector).mul_add(factors[step], *sum);
            }
        }
    }
    for (row, sums) in sums.into_iter().enumerate() {
        let Some(strip) = strips.get_mut(row) else { break };
        for (vector, sum) in (first..).zip(sums) {
            strip.set(vector, strip.get(simd, vector) + sum);
        }
    }
}
