//! Gaussian units, which see each column in units of its standard deviation.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::kernel::Matrix;

/// The variance at which a normal density is one at its mean. A constant column's unit keeps it, with
/// no weights, and so adds nothing to a likelihood.
pub const IDLE_VARIANCE: f64 = 1.0 / std::f64::consts::TAU;

/// How a Gaussian model standardises its data: a unit is `(value − centre) / spread`. A column with no
/// spread is constant, and its unit is always zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scale {
    /// Each column's mean in the training data.
    pub centre: Arc<[f32]>,
    /// Its standard deviation there.
    pub spread: Arc<[f32]>,
}

impl Scale {
    /// The scale that leaves values as they are.
    pub(crate) fn identity(columns: usize) -> Self {
        Self { centre: vec![0.0; columns].into(), spread: vec![1.0; columns].into() }
    }

    pub(crate) fn fits(&self, columns: usize) -> bool {
        [&self.centre, &self.spread]
            .iter()
            .all(|row| row.len() == columns && row.iter().all(|value| value.is_finite()))
            && self.spread.iter().all(|&spread| spread == 0.0 || spread >= f32::MIN_POSITIVE)
    }

    /// What each column is multiplied by.
    pub(crate) fn factors(&self) -> Vec<f32> {
        self.spread.iter().map(|&spread| if spread > 0.0 { spread.recip() } else { 0.0 }).collect()
    }

    pub(crate) fn standardise(&self, rows: &mut Matrix) {
        self.change(rows, &self.factors(), |value, centre, factor| (value - centre) * factor);
    }

    pub(crate) fn restore(&self, rows: &mut Matrix) {
        self.change(rows, &self.spread, |value, centre, spread| centre + value * spread);
    }

    fn change(&self, rows: &mut Matrix, factors: &[f32], change: impl Fn(f32, f32, f32) -> f32) {
        let Matrix::Reals(rows) = rows else { return };
        for row in rows.as_slice_mut().expect("row-major").chunks_mut(factors.len()) {
            for ((value, &centre), &factor) in row.iter_mut().zip(&*self.centre).zip(factors) {
                *value = change(*value, centre, factor);
            }
        }
    }

    /// The logarithm of the volume, in the data's own scale, of a unit cube of standardised values.
    pub(crate) fn log_volume(&self) -> f64 {
        self.spread
            .iter()
            .filter(|&&spread| spread > 0.0)
            .map(|&spread| f64::from(spread).ln())
            .sum()
    }
}
