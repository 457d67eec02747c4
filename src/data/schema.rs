//! What a data set's columns are called and how its values are written, which a model remembers.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::finder::Finder;
use crate::error::{Error, Result};
use crate::kernel::Levels;
use crate::text::listed;
use crate::unit::{Categories, Scale, Units, Visible};

/// What is known about some data apart from its values. A model keeps that of its training data,
/// writes its output in the same way, and matches later files to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Schema {
    /// A name for each column.
    pub names: Option<Arc<[String]>>,
    /// How the two values were written. Without one, output has the values of the model's units.
    pub coding: Option<Coding>,
    /// The height and width, if rows are images.
    pub image_shape: Option<[usize; 2]>,
    /// The threshold that the user chose for other values, if any.
    pub threshold: Option<f64>,
    /// Whether the user chose to take other values as probabilities.
    pub sampled: bool,
    /// What the user chose to read a table's empty cells as, if they are not missing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blank: Option<String>,
    /// The states of categorical columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub states: Option<Categories>,
    /// How a Gaussian model standardises its data. Without one, it takes values as they are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
    /// The least and the greatest measurement, which pictures show as black and white.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub range: Option<[f32; 2]>,
}

/// How off and on are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each name says it")]
pub enum Coding {
    #[serde(rename = "0/1")]
    #[value(name = "0/1")]
    ZeroOne,
    #[serde(rename = "-1/1")]
    #[value(name = "-1/1")]
    PlusMinus,
    #[serde(rename = "false/true")]
    #[value(name = "false/true")]
    FalseTrue,
    #[serde(rename = "no/yes")]
    #[value(name = "no/yes")]
    NoYes,
}

impl Schema {
    /// The first few names and how many more there are, to show to a user.
    pub fn some_names(&self) -> Option<String> {
        self.names.as_deref().map(listed)
    }

    /// The numbers for off and on in the output of a model with these units.
    pub(crate) fn levels(&self, units: Units) -> Levels {
        match self.coding {
            None => units.levels(),
            Some(Coding::PlusMinus) => Units::Spin.levels(),
            Some(_) => Units::Binary.levels(),
        }
    }

    /// The words for off and on, where they are not numbers.
    pub(crate) fn words(&self) -> Option<[&'static str; 2]> {
        match self.coding? {
            Coding::FalseTrue => Some(["false", "true"]),
            Coding::NoYes => Some(["no", "yes"]),
            Coding::ZeroOne | Coding::PlusMinus => None,
        }
    }

    /// The columns that a user's text names, among this many.
    pub(crate) fn find(&self, text: &str, columns: usize) -> Result<Vec<usize>, String> {
        Finder::new(self.names.as_deref(), columns).all(&[text.into()])
    }

    /// How a model with this schema writes out a user's own rows: as they came, where that is known.
    pub(crate) fn for_rows_of(&self, own: &Self) -> Self {
        Self {
            names: own.names.clone().or_else(|| self.names.clone()),
            coding: own.coding.or(self.coding),
            image_shape: own.image_shape.or(self.image_shape),
            range: self.range.or(own.range),
            ..own.clone()
        }
    }

    /// The columns that this many units stand for.
    pub(crate) fn columns(&self, units: usize) -> usize {
        self.states.as_ref().map_or(units, |states| states.groups().count())
    }

    /// The units of one column.
    pub(crate) fn units_of(&self, column: usize) -> Range<usize> {
        self.states.as_ref().map_or(column..column + 1, |states| states.groups().get(column))
    }

    /// The visible layer of a model with this schema and `width` such units, if they fit each other.
    pub(crate) fn visible(&self, units: Units, width: usize) -> Result<Visible> {
        let refuse = |problem: &str| Err(Error::Shape(problem.into()));
        self.check(self.columns(width))?;
        match (units, &self.states, &self.scale) {
            (Units::Categorical, Some(states), _) if states.groups().units() == width => {
                Ok(Visible::Categorical(states.groups().clone()))
            }
            (Units::Categorical, ..) => {
                refuse("categorical units need the schema's states, with one for each visible unit")
            }
            (_, Some(_), _) => refuse("only categorical units have states"),
            (Units::Gaussian, _, Some(scale)) if !scale.fits(width) => {
                refuse("the scale needs a centre, and a spread of 0 or more, for each visible unit")
            }
            (Units::Gaussian, _, scale) => {
                Ok(Visible::Gaussian(scale.clone().unwrap_or_else(|| Scale::identity(width))))
            }
            _ => Ok(Visible::Two(units)),
        }
    }

    pub(crate) fn check(&self, columns: usize) -> Result<()> {
        match (self.image_shape, &self.names) {
            (Some([height, width]), _) if height.checked_mul(width) != Some(columns) => Err(
                Error::Shape(format!("images of {height} × {width} do not fit {columns} columns")),
            ),
            (_, Some(names)) if names.len() != columns => {
                Err(Error::Shape(format!("{} names do not fit {columns} columns", names.len())))
            }
            _ => Ok(()),
        }
    }
}
