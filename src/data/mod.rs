//! Data sets: where they come from, and what is computed from them.

mod builtin;
mod generated;
mod idx;
mod moments;

use std::path::Path;

use burn::prelude::{Backend, Tensor};

use crate::backend::States;
use crate::error::{Error, Result};
use crate::kernel::BitMatrix;
use crate::unit::Units;

/// One or more rows of off-or-on values, held as bits. Samples from a model are one too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dataset {
    pub(crate) bits: BitMatrix,
    pub(crate) image_shape: Option<[usize; 2]>,
}

impl Dataset {
    /// The built-in set of this name, or else the IDX file at this path, which may be gzipped.
    /// Values above the middle of the file's range are on.
    ///
    /// The names are `mnist`, `mnist-test`, `bs3` and other sizes of
    /// [bars and stripes](Self::bars_and_stripes), and `ls4` and other sizes of the
    /// [labelled shifter](Self::labelled_shifter).
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged, too large, or not a table or a set of images.
    pub fn load(source: impl AsRef<Path>) -> Result<Self> {
        let source = source.as_ref();
        if let Some(data) = source.to_str().and_then(builtin::load) {
            return data;
        }
        if let Ok(false) = source.try_exists() {
            let names = builtin::NAMES;
            return Err(Error::format(
                source,
                format!("no such file, and not a built-in data set ({names})"),
            ));
        }
        idx::read(source)
    }

    /// A data set from row-major `values`.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the values fill one or more whole rows.
    pub fn new(values: &[bool], columns: usize) -> Result<Self> {
        if values.is_empty() || !values.len().is_multiple_of(columns) {
            return Err(Error::Shape(format!(
                "{} values do not make whole rows of {columns}",
                values.len()
            )));
        }
        let mut bits = BitMatrix::new(columns);
        values.chunks(columns).for_each(|row| bits.push(row, |&on| on));
        Ok(Self { bits, image_shape: None })
    }

    /// The same rows, as images of this height and width.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the images have a pixel for each column.
    pub fn with_image_shape(self, [height, width]: [usize; 2]) -> Result<Self> {
        if height.checked_mul(width) != Some(self.columns()) {
            return Err(Error::Shape(format!(
                "images of {height} × {width} do not fit {} columns",
                self.columns()
            )));
        }
        Ok(Self { image_shape: Some([height, width]), ..self })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.bits.rows()
    }

    /// The number of values in a row.
    pub fn columns(&self) -> usize {
        self.bits.columns()
    }

    /// The height and width, if rows are images.
    pub fn image_shape(&self) -> Option<[usize; 2]> {
        self.image_shape
    }

    /// Each row's values in turn.
    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = bool>> {
        (0..self.rows())
            .map(move |row| (0..self.columns()).map(move |column| self.bits.get(row, column)))
    }

    /// At most `count` rows, and at least one, evenly spaced.
    pub fn thinned(&self, count: usize) -> Self {
        let count = count.clamp(1, self.rows());
        let bits = self.bits.select((0..count).map(|index| index * self.rows() / count));
        Self { bits, image_shape: self.image_shape }
    }

    /// The rows as states of these units, `[rows, columns]`.
    pub fn to_tensor<B: Backend>(&self, units: Units, device: &B::Device) -> Tensor<B, 2> {
        self.states(0..self.rows(), 1, units, device).to_values(units.levels()).squeeze_dim(0)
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

    /// A checksum of the rows in order, by which a resumed run knows its data.
    pub(crate) fn fingerprint(&self) -> [u64; 3] {
        let checksum = crc32fast::hash(bytemuck::cast_slice(self.bits.words()));
        [self.rows() as u64, self.columns() as u64, checksum.into()]
    }

    /// The built-in set that is held out from the built-in set of this name.
    pub fn test_set_of(name: &str) -> Option<&'static str> {
        (name == "mnist").then_some("mnist-test")
    }
}
