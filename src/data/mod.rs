//! Data sets: where they come from, and what is computed from them.

mod builtin;
mod cells;
mod finder;
mod generated;
mod moments;
mod read;
mod schema;
mod tensors;
mod weighting;

use std::path::Path;
use std::sync::Arc;

pub(crate) use moments::Covariance;
pub use read::{Loaded, Reading};
pub(crate) use read::{Template, parse_level};
pub use schema::{Coding, Schema};

use crate::error::{Error, Result};
use crate::kernel::{BitMatrix, Distribution, Isa, Matrix, ROW_STEP};
use crate::rng::{Key, Purpose};
use crate::settings;
use crate::unit::Units;

/// One or more rows whose cells are all off or on, all states of their column, or all measurements.
/// Samples from a model are one too.
///
/// A cell may be missing, and a row may have labels and a weight. Two-valued data may also hold the
/// probability that each cell is on, from which training draws afresh in every epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// A value for each unit, as in the next two, so a categorical column has one for each state. It
    /// is zero where a cell is missing. Where there are probabilities, it is one fixed draw from them.
    pub(crate) matrix: Matrix,
    pub(crate) missing: Option<BitMatrix>,
    pub(crate) probabilities: Option<Vec<f32>>,
    /// Measurements as a table had them, so that writing them out again loses nothing.
    pub(crate) digits: Option<Vec<f64>>,
    pub(crate) weights: Option<Vec<f32>>,
    /// Whether those count observations.
    pub(crate) has_counts: bool,
    pub(crate) labels: Option<Labels>,
    pub(crate) schema: Schema,
    /// Whether the rows are all that there are, and not a sample.
    pub(crate) is_exhaustive: bool,
}

/// The text columns that come before the values.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Labels {
    pub headings: Vec<String>,
    /// Each row's in turn.
    pub cells: Vec<String>,
}

