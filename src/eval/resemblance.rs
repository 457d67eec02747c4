//! How much samples look like data.

use serde::Serialize;

use super::{adversarial_accuracy, energy_coefficient};
use crate::data::{Dataset, Schema};
use crate::error::Result;
use crate::kernel::{BitMatrix, Isa};

/// The rows of each set among which distances are measured.
const ROWS: usize = 2000;
/// The columns among which pairs are compared.
const COLUMNS: usize = 2000;

/// How samples compare with data. Values count as 0 and 1, whatever the units.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Resemblance {
    /// The [energy coefficient](crate::energy_coefficient), of up to 2000 rows of each.
    pub energy_coefficient: f64,
    /// The [adversarial accuracy](crate::adversarial_accuracy) of those, if there are several.
    pub adversarial_accuracy: Option<f64>,
    /// The mean of each column.
    pub means: Match,
    /// The covariance of each pair, among up to 2000 evenly spaced columns, if there are several.
    pub pairs: Option<Match>,
}

/// How a set of figures for the samples compares with those for the data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Match {
    /// Pearson's r, unless the figures of one side are all equal.
    pub correlation: Option<f64>,
    /// The root mean square difference.
    pub error: f64,
}

impl Resemblance {
    /// # Errors
    ///
    /// [`Error::Shape`](crate::Error::Shape) unless the two have the same number of columns.
    pub fn new(data: &Dataset, samples: &Dataset) -> Result<Self> {
        let [data, samples] = [data, samples]
            .map(|set| Dataset::from_bits(set.plain_rows().into_owned(), Schema::default()));
        let (some_data, some_samples) = (data.thinned(ROWS), samples.thinned(ROWS));
        Ok(Self {
            energy_coefficient: energy_coefficient(&some_data, &some_samples)?,
            adversarial_accuracy: adversarial_accuracy(&some_data, &some_samples).ok(),
            means: Match::new(&data.frequencies(), &samples.frequencies()),
            pairs: (data.columns() > 1)
                .then(|| Match::new(&covariances(&data.bits), &covariances(&samples.bits))),
        })
    }
}

impl Match {
    fn new(a: &[f64], b: &[f64]) -> Self {
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            a.iter().zip(b).map(|(&a, &b)| term(a, b)).sum::<f64>() / a.len() as f64
        };
        let (mean_a, mean_b) = (mean(&|a, _| a), mean(&|_, b| b));
        let spreads =
            [mean(&|a, _| (a - mean_a).powi(2)), mean(&|_, b| (b - mean_b).powi(2))].map(f64::sqrt);
        let covariance = mean(&|a, b| (a - mean_a) * (b - mean_b));
        Self {
            correlation: spreads
                .iter()
                .all(|&spread| spread > 1e-12)
                .then(|| covariance / (spreads[0] * spreads[1])),
            error: mean(&|a, b| (a - b).powi(2)).sqrt(),
        }
    }
}

fn covariances(bits: &BitMatrix) -> Vec<f64> {
    let (isa, rows, count) = (Isa::new(), bits.rows() as f64, bits.columns().min(COLUMNS));
    let columns =
        bits.transpose(isa).select((0..count).map(|index| index * bits.columns() / count));
    let on = Vec::from_iter(columns.counts().into_iter().map(|count| f64::from(count) / rows));
    let with_earlier = |column: usize| {
        let (differing, on) = (columns.distances(isa, 0..column, columns.row(column)), &on);
        differing.into_iter().zip(on).map(move |(differing, other)| {
            (on[column] + other - f64::from(differing) / rows) / 2.0 - on[column] * other
        })
    };
    (0..count).flat_map(with_earlier).collect()
}
