use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Saved, name};

use super::describe::{figures, recipe};
use super::{Outcome, print_table};

/// Describe a model, and how it was trained
#[derive(clap::Args)]
pub struct Info {
    /// A run's folder, a checkpoint or a .safetensors file
    model: PathBuf,
}

impl Info {
    pub fn run<B: Backend>(self, device: &B::Device) -> Outcome {
        let saved = Saved::<B>::read(&self.model, device)?;
        let (model, schema) = (&saved.model, saved.model.schema());
        let lines = [
            ("file", Some(saved.path.display().to_string())),
            (
                "model",
                Some(format!(
                    "{} {} visible and {} {} hidden units",
                    model.columns(),
                    name(model.units()),
                    model.hidden(),
                    name(model.units().hidden())
                )),
            ),
            ("names", schema.some_names()),
            ("states", schema.states.as_ref().map(|_| format!("{} in all", model.visible()))),
            ("coding", schema.coding.map(name)),
            ("images", schema.image_shape.map(|[height, width]| format!("{height} × {width}"))),
            ("threshold", schema.threshold.map(|threshold| threshold.to_string())),
            ("empty cells", schema.blank.clone()),
            (
                "sampling",
                Some(format!(
                    "{} start, {} sweeps",
                    name(model.default_start()),
                    model.default_sweeps()
                )),
            ),
            ("data", saved.job.as_ref().map(|job| job.data.display().to_string())),
            (
                "training",
                saved
                    .job
                    .as_ref()
                    .map(|job| format!("{}, with seed {}", recipe(&job.config), job.config.seed)),
            ),
            ("updates done", saved.job.as_ref().map(|_| saved.updates.to_string())),
            ("metrics of epoch", saved.metrics().map(|metrics| metrics.epoch.to_string())),
        ];
        let known = lines.into_iter().filter_map(|(name, value)| Some((name, value?)));
        print_table(known.chain(saved.metrics().map_or_default(figures)))
    }
}
