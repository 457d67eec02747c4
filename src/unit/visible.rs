//! The visible layer: how a data set's columns become units.

use super::{Scale, Units};
use crate::kernel::{BitMatrix, Groups, Isa, Kind, Levels, Matrix};

#[derive(Clone, Debug, PartialEq)]
pub enum Visible {
    Two(Units),
    Categorical(Groups),
    Gaussian(Scale),
}

impl Visible {
    pub fn units(&self) -> Units {
        match self {
            Self::Two(units) => *units,
            Self::Categorical(_) => Units::Categorical,
            Self::Gaussian(_) => Units::Gaussian,
        }
    }

    pub fn levels(&self) -> Levels {
        self.units().levels()
    }

    /// The kind of its units, with these precisions if they are Gaussian.
    pub fn kind<P>(&self, precision: impl FnOnce() -> P) -> Kind<P> {
        match self {
            Self::Two(_) => Kind::Two,
            Self::Categorical(groups) => Kind::OneHot(groups.clone()),
            Self::Gaussian(_) => Kind::Normal(precision()),
        }
    }

    pub fn scale(&self) -> Option<&Scale> {
        if let Self::Gaussian(scale) = self { Some(scale) } else { None }
    }

    /// Whether these rows of `width` values are states of the layer.
    pub fn takes(&self, values: &[f32], width: usize) -> bool {
        let are_bits = || BitMatrix::pack(Isa::new(), values, width, self.levels()).is_some();
        match self {
            Self::Two(_) => are_bits(),
            Self::Categorical(groups) => {
                let is_one_hot =
                    |row: &[f32]| groups.iter().all(|units| row[units].iter().sum::<f32>() == 1.0);
                are_bits() && values.chunks(width).all(is_one_hot)
            }
            Self::Gaussian(_) => values.iter().all(|value| value.is_finite()),
        }
    }

    /// A data set's rows as the units see them.
    pub fn encode(&self, mut rows: Matrix) -> Matrix {
        self.scale().inspect(|scale| scale.standardise(&mut rows));
        rows
    }

    /// The reverse.
    pub fn decode(&self, mut rows: Matrix) -> Matrix {
        self.scale().inspect(|scale| scale.restore(&mut rows));
        rows
    }

    /// The units' means, in data whose units are on with these frequencies or have these means.
    pub fn means(&self, frequencies: Vec<f64>) -> Vec<f32> {
        let means = Vec::from_iter(frequencies.into_iter().map(|on| self.units().mean(on)));
        let columns = means.len();
        self.encode(Matrix::reals(means, columns)).values().expect("reals").to_vec()
    }

    /// The biases of independent units with these means, and a variance of one if they are Gaussian.
    /// They count `imagined` rows of each state beside one of data, so no state is impossible.
    pub fn biases(&self, means: &[f32], imagined: f64) -> Vec<f32> {
        let units = self.units();
        let log_weight = |share: f32| (f64::from(share) + imagined).max(1e-30).ln() as f32;
        let log_odds = |&mean: &f32| {
            let on = units.probability(mean);
            (log_weight(on) - log_weight(1.0 - on)) / units.levels().span()
        };
        match self {
            Self::Two(_) => means.iter().map(log_odds).collect(),
            Self::Categorical(_) => means.iter().map(|&share| log_weight(share)).collect(),
            Self::Gaussian(_) => means.to_vec(),
        }
    }
}
