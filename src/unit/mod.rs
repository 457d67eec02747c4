//! The types of unit.

mod categorical;
mod gaussian;
#[cfg(test)]
mod tests;
mod visible;

pub use categorical::{Categories, remove_group_means};
pub use gaussian::{IDLE_VARIANCE, Scale};
use serde::{Deserialize, Serialize};
pub use visible::Visible;

use crate::kernel::Levels;

/// The values that a model's visible units take. Hidden units are spins beside spins, and otherwise
/// binary.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Units {
    /// 0 or 1
    #[default]
    Binary,
    /// −1 or +1
    Spin,
    /// One of each column's own states, such as labels or residues
    Categorical,
    /// Real numbers, with a learned variance for each column
    Gaussian,
}

impl Units {
    /// Those of the hidden units, and of visible ones that are bits.
    pub(crate) fn levels(self) -> Levels {
        if self == Self::Spin { Levels { off: -1.0, on: 1.0 } } else { Levels::BIT }
    }

    /// The hidden units beside these.
    pub fn hidden(self) -> Self {
        if self == Self::Spin { self } else { Self::Binary }
    }

    /// The units that stand for all those that take the same data.
    pub(crate) fn of_data(self) -> Self {
        if self == Self::Spin { Self::Binary } else { self }
    }

    /// The mean of a unit that is on with this probability.
    pub(crate) fn mean(self, probability: f64) -> f32 {
        (f64::from(self.levels().off) + f64::from(self.levels().span()) * probability) as f32
    }

    /// The reverse.
    pub(crate) fn probability(self, mean: f32) -> f32 {
        ((mean - self.levels().off) / self.levels().span()).clamp(0.0, 1.0)
    }
}
