//! Measures of how well a model fits.

mod annealed;
mod bounds;
mod exact;
mod ladder;
mod metrics;
mod resemblance;
mod rows;
#[cfg(test)]
mod tests;
mod walk;

pub use annealed::{Annealed, Annealing, Estimate};
pub use exact::{Enumeration, Evaluation, evaluate};
pub use metrics::{adversarial_accuracy, energy_coefficient, flipped_share, reconstruction_error};
pub use resemblance::{Match, Resemblance};
pub use rows::{RowScores, check_complete};
