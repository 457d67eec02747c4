use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Format, Reading, Sampling, Start};

use super::{NO_DATA, OUT, Outcome, announced, load_sparing, tell};

/// Draw samples from a model
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Sample {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    /// How many samples to draw
    #[arg(long, value_name = "N", default_value_t = 100)]
    count: usize,
    /// Gibbs sweeps for each [default: 1000, or fewer for a model trained by belief, cd or noise]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// How chains start [default: the way that suits the model, which `rbm info` names]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    start: Option<Start>,
    /// Start the chains at these rows instead
    #[arg(long, value_name = "DATA", conflicts_with = "start")]
    data: Option<PathBuf>,
    /// For gaussian units, sample by Gibbs-Langevin for this time, in mean variances, such as 0.5
    #[arg(long, value_name = "TIME")]
    langevin: Option<f64>,
    /// For gaussian units, leave out the last draw's noise, which makes pictures clearer
    #[arg(long)]
    denoise: bool,
    /// Divide the energy by this: above 1 samples vary more, and below it less
    #[arg(long, value_name = "T", default_value_t = 1.0)]
    temperature: f64,
    /// Use parallel tempering, with this many temperatures
    #[arg(long, value_name = "N")]
    rungs: Option<usize>,
    /// Hold columns at a value, as in smoker=1,3-9=0 or colour=red
    #[arg(long, value_name = "COLUMN=VALUE", value_delimiter = ',')]
    clamp: Vec<String>,
    #[arg(long, value_name = "FILE", help = OUT)]
    out: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Sample {
    pub fn run<B: Backend>(self, seed: u64, device: &B::Device) -> Outcome {
        let inputs = (self.data.as_deref(), &self.reading);
        let model = load_sparing::<B>(&self.model, Some(&self.out), inputs, device)?.model;
        Format::of(&self.out)?.check_fits(self.count, model.columns(), model.schema())?;
        let sweeps = self.steps.unwrap_or(model.default_sweeps());
        let clamps: Vec<_> =
            self.clamp.iter().map(|text| model.parse_clamp(text)).collect::<Result<_, _>>()?;
        let from = self
            .data
            .as_ref()
            .map(|source| model.read(source, &self.reading))
            .transpose()?
            .map(announced);
        if from.is_none() && self.reading != Reading::default() {
            return Err(NO_DATA.into());
        }
        let Self { count, start, langevin, denoise, temperature, rungs, .. } = self;
        let sampling = Sampling {
            count,
            sweeps: Some(sweeps),
            start,
            from,
            langevin,
            denoise,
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
