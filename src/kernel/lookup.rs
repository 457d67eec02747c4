//! Products whose left operand is bits, made of additions alone.
//!
//! The inner dimension is taken a word, or 64 rows of the right operand, at a time. Where set bits
//! are few, their rows are added one by one, and where clear ones are few, theirs are taken from
//! the sum of all. In between, a table first holds the sum for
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
/// looking up half a word, and building half a word's tables.
const ROW_COST: usize = 5;
const WORD_COST: usize = 4;
const LOOKUP_COST: usize = 36;
const TABLE_COST: usize = 2000;

/// How one word of a block of rows is multiplied.
#[derive(Clone, Copy)]
struct Plan {
    /// The halves that go by tables.
    tabulated: [bool; 2],
    /// The bits that go one by one.
    single: u64,
    /// Whether it is the clear ones among those that are counted.
    is_inverted: bool,
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Entry([Vector; HALF / LANES]);

/// A left operand, ready to multiply any number of tiles.
pub struct Lookups {
    /// The first word of every row, then the second, and so on.
    words: Vec<u64>,
    /// One for each word and each block of [`MAX_ROWS`] rows. It is decided here and not by the tile,
    /// whose height depends on the number of threads.
    plans: Vec<Plan>,
    rows: usize,
}

impl Lookups {
    pub fn new(isa: Isa, bits: &BitMatrix) -> Self {
        let (rows, across) = (bits.rows(), bits.words_per_row());
        let (mut words, mut plans) = (Vec::with_capacity(rows * across), Vec::new());
        for word in 0..across {
            words.extend(bits.words()[word..].iter().step_by(across));
            for block in words[word * rows..].chunks(MAX_ROWS) {
                plans.push(dispatch!(isa, simd => cheapest(simd, block)));
            }
        }
        Self { words, plans, rows }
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
        let plan = self.plans[word * self.rows.div_ceil(MAX_ROWS) + region.rows.start / MAX_ROWS];
        match plan {
            Plan { single: 0, .. } => {}
            Plan { is_inverted: false, .. } => {
                dispatch!(isa, simd => add_rows::<_, false>(simd, rows, words, plan.single, strips))
            }
            _ => {
                dispatch!(isa, simd => add_rows::<_, true>(simd, rows, words, plan.single, strips))
            }
        }
        for half in (0..2).filter(|&half| plan.tabulated[half]) {
            let (table, rows) = (
                table.get_or_insert_with(|| [Entry(Default::default()); ENTRIES]),
                &rows[half * HALF..],
            );
            for first in (0..region.vectors()).step_by(HALF / LANES) {
                if first + 1 < region.vectors() {
                    dispatch!(isa, simd => tabulate::<_, 2>(simd, rows, first, table));
                    dispatch!(isa, simd => add_entries::<_, 2>(simd, table, words, half, first, strips));
                } else {
                    dispatch!(isa, simd => tabulate::<_, 1>(simd, rows, first, table));
                    dispatch!(isa, simd => add_entries::<_, 1>(simd, table, words, half, first, strips));
                }
            }
        }
    }
}

#[simd]
fn cheapest<S: Simd>(_: S, words: &[u64]) -> Plan {
    // For each half: the bits that are set, and the words that have any.
    let (mut set, mut filled, mut used) = ([0; 2], [0; 2], 0);
    for &word in words {
        for (half, bits) in [word as u32, (word >> HALF) as u32].into_iter().enumerate() {
            set[half] += bits.count_ones() as usize;
            filled[half] += usize::from(bits != 0);
        }
        used |= word;
    }
    let mut best = (usize::MAX, Plan { tabulated: [false; 2], single: used, is_inverted: false });
    for tabulated in [[false, false], [true, false], [false, true], [true, true]] {
        let (mut cost, mut single, mut on, mut rows) = (0, 0, 0, 0);
        for half in 0..2 {
            if tabulated[half] {
                cost += TABLE_COST + LOOKUP_COST * filled[half];
            } else {
                single |= used & u64::from(u32::MAX) << (half * HALF);
                (on, rows) = (on + set[half], filled[half].max(rows));
            }
        }
        let off = (words.len() + 1) * single.count_ones() as usize - on;
        cost += ROW_COST * on.min(off) + WORD_COST * rows;
        if cost < best.0 {
            best = (cost, Plan { tabulated, single, is_inverted: off < on });
        }
    }
    best.1
}

/// The sum of the `rows` whose bits are set.
#[inline(always)]
fn sum_of<S: Simd>(simd: S, rows: &[Strip; WIDTH], mut bits: u64) -> [f32x16<S>; WIDTH / LANES] {
    let mut sums = [f32x16::splat(simd, 0.0); WIDTH / LANES];
    while bits != 0 {
        let row = &rows[bits.trailing_zeros() as usize];
        for (vector, sum) in sums.iter_mut().enumerate() {
            *sum += row.get(simd, vector);
        }
        bits &= bits - 1;
    }
    sums
}

#[simd]
fn add_rows<S: Simd, const INVERTED: bool>(
    simd: S,
    rows: &[Strip; WIDTH],
    words: &[u64],
    single: u64,
    strips: &mut [Strip],
) {
    let all = sum_of(simd, rows, if INVERTED { single } else { 0 });
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word & single == 0 {
            continue;
        }
        let sums = sum_of(simd, rows, single & if INVERTED { !word } else { word });
        for (vector, (&all, &sum)) in all.iter().zip(&sums).enumerate() {
            strip.set(vector, strip.get(simd, vector) + if INVERTED { all - sum } else { sum });
        }
    }
}

/// Fills the table from 32 `rows`, for the one or two vectors from `first`. Empty patterns stay zero.
#[simd]
fn tabulate<S: Simd, const VECTORS: usize>(
    simd: S,
    mut rows: &[Strip],
    first: usize,
    mut table: &mut [Entry],
) {
    for bits in GROUPS {
        for (bit, row) in rows[..bits].iter().enumerate() {
            let row = [row.get(simd, first), row.get(simd, first + 1)];
            let (without, with) = table.split_at_mut(1 << bit);
            for (without, with) in without.iter().zip(with) {
                for ((without, with), row) in without.0.iter().zip(&mut with.0).zip(&row[..VECTORS])
                {
                    (f32x16::load_array_ref(simd, without) + *row).store_array(with);
                }
            }
        }
        (rows, table) = (&rows[bits..], &mut table[1 << bits..]);
    }
}

#[simd]
fn add_entries<S: Simd, const VECTORS: usize>(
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
        let mut sums = [f32x16::splat(simd, -0.0); VECTORS];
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
