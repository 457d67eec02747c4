//! Sampling from one model into a data set.

use std::ops::Range;

use burn::prelude::{Backend, Tensor};

use super::{gibbs, start_from_belief, start_from_means};
use crate::backend::{States, in_pool};
use crate::data::Dataset;
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::{BitMatrix, spans};
use crate::model::Rbm;
use crate::rng::{Key, Purpose};

/// Chains that run together, which bounds memory however many are asked for.
const BLOCK: usize = 1024;

impl<B: Backend> Rbm<B> {
    /// The Gibbs sweeps that suit this model: 32 after belief generation, and otherwise 1000.
    pub fn default_sweeps(&self) -> usize {
        if self.belief().is_some() { 32 } else { 1000 }
    }

    /// Starts `count` independent chains and gives their states after `sweeps` Gibbs sweeps.
    ///
    /// Chains start by belief generation if the model was trained that way, and otherwise from
    /// independent units with the data's means. With the same seed, more sweeps continue the same
    /// chains.
    ///
    /// # Errors
    ///
    /// If `count` is zero or past the limit.
    pub fn sample(&self, count: usize, sweeps: usize, seed: u64) -> Result<Dataset> {
        if count == 0 {
            return Err(Error::setting("count", "must be at least 1"));
        }
        check_size("samples", &[count, self.visible()], DATA_LIMIT)?;
        let upward = self.stack.upward();
        let fair = || Tensor::full([1, 1, self.visible()], self.units().mean(0.5), &self.device());
        let means = self.data_mean.as_ref().map_or_else(fair, |mean| mean.val());
        Ok(self.run_chains(
            count,
            sweeps,
            Key::new(seed).of(Purpose::Sample),
            |rows, key| match self.belief() {
                Some(data) => start_from_belief(&upward, &data, rows.len(), key),
                None => start_from_means(&upward, means.clone(), rows.len(), key),
            },
        ))
    }

    /// Starts a chain at each of `rows` and gives their states after `sweeps` Gibbs sweeps.
    /// One sweep gives a reconstruction.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the rows have a column for each visible unit.
    pub fn gibbs(&self, rows: &Dataset, sweeps: usize, seed: u64) -> Result<Dataset> {
        self.check_columns(rows)?;
        let key = Key::new(seed).of(Purpose::Reconstruction);
        Ok(self.run_chains(rows.rows(), sweeps, key, |block, _| {
            rows.states(block, 1, self.units(), &self.device())
        }))
    }

    fn run_chains(
        &self,
        count: usize,
        sweeps: usize,
        key: Key,
        start: impl Fn(Range<usize>, Key) -> States<B> + Send + Sync,
    ) -> Dataset {
        let (upward, units) = (self.stack.upward(), self.units());
        let mut ends =
            Dataset { bits: BitMatrix::new(self.visible()), image_shape: self.image_shape() };
        in_pool::<B, _>(|| {
            for block in spans(count, BLOCK) {
                let key = key.at(block.start as u64);
                let states = start(block, key.of(Purpose::Start));
                let states = gibbs(&upward, states, sweeps, key);
                ends.bits.push_words(states.to_bits(units.levels()).into_words());
            }
        });
        ends
    }
}
