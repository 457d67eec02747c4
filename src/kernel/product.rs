//! Products of states with a matrix of floats, a tile at a time.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::lookup::Lookups;
use super::reading::read;
use super::tile::{Block, LANES, Strip, Tile, WIDTH, spans};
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
#[derive(Clone, Copy)]
pub enum Right<'a, 'b> {
    /// In any layout.
    Matrix(&'a ArrayView2<'b, f32>),
    /// The tiles of the product's columns, from top to bottom, each padded to whole blocks.
    Tiles(&'a [Tile]),
}

impl<'a> Left<'a> {
    pub fn new(isa: Isa, matrix: &'a Matrix) -> Self {
        match matrix {
            Matrix::Bits(bits) => Self::Bits(Lookups::new(isa, bits)),
            Matrix::Reals(values) => Self::Reals(values.view()),
        }
    }

    /// Adds its part of `self × right` to a tile, and gives the same columns of the single row
    /// `extra × right`, where `extra` is empty or has a value for each row of `right`.
    pub fn multiply(&self, isa: Isa, extra: &[f32], right: Right, tile: &mut Tile) -> Strip {
        let (mut copy, mut extra_product) = (None, Strip::ZERO);
        for (word, span) in spans(self.depth(), WIDTH).enumerate() {
            let extra = extra.get(span.clone()).filter(|extra| extra.iter().any(|&x| x != 0.0));
            let rows: &Block = match right {
                Right::Tiles(tiles) => {
                    let height = tiles[0].strips.len();
                    let strips = &tiles[span.start / height].strips[span.start % height..];
                    strips.first_chunk().expect("padded")
                }
                Right::Matrix(matrix) => {
                    let copy = copy.get_or_insert([Strip::ZERO; WIDTH]);
                    let needed = match (self, extra) {
                        (Self::Bits(bits), None) => bits.needs(word, tile),
                        _ => u64::MAX,
                    };
                    let (columns, strips) = (tile.region.columns.clone(), &mut copy[..span.len()]);
                    dispatch!(isa, simd => read(simd, matrix, span.start, columns, needed, strips));
                    copy
                }
            };
            if let Some(extra) = extra {
                dispatch!(isa, simd => add_row(simd, extra, rows, &mut extra_product));
            }
            match self {
                Self::Bits(bits) => bits.add(isa, word, rows, tile),
                Self::Reals(values) => {
                    dispatch!(isa, simd => add_dense(simd, values, span, rows, tile));
                }
            }
        }
        extra_product
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::Bits(bits) => bits.columns,
            Self::Reals(values) => values.ncols(),
        }
    }
}

/// Adds the product of a single row with `rows`.
#[simd]
pub fn add_row<S: Simd>(simd: S, row: &[f32], rows: &Block, total: &mut Strip) {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH / LANES];
    for (strip, &weight) in rows.iter().zip(row) {
        for (vector, sum) in sums.iter_mut().enumerate() {
            *sum = strip.get(simd, vector).mul_add(weight, *sum);
        }
    }
    for (vector, sum) in sums.into_iter().enumerate() {
        total.set(vector, total.get(simd, vector) + sum);
    }
}

/// Adds the product of the columns `span` of `left` with as many `rows`.
#[simd]
fn add_dense<S: Simd>(
    simd: S,
    left: &ArrayView2<f32>,
    span: Range<usize>,
    rows: &[Strip],
    tile: &mut Tile,
) {
    let (mut factors, rows) = ([Strip::ZERO; 8 * HEIGHT], &rows[..span.len()]);
    let (firsts, vectors) = (tile.region.rows.clone().step_by(8 * HEIGHT), tile.region.vectors());
    for (first, strips) in firsts.zip(tile.strips.chunks_mut(8 * HEIGHT)) {
        read(simd, left, first, span.clone(), u64::MAX, &mut factors[..strips.len()]);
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
