//! Line charts.

use std::path::Path;

use plotters::prelude::*;

use super::{FONT, write_png};
use crate::error::Result;

const PANEL: [usize; 2] = [520, 360];
const INK: RGBColor = RGBColor(31, 100, 170);

/// One panel: a titled series of `(epoch, value)`.
pub struct Curve<'a> {
    pub title: &'a str,
    pub points: Vec<(usize, f64)>,
}

/// Writes the curves side by side, each with an axis that includes zero.
pub fn chart(path: &Path, curves: &[Curve]) -> Result<()> {
    write_png(path, [PANEL[0] * curves.len(), PANEL[1]], |area| {
        for (panel, curve) in area.split_evenly((1, curves.len())).iter().zip(curves) {
            let last = curve.points.iter().map(|&(epoch, _)| epoch).fold(1, usize::max);
            let values = curve.points.iter().map(|&(_, value)| 1.05 * value);
            let range = values.clone().fold(0.0, f64::min)..values.fold(1e-3, f64::max);
            let mut chart = ChartBuilder::on(panel)
                .caption(curve.title, (FONT, 20))
                .margin(12)
                .margin_right(32)
                .x_label_area_size(44)
                .y_label_area_size(56)
                .build_cartesian_2d(0..last, range)?;
            chart
                .configure_mesh()
                .light_line_style(TRANSPARENT)
                .bold_line_style(BLACK.mix(0.1))
                .x_labels(7)
                .y_labels(7)
                .x_desc("Epoch")
                .label_style((FONT, 16))
                .draw()?;
            chart
                .draw_series(LineSeries::new(curve.points.iter().copied(), INK.stroke_width(2)))?;
        }
        Ok(())
    })
}
