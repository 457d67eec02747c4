//! A run's folder: the files in it, and the lock that keeps other runs out.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::Job;
use crate::error::{Error, Result};
use crate::file::{Lock, check_spared};

pub const CHECKPOINT: &str = "checkpoint.rbm";
pub const CONFIG: &str = "config.toml";
pub const METRICS: &str = "metrics.csv";
pub const CURVES: &str = "metrics.png";
pub const FILTERS: &str = "filters.png";
pub const SAMPLES: &str = "samples.png";
pub const RECONSTRUCTIONS: &str = "reconstructions.png";
pub const SWEEPS: &str = "sweeps.csv";
/// What a run writes when it ends.
pub const REPORT: [&str; 5] = [CURVES, FILTERS, SAMPLES, RECONSTRUCTIONS, SWEEPS];
const EXPORT: &str = "model.safetensors";

/// A folder that no other run can use while this value lives.
pub struct Folder {
    path: PathBuf,
    _lock: Lock,
}

impl Folder {
    /// Takes a folder for a new run.
    pub fn claim(path: &Path, overwrite: bool) -> Result<Self> {
        let folder = Self::lock(path)?;
        if overwrite { Ok(folder) } else { check_unused(path).map(|()| folder) }
    }

    /// Takes the folder of an earlier run.
    pub fn reopen(path: &Path) -> Result<Self> {
        if let Ok(false) = path.join(CHECKPOINT).try_exists() {
            return Err(Error::Resume(format!("there is no {CHECKPOINT} in {}", path.display())));
        }
        Self::lock(path)
    }

    fn lock(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), _lock: Lock::take(path)? })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Removes the report of a run that has been replaced.
    pub fn remove_report(&self) -> Result<()> {
        REPORT.map(|name| self.join(name)).iter().try_for_each(|file| match fs::remove_file(file) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::write(file)(error)),
            _ => Ok(()),
        })
    }
}

/// Refuses a folder that has any file of a run.
pub fn check_unused(path: &Path) -> Result<()> {
    files(path).find(|file| file.exists()).map_or(Ok(()), |file| Err(Error::Exists(file)))
}

/// Refuses a folder in which a run would write over what it reads.
pub fn check_spares(path: &Path, job: &Job) -> Result<()> {
    files(path).try_for_each(|file| check_spared(&file, job.inputs()))
}

fn files(path: &Path) -> impl Iterator<Item = PathBuf> {
    [CHECKPOINT, CONFIG, METRICS].into_iter().chain(REPORT).map(|name| path.join(name))
}

/// The file that holds the model at `path`, which may be a folder.
pub fn find_model(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let found =
        [CHECKPOINT, EXPORT].map(|name| path.join(name)).into_iter().find(|file| file.exists());
    found.ok_or_else(|| {
        Error::format(path, format!("the folder has no {CHECKPOINT} and no {EXPORT}"))
    })
}
