//! Rows of the training data as states. A device that has room for the data keeps it.

use std::slice::from_ref;

use burn::prelude::Backend;

use crate::backend::{States, ops, random, upload};
use crate::data::Dataset;
use crate::kernel::{BitMatrix, Distribution, Matrix};
use crate::model::Stack;
use crate::rng::Key;

/// The most bytes of values, or of marks for missing cells, that a device keeps.
const KEPT: u128 = 1 << 30;

pub struct Feed<B: Backend> {
    pub data: Dataset,
    /// The rows, or the chances that they are drawn from.
    kept: Option<States<B>>,
    kept_missing: Option<States<B>>,
}

impl<B: Backend> Feed<B> {
    pub fn new(data: Dataset, stack: &Stack<B>) -> Self {
        let device = stack.device();
        let fits = |bytes: usize| {
            ops::<B>().room(&device).is_some_and(|room| bytes as u128 <= room.min(KEPT))
        };
        let keep =
            |bits: &BitMatrix| fits(size_of_val(bits.words())).then(|| States::kept(bits, &device));
        let kept = match (data.chances(), data.matrix.bits()) {
            (None, Some(bits)) => keep(bits),
            _ if !fits(4 * data.rows() * data.width()) => None,
            (None, None) => Some(data.states(0..data.rows(), 1, &stack.visible, &device)),
            (Some(chances), _) => Some(States::Values(upload(
                chances.to_vec(),
                [1, data.rows(), data.width()],
                &device,
            ))),
        };
        Self { kept, kept_missing: data.missing.as_ref().and_then(keep), data }
    }

    /// Each repeat's share of the rows, with probabilities drawn.
    pub fn known(&self, stack: &Stack<B>, rows: &[usize], key: Key) -> States<B> {
        let ([repeats, ..], levels, device) =
            (stack.dims(), stack.visible.levels(), stack.device());
        let Some(kept) = &self.kept else {
            let shares = (0..).zip(rows.chunks(rows.len() / repeats));
            let drawn =
                shares.map(|(repeat, rows)| self.data.drawn(rows, key.skip_repeats(repeat)));
            let known = stack.visible.encode(Matrix::concat(&Vec::from_iter(drawn)));
            return States::from_matrix(known, repeats, levels, &device);
        };
        let chosen = ops().select(from_ref(kept), rows, repeats, levels);
        if self.data.chances().is_none() {
            return chosen;
        }
        let is_on = random(Distribution::Uniform, key, chosen.dims(), &device)
            .lower(chosen.to_values(levels));
        States::Values(is_on.float() * levels.span() + levels.off)
    }

    /// States that are on where those rows have a missing cell, if the data has any.
    pub fn missing(&self, stack: &Stack<B>, rows: &[usize]) -> Option<States<B>> {
        let ([repeats, ..], levels, missing) =
            (stack.dims(), stack.visible.levels(), self.data.missing.as_ref()?);
        Some(match &self.kept_missing {
            Some(kept) => ops().select(from_ref(kept), rows, repeats, levels),
            None => States::from_bits(
                missing.select(rows.iter().copied()),
                repeats,
                levels,
                &stack.device(),
            ),
        })
    }
}
