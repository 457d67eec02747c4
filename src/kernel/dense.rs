//! Products whose left operand is real numbers.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::reading::read;
use super::tile::{LANES, Strip, Tile, WIDTH, spans};
use super::{Isa, share};

/// Rows of the product that stay in registers together.
const HEIGHT: usize = 6;

/// A left operand, ready to multiply any number of tiles.
pub struct Dense {
    /// For each 64 columns, a strip for each row, and then spare ones to fill any last band.
    panels: Vec<Vec<Strip>>,
    pub columns: usize,
}

impl Dense {
    /// Copies a matrix of any layout.
    pub fn new(isa: Isa, values: ArrayView2<f32>) -> Self {
        let (rows, columns) = values.dim();
        let panels = share(spans(columns, WIDTH).collect(), 8 * values.len(), |columns| {
            let mut panel = vec![Strip::ZERO; rows + HEIGHT];
            for rows in spans(rows, WIDTH) {
                let (first, strips) = (rows.start, &mut panel[rows]);
                dispatch!(isa, simd => read(simd, &values, first, columns.clone(), u64::MAX, strips));
            }
            panel
        });
        Self { panels, columns }
    }

    /// Adds the product of one panel with those `rows` of the right operand.
    pub fn add(&self, isa: Isa, panel: usize, rows: &[Strip], tile: &mut Tile) {
        let factors = &self.panels[panel][tile.region.rows.start..];
        dispatch!(isa, simd => add(simd, factors, rows, tile));
    }
}

#[simd]
fn add<S: Simd>(simd: S, factors: &[Strip], rows: &[Strip], tile: &mut Tile) {
    let vectors = tile.region.vectors();
    for (factors, strips) in factors.as_chunks().0.iter().zip(tile.strips.chunks_mut(HEIGHT)) {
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
