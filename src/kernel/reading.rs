//! Copying part of a matrix of any layout into strips.

use std::ops::Range;

use fearless_simd::{dispatch, f32x4, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView2;

use super::Isa;
use super::bits::places;
use super::tile::{LANES, Region, Strip, Tile, WIDTH, holds_a_vector};

/// How many rows early a row is asked for.
const AHEAD: usize = 16;

/// A copy of a region of a matrix.
pub fn cut(isa: Isa, matrix: &ArrayView2<f32>, region: Region) -> Tile {
    let mut tile = Tile::zeros(region);
    let Tile { region, strips } = &mut tile;
    for (first, strips) in region.rows.clone().step_by(WIDTH).zip(strips.chunks_mut(WIDTH)) {
        dispatch!(isa, simd => read(simd, matrix, first, region.columns.clone(), u64::MAX, strips));
    }
    tile
}

/// Copies up to 64 rows from `first` on, in the given columns. It may skip those not `needed`.
#[simd]
pub fn read<S: Simd>(
    simd: S,
    matrix: &ArrayView2<f32>,
    first: usize,
    columns: Range<usize>,
    needed: u64,
    strips: &mut [Strip],
) {
    let (height, width) = matrix.dim();
    if let Some(values) = matrix.to_slice() {
        for row in places(needed & u64::MAX >> (WIDTH - strips.len())) {
            let values = &values[(first + row) * width + columns.start..];
            strips[row] = Strip::padded(values);
            for place in [0, LANES, 2 * LANES, 3 * LANES, WIDTH - 1] {
                prefetch(values, AHEAD * width + place);
            }
        }
    } else if let Some(values) = matrix.reversed_axes().to_slice() {
        let lines = &values[columns.start * height + first..];
        for (vector, start) in (0..columns.len()).step_by(LANES).enumerate() {
            for (square, strips) in strips.chunks_mut(LANES).enumerate() {
                let corner = &lines[start * height + square * LANES..];
                (0..LANES).for_each(|line| prefetch(corner, line * height + WIDTH + LANES - 1));
                turn_square(
                    simd,
                    corner,
                    height,
                    (columns.len() - start).min(LANES),
                    vector,
                    strips,
                );
            }
        }
    } else {
        for (row, strip) in (first..).zip(strips) {
            strip.0.iter_mut().zip(columns.clone()).for_each(|(to, at)| *to = matrix[[row, at]]);
        }
    }
}

/// Asks for a place that is needed soon, since processors do not foresee strides this long.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch(values: &[f32], place: usize) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has the instruction, and it faults at no address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_add(place).cast());
    }
}

/// Writes `count` lines, which start `stride` apart, as the columns of one vector of `strips`.
#[inline(always)]
fn turn_square<S: Simd>(
    simd: S,
    lines: &[f32],
    stride: usize,
    count: usize,
    vector: usize,
    strips: &mut [Strip],
) {
    if lines.len() < (count - 1) * stride + LANES {
        for (row, strip) in strips.iter_mut().enumerate() {
            (0..count).for_each(|line| strip.0[vector * LANES + line] = lines[line * stride + row]);
        }
        return;
    }
    let line = |line: usize| lines[line.min(count - 1) * stride..].first_chunk().expect("checked");
    turn(simd, line, |row, place, values| {
        if let Some(strip) = strips.get_mut(row) {
            strip.0[vector % 4 * LANES + place..][..values.len()].copy_from_slice(values);
        }
    });
}

/// Transposes a square of 16 lines. `put` takes a new line's number, a place in it and values for there.
#[inline(always)]
pub fn turn<'a, S: Simd>(
    simd: S,
    line: impl Fn(usize) -> &'a [f32; LANES],
    mut put: impl FnMut(usize, usize, &[f32]),
) {
    // Only registers that hold whole vectors have room for the whole square.
    if holds_a_vector(simd) {
        let mut square = [f32x16::splat(simd, 0.0); LANES];
        for (index, vector) in square.iter_mut().enumerate() {
            *vector = f32x16::load_array_ref(simd, line(index));
        }
        for (index, vector) in shuffle(shuffle(shuffle(shuffle(square)))).iter().enumerate() {
            put(index, 0, vector.as_slice());
        }
        return;
    }
    for place in (0..LANES).step_by(4) {
        let lines = [line(place), line(place + 1), line(place + 2), line(place + 3)];
        for first in (0..LANES).step_by(4) {
            let mut square = [f32x4::splat(simd, 0.0); 4];
            for (vector, line) in square.iter_mut().zip(lines) {
                *vector = f32x4::from_slice(simd, &line[first..first + 4]);
            }
            let [a, b, c, d] = shuffle(shuffle(square));
            put(first, place, a.as_slice());
            put(first + 1, place, b.as_slice());
            put(first + 2, place, c.as_slice());
            put(first + 3, place, d.as_slice());
        }
    }
}

/// A perfect shuffle of all the values. As many as there are bits in a line's number transpose a square.
#[inline(always)]
pub fn shuffle<S: Simd, V: SimdBase<S>, const N: usize>(lines: [V; N]) -> [V; N] {
    let mut shuffled = lines;
    for index in 0..N / 2 {
        (shuffled[2 * index], shuffled[2 * index + 1]) =
            lines[index].interleave(lines[index + N / 2]);
    }
    shuffled
}
