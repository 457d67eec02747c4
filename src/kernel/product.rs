//! Products of states with a matrix of floats, a tile at a time.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::lookup::Lookups;
use super::tile::{self, LANES, Region, Strip, Tile, WIDTH, spans};
use super::{Isa, Matrix};

/// Rows of a dense product that stay in registers together.
const HEIGHT: usize = 6;

/// A left operand, ready to multiply any number of tiles.
pub enum Left<'a> {
    Bits(Lookups),
    /// In any layout.
    Reals(ArrayView2<'a, f32>),
}

/// The right operand of a product.
pub trait Right {
    /// Copies up to 64 rows of the given columns, starting from `first`, a multiple of 64.
    fn read<S: Simd>(&self, simd: S, first: usize, columns: Range<usize>, strips: &mut [Strip]);
}

impl Right for ArrayView2<'_, f32> {
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, first: usize, columns: Range<usize>, strips: &mut [Strip]) {
        tile::read(simd, self.view(), first, columns, strips);
    }
}

impl<'a> Left<'a> {
    pub fn new(isa: Isa, matrix: &'a Matrix) -> Self {
        match matrix {
            Matrix::Bits(bits) => Self::Bits(Lookups::new(isa, bits)),
            Matrix::Reals(values) => Self::Reals(values.view()),
        }
    }

    /// One tile of `self × right`, and the same columns of the single row `extra × right`.
    pub fn multiply(
        &self,
        isa: Isa,
        extra: &[f32],
        right: &impl Right,
        region: Region,
    ) -> (Tile, Strip) {
        let (mut tile, mut extra_product) = (Tile::zeros(region), Strip::ZERO);
        let (mut rows, mut table) = ([Strip::ZERO; WIDTH], None);
        for span in spans(extra.len(), WIDTH) {
            dispatch!(isa, simd => {
                right.read(simd, span.start, tile.region.columns.clone(), &mut rows[..span.len()]);
                let mut sum = Strip::ZERO;
                if extra[span.clone()].iter().any(|&weight| weight != 0.0) {
                    for (row, &weight) in rows.iter().zip(&extra[span.clone()]) {
                        sum.add_scaled(simd, weight, row);
                    }
                }
                extra_product.add_scaled(simd, 1.0, &sum);
            });
            match self {
                Self::Bits(bits) => bits.add(isa, span.start / WIDTH, &rows, &mut table, &mut tile),
                Self::Reals(values) => {
                    dispatch!(isa, simd => add_dense(simd, values.view(), span, &rows, &mut tile));
                }
            }
        }
        (tile, extra_product)
    }
}

/// Adds the product of the columns `span` of `left` with as many `rows`.
#[simd]
fn add_dense<S: Simd>(
    simd: S,
    left: ArrayView2<f32>,
    span: Range<usize>,
    rows: &[Strip],
    tile: &mut Tile,
) {
    let (mut factors, rows) = ([Strip::ZERO; 4 * HEIGHT], &rows[..span.len()]);
    let (firsts, vectors) = (tile.region.rows.clone().step_by(4 * HEIGHT), tile.region.vectors());
    for (first, strips) in firsts.zip(tile.strips.chunks_mut(4 * HEIGHT)) {
        tile::read(simd, left, first, span.clone(), &mut factors[..strips.len()]);
        for (factors, strips) in factors.as_chunks().0.iter().zip(strips.chunks_mut(HEIGHT)) {
            // A register that holds a whole vector leaves room for the sums of a whole strip.
            if S::f32s::LEN == LANES && vectors > 2 {
                add_band::<_, { WIDTH / LANES }>(simd, factors, rows, 0, strips);
            } else {
                for vector in 0..vectors {
                    add_band::<_, 1>(simd, factors, rows, vector, strips);
                }
            }
        }
    }
}

#[inline(always)]
fn add_band<S: Simd, const VECTORS: usize>(
    simd: S,
    factors: &[Strip; HEIGHT],
    rows: &[Strip],
    first: usize,
    strips: &mut [Strip],
) {
    let mut sums = [[f32x16::splat(simd, 0.0); VECTORS]; HEIGHT];
    let first = first.min(WIDTH / LANES - VECTORS);
    for (step, row) in (0..WIDTH).zip(rows) {
        for (sums, factors) in sums.iter_mut().zip(factors) {
            for (vector, sum) in (first..).zip(sums) {
                *sum = row.get(simd, vector).mul_add(factors.0[step], *sum);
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
