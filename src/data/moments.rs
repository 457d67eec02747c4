//! The mean and covariance of a data set.

use burn::prelude::{Backend, Tensor};

use super::Dataset;
use crate::backend::upload;
use crate::kernel::{BitMatrix, Isa, share};
use crate::unit::Units;

/// A column adds nothing to the rank once earlier ones explain all but this share of its variance.
const EXPLAINED: f64 = 1e-8;

impl Dataset {
    /// The share of rows in which each column is on.
    pub(crate) fn frequencies(&self) -> Vec<f64> {
        frequencies(&self.bits.transpose(Isa::new()))
    }

    /// A matrix R, `[1, rank, columns]`, for which RᵀR is the covariance of the rows as these units.
    ///
    /// It is the Cholesky factor without the rows of columns that depend on earlier ones, so a
    /// singular covariance is no obstacle. The zeros below its diagonal halve the cost of using it.
    pub(crate) fn covariance_root<B: Backend>(
        &self,
        units: Units,
        device: &B::Device,
    ) -> Tensor<B, 3> {
        let (isa, by_column) = (Isa::new(), self.bits.transpose(Isa::new()));
        let (on, rows, columns) = (frequencies(&by_column), self.rows() as f64, self.columns());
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

fn frequencies(by_column: &BitMatrix) -> Vec<f64> {
    let counts =
        by_column.distances(Isa::new(), 0..by_column.rows(), &vec![0; by_column.words_per_row()]);
    counts.into_iter().map(|count| f64::from(count) / by_column.columns() as f64).collect()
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
