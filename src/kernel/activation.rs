//! What two-valued units do with their fields.

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::math;
use super::random::Uniforms;
use super::tile::{LANES, Strip, Tile, Vector, WIDTH};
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
    /// What it costs to apply one unit's activation, in multiply-adds.
    pub(super) const COST: usize = 64;

    pub fn span(self) -> f32 {
        self.on - self.off
    }

    #[inline(always)]
    pub(super) fn mean<S: Simd>(self, fields: f32x16<S>) -> f32x16<S> {
        (math::exp(fields * -self.span()) + 1.0).recip().mul_add(self.span(), self.off)
    }

    /// A bit for each unit that these uniform draws turn on.
    #[inline(always)]
    pub(super) fn draw<S: Simd>(self, fields: f32x16<S>, uniforms: f32x16<S>) -> u64 {
        // u < 1 / (1 + odds against), without the division.
        uniforms.mul_add(math::exp(fields * -self.span()), uniforms).simd_lt(1.0).to_bitmask()
    }
}

/// Sums `offset·x − Γ(x)` over the fields x of up to 64 units.
pub struct Marginal {
    levels: Levels,
    /// `offset − off`, and zero past the last unit.
    pull: Strip,
    /// One for each unit, and zero past the last.
    inside: Strip,
}

impl Marginal {
    pub fn new(levels: Levels, offsets: &[f32]) -> Self {
        let (mut pull, mut inside) = (Strip::ZERO, Strip::ZERO);
        for ((pull, inside), offset) in pull.0.iter_mut().zip(&mut inside.0).zip(offsets) {
            (*pull, *inside) = (offset - levels.off, 1.0);
        }
        Self { levels, pull, inside }
    }

    /// Replaces each field of a row by its term's slope. The terms sum to `linear − ln product` over the
    /// lanes of the returned pair, since softplus y = max(y, 0) + ln(1 + e^−|y|) and one logarithm serves all.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, row: &mut [Vector]) -> [f32x16<S>; 2] {
        let (zero, one, span) =
            (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0), self.levels.span());
        let (mut linear, mut product) = (zero, one);
        for (index, vector) in row.iter_mut().enumerate() {
            let (pull, inside) = (self.pull.get(simd, index), self.inside.get(simd, index));
            let fields = f32x16::load_array_ref(simd, vector);
            let log_odds = fields * span;
            let tail = math::exp_of_negative(log_odds.copysign(-1.0));
            let on = log_odds.simd_ge(zero).select(one, tail) / (tail + one);
            linear = pull.mul_sub(fields, log_odds.max(zero)).mul_add(inside, linear);
            product *= tail.mul_add(inside, one);
            on.mul_add(-span, pull).store_array(vector);
        }
        [linear, product]
    }
}

/// The word whose lowest `count` bits are set, for a count from 1 to 64.
pub fn low_bits(count: usize) -> u64 {
    u64::MAX >> (WIDTH - count)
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

/// Draws the units of a tile of fields, a word to a row.
#[simd]
pub fn draws<S: Simd>(simd: S, levels: Levels, key: Key, tile: &Tile) -> Vec<u64> {
    let (Tile { region, strips }, uniforms) = (tile, Uniforms::new(simd, key));
    let mut words = vec![0; strips.len()];
    for ((quad, strips), words) in
        (region.rows.start / 4..).zip(strips.chunks(4)).zip(words.chunks_mut(4))
    {
        for vector in 0..region.vectors() {
            let uniforms = uniforms.get(0, quad, region.columns.start + vector * LANES);
            for ((word, strip), uniforms) in words.iter_mut().zip(strips).zip(uniforms) {
                *word |= levels.draw(strip.get(simd, vector), uniforms) << (vector * LANES);
            }
        }
    }
    words.iter_mut().for_each(|word| *word &= low_bits(region.columns.len()));
    words
}

/// Applies [`Marginal`] to each row of a tile of fields, and gives the sums.
#[simd]
pub fn marginalise<S: Simd>(simd: S, marginal: &Marginal, tile: &mut Tile) -> Vec<f32> {
    let (mut sums, mut products) = (Vec::new(), Vec::new());
    for strip in &mut tile.strips {
        let [linear, product] =
            marginal.apply(simd, &mut strip.0.as_chunks_mut().0[..tile.region.vectors()]);
        sums.push(linear.reduce_sum());
        products.push(product.reduce_product());
    }
    math::subtract_logs(simd, &mut sums, &products);
    sums
}
