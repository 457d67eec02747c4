//! Operands in the order in which a product reads them, so that it needs no strides, offsets or edges.
//!
//! A panel is `SIDE` rows, padded with zeros. It is stored as steps of `DEPTH` columns, each of `STEP` quads.

use cubecl::prelude::*;

use super::super::{Matrices, THREADS};
use super::{centred, tensor_cores, threads};

/// The rows of a panel, and the columns that a cube packs.
pub const SIDE: usize = 32;
pub const DEPTH: usize = 16;
pub const STEP: usize = SIDE * DEPTH / 4;
/// The distance between rows in shared memory. An odd one spreads a column over the banks.
pub const PITCH: usize = SIDE + 1;

/// The most bits that a thread loads at once.
pub type Quad = Vector<u32, Const<4>>;

#[derive(CubeLaunch, CubeType)]
pub struct Panels {
    pub quads: Array<Quad>,
    /// The panels of each repeat, and the steps of each panel.
    pub count: usize,
    pub steps: usize,
}

#[cube]
impl Panels {
    /// The first quad of the panel with this row. Past the edge, the last panel stands in.
    pub fn start(&self, repeat: usize, row: usize) -> usize {
        (repeat * self.count + (row / SIDE).min(self.count - 1)) * self.steps * STEP
    }
}

/// Packs `left − offsets` and `right`, a cube to each square of them.
#[cube(launch)]
pub fn pack(
    left: &Matrices<f32>,
    offsets: &Matrices<f32>,
    right: &Matrices<f32>,
    repeats: usize,
    lefts: &mut Panels,
    rights: &mut Panels,
    #[comptime] is_centred: bool,
    #[comptime] is_split: bool,
) {
    let (squares, repeat) = (repeats * lefts.steps / 2, CUBE_POS % repeats);
    if CUBE_POS < squares * lefts.count {
        pack_square(left, offsets, repeat, CUBE_POS / repeats, lefts, is_centred, is_split);
    } else if CUBE_POS < squares * (lefts.count + rights.count) {
        let square = (CUBE_POS - squares * lefts.count) / repeats;
        pack_square(right, offsets, repeat, square, rights, false, is_split);
    }
}

/// Neighbouring threads and cubes read neighbouring values, whichever way the matrix lies.
#[cube]
fn pack_square(
    matrix: &Matrices<f32>,
    offsets: &Matrices<f32>,
    repeat: usize,
    square: usize,
    panels: &mut Panels,
    #[comptime] is_centred: bool,
    #[comptime] is_split: bool,
) {
    let (is_row_major, across, own) =
        (matrix.column_stride == 1, panels.steps / 2, UNIT_POS as usize);
    let top = SIDE * select(is_row_major, square / across, square % panels.count);
    let first = SIDE * select(is_row_major, square % across, square / panels.count);
    let mut values = SharedMemory::<f32>::new(comptime!(SIDE * PITCH));
    #[unroll]
    for turn in 0..comptime!(SIDE * SIDE / THREADS) {
        let (slow, fast) = ((turn * THREADS + own) / SIDE, own % SIDE);
        let (y, x) = (select(is_row_major, slow, fast), select(is_row_major, fast, slow));
        let (row, column) = ((top + y).min(matrix.rows - 1), (first + x).min(matrix.columns - 1));
        let value = centred(matrix, offsets, repeat, row, column, is_centred);
        values[y * PITCH + x] = select(top + y == row && first + x == column, value, 0.0);
    }
    sync_cube();
    let place = panels.start(repeat, top) + first / DEPTH * STEP + own;
    panels.quads[place] =
        if is_split { tensor_cores::quad(&values, own) } else { threads::quad(&values, own) };
}
