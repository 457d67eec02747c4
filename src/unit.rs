//! The types of unit.

use serde::{Deserialize, Serialize};

use crate::kernel::Levels;

/// The values that a model's units take. Data is read as off or on, and suits either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Units {
    /// 0 or 1
    #[default]
    Binary,
    /// −1 or +1
    Spin,
}

impl Units {
    pub(crate) fn levels(self) -> Levels {
        match self {
            Self::Binary => Levels { off: 0.0, on: 1.0 },
            Self::Spin => Levels { off: -1.0, on: 1.0 },
        }
    }

    /// The mean of a unit that is on with this probability.
    pub(crate) fn mean(self, probability: f64) -> f32 {
        (f64::from(self.levels().off) + f64::from(self.levels().span()) * probability) as f32
    }

    /// The reverse.
    pub(crate) fn probability(self, mean: f32) -> f32 {
        ((mean - self.levels().off) / self.levels().span()).clamp(0.0, 1.0)
    }

    /// Γ(x) = ln Σ exp(value × x) over a unit's values.
    pub(crate) fn log_normaliser(self, field: f64) -> f64 {
        let [off, on] = [self.levels().off, self.levels().on].map(|value| f64::from(value) * field);
        off.max(on) + (-(off - on).abs()).exp().ln_1p()
    }

    /// The field that turns a unit on with this probability.
    pub(crate) fn field(self, probability: f64) -> f32 {
        (probability / (1.0 - probability)).ln() as f32 / self.levels().span()
    }
}
