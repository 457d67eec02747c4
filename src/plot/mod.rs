//! Pictures, as PNG files and as SVG for pages.

mod chart;
mod sheet;

use std::io;
use std::path::Path;

pub use chart::{Chart, write_charts};
use plotters::coord::Shift;
use plotters::prelude::*;
pub use sheet::Sheet;

use crate::error::Result;
use crate::file;

/// A name of our own, since plotters keeps one table of fonts for the whole process.
const FONT: &str = "rbm-sans";

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
type Drawn = std::result::Result<(), Box<dyn std::error::Error + Send + Sync>>;

fn register_font() {
    let registered =
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
    assert!(registered.is_ok(), "the embedded font is valid");
}

/// Draws on a white picture of `[width, height]` pixels, and writes it.
fn write_png(path: &Path, size: [usize; 2], draw: impl FnOnce(&Area) -> Drawn) -> Result<()> {
    register_font();
    let (mut pixels, [width, height]) =
        (vec![u8::MAX; 3 * size[0] * size[1]], size.map(|side| side as u32));
    file::replace(path, |out| {
        draw(&BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area())
            .map_err(io::Error::other)?;
        let mut encoder = png::Encoder::new(out, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        Ok(writer.finish()?)
    })
}
