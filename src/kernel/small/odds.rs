//! The odds of a small layer's units, from a table with an entry for each pattern of each four bits.
//!
//! Where a sum of weights gives a field, a product of their exponentials gives the odds at once. That
//! saves an exponential for each unit of each row, so long as no such product can overflow.

use fearless_simd::{f32x4, f32x16, prelude::*};
use ndarray::ArrayView3;

use super::SmallModels;
use super::row::{GROUP, PATTERNS, Row, Table, padded};
use crate::kernel::math::{self, RANGE};
use crate::kernel::reading::shuffle;
use crate::kernel::tile::WIDTH;

/// e^(scale × field) for one repeat at a time.
pub struct Odds<'a, 'b, S: Simd, const N: usize> {
    simd: S,
    models: &'a SmallModels<'b>,
    scale: f32,
    /// Every repeat's weights and target biases, in row-major order.
    stacked: [Vec<f32>; 2],
    /// What each source unit adds to the log-odds by being on.
    pub steps: Vec<Row<S, N>>,
    /// The log-odds when all are off.
    pub all_off: Row<S, N>,
    table: Table<S, N>,
    /// Whether the table holds factors of the odds, or else terms of their logarithm.
    pub holds_factors: bool,
}

impl<'a, 'b, S: Simd, const N: usize> Odds<'a, 'b, S, N> {
    #[inline(always)]
    pub fn new(simd: S, models: &'a SmallModels<'b>, scale: f32) -> Self {
        let (shape, weights) = (models.weight.dim(), row_major(simd, models.weight));
        Self {
            simd,
            models,
            scale,
            stacked: [weights, padded(models.target_bias)],
            steps: vec![Row::splat(simd, 0.0); shape.1],
            all_off: Row::splat(simd, 0.0),
            table: Row::table(simd, shape.1),
            holds_factors: false,
        }
    }

    /// Makes the table of a repeat that has about this many rows to look up.
    #[inline(always)]
    pub fn load(&mut self, repeat: usize, rows: usize) {
        let (simd, (_, sources, targets), source) =
            (self.simd, self.models.weight.dim(), self.models.source);
        let (zero, [weights, biases]) = (Row::splat(simd, 0.0), &self.stacked);
        let mut fields = Row::read(simd, biases, repeat * targets, targets);
        for (unit, step) in (repeat * sources..).zip(&mut self.steps) {
            let weights = Row::read(simd, weights, unit * targets, targets);
            let shift = source.off - self.models.source_offset[unit];
            if shift != 0.0 {
                fields = fields.plus_scaled(shift, &weights);
            }
            *step = zero.plus_scaled(self.scale * source.span(), &weights);
        }
        self.all_off = zero.plus_scaled(self.scale, &fields);
        self.holds_factors = rows > sources && self.stays_in_range();
        if self.holds_factors { self.tabulate::<true>() } else { self.tabulate::<false>() }
    }

    #[inline(always)]
    fn stays_in_range(&self) -> bool {
        let (mut sum, mut size) = (
            self.all_off,
            self.all_off.map(
                #[inline(always)]
                |term| term.abs(),
            ),
        );
        for step in &self.steps {
            (sum, size) = (
                sum.plus(step),
                size.zip(
                    step,
                    #[inline(always)]
                    |size, term| size + term.abs(),
                ),
            );
        }
        // This is twice the larger of the sums of the positive and of the negative terms.
        let excess = size.zip(
            &sum,
            #[inline(always)]
            |size, sum| (size + sum.abs()).max(2.0 * RANGE) - 2.0 * RANGE,
        );
        excess.fold().simd_eq(0.0).all_true()
    }

    #[inline(always)]
    fn tabulate<const FACTORS: bool>(&mut self) {
        for (group, (entries, steps)) in
            self.table.iter_mut().zip(self.steps.chunks(GROUP)).enumerate()
        {
            entries[0] = match group {
                0 if FACTORS => exps(self.all_off).cut(self.models.weight.dim().2, 0.0),
                0 => self.all_off,
                _ => Row::splat(self.simd, f32::from(FACTORS)),
            };
            for bit in 0..GROUP {
                let Some(&step) = steps.get(bit) else { break };
                let step = if FACTORS { exps(step) } else { step };
                for without in 0..1 << bit {
                    entries[without + (1 << bit)] = join::<_, _, FACTORS>(entries[without], &step);
                }
            }
        }
    }

    #[inline(always)]
    fn join_entries<const FACTORS: bool>(&self, mut state: u64) -> Row<S, N> {
        let mut row = self.table[0][state as usize % PATTERNS];
        for entries in &self.table[1..] {
            state >>= GROUP;
            row = join::<_, _, FACTORS>(row, &entries[state as usize % PATTERNS]);
        }
        row
    }

    /// The odds if the table holds factors, and otherwise their logarithms.
    #[inline(always)]
    pub fn look_up(&self, state: u64) -> Row<S, N> {
        if self.holds_factors {
            self.join_entries::<true>(state)
        } else {
            self.join_entries::<false>(state)
        }
    }

    /// The odds, which are zero past the last unit, and by how much their logarithms were cut short.
    #[inline(always)]
    pub fn given(&self, state: u64) -> (Row<S, N>, f32x16<S>) {
        if self.holds_factors {
            return (self.look_up(state), f32x16::splat(self.simd, 0.0));
        }
        let logs = self.look_up(state);
        let excess = logs.map(
            #[inline(always)]
            |log| log - log.min(RANGE),
        );
        (exps(logs).cut(self.models.weight.dim().2, 0.0), excess.fold())
    }
}

/// A [`padded`] copy in row-major order.
#[inline(always)]
fn row_major<S: Simd>(simd: S, stack: ArrayView3<f32>) -> Vec<f32> {
    let (_, rows, columns) = stack.dim();
    let Some(turned) = stack.permuted_axes([0, 2, 1]).to_slice().filter(|_| rows.min(columns) >= 4)
    else {
        return padded(stack.as_standard_layout().as_slice().expect("row-major"));
    };
    let mut values = vec![0.0; turned.len() + WIDTH];
    for (turned, values) in turned.chunks(rows * columns).zip(values.chunks_mut(rows * columns)) {
        // The last square of each side overlaps the one before it.
        for row in (0..rows.div_ceil(4)).map(|square| (4 * square).min(rows - 4)) {
            for column in (0..columns.div_ceil(4)).map(|square| (4 * square).min(columns - 4)) {
                let from = &turned[column * rows + row..][..3 * rows + 4];
                let to = &mut values[row * columns + column..][..3 * columns + 4];
                let load =
                    |line: usize| f32x4::from_slice(simd, &from[line * rows..line * rows + 4]);
                let square = shuffle(shuffle([load(0), load(1), load(2), load(3)]));
                for (line, values) in square.iter().enumerate() {
                    values.store_slice(&mut to[line * columns..line * columns + 4]);
                }
            }
        }
    }
    values
}

#[inline(always)]
fn exps<S: Simd, const N: usize>(row: Row<S, N>) -> Row<S, N> {
    row.map(
        #[inline(always)]
        |log| math::exp(log),
    )
}

#[inline(always)]
fn join<S: Simd, const N: usize, const FACTORS: bool>(
    row: Row<S, N>,
    other: &Row<S, N>,
) -> Row<S, N> {
    if FACTORS { row.times(other) } else { row.plus(other) }
}
