//! A training run in a folder: checkpoints, metrics by epoch, and the final report.

mod checkpoint;
mod folder;
mod job;
mod monitor;
mod report;
mod stopping;

use std::path::Path;
use std::time::{Duration, Instant};

use burn::prelude::Backend;

use crate::backend::in_pool;
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::file;
use crate::model::{Rbm, Stack};
use crate::train::{StackRecord, Trainer, TrainerRecord};
use checkpoint::{Checkpoint, Notes};
use folder::Folder;
pub use job::Job;
pub use monitor::Metrics;
use monitor::Monitor;
pub use report::{Report, SweepError};

/// The shortest time between checkpoints.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
/// The run trains at least this many times as long as it saves.
const TRAINING_PER_SAVE: u32 = 200;

/// A [`Trainer`] that saves as it goes, measures each epoch, and ends with the paper's figures.
pub struct Run<B: Backend> {
    folder: Folder,
    notes: Notes,
    trainer: Trainer<B>,
    monitor: Monitor,
    /// With early stopping, the model of the best epoch so far.
    best: Option<Stack<B>>,
}

impl<B: Backend> Run<B> {
    /// Starts a run in `folder`, which is created if need be. Files of an earlier run there are
    /// replaced only if `overwrite` is set, and only once the job is known to be sound.
    ///
    /// # Errors
    ///
    /// If the data or settings are bad, or the folder is in use or holds an earlier run.
    pub fn start(
        folder: impl AsRef<Path>,
        job: Job,
        overwrite: bool,
        device: &B::Device,
    ) -> Result<Self> {
        let parts = Self::prepare(job, device)?;
        let mut run = Self::assemble(Folder::claim(folder.as_ref(), overwrite)?, parts);
        run.measure()?;
        run.save()?;
        run.folder.remove_report()?;
        Ok(run)
    }

    /// Continues the run in `folder`. `amend` is given the job as it was saved, and may change the
    /// number of epochs or the patience, or say where the same data now is.
    ///
    /// # Errors
    ///
    /// If there is no whole checkpoint, the folder is in use, or anything else about the job differs.
    pub fn resume(
        folder: impl AsRef<Path>,
        amend: impl FnOnce(&mut Job) -> Result<()>,
        device: &B::Device,
    ) -> Result<Self> {
        let folder = Folder::reopen(folder.as_ref())?;
        let Checkpoint { notes: saved, trainer: record, best } =
            Checkpoint::read(&folder.join(folder::CHECKPOINT), device)?;
        let mut job = saved.job.clone();
        amend(&mut job)?;
        job.check_continues(&saved.job)?;
        let mut run = Self::assemble(folder, Self::prepare(job, device)?);
        let Notes { job, data, test_data, .. } = &run.notes;
        if *data != saved.data {
            return Err(Error::Resume(format!(
                "{} is not the data that the run was trained on",
                job.data.display()
            )));
        } else if *test_data != saved.test_data {
            return Err(Error::Resume("the test data is not what the run was measured on".into()));
        }
        record.restore(&mut run.trainer.inner);
        run.best = best.map(|best| best.into_stack(job.config.units));
        if run.trainer.updates() > run.trainer.total_updates() {
            return Err(Error::Resume(format!(
                "the run is already past epoch {}",
                job.config.epochs
            )));
        }
        run.notes.history = saved.history;
        run.save()?;
        Ok(run)
    }

    fn prepare(job: Job, device: &B::Device) -> Result<(Notes, Trainer<B>, Monitor)> {
        if job.patience == Some(0) {
            return Err(Error::setting("patience", "must be at least 1"));
        }
        let data = Dataset::load(&job.data)?;
        let test_data = job.test_source().map_or_else(|| Ok(data.clone()), Dataset::load)?;
        if test_data.columns() != data.columns() {
            return Err(Error::Shape(format!(
                "the test data has {} columns, but the training data has {}",
                test_data.columns(),
                data.columns()
            )));
        }
        let notes = Notes {
            data: data.fingerprint(),
            test_data: test_data.fingerprint(),
            image_shape: data.image_shape(),
            history: Vec::new(),
            job,
        };
        let trainer = Trainer::new(notes.job.config.clone(), data, device)?;
        Ok((notes, trainer, Monitor::new(&test_data)))
    }

