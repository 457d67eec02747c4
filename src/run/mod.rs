//! A training run in a folder: checkpoints, metrics by epoch, and the final report.

mod checkpoint;
mod folder;
mod job;
mod monitor;
mod report;
mod saved;
mod stopping;
mod trial;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use burn::prelude::Backend;

use crate::backend::in_pool;
use crate::data::Template;
use crate::error::{Error, Result};
use crate::model::Stack;
use crate::train::{StackRecord, Trainer, TrainerRecord};
use checkpoint::{Checkpoint, Notes, damaged};
use folder::Folder;
pub use job::{Job, JobData};
use monitor::Monitor;
pub use monitor::{Fit, Metrics};
pub use report::{Report, SweepError};
pub use saved::Saved;

/// The shortest time between checkpoints.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);
/// The run trains at least this many times as long as it saves.
const TRAINING_PER_SAVE: u32 = 200;

/// A [`Trainer`] that saves as it goes, measures each epoch, and ends with pictures and tables.
pub struct Run<B: Backend> {
    folder: Folder,
    notes: Notes,
    trainer: Trainer<B>,
    monitor: Monitor,
    /// With early stopping, the model of the best epoch so far.
    best: Option<Stack<B>>,
    /// The state at the last measurement, if that is later than the checkpoint, in case of divergence.
    unsaved: Option<TrainerRecord<B>>,
    summaries: (String, Option<String>),
}

type Parts<B> = (Notes, Trainer<B>, Monitor, (String, Option<String>));

impl<B: Backend> Run<B> {
    /// Starts a run on what [`Job::load`] gave, in `folder`, which is created if need be. Files of an
    /// earlier run there are replaced only if `overwrite` is set, and only once the job is known to be sound.
    ///
    /// # Errors
    ///
    /// If the data or settings are bad, or the folder is in use, holds an earlier run, or has the data under
    /// the name of a run's file.
    pub fn start(
        folder: impl AsRef<Path>,
        job: Job,
        data: JobData,
        overwrite: bool,
        device: &B::Device,
    ) -> Result<Self> {
        folder::check_spares(folder.as_ref(), &job)?;
        let parts = Self::prepare(job, data, device)?;
        stopping::check(&parts.0.job, &parts.1)?;
        let mut run = Self::assemble(Folder::claim(folder.as_ref(), overwrite)?, parts);
        run.measure()?;
        run.save()?;
        run.folder.remove_report()?;
        Ok(run)
    }

    /// Refuses, before any work, a folder that [`start`](Self::start) would have to overwrite.
    ///
    /// # Errors
    ///
    /// [`Error::Exists`] if it holds an earlier run.
    pub fn check_unused(folder: impl AsRef<Path>) -> Result<()> {
        folder::check_unused(folder.as_ref())
    }

