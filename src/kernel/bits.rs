//! Two-valued matrices, a bit to an entry.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;

use super::threads::share;
use super::tile::{LANES, ROW_STEP, Strip, WIDTH, assemble_parts};
use super::{Isa, Levels};
use crate::error::Result;
use crate::memory;

/// Rows of bits, lowest first, each padded with zeros to whole words. It has at least one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BitMatrix {
    columns: usize,
    words: Vec<u64>,
}

impl BitMatrix {
    /// A matrix with no rows yet.
    pub fn new(columns: usize) -> Self {
        Self { columns, words: Vec::new() }
    }

    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { columns, words: vec![0; rows * columns.div_ceil(WIDTH)] }
    }

    /// Whole rows of words, with their padding zero.
    pub fn from_words(columns: usize, words: Vec<u64>) -> Self {
        Self { columns, words }
    }

    pub fn into_words(self) -> Vec<u64> {
        self.words
    }

    /// The chosen rows, in that order.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let (rows, across) = (rows.into_iter(), self.words_per_row());
        let mut words = Vec::with_capacity(rows.size_hint().0 * across);
        // A short copy costs less than a call to make it.
        match across {
            1 => words.extend(rows.map(|row| self.words[row])),
            2 => words.extend(rows.flat_map(|row| self.words.as_chunks::<2>().0[row])),
            _ => rows.for_each(|row| words.extend_from_slice(self.row(row))),
        }
        Self::from_words(self.columns, words)
    }

    pub fn rows(&self) -> usize {
        self.words.len() / self.words_per_row()
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn words_per_row(&self) -> usize {
        self.columns.div_ceil(WIDTH)
    }

    pub fn words(&self) -> &[u64] {
        &self.words
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &[u64] {
        &self.words[row * self.words_per_row()..][..self.words_per_row()]
    }

    pub fn get(&self, row: usize, column: usize) -> bool {
        self.row(row)[column / WIDTH] >> (column % WIDTH) & 1 == 1
    }

    /// The columns whose bits are set in a row.
    pub fn set_in(&self, row: usize) -> impl Iterator<Item = usize> {
        let words = self.row(row).iter().enumerate();
        words.flat_map(|(index, &word)| places(word).map(move |place| index * WIDTH + place))
    }

    /// The number of bits that are set.
    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The same for each row.
    pub fn counts(&self) -> Vec<u32> {
        self.distances(Isa::new(), 0..self.rows(), &vec![0; self.words_per_row()])
    }

    /// Makes room for more rows, if there is the memory.
    pub fn reserve(&mut self, what: &str, rows: usize) -> Result<()> {
        let words = rows * self.words_per_row();
        memory::reserve(what, &mut self.words, words)
    }

    pub fn set(&mut self, row: usize, column: usize, on: bool) {
        let (place, bit) = (row * self.words_per_row() + column / WIDTH, column % WIDTH);
        self.words[place] = self.words[place] & !(1 << bit) | u64::from(on) << bit;
    }

    /// Adds a row given as words.
    pub fn push_words(&mut self, words: impl IntoIterator<Item = u64>) {
        self.words.extend(words);
    }

    /// Adds a row with a bit for each of `values`.
    pub fn push<T>(&mut self, values: &[T], is_on: impl Fn(&T) -> bool) {
        let word = |values: &[T]| {
            let mut bytes = [0; WIDTH];
            bytes.iter_mut().zip(values).for_each(|(byte, value)| *byte = u8::from(is_on(value)));
            // The product gathers the lowest bit of each of eight bytes in its highest one.
            let gather = |&eight| {
                (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
            };
            u64::from_le_bytes(std::array::from_fn(|index| gather(&bytes.as_chunks().0[index])))
        };
        self.push_words(values.chunks(WIDTH).map(word));
    }

    /// Packs a row-major matrix, or gives `None` if a value is neither level.
    pub fn pack(isa: Isa, values: &[f32], columns: usize, levels: Levels) -> Option<Self> {
        let blocks: Vec<_> = values.chunks(ROW_STEP * columns).collect();
        let work = 8 * values.len();
        let packed =
            share(blocks, work, |block| dispatch!(isa, simd => pack(simd, block, columns, levels)));
        Some(Self { columns, words: packed.into_iter().collect::<Option<Vec<_>>>()?.concat() })
    }

    /// A row-major matrix of levels.
    pub fn unpack(&self, isa: Isa, levels: Levels) -> Vec<f32> {
        let size = [ROW_STEP, self.columns];
        let matrix = assemble_parts(isa, [self.rows(), self.columns], size, 8, |region| {
            #[inline(always)]
            move |row, band| {
                let word = self.row(region.rows.start + row)[band];
                dispatch!(isa, simd => unpack(simd, word, levels))
            }
        });
        matrix.into_raw_vec_and_offset().0
    }

    /// The sum, for each row, of the `weights` of its set bits.
    pub fn dot(&self, isa: Isa, weights: &[f32]) -> Vec<f32> {
        let weights: Vec<_> = weights.chunks(WIDTH).map(Strip::padded).collect();
        let blocks = self.words.chunks(ROW_STEP * self.words_per_row()).collect();
        share(
            blocks,
            self.words.len() * WIDTH,
            |block| dispatch!(isa, simd => dot(simd, block, &weights)),
        )
        .concat()
    }

    /// The sum, for each column, of the `weights` of the rows that have it set.
    pub fn column_sums(&self, isa: Isa, weights: &[f32]) -> Vec<f32> {
        dispatch!(isa, simd => column_sums(simd, self, weights))
    }

    /// For each of `rows`, the number of columns in which it differs from `other`.
    pub fn distances(&self, isa: Isa, rows: Range<usize>, other: &[u64]) -> Vec<u32> {
        dispatch!(isa, simd => distances(simd, &self.words[rows.start * other.len()..rows.end * other.len()], other))
    }

    /// The transpose of a matrix that has at least one row.
    pub fn transpose(&self, isa: Isa) -> Self {
        dispatch!(isa, simd => transpose(simd, self))
    }
}

#[inline(always)]
pub(super) fn mask<S: Simd>(simd: S, word: u64, vector: usize) -> mask32x16<S> {
    mask32x16::from_bitmask(simd, word >> (vector * LANES))
}

#[simd]
fn pack<S: Simd>(simd: S, values: &[f32], columns: usize, levels: Levels) -> Option<Vec<u64>> {
    let mut words = Vec::with_capacity(values.len() / columns * columns.div_ceil(WIDTH));
    let mut two_valued = true;
    for row in values.chunks_exact(columns) {
        for values in row.chunks(WIDTH) {
            let (vectors, rest) = values.as_chunks::<LANES>();
            let (mut on, mut off) = (0, 0);
            for (index, vector) in vectors.iter().enumerate() {
                let vector = f32x16::load_array_ref(simd, vector);
                on |= vector.simd_eq(levels.on).to_bitmask() << (index * LANES);
                off |= vector.simd_eq(levels.off).to_bitmask() << (index * LANES);
            }
            for (index, &value) in (vectors.len() * LANES..).zip(rest) {
                on |= u64::from(value == levels.on) << index;
                off |= u64::from(value == levels.off) << index;
            }
            two_valued &= (on | off).count_ones() as usize == values.len();
            words.push(on);
        }
    }
    two_valued.then_some(words)
}

#[simd]
fn unpack<S: Simd>(simd: S, word: u64, levels: Levels) -> Strip {
    let (off, on) = (f32x16::splat(simd, levels.off), f32x16::splat(simd, levels.on));
    let mut strip = Strip::ZERO;
    for vector in 0..WIDTH / LANES {
        strip.set(vector, mask(simd, word, vector).select(on, off));
    }
    strip
}

#[simd]
fn dot<S: Simd>(simd: S, words: &[u64], weights: &[Strip]) -> Vec<f32> {
    let zero = f32x16::splat(simd, 0.0);
    let mut sums = Vec::with_capacity(words.len() / weights.len());
    for row in words.chunks_exact(weights.len()) {
        let mut parts = [zero; WIDTH / LANES];
        for (&word, weights) in row.iter().zip(weights) {
            for (vector, part) in parts.iter_mut().enumerate() {
                *part += mask(simd, word, vector).select(weights.get(simd, vector), zero);
            }
        }
        sums.push(((parts[0] + parts[1]) + (parts[2] + parts[3])).reduce_sum());
    }
    sums
}

#[simd]
fn column_sums<S: Simd>(simd: S, bits: &BitMatrix, weights: &[f32]) -> Vec<f32> {
    let (zero, across) = (f32x16::splat(simd, 0.0), bits.words_per_row());
    let mut sums = vec![0.0; across * WIDTH];
    // A block at a time, since one long sum would lose precision.
    for (block, weights) in bits.words.chunks(WIDTH * across).zip(weights.chunks(WIDTH)) {
        for (word, sums) in sums.as_chunks_mut::<WIDTH>().0.iter_mut().enumerate() {
            let mut parts = [zero; WIDTH / LANES];
            for (row, &weight) in block.chunks_exact(across).zip(weights) {
                for (vector, part) in parts.iter_mut().enumerate() {
                    *part = mask(simd, row[word], vector).select(*part + weight, *part);
                }
            }
            for (sums, part) in sums.as_chunks_mut().0.iter_mut().zip(parts) {
                (f32x16::load_array_ref(simd, sums) + part).store_array(sums);
            }
        }
    }
    sums.truncate(bits.columns);
    sums
}

#[simd]
fn distances<S: Simd>(_: S, words: &[u64], other: &[u64]) -> Vec<u32> {
    let mut distances = vec![0; words.len() / other.len()];
    for (distance, row) in distances.iter_mut().zip(words.chunks_exact(other.len())) {
        for (a, b) in row.iter().zip(other) {
            *distance += (a ^ b).count_ones();
        }
    }
    distances
}

#[simd]
fn transpose<S: Simd>(_: S, bits: &BitMatrix) -> BitMatrix {
    let (across, down) = (bits.words_per_row(), bits.rows().div_ceil(WIDTH));
    let mut words = vec![0; bits.columns * down];
    for (band, rows) in bits.words.chunks(WIDTH * across).enumerate() {
        for (word, columns) in words.chunks_mut(WIDTH * down).enumerate() {
            let mut square = [0; WIDTH];
            for (line, row) in square.iter_mut().zip(rows.chunks_exact(across)) {
                *line = row[word];
            }
            swap_corners::<32>(&mut square);
            swap_corners::<16>(&mut square);
            swap_corners::<8>(&mut square);
            swap_corners::<4>(&mut square);
            swap_corners::<2>(&mut square);
            swap_corners::<1>(&mut square);
            for (line, column) in square.into_iter().zip(columns.chunks_exact_mut(down)) {
                column[band] = line;
            }
        }
    }
    BitMatrix { columns: bits.rows(), words }
}

/// Exchanges the two off-diagonal quarters of every square whose side is `2 * HALF` bits.
#[inline(always)]
fn swap_corners<const HALF: usize>(square: &mut [u64; WIDTH]) {
    let low_halves = u64::MAX / ((1 << HALF) + 1);
    for lines in square.chunks_exact_mut(2 * HALF) {
        let (top, bottom) = lines.split_at_mut(HALF);
        for (top, bottom) in top.iter_mut().zip(bottom) {
            let difference = (*top >> HALF ^ *bottom) & low_halves;
            *top ^= difference << HALF;
            *bottom ^= difference;
        }
    }
}

/// The places of the bits that are set, from the lowest.
#[inline(always)]
pub fn places(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = std::num::NonZero::new(bits)?.trailing_zeros();
        bits &= bits - 1;
        Some(place as usize)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernel::instruction_sets;
    use crate::rng::Key;
    use crate::testing::cases;

    proptest! {
        #![proptest_config(cases(32))]

        #[test]
        fn packing_unpacking_and_transposing_keep_every_entry(rows in 1..200usize, columns in 1..200usize, seed: u64) {
            let levels = Levels { off: -1.0, on: 1.0 };
            let coin = |index: usize| Key::new(seed).block(index as u32, 0)[0] & 1 == 1;
            let mut values: Vec<f32> = (0..rows * columns).map(|index| if coin(index) { 1.0 } else { -1.0 }).collect();
            for isa in instruction_sets() {
                let bits = BitMatrix::pack(isa, &values, columns, levels).unwrap();
                prop_assert_eq!(&bits.unpack(isa, levels), &values);
                let turned = bits.transpose(isa);
                prop_assert!((0..rows * columns).all(|index| turned.get(index % columns, index / columns) == coin(index)));
                prop_assert_eq!(turned.transpose(isa), bits);
            }
            values[seed as usize % (rows * columns)] = 0.0;
            prop_assert_eq!(BitMatrix::pack(Isa::new(), &values, columns, levels), None);
        }
    }
}
