//! The draws of [`Key`](crate::rng::Key), at the addresses that the CPU's kernels give them.

use cubecl::prelude::*;

use super::{size, unravel};
use crate::kernel::{COINS_IN_A_DRAW, QUANTILE};
use crate::rng::{INCREMENTS, MULTIPLIERS};

/// A key, and the number of the first repeat.
#[derive(CubeLaunch, CubeType)]
pub struct Address {
    pub low: u32,
    pub high: u32,
    pub tag: u32,
    pub repeat: u32,
}

/// The coarse or the fine 16 bits of a draw, in a matrix with this many columns.
#[cube]
fn half(key: &Address, repeat: usize, row: usize, column: usize, columns: usize, fine: u32) -> u32 {
    let band = column / 64;
    let place = (row * (columns - 64 * band).min(64) + column % 64) as u32;
    let mut a = place / 128 * 16 + place % 16;
    let mut b = 2 * band as u32 + fine;
    let mut c = key.tag;
    let mut d = key.repeat + repeat as u32;
    let mut low = key.low;
    let mut high = key.high;
    let (first, second) = (comptime!(MULTIPLIERS[0]), comptime!(MULTIPLIERS[1]));
    #[unroll]
    for _ in 0..7usize {
        let (next_a, next_c) = (c.mul_hi(second) ^ b ^ low, a.mul_hi(first) ^ d ^ high);
        b = c * second;
        d = a * first;
        a = next_a;
        c = next_c;
        low += comptime!(INCREMENTS[0]);
        high += comptime!(INCREMENTS[1]);
    }
    let word =
        select(place & 64 == 0, select(place & 32 == 0, a, b), select(place & 32 == 0, c, d));
    (word >> (place & 16)) & 0xFFFF
}

#[cube]
fn joined(coarse: u32, fine: u32) -> f32 {
    ((coarse << 8) | (fine >> 8) | 1) as f32 / 16_777_216.0
}

#[cube]
pub fn uniform(key: &Address, repeat: usize, row: usize, column: usize, columns: usize) -> f32 {
    joined(half(key, repeat, row, column, columns, 0), half(key, repeat, row, column, columns, 1))
}

/// Whether that draw is below `chance`, which its coarse half nearly always decides.
#[cube]
pub fn is_below(
    chance: f32,
    key: &Address,
    repeat: usize,
    row: usize,
    column: usize,
    columns: usize,
) -> bool {
    let coarse = half(key, repeat, row, column, columns, 0);
    let mut fine = 0u32;
    if coarse == (chance * 65_536.0) as u32 {
        fine = half(key, repeat, row, column, columns, 1);
    }
    joined(coarse, fine) < chance
}

/// The standard normal draw that a uniform one stands for.
#[cube]
#[allow(clippy::needless_range_loop, reason = "a kernel unrolls only ranges")]
pub fn normal(uniform: f32) -> f32 {
    let tail = uniform.min(1.0 - uniform);
    let x = (tail.ln() * comptime!(-std::f32::consts::LOG2_E)).sqrt() - 3.0;
    let mut size = 0.0f32;
    #[unroll]
    for power in 0..comptime!(QUANTILE.len()) {
        size = size * x + comptime!(QUANTILE[power]);
    }
    select(uniform < 0.5, -size.abs(), size.abs())
}

#[cube(launch)]
pub fn fill(key: &Address, out: &mut Tensor<f32>, #[comptime] is_normal: bool) {
    if ABSOLUTE_POS < size(out) {
        let (repeat, row, column) = unravel(out, ABSOLUTE_POS);
        let draw = uniform(key, repeat, row, column, out.shape(2));
        out[ABSOLUTE_POS] = if is_normal { normal(draw) } else { draw };
    }
}

#[cube(launch)]
pub fn toss(key: &Address, out: &mut Tensor<f32>) {
    if ABSOLUTE_POS < size(out) {
        let (repeat, row, column) = unravel(out, ABSOLUTE_POS);
        let draws = out.shape(2) / COINS_IN_A_DRAW;
        let coarse = half(key, repeat, row, column / COINS_IN_A_DRAW, draws, 0);
        out[ABSOLUTE_POS] = ((coarse >> (column % COINS_IN_A_DRAW) as u32) & 1) as f32;
    }
}
