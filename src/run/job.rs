//! What a run trains on, and how.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::data::{Loaded, Reading, Template};
use crate::error::{Error, Result};
use crate::rng::{Key, Purpose};
use crate::text::counted;
use crate::train::Config;
use crate::{file, settings};

/// Settings, with the names of the data that they apply to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// The training data, as [`Reading::read`] takes it.
    pub data: PathBuf,
    /// The data that metrics are measured on. If there is none, they use `mnist-test` for `mnist`,
    /// and otherwise the training data.
    pub test_data: Option<PathBuf>,
    /// The share of the rows, chosen by the seed, that are held out as the test data.
    pub validation: Option<f64>,
    /// Stops the run once its score on the test data has not improved for this many epochs, and
    /// makes the best epoch's model the run's. The score is the first that
    /// [`Metrics`](crate::Metrics) has of log-likelihood, pseudo-likelihood and energy coefficient.
    pub patience: Option<usize>,
    /// The epochs between measurements, of which the last epoch always has one. If it is not given,
    /// they thin out as a run gets long.
    pub measure_every: Option<usize>,
    /// How to read both files.
    #[serde(flatten)]
    pub reading: Reading,
    /// How to train.
    #[serde(flatten)]
    pub config: Config,
}

/// The data of a [`Job`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobData {
    /// What the model learns from.
    pub training: Loaded,
    /// What metrics are measured on, unless that is the training data.
    pub test: Option<Loaded>,
}

impl Job {
    /// A job with no test data of its own and no early stopping.
    pub fn new(data: impl Into<PathBuf>, config: Config) -> Self {
        Self {
            data: data.into(),
            test_data: None,
            validation: None,
            patience: None,
            measure_every: None,
            reading: Reading::default(),
            config,
        }
    }

    /// Overrides settings, with keys that are the names of the fields of this struct, [`Reading`] and [`Config`].
    ///
    /// # Errors
    ///
    /// [`Error::Key`] for an unknown key or a value of the wrong type.
    pub fn amend(&mut self, changes: &toml::Table) -> Result<()> {
        settings::amend(self, changes)
    }

    /// Reads the data.
    ///
    /// # Errors
    ///
    /// As for [`Reading::read`], and if the test data does not have the training data's columns.
    pub fn load(&self) -> Result<JobData> {
        self.load_with(|reading, path| reading.read_as(path, self.config.units))
    }

    /// Reads the data, and replaces the settings by the [default recipe](Config::for_data_with) for it,
    /// around the seed and those that `fixed` has. Unless that names the units, the data decides them.
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load), and if the data leaves doubt about the units.
    pub fn load_and_adapt(&mut self, fixed: &toml::Table) -> Result<JobData> {
        self.config = settings::overlaid(&self.config, fixed)?;
        let data = if fixed.contains_key("units") {
            self.load()
        } else {
            self.load_with(|reading, path| reading.read(path))
        }?;
        // The seed has already chosen any rows to hold out.
        let recipe = Config::for_data_with(&data.training.data, fixed)?;
        self.config = Config { seed: self.config.seed, ..recipe };
        Ok(data)
    }

    pub(super) fn load_like(&self, template: Template) -> Result<JobData> {
        self.load_with(|reading, path| reading.read_like(path, template))
    }

    fn load_with(&self, read: impl FnOnce(&Reading, &Path) -> Result<Loaded>) -> Result<JobData> {
        if self.validation.is_some() && self.test_data.is_some() {
            return Err(Error::setting("validation", "and test data exclude each other"));
        }
        let training = read(&self.reading, &self.data)?;
        if let Some(share) = self.validation {
            return self.split(training, share);
        }
        let test = self.test_source().map(|source| self.reading.read_beside(source, &training));
        Ok(JobData { test: test.transpose()?, training })
    }

    /// The names of all that the job reads, some of which may not be files.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        [&self.data]
            .into_iter()
            .chain(&self.test_data)
            .map(PathBuf::as_path)
            .chain(self.reading.inputs())
    }

    fn test_source(&self) -> Option<&Path> {
        let built_in = (self.data == Path::new("mnist")).then_some("mnist-test");
        self.test_data.as_deref().or(built_in.map(Path::new))
    }

    pub(super) fn split(&self, all: Loaded, share: f64) -> Result<JobData> {
        let stream = Key::new(self.config.seed).of(Purpose::Split).stream();
        let [test, training] = all.data.split(share, stream).ok_or_else(|| {
            let rows = all.data.counted_rows().count();
            Error::setting(
                "validation",
                format!("must be a share that leaves rows on both sides, not {share} of {rows}"),
            )
        })?;
        let held = test.observations();
        let test = Loaded {
            data: test,
            summary: format!("{} held out of {}", counted(held, "row"), self.data.display()),
            weights_heading: None,
        };
        Ok(JobData { training: Loaded { data: training, ..all }, test: Some(test) })
    }

    pub(super) fn check(&self) -> Result<()> {
        let counts = [("patience", self.patience), ("measure every", self.measure_every)];
        match counts.into_iter().find(|&(_, count)| count == Some(0)) {
            Some((key, _)) => Err(Error::setting(key, "must be at least 1")),
            None => Ok(()),
        }
    }

    /// Refuses any change to the settings but how long to train and how often to measure.
    pub(super) fn check_continues(&self, saved: &Self) -> Result<()> {
        let settings = |Self { config, patience, validation, .. }: &Self| {
            let mut table = settings::to_table(&Config {
                epochs: 0,
                steps: Some(config.sweeps()),
                ..config.clone()
            })?;
            table.insert("early stopping".into(), patience.is_some().into());
            table.extend(validation.map(|share| ("validation".into(), share.into())));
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
