//! Tables whose cells are labels: telling those from headers and row names, and numbering them.

use std::collections::{HashMap, HashSet};

use super::cell::{self, Cell};
use super::number::{self, Marks};
use super::sample::{Line, later_half};

/// Turns the text cells of a sample that are labels into [`Cell::Label`]. `known` are a model's.
///
/// Below the first full row, all text is labels, except in a column that never repeats and so names
/// the rows. Down to that row, where the header would be, text has to recur in its column.
pub fn mark(lines: &mut [Line], known: &HashSet<String>) {
    let width = later_half(lines).iter().map(|line| line.record.filled()).max().unwrap_or(0);
    let top = lines.iter().position(|line| line.record.filled() >= width).unwrap_or(0);
    for column in 0..width {
        let texts = Vec::from_iter(
            lines.iter().map(|line| cell::text(line.record.get(column)).to_lowercase()),
        );
        let mut counts = HashMap::<_, usize>::new();
        texts.iter().for_each(|text| *counts.entry(text).or_default() += 1);
        let is_label =
            |text: &String| !text.is_empty() && (counts[text] > 1 || known.contains(text));
        let names_rows =
            (lines.len() > top + 4 || !known.is_empty()) && !texts.iter().any(is_label);
        for (row, (line, text)) in lines.iter_mut().zip(&texts).enumerate() {
            if line.get(column) == Cell::Text && (is_label(text) || row > top && !names_rows) {
                line.cells[column] = Cell::Label;
            }
        }
    }
}

/// Whether these columns of a marked sample can only be categorical: most hold labels that recur, and
/// the rest hold codes.
pub fn leave_no_doubt(lines: &[Line], columns: &[usize]) -> bool {
    let (rows, mut labelled) = (later_half(lines), 0);
    for &column in columns {
        let distinct =
            HashSet::<&[u8]>::from_iter(lines.iter().map(|line| line.record.get(column)));
        let is_measured =
            |line: &Line| line.get(column).value().is_some_and(|value| value.fract() != 0.0);
        if rows.iter().any(|line| line.get(column) == Cell::Label) {
            labelled += 1;
        } else if distinct.len() > 32
            || rows.iter().any(|line| is_measured(line) || line.get(column) == Cell::Text)
        {
            return false;
        }
        if distinct.len() == lines.len() {
            return false;
        }
    }
    2 * labelled > columns.len()
}

/// Gives each different label a number, since rows are passed on as numbers.
#[derive(Default)]
pub struct Dictionary {
    labels: Vec<String>,
    by_label: HashMap<String, f32>,
    by_bytes: HashMap<Vec<u8>, f32>,
    /// A shortcut for cells of one byte.
    by_byte: Vec<Option<f32>>,
    /// Words that would otherwise mark a missing cell.
    kept: HashSet<String>,
}

impl Dictionary {
    /// Every number up to this is a different float.
    const LIMIT: usize = 1 << 24;

    /// An empty one, for which these are labels whatever else they may mean.
    pub fn keeping(labels: Vec<&String>) -> Self {
        Self { kept: labels.into_iter().cloned().collect(), ..Self::default() }
    }

    /// A cell's number, or NaN if it is missing. There is none once the dictionary is full.
    pub fn number(&mut self, bytes: &[u8], marks: Marks) -> Option<f32> {
        if let &[byte] = bytes {
            self.by_byte.resize(256, None);
            if self.by_byte[usize::from(byte)].is_none() {
                self.by_byte[usize::from(byte)] = self.enter(bytes, marks);
            }
            return self.by_byte[usize::from(byte)];
        } else if let Some(&number) = self.by_bytes.get(bytes) {
            return Some(number);
        }
        let number = self.enter(bytes, marks)?;
        Some(*self.by_bytes.entry(bytes.into()).or_insert(number))
    }

    fn enter(&mut self, bytes: &[u8], marks: Marks) -> Option<f32> {
        let text = cell::text(bytes);
        let label = match Cell::parse(bytes) {
            // A word for nothing is also an answer, as in a column of symptoms.
            Cell::Missing if text.eq_ignore_ascii_case("none") || self.kept.contains(&text) => text,
            Cell::Blank | Cell::Missing => return Some(f32::NAN),
            // 1 and 1.0 are one state. Long codes, and answers such as 50%, stay as they are written.
            Cell::Number(number) => marks
                .settle(bytes, number)
                .filter(|number| number.abs() < Self::LIMIT as f64 && !number::has_symbol(&text))
                .map_or(text, |number| (number as f32 + 0.0).to_string()),
            _ => text,
        };
        let next = self.labels.len();
        let number = *self.by_label.entry(label).or_insert_with_key(|label| {
            self.labels.push(label.clone());
            next as f32
        });
        (next < Self::LIMIT).then_some(number)
    }

    pub fn label(&self, number: f32) -> String {
        self.labels.get(number as usize).filter(|_| !number.is_nan()).cloned().unwrap_or_default()
    }
}
