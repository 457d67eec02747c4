//! The mean and covariance of a data set.

use std::borrow::Cow;

use burn::prelude::{Backend, Tensor};
use rand::RngExt;

use super::Dataset;
use crate::backend::upload;
use crate::kernel::{BitMatrix, Isa, share, spans};
use crate::rng::{Key, Purpose};
use crate::unit::Units;

/// A column adds nothing to the rank once earlier ones explain all but this share of its variance.
const EXPLAINED: f64 = 1e-8;

impl Dataset {
    /// The share of the weight of its known cells in which each column is on, or a half if it has none.
    pub fn frequencies(&self) -> Vec<f64> {
        let [on, known] = self.column_totals();
        on.iter().zip(known).map(|(on, known)| if known > 0.0 { on / known } else { 0.5 }).collect()
    }

    fn column_totals(&self) -> [Vec<f64>; 2] {
        let (mut on, mut known) = (vec![0.0; self.columns()], vec![0.0; self.columns()]);
        if self.missing.is_none() && self.probabilities.is_none() && self.weights.is_none() {
            for rows in spans(self.rows(), 1 << 14) {
                let counts = self.bits.select(rows).transpose(Isa::new()).counts();
                on.iter_mut().zip(counts).for_each(|(on, count)| *on += f64::from(count));
            }
            known.fill(self.rows() as f64);
        } else {
            for (row, cells) in self.cells().enumerate() {
                for ((cell, on), known) in cells.zip(&mut on).zip(&mut known) {
                    *on += self.weight(row) * f64::from(cell.unwrap_or(0.0));
                    *known += self.weight(row) * f64::from(cell.is_some());
                }
            }
        }
        [on, known]
    }

    /// As many row numbers as there are rows, each as often as its weight asks, to within one. The
    /// `shift`, from 0 to 1, decides the rounding.
    pub(crate) fn by_weight(&self, shift: f64) -> Vec<usize> {
        let rows = self.rows();
        let scale = rows as f64 / (0..rows).map(|row| self.weight(row)).sum::<f64>();
        let (mut chosen, mut reached) = (Vec::with_capacity(rows), 0.0);
        for row in (0..rows).filter(|&row| self.weight(row) > 0.0) {
            reached += self.weight(row) * scale;
            chosen.resize(((reached + shift) as usize).min(rows), row);
        }
        let last = chosen.last().copied().unwrap_or(0);
        chosen.resize(rows, last);
        chosen
    }

    /// Plain rows that stand for these: repeated by weight, with missing cells drawn from their column.
    pub(crate) fn plain_rows(&self) -> Cow<'_, BitMatrix> {
        if self.missing.is_none() && self.weights.is_none() {
            return Cow::Borrowed(&self.bits);
        }
        let (frequencies, mut stream) =
            (self.frequencies(), Key::new(0).of(Purpose::Missing).stream());
        let mut bits = BitMatrix::new(self.columns());
        for row in self.by_weight(0.5) {
            let cell = |(column, &on): (usize, &f64)| match self.cell(row, column) {
                Some(_) => self.bits.get(row, column),
                None => stream.random::<f64>() < on,
            };
            bits.push(&Vec::from_iter(frequencies.iter().enumerate().map(cell)), |&on| on);
        }
        Cow::Owned(bits)
    }

    /// A matrix R, `[1, rank, columns]`, for which RᵀR is the covariance of the rows as these units.
    ///
    /// It is the Cholesky factor without the rows of columns that depend on earlier ones, so a singular
    /// covariance is no obstacle, and the covariance itself is never built. The zeros below its diagonal
    /// halve the cost of using it. With few rows, the centred rows would serve too, but a model that is
    /// shared would then give them away.
    pub(crate) fn covariance_root<B: Backend>(
        &self,
        units: Units,
        device: &B::Device,
    ) -> Tensor<B, 3> {
        let (isa, bits, rows, columns) =
            (Isa::new(), self.plain_rows(), self.rows() as f64, self.columns());
        let by_column = bits.transpose(isa);
        let on =
            Vec::from_iter(by_column.counts().into_iter().map(|count| f64::from(count) / rows));
        // The factor's columns, which each gain an entry with every pivot to their left.
        let mut factor = vec![Vec::<f64>::new(); columns];
        let mut root = Vec::new();
        for pivot in 0..columns {
            let (earlier, variance) =
                (std::mem::take(&mut factor[pivot]), on[pivot] * (1.0 - on[pivot]));
            let unexplained = variance - dot(&earlier, &earlier);
            if unexplained <= EXPLAINED * variance || earlier.len() + 1 == self.rows() {
                continue;
            }
            let (diagonal, later) = (unexplained.sqrt(), &mut factor[pivot + 1..]);
            let work = 8 * later.len() * (earlier.len() + by_column.words_per_row());
            share(
                later.chunks_mut(64).zip((pivot + 1..).step_by(64)).collect(),
                work,
                |(block, first)| {
                    let differing =
                        by_column.distances(isa, first..first + block.len(), by_column.row(pivot));
                    for ((entries, differing), other) in
                        block.iter_mut().zip(differing).zip(&on[first..])
                    {
                        let both = (on[pivot] + other - f64::from(differing) / rows) / 2.0;
                        let covariance = if other * (1.0 - other) == 0.0 {
                            0.0
                        } else {
                            both - on[pivot] * other
                        };
                        entries.push((covariance - dot(&earlier, entries)) / diagonal);
                    }
                },
            );
            let row =
                std::iter::once(diagonal).chain(later.iter().map(|entries| entries[earlier.len()]));
            root.resize(root.len() + pivot, 0.0);
            root.extend(row.map(|entry| entry as f32 * units.levels().span()));
        }
        // Data that never varies gets a row of zeros, since tensors can't be empty.
        root.resize(root.len().max(columns), 0.0);
        let rank = root.len() / columns;
        upload(root, [1, rank, columns], device)
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    ndarray::aview1(a).dot(&ndarray::aview1(b))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::backend::download;
    use crate::testing::{Tested, assert_close, cases, coins};

    fn assert_root_gives_the_covariance(data: &Dataset) -> usize {
        let states = data.to_tensor::<Tested>(Units::Spin, &Default::default());
        let centred = states.clone() - states.mean_dim(0);
        let covariance = centred.clone().transpose().matmul(centred) / data.rows() as f32;
        let root =
            data.covariance_root::<Tested>(Units::Spin, &Default::default()).squeeze_dim::<2>(0);
        assert_close(
            &download(root.clone().transpose().matmul(root.clone())),
            &download(covariance),
            2e-4,
        );
        root.dims()[0]
    }

    #[test]
    fn mnist_has_the_rank_that_its_eigenvalues_show() {
        let data = Dataset::load("mnist").unwrap();
        assert_eq!(
            data.covariance_root::<Tested>(Units::Spin, &Default::default()).dims(),
            [1, 673, 784]
        );
        assert_root_gives_the_covariance(&data.thinned(500));
    }

    proptest! {
        #![proptest_config(cases(48))]

        #[test]
        fn the_root_gives_the_covariance_at_any_rank(rows in 1..150usize, columns in 1..150usize, density in 0.0..1.0, seed: u64) {
            let data = Dataset::new(&coins(seed, rows * columns, density), columns).unwrap();
            prop_assert!(assert_root_gives_the_covariance(&data) <= columns.min(rows));
        }
    }
}
