//! Experiments, by name.

use super::{Centring, Config, Optimizer, Schedule};
use crate::estimator::Estimator;
use crate::unit::Units;

/// The settings and data of an experiment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Preset {
    /// CD-0 on binary MNIST (Fisher 2022)
    MnistCd0,
    /// Our best likelihood on binary MNIST with 500 hidden units
    MnistBest,
}

impl Preset {
    /// The name of the experiment's built-in data set.
    pub fn data(self) -> &'static str {
        match self {
            Self::MnistCd0 | Self::MnistBest => "mnist",
        }
    }

    /// The experiment's settings.
    pub fn config(self) -> Config {
        match self {
            Self::MnistBest => Config {
                estimator: Estimator::Pcd,
                steps: Some(10),
                final_steps: Some(20),
                weight_decay: 1e-5,
                epochs: 150,
                ..Config::default()
            },
            Self::MnistCd0 => Config {
                estimator: Estimator::Belief,
                units: Units::Spin,
                hidden: 512,
                hidden_bias: false,
                centring: Centring::Visible,
                weight_std: 0.1,
                bias_from_data: false,
                optimizer: Optimizer::Adam,
                lr: 1e-3,
                schedule: Schedule::Constant,
                epochs: 300,
                batch_size: 1024,
                ..Config::default()
            },
        }
    }
}
