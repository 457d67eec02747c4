//! The training settings that flags and configuration files can give.

use std::fs;
use std::path::{Path, PathBuf};

use rbm::{Centring, Config, Error, Estimator, Job, Optimizer, Schedule, Units};

/// One layer of settings. A key in a file is its flag's name, with underscores.
#[derive(Default, clap::Args, serde::Deserialize)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Settings (defaults are those without a preset)")]
pub struct Settings {
    /// An IDX file, gzipped or not, or a built-in set: mnist, mnist-test
    #[arg(long, value_name = "DATA")]
    pub data: Option<PathBuf>,
    /// The data that metrics use [default: mnist-test for mnist, otherwise the training data]
    #[arg(long, value_name = "DATA")]
    test_data: Option<PathBuf>,
    /// How the gradient is estimated [default: pcd]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    estimator: Option<Estimator>,
    /// Gibbs sweeps in each update [default: 0 for belief, 1 for cd, 5 for pcd]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// The values that units take [default: binary]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    units: Option<Units>,
    /// Hidden units [default: 256]
    #[arg(long, value_name = "N")]
    hidden: Option<usize>,
    /// Give the hidden units a bias [default: true]
    #[arg(long, value_name = "BOOL")]
    hidden_bias: Option<bool>,
    /// Which layers have offsets [default: both]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    centring: Option<Centring>,
    /// The standard deviation of the initial weights [default: 0.01]
    #[arg(long, value_name = "X")]
    weight_std: Option<f64>,
    /// Start the visible biases at the data's log-odds, not zero [default: true]
    #[arg(long, value_name = "BOOL")]
    bias_from_data: Option<bool>,
    /// What applies the gradient [default: adam]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    optimizer: Option<Optimizer>,
    /// β in SGD's m ← β m + (1 − β) g [default: 0.9]
    #[arg(long, value_name = "X")]
    momentum: Option<f64>,
    /// The learning rate at the start [default: 0.003]
    #[arg(long, value_name = "X")]
    lr: Option<f64>,
    /// How the learning rate changes [default: linear]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    schedule: Option<Schedule>,
    /// Passes over the data, in all [default: 30]
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// Rows in each update [default: 200]
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    #[arg(skip)]
    pub seed: Option<u64>,
}

impl Settings {
    pub fn read(path: &Path) -> rbm::Result<Self> {
        let text =
            fs::read_to_string(path).map_err(|source| Error::Read { path: path.into(), source })?;
        toml::from_str(&text).map_err(|error| Error::Format {
            path: path.into(),
            problem: error.to_string().trim_end().into(),
        })
    }

    /// Overrides the job's settings with those given here.
    pub fn apply(self, job: &mut Job) {
        let Job { data, test_data, config: base } = job.clone();
        let config = Config {
            estimator: self.estimator.unwrap_or(base.estimator),
            steps: self.steps.or(base.steps),
            units: self.units.unwrap_or(base.units),
            hidden: self.hidden.unwrap_or(base.hidden),
            hidden_bias: self.hidden_bias.unwrap_or(base.hidden_bias),
            centring: self.centring.unwrap_or(base.centring),
            weight_std: self.weight_std.unwrap_or(base.weight_std),
            bias_from_data: self.bias_from_data.unwrap_or(base.bias_from_data),
            optimizer: self.optimizer.unwrap_or(base.optimizer),
            momentum: self.momentum.unwrap_or(base.momentum),
            lr: self.lr.unwrap_or(base.lr),
            schedule: self.schedule.unwrap_or(base.schedule),
            epochs: self.epochs.unwrap_or(base.epochs),
            batch_size: self.batch_size.unwrap_or(base.batch_size),
            seed: self.seed.unwrap_or(base.seed),
        };
        *job = Job {
            data: self.data.unwrap_or(data),
            test_data: self.test_data.or(test_data),
            config,
        };
    }
}