    /// Continues the run in `folder`. `amend` is given the job as it was saved, and may change the
    /// number of epochs, the patience or how often it is measured, or say where the same data now is.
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
        let path = folder.join(folder::CHECKPOINT);
        let Checkpoint { notes: saved, trainer: record, best } = Checkpoint::read(&path, device)?;
        let mut job = saved.job.clone();
        amend(&mut job)?;
        job.check_continues(&saved.job)?;
        let columns = saved.data[1] as usize;
        let (units, schema) = (job.config.units, &saved.schema);
        let width = schema.states.as_ref().map_or(columns, |states| states.groups().units());
        schema
            .visible(units, width)
            .ok()
            .filter(|_| schema.columns(width) == columns)
            .ok_or_else(|| damaged(&path))?;
        let mut data = job.load_like(Template { columns, units, schema, owner: "the run" })?;
        data.training.data.schema = saved.schema;
        let mut run = Self::assemble(folder, Self::prepare(job, data, device)?);
        let Notes { job, data, test_data, .. } = &run.notes;
        if *data != saved.data {
            let difference = match [data[0], saved.data[0]] {
                [rows, before] if rows != before => format!("it has {rows} rows, not {before}"),
                _ => "it has the same shape, but other values, weights or order of rows".into(),
            };
            return Err(Error::Resume(format!(
                "{} is not the data that the run was trained on: {difference}",
                job.data.display()
            )));
        } else if *test_data != saved.test_data {
            return Err(Error::Resume("the test data is not what the run was measured on".into()));
        }
        record.restore(&mut run.trainer.inner).ok_or_else(|| damaged(&path))?;
        let best = best.map(|best| {
            best.into_stack(run.trainer.inner.stack.visible.clone())
                .filter(|best| best.is_like(&run.trainer.inner.stack))
        });
        run.best = best.map(|best| best.ok_or_else(|| damaged(&path))).transpose()?;
        if run.trainer.updates() > run.trainer.total_updates() {
            return Err(Error::Resume(format!(
                "the run is already past epoch {}",
                job.config.epochs
            )));
        }
        run.notes.history = saved.history;
        // A run may be given fewer epochs, and so end between measurements.
        let is_measured = |metrics: &Metrics| metrics.epoch == run.trainer.epoch();
        if run.trainer.is_finished() && !run.history().last().is_some_and(is_measured) {
            in_pool::<B, _>(|| run.measure())?;
        }
        run.save()?;
        Ok(run)
    }

    fn prepare(
        job: Job,
        JobData { training, test }: JobData,
        device: &B::Device,
    ) -> Result<Parts<B>> {
        job.check()?;
        let (data, test_data) = (training.data, test.as_ref().map(|test| &test.data));
        let trainer = Trainer::new(job.config.clone(), data, device)?;
        let data = trainer.data();
        let notes = Notes {
            data: data.fingerprint(),
            test_data: test_data.unwrap_or(data).fingerprint(),
            schema: data.schema().clone(),
            history: Vec::new(),
            job,
        };
        let monitor = Monitor::new(data, test_data);
        Ok((notes, trainer, monitor, (training.summary, test.map(|test| test.summary))))
    }

    fn assemble(folder: Folder, (notes, trainer, monitor, summaries): Parts<B>) -> Self {
        Self { folder, notes, trainer, monitor, summaries, best: None, unsaved: None }
    }

    /// What was read as the training data, and as the test data if there is any.
    pub fn summaries(&self) -> (&str, Option<&str>) {
        (&self.summaries.0, self.summaries.1.as_deref())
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
        self.trainer.is_finished() || self.notes.job.patience.is_some_and(is_stale)
    }

    /// Trains to the end, or until `progress`, which is called after every update, breaks. Either way
    /// the run is saved where it stops.
    ///
    /// # Errors
    ///
    /// If a file cannot be written, which leaves the last checkpoint as it was. If training diverges,
    /// the checkpoint is the last state that was seen to be sound.
    pub fn train(
        &mut self,
        mut progress: impl FnMut(&Self) -> ControlFlow<()> + Send,
    ) -> Result<()> {
        let outcome = in_pool::<B, _>(|| {
            let (mut next_save, mut stops) = (Instant::now() + SAVE_INTERVAL, self.is_finished());
            while !stops {
                self.trainer.update()?;
                let (rows, epoch) = (self.trainer.data().rows(), self.trainer.epoch());
                let is_due = self.trainer.is_between_epochs()
                    && monitor::is_due(&self.notes.job, rows, epoch);
                if is_due || self.trainer.is_finished() {
                    self.measure()?;
                    stops = self.is_finished();
                }
                stops |= progress(self).is_break();
                let now = Instant::now();
                if stops || now >= next_save {
                    self.save()?;
                    next_save =
                        Instant::now() + SAVE_INTERVAL.max(now.elapsed() * TRAINING_PER_SAVE);
                }
            }
            Ok(())
        });
        let Err(Error::Diverged { epoch, .. }) = outcome else { return outcome };
        if let Some(sound) = self.unsaved.take() {
            self.write(sound)?;
        }
        Err(Error::Diverged { epoch, kept: self.kept().map(|metrics| metrics.epoch) })
    }

    /// Trains to the end, and writes the report.
    ///
    /// # Errors
    ///
    /// As for [`train`](Self::train).
    pub fn finish(mut self) -> Result<Report> {
        self.train(|_| ControlFlow::Continue(()))?;
        let model = match &self.best {
            Some(best) => self.trainer.model_with(best),
            None => self.trainer.model(),
        };
        let (kept, seed) =
            (self.kept().expect("a run is measured when it starts"), self.trainer.config().seed);
        in_pool::<B, _>(|| {
            report::write(&self.folder, &model, kept, &self.monitor, self.history(), seed)
        })
    }

    /// The metrics of the model that the run keeps.
    fn kept(&self) -> Option<&Metrics> {
        if self.best.is_some() { stopping::best(self.history()) } else { self.history().last() }
    }

    fn measure(&mut self) -> Result<()> {
        self.notes.history.push(self.monitor.measure(&mut self.trainer)?);
        if self.notes.job.patience.is_some()
            && stopping::best(self.history()) == self.history().last()
        {
            self.best = Some(self.trainer.inner.stack.clone());
        }
        self.unsaved = Some(TrainerRecord::new(&self.trainer.inner));
        Ok(())
    }

    fn save(&mut self) -> Result<()> {
        self.trainer.check_bounded()?;
        self.unsaved = None;
        self.write(TrainerRecord::new(&self.trainer.inner))
    }

    fn write(&self, trainer: TrainerRecord<B>) -> Result<()> {
        Checkpoint {
            notes: self.notes.clone(),
            trainer,
            best: self.best.as_ref().map(StackRecord::new),
        }
        .write(&self.folder.join(folder::CHECKPOINT))?;
        self.notes.job.write(&self.folder.join(folder::CONFIG))?;
        report::write_metrics(&self.folder, self.history())
    }
}
