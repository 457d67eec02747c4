//! Rows of states on the host, as bits where they can be.

use std::ops::Range;

use ndarray::{ArcArray2, Array2};

use super::{BitMatrix, Isa, Levels};

#[derive(Clone, Debug, PartialEq)]
pub enum Matrix {
    Bits(BitMatrix),
    /// In row-major order.
    Reals(ArcArray2<f32>),
}

impl Matrix {
    /// Whole rows of values.
    pub fn reals(values: Vec<f32>, columns: usize) -> Self {
        let shape = (values.len() / columns, columns);
        Self::Reals(Array2::from_shape_vec(shape, values).expect("whole rows").into_shared())
    }

    /// The rows of one or more matrices of one kind and width, in turn.
    pub fn concat(parts: &[Self]) -> Self {
        let (words, values) = (
            parts.iter().filter_map(Self::bits).map(BitMatrix::words),
            parts.iter().filter_map(Self::values),
        );
        match &parts[0] {
            Self::Bits(first) => {
                Self::Bits(BitMatrix::from_words(first.columns(), Vec::from_iter(words).concat()))
            }
            Self::Reals(first) => Self::reals(Vec::from_iter(values).concat(), first.ncols()),
        }
    }

    pub fn bits(&self) -> Option<&BitMatrix> {
        if let Self::Bits(bits) = self { Some(bits) } else { None }
    }

    pub fn values(&self) -> Option<&[f32]> {
        if let Self::Reals(values) = self { values.as_slice() } else { None }
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Bits(bits) => bits.rows(),
            Self::Reals(values) => values.nrows(),
        }
    }

    pub fn columns(&self) -> usize {
        match self {
            Self::Bits(bits) => bits.columns(),
            Self::Reals(values) => values.ncols(),
        }
    }

    /// A value, where a bit is 0 or 1.
    pub fn get(&self, row: usize, column: usize) -> f32 {
        match self {
            Self::Bits(bits) => bits.get(row, column).into(),
            Self::Reals(values) => values[[row, column]],
        }
    }

    /// A whole row of those.
    pub fn row(&self, row: usize) -> Vec<f32> {
        match self {
            Self::Bits(bits) => {
                let mut values = vec![0.0; bits.columns()];
                bits.set_in(row).for_each(|column| values[column] = 1.0);
                values
            }
            Self::Reals(values) => values.row(row).to_vec(),
        }
    }

    /// Some rows as they lie in memory, to compare or to hash.
    pub fn bytes(&self, rows: Range<usize>) -> &[u8] {
        let all: &[u8] = match self {
            Self::Bits(bits) => bytemuck::cast_slice(bits.words()),
            Self::Reals(values) => bytemuck::cast_slice(values.as_slice().expect("row-major")),
        };
        let length = all.len() / self.rows();
        &all[rows.start * length..rows.end * length]
    }

    /// The chosen rows, in that order.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        match self {
            Self::Bits(bits) => Self::Bits(bits.select(rows)),
            Self::Reals(values) => {
                let line = |row| values.row(row).to_slice().expect("row-major");
                Self::reals(Vec::from_iter(rows.into_iter().map(line)).concat(), values.ncols())
            }
        }
    }

    pub fn set(&mut self, row: usize, column: usize, value: f32) {
        match self {
            Self::Bits(bits) => bits.set(row, column, value != 0.0),
            Self::Reals(values) => values[[row, column]] = value,
        }
    }

    /// The values in row-major order, with bits at these levels.
    pub fn into_values(self, isa: Isa, levels: Levels) -> Vec<f32> {
        match self {
            Self::Bits(bits) => bits.unpack(isa, levels),
            Self::Reals(values) => values.as_slice().expect("row-major").to_vec(),
        }
    }
}
