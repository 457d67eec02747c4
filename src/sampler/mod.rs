//! Drawing states from a model.

mod chains;
mod sample;
mod tempering;
#[cfg(test)]
mod tests;

pub use chains::{gibbs, start_from_belief, start_from_means};
pub use tempering::temper;
