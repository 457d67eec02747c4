use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Format, Rbm};

use super::{Outcome, tell};

/// Draw samples from a model
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Sample {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    /// How many samples to draw
    #[arg(long, value_name = "N", default_value_t = 100)]
    count: usize,
    /// Gibbs sweeps for each [default: 32 after belief generation, otherwise 1000]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// The file to write, ending in .png, .npy or .csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Sample {
    pub fn run<B: Backend>(self, seed: u64, device: &B::Device) -> Outcome {
        let model = Rbm::<B>::load(&self.model, device)?;
        Format::of(&self.out)?.check_fits(self.count, model.visible(), model.image_shape())?;
        let sweeps = self.steps.unwrap_or(model.default_sweeps());
        model.sample(self.count, sweeps, seed)?.save(&self.out, model.units())?;
        tell(format_args!(
            "Wrote {} samples, after {sweeps} sweeps, to {}",
            self.count,
            self.out.display()
        ));
        Ok(())
    }
}
