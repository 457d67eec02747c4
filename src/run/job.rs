//! What a run trains on, and how.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::file;
use crate::train::{Config, Preset};

/// Settings, with the names of the data that they apply to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The training data, as [`Dataset::load`] takes it.
    pub data: PathBuf,
    /// The data that metrics are measured on. If there is none, they use `mnist-test` for `mnist`,
    /// and otherwise the training data.
    pub test_data: Option<PathBuf>,
    /// How to train.
    #[serde(flatten)]
    pub config: Config,
}

impl From<Preset> for Job {
    fn from(preset: Preset) -> Self {
        Self { data: preset.data().into(), test_data: None, config: preset.config() }
    }
}

impl Job {
    /// The data that metrics are measured on, unless that is the training data.
    pub fn test_source(&self) -> Option<&Path> {
        self.test_data
            .as_deref()
            .or_else(|| self.data.to_str().and_then(Dataset::test_set_of).map(Path::new))
    }

    /// Refuses any change to the settings but the number of epochs.
    pub(super) fn check_continues(&self, saved: &Self) -> Result<()> {
        let settings = |Self { config, .. }: &Self| {
            let comparable = Config { epochs: 0, steps: Some(config.sweeps()), ..config.clone() };
            toml::to_string(&comparable).expect("settings are plain values")
        };
        let (saved, asked) = (settings(saved), settings(self));
        let changes = saved.lines().zip(asked.lines()).filter(|(saved, asked)| saved != asked);
        let changes: Vec<_> =
            changes.map(|(saved, asked)| format!("{saved}, not {asked}")).collect();
        if changes.is_empty() {
            Ok(())
        } else {
            Err(Error::Resume(format!("the run has {}", changes.join("; "))))
        }
    }

    /// Writes the job in the form that `--config` reads.
    pub(super) fn write(&self, path: &Path) -> Result<()> {
        file::replace(path, |out| {
            out.write_all(toml::to_string(self).map_err(io::Error::other)?.as_bytes())
        })
    }
}
