//! The first rows of a table as cells, and how well the separator that cut them fits.

use super::cell::Cell;
use super::records::{Record, Records};
use crate::data::read::input::Input;
use crate::error::Result;

/// The layout is judged from this many rows, or from ten or more that have this many cells.
const SAMPLE_ROWS: usize = 200;
const SAMPLE_CELLS: usize = 100_000;

/// Adds the first rows to `sample`, which keeps those before any fault.
pub fn read(input: &Input, separator: u8, sample: &mut Vec<Record>) -> Result<()> {
    let (mut records, mut cells) = (Records::new(input, separator)?, 0);
    let mut record = Record::default();
    while sample.len() < SAMPLE_ROWS
        && (sample.len() < 10 || cells < SAMPLE_CELLS)
        && records.next(&mut record)?
    {
        // A line that is not cut at all is as much work as its cells would be.
        cells += record.len().max(record.get(0).len() / 8);
        sample.push(record.compact());
    }
    Ok(())
}

pub struct Line<'a> {
    pub record: &'a Record,
    pub cells: Vec<Cell>,
}

impl Line<'_> {
    pub fn get(&self, column: usize) -> Cell {
        self.cells.get(column).copied().unwrap_or(Cell::Blank)
    }

    /// How many of these cells are values or marked as missing, and how many are text.
    pub fn kinds(&self, columns: impl IntoIterator<Item = usize>) -> [usize; 2] {
        kinds(columns.into_iter().map(|column| self.get(column)))
    }
}

pub fn kinds(cells: impl IntoIterator<Item = Cell>) -> [usize; 2] {
    cells.into_iter().fold([0, 0], |[values, texts], cell| match cell {
        Cell::Blank => [values, texts],
        Cell::Text => [values, texts + 1],
        _ => [values + 1, texts],
    })
}

pub fn parse(sample: &[Record]) -> Vec<Line<'_>> {
    let line = |record| Line {
        record,
        cells: (0..record.len()).map(|cell| Cell::parse(record.get(cell))).collect(),
    };
    sample.iter().map(line).collect()
}

/// The later half of a sample is taken to be below any title and header.
pub fn later_half<T>(sample: &[T]) -> &[T] {
    &sample[sample.len() / 2..]
}

/// Faults, from the gravest.
pub type Misfit = (bool, bool, Option<(bool, usize)>);

/// How badly a separator fits. The wrong one leaves rows whole, or cuts them into text. Where the right
/// one leaves text too, the wrong one makes rows ragged, or is a mark that text and numbers have in them.
pub fn misfit(separator: u8, sample: &[Record]) -> Misfit {
    let lines = parse(later_half(sample));
    let [values, texts] = kinds(lines.iter().flat_map(|line| line.cells.iter().copied()));
    let doubt = if b", ".contains(&separator) { texts } else { 0 };
    (values == 0, is_whole(sample), (texts > 0).then(|| (changes_of_width(sample) > 0, doubt)))
}

fn is_whole(sample: &[Record]) -> bool {
    later_half(sample).iter().all(|record| record.len() == 1)
}

fn changes_of_width(sample: &[Record]) -> usize {
    later_half(sample).array_windows().filter(|[row, next]| row.len() != next.len()).count()
}

/// Whether any of a sample's rows of data has text.
pub fn has_text(sample: &[Record]) -> bool {
    parse(later_half(sample)).iter().any(|line| line.cells.contains(&Cell::Text))
}

/// Whether most of a sample is values.
pub fn is_mostly_values(sample: &[Record]) -> bool {
    let [values, texts] = kinds(parse(later_half(sample)).into_iter().flat_map(|line| line.cells));
    values > texts
}

/// How badly a separator fits a table of labels, which need have no values.
pub fn misfit_of_labels(_: u8, sample: &[Record]) -> Misfit {
    (false, is_whole(sample), Some((false, changes_of_width(sample))))
}
