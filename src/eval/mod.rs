//! Measures of how well a model fits.

mod annealed;
mod bounds;
mod change;
mod exact;
mod metrics;
mod resemblance;
mod rows;
mod temperatures;
#[cfg(test)]
mod tests;
mod walk;

pub use annealed::{Annealed, Annealing, Estimate};
pub use change::Change;
pub use exact::{Evaluation, evaluate};
pub use metrics::{adversarial_accuracy, energy_coefficient, energy_coefficient_with};
pub use resemblance::{Match, Resemblance};
pub use rows::RowScores;