    fn assemble(folder: Folder, (notes, trainer, monitor): (Notes, Trainer<B>, Monitor)) -> Self {
        Self { folder, notes, trainer, monitor, best: None }
    }

    /// What the run trains on, and how.
    pub fn job(&self) -> &Job {
        &self.notes.job
    }

    /// The trainer, for its model and position.
    pub fn trainer(&self) -> &Trainer<B> {
        &self.trainer
    }

    /// The metrics so far, starting with those of the untrained model.
    pub fn history(&self) -> &[Metrics] {
        &self.notes.history
    }

    /// Whether every epoch is done, or early stopping has ended the run.
    pub fn is_finished(&self) -> bool {
        let is_stale = |patience| stopping::is_stale(self.history(), patience);
        self.trainer.is_finished() || self.job().patience.is_some_and(is_stale)
    }

    /// Trains to the end, calling `progress` after every update, and writes the report.
    ///
    /// # Errors
    ///
    /// If training diverges or a file cannot be written. The last checkpoint stays as it was.
    pub fn finish(mut self, mut progress: impl FnMut(&Self) + Send) -> Result<Report> {
        in_pool::<B, _>(|| {
            let (mut next_save, mut is_finished) =
                (Instant::now() + SAVE_INTERVAL, self.is_finished());
            while !is_finished {
                self.trainer.update()?;
                if self.trainer.is_finished() || monitor::is_due(&self.trainer) {
                    self.measure()?;
                    is_finished = self.is_finished();
                }
                let now = Instant::now();
                if is_finished || now >= next_save {
                    self.save()?;
                    next_save =
                        Instant::now() + SAVE_INTERVAL.max(now.elapsed() * TRAINING_PER_SAVE);
                }
                progress(&self);
            }
            let (mut model, mut kept) = (self.trainer.model(), self.history().last());
            if let Some(best) = &self.best {
                (model.stack, kept) = (best.clone(), stopping::best(self.history()));
            }
            let kept = kept.expect("a run is measured when it starts");
            report::write(
                &self.folder,
                &model,
                kept,
                &self.monitor,
                self.history(),
                self.trainer.config().seed,
            )
        })
    }

    fn measure(&mut self) -> Result<()> {
        self.notes.history.push(self.monitor.measure(&mut self.trainer)?);
        if self.job().patience.is_some() && stopping::best(self.history()) == self.history().last()
        {
            self.best = Some(self.trainer.inner.stack.clone());
        }
        Ok(())
    }

    fn save(&self) -> Result<()> {
        self.trainer.check_bounded()?;
        let (trainer, best) =
            (TrainerRecord::new(&self.trainer.inner), self.best.as_ref().map(StackRecord::new));
        Checkpoint { notes: self.notes.clone(), trainer, best }
            .write(&self.folder.join(folder::CHECKPOINT))?;
        self.notes.job.write(&self.folder.join(folder::CONFIG))?;
        report::write_metrics(&self.folder, self.history())
    }
}

impl<B: Backend> Rbm<B> {
    /// Reads a `.safetensors` file, a checkpoint, or a folder that holds `checkpoint.rbm` or else
    /// `model.safetensors`.
    ///
    /// # Errors
    ///
    /// If the file is missing or damaged, or its tensors do not make a model.
    pub fn load(path: impl AsRef<Path>, device: &B::Device) -> Result<Self> {
        let path = folder::find_model(path.as_ref())?;
        if file::extension(&path) == "safetensors" {
            return Self::import(&path, device);
        }
        let Checkpoint { notes, mut trainer, best } = Checkpoint::read(&path, device)?;
        if let Some(best) = best {
            trainer.model = best;
        }
        Ok(trainer.into_model(notes.job.config.units, notes.image_shape))
    }
}
