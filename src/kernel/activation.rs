//! What two-valued units do with their fields.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::math;
use super::tile::{Strip, Tile};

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
    /// What it costs to apply one unit's activation, in multiply-adds.
    pub(super) const COST: usize = 64;

    pub fn span(self) -> f32 {
        self.on - self.off
    }

    #[inline(always)]
    pub(super) fn mean<S: Simd>(self, fields: f32x16<S>) -> f32x16<S> {
        (math::exp(fields * -self.span()) + 1.0).recip().mul_add(self.span(), self.off)
    }
}

/// Replaces a tile of fields by the units' means.
#[simd]
pub fn means<S: Simd>(simd: S, levels: Levels, tile: &mut Tile) {
    for strip in &mut tile.strips {
        for vector in 0..tile.region.vectors() {
            strip.set(vector, levels.mean(strip.get(simd, vector)));
        }
    }
}

/// Sums `offset·x − Γ(x)` over each row of a tile of fields x, and replaces each by its term's slope.
///
/// Since softplus y = max(y, 0) + ln(1 + e^−|y|), one logarithm of a product serves a whole row.
#[simd]
pub fn marginalise<S: Simd>(simd: S, levels: Levels, offsets: &[f32], tile: &mut Tile) -> Vec<f32> {
    let (zero, one, span) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0), levels.span());
    // Both are zero past the last unit.
    let (mut pull, mut inside) = (Strip::ZERO, Strip::ZERO);
    for ((pull, inside), offset) in pull.0.iter_mut().zip(&mut inside.0).zip(offsets) {
        (*pull, *inside) = (offset - levels.off, 1.0);
    }
    let (mut sums, mut products) = (Vec::new(), Vec::new());
    for strip in &mut tile.strips {
        let (mut linear, mut product) = (zero, one);
        for vector in 0..tile.region.vectors() {
            let (pull, inside) = (pull.get(simd, vector), inside.get(simd, vector));
            let fields = strip.get(simd, vector);
            let log_odds = fields * span;
            let tail = math::exp_of_negative(log_odds.copysign(-1.0));
            let on = log_odds.simd_ge(zero).select(one, tail) / (tail + one);
            linear = pull.mul_sub(fields, log_odds.max(zero)).mul_add(inside, linear);
            product *= tail.mul_add(inside, one);
            strip.set(vector, on.mul_add(-span, pull));
        }
        sums.push(linear.reduce_sum());
        products.push(product.reduce_product());
    }
    math::subtract_logs(simd, &mut sums, &products);
    sums
}
