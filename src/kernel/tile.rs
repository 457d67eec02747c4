//! How a matrix is cut into tiles, and the tiles shared among threads.

use std::mem::MaybeUninit;
use std::ops::Range;

use fearless_simd::{f32x4, f32x16, prelude::*};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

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
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Strip(pub [f32; WIDTH]);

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
        Self { strips: vec![Strip::ZERO; region.rows.len()], region }
    }

    /// Writes every value of `out`.
    fn write(&self, mut out: ArrayViewMut2<MaybeUninit<f32>>) {
        assert_eq!(self.strips.len(), out.nrows());
        for (strip, row) in self.strips.iter().zip(out.rows_mut()) {
            let (row, values) =
                (row.into_slice().expect("row-major"), strip.0.map(MaybeUninit::new));
            match <&mut [_; WIDTH]>::try_from(&mut *row) {
                Ok(whole) => *whole = values,
                Err(_) => row.copy_from_slice(&values[..row.len()]),
            }
        }
    }
}

/// The transpose of a square.
#[inline(always)]
pub fn turn<S: Simd>([a, b, c, d]: [f32x4<S>; 4]) -> [f32x4<S>; 4] {
    let ((ac_low, ac_high), (bd_low, bd_high)) = (a.interleave(c), b.interleave(d));
    let ((first, second), (third, fourth)) =
        (ac_low.interleave(bd_low), ac_high.interleave(bd_high));
    [first, second, third, fourth]
}

/// Writes the transpose of a square, whose lines are the `index`th fours of `lines`, at `place` in
/// each of `turned`. Loops over the vectors would send them through memory.
#[inline(always)]
pub fn turn_into<S: Simd>(
    simd: S,
    lines: &[&[[f32; 4]]; 4],
    index: usize,
    turned: [&mut [f32]; 4],
    place: usize,
) {
    let (a, b) = (
        f32x4::load_array_ref(simd, &lines[0][index]),
        f32x4::load_array_ref(simd, &lines[1][index]),
    );
    let (c, d) = (
        f32x4::load_array_ref(simd, &lines[2][index]),
        f32x4::load_array_ref(simd, &lines[3][index]),
    );
    let [first, second, third, fourth] = turn([a, b, c, d]);
    first.store_slice(&mut turned[0][place..place + 4]);
    second.store_slice(&mut turned[1][place..place + 4]);
    third.store_slice(&mut turned[2][place..place + 4]);
    fourth.store_slice(&mut turned[3][place..place + 4]);
}

/// Copies `strips.len()` rows from `first` on, in the given columns of a matrix of any layout.
#[inline(always)]
pub fn read<S: Simd>(
    simd: S,
    matrix: ArrayView2<f32>,
    first: usize,
    columns: Range<usize>,
    strips: &mut [Strip],
) {
    let block = matrix.slice_move(s![first..first + strips.len(), columns]);
    if block.stride_of(Axis(1)) == 1 {
        for (strip, row) in strips.iter_mut().zip(block.rows()) {
            *strip = Strip::padded(row.to_slice().expect("the stride is one"));
        }
        return;
    }
    // A transposed matrix is turned in squares of 4 by 4, and its ragged edges one value at a time.
    let (rows, columns) = match block.stride_of(Axis(0)) {
        1 => (block.nrows() / 4 * 4, block.ncols() / 4 * 4),
        _ => (0, 0),
    };
    for column in (0..columns).step_by(4) {
        let lines = [0, 1, 2, 3].map(|line| {
            let line = block.index_axis_move(Axis(1), column + line);
            line.to_slice().expect("the stride is one")[..rows].as_chunks::<4>().0
        });
        for (index, [a, b, c, d]) in strips[..rows].as_chunks_mut().0.iter_mut().enumerate() {
            turn_into(simd, &lines, index, [&mut a.0, &mut b.0, &mut c.0, &mut d.0], column);
        }
    }
    for (row, strip) in strips.iter_mut().enumerate() {
        for column in if row < rows { columns } else { 0 }..block.ncols() {
            strip.0[column] = block[[row, column]];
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

/// A matrix made of tiles that cost `depth` multiply-adds a value, and what else each tile gave.
pub fn assemble_with<U: Send>(
    [rows, columns]: [usize; 2],
    depth: usize,
    make: impl Fn(Region) -> (Tile, U) + Send + Sync,
) -> (Array2<f32>, Vec<U>) {
    // Zeroing it first would be a pass over memory on one thread.
    let mut out = Array2::uninit((rows, columns));
    let (height, regions) = (height(rows, columns), regions(rows, columns));
    let mut bands: Vec<_> = out.axis_chunks_iter_mut(Axis(1), WIDTH).collect();
    let views: Vec<_> =
        bands.iter_mut().flat_map(|band| band.axis_chunks_iter_mut(Axis(0), height)).collect();
    assert_eq!(views.len(), regions.len());
    let rest = share(
        regions.into_iter().zip(views).collect(),
        rows * columns * depth,
        |(region, view)| {
            let (tile, rest) = make(region);
            tile.write(view);
            rest
        },
    );
    // SAFETY: the views cover `out`, each went to `Tile::write`, and that writes all of its view or panics.
    #[allow(unsafe_code)]
    (unsafe { out.assume_init() }, rest)
}

/// A matrix made of tiles that cost `depth` multiply-adds a value.
pub fn assemble(
    shape: [usize; 2],
    depth: usize,
    make: impl Fn(Region) -> Tile + Send + Sync,
) -> Array2<f32> {
    assemble_with(shape, depth, |region| (make(region), ())).0
}
