//! Drawing states from a model.

mod annealing;
mod chains;
mod impute;
mod sample;
mod tempering;
#[cfg(test)]
mod tests;

pub use annealing::Path;
pub use chains::{Clamp, Gibbs, gibbs, start_from_belief, start_from_means};
pub use impute::Imputation;
pub use sample::{ANNEALED_UNITS, Sampling, Start};
pub use tempering::temper;
