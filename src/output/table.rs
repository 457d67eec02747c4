//! Rows and results as CSV, in which users' text stays text.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use crate::data::Dataset;
use crate::error::Result;
use crate::file;
use crate::kernel::Levels;
use crate::text::is_formula;
use crate::unit::Units;

impl Dataset {
    pub(super) fn write_csv(&self, levels: Levels, out: impl Write) -> io::Result<()> {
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
        let has_na = states.iter().flatten().flatten().any(|label| label == "NA");
        if let Some(names) = &self.schema.names {
            writer.write_record(
                self.label_headings().iter().chain(names.iter()).map(|name| inert(name)),
            )?;
        }
        for (row, cells) in self.cells().enumerate() {
            self.labels_of(row).iter().try_for_each(|label| writer.write_field(inert(label)))?;
            for (column, cell) in cells.enumerate() {
                match (cell, &states) {
                    (None, _) => writer.write_field(if has_na { "NaN" } else { "NA" }),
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
