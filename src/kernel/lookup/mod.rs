//! Products whose left operand is bits, made of additions alone.
//!
//! The inner dimension is taken a word, or 64 rows of the right operand, at a time. Loads bound every
//! method, so each word goes by the one that needs the fewest for its bits.

mod rounded;
mod rows;
pub mod shallow;
pub mod sparse;
mod table;
#[cfg(test)]
mod tests;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::blocks::Blocks;
use super::tile::{LANES, MAX_ROWS, Tile, WIDTH};
use super::{BitMatrix, Isa};
pub use rounded::Rounded;

/// Measured costs, relative to each other: adding a row, making an entry, looking one up, a word's
/// extra passes when it goes by a table, and rounding a block.
const ROW_COST: usize = 4;
const ENTRY_COST: usize = 5;
const LOOKUP_COST: usize = 5;
const PASS_COST: usize = 4;
const ROUNDING_COST: usize = 800;
/// More entries than this crowd the first-level cache, and each look-up then costs one more.
const ROOMY: usize = 512;

/// How closely a product is computed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// As floats allow.
    Full,
    /// To within 1e-4 of the largest value, which serves to draw units and to anneal.
    Draws,
    /// The same, where the right operand is [kept](super::Kept) and so costs nothing to round.
    KeptDraws,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Method {
    AddSet,
    SubtractClear,
    Runs,
    Changes,
    /// With groups of this many bits.
    Table(usize),
    Rounded(usize),
}

/// How one word of a block of rows is multiplied.
#[derive(Clone, Copy)]
struct Plan {
    method: Method,
    /// The bits that any row has set.
    used: u64,
    /// The mean number that are set, in rows that have any.
    usual: f32,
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
    pub fn new(isa: Isa, bits: &BitMatrix, precision: Precision) -> Self {
        let (rows, across) = (bits.rows(), bits.words_per_row());
        let (mut words, mut plans) = (Vec::with_capacity(rows * across), Vec::new());
        for word in 0..across {
            words.extend(bits.words().chunks_exact(across).map(|row| row[word]));
            for block in words[word * rows..].chunks(MAX_ROWS) {
                plans.push(dispatch!(isa, simd => cheapest(simd, block, precision)));
            }
        }
        Self { words, plans, rows, columns: bits.columns() }
    }

    fn plan(&self, word: usize, tile: &Tile) -> Plan {
        self.plans[word * self.rows.div_ceil(MAX_ROWS) + tile.region.rows.start / MAX_ROWS]
    }

    /// Adds the product of one word of each row with its block of the right operand.
    pub fn add(&self, isa: Isa, word: usize, blocks: &mut Blocks, tile: &mut Tile) {
        let words = &self.words[word * self.rows..][tile.region.rows.clone()];
        let plan @ Plan { method, used, .. } = self.plan(word, tile);
        if used == 0 {
            return;
        } else if let Method::Rounded(bits) = method
            && let Some(rounded) = blocks.rounded(word)
        {
            return rounded.add(isa, words, plan, bits, tile);
        }
        let rows = blocks.floats(word, used);
        let strips = &mut tile.strips;
        let subtracts = matches!(method, Method::SubtractClear | Method::Runs | Method::Changes);
        let would_cancel = subtracts && dispatch!(isa, simd => rows::has_huge_value(simd, rows));
        match if would_cancel { Method::AddSet } else { method } {
            Method::AddSet => dispatch!(isa, simd => rows::add_set(simd, rows, words, strips)),
            Method::SubtractClear => {
                dispatch!(isa, simd => rows::subtract_clear(simd, rows, words, used, strips));
            }
            Method::Runs => table::with_room((WIDTH + 1) * WIDTH / LANES, |room| {
                let totals = bytemuck::cast_slice_mut(room).try_into().expect("just sized");
                dispatch!(isa, simd => rows::add_runs(simd, rows, totals, words, used, strips));
            }),
            Method::Changes => dispatch!(isa, simd => rows::add_changes(simd, rows, words, strips)),
            Method::Table(bits) | Method::Rounded(bits) => {
                table::add(isa, rows, words, used, bits, tile.region.vectors(), strips)
            }
        }
    }
}

/// How many groups of this many bits reach the last that is used.
fn groups(used: u64, bits: usize) -> usize {
    (used.bit_width() as usize).div_ceil(bits)
}

#[simd]
fn cheapest<S: Simd>(_: S, words: &[u64], precision: Precision) -> Plan {
    let count = |word: u64| word.count_ones() as usize;
    let (mut set, mut filled, mut used, mut runs, mut changes) = (0, 0, 0, 0, count(words[0]));
    for &word in words {
        set += count(word);
        filled += usize::from(word != 0);
        used |= word;
        runs += count(word & !(word << 1));
    }
    for (&before, &word) in words.iter().zip(&words[1..]) {
        changes += count(word ^ before).min(count(word));
    }
    let singly = [
        (ROW_COST * set, Method::AddSet),
        (ROW_COST * ((filled + 1) * count(used) - set), Method::SubtractClear),
        (ROW_COST * (2 * runs + WIDTH), Method::Runs),
        (ROW_COST * (changes * 5 / 4 + filled), Method::Changes),
    ];
    let tables = [4, 5, 6].map(|bits| {
        let groups = groups(used, bits);
        let look_up = LOOKUP_COST + usize::from(groups << bits > ROOMY);
        let cost = groups * ((ENTRY_COST << bits) + look_up * filled);
        let full = (cost + PASS_COST * filled, Method::Table(bits));
        let rounded = |cost_of_rounding| {
            (cost / 2 + 2 * PASS_COST * filled + cost_of_rounding, Method::Rounded(bits))
        };
        match precision {
            Precision::Full => full,
            Precision::Draws => full.min(rounded(ROUNDING_COST)),
            Precision::KeptDraws => full.min(rounded(0)),
        }
    });
    let (_, method) = tables.into_iter().chain(singly).min().expect("there are methods");
    Plan { method, used, usual: set as f32 / filled as f32 }
}
