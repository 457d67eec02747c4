//! Everything that can go wrong, each with a message that names the cause.

use std::io;
use std::path::{Path, PathBuf};

/// The result of anything that depends on a user's input.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation was refused or failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// A file could not be read.
    #[error("cannot read {path}: {source}")]
    Read { path: PathBuf, source: io::Error },
    /// A file could not be written.
    #[error("cannot write {path}: {source}")]
    Write { path: PathBuf, source: io::Error },
    /// A file does not hold what it should.
    #[error("{path}: {problem}")]
    Format { path: PathBuf, problem: String },
    /// A setting makes no sense.
    #[error("{name} {problem}")]
    Setting { name: &'static str, problem: String },
    /// A key of a settings file, or its value, is not understood.
    #[error("{key}: {problem}")]
    Key { key: String, problem: String },
    /// A model has too many states to enumerate.
    #[error(
        "{what} enumerates the smaller layer, which has the states of {units} binary units; beside {others} units in the other, the limit is {most}"
    )]
    NotEnumerable { what: &'static str, units: usize, others: usize, most: usize },
    /// Tensors, data or models do not fit each other.
    #[error("{0}")]
    Shape(String),
    /// A size is past one of the documented limits.
    #[error("{what} would hold {size} values, and the limit is {limit}")]
    TooLarge { what: String, size: u128, limit: u128 },
    /// There is not enough free memory.
    #[error("{what} would need about {} MB of memory, and {} MB are free", needed >> 20, free >> 20)]
    Memory { what: String, needed: u128, free: u128 },
    /// A new run would replace files of an earlier one.
    #[error(
        "{0} already exists; continue that run with --resume, replace it with --overwrite, or choose another --out"
    )]
    Exists(PathBuf),
    /// A result would replace a file that it is made from.
    #[error("{0} is an input; give --out another name")]
    Input(PathBuf),
    /// Another process is training in the folder.
    #[error("another run is using {0}")]
    Busy(PathBuf),
    /// A resumed run was given data or settings other than its own.
    #[error("cannot resume: {0}")]
    Resume(String),
    /// The parameters grew past 10¹⁵, or stopped being numbers.
    #[error("training diverged by epoch {epoch}{}; try a smaller learning rate", kept.map_or_default(|kept| format!(", and the run keeps its model of epoch {kept}")))]
    Diverged { epoch: usize, kept: Option<usize> },
}

impl Error {
    pub(crate) fn read(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Read { path: path.into(), source }
    }

    pub(crate) fn write(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::Write { path: path.into(), source }
    }

    pub(crate) fn format(path: &Path, problem: impl ToString) -> Self {
        Self::Format { path: path.into(), problem: problem.to_string() }
    }

    pub(crate) fn setting(name: &'static str, problem: impl ToString) -> Self {
        Self::Setting { name, problem: problem.to_string() }
    }
}

/// The most values in one tensor: a gigabyte of floats.
pub(crate) const TENSOR_LIMIT: u128 = 1 << 28;
/// The most units in a layer, so that a block of 1024 chains is within the limit on tensors.
const LAYER_LIMIT: u128 = 1 << 18;
/// The most values in a data set or a set of samples.
pub(crate) const DATA_LIMIT: u128 = 1 << 32;

/// Refuses a shape with more than `limit` values, before anything is allocated for it.
pub(crate) fn check_size(what: &str, shape: &[usize], limit: u128) -> Result<()> {
    let size = shape.iter().fold(1, |size: u128, &side| size.saturating_mul(side as u128));
    if size > limit {
        return Err(Error::TooLarge { what: format!("{what} of shape {shape:?}"), size, limit });
    }
    Ok(())
}

/// Refuses a file whose rows are too long for any model.
pub(crate) fn check_width(path: &Path, columns: usize) -> Result<()> {
    check_size(&format!("{}: a row", path.display()), &[columns], LAYER_LIMIT)
}

/// Refuses a model that is too large to train or to sample.
pub(crate) fn check_layers(visible: usize, hidden: usize) -> Result<()> {
    check_size("the visible layer", &[visible], LAYER_LIMIT)?;
    check_size("the hidden layer", &[hidden], LAYER_LIMIT)?;
    check_size("the weights", &[visible, hidden], TENSOR_LIMIT)
}
