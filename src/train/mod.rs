//! Training: its settings, and the loop that applies them.

mod adam;
mod batches;
mod config;
mod initial;
mod optimizer;
mod presets;
mod trainer;

pub use config::{Centring, Config, Optimizer, Schedule};
pub use presets::Preset;
pub use trainer::{Trainer, TrainerRecord};
