//! Train, compare, evaluate and sample Restricted Boltzmann Machines on any [Burn](burn) backend.
//!
//! ```
//! # #[cfg(feature = "ndarray")] {
//! use rbm::{Config, Cpu, Dataset, Preset, Trainer};
//!
//! let data = Dataset::load("mnist")?;
//! let config = Config { epochs: 1, ..Preset::MnistCd0.config() };
//! let model = Trainer::<Cpu>::new(config, data, &Default::default())?.fit()?;
//!
//! let (count, sweeps, seed) = (100, 32, 0);
//! let samples = model.sample(count, sweeps, seed)?;
//! assert_eq!((samples.rows(), samples.image_shape()), (100, Some([28, 28])));
//! # let folder = tempfile::tempdir().unwrap();
//! # std::env::set_current_dir(&folder).unwrap();
//! samples.save("digits.png", model.units())?;
//! model.export("digits.safetensors")?;
//! # }
//! # Ok::<(), rbm::Error>(())
//! ```
//!
//! [`Rbm`] is the model, [`Trainer`] trains one in memory, and [`Run`] does so in a folder, with
//! checkpoints and a report. A [`Study`] compares estimators. The CPU's threads are those of the current `rayon` pool.

#![deny(unsafe_code)]
#![warn(missing_docs)]
// Only the CPU backend calls the fused kernels.
#![cfg_attr(not(feature = "ndarray"), allow(dead_code, unused_imports))]

// Each module imports only those before it.
mod error;
mod memory;

mod file;
mod rng;
mod settings;
mod text;

mod kernel;

mod backend;
mod unit;

mod data;
mod model;

mod sampler;

mod eval;

mod estimator;

mod train;

mod plot;

mod output;

mod run;
mod study;

#[cfg(test)]
mod testing;

pub use burn;
pub use data::{Coding, Dataset, Loaded, Reading, Schema};
pub use error::{Error, Result};
pub use estimator::{Diagnostics, Estimator};
pub use eval::{
    Annealed, Annealing, Change, Estimate, Evaluation, Match, Resemblance, RowScores,
    adversarial_accuracy, energy_coefficient,
};
pub use file::check_spared;
pub use model::{Parameters, Rbm};
pub use output::Format;
pub use run::{Fit, Job, JobData, Metrics, Report, Run, Saved, SweepError};
pub use sampler::{Imputation, Sampling, Start};
pub use settings::{name, read_settings};
pub use study::{Cell, CellResult, Outcome, Plan, Shard, Study, StudyPreset};
pub use toml;
pub use train::{Centring, Config, Optimizer, Preset, Schedule, Trainer};
pub use unit::{Categories, Scale, Units};

pub use burn_autodiff::Autodiff;

#[cfg(feature = "ndarray")]
pub use backend::Cpu;
#[cfg(feature = "cuda")]
pub use backend::Cuda;
#[cfg(feature = "wgpu")]
pub use backend::Wgpu;
