//! The choices that a user can make about a file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::unit::Units;

/// How to read a file. The default suits one that has its data, row labels and nothing else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(next_help_heading = "Reading data", about = None, long_about = None)]
pub struct Reading {
    /// Use only these columns: names, numbers from 1, or ranges such as 3-9
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Leave out these columns
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub skip_columns: Option<Vec<String>>,
    /// Turn on the values above this. Grey images otherwise use the middle of their range
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub threshold: Option<f64>,
    /// Take values as probabilities, scaled from their range if that is wider, and draw from them
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub sample_values: Option<bool>,
    /// Whether a table's first row names its columns, if the guess is wrong
    #[arg(long, value_name = "BOOL")]
    pub header: Option<bool>,
    /// What separates a table's cells, if the guess is wrong: one character, tab or space
    #[arg(long, value_name = "CHARACTER")]
    pub separator: Option<String>,
    /// How a table marks decimals, point or comma, where a number such as 1,250 leaves doubt
    #[arg(long, value_name = "MARK")]
    pub decimal: Option<String>,
    /// Read a table's empty cells as this, such as 0, and not as missing. A model keeps it, and NA undoes it
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    pub blank: Option<String>,
    /// Give every column these states, whether or not it shows them all, such as 0,1,2 for genotypes
    #[arg(long, value_name = "LIST", value_delimiter = ',', allow_hyphen_values = true)]
    pub states: Option<Vec<String>>,
    /// Among labels, take these as labels too and not as missing, such as NA for Namibia. A model keeps them
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub as_label: Option<Vec<String>>,
    /// Take each row as an image of this size, such as 28x28
    #[arg(long, value_name = "HxW", value_parser = parse_shape)]
    pub image_shape: Option<[usize; 2]>,
    /// A weight for each row: a column of the data, or a file with a number to a row. A column called count or n counts observations
    #[arg(long, value_name = "COLUMN|FILE")]
    pub weights: Option<String>,
    /// Divide each row's weight by the number of rows that share at least this much of it, such as 0.8
    #[arg(long, value_name = "IDENTITY")]
    pub reweight: Option<f64>,
    /// Take the cells that are on in this data as missing. A single row applies to every row
    #[arg(long, value_name = "DATA")]
    pub mask: Option<PathBuf>,
}

fn parse_shape(text: &str) -> Result<[usize; 2], &'static str> {
    let (height, width) = text.split_once(['x', 'X', '×', ',']).unwrap_or_default();
    let sides = height.trim().parse().ok().zip(width.trim().parse().ok());
    sides.map(Into::into).ok_or("give a height and a width, such as 28x28")
}

impl Reading {
    /// The files that these options may name.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.weights.iter().map(Path::new).chain(self.mask.as_deref())
    }

    /// The units that the data is for, if these options or `named` say, unless they make no sense.
    pub(super) fn checked_units(&self, named: Option<Units>) -> Result<Option<Units>> {
        let is_sampled = self.sample_values == Some(true);
        let implied = (is_sampled || self.threshold.is_some()).then_some(Units::Binary);
        let labelled = self.states.as_ref().map(|_| Units::Categorical);
        let units = named.or(implied).or(labelled);
        match self.threshold {
            Some(threshold) if !threshold.is_finite() => {
                Err(Error::setting("threshold", format!("must be a number, not {threshold}")))
            }
            Some(_) if is_sampled => {
                Err(Error::setting("threshold", "and sample-values exclude each other"))
            }
            _ if named.zip(implied).is_some_and(|(named, implied)| named != implied) => {
                Err(Error::setting("threshold", "and sample-values are for binary and spin units"))
            }
            _ if labelled.is_some() && units != labelled => {
                Err(Error::setting("states", "are for categorical units"))
            }
            _ => self.separator().and(self.decimal()).map(|_| units),
        }
    }

    /// The declared states, spelled as cells are.
    pub(super) fn states(&self) -> Vec<String> {
        let spelled =
            |state: &str| state.parse().map_or(state.into(), |number: f64| number.to_string());
        let states = self.states.iter().flatten().map(|state| state.trim());
        states.filter(|state| !state.is_empty()).map(spelled).collect()
    }

    pub(super) fn decimal(&self) -> Result<Option<char>> {
        let mark = |name: &String| match name.to_lowercase().as_str() {
            "point" | "." => Ok('.'),
            "comma" | "," => Ok(','),
            _ => Err(Error::setting("decimal", format!("must be point or comma, not {name:?}"))),
        };
        self.decimal.as_ref().map(mark).transpose()
    }

    pub(super) fn separator(&self) -> Result<Option<u8>> {
        let byte = |name: &String| match name.as_bytes() {
            b"tab" | b"\\t" => Ok(b'\t'),
            b"space" => Ok(b' '),
            &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
            _ => Err(Error::setting(
                "separator",
                format!("must be one character, tab or space, not {name:?}"),
            )),
        };
        self.separator.as_ref().map(byte).transpose()
    }
}
