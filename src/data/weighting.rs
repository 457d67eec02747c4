//! How much each row counts.

use std::collections::HashMap;

use rand::seq::SliceRandom;
use rand::{Rng, RngExt};

use super::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{Isa, share, spans};

/// The most rows that are compared with each other.
const COMPARED_ROWS: usize = 500_000;

impl Dataset {
    /// The same rows, each counting in proportion to its weight.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless there is one for each row, none is negative and some are positive.
    pub fn with_weights(self, weights: Vec<f32>) -> Result<Self> {
        let refuse = |problem| Err(Error::Shape(problem));
        if weights.len() != self.rows() {
            return refuse(format!("{} weights do not fit {} rows", weights.len(), self.rows()));
        } else if let Some(row) =
            weights.iter().position(|weight| !(0.0..f32::MAX).contains(weight))
        {
            return refuse(format!("row {} has weight {}, not 0 or more", row + 1, weights[row]));
        } else if weights.iter().all(|&weight| weight == 0.0) {
            return refuse("every row has weight 0".into());
        }
        Ok(Self { weights: Some(weights), has_counts: false, ..self })
    }

    /// The same rows, each with its weight divided by the number that agree with it in at least this
    /// share of their cells. A crowd of near copies, as in a protein family, then counts as one. The
    /// cost grows with the square of the number of rows.
    ///
    /// # Errors
    ///
    /// If the share is not above 0 and at most 1, the data is measurements, or it has over 500,000 rows.
    pub fn reweighted(self, identity: f64) -> Result<Self> {
        let refuse = |problem: String| Err(Error::setting("reweight", problem));
        let Some(bits) = self.matrix.bits() else {
            return refuse("compares states, and the data is measurements".into());
        };
        if !(identity > 0.0 && identity <= 1.0) {
            return refuse(format!("must be above 0 and at most 1, not {identity}"));
        } else if self.rows() > COMPARED_ROWS {
            return refuse(format!(
                "compares at most {COMPARED_ROWS} rows; give larger data its --weights"
            ));
        }
        let differing = ((1.0 - identity) * self.columns() as f64 + 1e-9) as u32;
        let reach = differing * self.bits_per_change();
        let crowds = share(spans(self.rows(), 64).collect(), usize::MAX, |rows| {
            let mut crowds = vec![0; rows.len()];
            // A block of the others stays in cache for all of these rows.
            for others in spans(self.rows(), 512) {
                for (crowd, row) in crowds.iter_mut().zip(rows.clone()) {
                    let distances = bits.distances(Isa::new(), others.clone(), bits.row(row));
                    *crowd += distances.iter().filter(|&&distance| distance <= reach).count();
                }
            }
            crowds
        });
        let weights =
            (0..).zip(crowds.concat()).map(|(row, crowd)| (self.weight(row) / crowd as f64) as f32);
        let weights = weights.collect();
        self.with_weights(weights)
    }

    /// The bits in which two rows differ for each cell in which they do.
    pub(crate) fn bits_per_change(&self) -> u32 {
        1 + u32::from(self.schema.states.is_some())
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row].into())
    }

    pub(crate) fn total_weight(&self) -> f64 {
        (0..self.rows()).map(|row| self.weight(row)).sum()
    }

    /// The rows that have any weight.
    pub(crate) fn counted_rows(&self) -> impl Iterator<Item = usize> {
        (0..self.rows()).filter(|&row| self.weight(row) > 0.0)
    }

    /// The mean of a figure for each row, by the rows' weights.
    pub fn mean_of(&self, figures: &[f64]) -> f64 {
        (0..self.rows()).zip(figures).map(|(row, figure)| self.weight(row) * figure).sum::<f64>()
            / self.total_weight()
    }

    /// The weights, if they tell how often each row was seen.
    pub(crate) fn counts(&self) -> Option<&[f32]> {
        self.weights.as_deref().filter(|_| self.has_counts)
    }

    /// The number of rows that these stand for.
    pub(crate) fn observations(&self) -> usize {
        self.counts().map_or(self.rows(), |_| self.rows().max(self.total_weight() as usize))
    }

    /// So many row numbers, each as often as its weight asks, to within one. The `shift`, from 0 to 1,
    /// decides the rounding.
    pub(crate) fn by_weight(&self, rows: usize, shift: f64) -> Vec<usize> {
        let scale = rows as f64 / self.total_weight();
        let (mut chosen, mut reached) = (Vec::with_capacity(rows), 0.0);
        for row in self.counted_rows() {
            reached += self.weight(row) * scale;
            chosen.resize(((reached + shift) as usize).min(rows), row);
        }
        let last = chosen.last().copied().unwrap_or(0);
        chosen.resize(rows, last);
        chosen
    }

    /// A random share of the rows, and the rest, unless one would be empty. Counts are divided.
    pub(crate) fn split(&self, share: f64, mut stream: impl Rng) -> Option<[Self; 2]> {
        let with = |weights: Vec<f32>| {
            let data = Self { has_counts: true, ..self.clone().with_weights(weights).ok()? };
            Some(data.select(&Vec::from_iter(data.counted_rows())))
        };
        if let Some(counts) = self.counts() {
            let mut reached: f64 = stream.random();
            let part = |&count: &f32| {
                reached = reached.fract() + share * f64::from(count);
                reached.floor() as f32
            };
            let held = Vec::from_iter(counts.iter().map(part));
            let rest = counts.iter().zip(&held).map(|(count, held)| count - held).collect();
            return Some([with(held)?, with(rest)?]);
        }
        let mut rows = Vec::from_iter(self.counted_rows());
        let held = Some((share * rows.len() as f64).round() as usize)
            .filter(|held| (1..rows.len()).contains(held))?;
        rows.shuffle(&mut stream);
        let sorted = |rows: &mut [usize]| {
            rows.sort_unstable();
            self.select(rows)
        };
        Some(<[_; 2]>::from(rows.split_at_mut(held)).map(sorted))
    }

    /// The first place, and the share of the weight, of each distinct row.
    pub(crate) fn distinct(&self) -> Vec<(usize, f64)> {
        let (mut found, total) = (HashMap::new(), self.total_weight());
        for row in self.counted_rows() {
            let missing = self.missing.as_ref().map(|missing| missing.row(row));
            found.entry((self.matrix.bytes(row..row + 1), missing)).or_insert((row, 0.0)).1 +=
                self.weight(row);
        }
        let mut distinct =
            Vec::from_iter(found.into_values().map(|(row, weight)| (row, weight / total)));
        distinct.sort_unstable_by_key(|&(row, _)| row);
        distinct
    }

    /// The number of different rows.
    pub fn distinct_rows(&self) -> usize {
        self.distinct().len()
    }
}
