//! What two-valued units do with their fields.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::tile::{LANES, Strip, Tile, WIDTH};
use super::{Isa, math, random};
use crate::rng::Key;

/// The two values that a unit takes.
///
/// With `span = on − off`, a field x turns the unit on with probability σ(span·x), and the
/// log-normaliser is Γ(x) = off·x + softplus(span·x).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Levels {
    pub off: f32,
    pub on: f32,
}

impl Levels {
    pub fn span(self) -> f32 {
        self.on - self.off
    }
}

/// What to report of a layer once its fields are known.
#[derive(Clone, Copy, Debug)]
pub enum Response {
    Mean,
    Draw(Key),
}

impl Response {
    /// What one response costs, in multiply-adds.
    pub(super) const COST: usize = 64;

    pub fn skip_repeats(self, count: usize) -> Self {
        match self {
            Self::Draw(key) => Self::Draw(key.skip_repeats(count)),
            Self::Mean => Self::Mean,
        }
    }

    /// Replaces a tile of fields by the units' response to them.
    pub(super) fn apply(self, isa: Isa, levels: Levels, tile: &mut Tile) {
        match self {
            Self::Mean => dispatch!(isa, simd => mean(simd, levels, tile)),
            Self::Draw(key) => dispatch!(isa, simd => draw(simd, levels, key, tile)),
        }
    }
}

#[simd]
fn mean<S: Simd>(simd: S, levels: Levels, tile: &mut Tile) {
    for strip in &mut tile.strips {
        for vector in 0..tile.region.vectors() {
            let odds_against = math::exp(strip.get(simd, vector) * -levels.span());
            strip.set(vector, (odds_against + 1.0).recip().mul_add(levels.span(), levels.off));
        }
    }
}

#[simd]
fn draw<S: Simd>(simd: S, levels: Levels, key: Key, tile: &mut Tile) {
    let Tile { region, strips } = tile;
    let (off, on) = (f32x16::splat(simd, levels.off), f32x16::splat(simd, levels.on));
    for (quad, strips) in (region.rows.start / 4..).zip(strips.chunks_mut(4)) {
        for vector in 0..region.vectors() {
            let draws = random::uniforms(simd, key, quad, region.columns.start + vector * LANES);
            for (strip, uniform) in strips.iter_mut().zip(draws) {
                // u < 1 / (1 + odds), without the division.
                let odds_against = math::exp(strip.get(simd, vector) * -levels.span());
                strip.set(
                    vector,
                    uniform.mul_add(odds_against, uniform).simd_lt(1.0).select(on, off),
                );
            }
        }
    }
}

/// Returns each row's sum of `offset·x − Γ(x)`, and replaces each field x by that term's slope.
#[simd]
pub fn marginalise<S: Simd>(simd: S, levels: Levels, offset: &Strip, tile: &mut Tile) -> Vec<f32> {
    let inside = Strip::padded(&[1.0; WIDTH][..tile.region.columns.len()]);
    let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
    let mut sums = Vec::with_capacity(tile.strips.len());
    for strip in &mut tile.strips {
        // softplus y = max(y, 0) + ln(1 + e^−|y|), and one logarithm serves the whole strip.
        let (mut linear, mut product) = (zero, one);
        for vector in 0..tile.region.vectors() {
            let (field, inside) = (strip.get(simd, vector), inside.get(simd, vector));
            let log_odds = field * levels.span();
            let tail = math::exp(-log_odds.abs()) * inside;
            let on = log_odds.simd_ge(zero).select(one, tail) / (tail + one);
            let pull = offset.get(simd, vector) - levels.off;
            linear = pull.mul_sub(field, log_odds.max(zero)).mul_add(inside, linear);
            product = product.mul_add(tail, product);
            strip.set(vector, on.mul_add(-levels.span(), pull));
        }
        sums.push(linear.reduce_sum() - product.reduce_product().ln());
    }
    sums
}
