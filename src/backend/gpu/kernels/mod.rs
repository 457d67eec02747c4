//! The GPU kernels, written once in CubeCL for wgpu and CUDA.
//!
//! Inputs have three axes and any strides, since CUDA pads rows and a transpose only swaps them. All
//! arithmetic is in float32 and in a fixed order, so a device gives the same bits every time.

pub mod copy;
pub mod energy;
pub mod exchange;
pub mod product;
pub mod random;
pub mod units;

use cubecl::prelude::*;

/// The threads of a cube.
pub const THREADS: usize = 256;

#[cube]
fn at<T: Numeric>(tensor: &Tensor<T>, repeat: usize, row: usize, column: usize) -> T {
    tensor[repeat * tensor.stride(0) + row * tensor.stride(1) + column * tensor.stride(2)]
}

/// The repeat, row and column of a place in row-major order.
#[cube]
fn unravel(tensor: &Tensor<f32>, place: usize) -> (usize, usize, usize) {
    let line = place / tensor.shape(2);
    (line / tensor.shape(1), line % tensor.shape(1), place % tensor.shape(2))
}

#[cube]
fn size(tensor: &Tensor<f32>) -> usize {
    tensor.shape(0) * tensor.shape(1) * tensor.shape(2)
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
