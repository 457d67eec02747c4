//! Scores of single rows, which need no partition function.

use burn::prelude::Backend;
use ndarray::ArrayView2;

use super::Change;
use crate::backend::{Link, States, in_pool, ops};
use crate::data::Dataset;
use crate::error::Result;
use crate::kernel::{Isa, Kind, Projection, spans};
use crate::model::{Rbm, Stack};

/// Scores for each row of some data, by which outliers stand out. Logarithms are natural.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowScores {
    /// That of the [folded](crate::Parameters::folded) model: −ln p(row) − ln Z.
    pub free_energy: Vec<f64>,
    /// Σ ln p(cell | the rest of its row), over every cell. Gaussian units have no closed form for it.
    pub pseudo_likelihood: Option<Vec<f64>>,
    /// What one Gibbs sweep does to it.
    pub change: Vec<Change>,
}

impl<B: Backend> Rbm<B> {
    /// Scores each row. The seed decides the sweep's draws.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`](crate::Error::Shape) if the data does not fit the model or has missing cells.
    pub fn score_rows(&self, data: &Dataset, seed: u64) -> Result<RowScores> {
        let data = &*self.matched(data)?;
        data.check_complete("scores need")?;
        let (change, folded) = (Change::by_row(data, &self.gibbs(data, 1, seed)?)?, self.folded()?);
        Ok(in_pool::<B, _>(|| RowScores {
            free_energy: data_log_weights(&folded.stack, data)[0]
                .iter()
                .map(|weight| -weight)
                .collect(),
            pseudo_likelihood: folded.pseudo_likelihoods(data, 1),
            change,
        }))
    }

    /// Those of a folded model, from one cell in `stride`. Every backend uses the CPU's kernel.
    pub(crate) fn pseudo_likelihoods(&self, data: &Dataset, stride: usize) -> Option<Vec<f64>> {
        let (bits, Link { weight, source, target, .. }) =
            (data.matrix.bits()?, self.stack.upward());
        let [weight, source_bias, source_offset, target_bias] =
            [weight, source.bias, source.offset, target.bias].map(|tensor| ops().download(tensor));
        let projection = Projection {
            isa: Isa::new(),
            weight: ArrayView2::from_shape((self.visible(), self.hidden()), &weight)
                .expect("its own shape"),
            kept: None,
            source_offset: &source_offset,
            target_bias: &target_bias,
            source: source.levels,
            target: target.levels,
            source_precision: None,
            target_kind: Kind::Two,
        };
        Some(match &source.kind {
            Kind::OneHot(groups) => {
                projection.pseudo_likelihood_of_groups(&source_bias, bits, groups, stride)
            }
            _ => projection.pseudo_likelihood(&source_bias, bits, stride),
        })
    }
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
    let (mut weights, shift) = (vec![Vec::new(); repeats], stack.log_weight_shift());
    for rows in spans(data.rows(), ((1 << 20) / visible.max(hidden)).max(128)) {
        for (all, part) in weights.iter_mut().zip(log_weights(&upward, stack.states(data, rows))) {
            all.extend(part.iter().map(|weight| weight + shift));
        }
    }
    weights
}