impl Dataset {
    /// Reads a file or a built-in set with the default [`Reading`], which has the formats.
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged or too large, or it leaves doubt about what its values are.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        Ok(Reading::default().read(source)?.data)
    }

    /// A data set from row-major `values`.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the values fill one or more whole rows.
    pub fn new(values: &[bool], columns: usize) -> Result<Self> {
        Ok(Self::from_bits(pack(values, columns)?))
    }

    /// A data set from the row-major probabilities that each cell is on.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the values are from 0 to 1 and fill one or more whole rows.
    pub fn from_probabilities(probabilities: Vec<f32>, columns: usize) -> Result<Self> {
        check_rows(probabilities.len(), columns)?;
        if let Some(value) = probabilities.iter().find(|value| !(0.0..=1.0).contains(*value)) {
            return Err(Error::Shape(format!("{value} is not a probability")));
        }
        let mut bits = BitMatrix::new(columns);
        for (block, rows) in (0..).zip(probabilities.chunks(ROW_STEP * columns)) {
            draw(&mut bits, rows, Key::new(0).of(Purpose::Data).at(block));
        }
        Ok(Self { probabilities: Some(probabilities), ..Self::from_bits(bits) })
    }

    pub(crate) fn from_bits(bits: BitMatrix) -> Self {
        Self::from_matrix(Matrix::Bits(bits), Schema::default())
    }

    pub(crate) fn from_matrix(matrix: Matrix, schema: Schema) -> Self {
        Self {
            matrix,
            missing: None,
            probabilities: None,
            digits: None,
            weights: None,
            has_counts: false,
            labels: None,
            schema,
            is_exhaustive: false,
        }
    }

    /// The same rows, as images of this height and width.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the images have a pixel for each column.
    pub fn with_image_shape(mut self, shape: [usize; 2]) -> Result<Self> {
        self.schema.image_shape = Some(shape);
        self.schema.check(self.columns()).map(|()| self)
    }

    /// The same rows, with a name for each column.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] if there are too few or too many.
    pub fn with_names(
        mut self,
        names: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<Self> {
        self.schema.names = Some(Arc::from_iter(names.into_iter().map(Into::into)));
        self.schema.check(self.columns()).map(|()| self)
    }

    /// The same rows without the cells that the row-major `mask` marks. What those held is forgotten.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the mask has a value for each cell.
    pub fn with_missing(mut self, mask: &[bool]) -> Result<Self> {
        if mask.len() != self.rows() * self.columns() {
            return Err(Error::Shape(format!(
                "a mask of {} values does not fit the data",
                mask.len()
            )));
        }
        let (columns, mut missing) = (self.columns(), self.missing.take());
        for cell in (0..mask.len()).filter(|&cell| mask[cell]) {
            let (row, width) = (cell / columns, self.width());
            for unit in self.schema.units_of(cell % columns) {
                missing
                    .get_or_insert_with(|| BitMatrix::zeros(self.rows(), width))
                    .set(row, unit, true);
                self.matrix.set(row, unit, 0.0);
                self.probabilities.iter_mut().for_each(|all| all[row * width + unit] = 0.0);
                self.digits.iter_mut().for_each(|all| all[row * width + unit] = 0.0);
            }
        }
        Ok(Self { missing, ..self })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.matrix.rows()
    }

    /// The number of values in a row.
    pub fn columns(&self) -> usize {
        self.schema.columns(self.width())
    }

    /// The number of units that a row takes.
    pub(crate) fn width(&self) -> usize {
        self.matrix.columns()
    }

    /// The units that take this data. Where they are binary, spins take it too.
    pub fn units(&self) -> Units {
        match (&self.matrix, &self.schema.states) {
            (Matrix::Reals(_), _) => Units::Gaussian,
            (_, Some(_)) => Units::Categorical,
            _ => Units::Binary,
        }
    }

    pub(crate) fn check_units(&self, units: Units) -> Result<()> {
        if self.units() != units.of_data() {
            let [own, wanted] = [self.units(), units].map(settings::name);
            return Err(Error::Shape(format!(
                "the data was read for {own} units, and the model has {wanted} ones"
            )));
        }
        Ok(())
    }

    /// The columns' names, the coding and the image shape.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The height and width, if rows are images.
    pub fn image_shape(&self) -> Option<[usize; 2]> {
        self.schema.image_shape
    }

    /// The number of cells that are missing.
    pub fn missing_cells(&self) -> usize {
        match (&self.missing, &self.schema.states) {
            (Some(_), Some(_)) => self.cells().flatten().filter(Option::is_none).count(),
            (missing, _) => missing.as_ref().map_or(0, BitMatrix::count),
        }
    }

    /// At most `count` rows, and at least one, evenly spaced among those that have any weight.
    pub fn thinned(&self, count: usize) -> Self {
        let rows = Vec::from_iter(self.counted_rows());
        let count = count.clamp(1, rows.len());
        self.select(&Vec::from_iter((0..count).map(|index| rows[index * rows.len() / count])))
    }

    /// One or more of the rows, in this order.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        fn pick<T: Clone>(values: &[T], width: usize, rows: &[usize]) -> Vec<T> {
            Vec::from_iter(rows.iter().map(|row| &values[row * width..][..width])).concat()
        }
        let select = |bits: &BitMatrix| bits.select(rows.iter().copied());
        Self {
            matrix: self.matrix.select(rows.iter().copied()),
            missing: self.missing.as_ref().map(select).filter(|missing| missing.count() > 0),
            probabilities: self.probabilities.as_ref().map(|all| pick(all, self.width(), rows)),
            digits: self.digits.as_ref().map(|all| pick(all, self.width(), rows)),
            weights: self.weights.as_ref().map(|all| pick(all, 1, rows)),
            has_counts: self.has_counts,
            labels: self.labels.as_ref().map(|Labels { headings, cells }| Labels {
                headings: headings.clone(),
                cells: pick(cells, headings.len(), rows),
            }),
            schema: self.schema.clone(),
            is_exhaustive: false,
        }
    }

    pub(crate) fn is_complete(&self, row: usize) -> bool {
        self.missing.as_ref().is_none_or(|missing| missing.row(row).iter().all(|&word| word == 0))
    }

    /// Refuses missing cells, in a sentence about what needs whole rows.
    pub(crate) fn check_complete(&self, what: &str) -> Result<()> {
        match self.missing_cells() {
            0 => Ok(()),
            cells => Err(Error::Shape(format!(
                "{what} complete rows, and the data has {cells} missing cells; `impute --draw` fills them"
            ))),
        }
    }

    /// The rows that have no missing cell, if any of them has weight.
    pub fn complete(&self) -> Option<Self> {
        let rows = Vec::from_iter((0..self.rows()).filter(|&row| self.is_complete(row)));
        rows.iter().any(|&row| self.weight(row) > 0.0).then(|| self.select(&rows))
    }

    /// The rows, the columns and a checksum, by which a resumed run knows its data.
    pub(crate) fn fingerprint(&self) -> [u64; 3] {
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(self.matrix.bytes(0..self.rows()));
        self.missing.iter().for_each(|bits| checksum.update(bytemuck::cast_slice(bits.words())));
        for values in self.probabilities.iter().chain(&self.weights) {
            checksum.update(bytemuck::cast_slice(values));
        }
        [self.rows() as u64, self.columns() as u64, checksum.finalize().into()]
    }
}

fn check_rows(values: usize, columns: usize) -> Result<()> {
    if values == 0 || !values.is_multiple_of(columns) {
        return Err(Error::Shape(format!("{values} values do not make whole rows of {columns}")));
    }
    Ok(())
}

fn pack(values: &[bool], columns: usize) -> Result<BitMatrix> {
    check_rows(values.len(), columns)?;
    let mut bits = BitMatrix::new(columns);
    values.chunks(columns).for_each(|row| bits.push(row, |&on| on));
    Ok(bits)
}

/// Adds rows whose cells are on with these probabilities.
fn draw(bits: &mut BitMatrix, probabilities: &[f32], key: Key) {
    let shape = [probabilities.len() / bits.columns(), bits.columns()];
    let mut gaps = Distribution::Uniform.draw(Isa::new(), key, shape).into_raw_vec_and_offset().0;
    gaps.iter_mut().zip(probabilities).for_each(|(uniform, on)| *uniform -= on);
    gaps.chunks(shape[1]).for_each(|row| bits.push(row, |&gap| gap < 0.0));
}
