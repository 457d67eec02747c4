//! Rows as the states of a visible layer.

use std::ops::Range;

use burn::prelude::{Backend, Tensor};

use super::{Dataset, draw};
use crate::backend::{States, upload};
use crate::kernel::{BitMatrix, Matrix};
use crate::rng::Key;
use crate::unit::{Units, Visible};

impl Dataset {
    /// The rows as `[rows, units]`: off and on as these units have them, a one for each categorical
    /// cell's state, or measurements as they are. Probabilities give means.
    pub fn to_tensor<B: Backend>(&self, units: Units, device: &B::Device) -> Tensor<B, 2> {
        self.means(0..self.rows(), &Visible::Two(units), device)
            .to_values(units.levels())
            .squeeze_dim(0)
    }

    /// Some rows as states, which are between the two levels where the data has probabilities.
    pub(crate) fn means<B: Backend>(
        &self,
        rows: Range<usize>,
        visible: &Visible,
        device: &B::Device,
    ) -> States<B> {
        let Some(all) = &self.probabilities else { return self.states(rows, 1, visible, device) };
        let part = &all[rows.start * self.width()..rows.end * self.width()];
        let means = part.iter().map(|&on| visible.units().mean(on.into())).collect();
        States::Values(upload(means, [1, rows.len(), self.width()], device))
    }

    /// The chosen rows as states, divided equally among the repeats.
    pub(crate) fn states<B: Backend>(
        &self,
        rows: impl IntoIterator<Item = usize>,
        repeats: usize,
        visible: &Visible,
        device: &B::Device,
    ) -> States<B> {
        States::from_matrix(
            visible.encode(self.matrix.select(rows)),
            repeats,
            visible.levels(),
            device,
        )
    }

    /// Each row's share of the weights, `[repeats, rows, 1]`, if there are any.
    pub(crate) fn shares<B: Backend>(
        &self,
        repeats: usize,
        device: &B::Device,
    ) -> Option<Tensor<B, 3>> {
        let weights = self.weights.as_ref()?.iter().copied().map(f64::from);
        let total: f64 = weights.clone().sum();
        let shares = Vec::from_iter(weights.map(|weight| (weight / total) as f32));
        Some(upload(shares.repeat(repeats), [repeats, self.rows(), 1], device))
    }

    /// The probabilities that training draws from. Those of categorical states only describe a draw.
    pub(crate) fn chances(&self) -> Option<&[f32]> {
        self.probabilities.as_deref().filter(|_| self.schema.states.is_none())
    }

    /// The chosen rows, drawn afresh if the data has [chances](Self::chances).
    pub(crate) fn drawn(&self, rows: &[usize], key: Key) -> Matrix {
        let (Some(all), columns) = (self.chances(), self.columns()) else {
            return self.matrix.select(rows.iter().copied());
        };
        let chances = Vec::from_iter(rows.iter().map(|row| &all[row * columns..][..columns]));
        let mut bits = BitMatrix::new(columns);
        draw(&mut bits, &chances.concat(), key);
        Matrix::Bits(bits)
    }
}
