//! Products whose left operand is bits, made of additions alone.
//!
//! The inner dimension is cut into groups of a few bits. A table holds the sum of the right
//! operand's rows for every pattern of a group, so a row of the product takes one addition for each
//! group that has a bit set. Groups of one bit make that a plain sum of rows, which suits sparse
//! states and small batches; larger groups repay their tables on dense states and large batches.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::tile::{MAX_ROWS, ROW_STEP, Region, Strip, Tile, WIDTH, share, spans};
use super::{BitMatrix, Isa};

/// The most strips in a table, so that it stays in cache beside its tile.
const TABLE_STRIPS: usize = 1000;
/// What it costs to build an entry of a table, in look-ups.
const BUILD_COST: f32 = 3.0;

/// How each word of the left operand is cut into groups.
#[derive(Clone, Copy, Debug)]
struct Grouping {
    bits: usize,
}

impl Grouping {
    fn cheapest(rows: usize, density: f32) -> Self {
        let cost = |grouping: &Self| {
            let in_use = 1.0 - (1.0 - density).powi(grouping.bits as i32);
            let lookups = in_use * WIDTH.div_ceil(grouping.bits) as f32;
            lookups * rows.min(MAX_ROWS) as f32 + BUILD_COST * grouping.entries_per_word() as f32
        };
        (1..=6)
            .map(|bits| Self { bits })
            .min_by(|a, b| cost(a).total_cmp(&cost(b)))
            .expect("six to choose from")
    }

    /// The empty pattern has no entry.
    fn entries_per_group(self) -> usize {
        (1 << self.bits) - 1
    }

    fn entries_per_word(self) -> usize {
        WIDTH / self.bits * self.entries_per_group() + (1 << (WIDTH % self.bits)) - 1
    }

    fn words_per_table(self) -> usize {
        (TABLE_STRIPS / self.entries_per_word()).max(1)
    }
}

/// The entries that a block of rows takes from each table, ordered by table and then by row.
struct Lists {
    entries: Vec<u16>,
    starts: Vec<usize>,
}

/// A left operand, ready to multiply any number of tiles.
pub struct Lookups {
    grouping: Grouping,
    blocks: Vec<Lists>,
    depth: usize,
}

/// The right operand of a product.
pub trait Right {
    /// Copies up to 64 rows of the given columns, starting from `first`, a multiple of 64.
    fn read<S: Simd>(&self, simd: S, first: usize, columns: Range<usize>, strips: &mut [Strip]);
}

impl Lookups {
    pub fn new(isa: Isa, bits: &BitMatrix) -> Self {
        let size = bits.rows() * bits.columns();
        let grouping = Grouping::cheapest(bits.rows(), bits.count_ones(isa) as f32 / size as f32);
        let blocks = share(spans(bits.rows(), ROW_STEP).collect(), 8 * size, |rows| {
            dispatch!(isa, simd => match grouping.bits {
                1 => list::<_, 1>(simd, bits, rows),
                2 => list::<_, 2>(simd, bits, rows),
                3 => list::<_, 3>(simd, bits, rows),
                4 => list::<_, 4>(simd, bits, rows),
                5 => list::<_, 5>(simd, bits, rows),
                _ => list::<_, 6>(simd, bits, rows),
            })
        });
        Self { grouping, blocks, depth: bits.columns() }
    }

    /// One tile of `bits × right`, and the same columns of the single row `dense × right`.
    pub fn multiply(
        &self,
        isa: Isa,
        dense: &[f32],
        right: &impl Right,
        region: Region,
    ) -> (Tile, Strip) {
        let mut tile = Tile::zeros(region);
        let mut dense_product = Strip::ZERO;
        let mut table = Vec::with_capacity(TABLE_STRIPS);
        let mut rows = [Strip::ZERO; WIDTH];
        for (index, depths) in
            spans(self.depth, self.grouping.words_per_table() * WIDTH).enumerate()
        {
            table.clear();
            for (first, dense) in depths.clone().step_by(WIDTH).zip(dense[depths].chunks(WIDTH)) {
                let rows = &mut rows[..dense.len()];
                dispatch!(isa, simd => right.read(simd, first, tile.region.columns.clone(), rows));
                dispatch!(isa, simd => tabulate(simd, self.grouping, rows, dense, &mut table, &mut dense_product));
            }
            self.accumulate(isa, index, &table, &mut tile);
        }
        (tile, dense_product)
    }

