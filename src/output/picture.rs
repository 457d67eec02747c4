//! Rows as grey levels.

use crate::data::Dataset;
use crate::plot::Sheet;
use crate::unit::{Scale, Units};

/// The standard deviations from a column's mean at which a picture turns black or white.
const GREYS: f32 = 2.5;

impl Dataset {
    pub(crate) fn sheet(&self) -> Sheet {
        Sheet::new(self.columns(), self.image_shape())
    }

    /// The rows as grey levels, with a missing cell as mid-grey.
    pub(crate) fn images(&self) -> impl Iterator<Item = impl Iterator<Item = u8>> {
        let ends = || {
            self.cells()
                .flatten()
                .flatten()
                .fold([f32::MAX, f32::MIN], |[low, high], value| [low.min(value), high.max(value)])
        };
        let range =
            (self.units() == Units::Gaussian).then(|| self.schema.range.unwrap_or_else(ends));
        // The columns of a table have their own units, as pixels do not.
        let scale = range
            .filter(|_| self.sheet().has_lines())
            .map(|_| self.schema.scale.clone().unwrap_or_else(|| self.scale()));
        let ends = Vec::from_iter((0..self.columns()).map(|column| match &scale {
            Some(Scale { centre, spread }) => {
                [-GREYS, GREYS].map(|end| centre[column] + end * spread[column])
            }
            None => range.unwrap_or([0.0, (self.schema.units_of(column).len() - 1).max(1) as f32]),
        }));
        let grey = |[black, white]: [f32; 2], cell: Option<f32>| {
            (255.0 * cell.map_or(0.5, |value| (value - black) / (white - black))).round() as u8
        };
        self.cells().map(move |row| {
            ends.clone().into_iter().zip(row).map(move |(ends, cell)| grey(ends, cell))
        })
    }
}
