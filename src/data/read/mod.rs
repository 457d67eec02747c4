//! Reading users' files. Each format gives a [`Source`] of rows of numbers, and one path from there
//! picks the columns and decides what the numbers mean.

mod array;
mod columns;
mod images;
mod input;
mod options;
mod source;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::path::{Path, PathBuf};

pub use options::Reading;
use source::{Row, Source};
pub(crate) use text::parse_level;

use super::{Dataset, Schema, builtin, counted};
use crate::error::{Error, Result};

/// Data, with a line for the user about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What was read.
    pub data: Dataset,
    /// The source, its rows, columns and coding, and what was set aside.
    pub summary: String,
}

/// The columns that a file has to provide.
#[derive(Clone, Copy)]
pub(crate) struct Template<'a> {
    pub columns: usize,
    pub schema: &'a Schema,
    /// Whose columns they are, for messages.
    pub owner: &'static str,
}

impl Reading {
    /// Reads `source`, which is one of these:
    ///
    /// - `mnist`, `mnist-test`, or [`bs3`](Dataset::bars_and_stripes) or
    ///   [`ls4`](Dataset::labelled_shifter) at any size;
    /// - a file of delimited text, NumPy or IDX, gzipped or not, or `-` for standard input;
    /// - `FILE.npz:NAME`, for one array of several;
    /// - a PNG image or a folder of them.
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged or too large, or the options do not say what its values mean.
    pub fn read(&self, source: impl AsRef<Path>) -> Result<Loaded> {
        self.read_like(source.as_ref(), None)
    }

    pub(crate) fn read_like(&self, path: &Path, template: Option<Template>) -> Result<Loaded> {
        self.check()?;
        let (data, description) = match path.to_str().and_then(builtin::load).transpose()? {
            Some(data)
                if *self == Self::default()
                    && template.is_none_or(|like| like.columns == data.columns()) =>
            {
                (data, "built in".into())
            }
            Some(data) => self.gather(path, &data, template)?,
            None => self.gather(path, &*self.open(path, template)?, template)?,
        };
        let rows = match data.image_shape() {
            Some([height, width]) if height > 1 => {
                format!("{} of {height} × {width}", counted(data.rows(), "image"))
            }
            _ => {
                format!("{} of {}", counted(data.rows(), "row"), counted(data.columns(), "column"))
            }
        };
        Ok(Loaded {
            summary: format!("{}: {rows}, {description}", input::shown(path).display()),
            data,
        })
    }

    fn open(&self, path: &Path, template: Option<Template>) -> Result<Box<dyn Source>> {
        if path.is_dir() {
            return Ok(Box::new(images::Images::in_folder(path)?));
        }
        let (path, member) = locate(path)?;
        let input = input::Input::open(&path)?;
        Ok(match input.start()?[..] {
            [] => return Err(input.refuse("it is empty")),
            [b'P', b'K', 3 | 5, 4 | 6, ..] => Box::new(array::Array::npz(input, member)?),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Box::new(array::Array::npy(input)?),
            [0, 0, 0x08..=0x0E, ..] => Box::new(array::Array::idx(input)?),
            [0x89, b'P', b'N', b'G', ..] => {
                Box::new(images::Images::new(&path, vec![path.clone()])?)
            }
            _ => Box::new(text::Text::new(input, self, template.map(|like| like.columns))?),
        })
    }

    /// The data in a source, and what there is to say about it.
    fn gather(
        &self,
        path: &Path,
        source: &dyn Source,
        template: Option<Template>,
    ) -> Result<(Dataset, String)> {
        let (head, path) = (source.head(), input::shown(path));
        let refuse = |problem| Error::format(path, problem);
        let choice = columns::choose(&head, self, template).map_err(refuse)?;
        let mask = self.mask.as_deref().map(|mask| read_mask(mask, &choice)).transpose()?;
        let table = values::Table { path, source, choice: &choice, mask: mask.as_ref() };
        let (mut data, mut notes) = table.read(self, template.map(|like| like.schema))?;
        if let Some(file) = self.weights.as_deref().filter(|_| choice.weight.is_none()) {
            let weights = read_numbers(Path::new(file))?;
            data = data
                .with_weights(weights)
                .map_err(|problem| Error::format(Path::new(file), problem))?;
        }
        notes.remarks.extend(data.weights.as_ref().map(|_| "weighted".into()));
        let aside = [choice.set_aside, notes.set_aside].concat();
        let aside = if aside.is_empty() {
            String::new()
        } else {
            format!("; set aside {}", aside.join(", "))
        };
        Ok((data, notes.remarks.join(", ") + &aside))
    }
}

/// The file that a source names, and the array in it if that is named too.
fn locate(source: &Path) -> Result<(PathBuf, Option<&str>)> {
    if source == Path::new(input::STANDARD) || !matches!(source.try_exists(), Ok(false)) {
        return Ok((source.into(), None));
    }
    match source.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, member)) if file.to_lowercase().ends_with(".npz") => {
            Ok((file.into(), Some(member)))
        }
        _ => Err(Error::format(
            source,
            format!("no such file, and not a built-in data set ({})", builtin::NAMES),
        )),
    }
}

fn read_mask(path: &Path, choice: &columns::Choice) -> Result<Dataset> {
    let template =
        Template { columns: choice.columns.len(), schema: &choice.schema, owner: "the data" };
    let mask = Reading::default().read_like(path, Some(template))?.data;
    if mask.missing.is_some() || mask.probabilities.is_some() {
        return Err(Error::format(path, "a mask needs on or off in every cell"));
    }
    Ok(mask)
}

/// The numbers in a file that has one to a row.
fn read_numbers(path: &Path) -> Result<Vec<f32>> {
    if let Ok(false) = path.try_exists() {
        return Err(Error::setting(
            "weights",
            format!("must be a column or a file, and {} is neither", path.display()),
        ));
    }
    let source = Reading::default().open(path, None)?;
    let (head, mut numbers) = (source.head(), Vec::new());
    if head.width > head.labels + 1 {
        return Err(Error::format(path, "a file of weights needs one number to a row"));
    }
    source.visit(&[head.width - 1], &mut |Row { values, .. }| {
        numbers.push(values[0]);
        Ok(())
    })?;
    Ok(numbers)
}
