//! Measures of how well a model fits.

mod exact;
mod metrics;

pub use exact::{Enumeration, Evaluation, evaluate};
pub use metrics::{energy_coefficient, flipped_share};
