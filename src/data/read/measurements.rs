//! A file's numbers as measurements, for Gaussian units.

use super::table::{Found, Table};
use crate::data::Dataset;
use crate::error::Result;

/// Different values that show a column to be no set of states: so many if any has a fraction, and so
/// many if all are whole.
const VARIETY: [usize; 2] = [10, 33];

impl Table<'_> {
    pub fn measurements(&self) -> Result<Found> {
        let (values, rest) = self.all_values()?;
        let data = Dataset::from_measurements(values, self.choice.columns.len())
            .map_err(|problem| self.refuse(problem))?;
        let range = data.schema.range.map(|[low, high]| format!(" from {low} to {high}"));
        Ok((data, rest, format!("measurements{} for gaussian units", range.unwrap_or_default())))
    }
}

/// Whether every column that varies at all varies as no labels would.
pub fn leave_no_doubt(data: &Dataset) -> bool {
    let mut seen = vec![Vec::new(); data.columns()];
    for row in data.cells() {
        for (cell, seen) in row.zip(&mut seen).filter(|(_, seen)| seen.len() < VARIETY[1]) {
            seen.extend(cell.filter(|value| !seen.contains(value)));
        }
        if seen.iter().all(|seen| seen.len() == VARIETY[1]) {
            return true;
        }
    }
    seen.iter().all(|seen| {
        !(2..VARIETY[1]).contains(&seen.len())
            || seen.len() >= VARIETY[0].min(data.rows())
                && seen.iter().any(|value| value.fract() != 0.0)
    })
}
