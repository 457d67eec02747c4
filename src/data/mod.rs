//! Data sets: where they come from, and what is computed from them.

mod builtin;
mod finder;
mod generated;
mod moments;
mod read;
mod schema;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use burn::prelude::{Backend, Tensor};
pub use read::{Loaded, Reading};
pub(crate) use read::{Template, parse_level};
pub use schema::{Coding, Schema};
pub(crate) use schema::{counted, is_formula, listed};

use crate::backend::{States, upload};
use crate::error::{Error, Result};
use crate::kernel::{BitMatrix, Distribution, Isa, ROW_STEP};
use crate::rng::{Key, Purpose};
use crate::unit::Units;

/// One or more rows of off-or-on values, held as bits. Samples from a model are one too.
///
/// A cell may be missing, and a row may have labels and a weight. A data set may also hold the
/// probability that each cell is on, from which training draws afresh in every epoch.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// Off where a cell is missing. Where there are probabilities, one fixed draw from them.
    pub(crate) bits: BitMatrix,
    pub(crate) missing: Option<BitMatrix>,
    pub(crate) probabilities: Option<Vec<f32>>,
    pub(crate) weights: Option<Vec<f32>>,
    pub(crate) labels: Option<Labels>,
    pub(crate) schema: Schema,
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
    /// If the file is missing, damaged or too large, or its values are not two.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        Ok(Reading::default().read(source)?.data)
    }

    /// A data set from row-major `values`.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the values fill one or more whole rows.
    pub fn new(values: &[bool], columns: usize) -> Result<Self> {
        Ok(Self::from_bits(pack(values, columns)?, Schema::default()))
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
        let bits = draw(&probabilities, columns, Key::new(0).of(Purpose::Data));
        Ok(Self { probabilities: Some(probabilities), ..Self::from_bits(bits, Schema::default()) })
    }

    pub(crate) fn from_bits(bits: BitMatrix, schema: Schema) -> Self {
        Self { bits, missing: None, probabilities: None, weights: None, labels: None, schema }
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

    /// The same rows, each counting in proportion to its weight.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless there is one for each row, none is negative and some are positive.
    pub fn with_weights(self, weights: Vec<f32>) -> Result<Self> {
        let refuse = |problem| Err(Error::Shape(problem));
        if weights.len() != self.rows() {
            return refuse(format!("{} weights do not fit {} rows", weights.len(), self.rows()));
        } else if let Some(row) =
            weights.iter().position(|weight| !(0.0..f32::MAX).contains(weight))
        {
            return refuse(format!("row {} has weight {}, not 0 or more", row + 1, weights[row]));
        } else if weights.iter().all(|&weight| weight == 0.0) {
            return refuse("every row has weight 0".into());
        }
        Ok(Self { weights: Some(weights), ..self })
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
        let mask_bits = pack(mask, self.columns())?;
        self.bits = self.bits.combine(&mask_bits, |on, hidden| on & !hidden);
        for (probability, _) in
            self.probabilities.iter_mut().flatten().zip(mask).filter(|cell| *cell.1)
        {
            *probability = 0.0;
        }
        let missing = self.missing.take().map(|old| old.combine(&mask_bits, |old, new| old | new));
        self.missing = Some(missing.unwrap_or(mask_bits)).filter(|missing| missing.count() > 0);
        Ok(self)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.bits.rows()
    }

    /// The number of values in a row.
    pub fn columns(&self) -> usize {
        self.bits.columns()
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
        self.missing.as_ref().map_or(0, BitMatrix::count)
    }

    /// Each row's values in turn. A missing cell is off, and a probability gives one fixed draw.
    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = bool>> {
        (0..self.rows())
            .map(move |row| (0..self.columns()).map(move |column| self.bits.get(row, column)))
    }

    /// For each row in turn, the probability that each cell is on, or `None` where it is missing.
    pub fn cells(&self) -> impl Iterator<Item = impl Iterator<Item = Option<f32>>> {
        (0..self.rows())
            .map(move |row| (0..self.columns()).map(move |column| self.cell(row, column)))
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> Option<f32> {
        match (&self.missing, &self.probabilities) {
            (Some(missing), _) if missing.get(row, column) => None,
            (_, Some(probabilities)) => Some(probabilities[row * self.columns() + column]),
            _ => Some(self.bits.get(row, column).into()),
        }
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row].into())
    }

    /// At most `count` rows, and at least one, evenly spaced.
    pub fn thinned(&self, count: usize) -> Self {
        let count = count.clamp(1, self.rows());
        self.select(&Vec::from_iter((0..count).map(|index| index * self.rows() / count)))
    }

    /// One or more of the rows, in this order.
    pub(crate) fn select(&self, rows: &[usize]) -> Self {
        fn pick<T: Clone>(values: &[T], width: usize, rows: &[usize]) -> Vec<T> {
            Vec::from_iter(rows.iter().map(|row| &values[row * width..][..width])).concat()
        }
        let select = |bits: &BitMatrix| bits.select(rows.iter().copied());
        Self {
            bits: select(&self.bits),
            missing: self.missing.as_ref().map(select).filter(|missing| missing.count() > 0),
            probabilities: self.probabilities.as_ref().map(|all| pick(all, self.columns(), rows)),
            weights: self.weights.as_ref().map(|all| pick(all, 1, rows)),
            labels: self.labels.as_ref().map(|Labels { headings, cells }| Labels {
                headings: headings.clone(),
                cells: pick(cells, headings.len(), rows),
            }),
            schema: self.schema.clone(),
        }
    }

    pub(crate) fn is_complete(&self, row: usize) -> bool {
        self.missing.as_ref().is_none_or(|missing| missing.row(row).iter().all(|&word| word == 0))
    }

    /// The rows that have no missing cell, if any of them has weight.
    pub fn complete(&self) -> Option<Self> {
        let rows = Vec::from_iter((0..self.rows()).filter(|&row| self.is_complete(row)));
        rows.iter().any(|&row| self.weight(row) > 0.0).then(|| self.select(&rows))
    }

    /// The first place, and the share of the weight, of each distinct row.
    pub(crate) fn distinct(&self) -> Vec<(usize, f64)> {
        let (mut found, total) =
            (HashMap::new(), (0..self.rows()).map(|row| self.weight(row)).sum::<f64>());
        for row in (0..self.rows()).filter(|&row| self.weight(row) > 0.0) {
            let missing = self.missing.as_ref().map(|missing| missing.row(row));
            found.entry((self.bits.row(row), missing)).or_insert((row, 0.0)).1 += self.weight(row);
        }
        let mut distinct =
            Vec::from_iter(found.into_values().map(|(row, weight)| (row, weight / total)));
        distinct.sort_unstable_by_key(|&(row, _)| row);
        distinct
    }

    /// The number of different rows.
    pub fn distinct_rows(&self) -> usize {
        self.distinct().len()
    }

    /// The rows as states of these units, `[rows, columns]`. Probabilities give means.
    pub fn to_tensor<B: Backend>(&self, units: Units, device: &B::Device) -> Tensor<B, 2> {
        self.means(0..self.rows(), units, device).to_values(units.levels()).squeeze_dim(0)
    }

    /// Some rows as states, which are between the two levels where the data has probabilities.
    pub(crate) fn means<B: Backend>(
        &self,
        rows: std::ops::Range<usize>,
        units: Units,
        device: &B::Device,
    ) -> States<B> {
        let Some(all) = &self.probabilities else { return self.states(rows, 1, units, device) };
        let part = &all[rows.start * self.columns()..rows.end * self.columns()];
        let means = part.iter().map(|&on| units.mean(on.into())).collect();
        States::Values(upload(means, [1, rows.len(), self.columns()], device))
    }

    /// The chosen rows as states, divided equally among the repeats.
    pub(crate) fn states<B: Backend>(
        &self,
        rows: impl IntoIterator<Item = usize>,
        repeats: usize,
        units: Units,
        device: &B::Device,
    ) -> States<B> {
        States::from_bits(self.bits.select(rows), repeats, units.levels(), device)
    }

    /// The chosen rows, drawn afresh if the data has probabilities.
    pub(crate) fn drawn(&self, rows: &[usize], key: Key) -> BitMatrix {
        let (Some(all), columns) = (&self.probabilities, self.columns()) else {
            return self.bits.select(rows.iter().copied());
        };
        draw(
            &Vec::from_iter(rows.iter().map(|row| &all[row * columns..][..columns])).concat(),
            columns,
            key,
        )
    }

    /// The rows, the columns and a checksum, by which a resumed run knows its data.
    pub(crate) fn fingerprint(&self) -> [u64; 3] {
        let mut checksum = crc32fast::Hasher::new();
        for bits in [&self.bits].into_iter().chain(&self.missing) {
            checksum.update(bytemuck::cast_slice(bits.words()));
        }
        for values in self.probabilities.iter().chain(&self.weights) {
            checksum.update(bytemuck::cast_slice(values));
        }
        [self.rows() as u64, self.columns() as u64, checksum.finalize().into()]
    }

    /// The built-in set that is held out from the built-in set of this name.
    pub fn test_set_of(name: &str) -> Option<&'static str> {
        (name == "mnist").then_some("mnist-test")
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

fn draw(probabilities: &[f32], columns: usize, key: Key) -> BitMatrix {
    let mut bits = BitMatrix::new(columns);
    for (block, probabilities) in (0..).zip(probabilities.chunks(ROW_STEP * columns)) {
        let shape = [probabilities.len() / columns, columns];
        let mut gaps = Distribution::Uniform
            .draw(Isa::new(), key.at(block), shape)
            .into_raw_vec_and_offset()
            .0;
        gaps.iter_mut().zip(probabilities).for_each(|(uniform, on)| *uniform -= on);
        gaps.chunks(columns).for_each(|row| bits.push(row, |&gap| gap < 0.0));
    }
    bits
}
