//! Data sets made from their cells, and taken apart into them.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use super::{Dataset, Schema, check_rows};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::{BitMatrix, Matrix};
use crate::memory;
use crate::text::listed;
use crate::unit::{Categories, Units};

/// Past this, a square would not fit in a float.
pub(super) const LARGEST_MEASUREMENT: f32 = 1e18;

impl Dataset {
    /// Data for Gaussian units, from row-major `values`. NaN is a missing cell.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the values are within ±10¹⁸ and fill one or more whole rows.
    pub fn from_measurements(mut values: Vec<f32>, columns: usize) -> Result<Self> {
        check_rows(values.len(), columns)?;
        let (mut missing, mut range) = (BitMatrix::new(columns), [f32::MAX, f32::MIN]);
        for row in values.chunks_mut(columns) {
            missing.push(row, |value| value.is_nan());
            for value in row {
                range = [range[0].min(*value), range[1].max(*value)];
                *value = if value.is_nan() { 0.0 } else { *value };
            }
        }
        let range = Some(range).filter(|[low, high]| low <= high);
        if let Some(value) = range.iter().flatten().find(|value| value.abs() > LARGEST_MEASUREMENT)
        {
            return Err(Error::Shape(format!(
                "{value:e} is past the limit of 1e18 on a measurement"
            )));
        }
        Ok(Self {
            missing: Some(missing).filter(|missing| missing.count() > 0),
            ..Self::from_matrix(
                Matrix::reals(values, columns),
                Schema { range, ..Schema::default() },
            )
        })
    }

    /// Data for categorical units, from row-major `labels`. Each column's states are the labels in
    /// it, and an empty one is a missing cell.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the labels fill one or more whole rows, with from 1 to 256 in each column.
    pub fn from_labels(labels: &[impl AsRef<str>], columns: usize) -> Result<Self> {
        check_rows(labels.len(), columns)?;
        let states = |column| {
            let found =
                BTreeSet::from_iter(labels[column..].iter().step_by(columns).map(AsRef::as_ref));
            in_order(
                found.into_iter().filter(|label| !label.is_empty()).map(String::from).collect(),
            )
        };
        let states = Categories::try_from(Vec::from_iter((0..columns).map(states)))?;
        let cells = (0..columns)
            .cycle()
            .zip(labels)
            .map(|(column, label)| states.find(column, label.as_ref()));
        Self::from_states(labels.len() / columns, cells, &states)
    }

    /// Categorical data from the number of each cell's state, in row-major order.
    pub(super) fn from_states(
        rows: usize,
        cells: impl Iterator<Item = Option<usize>>,
        states: &Categories,
    ) -> Result<Self> {
        let groups = states.groups();
        check_size("the data, with a unit for each state,", &[rows, groups.units()], DATA_LIMIT)?;
        memory::check("the data", (rows * groups.units().div_ceil(64)) as u128 * 16)?;
        let (mut bits, mut missing) = (BitMatrix::zeros(rows, groups.units()), None);
        let places = (0..rows).flat_map(|row| groups.iter().map(move |units| (row, units)));
        for ((row, units), state) in places.zip(cells) {
            match state {
                Some(state) => bits.set(row, units.start + state, true),
                None => {
                    let missing =
                        missing.get_or_insert_with(|| BitMatrix::zeros(rows, groups.units()));
                    units.for_each(|unit| missing.set(row, unit, true));
                }
            }
        }
        let schema = Schema { states: Some(states.clone()), ..Schema::default() };
        Ok(Self { missing, ..Self::from_matrix(Matrix::Bits(bits), schema) })
    }

    /// One row for a model with this schema and these units, with NaN for a missing cell.
    pub(crate) fn from_cells(cells: Vec<f32>, schema: &Schema, units: Units) -> Result<Self> {
        let columns = cells.len();
        let count =
            |column: usize| if schema.states.is_some() { schema.units_of(column).len() } else { 2 };
        let is_state = |column: usize| {
            cells[column].is_nan() || (0..count(column)).any(|state| state as f32 == cells[column])
        };
        if units == Units::Gaussian {
            return Self::from_measurements(cells, columns);
        } else if let Some(column) = (0..columns).find(|&column| !is_state(column)) {
            return Err(Error::Shape(format!(
                "column {} has no state {}",
                column + 1,
                cells[column]
            )));
        }
        let states = cells.iter().map(|cell| (!cell.is_nan()).then_some(*cell as usize));
        match &schema.states {
            Some(categories) => Self::from_states(1, states, categories),
            None => {
                Self::new(&Vec::from_iter(states.clone().map(|state| state == Some(1))), columns)?
                    .with_missing(&Vec::from_iter(states.map(|state| state.is_none())))
            }
        }
    }

