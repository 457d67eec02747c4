//! What each update sees of the data.

use burn::prelude::Backend;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::feed::Feed;
use crate::backend::{Side, States, ops};
use crate::data::Dataset;
use crate::model::{Phase, Stack};
use crate::rng::{Key, Purpose};
use crate::sampler::{Clamp, Gibbs};

/// Sweeps that draw a row's missing cells. With the rest held, few are enough.
const MISSING_SWEEPS: usize = 8;

/// Every epoch visits each row once, or as often as its weight asks, in an order that depends only
/// on the key and the epoch.
pub struct Batches<B: Backend> {
    pub feed: Feed<B>,
    /// The layer from which missing cells are first guessed.
    guesses: Side<B>,
    /// Rows in every batch but an epoch's last, which has the remainder.
    size: usize,
    repeats: usize,
    key: Key,
    /// An epoch, and each repeat's order in it.
    shuffled: Option<(usize, Vec<Vec<usize>>)>,
    /// The states of a batch that is the same in every update.
    constant: Option<States<B>>,
}

impl<B: Backend> Batches<B> {
    pub fn new(data: Dataset, stack: &Stack<B>, guesses: Side<B>, size: usize, key: Key) -> Self {
        let (size, key, [repeats, ..]) =
            (size.min(data.rows()), key.of(Purpose::Shuffle), stack.dims());
        Self {
            feed: Feed::new(data, stack),
            guesses,
            size,
            repeats,
            key,
            shuffled: None,
            constant: None,
        }
    }

    pub fn per_epoch(&self) -> usize {
        self.feed.data.rows().div_ceil(self.size)
    }

    /// The positive phase of an update, and states for chains to start from, which count equally.
    pub fn get(&mut self, stack: &Stack<B>, update: usize, key: Key) -> (Phase<B>, States<B>) {
        let (count, repeats) = (self.feed.data.rows(), self.repeats);
        let whole = (self.size == count).then(|| {
            self.constant.clone().unwrap_or_else(|| {
                self.states(stack, &Vec::from_iter(0..count).repeat(repeats), key.at(0))
            })
        });
        if self.feed.data.missing.is_none() && self.feed.data.chances().is_none() {
            self.constant.clone_from(&whole);
        }
        let starts =
            whole.clone().filter(|_| self.feed.data.weights.is_none()).unwrap_or_else(|| {
                let rows = self.rows(update);
                self.states(stack, &rows, key.at(1))
            });
        // A batch that is all of the data can have its weights exactly.
        let shares = whole.as_ref().and_then(|_| self.feed.data.shares(repeats, &stack.device()));
        (
            Phase { weights: shares, ..Phase::uniform(whole.unwrap_or_else(|| starts.clone())) },
            starts,
        )
    }

    /// Each repeat's share of the rows, with probabilities and missing cells drawn.
    fn states(&self, stack: &Stack<B>, rows: &[usize], key: Key) -> States<B> {
        let (each, known) = (rows.len() / self.repeats, self.feed.known(stack, rows, key));
        // The places in the batch at which some repeat has a missing cell.
        let gaps = Vec::from_iter((0..each).filter(|&place| {
            rows[place..].iter().step_by(each).any(|&row| !self.feed.data.is_complete(row))
        }));
        let places = Vec::from_iter(
            (0..self.repeats).flat_map(|repeat| gaps.iter().map(move |gap| repeat * each + gap)),
        );
        let incomplete = Vec::from_iter(places.iter().map(|&place| rows[place]));
        let Some(free) = gaps.first().and_then(|_| self.feed.missing(stack, &incomplete)) else {
            return known;
        };

        let (upward, levels, key) =
            (stack.upward(), stack.visible.levels(), key.of(Purpose::Missing));
        let held = ops().select(std::slice::from_ref(&known), &places, self.repeats, levels);
        let clamp = Some(Clamp { known: held, free, levels });
        let guess = Clamp::apply(clamp.as_ref(), ops().draw_alone(&self.guesses, gaps.len(), key));
        let filled =
            Gibbs::new(&upward, MISSING_SWEEPS).run(guess, MISSING_SWEEPS, clamp.as_ref(), key);
        let chosen = (0..rows.len())
            .map(|place| places.binary_search(&place).map_or(place, |index| rows.len() + index));
        ops().select(&[known, filled], &Vec::from_iter(chosen), self.repeats, levels)
    }

    /// The rows of an update, for each repeat in turn.
    fn rows(&mut self, update: usize) -> Vec<usize> {
        let (epoch, batch) = (update / self.per_epoch(), update % self.per_epoch());
        self.shuffled.take_if(|(shuffled, _)| *shuffled != epoch);
        let order = |repeat| {
            let mut stream = self.key.at(epoch as u64).skip_repeats(repeat).stream();
            let mut order = match self.feed.data.weights {
                Some(_) => self.feed.data.by_weight(self.feed.data.rows(), stream.random()),
                None => Vec::from_iter(0..self.feed.data.rows()),
            };
            order.shuffle(&mut stream);
            order
        };
        let (_, orders) =
            self.shuffled.get_or_insert_with(|| (epoch, (0..self.repeats).map(order).collect()));
        orders
            .iter()
            .flat_map(|order| order[batch * self.size..].iter().take(self.size))
            .copied()
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{self, Tested, cases};
    use crate::unit::Units;

    proptest! {
        #![proptest_config(cases(64))]

        #[test]
        fn an_epoch_visits_each_row_once_whatever_came_before(rows in 20..60usize, size in 1..80usize, seed: u64) {
            let stack = testing::strong(Units::Binary).stack;
            let new = || Batches::new(testing::rows(0..rows, 4), &stack, stack.upward().source, size, Key::new(seed));
            let epoch = |batches: &mut Batches<Tested>, epoch: usize| -> Vec<usize> {
                let count = batches.per_epoch();
                (0..count).flat_map(|batch| batches.rows(epoch * count + batch)).collect()
            };
            let mut batches = new();
            let (first, mut second) = (epoch(&mut batches, 0), epoch(&mut batches, 1));
            prop_assert_ne!(&first, &second);
            prop_assert_eq!(&epoch(&mut new(), 1), &second);
            second.sort_unstable();
            prop_assert_eq!(second, Vec::from_iter(0..rows));
        }
    }
}
