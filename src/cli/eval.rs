use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{Dataset, Job, Rbm};

use super::{Outcome, print, tell};

/// Compute how probable a model finds some data
#[derive(clap::Args)]
pub struct Eval {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    /// An IDX file or a built-in set [default: the data of the run's metrics]
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,
    /// How the partition function is found
    #[arg(long, value_name = "NAME", ignore_case = true, default_value = "exact")]
    method: Method,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write each row's probability to this .csv file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Enumerate the smaller layer
    Exact,
}

impl Eval {
    pub fn run<B: Backend>(self, device: &B::Device) -> Outcome {
        let model = Rbm::<B>::load(&self.model, device)?;
        model.check_enumerable()?;
        let of_run = || {
            Job::of_run::<B>(&self.model, device)
                .ok()
                .map(|job| job.test_source().unwrap_or(&job.data).to_owned())
        };
        let source = self
            .data
            .or_else(of_run)
            .ok_or("an exported model does not name its data; give --data DATA")?;
        let data = Dataset::load(&source)?;
        tell(format_args!(
            "Data: {}, {} rows of {}",
            source.display(),
            data.rows(),
            data.columns()
        ));
        let found = match self.method {
            Method::Exact => model.evaluate(&data)?,
        };
        if let Some(path) = self.out {
            found.save_rows(path)?;
        }
        if self.json {
            return print(serde_json::json!({
                "method": rbm::name(self.method),
                "rows": data.rows(),
                "log_likelihood": found.log_likelihood,
                "log_z": found.log_z,
                "kl": found.kl,
                "probability_sum": found.probability_sum,
                "entropy_percentage": found.entropy_percentage,
            }));
        }
        print(format_args!("log-likelihood      {:.4} nats per row", found.log_likelihood))?;
        print(format_args!("log Z               {:.4}", found.log_z))?;
        print(format_args!("KL divergence       {:.4} nats", found.kl))?;
        print(format_args!("probability sum     {:.4}", found.probability_sum))?;
        found
            .entropy_percentage
            .map_or(Ok(()), |share| print(format_args!("entropy percentage  {share:.4}")))
    }
}
