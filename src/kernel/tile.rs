//! How a matrix is cut into tiles, and the tiles shared among threads.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use ndarray::{Array2, ArrayViewMut2, Axis};
use rayon::prelude::*;

use super::Isa;

/// Columns in a tile, which is also the number of bits in a word.
pub const WIDTH: usize = 64;
/// Columns in one portable vector.
pub const LANES: usize = 16;
/// A tile starts at a multiple of this many rows.
pub const ROW_STEP: usize = 128;
/// No tile crosses a multiple of this many rows, which keeps it inside a core's second-level cache.
pub const MAX_ROWS: usize = 1024;
/// Below this many multiply-adds, waking another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 19;

/// One vector's values in memory.
pub type Vector = [f32; LANES];

/// One row of a tile. Columns past the matrix's edge hold finite values that nothing reads.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Strip(pub [f32; WIDTH]);

/// The rows of a right operand that one word of the left one multiplies.
pub type Block = [Strip; WIDTH];

impl Strip {
    pub const ZERO: Self = Self([0.0; WIDTH]);

    #[inline(always)]
    pub fn padded(values: &[f32]) -> Self {
        if let Ok(whole) = values.try_into() {
            return Self(whole);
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

    /// A tile with `strip(row)` in each of its rows, and room to pad it to whole blocks.
    #[inline(always)]
    pub fn filled(region: Region, strip: impl Fn(usize) -> Strip) -> Self {
        let mut strips = Vec::with_capacity(region.rows.len().next_multiple_of(WIDTH));
        for row in region.rows.clone() {
            strips.push(strip(row));
        }
        Self { strips, region }
    }
}

/// Writes every value of `out`, from a strip for each of its rows.
#[inline(always)]
fn write(mut out: ArrayViewMut2<MaybeUninit<f32>>, strip: impl Fn(usize) -> Strip) {
    for (index, row) in out.rows_mut().into_iter().enumerate() {
        let (row, strip) = (row.into_slice().expect("row-major"), strip(index));
        if let Ok(whole) = <&mut [_; WIDTH]>::try_from(&mut *row) {
            *whole = strip.0.map(MaybeUninit::new);
        } else {
            row.iter_mut().enumerate().for_each(|(at, place)| _ = place.write(strip.0[at]));
        }
    }
}

/// Maps tasks in order, on all threads if their `work`, in multiply-adds, is worth it.
pub fn share<T: Send, U: Send>(
    tasks: Vec<T>,
    work: usize,
    run: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    if work < WORTH_SHARING || tasks.len() == 1 || rayon::current_num_threads() == 1 {
        tasks.into_iter().map(run).collect()
    } else {
        tasks.into_par_iter().with_max_len(1).map(run).collect()
    }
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
    assemble_strips(isa, shape, depth, |region| {
        let tile = make(region);
        move |row| tile.strips[row]
    })
}

/// The same from a function for each region, which gives the strips of its rows, counted from zero.
pub fn assemble_strips<F: Fn(usize) -> Strip>(
    isa: Isa,
    [rows, columns]: [usize; 2],
    depth: usize,
    make: impl Fn(Region) -> F + Send + Sync,
) -> Array2<f32> {
    // Zeroing it first would be a pass over memory on one thread.
    let mut out = Array2::uninit((rows, columns));
    let height = height(rows, columns);
    let mut bands: Vec<_> = out.axis_chunks_iter_mut(Axis(0), height).collect();
    let mut tasks = Vec::new();
    for (band, rows) in bands.iter_mut().zip(spans(rows, height)) {
        let regions = spans(columns, WIDTH).map(|columns| Region { rows: rows.clone(), columns });
        tasks.extend(regions.zip(band.axis_chunks_iter_mut(Axis(1), WIDTH)));
    }
    assert_eq!(tasks.len(), rows.div_ceil(height) * columns.div_ceil(WIDTH));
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
