//! Grids of small grey images.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{FONT, write_png};
use crate::error::{Result, TENSOR_LIMIT, check_size};
use crate::memory;

const GAP: usize = 4;
const LABEL_WIDTH: usize = 140;
/// Small images are enlarged to about this many pixels along their longer side.
const CELL: usize = 56;
/// The width that labelled lines of images are fitted to.
const LINE: usize = 960;
/// Rows that are no images are shown as a table of this many.
const TABLE_ROWS: usize = 12;
const FRAME: RGBColor = RGBColor(0, 114, 178);

/// How images of one shape are laid out.
#[derive(Clone, Copy)]
pub struct Sheet {
    height: usize,
    width: usize,
    zoom: usize,
    /// White cells need an edge, unless they are part of a picture.
    is_framed: bool,
}

impl Sheet {
    /// Rows with no known shape are drawn as squares if they can be, and otherwise as lines.
    pub fn new(pixels: usize, shape: Option<[usize; 2]>) -> Self {
        let side = pixels.isqrt();
        let [height, width] =
            shape.unwrap_or(if side * side == pixels { [side, side] } else { [1, pixels] });
        let zoom = if height == 1 {
            (LINE / width.max(1)).min(8)
        } else {
            CELL.div_ceil(height.max(width).max(1))
        };
        Self { height, width, zoom: zoom.max(1), is_framed: false }
    }

    /// Whether each row is one line of cells, and so no image.
    pub fn has_lines(self) -> bool {
        self.height == 1
    }

    /// The pixels from one image to the next, across and down.
    fn pitch(self) -> [usize; 2] {
        [self.width, self.height].map(|side| side * self.zoom + GAP)
    }

    /// How many images fit on a labelled line.
    pub fn line_length(self) -> usize {
        if self.has_lines() { TABLE_ROWS } else { (LINE / self.pitch()[0]).max(1) }
    }

    /// Writes `count` images, given as grey levels, in a grid that is close to square.
    pub fn write_grid(
        self,
        path: &Path,
        count: usize,
        images: impl Iterator<Item = impl Iterator<Item = u8>>,
    ) -> Result<()> {
        self.check_grid(count)?;
        self.write(path, self.grid(count), &[], images)
    }

    pub fn check_grid(self, count: usize) -> Result<()> {
        let ([across, down], [right, below]) = (self.grid(count), self.pitch());
        check_size(
            "a picture",
            &[down.saturating_mul(below), across.saturating_mul(right)],
            TENSOR_LIMIT,
        )?;
        memory::check("the picture", 4 * (down * below * across * right) as u128)
    }

    fn grid(self, count: usize) -> [usize; 2] {
        let across =
            if self.has_lines() { 1 } else { (count.max(1) as f64).sqrt().ceil() as usize };
        [across, count.div_ceil(across)]
    }

    /// Writes a line of `across` images for each label.
    pub fn write_lines(
        self,
        path: &Path,
        across: usize,
        labels: &[String],
        images: impl Iterator<Item = impl Iterator<Item = u8>>,
    ) -> Result<()> {
        if !self.has_lines() {
            return self.write(path, [across, labels.len()], labels, images);
        }
        let cells = Vec::from_iter(images.flatten());
        let tables = cells.chunks(across * self.width).map(|table| table.iter().copied());
        Self { height: across, is_framed: true, ..self }.write(
            path,
            [1, labels.len()],
            labels,
            tables,
        )
    }

    fn write(
        self,
        path: &Path,
        [across, down]: [usize; 2],
        labels: &[String],
        images: impl Iterator<Item = impl Iterator<Item = u8>>,
    ) -> Result<()> {
        let [right, mut below] = self.pitch();
        let mut left = GAP;
        if !labels.is_empty() {
            (left, below) = (LABEL_WIDTH, below.max(20));
        }
        write_png(path, [left + across * right, GAP + down * below], |area| {
            let top = |line: usize| GAP + line * below + (below - self.pitch()[1]) / 2;
            for (index, image) in images.enumerate() {
                let (x, y) = (left + index % across * right, top(index / across));
                if self.is_framed {
                    let (x, y) = (x as i32, y as i32);
                    let [width, height] =
                        [self.width, self.height].map(|side| (side * self.zoom) as i32);
                    area.draw(&Rectangle::new([(x - 1, y - 1), (x + width, y + height)], FRAME))?;
                }
                for (pixel, grey) in image.enumerate() {
                    let (x, y) =
                        (x + pixel % self.width * self.zoom, y + pixel / self.width * self.zoom);
                    for dot in 0..self.zoom * self.zoom {
                        area.draw_pixel(
                            ((x + dot % self.zoom) as i32, (y + dot / self.zoom) as i32),
                            &RGBColor(grey, grey, grey),
                        )?;
                    }
                }
            }
            let style = TextStyle::from((FONT, 17)).pos(Pos::new(HPos::Right, VPos::Center));
            for (line, label) in labels.iter().enumerate() {
                area.draw_text(
                    label,
                    &style,
                    ((left - 3 * GAP) as i32, (top(line) + self.height * self.zoom / 2) as i32),
                )?;
            }
            Ok(())
        })
    }
}
