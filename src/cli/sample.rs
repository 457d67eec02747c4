use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Format, Rbm, Sampling, Start};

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
    /// Gibbs sweeps for each [default: 1000, or fewer for a model trained by belief or cd]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// How chains start [default: the way that suits the model, which `rbm info` names]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    start: Option<Start>,
    /// Divide the energy by this: above 1 samples vary more, and below it less
    #[arg(long, value_name = "T", default_value_t = 1.0)]
    temperature: f64,
    /// Use parallel tempering, with this many temperatures
    #[arg(long, value_name = "N")]
    rungs: Option<usize>,
    /// Hold columns at a value, as in smoker=1,3-9=0
    #[arg(long, value_name = "COLUMN=VALUE", value_delimiter = ',')]
    clamp: Vec<String>,
    /// The file to write, ending in .png, .npy or .csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Sample {
    pub fn run<B: Backend>(self, seed: u64, device: &B::Device) -> Outcome {
        let model = Rbm::<B>::load(&self.model, device)?;
        Format::of(&self.out)?.check_fits(self.count, model.visible(), model.image_shape())?;
        let sweeps = self.steps.unwrap_or(model.default_sweeps());
        let clamps: Vec<_> =
            self.clamp.iter().map(|text| model.parse_clamp(text)).collect::<Result<_, _>>()?;
        let Self { count, start, temperature, rungs, .. } = self;
        let sampling = Sampling {
            count,
            sweeps: Some(sweeps),
            start,
            temperature,
            rungs,
            clamp: clamps.concat(),
            seed,
        };
        model.sample_with(&sampling)?.save(&self.out, model.units())?;
        tell(format_args!(
            "Wrote {} samples, after {sweeps} sweeps, to {}",
            self.count,
            self.out.display()
        ));
        Ok(())
    }
}
