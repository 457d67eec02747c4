//! Which rows each update sees.

use rand::seq::SliceRandom;

use crate::rng::{Key, Purpose};

/// Every epoch visits each row once, in an order that depends only on the key and the epoch.
pub struct Batches {
    rows: usize,
    size: usize,
    repeats: usize,
    key: Key,
    /// An epoch, and each repeat's order in it.
    shuffled: Option<(usize, Vec<Vec<usize>>)>,
}

impl Batches {
    pub fn new(rows: usize, size: usize, repeats: usize, key: Key) -> Self {
        Self { rows, size: size.min(rows), repeats, key: key.of(Purpose::Shuffle), shuffled: None }
    }

    /// Rows in every batch but an epoch's last, which has the remainder.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn per_epoch(&self) -> usize {
        self.rows.div_ceil(self.size)
    }

    /// The rows of an update, for each repeat in turn.
    pub fn rows(&mut self, update: usize) -> Vec<usize> {
        let (epoch, batch) = (update / self.per_epoch(), update % self.per_epoch());
        self.shuffled.take_if(|(shuffled, _)| *shuffled != epoch);
        let order = |repeat| {
            let mut order = Vec::from_iter(0..self.rows);
            order.shuffle(&mut self.key.at(epoch as u64).skip_repeats(repeat).stream());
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
    use crate::testing::cases;

    proptest! {
        #![proptest_config(cases(64))]

        #[test]
        fn an_epoch_visits_each_row_once_whatever_came_before(rows in 20..60usize, size in 1..80usize, seed: u64) {
            let new = || Batches::new(rows, size, 1, Key::new(seed));
            let epoch = |batches: &mut Batches, epoch: usize| -> Vec<usize> {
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
