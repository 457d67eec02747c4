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
    /// The levels of a bit, which also leave a real number as it is.
    pub const BIT: Self = Self { off: 0.0, on: 1.0 };
    /// What it costs to apply one unit's activation, in multiply-adds.
    pub(super) const COST: usize = 64;

    pub fn span(self) -> f32 {
        self.on - self.off
    }

    /// The levels whose draws are those of these at inverse temperature β.
    pub fn tempered(self, beta: f32) -> Self {
        Self { off: self.off * beta, on: self.on * beta }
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

/// `offset − off`, and one, for each unit. Both are zero past the last.
#[inline(always)]
fn pulls(levels: Levels, offsets: &[f32]) -> (Strip, Strip) {
    let (mut pull, mut inside) = (Strip::ZERO, Strip::ZERO);
    for ((pull, inside), offset) in pull.0.iter_mut().zip(&mut inside.0).zip(offsets) {
        (*pull, *inside) = (offset - levels.off, 1.0);
    }
    (pull, inside)
}

/// Sums `offset·x − Γ(x)` over each row of a tile of fields x. Given a weight for each row, it replaces
/// each field by its term's slope times that.
///
/// Since softplus y = max(y, 0) + ln(1 + e^−|y|), one logarithm of a product serves a whole row.
#[simd]
pub fn marginalise<S: Simd>(
    simd: S,
    levels: Levels,
    offsets: &[f32],
    weights: Option<&[f32]>,
    tile: &mut Tile,
) -> Vec<f32> {
    let (zero, one, span) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0), levels.span());
    let (pull, inside) = pulls(levels, offsets);
    let [mut sums, mut products] = [(); 2].map(|()| vec![0.0; tile.strips.len()]);
    for (row, strip) in tile.strips.iter_mut().enumerate() {
        let (mut linear, mut product) = (zero, one);
        for vector in 0..tile.region.vectors() {
            let (pull, inside) = (pull.get(simd, vector), inside.get(simd, vector));
            let fields = strip.get(simd, vector);
            let log_odds = fields * span;
            let tail = math::exp_of_negative(log_odds.copysign(-1.0));
            linear = pull.mul_sub(fields, log_odds.max(zero)).mul_add(inside, linear);
            product *= tail.mul_add(inside, one);
            if let Some(weights) = weights {
                let on = log_odds.simd_ge(zero).select(one, tail) / (tail + one);
                strip.set(vector, on.mul_add(-span, pull) * weights[row]);
            }
        }
        (sums[row], products[row]) = (linear.reduce_sum(), product.reduce_product());
    }
    math::subtract_logs(simd, &mut sums, &products);
    sums
}

/// Replaces a tile of fields x by `base + to·x`, and gives how much each row's sum in [`marginalise`]
/// is lower for those than for `base + from·x`. The sums are nearly equal, so they are subtracted
/// term by term.
#[simd]
pub fn anneal<S: Simd>(
    simd: S,
    levels: Levels,
    [offsets, base]: [&[f32]; 2],
    [from, to]: [f32; 2],
    tile: &mut Tile,
) -> Vec<f64> {
    let (zero, one, span) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0), levels.span());
    let ((pull, inside), base) = (pulls(levels, offsets), Strip::padded(base));
    let mut gains = Vec::with_capacity(tile.strips.len());
    for strip in &mut tile.strips {
        let (mut linear, mut before, mut after) = (zero, one, one);
        for vector in 0..tile.region.vectors() {
            let (fields, base, inside) =
                (strip.get(simd, vector), base.get(simd, vector), inside.get(simd, vector));
            let (old, new) = (fields.mul_add(from, base), fields.mul_add(to, base));
            let rise =
                (new.max(zero) - old.max(zero)).mul_sub(span, pull.get(simd, vector) * (new - old));
            linear = rise.mul_add(inside, linear);
            before *= math::exp_of_negative(old.abs() * -span).mul_add(inside, one);
            after *= math::exp_of_negative(new.abs() * -span).mul_add(inside, one);
            strip.set(vector, new);
        }
        let ratio = f64::from(after.reduce_product()) / f64::from(before.reduce_product());
        gains.push(ratio.ln() + f64::from(linear.reduce_sum()));
    }
    gains
}
