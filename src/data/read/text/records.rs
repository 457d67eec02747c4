//! Text as rows of cells, without its blank lines and comments.

use std::collections::VecDeque;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::data::read::input::Input;
use crate::data::read::lines::{Lines, ROW_LIMIT};
use crate::error::Result;

/// Cells that start a line as a comment would.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

/// The labels of rows that sum up a table. Each may do so once, or else it names a class.
const SUMMARIES: [&str; 13] = [
    "total",
    "totals",
    "grand total",
    "sum",
    "mean",
    "average",
    "median",
    "sd",
    "std",
    "stdev",
    "min",
    "max",
    "count",
];
/// Those that are also names of people or places, and so count only below another.
const ALSO_NAMES: [&str; 3] = ["sd", "min", "max"];

#[derive(Default)]
pub struct Record {
    bytes: Vec<u8>,
    /// Where each cell ends.
    ends: Vec<usize>,
    count: usize,
    /// Where it starts, from one.
    pub line: usize,
}

impl Record {
    pub fn len(&self) -> usize {
        self.count
    }

    /// A cell, which is empty past the last.
    #[inline]
    pub fn get(&self, cell: usize) -> &[u8] {
        match cell {
            _ if cell >= self.count => &[],
            0 => &self.bytes[..self.ends[0]],
            _ => &self.bytes[self.ends[cell - 1]..self.ends[cell]],
        }
    }

    /// A copy without spare room.
    pub fn compact(&self) -> Self {
        Self { bytes: self.joined().to_vec(), ends: self.ends[..self.count].to_vec(), ..*self }
    }

    /// Every cell, end to end.
    pub fn joined(&self) -> &[u8] {
        &self.bytes[..self.ends[..self.count].last().copied().unwrap_or(0)]
    }

    pub fn is_blank(&self, cell: usize) -> bool {
        self.get(cell).trim_ascii().is_empty()
    }

    /// The number of cells up to the last that holds anything.
    pub fn filled(&self) -> usize {
        (0..self.count).rfind(|&cell| !self.is_blank(cell)).map_or(0, |last| last + 1)
    }
}

pub struct Records<'a> {
    lines: Lines<'a>,
    splitter: csv_core::Reader,
    separator: u8,
    pub comments: usize,
    /// Rows of separators alone, as spreadsheets write.
    pub empty_rows: usize,
    /// The number of cells at which such a row is data after all, if there is one.
    pub empty_width: Option<usize>,
    /// Rows that were read ahead. After the last row of data, they are the table's summaries.
    pub held: VecDeque<Record>,
    unused_summaries: Vec<&'static str>,
}

impl<'a> Records<'a> {
    /// A space as the separator stands for any run of spaces and tabs.
    pub fn new(input: &'a Input, separator: u8) -> Result<Self> {
        Ok(Self {
            lines: Lines::new(input)?,
            splitter: ReaderBuilder::new()
                .delimiter(separator)
                .terminator(Terminator::Any(b'\n'))
                .build(),
            separator,
            comments: 0,
            empty_rows: 0,
            empty_width: None,
            held: VecDeque::new(),
            unused_summaries: SUMMARIES.into(),
        })
    }

    /// Reads the next row into `record`, unless the text has ended.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        while self.lines.advance()? {
            let text = self.lines.line.trim_ascii();
            if text.starts_with(b"#")
                && !SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error.as_bytes()))
            {
                self.comments += 1;
            } else if !text.is_empty()
                || self.separator == b'\t' && self.lines.line.contains(&b'\t')
            {
                self.split(record)?;
                if record.filled() > 0 || self.empty_width == Some(record.len()) {
                    return Ok(true);
                }
                self.empty_rows += 1;
            }
        }
        Ok(false)
    }

    /// The same, where rows at the end are no data if these columns label them as totals or the like.
    pub fn next_of_data(&mut self, record: &mut Record, labels: &[usize]) -> Result<bool> {
        if self.held.is_empty() {
            loop {
                if !self.next(record)? {
                    return Ok(false);
                }
                let is_data = !labels.iter().any(|&column| self.take_summary(record.get(column)));
                if is_data && self.held.is_empty() {
                    return Ok(true);
                }
                self.held.push_back(record.compact());
                if is_data {
                    break;
                }
            }
        }
        *record = self.held.pop_front().expect("a row is held");
        Ok(true)
    }

    fn take_summary(&mut self, label: &[u8]) -> bool {
        let label = label.trim_ascii().trim_suffix(b":");
        let is_it = |word: &mut &str| {
            label.eq_ignore_ascii_case(word.as_bytes())
                && !(self.held.is_empty() && ALSO_NAMES.contains(word))
        };
        self.unused_summaries.extract_if(.., is_it).next().is_some()
    }

    /// Splits the line, and those that follow while a quote is open.
    fn split(&mut self, record: &mut Record) -> Result<()> {
        (record.line, record.count) = (self.lines.number, 0);
        let mut length = 0;
        loop {
            self.tidy_line();
            let room = self.lines.line.len() + 1;
            record.bytes.resize(record.bytes.len().max(length + room), 0);
            record.ends.resize(record.ends.len().max(record.count + room), 0);
            let (result, _, bytes, cells) = self.splitter.read_record(
                &self.lines.line,
                &mut record.bytes[length..],
                &mut record.ends[record.count..],
            );
            (length, record.count) = (length + bytes, record.count + cells);
            if result == ReadRecordResult::Record {
                break;
            } else if length > ROW_LIMIT || !self.lines.advance()? {
                return Err(self.lines.input.refuse(format!(
                    "a quote that opens on line {} is never closed",
                    record.line
                )));
            }
        }
        if self.separator == b' ' {
            record.ends.truncate(record.count);
            let mut last = 0;
            record.ends.retain(|&end| std::mem::replace(&mut last, end) != end);
            record.count = record.ends.len();
        }
        Ok(())
    }

    fn tidy_line(&mut self) {
        let line = &mut self.lines.line;
        // After a number, " # " starts a comment. Elsewhere it may be part of a name.
        let comment = memchr::memmem::find(line, b" # ").filter(|&start| {
            line[..start].trim_ascii_end().last().is_some_and(u8::is_ascii_digit)
                && !line[..start].contains(&b'"')
        });
        line.truncate(comment.unwrap_or(line.len()));
        if self.separator == b' ' {
            line.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        line.push(b'\n');
    }
}
