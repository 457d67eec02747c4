//! Training: its settings, and the loop that applies them.

mod batches;
mod config;
mod feed;
mod initial;
mod optimizer;
mod presets;
mod recipe;
mod record;
mod trainer;
mod update;

pub use config::{Centring, Config, Optimizer, Schedule};
pub use presets::Preset;
pub use recipe::{FEWEST_UPDATES, is_learned_by_heart, rounded};
pub use record::{StackRecord, TrainerRecord};
pub use trainer::Trainer;
pub use update::StackTrainer;
