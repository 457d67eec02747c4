//! One layer's response to the other.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2};

use super::coarse::Coarse;
use super::draw::draw_tile;
use super::lookup::{Lookups, Right};
use super::tile::{self, Region, Strip, Tile, WIDTH, share};
use super::{BitMatrix, Isa, Levels, activation};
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
    /// The target layer's means, given each row of `states`.
    pub fn means(&self, states: &BitMatrix) -> Array2<f32> {
        let (fields, (sources, targets)) = (self.fields(states), self.weight.dim());
        tile::assemble([states.rows(), targets], sources + Levels::COST, |region| {
            let mut tile = fields(region);
            dispatch!(self.isa, simd => activation::means(simd, self.target, &mut tile));
            tile
        })
    }

    /// A draw of the target layer, given each row of `states`.
    pub fn draw(&self, states: &BitMatrix, key: Key) -> BitMatrix {
        self.draw_from_fields(states.rows(), key, self.fields(states))
    }

    /// The same, given `rows` rows of `mean + z × root`, where z is standard normal and named by `noise`.
    pub fn draw_from_gaussian(
        &self,
        mean: &[f32],
        root: &[f32],
        rows: usize,
        [noise, key]: [Key; 2],
    ) -> BitMatrix {
        let (isa, (sources, targets)) = (self.isa, self.weight.dim());
        let rank = root.len() / sources;
        let root = Coarse::new(isa, root, sources);
        let mixing = tile::assemble([rank, targets], sources, |region| {
            root.multiply(isa, self.weight, region)
        });

        let shift: Vec<_> =
            mean.iter().zip(self.source_offset).map(|(mean, offset)| mean - offset).collect();
        let noise = Coarse::noise(isa, noise, rows, rank);
        self.draw_from_fields(rows, key, |region| {
            let centre = dispatch!(isa, simd => row_product(simd, &shift, self.weight, region.columns.clone()));
            let mut tile = noise.multiply(isa, mixing.view(), region);
            self.complete(1.0, centre, &mut tile);
            tile
        })
    }

    fn draw_from_fields(
        &self,
        rows: usize,
        key: Key,
        fields: impl Fn(Region) -> Tile + Send + Sync,
    ) -> BitMatrix {
        let (sources, targets) = self.weight.dim();
        let drawn = share(
            tile::regions(rows, targets),
            rows * targets * (sources + Levels::COST),
            |region| {
                let tile = fields(region);
                (dispatch!(self.isa, simd => draw_tile(simd, self.target, key, &tile)), tile.region)
            },
        );
        let across = targets.div_ceil(WIDTH);
        let mut words = vec![0; rows * across];
        for (column, region) in drawn {
            for (row, word) in region.rows.zip(column) {
                words[row * across + region.columns.start / WIDTH] = word;
            }
        }
        BitMatrix::from_words(targets, words)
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
