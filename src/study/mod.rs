//! Studies: data sets × estimators × settings × repeats, each run evaluated exactly.

mod cell;
mod html;
mod plan;
mod schedule;
mod store;
mod summary;
mod tables;

use std::path::{Path, PathBuf};
use std::str::FromStr;

use burn::prelude::Backend;
pub use cell::{Cell, CellResult, Outcome};
pub use plan::{Plan, StudyPreset};
use store::Store;

use crate::error::{Error, Result};

/// Part `index` of `count`, numbered from one, so that a cluster's job array can split a study.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The whole study.
    pub const WHOLE: Self = Self { index: 1, count: 1 };
}

/// Reads `I/N`.
impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = parts
            .filter(|&(index, count)| (1..=count).contains(&index))
            .map(|(index, count)| Self { index, count });
        shard.ok_or_else(|| Error::setting("a shard", "must be I/N, with I from 1 to N"))
    }
}

/// The cells of a [`Plan`], and the folder that keeps each one's results as it finishes.
///
/// ```
/// # #[cfg(feature = "ndarray")] {
/// # let folder = tempfile::tempdir().unwrap();
/// use rbm::{Cpu, Plan, Shard, Study};
///
/// let plan = Plan::new(rbm::toml::toml! {
///     data = "bs3"
///     estimator = ["cd", "wcd"]
///     epochs = 500
///     repeats = 4
/// });
/// let results = Study::new(&plan, &folder)?.run::<Cpu>(Shard::WHOLE, &Default::default(), |_, _| {})?;
/// let [cd, wcd] = [0, 1].map(|cell| results[cell].repeats[0].evaluation.kl);
/// assert!(wcd < cd);
/// # }
/// # Ok::<(), rbm::Error>(())
/// ```
pub struct Study {
    cells: Vec<Cell>,
    store: Store,
    folder: PathBuf,
}

impl Study {
    /// Checks every cell of the plan, before any is run.
    ///
    /// # Errors
    ///
    /// If any data or setting is bad, or a model is too large to evaluate exactly.
    pub fn new(plan: &Plan, folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        Ok(Self { cells: plan.cells()?, store: Store::new(folder), folder: folder.into() })
    }

    /// Every combination of data and settings.
    pub fn cells(&self) -> &[Cell] {
        &self.cells
    }

    /// Copies this study's finished cells from another folder, such as a shard's, and counts them.
    ///
    /// # Errors
    ///
    /// If the folder holds none of them, or they cannot be read or written.
    pub fn merge(&self, folder: impl AsRef<Path>) -> Result<usize> {
        let found = Store::new(folder.as_ref()).load_all(&self.cells)?;
        if found.is_empty() {
            return Err(Error::format(
                folder.as_ref(),
                "the folder has no finished cell of this study",
            ));
        }
        found.iter().try_for_each(|result| self.store.save(result))?;
        Ok(found.len())
    }

    /// Trains the shard's unfinished cells, and writes the tables and the report.
    ///
    /// `progress` is called, from any thread, with the share of the work done and with each cell
    /// that has just finished. The results are those of every finished cell, of any shard.
    ///
    /// # Errors
    ///
    /// If a file cannot be read or written. Cells that had finished are kept.
    pub fn run<B: Backend>(
        &self,
        shard: Shard,
        device: &B::Device,
        progress: impl Fn(f64, Option<&CellResult>) + Sync,
    ) -> Result<Vec<CellResult>> {
        let mut pending = Vec::new();
        for cell in self.cells.iter().skip(shard.index - 1).step_by(shard.count) {
            if self.store.load(cell)?.is_none() {
                pending.push(cell);
            }
        }
        // A folder that can't be written is better found before the work than after it.
        drop(self.store.lock()?);
        schedule::train::<B>(&pending, device, &self.store, progress)?;

        // Shards that end together take turns, so the last one's files have every cell.
        let _turn = self.store.lock()?;
        let results = self.store.load_all(&self.cells)?;
        tables::write(&self.folder, &results)?;
        html::write(&self.folder.join("report.html"), &results, self.cells.len())?;
        Ok(results)
    }

    /// The results as a table of text, with each figure's mean and standard deviation.
    pub fn summary(results: &[CellResult]) -> String {
        summary::text(results)
    }
}
