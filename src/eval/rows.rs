//! Scores of single rows, which need no partition function.

use burn::prelude::Backend;
use ndarray::ArrayView2;

use crate::backend::{Link, States, in_pool, ops};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{Isa, Projection, spans};
use crate::model::{Rbm, Stack};

/// Scores for each row of some data, by which outliers stand out. Logarithms are natural.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowScores {
    /// That of the [folded](crate::Parameters::folded) model: −ln p(row) − ln Z.
    pub free_energy: Vec<f64>,
    /// Σ ln p(cell | the rest of its row), over every cell.
    pub pseudo_likelihood: Vec<f64>,
    /// The share of cells that one Gibbs sweep flips.
    pub flipped: Vec<f64>,
}

impl<B: Backend> Rbm<B> {
    /// Scores each row. The seed decides the sweep's draws.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] if the data does not fit the model or has missing cells.
    pub fn score_rows(&self, data: &Dataset, seed: u64) -> Result<RowScores> {
        check_complete(data)?;
        let (swept, folded) = (self.gibbs(data, 1, seed)?, self.folded()?);
        let flipped = |row| {
            let flips = data.bits.distances(Isa::new(), row..row + 1, swept.bits.row(row))[0];
            f64::from(flips) / data.columns() as f64
        };
        Ok(in_pool::<B, _>(|| RowScores {
            free_energy: data_log_weights(&folded.stack, data)[0]
                .iter()
                .map(|weight| -weight)
                .collect(),
            pseudo_likelihood: folded.pseudo_likelihoods(data, 1),
            flipped: (0..data.rows()).map(flipped).collect(),
        }))
    }

    /// Those of a folded model, from one cell in `stride`. Every backend uses the CPU's kernel.
    pub(crate) fn pseudo_likelihoods(&self, data: &Dataset, stride: usize) -> Vec<f64> {
        let (Link { weight, source, target }, levels) =
            (self.stack.upward(), self.units().levels());
        let [weight, source_bias, source_offset, target_bias] =
            [weight, source.bias, source.offset, target.bias].map(|tensor| ops().download(tensor));
        let projection = Projection {
            isa: Isa::new(),
            weight: ArrayView2::from_shape((self.visible(), self.hidden()), &weight)
                .expect("its own shape"),
            source_offset: &source_offset,
            target_bias: &target_bias,
            source: levels,
            target: levels,
        };
        projection.pseudo_likelihood(&source_bias, &data.bits, stride)
    }
}

impl Dataset {
    /// The mean of a figure for each row, by the rows' weights.
    pub fn mean_of(&self, figures: &[f64]) -> f64 {
        let weights = (0..self.rows()).map(|row| self.weight(row));
        weights.clone().zip(figures).map(|(weight, figure)| weight * figure).sum::<f64>()
            / weights.sum::<f64>()
    }
}

pub fn check_complete(data: &Dataset) -> Result<()> {
    match data.missing_cells() {
        0 => Ok(()),
        cells => Err(Error::Shape(format!(
            "only complete rows can be scored, and the data has {cells} missing cells"
        ))),
    }
}

/// ln Σ exp x, without overflow.
pub(super) fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

/// Each repeat's −F for each of the states.
pub(super) fn log_weights<B: Backend>(link: &Link<B>, states: States<B>) -> Vec<Vec<f64>> {
    let rows = states.dims()[1];
    let energies = ops().download(ops().free_energy(link, &[states]));
    energies
        .chunks(rows)
        .map(|energies| energies.iter().map(|&energy| -f64::from(energy)).collect())
        .collect()
}

/// The same for each row of some data.
pub(super) fn data_log_weights<B: Backend>(stack: &Stack<B>, data: &Dataset) -> Vec<Vec<f64>> {
    let (upward, [repeats, visible, hidden]) = (stack.upward(), stack.dims());
    let mut weights = vec![Vec::new(); repeats];
    for rows in spans(data.rows(), ((1 << 20) / visible.max(hidden)).max(128)) {
        let states = data.states(
            (0..repeats).flat_map(|_| rows.clone()),
            repeats,
            stack.units,
            &upward.weight.device(),
        );
        weights
            .iter_mut()
            .zip(log_weights(&upward, states))
            .for_each(|(all, part)| all.extend(part));
    }
    weights
}
