//! Arrays of numbers: NumPy's `.npy` and `.npz`, and IDX, the format of the MNIST family.

use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use half::f16;
use py_literal::Value;
use zip::ZipArchive;

use super::input::Input;
use super::source::{Head, Row, Source, Visitor};
use crate::error::{DATA_LIMIT, Result, check_size, check_width};
use crate::kernel::spans;
use crate::text::listed;

/// The values decoded at once.
const BLOCK: usize = 1 << 20;
/// NumPy refuses a longer header too.
const HEADER_LIMIT: usize = 10_000;

pub struct Array {
    input: Input,
    layout: Layout,
}

struct Layout {
    /// The bytes before the values.
    start: usize,
    shape: Vec<usize>,
    number: Number,
    /// Whether the first axis varies fastest.
    is_fortran: bool,
}

/// A type of number, with NumPy's letter for its kind.
#[derive(Clone, Copy)]
struct Number {
    kind: u8,
    bytes: usize,
    is_big_endian: bool,
}

impl Number {
    /// Appends the values in `bytes`, unless the type is unknown.
    fn decode(self, bytes: &[u8], values: &mut Vec<f32>) -> Option<()> {
        macro_rules! each {
            ($type:ty, $convert:expr) => {{
                let numbers = bytes.as_chunks().0.iter();
                if self.is_big_endian {
                    values.extend(numbers.map(|&bytes| <$type>::from_be_bytes(bytes)).map($convert))
                } else {
                    values.extend(numbers.map(|&bytes| <$type>::from_le_bytes(bytes)).map($convert))
                }
            }};
        }
        match (self.kind, self.bytes) {
            (b'b' | b'u', 1) => each!(u8, f32::from),
            (b'u', 2) => each!(u16, f32::from),
            (b'u', 4) => each!(u32, |value| value as f32),
            (b'u', 8) => each!(u64, |value| value as f32),
            (b'i', 1) => each!(i8, f32::from),
            (b'i', 2) => each!(i16, f32::from),
            (b'i', 4) => each!(i32, |value| value as f32),
            (b'i', 8) => each!(i64, |value| value as f32),
            (b'f', 2) => each!(f16, f32::from),
            (b'f', 4) => each!(f32, f32::from),
            (b'f', 8) => each!(f64, |value| value as f32),
            _ => return None,
        }
        Some(())
    }
}

fn take<const N: usize>(reader: &mut impl Read) -> Result<[u8; N], String> {
    let mut bytes = [0; N];
    reader.read_exact(&mut bytes).map_err(|_| "the file is truncated inside its header")?;
    Ok(bytes)
}

fn idx_layout(mut reader: impl Read) -> Result<Layout, String> {
    let [_, _, code, axes] = take(&mut reader)?;
    let (kind, bytes) = match code {
        0x08 => (b'u', 1),
        0x09 => (b'i', 1),
        0x0B => (b'i', 2),
        0x0C => (b'i', 4),
        0x0D => (b'f', 4),
        0x0E => (b'f', 8),
        _ => return Err(format!("IDX has no number type {code}")),
    };
    let sides = (0..axes).map(|_| Ok(u32::from_be_bytes(take(&mut reader)?) as usize));
    Ok(Layout {
        start: 4 + 4 * usize::from(axes),
        shape: sides.collect::<Result<_, String>>()?,
        number: Number { kind, bytes, is_big_endian: true },
        is_fortran: false,
    })
}

fn npy_layout(mut reader: impl Read) -> Result<Layout, String> {
    let (start, length) = match take::<8>(&mut reader)?[6] {
        1 => (10, u16::from_le_bytes(take(&mut reader)?).into()),
        _ => (12, u32::from_le_bytes(take(&mut reader)?) as usize),
    };
    let (damaged, mut text) = ("the NumPy header is damaged or truncated", String::new());
    reader.take(length.min(HEADER_LIMIT) as u64).read_to_string(&mut text).map_err(|_| damaged)?;
    // The parser's time doubles with each level of brackets, and an array of numbers needs two.
    if text.matches(['(', '[', '{']).count() > 2 {
        return Err("the array holds records, not numbers; save its fields as a plain array".into());
    }
    let header =
        text.trim().parse::<Value>().ok().filter(|_| text.len() == length).ok_or(damaged)?;
    let entry = |name: &str| {
        let mut entries = header.as_dict()?.iter();
        entries
            .find(|(key, _)| key.as_string().is_some_and(|key| key == name))
            .map(|entry| &entry.1)
    };
    let side = |side: &Value| usize::try_from(side.as_integer()?).ok();
    let shape = entry("shape").and_then(|shape| shape.as_tuple()?.iter().map(side).collect());
    let name = entry("descr").and_then(Value::as_string).ok_or(damaged)?;
    let number = match name.as_bytes() {
        &[order, kind, bytes @ b'1'..=b'8'] => {
            Some(Number { kind, bytes: (bytes - b'0').into(), is_big_endian: order == b'>' })
        }
        _ => None,
    };
    Ok(Layout {
        start: start + length,
        shape: shape.ok_or(damaged)?,
        number: number.filter(|number| number.decode(&[], &mut Vec::new()).is_some()).ok_or_else(
            || format!("the array has type {name:?}; save it as bool, integers or floats"),
        )?,
        is_fortran: entry("fortran_order").and_then(Value::as_boolean).ok_or(damaged)?,
    })
}

impl Layout {
    fn check(&self, path: &Path) -> Result<()> {
        let shape = &self.shape;
        if shape.is_empty() || shape.contains(&0) {
            return Err(crate::Error::format(
                path,
                format!("there is no data: the shape is {shape:?}"),
            ));
        }
        check_size(&format!("{}: data", path.display()), shape, DATA_LIMIT)?;
        check_width(path, self.width())
    }