    fn accumulate(&self, isa: Isa, index: usize, table: &[Strip], tile: &mut Tile) {
        let blocks = &self.blocks[tile.region.rows.start / ROW_STEP..];
        for (lists, strips) in blocks.iter().zip(tile.strips.chunks_mut(ROW_STEP)) {
            let (entries, starts) = (&lists.entries, &lists.starts[index * strips.len()..]);
            dispatch!(isa, simd => match tile.region.vectors() {
                1 => add_entries::<_, 1>(simd, table, entries, starts, strips),
                2 => add_entries::<_, 2>(simd, table, entries, starts, strips),
                3 => add_entries::<_, 3>(simd, table, entries, starts, strips),
                _ => add_entries::<_, 4>(simd, table, entries, starts, strips),
            });
        }
    }
}

#[simd]
fn list<S: Simd, const BITS: usize>(_: S, bits: &BitMatrix, rows: Range<usize>) -> Lists {
    let grouping = Grouping { bits: BITS };
    let mut lists = Lists { entries: Vec::new(), starts: vec![0] };
    let mut found = [0; TABLE_STRIPS + WIDTH];
    for words in spans(bits.words_per_row(), grouping.words_per_table()) {
        for row in rows.clone() {
            let mut count = 0;
            for (position, &word) in bits.row(row)[words.clone()].iter().enumerate() {
                if word == 0 {
                    continue;
                }
                for group in 0..WIDTH.div_ceil(BITS) {
                    // Writing first and counting after spares a branch that can't be predicted.
                    let pattern = (word >> (group * BITS)) as usize & grouping.entries_per_group();
                    let first = position * grouping.entries_per_word()
                        + group * grouping.entries_per_group();
                    found[count] = (first + pattern).wrapping_sub(1) as u16;
                    count += usize::from(pattern != 0);
                }
            }
            lists.entries.extend_from_slice(&found[..count]);
            lists.starts.push(lists.entries.len());
        }
    }
    lists
}

/// Appends the entries for one word's `rows`, and adds those rows' share of the dense product.
#[simd]
fn tabulate<S: Simd>(
    simd: S,
    grouping: Grouping,
    rows: &[Strip],
    dense: &[f32],
    table: &mut Vec<Strip>,
    dense_product: &mut Strip,
) {
    let mut sum = Strip::ZERO;
    for (row, &weight) in rows.iter().zip(dense) {
        sum.add_scaled(simd, weight, row);
    }
    dense_product.add_scaled(simd, 1.0, &sum);
    for group in rows.chunks(grouping.bits) {
        let first = table.len();
        for row in group {
            let earlier = first..table.len();
            table.push(*row);
            for entry in earlier {
                let mut sum = *row;
                sum.add_scaled(simd, 1.0, &table[entry]);
                table.push(sum);
            }
        }
    }
}

#[simd]
fn add_entries<S: Simd, const VECTORS: usize>(
    simd: S,
    table: &[Strip],
    entries: &[u16],
    starts: &[usize],
    strips: &mut [Strip],
) {
    for (strip, ends) in strips.iter_mut().zip(starts.windows(2)) {
        if ends[0] == ends[1] {
            continue;
        }
        let mut sums = [f32x16::splat(simd, 0.0); VECTORS];
        for &entry in &entries[ends[0]..ends[1]] {
            let entry = &table[usize::from(entry)];
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum += entry.get(simd, vector);
            }
        }
        for (vector, sum) in sums.into_iter().enumerate() {
            strip.set(vector, strip.get(simd, vector) + sum);
        }
    }
}
