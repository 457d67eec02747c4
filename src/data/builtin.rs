//! The data sets inside the binary. `datasets/README.md` has their source and format.

use std::io::Read;

use flate2::read::GzDecoder;

use super::{Dataset, Schema};
use crate::error::Result;
use crate::kernel::{BitMatrix, Matrix};

pub const NAMES: &str = "mnist, mnist-test, and bs3, ls4 and so on";

/// The set of this name, if it is the name of one.
pub fn load(name: &str) -> Option<Result<Dataset>> {
    let size = |prefix| name.strip_prefix(prefix)?.parse().ok();
    match name {
        "mnist" => Some(Ok(digits(include_bytes!("../../datasets/mnist-train.bits.gz")))),
        "mnist-test" => Some(Ok(digits(include_bytes!("../../datasets/mnist-test.bits.gz")))),
        _ => size("bs")
            .map(Dataset::bars_and_stripes)
            .or_else(|| size("ls").map(Dataset::labelled_shifter)),
    }
}

fn digits(compressed: &[u8]) -> Dataset {
    const SIDE: usize = 28;
    let mut bytes = Vec::new();
    GzDecoder::new(compressed).read_to_end(&mut bytes).expect("the embedded file is whole");
    let mut bits = BitMatrix::new(SIDE * SIDE);
    for image in bytes.chunks(SIDE * SIDE / 8) {
        bits.push_words(
            image
                .chunks(8)
                .map(|bytes| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))),
        );
    }
    Dataset::from_matrix(
        Matrix::Bits(bits),
        Schema { image_shape: Some([SIDE, SIDE]), ..Schema::default() },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The figures are NumPy's, from the original IDX files.
    #[test]
    fn mnist_is_the_original_thresholded() {
        for (name, rows, on, first_on) in [
            ("mnist", 60_000, 6_221_431, [157, 158, 160]),
            ("mnist-test", 10_000, 1_052_359, [203, 204, 205]),
        ] {
            let data = Dataset::load(name).unwrap();
            assert_eq!(
                (data.rows(), data.columns(), data.iter().flatten().filter(|&on| on).count()),
                (rows, 784, on)
            );
            assert_eq!(
                (0..784)
                    .filter(|&column| data.matrix.get(0, column) > 0.0)
                    .take(3)
                    .collect::<Vec<_>>(),
                first_on
            );
        }
    }
}
