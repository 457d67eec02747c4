//! Products whose left operand is bits, made of additions alone.
//!
//! The inner dimension is taken a word, or 64 rows of the right operand, at a time. Where set bits
//! are few, their rows are added one by one, and where clear ones are few, theirs are taken from
//! the sum of all. In between, a table first holds the sum for every pattern of each group of four to
//! six bits, and one addition then serves a whole group.

use std::cell::RefCell;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::tile::{Block, LANES, MAX_ROWS, Strip, Tile, Vector, WIDTH};
use super::{BitMatrix, Isa};

/// Measured costs, relative to each other: adding a row, making an entry, looking one up, and a word's
/// extra passes when it goes by a table.
const ROW_COST: usize = 4;
const ENTRY_COST: usize = 5;
const LOOKUP_COST: usize = 5;
const PASS_COST: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Method {
    AddSet,
    SubtractClear,
    /// With groups of this many bits.
    Table(usize),
}

/// How one word of a block of rows is multiplied.
#[derive(Clone, Copy)]
struct Plan {
    method: Method,
    /// The bits that any row has set.
    used: u64,
}

/// A table covers one vector of a strip, so that it stays in the first-level cache.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Entry(Vector);

thread_local! {
    /// Clearing a new one would cost a small tile as much as filling it.
    static TABLE: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

/// A left operand, ready to multiply any number of tiles.
pub struct Lookups {
    /// The first word of every row, then the second, and so on.
    words: Vec<u64>,
    /// One for each word and each block of [`MAX_ROWS`] rows. It is decided here and not by the tile,
    /// whose height depends on the number of threads.
    plans: Vec<Plan>,
    rows: usize,
    pub columns: usize,
}

impl Lookups {
    pub fn new(isa: Isa, bits: &BitMatrix) -> Self {
        let (rows, across) = (bits.rows(), bits.words_per_row());
        let (mut words, mut plans) = (Vec::with_capacity(rows * across), Vec::new());
        for word in 0..across {
            words.extend(bits.words().chunks_exact(across).map(|row| row[word]));
            for block in words[word * rows..].chunks(MAX_ROWS) {
                plans.push(dispatch!(isa, simd => cheapest(simd, block)));
            }
        }
        Self { words, plans, rows, columns: bits.columns() }
    }

    #[inline(always)]
    pub fn first_word(&self, row: usize) -> u64 {
        self.words[row]
    }

    fn plan(&self, word: usize, tile: &Tile) -> Plan {
        self.plans[word * self.rows.div_ceil(MAX_ROWS) + tile.region.rows.start / MAX_ROWS]
    }

    /// The rows of the right operand that [`Self::add`] depends on.
    pub fn needs(&self, word: usize, tile: &Tile) -> u64 {
        self.plan(word, tile).used
    }

    /// Adds the product of one word of each row with those 64 `rows` of the right operand.
    pub fn add(&self, isa: Isa, word: usize, rows: &Block, tile: &mut Tile) {
        let words = &self.words[word * self.rows..][tile.region.rows.clone()];
        let Plan { method, used } = self.plan(word, tile);
        let strips = &mut tile.strips;
        match method {
            _ if used == 0 => {}
            Method::AddSet => {
                dispatch!(isa, simd => add_rows::<_, false>(simd, rows, words, used, strips));
            }
            Method::SubtractClear => {
                dispatch!(isa, simd => add_rows::<_, true>(simd, rows, words, used, strips));
            }
            Method::Table(bits) => TABLE.with_borrow_mut(|table| {
                let entries = groups(used, bits) << bits;
                table.resize(entries.max(table.len()), Entry::default());
                let table = &mut table[..entries];
                for vector in 0..tile.region.vectors() {
                    dispatch!(isa, simd => match bits {
                        4 => add_entries::<_, 16>(simd, rows, table, words, vector, strips),
                        5 => add_entries::<_, 32>(simd, rows, table, words, vector, strips),
                        _ => add_entries::<_, 64>(simd, rows, table, words, vector, strips),
                    });
                }
            }),
        }
    }
}

/// How many groups of this many bits reach the last that is used.
fn groups(used: u64, bits: usize) -> usize {
    (WIDTH - used.leading_zeros() as usize).div_ceil(bits)
}

#[simd]
fn cheapest<S: Simd>(_: S, words: &[u64]) -> Plan {
    let (mut set, mut filled, mut used) = (0, 0, 0);
    for &word in words {
        set += word.count_ones() as usize;
        filled += usize::from(word != 0);
        used |= word;
    }
    let clear = (filled + 1) * used.count_ones() as usize - set;
    let single = |count: usize| ROW_COST * count;
    let table = |bits: usize| {
        (
            groups(used, bits) * ((ENTRY_COST << bits) + LOOKUP_COST * filled) + PASS_COST * filled,
            Method::Table(bits),
        )
    };
    let singly = (single(set), Method::AddSet).min((single(clear), Method::SubtractClear));
    Plan { method: singly.min(table(4)).min(table(5)).min(table(6)).1, used }
}

/// The sum of the `rows` whose bits are set.
#[inline(always)]
fn sum_of<S: Simd>(simd: S, rows: &Block, mut bits: u64) -> [f32x16<S>; WIDTH / LANES] {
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
    rows: &Block,
    words: &[u64],
    used: u64,
    strips: &mut [Strip],
) {
    let all = sum_of(simd, rows, if INVERTED { used } else { 0 });
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word == 0 {
            continue;
        }
        let sums = sum_of(simd, rows, if INVERTED { used & !word } else { word });
        for (vector, (&all, &sum)) in all.iter().zip(&sums).enumerate() {
            strip.set(vector, strip.get(simd, vector) + if INVERTED { all - sum } else { sum });
        }
    }
}

