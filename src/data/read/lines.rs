//! Text as lines, in any of the usual encodings and with any of the usual endings.

use std::io::{BufRead, BufReader};

use encoding_rs_io::DecodeReaderBytes;

use super::input::Input;
use crate::error::Result;

/// The most bytes in one row.
pub const ROW_LIMIT: usize = 1 << 26;

pub struct Lines<'a> {
    pub input: &'a Input,
    reader: Box<dyn BufRead + 'a>,
    pub line: Vec<u8>,
    /// That line's number, from one.
    pub number: usize,
}

impl<'a> Lines<'a> {
    pub fn new(input: &'a Input) -> Result<Self> {
        let reader = BufReader::with_capacity(1 << 16, DecodeReaderBytes::new(input.contents()?));
        Ok(Self { input, reader: Box::new(reader), line: Vec::new(), number: 0 })
    }

    /// Reads the next line, unless the text has ended.
    pub fn advance(&mut self) -> Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let buffer = self.reader.fill_buf().map_err(self.input.failure())?;
            let (is_over, end) = (buffer.is_empty(), memchr::memchr3(b'\n', b'\r', 0, buffer));
            let (length, ending) = (end.unwrap_or(buffer.len()), end.map(|end| buffer[end]));
            self.line.extend_from_slice(&buffer[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            if ending == Some(0) {
                return Err(self.input.refuse(
                    "not a format that rbm reads: delimited text, .npy, .npz, IDX, FASTA or PNG",
                ));
            } else if self.line.len() > ROW_LIMIT {
                return Err(self.input.refuse(format!(
                    "line {} is past the limit of {ROW_LIMIT} bytes",
                    self.number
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
}
