//! Tables of delimited text, as people and programs really save them.

mod cell;
mod layout;
mod records;

use cell::Cell;
pub use cell::parse_level;
use layout::Layout;
use records::{Record, Records};

use super::Reading;
use super::input::Input;
use super::source::{Head, Row, Source, Visitor};
use crate::data::counted;
use crate::error::{Result, check_width};

/// Where several fit equally, the first wins. So commas between semicolons are decimal commas.
const SEPARATORS: &[u8] = b"\t;,| ";
/// The layout is judged from this many rows, or from ten or more that have this many cells.
const SAMPLE_ROWS: usize = 200;
const SAMPLE_CELLS: usize = 100_000;

pub struct Text {
    input: Input,
    separator: u8,
    layout: Layout,
}

impl Text {
    /// `expected` is the number of data columns that are wanted, if that is known.
    pub fn new(input: Input, reading: &Reading, expected: Option<usize>) -> Result<Self> {
        let chosen = reading.separator()?;
        let candidates = if chosen.is_some() { chosen.as_slice() } else { SEPARATORS };
        let tried = candidates.iter().map(|&separator| {
            let mut rows = Vec::new();
            let outcome = sample(&input, separator, &mut rows);
            (separator, rows, outcome)
        });
        let (separator, sample, outcome) =
            tried.min_by_key(|(_, rows, _)| layout::misfit(rows)).expect("there are candidates");
        outcome?;
        let layout = Layout::guess(&sample, separator, reading.header, expected)
            .map_err(|problem| input.refuse(problem))?;
        check_width(&input.path, layout.head.width - layout.head.labels)?;
        Ok(Self { input, separator, layout })
    }

    fn check_shape(&self, record: &Record, row: usize) -> Result<()> {
        let Layout { head, margin, .. } = &self.layout;
        if record.len() < head.width || record.len() > head.width && record.filled() > head.width {
            let cells = if record.len() < head.width { record.len() } else { record.filled() };
            return Err(self.input.refuse(format!(
                "the rows are ragged: line {} has {}, and others have {}",
                record.line,
                counted(cells, "cell"),
                head.width
            )));
        }
        match margin.iter().find(|&&column| !record.is_blank(column)) {
            Some(&column) => Err(self.input.refuse(format!(
                "{} is the first value in its column; give the table a header",
                head.place(row, Some(record.line), column)
            ))),
            None => Ok(()),
        }
    }
}

fn sample(input: &Input, separator: u8, sample: &mut Vec<Record>) -> Result<()> {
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

impl Source for Text {
    fn head(&self) -> Head {
        self.layout.head.clone()
    }

    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>> {
        let Layout { head, titles, margin } = &self.layout;
        let (mut records, mut record) =
            (Records::new(&self.input, self.separator)?, Record::default());
        for _ in 0..titles + usize::from(head.names.is_some()) {
            records.next(&mut record)?;
        }
        let (mut values, mut row) = (vec![0.0; columns.len()], 0);
        while records.next(&mut record)? {
            self.check_shape(&record, row)?;
            for (value, &column) in values.iter_mut().zip(columns) {
                *value = match Cell::parse(record.get(column)) {
                    Cell::Text => {
                        return Err(self.input.refuse(format!(
                            "{} holds {:?}, which is not a number, true or false; to leave a column out, use --skip-columns",
                            head.place(row, Some(record.line), column),
                            cell::text(record.get(column))
                        )));
                    }
                    cell => cell.value().unwrap_or(f32::NAN),
                };
            }
            let labelled = if margin.len() == head.labels { 0 } else { head.labels };
            let labels = (0..labelled).map(|column| cell::text(record.get(column))).collect();
            visitor(Row { values: &mut values, labels, line: Some(record.line) })?;
            row += 1;
        }
        let set_aside = [
            (*titles, "title line"),
            (records.comments, "comment"),
            (records.empty_rows, "empty row"),
        ];
        Ok(set_aside
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|&(count, what)| counted(count, what))
            .collect())
    }
}
