//! How a matrix is cut into tiles, and the tiles shared among threads.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use ndarray::{Array2, ArrayViewMut2, Axis};

use super::{Isa, share};

/// Columns in a tile, which is also the number of bits in a word.
pub const WIDTH: usize = 64;
/// Columns in one portable vector.
pub const LANES: usize = 16;
/// A tile starts at a multiple of this many rows.
pub const ROW_STEP: usize = 128;
/// No tile crosses a multiple of this many rows, which keeps it inside a core's second-level cache.
pub const MAX_ROWS: usize = 1024;

/// Up to this many rows need no padding, since their gradient takes no blocks.
pub const SHORT: usize = 32;

/// One vector's values in memory.
pub type Vector = [f32; LANES];

/// Whether one register holds a whole vector.
#[inline(always)]
pub fn holds_a_vector<S: Simd>(_: S) -> bool {
    S::f32s::LEN == LANES
}

/// One row of a tile. Columns past the matrix's edge hold finite values that nothing reads.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Strip(pub [f32; WIDTH]);

/// The rows of a right operand that one word of the left one multiplies.
pub type Block = [Strip; WIDTH];

impl Strip {
    pub const ZERO: Self = Self([0.0; WIDTH]);

    /// The first of some values, with zeros if they are too few. In a matrix, running on into the next
    /// row is quicker than stopping at the edge.
    #[inline(always)]
    pub fn padded(values: &[f32]) -> Self {
        if let Some(whole) = values.first_chunk() {
            return Self(*whole);
        }
        let mut strip = Self::ZERO;
        strip.0[..values.len()].copy_from_slice(values);
        strip
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, vector: usize) -> f32x16<S> {
        f32x16::from_slice(simd, &self.0[vector * LANES..][..LANES])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: usize, values: f32x16<S>) {
        values.store_slice(&mut self.0[vector * LANES..][..LANES]);
    }

    #[inline(always)]
    pub fn add_scaled<S: Simd>(&mut self, simd: S, scale: f32, other: &Self) {
        for vector in 0..WIDTH / LANES {
            self.set(vector, other.get(simd, vector).mul_add(scale, self.get(simd, vector)));
        }
    }
}

/// Where a tile lies in its matrix.
#[derive(Clone, Debug)]
pub struct Region {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

impl Region {
    pub fn vectors(&self) -> usize {
        self.columns.len().div_ceil(LANES)
    }
}

/// The values of a region, a strip to a row.
#[derive(Clone, Debug)]
pub struct Tile {
    pub region: Region,
    pub strips: Vec<Strip>,
}

impl Tile {
    pub fn zeros(region: Region) -> Self {
        Self::filled(region, |_| Strip::ZERO)
    }

