//! Rows and results written as pictures, NumPy arrays and tables.

use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;
use serde::Serialize;

use crate::data::{Dataset, Schema};
use crate::error::{Error, Result};
use crate::file;
use crate::kernel::Levels;
use crate::plot::Sheet;
use crate::text::is_formula;
use crate::unit::{Scale, Units};

/// The standard deviations from a column's mean at which a picture turns black or white.
const GREYS: f32 = 2.5;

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

    pub(crate) fn sheet(&self) -> Sheet {
        Sheet::new(self.columns(), self.image_shape())
    }

    /// The rows as grey levels, with a missing cell as mid-grey.
    pub(crate) fn images(&self) -> impl Iterator<Item = impl Iterator<Item = u8>> {
        let ends = || {
            self.cells()
                .flatten()
                .flatten()
                .fold([f32::MAX, f32::MIN], |[low, high], value| [low.min(value), high.max(value)])
        };
        let range =
            (self.units() == Units::Gaussian).then(|| self.schema.range.unwrap_or_else(ends));
        // The columns of a table have their own units, as pixels do not.
        let scale = range
            .filter(|_| self.sheet().has_lines())
            .map(|_| self.schema.scale.clone().unwrap_or_else(|| self.scale()));
        let ends = Vec::from_iter((0..self.columns()).map(|column| match &scale {
            Some(Scale { centre, spread }) => {
                [-GREYS, GREYS].map(|end| centre[column] + end * spread[column])
            }
            None => range.unwrap_or([0.0, (self.schema.units_of(column).len() - 1).max(1) as f32]),
        }));
        let grey = |[black, white]: [f32; 2], cell: Option<f32>| {
            (255.0 * cell.map_or(0.5, |value| (value - black) / (white - black))).round() as u8
        };
        self.cells().map(move |row| {
            ends.clone().into_iter().zip(row).map(move |(ends, cell)| grey(ends, cell))
        })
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
        writer.extend(self.cells().flat_map(|row| row.enumerate().map(number)))?;
        writer.finish()
    }

    fn write_csv(&self, levels: Levels, out: impl Write) -> io::Result<()> {
        let mut writer = csv::Writer::from_writer(out);
        let words = self.schema.words().filter(|_| self.probabilities.is_none());
        let [off, on] = words
            .map_or([levels.off, levels.on].map(|level| level.to_string()), |words| {
                words.map(Into::into)
            });
        // A gap or a negative number is no formula.
        let written = |label: &String| {
            if label == "-" || label.parse::<f32>().is_ok_and(f32::is_finite) {
                label.clone()
            } else {
                inert(label)
            }
        };
        let states = self.schema.states.as_ref().map(|states| {
            Vec::from_iter(
                states.labels().iter().map(|labels| Vec::from_iter(labels.iter().map(written))),
            )
        });
        if let Some(names) = &self.schema.names {
            writer.write_record(
                self.label_headings().iter().chain(names.iter()).map(|name| inert(name)),
            )?;
        }
        for (row, cells) in self.cells().enumerate() {
            self.labels_of(row).iter().try_for_each(|label| writer.write_field(inert(label)))?;
            for (column, cell) in cells.enumerate() {
                match (cell, &states) {
                    (None, _) => writer.write_field("NA"),
                    (Some(state), Some(states)) => {
                        writer.write_field(&states[column][state as usize])
                    }
                    (Some(value), _) if self.units() == Units::Gaussian => {
                        writer.write_field(self.measurement(row, column, value))
                    }
                    (Some(0.0), _) => writer.write_field(&off),
                    (Some(1.0), _) => writer.write_field(&on),
                    (Some(on), _) => {
                        writer.write_field(format!("{:?}", levels.off + levels.span() * on))
                    }
                }?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        writer.flush()
    }

    /// A cell's value in writing, with all the digits that it was read with.
    fn measurement(&self, row: usize, column: usize, value: f32) -> String {
        let read = self.digits.as_ref().map(|digits| digits[row * self.width() + column]);
        match read.filter(|&read| read as f32 == value) {
            Some(read) => format!("{read:?}"),
            None => format!("{value:?}"),
        }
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

    /// Writes a CSV file with each row's number, from one, its labels, and its figure in each of
    /// `scores`. Those have a figure for each [complete](Self::complete) row, and others stay empty.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub fn save_scores(&self, path: impl AsRef<Path>, scores: &[(&str, Vec<f64>)]) -> Result<()> {
        file::replace(path.as_ref(), |out| {
            let mut writer = csv::Writer::from_writer(out);
            let headings = self
                .label_headings()
                .iter()
                .map(|name| if name.is_empty() { "label" } else { name });
            writer.write_record(
                ["row"]
                    .into_iter()
                    .chain(headings)
                    .chain(scores.iter().map(|score| score.0))
                    .map(inert),
            )?;
            let mut columns = Vec::from_iter(scores.iter().map(|score| score.1.iter()));
            for row in 0..self.rows() {
                let labels = self.labels_of(row).iter().map(|label| inert(label));
                let figures = columns.iter_mut().map(|column| {
                    self.is_complete(row)
                        .then(|| column.next())
                        .flatten()
                        .map(|figure| format!("{figure:?}"))
                        .unwrap_or_default()
                });
                writer.write_record(
                    [(row + 1).to_string()].into_iter().chain(labels).chain(figures),
                )?;
            }
            writer.flush()
        })
    }

    fn label_headings(&self) -> &[String] {
        self.labels.as_ref().map_or(&[], |labels| &labels.headings)
    }

    fn labels_of(&self, row: usize) -> &[String] {
        let count = self.label_headings().len();
        self.labels.as_ref().map_or(&[], |labels| &labels.cells[row * count..][..count])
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
    if is_formula(text) { format!("'{text}") } else { text.into() }
}
