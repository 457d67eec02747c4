//! Products whose left operand is bits, made of additions alone.
//!
//! The inner dimension is taken a word, or 64 rows of the right operand, at a time. Where set bits
//! are few, their rows are added one by one. Where they are many, a table first holds the sum for
//! every pattern of each group of four or five bits, and one addition then serves a whole group.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::tile::{LANES, MAX_ROWS, Strip, Tile, Vector, WIDTH};
use super::{BitMatrix, Isa};

/// A table covers half a word and half a strip, so that it stays in the first-level cache.
const HALF: usize = WIDTH / 2;
/// How half a word is cut into groups.
const GROUPS: [usize; 7] = [5, 5, 5, 5, 4, 4, 4];
const ENTRIES: usize = 4 * (1 << 5) + 3 * (1 << 4);

/// Measured costs, relative to each other: adding one row, starting on a word that has some to add,
/// looking up half a word, and building a word's tables.
const ROW_COST: usize = 5;
const WORD_COST: usize = 4;
const LOOKUP_COST: usize = 36;
const TABLE_COST: usize = 4000;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Entry([Vector; HALF / LANES]);

/// A left operand, ready to multiply any number of tiles.
pub struct Lookups {
    /// The first word of every row, then the second, and so on.
    words: Vec<u64>,
    /// Whether tables pay, for each word and each block of [`MAX_ROWS`] rows. It is decided here
    /// and not by the tile, whose height depends on the number of threads.
    tabulated: Vec<bool>,
    rows: usize,
}

impl Lookups {
    pub fn new(isa: Isa, bits: &BitMatrix) -> Self {
        let (rows, across) = (bits.rows(), bits.words_per_row());
        let (mut words, mut tabulated) = (Vec::with_capacity(rows * across), Vec::new());
        for word in 0..across {
            words.extend(bits.words()[word..].iter().step_by(across));
            for block in words[word * rows..].chunks(MAX_ROWS) {
                tabulated.push(dispatch!(isa, simd => tables_pay(simd, block)));
            }
        }
        Self { words, tabulated, rows }
    }

    /// Adds the product of one word of each row with those 64 `rows` of the right operand.
    pub fn add(
        &self,
        isa: Isa,
        word: usize,
        rows: &[Strip; WIDTH],
        table: &mut Option<[Entry; ENTRIES]>,
        Tile { region, strips }: &mut Tile,
    ) {
        let words = &self.words[word * self.rows..][region.rows.clone()];
        if !self.tabulated[word * self.rows.div_ceil(MAX_ROWS) + region.rows.start / MAX_ROWS] {
            return dispatch!(isa, simd => add_rows(simd, rows, words, strips));
        }
        let table = table.get_or_insert_with(|| [Entry(Default::default()); ENTRIES]);
        for first in (0..region.vectors()).step_by(HALF / LANES) {
            for half in 0..2 {
                dispatch!(isa, simd => tabulate(simd, &rows[half * HALF..], first, table));
                dispatch!(isa, simd => add_entries(simd, table, words, half, first, strips));
            }
        }
    }
}

#[simd]
fn tables_pay<S: Simd>(_: S, words: &[u64]) -> bool {
    let (mut by_rows, mut by_tables) = (0, TABLE_COST);
    for &word in words {
        by_rows += ROW_COST * word.count_ones() as usize + WORD_COST * usize::from(word != 0);
        by_tables += LOOKUP_COST * (usize::from(word as u32 != 0) + usize::from(word >> HALF != 0));
    }
    by_tables < by_rows
}

#[simd]
fn add_rows<S: Simd>(simd: S, rows: &[Strip; WIDTH], words: &[u64], strips: &mut [Strip]) {
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word == 0 {
            continue;
        }
        let (mut sums, mut left) = ([f32x16::splat(simd, 0.0); WIDTH / LANES], word);
        while left != 0 {
            let row = &rows[left.trailing_zeros() as usize];
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum += row.get(simd, vector);
            }
            left &= left - 1;
        }
        for (vector, sum) in sums.into_iter().enumerate() {
            strip.set(vector, strip.get(simd, vector) + sum);
        }
    }
}

/// Fills the table from 32 `rows`, for the two vectors from `first`. Empty patterns stay zero.
#[simd]
fn tabulate<S: Simd>(simd: S, mut rows: &[Strip], first: usize, mut table: &mut [Entry]) {
    for bits in GROUPS {
        for (bit, row) in rows[..bits].iter().enumerate() {
            let row = [row.get(simd, first), row.get(simd, first + 1)];
            let (without, with) = table.split_at_mut(1 << bit);
            for (without, with) in without.iter().zip(with) {
                for ((without, with), row) in without.0.iter().zip(&mut with.0).zip(row) {
                    (f32x16::load_array_ref(simd, without) + row).store_array(with);
                }
            }
        }
        (rows, table) = (&rows[bits..], &mut table[1 << bits..]);
    }
}

#[simd]
fn add_entries<S: Simd>(
    simd: S,
    table: &[Entry; ENTRIES],
    words: &[u64],
    half: usize,
    first: usize,
    strips: &mut [Strip],
) {
    let (first, shift) = (first.min(2), half * HALF);
    for (strip, &word) in strips.iter_mut().zip(words) {
        let (mut patterns, mut start) = ((word >> shift) as u32 as usize, 0);
        if patterns == 0 {
            continue;
        }
        let mut sums = [f32x16::splat(simd, -0.0); HALF / LANES];
        for bits in GROUPS {
            let entry = &table[start + patterns % (1 << bits)];
            for (sum, values) in sums.iter_mut().zip(&entry.0) {
                *sum += f32x16::load_array_ref(simd, values);
            }
            (patterns, start) = (patterns >> bits, start + (1 << bits));
        }
        for (vector, sum) in (first..).zip(sums) {
            strip.set(vector, strip.get(simd, vector) + sum);
        }
    }
}