    fn width(&self) -> usize {
        self.shape[1..].iter().product()
    }

    fn size(&self) -> usize {
        self.shape[0] * self.width() * self.number.bytes
    }

    /// Where a column comes among the others when the first axis varies fastest.
    fn fortran_place(&self, mut column: usize) -> usize {
        self.shape[1..].iter().rev().fold(0, |place, &side| {
            let index = column % side;
            column /= side;
            place * side + index
        })
    }
}

impl Array {
    pub fn idx(input: Input) -> Result<Self> {
        let layout = idx_layout(input.contents()?);
        Self::new(input, layout)
    }

    pub fn npy(input: Input) -> Result<Self> {
        let layout = npy_layout(input.contents()?);
        Self::new(input, layout)
    }

    /// The array of this name, or else the only one that has rows of values.
    pub fn npz(input: Input, wanted: Option<&str>) -> Result<Self> {
        let input = input.unzipped()?;
        let damaged =
            |error| input.refuse(format!("the archive is truncated or damaged ({error})"));
        let (mut archive, mut arrays) =
            (ZipArchive::new(input.raw()).map_err(damaged)?, Vec::new());
        for index in 0..archive.len() {
            let member = archive.by_index(index).map_err(damaged)?;
            if let Some(name) =
                String::from_utf8_lossy(member.name_raw()).strip_suffix(".npy").map(String::from)
            {
                arrays.push((name, index, npy_layout(member)));
            }
        }
        let names = listed(arrays.iter().map(|array| &array.0));
        if arrays.is_empty() {
            return Err(
                input.refuse("the archive has no NumPy array; if it is a workbook, save it as CSV")
            );
        } else if arrays.iter().any(|array| array.0 == "format")
            && arrays.iter().any(|array| array.0 == "data")
        {
            return Err(input.refuse(
                "it is a SciPy sparse matrix; save matrix.astype(bool).toarray() with NumPy",
            ));
        }
        let is_alone = arrays.len() == 1;
        arrays.retain(|(name, _, layout)| match wanted {
            Some(wanted) => name == wanted,
            None => is_alone || layout.as_ref().is_ok_and(|layout| layout.shape.len() > 1),
        });
        let Ok([(_, index, layout)]) = <[_; 1]>::try_from(arrays) else {
            return Err(input.refuse(format!(
                "choose one of its arrays ({names}), as in {}:NAME",
                input.path.display()
            )));
        };
        let layout = layout.map_err(|problem| input.refuse(problem))?;
        layout.check(&input.path)?;
        let member = archive
            .by_index(index)
            .map_err(damaged)?
            .take((layout.start + layout.size() + 1) as u64);
        Self::new(Input::copy_of(&input.path, member)?, Ok(layout))
    }

    fn new(input: Input, layout: Result<Layout, String>) -> Result<Self> {
        let layout = layout.map_err(|problem| input.refuse(problem))?;
        layout.check(&input.path)?;
        let input = input.unzipped()?;
        let length = input.raw().seek(SeekFrom::End(0)).map_err(input.failure())? as usize;
        let (shape, needed, found) = (&layout.shape, layout.size(), length - layout.start);
        if found < needed {
            Err(input.refuse(format!(
                "the file is truncated: shape {shape:?} needs {needed} bytes, and there are {found}"
            )))
        } else if found > needed {
            Err(input.refuse(format!(
                "there are more than the {needed} bytes that shape {shape:?} needs"
            )))
        } else {
            Ok(Self { input, layout })
        }
    }

    /// Appends `count` values, from the one with this number.
    fn read(&self, first: usize, count: usize, values: &mut Vec<f32>) -> Result<()> {
        let (Layout { start, number, .. }, mut raw) = (&self.layout, self.input.raw());
        let mut bytes = vec![0; count * number.bytes];
        raw.seek(SeekFrom::Start((start + first * number.bytes) as u64))
            .and_then(|_| raw.read_exact(&mut bytes))
            .map_err(self.input.failure())?;
        number.decode(&bytes, values).expect("the type was checked");
        Ok(())
    }
}

impl Source for Array {
    fn head(&self) -> Head {
        let shape = &self.layout.shape;
        let image_shape = match shape[..] {
            [_, height, width] | [_, height, width, 1] | [_, 1, height, width] => {
                Some([height, width])
            }
            _ => None,
        };
        Head {
            width: self.layout.width(),
            image_shape,
            is_grey: shape.len() > 2,
            is_flat: shape.len() == 1,
            rows: Some(shape[0]),
            ..Head::default()
        }
    }

    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>> {
        let (layout, mut block, mut values) = (&self.layout, Vec::new(), Vec::new());
        let (rows, width) = (layout.shape[0], layout.width());
        // Columns that are stored one after another each cost a read, so their blocks are larger.
        for span in spans(rows, (BLOCK << (3 * usize::from(layout.is_fortran))).div_ceil(width)) {
            block.clear();
            if layout.is_fortran {
                for &column in columns {
                    self.read(
                        layout.fortran_place(column) * rows + span.start,
                        span.len(),
                        &mut block,
                    )?;
                }
            } else {
                self.read(span.start * width, span.len() * width, &mut block)?;
            }
            for row in 0..span.len() {
                values.clear();
                if layout.is_fortran {
                    values.extend(block[row..].iter().step_by(span.len()));
                } else {
                    values.extend(columns.iter().map(|column| block[row * width + column]));
                }
                visitor(Row::new(&mut values))?;
            }
        }
        Ok(Vec::new())
    }
}
