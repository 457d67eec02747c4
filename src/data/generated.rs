//! The small data sets of Ji 2023, at any size.

use super::Dataset;
use crate::error::{Error, Result};

impl Dataset {
    /// Every image of `side` × `side` whose rows, or whose columns, are each all on or all off.
    /// The empty and the full image count once.
    ///
    /// # Errors
    ///
    /// Unless the side is from 2 to 16.
    pub fn bars_and_stripes(side: usize) -> Result<Self> {
        check_size("the side of bars and stripes", side)?;
        let image = move |lines: usize, line_of: fn(usize, usize) -> usize| {
            (0..side * side).map(move |pixel| lines >> line_of(pixel, side) & 1 == 1)
        };
        let bars = (0..1 << side).flat_map(|lines| image(lines, |pixel, side| pixel / side));
        let stripes =
            (1..(1 << side) - 1).flat_map(|lines| image(lines, |pixel, side| pixel % side));
        exhaustive(&Vec::from_iter(bars.chain(stripes)), [side, side])
    }

    /// Every pattern of this many `bits`, followed by itself rotated right, unchanged or rotated
    /// left, and by a one-hot label for which of the three.
    ///
    /// # Errors
    ///
    /// Unless there are from 2 to 16 bits.
    pub fn labelled_shifter(bits: usize) -> Result<Self> {
        check_size("the bits of the labelled shifter", bits)?;
        let mut values = Vec::new();
        for pattern in 0..1usize << bits {
            for (label, shift) in [bits - 1, 0, 1].into_iter().enumerate() {
                let bit = |place: usize| pattern >> (bits - 1 - place % bits) & 1 == 1;
                values.extend(
                    (0..bits)
                        .chain(shift..shift + bits)
                        .map(bit)
                        .chain((0..3).map(|place| place == label)),
                );
            }
        }
        exhaustive(&values, [1, 2 * bits + 3])
    }
}

fn exhaustive(values: &[bool], shape: [usize; 2]) -> Result<Dataset> {
    let data = Dataset::new(values, shape[0] * shape[1])?.with_image_shape(shape)?;
    Ok(Dataset { is_exhaustive: true, ..data })
}

fn check_size(name: &'static str, size: usize) -> Result<()> {
    (2..=16)
        .contains(&size)
        .ok_or_else(|| Error::setting(name, format!("must be from 2 to 16, not {size}")))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn lines(name: &str) -> Vec<String> {
        Dataset::load(name)
            .unwrap()
            .iter()
            .map(|row| row.map(|on| if on { '1' } else { '0' }).collect())
            .collect()
    }

    #[test]
    fn the_sets_have_the_rows_that_their_definitions_give() {
        assert_eq!(lines("bs2"), ["0000", "1100", "0011", "1111", "1010", "0101"]);
        assert_eq!(lines("ls4")[3..6], ["00011000100", "00010001010", "00010010001"]);
        for (name, rows, columns) in
            [("bs3", 14, 9), ("bs4", 30, 16), ("ls4", 48, 11), ("ls5", 96, 13), ("bs9", 1022, 81)]
        {
            let lines = lines(name);
            assert_eq!(
                (lines.len(), BTreeSet::from_iter(&lines).len(), lines[0].len()),
                (rows, rows, columns)
            );
        }
        assert!(Dataset::load("bs99").is_err());
    }
}
