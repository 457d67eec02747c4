//! Products of states with a matrix of floats, a tile at a time.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArcArray2;

use super::blocks::Right;
use super::lookup::{Lookups, Precision};
use super::tile::{LANES, Strip, Tile, WIDTH, spans};
use super::{Isa, Matrix, dense};

/// A left operand, ready to multiply any number of tiles.
pub enum Left {
    Bits(Lookups),
    /// In row-major order.
    Reals(ArcArray2<f32>),
}

impl Left {
    pub fn new(isa: Isa, matrix: &Matrix, precision: Precision) -> Self {
        match matrix {
            Matrix::Bits(bits) => Self::Bits(Lookups::new(isa, bits, precision)),
            Matrix::Reals(values) => Self::Reals(values.clone()),
        }
    }

    /// Adds its part of `self × right` to a tile, and gives the same columns of the single row
    /// `extra × right`, where `extra` is empty or has a value for each row of `right`.
    pub fn multiply(&self, isa: Isa, extra: &[f32], right: Right, tile: &mut Tile) -> Strip {
        let mut extra_product = Strip::ZERO;
        right.with_blocks(isa, tile.region.columns.clone(), |blocks| {
            for (word, span) in spans(self.depth(), WIDTH).enumerate() {
                if let Some(extra) =
                    extra.get(span.clone()).filter(|extra| extra.iter().any(|&x| x != 0.0))
                {
                    let rows = blocks.floats(word, u64::MAX);
                    dispatch!(isa, simd => add_row(simd, extra, rows, &mut extra_product));
                }
                match self {
                    Self::Bits(bits) => bits.add(isa, word, blocks, tile),
                    Self::Reals(values) => {
                        let rows = &blocks.floats(word, u64::MAX)[..span.len()];
                        dispatch!(isa, simd => dense::add(simd, values, span.start, rows, tile));
                    }
                }
            }
        });
        extra_product
    }

    fn depth(&self) -> usize {
        match self {
            Self::Bits(bits) => bits.columns,
            Self::Reals(values) => values.ncols(),
        }
    }
}

/// Adds the product of a single row with `rows`.
#[simd]
pub fn add_row<S: Simd>(simd: S, row: &[f32], rows: &[Strip], total: &mut Strip) {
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
