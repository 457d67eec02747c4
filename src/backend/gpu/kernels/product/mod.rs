//! Products of matrices, finished with the bias, activation and random draw before they are stored.
//!
//! A first launch cuts both operands into [`panels`]. A second multiplies those, on [`tensor_cores`] if
//! the device has them and otherwise on its plain [`threads`].

pub mod panels;
pub mod tensor_cores;
pub mod threads;

use cubecl::prelude::*;

use super::Matrices;
use super::random::Address;
use super::units::{self, Layer};

/// What becomes of each value of a product. It is no compile-time choice, since each kernel that is
/// compiled delays the start.
#[derive(Clone, Copy)]
pub enum Finish {
    Nothing,
    /// The target layer's bias is added, here and below.
    Field,
    Mean,
    Draw,
}

#[derive(CubeLaunch, CubeType)]
pub struct Ending {
    pub finish: u32,
    pub target: Layer,
    pub beta: f32,
    pub key: Address,
}

#[cube]
impl Ending {
    /// Finishes a value and stores it, unless its place is past the edge.
    fn store(&self, sum: f32, repeat: usize, row: usize, column: usize, out: &mut Matrices<f32>) {
        if row < out.rows && column < out.columns {
            let mut value = sum;
            if self.finish != comptime!(Finish::Nothing as u32) {
                value += self.target.bias.at(repeat, 0, column);
            }
            if self.finish == comptime!(Finish::Mean as u32) {
                value = units::mean(&self.target, value, repeat, column);
            } else if self.finish == comptime!(Finish::Draw as u32) {
                value = units::draw(&self.target, value, self.beta, &self.key, repeat, row, column);
            }
            out.values[(repeat * out.rows + row) * out.columns + column] = value;
        }
    }
}

#[cube]
fn centred(
    matrix: &Matrices<f32>,
    offsets: &Matrices<f32>,
    repeat: usize,
    row: usize,
    column: usize,
    #[comptime] is_centred: bool,
) -> f32 {
    let mut value = matrix.at(repeat, row, column);
    if is_centred {
        value -= offsets.at(repeat, row, column);
    }
    value
}

/// This cube's repeat, and the first row and column of its tile. Neighbouring cubes go along the shorter
/// side, so that together they read the least.
#[cube]
fn corner(
    out: &Matrices<f32>,
    #[comptime] height: usize,
    #[comptime] width: usize,
) -> (usize, usize, usize) {
    let (down, across) = (out.rows.div_ceil(height), out.columns.div_ceil(width));
    let tile = CUBE_POS % (down * across);
    let y = select(down < across, tile % down, tile / across);
    let x = select(down < across, tile / down, tile % across);
    (CUBE_POS / (down * across), y * height, x * width)
}

/// `(left − offsets) × rightᵀ`, a thread to a value, for an inner dimension too short to repay panels.
#[cube(launch)]
pub fn multiply_shallow(
    left: &Matrices<f32>,
    offsets: &Matrices<f32>,
    right: &Matrices<f32>,
    ending: &Ending,
    out: &mut Matrices<f32>,
    #[comptime] is_centred: bool,
) {
    if ABSOLUTE_POS < out.size() {
        let (repeat, row, column) = out.unravel(ABSOLUTE_POS);
        let mut sum = 0.0f32;
        for step in 0..left.columns {
            sum += centred(left, offsets, repeat, row, step, is_centred)
                * right.at(repeat, column, step);
        }
        ending.store(sum, repeat, row, column, out);
    }
}
