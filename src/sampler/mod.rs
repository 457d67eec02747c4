//! Drawing states from a model.

mod annealing;
mod chains;
mod exact;
mod impute;
mod langevin;
mod options;
mod sample;
mod tempering;
#[cfg(test)]
mod tests;

pub use annealing::Path;
pub use chains::{Clamp, Gibbs, Pace, gibbs, start_from_belief};
pub use impute::Imputation;
pub use options::{ANNEALED_COLUMNS, Sampling, Start};
pub use tempering::temper;
