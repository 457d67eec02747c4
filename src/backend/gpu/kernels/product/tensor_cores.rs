//! Products on NVIDIA's tensor cores, which multiply bfloat16.
//!
//! A float is split into two of those, which keep 16 of its bits, and a product is three of theirs.
//! Panels hold the registers of the 16 × 8 × 16 instruction as its lanes take them, so each plane loads
//! its own, and the cache does the sharing.

use cubecl::cmma::MmaDefinition;
use cubecl::prelude::*;
use half::bf16;

use super::super::Matrices;
use super::panels::{DEPTH, PITCH, Panels, Quad, SIDE, STEP};
use super::{Ending, corner};

/// The threads of a plane.
pub const LANES: usize = 32;
/// The rows of a strip, which is half a panel. Each lane has a quad of its high parts, and one of its low.
const STRIP: usize = 16;

type Pair = Vector<bf16, Const<2>>;
type Sums = Vector<f32, Const<2>>;

/// How a cube's tile is divided, down and across.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    pub planes: [usize; 2],
    /// Those of each plane.
    pub strips: [usize; 2],
    /// The steps that are in registers together, of which all but one are on their way.
    pub ring: usize,
}

impl Tiling {
    pub fn shape(self) -> [usize; 2] {
        [0, 1].map(|axis| self.planes[axis] * self.strips[axis] * STRIP)
    }
}

/// The quad at a place in two steps of a panel, from their square of values.
#[cube]
pub fn quad(values: &SharedMemory<f32>, place: usize) -> Quad {
    let (lane, is_low) = (place % LANES, place / LANES % 2 == 1);
    let row = place % STEP / (2 * LANES) * STRIP + lane / 4;
    let first = row * PITCH + place / STEP * DEPTH + lane % 4 * 2;
    let mut quad = Quad::empty();
    #[unroll]
    for register in 0..4usize {
        let mut pair = Pair::empty();
        #[unroll]
        for part in 0..2usize {
            let value =
                values[first + comptime!(register % 2 * 8 * PITCH + register / 2 * 8 + part)];
            let high = f32::cast_from(bf16::cast_from(value));
            pair[part] = bf16::cast_from(select(is_low, value - high, value));
        }
        quad[register] = u32::reinterpret(pair);
    }
    quad
}

/// Loads a step of this plane's strips into a slot of the ring.
#[cube]
fn fetch(
    panels: &Panels,
    repeat: usize,
    first: usize,
    step: usize,
    ring: &mut Array<Quad>,
    #[comptime] slot: usize,
    #[comptime] strips: usize,
) {
    let own = step.min(panels.steps - 1) * STEP + UNIT_POS as usize % LANES;
    #[unroll]
    for strip in 0..strips {
        let row = first + strip * STRIP;
        let start = panels.start(repeat, row) + row % SIDE / STRIP * 2 * LANES;
        #[unroll]
        for part in 0..2usize {
            ring[comptime!((slot * strips + strip) * 2 + part)] =
                panels.quads[start + own + part * LANES];
        }
    }
}

/// Adds a strip times half of another's transpose to `sums`.
#[cube]
fn add_product(left: Quad, right: Quad, #[comptime] half: usize, sums: &mut Array<Sums>) {
    let (mut lefts, mut rights) = (Array::<Pair>::new(4usize), Array::<Pair>::new(2usize));
    #[unroll]
    for register in 0..4usize {
        lefts[register] = Pair::reinterpret(left[register]);
    }
    rights[0] = Pair::reinterpret(right[half]);
    rights[1] = Pair::reinterpret(right[comptime!(half + 2)]);
    MmaDefinition::<bf16, bf16, f32>::new(16usize, 8usize, 16usize)
        .execute_inplace(&lefts, &rights, sums);
}

/// `lefts × rightsᵀ`.
#[cube(launch, launch_unchecked)]
pub fn multiply(
    lefts: &Panels,
    rights: &Panels,
    ending: &Ending,
    out: &mut Matrices<f32>,
    #[comptime] tiling: Tiling,
) {
    let (down, across) = (comptime!(tiling.strips[0]), comptime!(tiling.strips[1]));
    let (ring, planes_across) = (comptime!(tiling.ring), comptime!(tiling.planes[1]));
    let (repeat, top, first) =
        corner(out, comptime!(tiling.shape()[0]), comptime!(tiling.shape()[1]));
    let (plane, lane) = (UNIT_POS as usize / LANES, UNIT_POS as usize % LANES);
    let top = top + plane / planes_across * down * STRIP;
    let first = first + plane % planes_across * across * STRIP;
    if repeat >= out.repeats || top >= out.rows || first >= out.columns {
        terminate!();
    }

    let count = comptime!(8 * down * across);
    let mut sums = Array::<f32>::new(count);
    #[unroll]
    for own in 0..count {
        sums[own] = 0.0;
    }
    let mut left = Array::<Quad>::new(comptime!(2 * ring * down));
    let mut right = Array::<Quad>::new(comptime!(2 * ring * across));
    #[unroll]
    for slot in 0..comptime!(ring - 1) {
        fetch(lefts, repeat, top, slot, &mut left, slot, down);
        fetch(rights, repeat, first, slot, &mut right, slot, across);
    }
    for start in range_stepped(0, lefts.steps, ring) {
        #[unroll]
        for slot in 0..ring {
            let (ahead, free) = (start + slot + ring - 1, comptime!((slot + ring - 1) % ring));
            fetch(lefts, repeat, top, ahead, &mut left, free, down);
            fetch(rights, repeat, first, ahead, &mut right, free, across);
            if comptime!(slot == 0 || ring == 2) || start + slot < lefts.steps {
                #[unroll]
                for block in 0..comptime!(2 * down * across) {
                    let high_left = comptime!(2 * (slot * down + block / 2 / across));
                    let high_right = comptime!(2 * (slot * across + block / 2 % across));
                    let half = comptime!(block % 2);
                    // Tensor cores round towards zero, which would bias a long sum.
                    let mut terms = Array::<Sums>::new(2usize);
                    terms[0] = Sums::new(0.0);
                    terms[1] = Sums::new(0.0);
                    add_product(
                        left[comptime!(high_left + 1)],
                        right[high_right],
                        half,
                        &mut terms,
                    );
                    add_product(
                        left[high_left],
                        right[comptime!(high_right + 1)],
                        half,
                        &mut terms,
                    );
                    add_product(left[high_left], right[high_right], half, &mut terms);
                    #[unroll]
                    for term in 0..4usize {
                        sums[comptime!(4 * block + term)] +=
                            terms[comptime!(term / 2)][comptime!(term % 2)];
                    }
                }
            }
        }
    }

    // The last loop is too long to unroll, and indexing the sums by it would keep them out of registers.
    let mut results = Array::<f32>::new(count);
    #[unroll]
    for own in 0..count {
        results[own] = sums[own];
    }
    for own in 0..count {
        let row = top + own / 8 / across * STRIP + own / 2 % 2 * 8 + lane / 4;
        let column = first + own / 4 % (2 * across) * 8 + lane % 4 * 2 + own % 2;
        ending.store(results[own], repeat, row, column, out);
    }
}
