//! Products of matrices, finished with the bias, activation and random draw before they are stored.

use cubecl::prelude::*;

use super::random::Address;
use super::units::{self, Layer};
use super::{THREADS, at, size, unravel};

/// The threads along each side of a cube.
pub const SIDE: usize = 16;
/// The steps of the inner dimension that are in shared memory together.
const DEPTH: usize = 16;

/// What becomes of each value of a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Finish {
    Nothing,
    /// The target layer's bias is added, here and below.
    Field,
    Mean,
    Draw,
}

#[cube]
fn finished(
    product: f32,
    target: &Layer,
    beta: f32,
    key: &Address,
    repeat: usize,
    row: usize,
    column: usize,
    #[comptime] finish: Finish,
) -> f32 {
    let mut value = product;
    if comptime!(finish != Finish::Nothing) {
        value += at(&target.bias, repeat, 0, column);
    }
    if comptime!(finish == Finish::Mean) {
        value = units::mean(target, value, repeat, column);
    } else if comptime!(finish == Finish::Draw) {
        value = units::draw(target, value, beta, key, repeat, row, column);
    }
    value
}

#[cube]
fn centred(
    matrix: &Tensor<f32>,
    offsets: &Tensor<f32>,
    repeat: usize,
    row: usize,
    column: usize,
    #[comptime] is_centred: bool,
) -> f32 {
    let mut value = at(matrix, repeat, row, column);
    if is_centred {
        value -= at(offsets, repeat, row, column);
    }
    value
}

/// Copies `DEPTH` columns of `tile` rows into `shared`, turned, less any offsets, and with zeros past
/// the edges. Neighbouring threads read neighbouring values, whichever way the matrix lies.
#[cube]
fn stage(
    matrix: &Tensor<f32>,
    offsets: &Tensor<f32>,
    repeat: usize,
    first_row: usize,
    first_step: usize,
    shared: &mut SharedMemory<f32>,
    #[comptime] tile: usize,
    #[comptime] is_centred: bool,
) {
    let is_row_major = matrix.stride(2) == 1;
    #[unroll]
    for turn in 0..comptime!(tile * DEPTH / THREADS) {
        let place = turn * THREADS + UNIT_POS as usize;
        let line = select(is_row_major, place / DEPTH, place % tile);
        let step = select(is_row_major, place % DEPTH, place / tile);
        let (row, column) = (first_row + line, first_step + step);
        let mut value = 0.0f32;
        if row < matrix.shape(1) && column < matrix.shape(2) {
            value = centred(matrix, offsets, repeat, row, column, is_centred);
        }
        // An odd stride spreads a turned write over the banks.
        shared[step * comptime!(tile + 1) + line] = value;
    }
}

/// `(left − offsets) × rightᵀ`, where a cube has a square tile and each thread `each × each` values of
/// it. Every value is summed in the same order, whatever the size of the tile.
#[cube(launch)]
pub fn multiply(
    left: &Tensor<f32>,
    offsets: &Tensor<f32>,
    right: &Tensor<f32>,
    target: &Layer,
    beta: f32,
    key: &Address,
    out: &mut Tensor<f32>,
    #[comptime] each: usize,
    #[comptime] is_centred: bool,
    #[comptime] finish: Finish,
) {
    let tile = comptime!(SIDE * each);
    let (rows, columns) = (out.shape(1), out.shape(2));
    let (down, across) = (rows.div_ceil(tile), columns.div_ceil(tile));
    let repeat = CUBE_POS / (down * across);
    if repeat >= out.shape(0) {
        terminate!();
    }
    let (top, start) = (CUBE_POS / across % down * tile, CUBE_POS % across * tile);
    let (y, x) = (UNIT_POS as usize / SIDE, UNIT_POS as usize % SIDE);

    let mut lefts = SharedMemory::<f32>::new(comptime!(DEPTH * (tile + 1)));
    let mut rights = SharedMemory::<f32>::new(comptime!(DEPTH * (tile + 1)));
    let mut sums = Array::<f32>::new(comptime!(each * each));
    #[unroll]
    for own in 0..comptime!(each * each) {
        sums[own] = 0.0;
    }
    for block in 0..left.shape(2).div_ceil(DEPTH) {
        stage(left, offsets, repeat, top, block * DEPTH, &mut lefts, tile, is_centred);
        stage(right, offsets, repeat, start, block * DEPTH, &mut rights, tile, false);
        sync_cube();
        for step in 0..DEPTH {
            let first = step * comptime!(tile + 1);
            let mut factors = Array::<f32>::new(each);
            #[unroll]
            for column in 0..each {
                factors[column] = rights[first + column * SIDE + x];
            }
            #[unroll]
            for row in 0..each {
                let factor = lefts[first + row * SIDE + y];
                #[unroll]
                for column in 0..each {
                    sums[row * each + column] += factor * factors[column];
                }
            }
        }
        sync_cube();
    }

    // The last loop is too long to unroll, and indexing the sums by it would keep them out of registers.
    let mut results = Array::<f32>::new(comptime!(each * each));
    #[unroll]
    for own in 0..comptime!(each * each) {
        results[own] = sums[own];
    }
    for own in 0..comptime!(each * each) {
        let (row, column) = (top + own / each * SIDE + y, start + own % each * SIDE + x);
        if row < rows && column < columns {
            out[(repeat * rows + row) * columns + column] =
                finished(results[own], target, beta, key, repeat, row, column, finish);
        }
    }
}

/// The same, a thread to a value, for an inner dimension too short to repay a tile.
#[cube(launch)]
pub fn multiply_shallow(
    left: &Tensor<f32>,
    offsets: &Tensor<f32>,
    right: &Tensor<f32>,
    target: &Layer,
    beta: f32,
    key: &Address,
    out: &mut Tensor<f32>,
    #[comptime] is_centred: bool,
    #[comptime] finish: Finish,
) {
    if ABSOLUTE_POS < size(out) {
        let (repeat, row, column) = unravel(out, ABSOLUTE_POS);
        let mut sum = 0.0f32;
        for step in 0..left.shape(2) {
            sum += centred(left, offsets, repeat, row, step, is_centred)
                * at(right, repeat, column, step);
        }
        out[ABSOLUTE_POS] = finished(sum, target, beta, key, repeat, row, column, finish);
    }
}
