//! How much samples look like data.

use std::ops::Range;

use serde::Serialize;

use super::metrics::common_scale;
use super::{adversarial_accuracy, energy_coefficient};
use crate::data::{Covariance, Dataset};
use crate::error::Result;
use crate::kernel::{Groups, share};
use crate::unit::Scale;

/// The rows of each set among which distances are measured.
const ROWS: usize = 2000;
/// The units among which pairs are compared.
const UNITS: usize = 2500;

/// How samples compare with data. Two values count as 0 and 1, each categorical state as a column of
/// those, and measurements in standard deviations of the model's data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Resemblance {
    /// The [energy coefficient](crate::energy_coefficient), of up to 2000 rows of each.
    pub energy_coefficient: f64,
    /// The [adversarial accuracy](crate::adversarial_accuracy) of those, if there are several.
    pub adversarial_accuracy: Option<f64>,
    /// The mean of each column.
    pub means: Match,
    /// The covariance of each pair, or connected correlation, if there are several columns. Past 2500
    /// units it is among evenly spaced columns.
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
    /// The adversarial accuracy alone, which is much less work.
    pub fn accuracy(data: &Dataset, samples: &Dataset) -> Option<f64> {
        adversarial_accuracy(&data.plain().thinned(ROWS), &samples.plain().thinned(ROWS)).ok()
    }

    /// Compares the two.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`](crate::Error::Shape) unless the two have the same columns.
    pub fn new(data: &Dataset, samples: &Dataset) -> Result<Self> {
        let [data, samples] = [data, samples].map(Dataset::plain);
        let (some_data, some_samples) = (data.thinned(ROWS), samples.thinned(ROWS));
        let scale = common_scale(&data, &samples);
        let factors = scale.as_ref().map_or_else(|| vec![1.0; data.width()], Scale::factors);
        let means = |set: &Dataset| {
            Vec::from_iter(
                set.frequencies()
                    .iter()
                    .zip(&factors)
                    .map(|(mean, &factor)| mean * f64::from(factor)),
            )
        };
        Ok(Self {
            energy_coefficient: energy_coefficient(&some_data, &some_samples)?,
            adversarial_accuracy: adversarial_accuracy(&some_data, &some_samples).ok(),
            means: Match::new(&means(&data), &means(&samples)),
            pairs: (data.columns() > 1).then(|| {
                Match::new(
                    &covariances(&data, scale.as_ref()),
                    &covariances(&samples, scale.as_ref()),
                )
            }),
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

/// Those of each unit with the units of earlier columns, among evenly spaced columns.
fn covariances(data: &Dataset, scale: Option<&Scale>) -> Vec<f64> {
    let count = (data.columns() * UNITS / data.width()).clamp(2, data.columns());
    let columns = (0..count).map(|index| data.schema.units_of(index * data.columns() / count));
    let covariance =
        Covariance::new(&data.matrix, scale, &Vec::from_iter(columns.clone().flatten()));
    let groups = Groups::new(columns.map(|units| units.len()));
    let with_earlier = |units: Range<usize>| {
        Vec::from_iter(units.clone().flat_map(|unit| covariance.with(unit, 0..units.start)))
    };
    share(groups.iter().collect(), data.rows() * groups.units() * groups.units(), with_earlier)
        .concat()
}
