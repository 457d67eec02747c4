//! Text as rows of cells, without its blank lines and comments.

use std::io::{BufRead, BufReader};

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytes;

use crate::data::read::input::Input;
use crate::error::Result;

/// The most bytes in one row.
const ROW_LIMIT: usize = 1 << 26;
/// Cells that start a line as a comment would.
const SPREADSHEET_ERRORS: [&str; 7] =
    ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"];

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
        let ends = self.ends[..self.count].to_vec();
        Self { bytes: self.bytes[..ends.last().copied().unwrap_or(0)].to_vec(), ends, ..*self }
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
    input: &'a Input,
    reader: Box<dyn BufRead + 'a>,
    splitter: csv_core::Reader,
    separator: u8,
    line: Vec<u8>,
    lines: usize,
    pub comments: usize,
    /// Rows of separators alone, as spreadsheets write.
    pub empty_rows: usize,
}

impl<'a> Records<'a> {
    /// A space as the separator stands for any run of spaces and tabs.
    pub fn new(input: &'a Input, separator: u8) -> Result<Self> {
        Ok(Self {
            input,
            reader: Box::new(BufReader::with_capacity(
                1 << 16,
                DecodeReaderBytes::new(input.contents()?),
            )),
            splitter: ReaderBuilder::new()
                .delimiter(separator)
                .terminator(Terminator::Any(b'\n'))
                .build(),
            separator,
            line: Vec::new(),
            lines: 0,
            comments: 0,
            empty_rows: 0,
        })
    }

    /// Reads the next row into `record`, unless the text has ended.
    pub fn next(&mut self, record: &mut Record) -> Result<bool> {
        while self.next_line()? {
            let text = self.line.trim_ascii();
            if text.starts_with(b"#")
                && !SPREADSHEET_ERRORS.iter().any(|error| text.starts_with(error.as_bytes()))
            {
                self.comments += 1;
            } else if !text.is_empty() {
                self.split(record)?;
                if record.filled() > 0 {
                    return Ok(true);
                }
                self.empty_rows += 1;
            }
        }
        Ok(false)
    }

    /// Reads a line that ends in any of the three usual ways.
    fn next_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.lines += 1;
        loop {
            let buffer = self.reader.fill_buf().map_err(self.input.failure())?;
            let (is_over, end) = (buffer.is_empty(), memchr::memchr3(b'\n', b'\r', 0, buffer));
            let (length, ending) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            self.line.extend_from_slice(&buffer[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            if ending == Some(0) {
                return Err(self.input.refuse(
                    "not a format that rbm reads: delimited text, .npy, .npz, IDX or PNG",
                ));
            } else if self.line.len() > ROW_LIMIT {
                return Err(self.input.refuse(format!(
                    "line {} is past the limit of {ROW_LIMIT} bytes",
                    self.lines
                )));
            } else if ending == Some(b'\r')
                && self.reader.fill_buf().map_err(self.input.failure())?.starts_with(b"\n")
            {
                self.reader.consume(1);
            }
            if is_over || ending.is_some() {
                return Ok(!is_over || !self.line.is_empty());
            }
        }
    }

    /// Splits the line, and those that follow while a quote is open.
    fn split(&mut self, record: &mut Record) -> Result<()> {
        (record.line, record.count) = (self.lines, 0);
        let mut length = 0;
        loop {
            self.tidy_line();
            let room = self.line.len() + 1;
            record.bytes.resize(record.bytes.len().max(length + room), 0);
            record.ends.resize(record.ends.len().max(record.count + room), 0);
            let (result, _, bytes, cells) = self.splitter.read_record(
                &self.line,
                &mut record.bytes[length..],
                &mut record.ends[record.count..],
            );
            (length, record.count) = (length + bytes, record.count + cells);
            if result == ReadRecordResult::Record {
                break;
            } else if length > ROW_LIMIT || !self.next_line()? {
                return Err(self.input.refuse(format!(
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
        // After a number, " # " starts a comment. Elsewhere it may be part of a name.
        let comment = memchr::memmem::find(&self.line, b" # ").filter(|&start| {
            self.line[..start].trim_ascii_end().last().is_some_and(u8::is_ascii_digit)
                && !self.line[..start].contains(&b'"')
        });
        self.line.truncate(comment.unwrap_or(self.line.len()));
        if self.separator == b' ' {
            self.line.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
        }
        self.line.push(b'\n');
    }
}
