//! What a run trains on, and how.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, folder};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::train::{Config, Preset};
use crate::{file, settings};

/// Settings, with the names of the data that they apply to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The training data, as [`Dataset::load`] takes it.
    pub data: PathBuf,
    /// The data that metrics are measured on. If there is none, they use `mnist-test` for `mnist`,
    /// and otherwise the training data.
    pub test_data: Option<PathBuf>,
    /// Stops the run once its score on the test data has not improved for this many epochs, and
    /// makes the best epoch's model the run's. The score is the exact log-likelihood where
    /// [`Metrics`](crate::Metrics) has it, and otherwise the energy coefficient.
    pub patience: Option<usize>,
    /// How to train.
    #[serde(flatten)]
    pub config: Config,
}

impl From<Preset> for Job {
    fn from(preset: Preset) -> Self {
        Self::new(preset.data(), preset.config())
    }
}

impl Job {
    /// A job with no test data of its own and no early stopping.
    pub fn new(data: impl Into<PathBuf>, config: Config) -> Self {
        Self { data: data.into(), test_data: None, patience: None, config }
    }

    /// The job of the run whose folder or checkpoint this is.
    ///
    /// # Errors
    ///
    /// If there is no whole checkpoint there.
    pub fn of_run<B: Backend>(path: impl AsRef<Path>, device: &B::Device) -> Result<Self> {
        Ok(Checkpoint::<B>::read(&folder::find_model(path.as_ref())?, device)?.notes.job)
    }

    /// Overrides settings, with keys that are the names of this struct's and [`Config`]'s fields.
    ///
    /// # Errors
    ///
    /// [`Error::Key`] for an unknown key or a value of the wrong type.
    pub fn amend(&mut self, changes: &toml::Table) -> Result<()> {
        settings::amend(self, changes)
    }

    /// The data that metrics are measured on, unless that is the training data.
    pub fn test_source(&self) -> Option<&Path> {
        self.test_data
            .as_deref()
            .or_else(|| self.data.to_str().and_then(Dataset::test_set_of).map(Path::new))
    }

    /// Refuses any change to the settings but how long to train.
    pub(super) fn check_continues(&self, saved: &Self) -> Result<()> {
        let settings = |Self { config, patience, .. }: &Self| {
            let mut table = settings::to_table(&Config {
                epochs: 0,
                steps: Some(config.sweeps()),
                ..config.clone()
            })?;
            table.insert("early stopping".into(), patience.is_some().into());
            Ok(table)
        };
        let (saved, asked) = (settings(saved)?, settings(self)?);
        let shown =
            |table: &toml::Table, key| table.get(key).map_or("unset".into(), ToString::to_string);
        let keys = BTreeSet::from_iter(saved.keys().chain(asked.keys()));
        let changed = keys.into_iter().filter(|&key| saved.get(key) != asked.get(key));
        let changes = Vec::from_iter(
            changed
                .map(|key| format!("{key} = {}, not {}", shown(&saved, key), shown(&asked, key))),
        );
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
