//! Categorical (Potts) units: a column is a group of one-hot units, one for each of its states.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::kernel::Groups;

/// The labels of the states that each column can take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<String>>", into = "Vec<Vec<String>>")]
pub struct Categories {
    labels: Arc<[Vec<String>]>,
    groups: Groups,
}

/// Each column needs from 1 to 256 states.
impl TryFrom<Vec<Vec<String>>> for Categories {
    type Error = Error;

    fn try_from(labels: Vec<Vec<String>>) -> Result<Self> {
        match labels.iter().position(|states| !(1..=Groups::LIMIT).contains(&states.len())) {
            Some(column) => Err(Error::Shape(format!(
                "column {} has {} states, and needs from 1 to {}",
                column + 1,
                labels[column].len(),
                Groups::LIMIT
            ))),
            None => {
                Ok(Self { groups: Groups::new(labels.iter().map(Vec::len)), labels: labels.into() })
            }
        }
    }
}

impl From<Categories> for Vec<Vec<String>> {
    fn from(categories: Categories) -> Self {
        categories.labels.to_vec()
    }
}

impl Categories {
    /// Each column's, in the order of its units.
    pub fn labels(&self) -> &[Vec<String>] {
        &self.labels
    }

    pub(crate) fn groups(&self) -> &Groups {
        &self.groups
    }

    /// The state of a column that has this label or, failing that, the only one that has it in
    /// another letter case.
    pub(crate) fn find(&self, column: usize, label: &str) -> Option<usize> {
        let states = &self.labels[column];
        states.iter().position(|own| own == label).or_else(|| {
            let mut alike = (0..states.len())
                .filter(|&state| states[state].to_lowercase() == label.to_lowercase());
            alike.next().filter(|_| alike.next().is_none())
        })
    }
}

/// Puts a matrix with a row for each unit in the zero-sum gauge, and gives each group's mean row.
pub fn remove_group_means(groups: &Groups, values: &mut [f32]) -> Vec<Vec<f32>> {
    let mut matrix =
        ndarray::ArrayViewMut2::from_shape((groups.units(), values.len() / groups.units()), values)
            .expect("a row for each unit");
    let centre = |units: std::ops::Range<usize>| {
        let mut rows = matrix.slice_mut(ndarray::s![units, ..]);
        let mean = rows.mean_axis(ndarray::Axis(0)).expect("no group is empty");
        rows -= &mean;
        mean.to_vec()
    };
    groups.iter().map(centre).collect()
}
