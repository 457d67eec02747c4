//! IDX, the format of the MNIST family of data sets.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;

use super::Dataset;
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::BitMatrix;

pub fn read(path: &Path) -> Result<Dataset> {
    let mut file = BufReader::new(File::open(path).map_err(Error::read(path))?);
    if file.fill_buf().map_err(Error::read(path))?.starts_with(&[0x1F, 0x8B]) {
        parse(path, MultiGzDecoder::new(file))
    } else {
        parse(path, file)
    }
}

fn parse(path: &Path, mut reader: impl Read) -> Result<Dataset> {
    // The buffer grows with what is really there, not with what the header claims.
    let mut take = |count: usize| {
        let mut bytes = Vec::new();
        match reader.by_ref().take(count as u64).read_to_end(&mut bytes) {
            Ok(_) => Ok(bytes),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Error::format(path, "the compressed file is truncated"))
            }
            Err(error) => Err(Error::read(path)(error)),
        }
    };
    let refuse = |problem: String| Error::format(path, problem);

    let (kind, axes) = match take(4)?[..] {
        [] => return Err(refuse("the file is empty".into())),
        [0, 0, kind @ (0x08 | 0x09 | 0x0B..=0x0E), axes] => (kind, usize::from(axes)),
        _ => {
            return Err(refuse(
                "not an IDX file, which is the one data format that rbm reads".into(),
            ));
        }
    };
    let shape: Vec<_> = take(4 * axes)?
        .as_chunks()
        .0
        .iter()
        .map(|&side| u32::from_be_bytes(side) as usize)
        .collect();
    let image_shape = match shape[..] {
        _ if shape.len() < axes => {
            return Err(refuse("the file is truncated inside its header".into()));
        }
        _ if shape.contains(&0) => {
            return Err(refuse(format!("there is no data: the shape is {shape:?}")));
        }
        [] | [_] => {
            return Err(refuse(format!(
                "the shape is {shape:?}, as for labels, but rows of values or images are needed"
            )));
        }
        [_, height, width] | [_, height, width, 1] | [_, 1, height, width] => Some([height, width]),
        _ => None,
    };
    check_size(&format!("{}: data", path.display()), &shape, DATA_LIMIT)?;

    let (rows, columns) = (shape[0], shape[1..].iter().product());
    let mut body = |bytes_each: usize| {
        let expected = rows * columns * bytes_each;
        let bytes = take(expected + 1)?;
        match bytes.len() {
            found if found < expected => Err(refuse(format!(
                "the file is truncated: shape {shape:?} needs {expected} bytes, and there are {found}"
            ))),
            found if found > expected => Err(refuse(format!(
                "there are more than the {expected} bytes that shape {shape:?} needs"
            ))),
            _ => Ok(bytes),
        }
    };
    let bits = match kind {
        0x08 => threshold(&body(1)?, columns, u8::from_be_bytes),
        0x09 => threshold(&body(1)?, columns, i8::from_be_bytes),
        0x0B => threshold(&body(2)?, columns, i16::from_be_bytes),
        0x0C => threshold(&body(4)?, columns, i32::from_be_bytes),
        0x0D => threshold(&body(4)?, columns, f32::from_be_bytes),
        _ => threshold(&body(8)?, columns, f64::from_be_bytes),
    };
    Ok(Dataset { bits: bits.map_err(refuse)?, image_shape })
}

/// Turns on the values above the middle of their range, so 0–255, 0–1 and ±1 all read as meant.
fn threshold<const N: usize, T: Into<f64> + PartialOrd + Copy>(
    bytes: &[u8],
    columns: usize,
    decode: impl Fn([u8; N]) -> T,
) -> Result<BitMatrix, String> {
    let values = bytes.as_chunks::<N>().0;
    if let Some(index) = values.iter().position(|&value| !decode(value).into().is_finite()) {
        return Err(format!(
            "row {}, column {} is not a finite number",
            index / columns + 1,
            index % columns + 1
        ));
    }
    let first = decode(values[0]);
    let (low, high) =
        values.iter().map(|&value| decode(value)).fold((first, first), |(low, high), value| {
            (if value < low { value } else { low }, if value > high { value } else { high })
        });
    let middle = if low < high { low.into() / 2.0 + high.into() / 2.0 } else { 0.0 };
    let mut bits = BitMatrix::new(columns);
    values.chunks(columns).for_each(|row| bits.push(row, |&value| decode(value).into() > middle));
    Ok(bits)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::testing::cases;

    fn idx(kind: u8, shape: &[u32], body: impl IntoIterator<Item = u8>) -> Vec<u8> {
        let sides = shape.iter().flat_map(|side| side.to_be_bytes());
        [0, 0, kind, shape.len() as u8].into_iter().chain(sides).chain(body).collect()
    }

    fn parsed(bytes: &[u8]) -> Result<Dataset> {
        parse(Path::new("file"), bytes)
    }

    #[test]
    fn every_type_and_coding_reads_as_the_same_data() {
        let expected =
            Dataset::new(&[false, true, true, false], 2).unwrap().with_image_shape([1, 2]).unwrap();
        let shape = [2, 1, 2];
        for file in [
            idx(0x08, &shape, [0, 128, 255, 127]),
            idx(0x08, &shape, [0, 1, 1, 0]),
            idx(0x08, &[2, 1, 2, 1], [0, 16, 9, 8]),
            idx(0x09, &shape, [-1i8, 1, 1, -1].map(|value| value as u8)),
            idx(0x0B, &shape, [0i16, 1000, 501, 499].map(i16::to_be_bytes).concat()),
            idx(0x0C, &shape, [-1i32, 1, 1, -1].map(i32::to_be_bytes).concat()),
            idx(0x0D, &shape, [0f32, 0.6, 1.0, 0.4].map(f32::to_be_bytes).concat()),
            idx(0x0E, &shape, [0f64, 0.6, 1.0, 0.4].map(f64::to_be_bytes).concat()),
        ] {
            assert_eq!(parsed(&file).unwrap(), expected);
        }
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        for (file, cause) in [
            (vec![], "empty"),
            (b"0,1,1\n".to_vec(), "not an IDX file"),
            (idx(0x08, &[2, 2], [])[..9].to_vec(), "inside its header"),
            (idx(0x08, &[2, 2], [0; 3]), "needs 4 bytes, and there are 3"),
            (idx(0x08, &[2, 2], [0; 5]), "more than the 4 bytes"),
            (idx(0x08, &[4], [0; 4]), "labels"),
            (idx(0x08, &[0, 4], []), "no data"),
            (idx(0x08, &[u32::MAX; 9], []), "limit"),
            (idx(0x0D, &[1, 2], [0.0, f32::NAN].map(f32::to_be_bytes).concat()), "row 1, column 2"),
        ] {
            let message = parsed(&file).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }

    proptest! {
        #![proptest_config(cases(512))]

        #[test]
        fn any_file_is_refused_or_read_at_its_stated_shape(kind in 7..16u8, shape in vec(0..4u32, 0..5), body in vec(any::<u8>(), 0..20)) {
            if let Ok(data) = parsed(&idx(kind, &shape, body)) {
                prop_assert_eq!([data.rows(), data.columns()], [shape[0], shape[1..].iter().product()].map(|side| side as usize));
            }
        }
    }
}
