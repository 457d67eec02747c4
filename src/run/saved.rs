//! What a run or an export has left on disk.

use std::path::{Path, PathBuf};

use burn::prelude::Backend;

use super::checkpoint::{Checkpoint, damaged};
use super::{Job, JobData, Metrics, folder, stopping};
use crate::error::Result;
use crate::file;
use crate::model::Rbm;

/// A model, with what its file says about its training.
#[derive(Debug)]
#[non_exhaustive]
pub struct Saved<B: Backend> {
    /// The file that was read.
    pub path: PathBuf,
    /// The run's result: its last model or, with early stopping, its best.
    pub model: Rbm<B>,
    /// What was trained on, and how. An export does not say.
    pub job: Option<Job>,
    /// The metrics by epoch.
    pub history: Vec<Metrics>,
    /// The updates done.
    pub updates: usize,
}

impl<B: Backend> Saved<B> {
    /// Reads a `.safetensors` file, a checkpoint, or a folder that holds `checkpoint.rbm` or else
    /// `model.safetensors`.
    ///
    /// # Errors
    ///
    /// If the file is missing or damaged, or its tensors do not make a model.
    pub fn read(path: impl AsRef<Path>, device: &B::Device) -> Result<Self> {
        let path = folder::find_model(path.as_ref())?;
        if file::extension(&path) == "safetensors" {
            return Ok(Self {
                model: Rbm::import(&path, device)?,
                path,
                job: None,
                history: Vec::new(),
                updates: 0,
            });
        }
        let Checkpoint { notes, mut trainer, best } = Checkpoint::read(&path, device)?;
        if let Some(best) = best {
            trainer.model = best;
        }
        let updates = trainer.updates;
        let model =
            trainer.into_model(&notes.job.config, notes.schema).ok_or_else(|| damaged(&path))?;
        Ok(Self { path, model, job: Some(notes.job), history: notes.history, updates })
    }

    /// The last metrics of the model or, with early stopping, those of its epoch.
    pub fn metrics(&self) -> Option<&Metrics> {
        match self.job.as_ref()?.patience {
            Some(_) => stopping::best(&self.history),
            None => self.history.last(),
        }
    }

    /// Reads the run's data again, if this is a run. It fails as [`Job::load`] does.
    pub fn data(&self) -> Option<Result<JobData>> {
        self.job.as_ref().map(|job| job.load_like(self.model.template()))
    }
}

impl<B: Backend> Rbm<B> {
    /// The model of [`Saved::read`].
    ///
    /// # Errors
    ///
    /// If the file is missing or damaged, or its tensors do not make a model.
    pub fn load(path: impl AsRef<Path>, device: &B::Device) -> Result<Self> {
        Ok(Saved::read(path, device)?.model)
    }
}
