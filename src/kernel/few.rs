//! Products for a few rows of states. Memory bounds them, so they go through the weights in its order.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array2, ArrayView2, Axis};

use super::tile::{LANES, ROW_STEP, Strip, spans};
use super::{Isa, share};

/// The most rows for which tiles and tables do not pay.
pub const FEW_ROWS: usize = 2;
/// What it costs to bring in a weight, in multiply-adds.
const WEIGHT_COST: usize = 2;
/// Lines of the weights that are in use together.
const TOGETHER: usize = 4;

/// `left × right`, where the first is row-major and the second has any layout.
pub fn product(isa: Isa, left: ArrayView2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let (mut out, work) = (Array2::zeros((left.nrows(), right.ncols())), WEIGHT_COST * right.len());
    let width = right.ncols().div_ceil(rayon::current_num_threads()).max(ROW_STEP);
    let rows = Vec::from_iter(left.outer_iter().map(|row| row.to_slice().expect("row-major")));
    let parts = out.axis_chunks_iter_mut(Axis(1), width).zip(spans(right.ncols(), width));
    let is_turned = !right.is_standard_layout();
    let lines = if is_turned { right.reversed_axes() } else { right };
    let lines = lines.as_standard_layout();
    let values = lines.as_slice().expect("row-major");
    share(parts.collect(), work, |(mut out, columns)| {
        let out = out.outer_iter_mut().map(|row| row.into_slice().expect("row-major"));
        let out = &mut Vec::from_iter(out)[..];
        dispatch!(isa, simd => match is_turned {
            true => dot_lines(simd, &rows, &values[columns.start * lines.ncols()..], out),
            false => add_lines(simd, &rows, &values[columns.start..], lines.ncols(), out),
        });
    });
    out
}

/// Adds the lines, which start `stride` apart, that any row has a factor for.
#[simd]
fn add_lines<S: Simd>(_: S, rows: &[&[f32]], lines: &[f32], stride: usize, out: &mut [&mut [f32]]) {
    // A filter would branch at random.
    let (mut used, mut count) = (vec![0; rows[0].len()], 0);
    for line in 0..used.len() {
        used[count] = line;
        count += usize::from(rows.iter().fold(false, |any, row| any | (row[line] != 0.0)));
    }
    for used in used[..count].chunks(TOGETHER) {
        let line = |index: usize| &lines[used[index.min(used.len() - 1)] * stride..];
        for (row, out) in rows.iter().zip(&mut *out) {
            let [p, q, r, s] =
                std::array::from_fn(|index| used.get(index).map_or(0.0, |&at| row[at]));
            let values = line(0).iter().zip(line(1)).zip(line(2).iter().zip(line(3)));
            for (sum, ((a, b), (c, d))) in out.iter_mut().zip(values) {
                *sum += (p * a + q * b) + (r * c + s * d);
            }
        }
    }
}

/// Each row's dot product with each line, where they lie end to end.
#[simd]
fn dot_lines<S: Simd>(simd: S, rows: &[&[f32]], lines: &[f32], out: &mut [&mut [f32]]) {
    let (length, zero) = (rows[0].len(), f32x16::splat(simd, 0.0));
    let ends = Vec::from_iter(rows.iter().map(|row| Strip::padded(row.as_chunks::<LANES>().1)));
    for place in 0..out[0].len() {
        // Running on into the next line is quicker than stopping at the edge.
        let (line, rest) = lines[place * length..].split_at(length / LANES * LANES);
        let rest = match rest.first_chunk() {
            Some(rest) => f32x16::load_array_ref(simd, rest),
            None => Strip::padded(rest).get(simd, 0),
        };
        for ((row, end), out) in rows.iter().zip(&ends).zip(&mut *out) {
            let mut sums = [rest * end.get(simd, 0), zero, zero, zero];
            for (weights, states) in line.as_chunks().0.iter().zip(row.as_chunks().0) {
                let states = f32x16::load_array_ref(simd, states);
                let sum = f32x16::load_array_ref(simd, weights).mul_add(states, sums[0]);
                sums = [sums[1], sums[2], sums[3], sum];
            }
            out[place] = ((sums[0] + sums[1]) + (sums[2] + sums[3])).reduce_sum();
        }
    }
}
