//! Products in float32, on any device. A cube has a square tile, and each thread `4 × each` of its rows
//! and of its columns.

use cubecl::prelude::*;

use super::super::{Matrices, THREADS};
use super::panels::{DEPTH, PITCH, Panels, Quad, SIDE, STEP};
use super::{Ending, corner};

/// The side of a tile, for each quad that a thread has.
pub const TILE: usize = 64;
/// The quads in a column of a panel. The rows of a quad are this far apart.
const QUADS: usize = SIDE / 4;

type Floats = Vector<f32, Const<4>>;

/// The quad at a place in two steps of a panel, from their square of values.
#[cube]
pub fn quad(values: &SharedMemory<f32>, place: usize) -> Quad {
    let mut quad = Quad::empty();
    #[unroll]
    for part in 0..4usize {
        quad[part] =
            u32::reinterpret(values[(part * QUADS + place % QUADS) * PITCH + place / QUADS]);
    }
    quad
}

/// Reads this thread's share of a step of the tile's panels.
#[cube]
fn fetch(
    panels: &Panels,
    repeat: usize,
    first: usize,
    step: usize,
    #[comptime] each: usize,
) -> Array<Quad> {
    let (own, mut quads) = (UNIT_POS as usize, Array::<Quad>::new(each));
    #[unroll]
    for turn in 0..each {
        let start = panels.start(repeat, first + turn * TILE + own / STEP * SIDE);
        quads[turn] = panels.quads[start + step.min(panels.steps - 1) * STEP + own % STEP];
    }
    quads
}

#[cube]
fn stage(
    quads: &Array<Quad>,
    shared: &mut SharedMemory<Floats>,
    step: usize,
    #[comptime] each: usize,
) {
    #[unroll]
    for turn in 0..each {
        shared[(step % 2 * each + turn) * THREADS + UNIT_POS as usize] =
            Floats::reinterpret(quads[turn]);
    }
}

/// `lefts × rightsᵀ`. Shared memory holds two steps, so one is fetched while the other is multiplied.
#[cube(launch, launch_unchecked)]
pub fn multiply(
    lefts: &Panels,
    rights: &Panels,
    ending: &Ending,
    out: &mut Matrices<f32>,
    #[comptime] each: usize,
    #[comptime] unrolled: bool,
) {
    let (repeat, top, first) = corner(out, comptime!(TILE * each), comptime!(TILE * each));
    if repeat >= out.repeats {
        terminate!();
    }
    let (y, x) = (UNIT_POS as usize / 16, UNIT_POS as usize % 16);
    let mut staged_lefts = SharedMemory::<Floats>::new(comptime!(2 * each * THREADS));
    let mut staged_rights = SharedMemory::<Floats>::new(comptime!(2 * each * THREADS));
    let mut sums = Array::<Floats>::new(comptime!(4 * each * each));
    #[unroll]
    for own in 0..comptime!(4 * each * each) {
        sums[own] = Floats::new(0.0);
    }

    stage(&fetch(lefts, repeat, top, 0, each), &mut staged_lefts, 0, each);
    stage(&fetch(rights, repeat, first, 0, each), &mut staged_rights, 0, each);
    for step in 0..lefts.steps {
        sync_cube();
        let next_lefts = fetch(lefts, repeat, top, step + 1, each);
        let next_rights = fetch(rights, repeat, first, step + 1, each);
        let staged = step % 2 * each * THREADS;
        let (down, across) =
            (staged + y / QUADS * STEP + y % QUADS, staged + x / QUADS * STEP + x % QUADS);
        #[unroll(unrolled)]
        for depth in 0..DEPTH {
            #[unroll]
            for row in 0..each {
                let left = staged_lefts[down + row * THREADS + depth * QUADS];
                #[unroll]
                for column in 0..each {
                    let right = staged_rights[across + column * THREADS + depth * QUADS];
                    #[unroll]
                    for part in 0..4usize {
                        let own = comptime!((row * each + column) * 4 + part);
                        sums[own] = fma(Floats::new(left[part]), right, sums[own]);
                    }
                }
            }
        }
        stage(&next_lefts, &mut staged_lefts, step + 1, each);
        stage(&next_rights, &mut staged_rights, step + 1, each);
    }

    // The last loop is too long to unroll, and indexing the sums by it would keep them out of registers.
    let mut results = Array::<f32>::new(comptime!(16 * each * each));
    #[unroll]
    for own in 0..comptime!(16 * each * each) {
        results[own] = sums[comptime!(own / 4)][comptime!(own % 4)];
    }
    for own in 0..comptime!(16 * each * each) {
        let row = top + line(y, own / 16 / each, own / 4 % 4);
        ending.store(results[own], repeat, row, first + line(x, own / 16 % each, own % 4), out);
    }
}

/// The row or column in a tile that is this part of a thread's quad.
#[cube]
fn line(thread: usize, quad: usize, part: usize) -> usize {
    quad * TILE + thread / QUADS * SIDE + part * QUADS + thread % QUADS
}