    /// A tile with `strip(row)` in each of its rows. Unless it is short, it has room for whole blocks.
    #[inline(always)]
    pub fn filled(region: Region, strip: impl Fn(usize) -> Strip) -> Self {
        let step = if region.rows.len() <= SHORT { 2 } else { WIDTH };
        let mut strips = Vec::with_capacity(region.rows.len().next_multiple_of(step));
        for row in region.rows.clone() {
            strips.push(strip(row));
        }
        Self { strips, region }
    }
}

/// 64 columns of a matrix.
pub struct Band {
    /// From top to bottom.
    pub tiles: Vec<Tile>,
    /// Their rows' sum, at a scale of its own.
    pub total: Strip,
}

impl Band {
    /// The rows that one word multiplies, of tiles that are padded to whole blocks.
    pub fn block(&self, word: usize) -> &Block {
        let (start, height) = (word * WIDTH, self.tiles[0].strips.len());
        self.tiles[start / height].strips[start % height..].first_chunk().expect("padded")
    }
}

/// Writes every value of `out`, from a strip for each row and each 64 columns.
#[inline(always)]
fn write(mut out: ArrayViewMut2<MaybeUninit<f32>>, mut strip: impl FnMut(usize, usize) -> Strip) {
    for (index, row) in out.rows_mut().into_iter().enumerate() {
        for (band, places) in row.into_slice().expect("row-major").chunks_mut(WIDTH).enumerate() {
            let strip = strip(index, band);
            match <&mut [_; WIDTH]>::try_from(&mut *places) {
                Ok(whole) => copy(whole, &strip.0),
                Err(_) => write_part(places, &strip.0),
            }
        }
    }
}

#[inline(always)]
fn copy<const N: usize>(places: &mut [MaybeUninit<f32>; N], values: &[f32; N]) {
    for (place, &value) in places.iter_mut().zip(values) {
        place.write(value);
    }
}

/// Writes fewer than a strip's values. Copies of known lengths spare a call for each row.
#[inline(always)]
fn write_part(places: &mut [MaybeUninit<f32>], values: &[f32]) {
    #[inline(always)]
    fn write_next<const N: usize>(places: &mut [MaybeUninit<f32>], values: &[f32]) {
        let start = places.len() & !(2 * N - 1);
        if let (Some(to), Some(from)) =
            (places[start..].first_chunk_mut::<N>(), values[start..].first_chunk::<N>())
        {
            copy(to, from);
        }
    }
    assert!(places.len() < WIDTH && values.len() == WIDTH);
    write_next::<32>(places, values);
    write_next::<16>(places, values);
    write_next::<8>(places, values);
    write_next::<4>(places, values);
    write_next::<2>(places, values);
    write_next::<1>(places, values);
}

/// Consecutive ranges of `step` items, the last of them shorter.
pub fn spans(length: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    (0..length).step_by(step).map(move |start| start..length.min(start + step))
}

/// Tall tiles reuse their tables more, so rows are divided only as far as the threads need.
pub fn height(rows: usize, columns: usize) -> usize {
    let for_threads = rayon::current_num_threads().div_ceil(columns.div_ceil(WIDTH));
    rows.div_ceil(for_threads).next_power_of_two().clamp(ROW_STEP, MAX_ROWS)
}

/// The regions of a matrix, from top to bottom and then from left to right.
pub fn regions(rows: usize, columns: usize) -> Vec<Region> {
    let height = height(rows, columns);
    let down = |columns: Range<usize>| {
        spans(rows, height).map(move |rows| Region { rows, columns: columns.clone() })
    };
    spans(columns, WIDTH).flat_map(down).collect()
}

/// A matrix made of tiles that cost `depth` multiply-adds a value.
pub fn assemble(
    isa: Isa,
    shape: [usize; 2],
    depth: usize,
    make: impl Fn(Region) -> Tile + Send + Sync,
) -> Array2<f32> {
    assemble_parts(isa, shape, [height(shape[0], shape[1]), WIDTH], depth, |region| {
        let tile = make(region);
        move |row, _| tile.strips[row]
    })
}

/// The same from regions of any size. Each has a function that gives the strip for a row and for 64
/// columns, both counted from its corner.
pub fn assemble_parts<F: FnMut(usize, usize) -> Strip>(
    isa: Isa,
    [rows, columns]: [usize; 2],
    [height, width]: [usize; 2],
    depth: usize,
    make: impl Fn(Region) -> F + Send + Sync,
) -> Array2<f32> {
    // Zeroing it first would be a pass over memory on one thread.
    let mut out = Array2::uninit((rows, columns));
    let mut bands: Vec<_> = out.axis_chunks_iter_mut(Axis(0), height).collect();
    let mut tasks = Vec::new();
    for (band, rows) in bands.iter_mut().zip(spans(rows, height)) {
        let regions = spans(columns, width).map(|columns| Region { rows: rows.clone(), columns });
        tasks.extend(regions.zip(band.axis_chunks_iter_mut(Axis(1), width)));
    }
    assert_eq!(tasks.len(), rows.div_ceil(height) * columns.div_ceil(width));
    share(tasks, rows * columns * depth, |(region, view)| {
        let strip = make(region);
        dispatch!(isa, _ => write(view, strip));
    });
    // SAFETY: the views cover `out`, each went to `write`, and that writes all of its view or panics.
    #[allow(unsafe_code)]
    unsafe {
        out.assume_init()
    }
}
