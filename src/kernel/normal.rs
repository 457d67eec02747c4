//! What Gaussian units do with their fields x: each is normal, with mean x / p and variance 1 / p.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::Distribution;
use super::random::Uniforms;
use super::tile::{LANES, Strip, Tile, WIDTH};
use crate::rng::Key;

/// A function of each precision in a tile's columns, and zero past the last.
#[inline(always)]
fn by_column(tile: &Tile, precision: &[f32], value: impl Fn(f32) -> f32) -> Strip {
    let mut strip = Strip::ZERO;
    for (place, &precision) in strip.0.iter_mut().zip(&precision[tile.region.columns.clone()]) {
        *place = value(precision);
    }
    strip
}

/// Replaces a tile of fields by the units' means.
#[simd]
pub fn means<S: Simd>(simd: S, precision: &[f32], tile: &mut Tile) {
    let variance = by_column(tile, precision, f32::recip);
    for strip in &mut tile.strips {
        for vector in 0..tile.region.vectors() {
            strip.set(vector, strip.get(simd, vector) * variance.get(simd, vector));
        }
    }
}

/// Replaces a tile of fields by a draw with the energy times β.
#[simd]
pub fn draw<S: Simd>(simd: S, precision: &[f32], beta: f32, key: Key, tile: &mut Tile) {
    means(simd, precision, tile);
    let spread = by_column(tile, precision, |precision| (beta * precision).sqrt().recip());
    let (region, mut noise) = (&tile.region, Vec::new());
    let (uniforms, width) =
        (Uniforms { key, band: region.columns.start / WIDTH }, region.columns.len());
    Distribution::Normal.band(simd, uniforms, region.rows.clone(), width, &mut noise);
    noise.push([0.0; LANES]);
    for (row, strip) in tile.strips.iter_mut().enumerate() {
        for vector in 0..region.vectors() {
            let noise = &noise.as_flattened()[row * width + vector * LANES..][..LANES];
            let drawn = f32x16::from_slice(simd, noise)
                .mul_add(spread.get(simd, vector), strip.get(simd, vector));
            strip.set(vector, drawn);
        }
    }
}

/// Σ x² / 2p over each row of a tile of fields.
#[simd]
pub fn half_squares<S: Simd>(simd: S, precision: &[f32], tile: &Tile) -> Vec<f32> {
    let scale = by_column(tile, precision, |precision| 0.5 / precision);
    let mut sums = Vec::with_capacity(tile.strips.len());
    for strip in &tile.strips {
        let mut sum = f32x16::splat(simd, 0.0);
        for vector in 0..tile.region.vectors() {
            let fields = strip.get(simd, vector);
            sum = (fields * scale.get(simd, vector)).mul_add(fields, sum);
        }
        sums.push(sum.reduce_sum());
    }
    sums
}
