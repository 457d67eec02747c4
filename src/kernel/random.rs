//! Matrices of random numbers.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*, u32x16, u64x8};
use fearless_simd_macros::simd;
use ndarray::Array2;

use super::tile::{LANES, ROW_STEP, share, spans};
use super::{Isa, math};
use crate::rng::{Generator, Key, Lanes};

/// Uniform draws strictly between 0 and 1.
pub struct Uniforms<S: Simd> {
    simd: S,
    generator: Generator<u64x8<S>>,
}

impl<S: Simd> Uniforms<S> {
    #[inline(always)]
    pub fn new(simd: S, key: Key) -> Self {
        Self { simd, generator: key.generator(u64x8::splat(simd, 0)) }
    }

    /// The draws of 16 columns from `column`, in each row of one quad, `repeat` repeats on.
    #[inline(always)]
    pub fn get(&self, repeat: usize, quad: usize, column: usize) -> [f32x16<S>; 4] {
        let columns = u64x8::simd_from(self.simd, [0, 2, 4, 6, 8, 10, 12, 14]) + column as u64;
        let even = self.generator.blocks(columns, quad as u32, repeat);
        let odd = self.generator.blocks(columns + 1, quad as u32, repeat);
        let mut rows = [f32x16::splat(self.simd, 0.0); 4];
        for ((row, even), odd) in rows.iter_mut().zip(even).zip(odd) {
            let words: u32x16<S> = ((even & 0xFFFF_FFFF) | (odd << 32)).bitcast();
            *row = ((words >> 8) | 1).cast_signed().to_float::<f32x16<S>>() * (f32::EPSILON / 2.0);
        }
        rows
    }
}

impl<S: Simd> Lanes for u64x8<S> {}

#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    Uniform,
    Normal,
}

impl Distribution {
    /// What one draw costs, in multiply-adds.
    pub(super) const COST: usize = 64;

    /// The matrix of draws that `key` names.
    pub fn draw(self, isa: Isa, key: Key, [rows, columns]: [usize; 2]) -> Array2<f32> {
        let blocks = share(spans(rows, ROW_STEP).collect(), Self::COST * rows * columns, |rows| {
            self.rows(isa, key, rows, columns)
        });
        Array2::from_shape_vec((rows, columns), blocks.concat()).expect("a value for each place")
    }

    /// Some rows of that matrix, starting at a multiple of four.
    pub(super) fn rows(self, isa: Isa, key: Key, rows: Range<usize>, columns: usize) -> Vec<f32> {
        dispatch!(isa, simd => draw(simd, self, key, rows, columns))
    }
}

#[simd]
fn draw<S: Simd>(
    simd: S,
    distribution: Distribution,
    key: Key,
    rows: Range<usize>,
    columns: usize,
) -> Vec<f32> {
    let (uniforms, mut draws) =
        (Uniforms::new(simd, key), Vec::with_capacity(rows.len() * columns));
    let mut lines: [_; 4] = std::array::from_fn(|_| vec![[0.0; LANES]; columns.div_ceil(LANES)]);
    for first in rows.clone().step_by(4) {
        for vector in 0..columns.div_ceil(LANES) {
            for (line, uniform) in lines.iter_mut().zip(uniforms.get(0, first / 4, vector * LANES))
            {
                uniform.store_array(&mut line[vector]);
            }
        }
        for line in lines.iter_mut().take(rows.end - first) {
            if let Distribution::Normal = distribution {
                for values in line.iter_mut() {
                    math::normal_quantile(f32x16::load_array_ref(simd, values)).store_array(values);
                }
            }
            draws.extend_from_slice(&line.as_flattened()[..columns]);
        }
    }
    draws
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::instruction_sets;

    #[test]
    fn each_uniform_comes_from_its_own_address() {
        let key = Key::new(3).at(9);
        for isa in instruction_sets() {
            let draws = Distribution::Uniform.draw(isa, key, [1301, 71]);
            for ((row, column), &draw) in draws.indexed_iter() {
                let word = key.block(column as u32, row as u32 / 4)[row % 4];
                assert!(
                    (f64::from(draw) - f64::from(word) / 2f64.powi(32)).abs() <= 2f64.powi(-24)
                );
                assert!(0.0 < draw && draw < 1.0);
            }
        }
    }
}
