//! Gradient estimators, which differ only in how they make the negative phase.

mod chains;
mod diagnostics;
mod exact;
#[cfg(test)]
mod tests;

pub use chains::{Batch, Chains};
pub use diagnostics::{Diagnostics, Tally};
pub use exact::{check_exact, exact_phase};
use serde::{Deserialize, Serialize};

/// How the model's side of the gradient is estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Estimator {
    /// Belief generation, then k sweeps; k = 0 is CD-0
    Belief,
    /// Contrastive divergence: k sweeps from the batch
    Cd,
    /// Persistent contrastive divergence: k sweeps from where the chains stopped
    Pcd,
    /// As pcd, with jumps that carry chains between the modes of the data
    Jpcd,
    /// As cd, with chains weighted by their probability
    Wcd,
    /// As pcd, with chains weighted by their probability
    Wpcd,
    /// Parallel tempering: k sweeps on each rung, then swaps
    Pt,
    /// k sweeps from independent units with the data's means, as in Liao et al. 2022
    Noise,
    /// The exact gradient, from every state of the smaller layer
    Exact,
}

impl Estimator {
    /// The number of sweeps when none is given.
    pub fn default_steps(self) -> usize {
        match self {
            Self::Belief | Self::Exact => 0,
            Self::Cd | Self::Wcd | Self::Wpcd | Self::Pt => 1,
            Self::Pcd | Self::Jpcd => 10,
            Self::Noise => 50,
        }
    }

    /// Whether chains continue from where they stopped.
    fn persists(self) -> bool {
        matches!(self, Self::Pcd | Self::Jpcd | Self::Wpcd | Self::Pt)
    }

    fn is_weighted(self) -> bool {
        matches!(self, Self::Wcd | Self::Wpcd)
    }
}
