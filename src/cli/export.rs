use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::Rbm;

use super::{Outcome, tell};

/// Write a model as safetensors, for NumPy, PyTorch or scikit-learn
#[derive(clap::Args)]
pub struct Export {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    /// The file to write, ending in .safetensors
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Export {
    pub fn run<B: Backend>(self, device: &B::Device) -> Outcome {
        let model = Rbm::<B>::load(&self.model, device)?;
        model.export(&self.out)?;
        tell(format_args!(
            "Wrote a {} × {} model to {}",
            model.visible(),
            model.hidden(),
            self.out.display()
        ));
        Ok(())
    }
}
