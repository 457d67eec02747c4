//! Bytes that can be read more than once, wherever they come from.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, IsTerminal, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tempfile::SpooledTempFile;

use crate::error::{Error, Result};

/// The name of standard input.
pub const STANDARD: &str = "-";
/// Longer copies go to a temporary file.
const IN_MEMORY: usize = 1 << 24;

trait Bytes: Read + Seek {}

impl<T: Read + Seek> Bytes for T {}

pub struct Input {
    pub path: PathBuf,
    bytes: RefCell<Box<dyn Bytes>>,
    is_gzipped: bool,
}

/// What messages call a source.
pub fn shown(path: &Path) -> &Path {
    if path == Path::new(STANDARD) { Path::new("standard input") } else { path }
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let mut input = if path == Path::new(STANDARD) {
            if io::stdin().is_terminal() {
                return Err(Error::format(shown(path), "nothing is piped in"));
            }
            Self::copy_of(shown(path), io::stdin())?
        } else {
            match File::open(path).map_err(Error::read(path))? {
                file if path.is_file() => Self::new(path, file),
                pipe => Self::copy_of(path, pipe)?,
            }
        };
        input.is_gzipped = input.start()?.starts_with(&[0x1F, 0x8B]);
        Ok(input)
    }

    fn new(path: &Path, bytes: impl Bytes + 'static) -> Self {
        Self { path: path.into(), bytes: RefCell::new(Box::new(bytes)), is_gzipped: false }
    }

    pub fn copy_of(path: &Path, mut reader: impl Read) -> Result<Self> {
        let mut copy = SpooledTempFile::new(IN_MEMORY);
        io::copy(&mut reader, &mut copy).map_err(|error| failure(path, error))?;
        Ok(Self::new(path, copy))
    }

    /// The same contents, such that [`Self::raw`] gives them.
    pub fn unzipped(self) -> Result<Self> {
        if self.is_gzipped { Self::copy_of(&self.path, self.contents()?) } else { Ok(self) }
    }

    /// The bytes as they are stored. There is one position for all readers.
    pub fn raw(&self) -> impl Read + Seek {
        self
    }

    /// The contents, from their start.
    pub fn contents(&self) -> Result<Box<dyn Read + '_>> {
        self.raw().rewind().map_err(self.failure())?;
        let raw = BufReader::with_capacity(1 << 16, self);
        Ok(if self.is_gzipped { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) })
    }

    /// The first few bytes of the contents, which tell the format.
    pub fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.contents()?.take(8).read_to_end(&mut start).map_err(self.failure())?;
        Ok(start)
    }

    /// Part of this line as text.
    pub fn text<'a>(&self, bytes: &'a [u8], line: usize) -> Result<&'a str> {
        str::from_utf8(bytes).map_err(|_| {
            self.refuse(format!(
                "line {line} has {:?}, which is not UTF-8. Save the file in that encoding, which a spreadsheet calls CSV UTF-8",
                String::from_utf8_lossy(bytes)
            ))
        })
    }

    pub fn refuse(&self, problem: impl ToString) -> Error {
        Error::format(&self.path, problem)
    }

    pub fn failure(&self) -> impl Fn(io::Error) -> Error {
        |error| failure(&self.path, error)
    }
}

fn failure(path: &Path, error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::format(path, "the file is truncated"),
        _ => Error::read(path)(error),
    }
}

impl Read for &Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.bytes.borrow_mut().read(buffer)
    }
}

impl Seek for &Input {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.bytes.borrow_mut().seek(position)
    }
}
