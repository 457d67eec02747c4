//! Rows and results written as pictures, NumPy arrays and tables.

use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;
use serde::Serialize;

use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::eval::Evaluation;
use crate::file;
use crate::plot::Sheet;
use crate::unit::Units;

/// The formats that rows can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A grid of images, with on as white.
    Png,
    /// A NumPy array of float32, `[rows, columns]`.
    Npy,
    /// Comma-separated values, a line to a row, with no header.
    Csv,
}

impl Format {
    /// The format that a file's extension names.
    ///
    /// # Errors
    ///
    /// If it names none.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        match file::extension(path.as_ref()).as_str() {
            "png" => Ok(Self::Png),
            "npy" => Ok(Self::Npy),
            "csv" => Ok(Self::Csv),
            _ => Err(Error::format(path.as_ref(), "the name must end in .png, .npy or .csv")),
        }
    }

    /// Says, before the work of making them, whether this many rows can be written.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if a picture would be past its limit.
    pub fn check_fits(
        self,
        rows: usize,
        columns: usize,
        image_shape: Option<[usize; 2]>,
    ) -> Result<()> {
        match self {
            Self::Png => Sheet::new(columns, image_shape).check_grid(rows),
            Self::Npy | Self::Csv => Ok(()),
        }
    }
}

impl Dataset {
    /// Writes the rows in the [`Format`] that the extension names, with the values of these units.
    ///
    /// # Errors
    ///
    /// If the extension is unknown, a picture would be too large, or the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>, units: Units) -> Result<()> {
        let (path, levels) = (path.as_ref(), units.levels());
        let levels = [levels.off, levels.on];
        match Format::of(path)? {
            Format::Png => self.sheet().write_grid(path, self.rows(), self.images()),
            Format::Npy => file::replace(path, |out| self.write_npy(levels, out)),
            Format::Csv => file::replace(path, |out| self.write_csv(levels, out)),
        }
    }

    pub(crate) fn sheet(&self) -> Sheet {
        Sheet::new(self.columns(), self.image_shape())
    }

    /// The rows as grey levels.
    pub(crate) fn images(&self) -> impl Iterator<Item = impl Iterator<Item = u8>> {
        self.iter().map(|row| row.map(|on| u8::MAX * u8::from(on)))
    }

    fn write_npy(&self, levels: [f32; 2], out: impl Write) -> io::Result<()> {
        let shape = [self.rows() as u64, self.columns() as u64];
        let mut writer =
            npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
        writer.extend(self.iter().flatten().map(|on| levels[usize::from(on)]))?;
        writer.finish()
    }

    fn write_csv(&self, levels: [f32; 2], out: impl Write) -> io::Result<()> {
        let (mut writer, levels) =
            (csv::Writer::from_writer(out), levels.map(|level| level.to_string()));
        for row in self.iter() {
            writer.write_record(row.map(|on| &levels[usize::from(on)]))?;
        }
        writer.flush()
    }
}

impl Evaluation {
    /// Writes each row's number, from one, with its log-probability and probability, as a CSV file.
    ///
    /// # Errors
    ///
    /// If the path does not end in `.csv`, or cannot be written.
    pub fn save_rows(&self, path: impl AsRef<Path>) -> Result<()> {
        #[derive(Serialize)]
        struct Row {
            row: usize,
            log_probability: f64,
            probability: f64,
        }
        if file::extension(path.as_ref()) != "csv" {
            return Err(Error::format(path.as_ref(), "the name must end in .csv"));
        }
        let rows = (1..).zip(&self.log_probabilities);
        write_csv(
            path.as_ref(),
            rows.map(|(row, &log_probability)| Row {
                row,
                log_probability,
                probability: log_probability.exp(),
            }),
        )
    }
}

/// Writes a table with a column for each field of its rows.
pub(crate) fn write_csv(path: &Path, rows: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
    file::replace(path, |out| {
        let mut writer = csv::Writer::from_writer(out);
        rows.into_iter().try_for_each(|row| writer.serialize(row))?;
        writer.flush()
    })
}

/// Several shares in one cell.
pub(crate) fn spaced(shares: &[f64]) -> String {
    Vec::from_iter(shares.iter().map(|share| format!("{share:.3}"))).join(" ")
}

/// A user's text as a cell that no spreadsheet takes for a formula.
pub(crate) fn inert(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.into()
    }
}
