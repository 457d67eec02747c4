//! The mean and covariance of a data set.

use std::borrow::Cow;
use std::ops::Range;

use burn::prelude::{Backend, Tensor};
use ndarray::{Array2, Axis};
use rand::RngExt;

use super::Dataset;
use crate::backend::upload;
use crate::kernel::{BitMatrix, Isa, Matrix, share, spans};
use crate::rng::{Key, Purpose};
use crate::unit::{Scale, Visible};

/// The rows of measurements that a covariance is estimated from.
const REAL_ROWS: usize = 10_000;
/// The most rows that a table of counts is spread over.
const REPEATED_ROWS: usize = 20_000;

impl Dataset {
    /// The mean of each column's known cells, by their rows' weights. That is the share that are on,
    /// or a half if none is known. A categorical column has a share for each state.
    pub fn frequencies(&self) -> Vec<f64> {
        let (None, None, None, Some(bits)) =
            (&self.missing, &self.probabilities, &self.weights, self.matrix.bits())
        else {
            return self.unit_means(0.5, |_, value| value);
        };
        let mut on = vec![0.0; self.width()];
        for rows in spans(self.rows(), 1 << 14) {
            let counts = bits.select(rows).transpose(Isa::new()).counts();
            on.iter_mut().zip(counts).for_each(|(on, count)| *on += f64::from(count));
        }
        on.iter().map(|on| on / self.rows() as f64).collect()
    }

    /// For each unit, the weighted mean of a `term` of its known values, or else `unknown`.
    fn unit_means(&self, unknown: f64, term: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let mut totals = vec![(0.0, 0.0); self.width()];
        for row in self.counted_rows() {
            let (weight, values) = (self.weight(row), self.units_in(row));
            for (unit, ((sum, known), value)) in totals.iter_mut().zip(values).enumerate() {
                if !value.is_nan() {
                    (*sum, *known) = (*sum + weight * term(unit, value.into()), *known + weight);
                }
            }
        }
        totals.iter().map(|&(sum, known)| if known > 0.0 { sum / known } else { unknown }).collect()
    }

    /// The scale that standardises these measurements.
    pub(crate) fn scale(&self) -> Scale {
        let centre = Vec::from_iter(
            self.unit_means(0.0, |_, value| value).into_iter().map(|mean| mean as f32),
        );
        let variances =
            self.unit_means(0.0, |unit, value| (value - f64::from(centre[unit])).powi(2));
        let spread = variances
            .iter()
            .map(|variance| Some(variance.sqrt() as f32).filter(|spread| spread.is_normal()));
        Scale { spread: spread.map(Option::unwrap_or_default).collect(), centre: centre.into() }
    }

    /// Plain rows that stand for these: repeated by weight, with missing cells taken from other rows.
    pub(crate) fn plain_rows(&self) -> Cow<'_, Matrix> {
        const TRIES: usize = 1000;
        if self.missing.is_none() && self.weights.is_none() {
            return Cow::Borrowed(&self.matrix);
        }
        let count = self.observations().min(REPEATED_ROWS).max(self.rows());
        let (rows, mut stream) =
            (self.by_weight(count, 0.5), Key::new(0).of(Purpose::Missing).stream());
        let mut plain = self.matrix.select(rows.iter().copied());
        let Some(missing) = &self.missing else { return Cow::Owned(plain) };
        for units in (0..self.columns()).map(|column| self.schema.units_of(column)) {
            let is_known = |&row: &usize| !missing.get(row, units.start);
            if !rows.iter().any(is_known) {
                continue;
            }
            for (place, _) in rows.iter().enumerate().filter(|(_, row)| !is_known(row)) {
                let donor =
                    (0..TRIES).map(|_| rows[stream.random_range(0..rows.len())]).find(is_known);
                donor.inspect(|&donor| {
                    units
                        .clone()
                        .for_each(|unit| plain.set(place, unit, self.matrix.get(donor, unit)))
                });
            }
        }
        Cow::Owned(plain)
    }

    /// The same as data.
    pub(crate) fn plain(&self) -> Self {
        Self::from_matrix(self.plain_rows().into_owned(), self.schema.clone())
    }

    /// A matrix R, `[1, rank, units]`, for which RᵀR is the covariance of the rows as this layer sees them.
    ///
    /// It is the Cholesky factor without the rows of columns that depend on earlier ones, so a singular
    /// covariance is no obstacle, and the covariance itself is never built. The zeros below its diagonal
    /// halve the cost of using it. With few rows, the centred rows would serve too, but a model that is
    /// shared would then give them away.
    pub(crate) fn covariance_root<B: Backend>(
        &self,
        visible: &Visible,
        device: &B::Device,
    ) -> Tensor<B, 3> {
        let columns = self.width();
        let covariance =
            Covariance::new(&self.plain_rows(), visible.scale(), &Vec::from_iter(0..columns));
        // The factor's columns, which each gain an entry with every pivot to their left.
        let mut factor = vec![Vec::<f64>::new(); columns];
        let mut root = Vec::new();
        for pivot in 0..columns {
            let (earlier, variance) =
                (std::mem::take(&mut factor[pivot]), covariance.with(pivot, pivot..pivot + 1)[0]);
            let unexplained = variance - dot(&earlier, &earlier);
            if unexplained <= covariance.rounding() * variance || earlier.len() + 1 == self.rows() {
                continue;
            }
            let (diagonal, later) = (unexplained.sqrt(), &mut factor[pivot + 1..]);
            let work = 8 * later.len() * (earlier.len() + self.rows() / 64 + 1);
            share(
                later.chunks_mut(64).zip((pivot + 1..).step_by(64)).collect(),
                work,
                |(block, first)| {
                    let covariances = covariance.with(pivot, first..first + block.len());
                    for (entries, covariance) in block.iter_mut().zip(covariances) {
                        entries.push((covariance - dot(&earlier, entries)) / diagonal);
                    }
                },
            );
            let row =
                std::iter::once(diagonal).chain(later.iter().map(|entries| entries[earlier.len()]));
            root.resize(root.len() + pivot, 0.0);
            root.extend(row.map(|entry| entry as f32 * visible.levels().span()));
        }
        // Data that never varies gets a row of zeros, since tensors can't be empty.
        root.resize(root.len().max(columns), 0.0);
        let rank = root.len() / columns;
        upload(root, [1, rank, columns], device)
    }
}

