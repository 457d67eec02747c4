//! The GPU kernels, written once in CubeCL for wgpu and CUDA.
//!
//! Inputs have three axes and any strides, since CUDA pads rows and a transpose only swaps them. Sums
//! are in float32 and in a fixed order, so a device gives the same bits every time.

pub mod copy;
pub mod energy;
pub mod exchange;
pub mod product;
pub mod random;
pub mod units;

use cubecl::prelude::*;

/// The threads of a cube.
pub const THREADS: usize = 256;

/// A tensor of three axes, whose shape travels with a launch. That of CubeCL's own is a separate upload.
#[derive(CubeLaunch, CubeType)]
pub struct Matrices<T: Numeric> {
    pub values: Array<T>,
    pub repeats: usize,
    pub rows: usize,
    pub columns: usize,
    pub repeat_stride: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

#[cube]
impl<T: Numeric> Matrices<T> {
    /// An axis of length one has the same value everywhere.
    pub fn at(&self, repeat: usize, row: usize, column: usize) -> T {
        self.values
            [repeat * self.repeat_stride + row * self.row_stride + column * self.column_stride]
    }

    /// The repeat, row and column of a place in row-major order.
    pub fn unravel(&self, place: usize) -> (usize, usize, usize) {
        let line = place / self.columns;
        (line / self.rows, line % self.rows, place % self.columns)
    }

    pub fn size(&self) -> usize {
        self.repeats * self.rows * self.columns
    }
}

/// Gives each thread of a cube the sum, or else the least, of the values of all that are a multiple
/// of `stride` away from it.
#[cube]
fn gathered(value: f32, #[comptime] stride: usize, #[comptime] is_sum: bool) -> f32 {
    if comptime!(stride == THREADS) {
        value
    } else {
        let mut shared = SharedMemory::<f32>::new(THREADS);
        let own = UNIT_POS as usize;
        shared[own] = value;
        sync_cube();
        #[unroll]
        for level in 0..comptime!((THREADS / stride).ilog2() as usize) {
            let half = comptime!(THREADS / 2) >> level;
            if own < half {
                let (first, second) = (shared[own], shared[own + half]);
                shared[own] = if is_sum { first + second } else { first.min(second) };
            }
            sync_cube();
        }
        shared[own % stride]
    }
}
