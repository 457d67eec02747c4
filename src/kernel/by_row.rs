//! Passes over the rows of a row-major matrix.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2};

use super::tile::{self, ROW_STEP, Strip, WIDTH};
use super::{Isa, few};

/// Each row times its factor.
pub fn scaled(isa: Isa, values: &[f32], factors: &[f32]) -> Array2<f32> {
    let shape @ [_, width] = [factors.len(), values.len() / factors.len()];
    tile::assemble_parts(isa, shape, [ROW_STEP, width], 8, |region| {
        #[inline(always)]
        move |row, band| {
            let row = region.rows.start + row;
            let mut strip = Strip::padded(&values[row * width + band * WIDTH..]);
            strip.0.iter_mut().for_each(|value| *value *= factors[row]);
            strip
        }
    })
}

/// Each row's dot product with one other.
pub fn dot(isa: Isa, matrix: ArrayView2<f32>, other: &[f32]) -> Vec<f32> {
    few::product(isa, other, matrix.t()).remove(0)
}

/// Gives each row's dot product with that of `others`, and multiplies it by its factor, on this thread.
pub fn dot_and_scale(isa: Isa, values: &mut [f32], others: &[f32], factors: &[f32]) -> Vec<f32> {
    let width = values.len() / factors.len();
    let rows = values.chunks_mut(width).zip(others.chunks(width)).zip(factors);
    let each = |((row, other), &factor)| dispatch!(isa, simd => one_row(simd, row, other, factor));
    rows.map(each).collect()
}

#[simd]
fn one_row<S: Simd>(simd: S, row: &mut [f32], other: &[f32], factor: f32) -> f32 {
    let ((row, rest), (other, other_rest)) = (row.as_chunks_mut(), other.as_chunks());
    let (mut sums, mut sum) = (f32x16::splat(simd, 0.0), 0.0);
    for (place, other) in row.iter_mut().zip(other) {
        let values = f32x16::load_array_ref(simd, place);
        sums = values.mul_add(f32x16::load_array_ref(simd, other), sums);
        (values * factor).store_array(place);
    }
    for (value, other) in rest.iter_mut().zip(other_rest) {
        (sum, *value) = (sum + *value * other, *value * factor);
    }
    sums.reduce_sum() + sum
}
