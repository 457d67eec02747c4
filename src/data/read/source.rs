//! What every format provides.

use super::fasta::Alphabet;
use crate::data::{Coding, Dataset};
use crate::error::Result;

/// What is known of a file before its rows are read.
#[derive(Clone, Default)]
pub struct Head {
    /// All of its columns, including labels.
    pub width: usize,
    pub names: Option<Vec<String>>,
    /// The leading columns that label rows.
    pub labels: usize,
    /// A later one that does.
    pub identifier: Option<usize>,
    pub image_shape: Option<[usize; 2]>,
    /// Whether rows have several axes, as images do, so that other values are grey levels.
    pub is_grey: bool,
    /// Whether it is an array with one axis, which could be a row as well as a column.
    pub is_flat: bool,
    pub is_built_in: bool,
    pub rows: Option<usize>,
    /// The coding, where numbers alone do not show it.
    pub words: Option<Coding>,
    /// What an empty cell is read as, if it is not missing.
    pub blank: Option<String>,
    /// Whether its values only stand for [labels](Source::label).
    pub is_categorical: bool,
    /// The states of every column, if the format fixes them.
    pub alphabet: Option<Alphabet>,
}

pub struct Row<'a> {
    /// Those of the chosen columns, with NaN for a missing cell.
    pub values: &'a mut [f32],
    /// The same in double precision, if they may have to be written out again.
    pub digits: &'a [f64],
    pub labels: Vec<String>,
    /// The line of a text file.
    pub line: Option<usize>,
}

impl<'a> Row<'a> {
    pub fn new(values: &'a mut [f32]) -> Self {
        Self { values, digits: &[], labels: Vec::new(), line: None }
    }
}

pub type Visitor<'a> = dyn FnMut(Row) -> Result<()> + 'a;

pub trait Source {
    fn head(&self) -> Head;

    /// Gives each row in turn, and then says what else there was.
    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>>;

    /// What the file has where a row has this value.
    fn label(&self, value: f32) -> String {
        (value + 0.0).to_string()
    }
}

impl Head {
    pub fn is_label(&self, column: usize) -> bool {
        column < self.labels || self.identifier == Some(column)
    }

    pub fn label_columns(&self) -> Vec<usize> {
        (0..self.width).filter(|&column| self.is_label(column)).collect()
    }

    pub fn value_columns(&self) -> Vec<usize> {
        (0..self.width).filter(|&column| !self.is_label(column)).collect()
    }

    /// A column as messages call it.
    pub fn column(&self, column: usize) -> String {
        match self.names.as_ref().map(|names| &names[column]).filter(|name| !name.is_empty()) {
            Some(name) => format!("column {} ({name:?})", column + 1),
            None => format!("column {}", column + 1),
        }
    }

    /// A cell as messages call it, where rows count from zero.
    pub fn place(&self, row: usize, line: Option<usize>, column: usize) -> String {
        let line = line.filter(|&line| line != row + 1).map(|line| format!(" (line {line})"));
        format!("row {}{}, {}", row + 1, line.unwrap_or_default(), self.column(column))
    }
}

/// A built-in set, when options apply to it.
impl Source for Dataset {
    fn head(&self) -> Head {
        let (width, image_shape) = (self.columns(), self.image_shape());
        Head { width, image_shape, is_built_in: true, rows: Some(self.rows()), ..Head::default() }
    }

    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>> {
        for row in 0..self.rows() {
            let values = self.matrix.row(row);
            visitor(Row::new(&mut Vec::from_iter(columns.iter().map(|&column| values[column]))))?;
        }
        Ok(Vec::new())
    }
}
