//! A value for each unit of a small layer, and tables of such rows.

use fearless_simd::{f32x16, prelude::*};

use crate::kernel::tile::{LANES, WIDTH};

/// The source units that share one look-up.
pub const GROUP: usize = 4;
pub const PATTERNS: usize = 1 << GROUP;

/// For each group of source units, a row for each of the group's patterns.
pub type Table<S, const N: usize> = Vec<[Row<S, N>; PATTERNS]>;

#[derive(Clone, Copy)]
pub struct Row<S: Simd, const N: usize>(pub [f32x16<S>; N]);

/// A copy from which a whole row can be read at any place.
pub fn padded(values: &[f32]) -> Vec<f32> {
    [values, &[0.0; WIDTH]].concat()
}

impl<S: Simd, const N: usize> Row<S, N> {
    #[inline(always)]
    pub fn splat(simd: S, value: f32) -> Self {
        Self([f32x16::splat(simd, value); N])
    }

    #[inline(always)]
    pub fn table(simd: S, sources: usize) -> Table<S, N> {
        vec![[Self::splat(simd, 0.0); PATTERNS]; sources.div_ceil(GROUP)]
    }

    /// The `length` values from `index` of a [`padded`] slice, and zeros after them.
    #[inline(always)]
    pub fn read(simd: S, values: &[f32], index: usize, length: usize) -> Self {
        let mut row = Self::splat(simd, 0.0);
        for (vector, values) in row.0.iter_mut().zip(values[index..][..N * LANES].as_chunks().0) {
            *vector = f32x16::load_array_ref(simd, values);
        }
        row.cut(length, 0.0)
    }

    /// The reverse. Rows must be written in order, since each one spills into the next.
    #[inline(always)]
    pub fn write(self, values: &mut [f32], index: usize) {
        for (vector, values) in self.0.iter().zip(values[index..][..N * LANES].as_chunks_mut().0) {
            vector.store_array(values);
        }
    }

    /// The same with `filler` after `length` values, which reach the last vector.
    #[inline(always)]
    pub fn cut(mut self, length: usize, filler: f32) -> Self {
        let last = self.0[N - 1];
        let places = f32x16::from_fn(last.simd, |lane| ((N - 1) * LANES + lane) as f32);
        self.0[N - 1] =
            places.simd_lt(length as f32).select(last, f32x16::splat(last.simd, filler));
        self
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(f32x16<S>) -> f32x16<S>) -> Self {
        self.zip(
            &self,
            #[inline(always)]
            |own, _| change(own),
        )
    }

    #[inline(always)]
    pub fn zip(mut self, other: &Self, join: impl Fn(f32x16<S>, f32x16<S>) -> f32x16<S>) -> Self {
        for (own, &other) in self.0.iter_mut().zip(&other.0) {
            *own = join(*own, other);
        }
        self
    }

    #[inline(always)]
    pub fn plus(self, other: &Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| own + other,
        )
    }

    #[inline(always)]
    pub fn times(self, other: &Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| own * other,
        )
    }

    #[inline(always)]
    pub fn plus_scaled(self, scale: f32, other: &Self) -> Self {
        self.zip(
            other,
            #[inline(always)]
            |own, other| other.mul_add(scale, own),
        )
    }

    /// The sum of the vectors.
    #[inline(always)]
    pub fn fold(self) -> f32x16<S> {
        let mut sum = self.0[0];
        for &vector in &self.0[1..] {
            sum += vector;
        }
        sum
    }
}
