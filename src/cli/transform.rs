use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Format, Reading, Schema};

use super::{DATA, Outcome, announced, load_sparing, tell};

/// Write the hidden units' means for each row, which `rbm train` takes as data
#[derive(clap::Args)]
pub struct Transform {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    #[arg(long, value_name = "DATA", help = DATA)]
    data: PathBuf,
    /// The file to write, ending in .png, .npy or .csv
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Transform {
    pub fn run<B: Backend>(self, device: &B::Device) -> Outcome {
        let inputs = (Some(&*self.data), &self.reading);
        let model = load_sparing::<B>(&self.model, Some(&self.out), inputs, device)?.model;
        let format = Format::of(&self.out)?;
        let data = announced(model.read(&self.data, &self.reading)?);
        format.check_fits(data.rows(), model.hidden(), &Schema::default())?;
        model.transform(&data)?.save(&self.out, model.units())?;
        tell(format_args!(
            "Wrote {} rows of {} activations to {}",
            data.rows(),
            model.hidden(),
            self.out.display()
        ));
        Ok(())
    }
}
