use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Format, Imputation, Reading};

use super::{DATA, OUT, Outcome, announced, load_sparing, tell};

/// Fill missing cells, given the rest of their row
///
/// A cell is missing if it is empty, NA or NaN, or if --mask marks it. It is filled with its
/// probability of being on or, in data coded -1/1 and in measurements, with its mean. A categorical
/// cell gets its likeliest state.
#[derive(clap::Args)]
pub struct Impute {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    #[arg(long, value_name = "DATA", help = DATA)]
    data: PathBuf,
    #[arg(long, value_name = "FILE", help = OUT)]
    out: PathBuf,
    /// Fill each row with one joint draw, not with probabilities
    #[arg(long)]
    draw: bool,
    /// Write a categorical column as one for each of its states, with their probabilities
    #[arg(long)]
    one_hot: bool,
    /// Gibbs sweeps for each row
    #[arg(long, value_name = "K", default_value_t = Imputation::default().sweeps)]
    steps: usize,
    #[command(flatten)]
    reading: Reading,
}

impl Impute {
    pub fn run<B: Backend>(self, seed: u64, device: &B::Device) -> Outcome {
        let inputs = (Some(&*self.data), &self.reading);
        let model = load_sparing::<B>(&self.model, Some(&self.out), inputs, device)?.model;
        let format = Format::of(&self.out)?;
        let data = announced(model.read(&self.data, &self.reading)?);
        format.check_fits(data.rows(), data.columns(), data.schema())?;
        let filled =
            model.impute(&data, &Imputation { draw: self.draw, sweeps: self.steps, seed })?;
        if self.one_hot { filled.one_hot() } else { filled }.save(&self.out, model.units())?;
        tell(format_args!(
            "Missing cells filled: {}. Wrote the rows to {}",
            data.missing_cells(),
            self.out.display()
        ));
        Ok(())
    }
}
