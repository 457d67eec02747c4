//! What one cell of a table holds.

use super::number;
use crate::data::Coding;
use crate::text::is_formula;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell {
    Blank,
    Missing,
    Number(f64),
    Word(bool, Coding),
    Text,
    /// Text that is known to be a state of its column.
    Label,
}

impl Cell {
    #[inline]
    pub fn parse(bytes: &[u8]) -> Self {
        match *bytes {
            [digit @ b'0'..=b'9'] | [digit @ b'0'..=b'9', b'.', b'0'] => {
                Self::Number((digit - b'0').into())
            }
            [b'-', b'1'] => Self::Number(-1.0),
            _ => std::str::from_utf8(bytes)
                .map_or(Self::Text, |text| Self::parse_text(trimmed(text))),
        }
    }

    fn parse_text(text: &str) -> Self {
        let is = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match text.parse::<f64>() {
            Ok(number) if number.is_nan() => Self::Missing,
            Ok(number) => Self::Number(number),
            _ if text.is_empty() => Self::Blank,
            _ if is(&["false", "f"]) => Self::Word(false, Coding::FalseTrue),
            _ if is(&["true", "t"]) => Self::Word(true, Coding::FalseTrue),
            _ if is(&["no", "n"]) => Self::Word(false, Coding::NoYes),
            _ if is(&["yes", "y"]) => Self::Word(true, Coding::NoYes),
            _ if is(&["na", "n/a", "#n/a", "<na>", "null", "none", "?", "."]) => Self::Missing,
            _ => number::parse(text).map_or(Self::Text, Self::Number),
        }
    }

    /// The number that it stands for, if it is one of the values.
    pub fn value(self) -> Option<f32> {
        match self {
            Self::Number(number) => Some(number as f32),
            Self::Word(on, _) => Some(on.into()),
            Self::Blank | Self::Missing | Self::Text | Self::Label => None,
        }
    }

    /// Whether it is a number that stands for neither off nor on.
    pub fn is_other_number(self) -> bool {
        self.value().is_some_and(|value| value != 0.0 && value.abs() != 1.0)
    }
}

/// Off or on, in any of the ways that a table can write it.
pub fn parse_level(text: &str) -> Option<bool> {
    let cell = Cell::parse(text.as_bytes());
    cell.value().filter(|_| !cell.is_other_number()).map(|value| value == 1.0)
}

/// Quotes after a space are still there when cells have been split.
fn trimmed(text: &str) -> &str {
    let text = text.trim();
    ['"', '\'']
        .iter()
        .find_map(|&quote| text.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(text)
        .trim()
}

/// A name or a label, without the mark that keeps a spreadsheet from running it.
pub fn text(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let text = text.trim();
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or_else(|| trimmed(text)).into()
}
