//! Stacks of models with at most 64 units a layer, for which setting up tiles would cost more than
//! the arithmetic. A state is one word, and one call serves every repeat.

mod energy;
mod merge;
mod odds;
mod row;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array3, ArrayView3};

use super::draw::{Given, draw_rows};
use super::random::{BURST, Uniforms};
use super::tile::{LANES, ROW_STEP, WIDTH};
use super::{Isa, Levels};
use crate::rng::Key;
use odds::Odds;

/// Calls a kernel with as few vectors to a row as hold this many units.
macro_rules! sized {
    ($isa:expr, $units:expr, $module:ident::$kernel:ident($($argument:expr),*)) => {
        dispatch!($isa, simd => match $units.div_ceil(LANES) {
            1 => $module::$kernel::<_, 1>(simd, $($argument),*),
            2 => $module::$kernel::<_, 2>(simd, $($argument),*),
            3 => $module::$kernel::<_, 3>(simd, $($argument),*),
            _ => $module::$kernel::<_, 4>(simd, $($argument),*),
        })
    };
}

/// Like a [`Projection`](super::Projection), with each slice holding every repeat in turn.
#[derive(Clone, Copy)]
pub struct SmallModels<'a> {
    pub isa: Isa,
    /// `[repeats, source, target]`, in any layout.
    pub weight: ArrayView3<'a, f32>,
    pub source_offset: &'a [f32],
    pub target_bias: &'a [f32],
    pub source: Levels,
    pub target: Levels,
}

impl SmallModels<'_> {
    pub fn suit(sources: usize, targets: usize) -> bool {
        sources.max(targets) <= WIDTH
    }

    /// A draw of the target layer, given each of `states`.
    pub fn draw(&self, states: &[u64], key: Key) -> Vec<u64> {
        sized!(self.isa, self.weight.dim().2, self::draw(self, states, key))
    }

    /// The free energy of each of `states`.
    pub fn free_energy(
        &self,
        source_bias: &[f32],
        target_offset: &[f32],
        states: &[u64],
    ) -> Vec<f32> {
        sized!(
            self.isa,
            self.weight.dim().2,
            energy::each(self, source_bias, target_offset, states)
        )
    }

    /// Each repeat's sum of those with `weights`, and then the sum's gradients with respect to the
    /// weight and the source and target biases.
    pub fn weighted_free_energy(
        &self,
        source_bias: &[f32],
        target_offset: &[f32],
        states: &[u64],
        weights: &[f32],
    ) -> [Array3<f32>; 4] {
        let (repeats, sources, targets) = self.weight.dim();
        let [sums, weight, source_bias, target_bias] = sized!(
            self.isa,
            targets,
            energy::weighted(self, source_bias, target_offset, states, weights)
        );
        [
            (sums, 1, 1),
            (weight, sources, targets),
            (source_bias, 1, sources),
            (target_bias, 1, targets),
        ]
        .map(|(values, rows, columns)| {
            Array3::from_shape_vec((repeats, rows, columns), values)
                .expect("a value for each place")
        })
    }
}

#[simd]
fn draw<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    states: &[u64],
    key: Key,
) -> Vec<u64> {
    let (repeats, _, targets) = models.weight.dim();
    let rows = states.len() / repeats;
    let mut odds = Odds::<S, N>::new(simd, models, -models.target.span());
    let mut values = vec![0.0; rows.min(ROW_STEP) * targets + BURST * LANES];
    let mut drawn = vec![0; states.len()];
    for (repeat, (states, drawn)) in states.chunks(rows).zip(drawn.chunks_mut(rows)).enumerate() {
        odds.load(repeat, rows);
        let uniforms = Uniforms { key: key.skip_repeats(repeat), band: 0 };
        for (block, (states, drawn)) in
            states.chunks(ROW_STEP).zip(drawn.chunks_mut(ROW_STEP)).enumerate()
        {
            // Each row's padding spills into the next, which then overwrites it.
            for (row, &state) in states.iter().enumerate() {
                for (vector, odds) in odds.look_up(state).0.into_iter().enumerate() {
                    odds.store_slice(&mut values[row * targets + vector * LANES..][..LANES]);
                }
            }
            let given = if odds.holds_factors { Given::Odds } else { Given::Logarithms(1.0) };
            draw_rows(simd, (given, &values), uniforms, [block * ROW_STEP, targets], drawn);
        }
    }
    drawn
}
