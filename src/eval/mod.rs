//! Measures of how well a model fits.

mod metrics;

pub use metrics::{energy_coefficient, flipped_share};
