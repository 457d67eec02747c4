//! Products for a few rows of states. Memory bounds them, so they go through the weights in its order.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::tile::{LANES, ROW_STEP, Strip, Vector, spans};
use super::{Isa, share};

/// The most rows for which tiles and tables do not pay.
pub const FEW_ROWS: usize = 2;
/// What it costs to bring in a weight, in multiply-adds.
const WEIGHT_COST: usize = 2;
/// Lines of the weights that are in use together.
const TOGETHER: usize = 4;

/// Each row of `left × right`, where the first is row-major and the second has any layout.
pub fn product(isa: Isa, left: &[f32], right: ArrayView2<f32>) -> Vec<Vec<f32>> {
    let ((depth, columns), is_turned) = (right.dim(), !right.is_standard_layout());
    let lines = if is_turned { right.reversed_axes() } else { right };
    let lines = lines.as_standard_layout();
    let values = lines.as_slice().expect("row-major");
    let parts = share(spans(lines.nrows(), ROW_STEP).collect(), WEIGHT_COST * right.len(), |own| {
        let values = &values[own.start * lines.ncols()..];
        Vec::from_iter(left.chunks(depth).map(|row| {
            dispatch!(isa, simd => match is_turned {
                true => dot_lines(simd, row, values, own.len()),
                false => add_lines(simd, &row[own.clone()], values, columns),
            })
        }))
    });
    let gather = |row: usize| {
        let mut sums = vec![0.0; columns];
        dispatch!(isa, _ => for (index, part) in parts.iter().enumerate() {
            let sums = &mut sums[if is_turned { index * ROW_STEP } else { 0 }..];
            sums.iter_mut().zip(part[row].as_flattened()).for_each(|(sum, part)| *sum += part);
        });
        sums
    };
    (0..left.len() / depth).map(gather).collect()
}

/// The first vector of [`Strip::padded`].
#[inline(always)]
fn leading<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    match values.first_chunk() {
        Some(whole) => f32x16::load_array_ref(simd, whole),
        None => Strip::padded(values).get(simd, 0),
    }
}

/// The sum of lines that lie end to end, each times its factor.
#[simd]
fn add_lines<S: Simd>(simd: S, factors: &[f32], lines: &[f32], length: usize) -> Vec<Vector> {
    // A filter would branch at random.
    let (mut used, mut count) = ([0; ROW_STEP], 0);
    for (line, &factor) in factors.iter().enumerate() {
        used[count] = line;
        count += usize::from(factor != 0.0);
    }
    let (mut sums, whole) = (vec![[0.0; LANES]; length.div_ceil(LANES)], length / LANES);
    for used in used[..count].chunks(TOGETHER) {
        let line = |index: usize| &lines[used[index.min(used.len() - 1)] * length..];
        let factor = |index: usize| used.get(index).map_or(0.0, |&line| factors[line]);
        let lines = [line(0), line(1), line(2), line(3)];
        let factors = [factor(0), factor(1), factor(2), factor(3)];
        let vectors = |line: usize| {
            lines[line].as_chunks().0[..whole].iter().map(|x| f32x16::load_array_ref(simd, x))
        };
        let fours = vectors(0).zip(vectors(1)).zip(vectors(2).zip(vectors(3)));
        for (sum, ((a, b), (c, d))) in sums.iter_mut().zip(fours) {
            add_four(simd, factors, [a, b, c, d], sum);
        }
        if let Some(sum) = sums.get_mut(whole) {
            let rest = |line: usize| leading(simd, &lines[line][whole * LANES..]);
            add_four(simd, factors, [rest(0), rest(1), rest(2), rest(3)], sum);
        }
    }
    sums
}

#[inline(always)]
fn add_four<S: Simd>(
    simd: S,
    [p, q, r, s]: [f32; 4],
    [a, b, c, d]: [f32x16<S>; 4],
    sum: &mut Vector,
) {
    let first = a.mul_add(p, b.mul_add(q, f32x16::load_array_ref(simd, sum)));
    (first + c.mul_add(r, d * s)).store_array(sum);
}

/// A row's dot product with each of `count` lines that lie end to end.
#[simd]
fn dot_lines<S: Simd>(simd: S, row: &[f32], lines: &[f32], count: usize) -> Vec<Vector> {
    let (mut dots, (states, rest)) = (vec![[0.0; LANES]; count.div_ceil(LANES)], row.as_chunks());
    let end = leading(simd, rest);
    for (first, dots) in
        (0..count).step_by(TOGETHER).zip(dots.as_flattened_mut().chunks_mut(TOGETHER))
    {
        let line = |index: usize| &lines[(first + index).min(count - 1) * row.len()..];
        let lines = [line(0), line(1), line(2), line(3)];
        let rest = |line: usize| leading(simd, &lines[line][states.len() * LANES..]) * end;
        let vectors = |line: usize| {
            lines[line].as_chunks().0[..states.len()]
                .iter()
                .map(|x| f32x16::load_array_ref(simd, x))
        };
        let fours = vectors(0).zip(vectors(1)).zip(vectors(2).zip(vectors(3)));
        let mut sums = [rest(0), rest(1), rest(2), rest(3)];
        for (states, ((a, b), (c, d))) in states.iter().zip(fours) {
            let states = f32x16::load_array_ref(simd, states);
            for (sum, weights) in sums.iter_mut().zip([a, b, c, d]) {
                *sum = weights.mul_add(states, *sum);
            }
        }
        for (dot, sum) in dots.iter_mut().zip(sums) {
            *dot = sum.reduce_sum();
        }
    }
    dots
}
