//! Line charts.

use std::ops::Range;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use super::{Drawn, FONT, register_font, write_png};
use crate::error::Result;
use crate::kernel::spans;

const PANEL: [usize; 2] = [520, 360];
/// Okabe and Ito's colours, which readers with any common colour vision can tell apart.
const INKS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(150, 150, 150),
];

type Series = Vec<(f64, f64)>;

pub struct Chart {
    title: String,
    x_label: &'static str,
    series: Vec<Series>,
    logarithmic: bool,
    legend: &'static [&'static str],
}

impl Chart {
    /// The most series that have colours of their own.
    pub const CAPACITY: usize = INKS.len();

    pub fn new(title: &str, x_label: &'static str, series: Vec<Series>) -> Self {
        Self { title: title.into(), x_label, series, logarithmic: false, legend: &[] }
    }

    /// The same with its values on a logarithmic axis.
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
    }

    /// The same with a name for each series.
    pub fn with_legend(self, legend: &'static [&'static str]) -> Self {
        Self { legend, ..self }
    }

    /// The colour of a series, for a legend beside the chart.
    pub fn css_colour(series: usize) -> String {
        let RGBColor(red, green, blue) = INKS[series % INKS.len()];
        format!("rgb({red},{green},{blue})")
    }

    pub fn to_svg(&self) -> std::result::Result<String, Box<dyn std::error::Error + Send + Sync>> {
        register_font();
        let mut svg = String::new();
        let area = SVGBackend::with_string(&mut svg, (PANEL[0] as u32, PANEL[1] as u32))
            .into_drawing_area();
        self.draw(&area, usize::MAX)?;
        area.present()?;
        drop(area);
        Ok(svg.replace(&format!("font-family=\"{FONT}\""), "font-family=\"sans-serif\""))
    }

    /// Lines are drawn in strokes of up to this many `segments`.
    fn draw<D: DrawingBackend<ErrorType: 'static>>(
        &self,
        area: &DrawingArea<D, Shift>,
        segments: usize,
    ) -> Drawn {
        let placed = |points: &Series| {
            let points =
                points.iter().map(|&(x, y)| (x, if self.logarithmic { y.log10() } else { y }));
            Vec::from_iter(points.filter(|(_, y)| y.abs() < 1e30))
        };
        let lines = Vec::from_iter(self.series.iter().map(placed));
        let xs = extent(lines.iter().flatten().map(|point| point.0), 0.0);
        let ys = lines.iter().flatten().map(|point| point.1);
        // Values that can't be negative are easier to judge from zero.
        let floor = (!self.logarithmic && ys.clone().any(|y| y > 0.0)).then_some(0.0);
        let ys = extent(ys.chain(floor), 0.04);
        let ends_high =
            lines.iter().filter_map(|line| line.last()).any(|end| 2.0 * end.1 > ys.start + ys.end);
        let mut chart = ChartBuilder::on(area)
            .caption(&self.title, (FONT, 20))
            .margin(12)
            .margin_right(32)
            .x_label_area_size(44)
            .y_label_area_size(64)
            .build_cartesian_2d(xs, ys)?;
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .x_labels(6)
            .y_labels(8)
            .x_label_formatter(&|&x| rounded(x, 6))
            .y_label_formatter(&|&y| {
                if self.logarithmic { rounded(10f64.powf(y), 2) } else { rounded(y, 5) }
            })
            .x_desc(self.x_label)
            .label_style((FONT, 16))
            .draw()?;
        for (index, (line, ink)) in lines.into_iter().zip(INKS.iter().cycle()).enumerate() {
            let stroke = |span: Range<usize>| {
                PathElement::new(&line[span.start..=span.end], ink.stroke_width(2))
            };
            let drawn =
                chart.draw_series(spans(line.len().saturating_sub(1), segments).map(stroke))?;
            if let Some(&name) = self.legend.get(index) {
                drawn
                    .label(name)
                    .legend(|(x, y)| PathElement::new([(x, y), (x + 20, y)], ink.stroke_width(2)));
            }
        }
        if !self.legend.is_empty() {
            chart
                .configure_series_labels()
                .position(if ends_high {
                    SeriesLabelPosition::LowerRight
                } else {
                    SeriesLabelPosition::UpperRight
                })
                .label_font((FONT, 16))
                .background_style(WHITE.mix(0.8))
                .draw()?;
        }
        Ok(())
    }
}

/// A range that holds the values and is never empty, with this share of it to spare at each end.
fn extent(values: impl Iterator<Item = f64>, margin: f64) -> Range<f64> {
    let (low, high) = values
        .map(|value| (value, value))
        .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
        .unwrap_or_default();
    let width = (high - low).max(1e-4 * high.abs()).max(1e-6);
    low - if low == 0.0 { 0.0 } else { margin * width }..low + (1.0 + margin) * width
}

/// A tick's label, to this many significant digits.
fn rounded(value: f64, digits: usize) -> String {
    let value = if value.abs() < 1e-12 { 0.0 } else { value };
    format!("{value:.*e}", digits - 1).parse::<f64>().unwrap_or(value).to_string()
}

/// Writes the charts side by side.
pub fn write_charts(path: &Path, charts: &[Chart]) -> Result<()> {
    write_png(path, [PANEL[0] * charts.len(), PANEL[1]], |area| {
        // In a bitmap, the corners of a longer stroke would be spikes far beyond its values.
        area.split_evenly((1, charts.len()))
            .iter()
            .zip(charts)
            .try_for_each(|(panel, chart)| chart.draw(panel, 1))
    })
}