/// Some of a matrix's columns, laid out for their covariances.
pub enum Covariance {
    /// With the share that is on in each.
    Bits(BitMatrix, Vec<f64>),
    /// Less their means.
    Reals(Array2<f32>),
}

impl Covariance {
    pub fn new(rows: &Matrix, scale: Option<&Scale>, columns: &[usize]) -> Self {
        if let Matrix::Bits(bits) = rows {
            let turned = bits.transpose(Isa::new()).select(columns.iter().copied());
            let on = turned
                .counts()
                .into_iter()
                .map(|count| f64::from(count) / bits.rows() as f64)
                .collect();
            return Self::Bits(turned, on);
        }
        let count = rows.rows().min(REAL_ROWS);
        let mut rows = rows.select((0..count).map(|index| index * rows.rows() / count));
        scale.inspect(|scale| scale.standardise(&mut rows));
        let turned = Array2::from_shape_fn((columns.len(), count), |(column, row)| {
            rows.get(row, columns[column])
        });
        let means = turned.mean_axis(Axis(1)).expect("there are rows");
        Self::Reals(turned - means.insert_axis(Axis(1)))
    }

    /// That of one column with each of some others.
    pub fn with(&self, column: usize, others: Range<usize>) -> Vec<f64> {
        match self {
            Self::Bits(turned, on) => {
                let differing = turned.distances(Isa::new(), others.clone(), turned.row(column));
                let covariance = |(differing, &other): (u32, &f64)| {
                    let both =
                        (on[column] + other - f64::from(differing) / turned.columns() as f64) / 2.0;
                    if other * (1.0 - other) == 0.0 { 0.0 } else { both - on[column] * other }
                };
                differing.into_iter().zip(&on[others]).map(covariance).collect()
            }
            Self::Reals(turned) => {
                let covariance = |other| {
                    f64::from(turned.row(column).dot(&turned.row(other))) / turned.ncols() as f64
                };
                others.map(covariance).collect()
            }
        }
    }

    /// The share of a column's variance that rounding can leave unexplained by those that decide it.
    fn rounding(&self) -> f64 {
        if let Self::Bits(..) = self { 1e-8 } else { 1e-4 }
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
    use crate::unit::Units;

    fn assert_root_gives_the_covariance(data: &Dataset) -> usize {
        let states = data.to_tensor::<Tested>(Units::Spin, &Default::default());
        let centred = states.clone() - states.mean_dim(0);
        let covariance = centred.clone().transpose().matmul(centred) / data.rows() as f32;
        let root = data
            .covariance_root::<Tested>(&Visible::Two(Units::Spin), &Default::default())
            .squeeze_dim::<2>(0);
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
            data.covariance_root::<Tested>(&Visible::Two(Units::Spin), &Default::default()).dims(),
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