    /// The same rows, with each categorical column's states numbered as they are in `wanted`.
    pub(crate) fn with_states(&self, wanted: Option<&Categories>) -> Result<Cow<'_, Self>> {
        let Some((own, wanted)) =
            self.schema.states.as_ref().zip(wanted).filter(|(own, wanted)| own != wanted)
        else {
            return Ok(Cow::Borrowed(self));
        };
        let renumbered = |(column, labels): (usize, &Vec<String>)| {
            Vec::from_iter(labels.iter().map(|label| wanted.find(column, label)))
        };
        let (numbers, mut stranger) =
            (Vec::from_iter(own.labels().iter().enumerate().map(renumbered)), None);
        let places =
            (0..self.rows()).flat_map(|row| (0..self.columns()).map(move |column| (row, column)));
        let cells = places.zip(self.cells().flatten()).map(|((row, column), state)| {
            let state = state? as usize;
            numbers[column][state].or_else(|| {
                stranger.get_or_insert((row, column, state));
                None
            })
        });
        let Self { matrix, missing, .. } = Self::from_states(self.rows(), cells, wanted)?;
        if let Some((row, column, state)) = stranger {
            let name = self.schema.names.as_ref().map(|names| format!(" ({:?})", names[column]));
            return Err(Error::Shape(format!(
                "row {}, column {}{} holds {:?}, which is not one of the states that were trained on: {}. Empty the cell, or train with --states",
                row + 1,
                column + 1,
                name.unwrap_or_default(),
                own.labels()[column][state],
                listed(&wanted.labels()[column])
            )));
        }
        let schema = Schema { states: Some(wanted.clone()), ..self.schema.clone() };
        Ok(Cow::Owned(Self { matrix, missing, probabilities: None, schema, ..self.clone() }))
    }

    /// Categorical data as two-valued data, with a column such as `colour=red` for each state. It
    /// keeps the probabilities of [imputed](crate::Rbm::impute) states. Other data stays as it is.
    pub fn one_hot(self) -> Self {
        let Some(states) = &self.schema.states else { return self };
        let name = |column: usize| {
            self.schema
                .names
                .as_ref()
                .map_or((column + 1).to_string(), |names| names[column].clone())
        };
        let names = states.labels().iter().enumerate().flat_map(|(column, labels)| {
            labels.iter().map(move |label| format!("{}={label}", name(column)))
        });
        Self { schema: Schema { names: Some(names.collect()), ..Schema::default() }, ..self }
    }

    /// For each row in turn, whether each of its [units](Self::to_tensor) is above zero. A missing cell
    /// is off, and a probability gives one fixed draw.
    pub fn iter(&self) -> impl Iterator<Item = impl Iterator<Item = bool>> {
        (0..self.rows()).map(|row| self.matrix.row(row).into_iter().map(|unit| unit > 0.0))
    }

    /// For each row in turn, each cell's probability of being on, the number of its
    /// [state](Schema::states), or its measurement. A missing cell is `None`.
    pub fn cells(&self) -> impl Iterator<Item = impl Iterator<Item = Option<f32>>> {
        (0..self.rows()).map(|row| {
            let cells = match &self.schema.states {
                Some(states) => {
                    let units = self.matrix.row(row);
                    let state = |own: Range<usize>| units[own].iter().position(|&on| on > 0.0);
                    let number = |own| state(own).map_or(f32::NAN, |state| state as f32);
                    states.groups().iter().map(number).collect()
                }
                None => self.units_in(row),
            };
            cells.into_iter().map(|cell| (!cell.is_nan()).then_some(cell))
        })
    }

    /// A row's units, or their probabilities, with NaN for those that are missing.
    pub(super) fn units_in(&self, row: usize) -> Vec<f32> {
        let mut units = match &self.probabilities {
            Some(all) => all[row * self.width()..][..self.width()].to_vec(),
            None => self.matrix.row(row),
        };
        for unit in self.missing.iter().flat_map(|missing| missing.set_in(row)) {
            units[unit] = f32::NAN;
        }
        units
    }
}

/// Labels sorted as numbers where they are numbers, so that no order of rows changes a state's number.
pub(super) fn in_order(mut labels: Vec<String>) -> Vec<String> {
    let number = |label: &String| label.parse().unwrap_or(f64::INFINITY);
    labels.sort_by(|a, b| number(a).total_cmp(&number(b)).then(a.cmp(b)));
    labels
}
