//! Rows and results written as pictures, NumPy arrays and tables.

mod picture;
mod table;

use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;

pub(crate) use table::{inert, spaced, write_csv};

use crate::data::{Dataset, Schema};
use crate::error::{Error, Result};
use crate::file;
use crate::kernel::Levels;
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
    /// Comma-separated values, a line to a row, under the columns' names if they have any.
    Csv,
    /// Sequences, for categorical columns whose every state is one letter.
    Fasta,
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
            "fasta" | "fa" | "fas" | "afa" | "faa" | "fna" => Ok(Self::Fasta),
            _ => {
                Err(Error::format(path.as_ref(), "the name must end in .png, .npy, .csv or .fasta"))
            }
        }
    }

    /// Says, before the work of making them, whether this many rows can be written.
    ///
    /// # Errors
    ///
    /// [`Error::TooLarge`] if a picture would be past its limit, and [`Error::Shape`] if the rows
    /// are not sequences and have to be.
    pub fn check_fits(self, rows: usize, columns: usize, schema: &Schema) -> Result<()> {
        let is_letter = |label: &String| matches!(label.as_bytes(), [letter] if letter.is_ascii_graphic() && *letter != b'>');
        match self {
            Self::Png => Sheet::new(columns, schema.image_shape).check_grid(rows),
            Self::Fasta => match &schema.states {
                Some(states) if states.labels().iter().flatten().all(is_letter) => Ok(()),
                _ => Err(Error::Shape(
                    "FASTA needs categorical columns whose states are single letters; use .csv"
                        .into(),
                )),
            },
            Self::Npy | Self::Csv => Ok(()),
        }
    }
}

impl Dataset {
    /// Writes the rows in the [`Format`] that the extension names. Values are in the data's own
    /// [coding](crate::Schema) or, if it has none, those of these units. A probability is written as
    /// the mean that it gives, and a categorical state as its label.
    ///
    /// # Errors
    ///
    /// If the extension is unknown, a picture would be too large, or the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>, units: Units) -> Result<()> {
        let (path, format) = (path.as_ref(), Format::of(&path)?);
        let levels =
            if self.units() == Units::Binary { self.schema.levels(units) } else { Levels::BIT };
        format.check_fits(self.rows(), self.columns(), &self.schema)?;
        match format {
            Format::Fasta => file::replace(path, |out| self.write_fasta(out)),
            Format::Png => self.sheet().write_grid(path, self.rows(), self.images()),
            Format::Npy => file::replace(path, |out| self.write_npy(levels, out)),
            Format::Csv => file::replace(path, |out| self.write_csv(levels, out)),
        }
    }

    fn write_npy(&self, levels: Levels, out: impl Write) -> io::Result<()> {
        let shape = [self.rows() as u64, self.columns() as u64];
        let mut writer =
            npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
        // States keep their labels if all of those are numbers, and are otherwise numbered from zero.
        let parsed = |labels: &Vec<String>| labels.iter().map(|label| label.parse().ok()).collect();
        let numbers: Option<Vec<Vec<f32>>> = self
            .schema
            .states
            .as_ref()
            .and_then(|states| states.labels().iter().map(parsed).collect());
        let number = |(column, cell): (usize, Option<f32>)| match (&numbers, cell) {
            (Some(numbers), Some(state)) => numbers[column][state as usize],
            _ => levels.off + levels.span() * cell.unwrap_or(f32::NAN),
        };
        self.cells()
            .try_for_each(|row| writer.extend(Vec::from_iter(row.enumerate().map(number))))?;
        writer.finish()
    }

    fn write_fasta(&self, mut out: impl Write) -> io::Result<()> {
        let labels = self.schema.states.as_ref().map_or(&[][..], |states| states.labels());
        // X is a residue that is not known, unless the residues are nucleotides.
        let unknown = if labels.iter().all(|states| states.len() <= 5) { "N" } else { "X" };
        for (row, cells) in self.cells().enumerate() {
            let name = match self.labels_of(row) {
                [] => format!("sequence_{}", row + 1),
                labels => labels.join(" ").replace(char::is_control, " "),
            };
            let letters = cells
                .zip(labels)
                .map(|(cell, states)| cell.map_or(unknown, |state| &states[state as usize]));
            writeln!(out, ">{name}\n{}", String::from_iter(letters))?;
        }
        Ok(())
    }

    fn label_headings(&self) -> &[String] {
        self.labels.as_ref().map_or(&[], |labels| &labels.headings)
    }

    fn labels_of(&self, row: usize) -> &[String] {
        let count = self.label_headings().len();
        self.labels.as_ref().map_or(&[], |labels| &labels.cells[row * count..][..count])
    }
}
