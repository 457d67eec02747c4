//! A pass over the chosen columns of a source, whatever its values mean.

use std::iter::repeat;
use std::path::Path;

use super::columns::Choice;
use super::source::Source;
use crate::data::{Dataset, Labels};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::memory;
use crate::text::counted;
use crate::unit::Scale;

pub struct Table<'a> {
    pub path: &'a Path,
    pub source: &'a dyn Source,
    pub choice: &'a Choice,
    pub mask: Option<&'a Dataset>,
}

/// A cell that a message may name, where `index` counts the chosen columns.
#[derive(Clone, Copy)]
pub struct Place {
    pub row: usize,
    pub line: Option<usize>,
    pub index: usize,
}

/// What a pass finds beside the values.
pub struct Rest {
    pub rows: usize,
    pub labels: Option<Labels>,
    pub weights: Vec<f32>,
    pub digits: Vec<f64>,
    pub set_aside: Vec<String>,
}

/// The values of a pass, what else it found, and how they were taken.
pub type Found = (Dataset, Rest, String);

impl Table<'_> {
    /// Gives each row's values, with masked ones missing, and its first cell's place.
    pub fn scan(&self, mut take: impl FnMut(&[f32], Place) -> Result<()>) -> Result<Rest> {
        let (Choice { columns, weight, .. }, what) = (self.choice, self.what());
        let (mut rows, mut labels, mut weights, mut digits) =
            (0, Vec::new(), Vec::new(), Vec::new());
        let wanted = [columns, weight.as_slice()].concat();
        let set_aside = self.source.visit(&wanted, &mut |row| {
            check_size(&what, &[rows + 1, columns.len()], DATA_LIMIT)?;
            let (values, weight) = row.values.split_at_mut(columns.len());
            if let Some(mask) = self.mask {
                for (column, value) in values.iter_mut().enumerate() {
                    *value = if mask.matrix.get(rows % mask.rows(), column) > 0.0 {
                        f32::NAN
                    } else {
                        *value
                    };
                }
            }
            take(values, Place { row: rows, line: row.line, index: 0 })?;
            memory::reserve(&what, &mut labels, row.labels.len())?;
            labels.extend(row.labels);
            memory::reserve(&what, &mut digits, row.digits.len())?;
            let known = |(&digits, value): (&f64, &f32)| if value.is_nan() { 0.0 } else { digits };
            digits.extend(row.digits.iter().zip(&*values).map(known));
            weights.extend(
                weight.iter().map(|&weight| self.source.label(weight).parse().unwrap_or(f32::NAN)),
            );
            rows += 1;
            Ok(())
        })?;
        if let Some(masks) =
            self.mask.map(Dataset::rows).filter(|&masks| masks != 1 && masks != rows)
        {
            return Err(
                self.refuse(format!("it has {}, but the mask has {masks}", counted(rows, "row")))
            );
        } else if rows == 0 {
            return Err(self.refuse("it has no rows of values"));
        }
        let head = self.source.head();
        let heading =
            |column: usize| head.names.as_ref().map_or_default(|names| names[column].clone());
        let headings = head.label_columns().into_iter().map(heading).chain(repeat(String::new()));
        let headings = headings.take(labels.len() / rows).collect();
        let labels = (!labels.is_empty()).then_some(Labels { headings, cells: labels });
        Ok(Rest { rows, labels, weights, digits, set_aside })
    }

    /// Every value, in row-major order.
    pub fn all_values(&self) -> Result<(Vec<f32>, Rest)> {
        let (what, mut all) = (self.what(), Vec::new());
        memory::reserve(
            &what,
            &mut all,
            self.source.head().rows.unwrap_or(0) * self.choice.columns.len(),
        )?;
        let rest = self.scan(|values, first| {
            self.check_finite(values, first)?;
            memory::reserve(&what, &mut all, values.len())?;
            all.extend_from_slice(values);
            Ok(())
        })?;
        Ok((all, rest))
    }

    pub fn check_finite(&self, values: &[f32], first: Place) -> Result<()> {
        match values.iter().position(|value| value.is_infinite()) {
            Some(index) => {
                Err(self.refuse(format!("{} is infinite", self.place(Place { index, ..first }))))
            }
            None => Ok(()),
        }
    }

    /// Refuses data whose variation was lost in reading it: to empty cells, or past the last digit.
    pub fn check_varies(&self, data: &Dataset) -> Result<()> {
        /// The fewest different floats that a column's range must hold.
        const STEPS: f32 = 64.0;
        let mut firsts = vec![None; data.columns()];
        let is_as_before = |(cell, first): (Option<f32>, &mut Option<f32>)| {
            cell.is_none_or(|cell| *first.get_or_insert(cell) == cell)
        };
        let mut is_constant = || data.cells().all(|row| row.zip(&mut firsts).all(is_as_before));
        if data.missing.is_some() && data.rows() > 3 && is_constant() {
            return Err(self.refuse(
                "no column varies, apart from its missing cells. If an empty cell means absent, give --blank 0",
            ));
        }
        let Some(Scale { centre, spread }) = data.matrix.values().map(|_| data.scale()) else {
            return Ok(());
        };
        let is_coarse = |(centre, &spread): (&f32, &f32)| {
            spread > 0.0 && 4.0 * spread < STEPS * f32::EPSILON * centre.abs()
        };
        match centre.iter().zip(&*spread).position(is_coarse) {
            Some(index) => Err(self.refuse(format!(
                "{} varies only in the last of the seven digits that are kept; subtract {} from it, or leave it out with --skip-columns",
                self.source.head().column(self.choice.columns[index]),
                centre[index]
            ))),
            None => Ok(()),
        }
    }

    /// What messages about size call the data.
    pub fn what(&self) -> String {
        format!("{}: data", self.path.display())
    }

    pub fn place(&self, Place { row, line, index }: Place) -> String {
        self.source.head().place(row, line, self.choice.columns[index])
    }

    pub fn refuse(&self, problem: impl ToString) -> Error {
        Error::format(self.path, problem)
    }
}
