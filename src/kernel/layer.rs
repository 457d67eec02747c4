//! One layer's response to the other.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2};

use super::coarse::Coarse;
use super::lookup::{Lookups, Right};
use super::tile::{self, Region, Strip, Tile};
use super::{BitMatrix, Isa, Levels, Response};
use crate::rng::Key;

/// The fields `(states − source_offset) × weight + target_bias` of a single model.
#[derive(Clone, Copy)]
pub struct Projection<'a> {
    pub isa: Isa,
    /// `[source, target]`, in any layout.
    pub weight: ArrayView2<'a, f32>,
    pub source_offset: &'a [f32],
    pub target_bias: &'a [f32],
    pub source: Levels,
    pub target: Levels,
}

impl Right for ArrayView2<'_, f32> {
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, first: usize, columns: Range<usize>, strips: &mut [Strip]) {
        tile::read(simd, self.view(), first, columns, strips);
    }
}

impl Projection<'_> {
    /// The target layer's response to each row of `states`.
    pub fn respond(&self, states: &BitMatrix, response: Response) -> Array2<f32> {
        let (fields, (sources, targets)) = (self.fields(states), self.weight.dim());
        tile::assemble([states.rows(), targets], sources + Response::COST, |region| {
            let mut tile = fields(region);
            response.apply(self.isa, self.target, &mut tile);
            tile
        })
    }

    /// The response to `rows` rows of `mean + z × root`, where z is standard normal and named by `key`.
    pub fn respond_to_gaussian(
        &self,
        mean: &[f32],
        root: &[f32],
        rows: usize,
        key: Key,
        response: Response,
    ) -> Array2<f32> {
        let (isa, (sources, targets)) = (self.isa, self.weight.dim());
        let rank = root.len() / sources;
        let root = Coarse::new(isa, root, sources);
        let mixing = tile::assemble([rank, targets], sources, |region| {
            root.multiply(isa, self.weight, region)
        });

        let shift: Vec<_> =
            mean.iter().zip(self.source_offset).map(|(mean, offset)| mean - offset).collect();
        let noise = Coarse::noise(isa, key, rows, rank);
        tile::assemble([rows, targets], rank + Response::COST, |region| {
            let centre = dispatch!(isa, simd => row_product(simd, &shift, self.weight, region.columns.clone()));
            let mut tile = noise.multiply(isa, mixing.view(), region);
            self.complete(1.0, centre, &mut tile);
            response.apply(isa, self.target, &mut tile);
            tile
        })
    }

    /// What a source unit that is off differs from its offset by.
    pub(super) fn shift(&self) -> Vec<f32> {
        self.source_offset.iter().map(|offset| self.source.off - offset).collect()
    }

    /// A function from a region to the fields there.
    pub(super) fn fields(&self, states: &BitMatrix) -> impl Fn(Region) -> Tile + Send + Sync {
        let (lookups, shift) = (Lookups::new(self.isa, states), self.shift());
        move |region| {
            let (mut tile, all_off) = lookups.multiply(self.isa, &shift, &self.weight, region);
            self.complete(self.source.span(), all_off, &mut tile);
            tile
        }
    }

    /// Scales a tile of products and adds a row and the bias.
    fn complete(&self, scale: f32, mut row: Strip, tile: &mut Tile) {
        let bias = Strip::padded(&self.target_bias[tile.region.columns.clone()]);
        dispatch!(self.isa, simd => {
            row.add_scaled(simd, 1.0, &bias);
            for strip in &mut tile.strips {
                let product = std::mem::replace(strip, row);
                strip.add_scaled(simd, scale, &product);
            }
        });
    }
}

#[simd]
fn row_product<S: Simd>(
    simd: S,
    row: &[f32],
    matrix: ArrayView2<f32>,
    columns: Range<usize>,
) -> Strip {
    let (mut sum, mut strip) = (Strip::ZERO, [Strip::ZERO]);
    for (index, &weight) in row.iter().enumerate().filter(|(_, weight)| **weight != 0.0) {
        tile::read(simd, matrix, index, columns.clone(), &mut strip);
        sum.add_scaled(simd, weight, &strip[0]);
    }
    sum
}
