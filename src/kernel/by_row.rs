//! Passes over the rows of a stack of row-major matrices.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{ArcArray, Array3, ArrayRef3, Ix3};

use super::Isa;

/// Each row times its factor, in place unless the values are shared.
pub fn scale(isa: Isa, values: ArcArray<f32, Ix3>, factors: &[f32]) -> Array3<f32> {
    let (shape @ (.., width), length) = (values.dim(), values.len());
    match values.try_into_owned_nocopy() {
        Ok(mut own) => {
            let rows = own.as_slice_mut().expect("row-major").chunks_mut(width);
            dispatch!(isa, _ => for (row, factor) in rows.zip(factors) {
                row.iter_mut().for_each(|value| *value *= factor);
            });
            own
        }
        Err(shared) => {
            let rows = shared.as_slice().expect("row-major").chunks(width);
            let mut scaled = Vec::with_capacity(length);
            dispatch!(isa, _ => for (row, factor) in rows.zip(factors) {
                scaled.extend(row.iter().map(|value| value * factor));
            });
            Array3::from_shape_vec(shape, scaled).expect("a factor for each row")
        }
    }
}

/// Each row's dot product, `[matrices, 1, rows]`, with that row of `others` or with its only one.
pub fn dot(isa: Isa, values: &ArrayRef3<f32>, others: &ArrayRef3<f32>) -> Array3<f32> {
    let (matrices, rows, _) = values.dim();
    let others = others.broadcast(values.dim()).expect("one row or as many");
    let dots = values.rows().into_iter().zip(others.rows()).map(|rows| {
        let [row, other] = [rows.0, rows.1].map(|row| row.to_slice().expect("row-major"));
        dispatch!(isa, simd => dot_product(simd, row, other))
    });
    Array3::from_shape_vec((matrices, 1, rows), dots.collect()).expect("one for each row")
}

#[simd]
fn dot_product<S: Simd>(simd: S, first: &[f32], second: &[f32]) -> f32 {
    let ((first, first_rest), (second, second_rest)) = (first.as_chunks(), second.as_chunks());
    let mut sum = f32x16::splat(simd, 0.0);
    for (a, b) in first.iter().zip(second) {
        sum = f32x16::load_array_ref(simd, a).mul_add(f32x16::load_array_ref(simd, b), sum);
    }
    sum.reduce_sum() + first_rest.iter().zip(second_rest).map(|(a, b)| a * b).sum::<f32>()
}
