//! Drawing states from a model.

mod annealing;
mod chains;
mod exact;
mod impute;
mod jump;
mod langevin;
mod options;
mod sample;
mod tempering;
#[cfg(test)]
mod tests;

pub use annealing::AnnealingPath;
pub use chains::{Clamp, Gibbs, Pace, gibbs, spread, start_from_belief};
pub use impute::Imputation;
pub use jump::jump;
pub use options::{ANNEALED_COLUMNS, Sampling, Start};
pub use tempering::Tempering;
