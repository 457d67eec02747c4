//! How much rows differ from their reconstructions.

use super::metrics::{check_alike, check_equal, common_scale};
use crate::data::Dataset;
use crate::error::Result;
use crate::kernel::{Isa, Matrix};

/// How much the cells of some rows have changed.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The share that differ, unless they are measurements.
    pub flipped: Option<f64>,
    /// The root mean square change. A measurement's is in standard deviations of its column, and any
    /// other cell's is two, as from −1 to +1.
    pub error: f64,
}

impl Change {
    /// That from each row of `before` to the same row of `after`, over all rows.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`](crate::Error::Shape) unless the two have the same shape and kind of cells.
    pub fn new(before: &Dataset, after: &Dataset) -> Result<Self> {
        Ok(Self::mean(&Self::by_row(before, after)?, before))
    }

    /// The mean of one for each row of `data`, by the rows' weights.
    pub fn mean(rows: &[Self], data: &Dataset) -> Self {
        let flipped: Option<Vec<_>> = rows.iter().map(|row| row.flipped).collect();
        let squares = Vec::from_iter(rows.iter().map(|row| row.error * row.error));
        Self {
            flipped: flipped.map(|shares| data.mean_of(&shares)),
            error: data.mean_of(&squares).sqrt(),
        }
    }

    pub(super) fn by_row(before: &Dataset, after: &Dataset) -> Result<Vec<Self>> {
        check_equal("rows", before.rows(), after.rows())?;
        check_alike(before, after)?;
        let (rows, columns) = (0..before.rows(), before.columns());
        if let (Matrix::Bits(old), Matrix::Bits(new)) = (&before.matrix, &after.matrix) {
            let change = |row| {
                let flips = old.distances(Isa::new(), row..row + 1, new.row(row))[0];
                let flipped =
                    f64::from(flips) / f64::from(before.bits_per_change()) / columns as f64;
                Self { flipped: Some(flipped), error: 2.0 * flipped.sqrt() }
            };
            return Ok(rows.map(change).collect());
        }
        let factors = common_scale(before, after).expect("they are measurements").factors();
        let change = |row| {
            let square = |column: usize| {
                f64::from(
                    (after.matrix.get(row, column) - before.matrix.get(row, column))
                        * factors[column],
                )
                .powi(2)
            };
            Self {
                flipped: None,
                error: ((0..columns).map(square).sum::<f64>() / columns as f64).sqrt(),
            }
        };
        Ok(rows.map(change).collect())
    }
}