/// Fills a group's table with the sums of one vector of its `rows`, four entries at a time.
#[inline(always)]
fn tabulate<S: Simd, const SIZE: usize>(
    simd: S,
    rows: &[Strip],
    vector: usize,
    table: &mut [Entry; SIZE],
) {
    let (first, second) = (rows[0].get(simd, vector), rows[1].get(simd, vector));
    let lowest = [f32x16::splat(simd, -0.0), first, second, first + second];
    let fours = table.as_chunks_mut::<4>().0;
    for (entry, low) in fours[0].iter_mut().zip(lowest) {
        low.store_array(&mut entry.0);
    }
    for (bit, row) in rows[2..].iter().enumerate().take(SIZE.ilog2() as usize - 2) {
        let (row, (without, with)) = (row.get(simd, vector), fours.split_at_mut(1 << bit));
        for (without, with) in without.iter().zip(with) {
            let high = f32x16::load_array_ref(simd, &without[0].0) + row;
            for (entry, low) in with.iter_mut().zip(lowest) {
                (high + low).store_array(&mut entry.0);
            }
        }
    }
}

/// Adds one vector of the product, by a table of `SIZE` entries for each group.
#[simd]
fn add_entries<S: Simd, const SIZE: usize>(
    simd: S,
    rows: &Block,
    table: &mut [Entry],
    words: &[u64],
    vector: usize,
    strips: &mut [Strip],
) {
    let (bits, vector) = (SIZE.ilog2() as usize, vector % (WIDTH / LANES));
    let tables = table.as_chunks_mut::<SIZE>().0;
    for (table, rows) in tables.iter_mut().zip(rows.chunks(bits)) {
        tabulate(simd, rows, vector, table);
    }
    // A known length unrolls the loop over a whole word.
    if tables.len() == WIDTH.div_ceil(bits) {
        look_up(simd, &tables[..WIDTH.div_ceil(bits)], words, vector, strips);
    } else {
        look_up(simd, tables, words, vector, strips);
    }
}

#[inline(always)]
fn look_up<S: Simd, const SIZE: usize>(
    simd: S,
    tables: &[[Entry; SIZE]],
    words: &[u64],
    vector: usize,
    strips: &mut [Strip],
) {
    for (strip, &word) in strips.iter_mut().zip(words) {
        if word == 0 {
            continue;
        }
        // Two sums take turns, so that an addition need not wait for the last.
        let (mut sum, mut other, mut patterns) =
            (f32x16::splat(simd, -0.0), f32x16::splat(simd, -0.0), word);
        for table in tables {
            let entry = f32x16::load_array_ref(simd, &table[patterns as usize % SIZE].0);
            (sum, other, patterns) = (other, sum + entry, patterns >> SIZE.ilog2());
        }
        strip.set(vector, strip.get(simd, vector) + (sum + other));
    }
}
