//! Sums over the units of each row, or over the rows of each unit. Fields are in row-major order.

use cubecl::prelude::*;

use super::random::Address;
use super::units::{self, Layer};
use super::{Matrices, THREADS, gathered};

/// The units whose gradients a cube sums.
pub const STRIP: usize = 8;

/// This thread's row, its place among that row's threads, and their number. A cube has `height` rows:
/// one, or one for each thread. So threads that wait for each other end together.
#[cube]
fn share(#[comptime] height: usize) -> (usize, usize, usize) {
    let own = UNIT_POS as usize;
    (CUBE_POS * height + own % height, own / height, CUBE_DIM as usize / height)
}

/// This thread's share of what the source layer alone takes from a row's energy.
#[cube]
fn own_terms(
    states: &Matrices<f32>,
    source: &Layer,
    repeat: usize,
    row: usize,
    lane: usize,
    lanes: usize,
) -> f32 {
    let mut sum = 0.0f32;
    for unit in range_stepped(lane, states.columns, lanes) {
        let value = states.at(repeat, row, unit);
        sum += (value - source.offset.at(repeat, 0, unit)) * source.bias.at(repeat, 0, unit);
        if comptime!(source.is_normal) {
            sum -= value * value * source.precision.at(repeat, 0, unit) / 2.0;
        }
    }
    sum
}

/// The free energy of each row. One-hot target units have `edges`. If the rows are
/// weighted, each field is replaced by the slope of the weighted sum.
#[cube(launch)]
pub fn free_energies(
    states: &Matrices<f32>,
    fields: &mut Matrices<f32>,
    source: &Layer,
    target: &Layer,
    edges: &ComptimeOption<Array<u32>>,
    weights: &ComptimeOption<Matrices<f32>>,
    out: &mut Matrices<f32>,
    #[comptime] height: usize,
) {
    let (line, lane, lanes) = share(height);
    if line >= out.size() {
        terminate!();
    }
    let (repeat, row, first) = (line / out.rows, line % out.rows, line * fields.columns);
    let mut sum = -own_terms(states, source, repeat, row, lane, lanes);
    for unit in range_stepped(lane, fields.columns, lanes) {
        let (field, offset) = (fields.values[first + unit], target.offset.at(repeat, 0, unit));
        sum += offset * field;
        if comptime!(edges.is_none()) {
            sum -= units::log_normaliser(target, field, repeat, unit);
        }
        #[comptime]
        if let ComptimeOption::Some(weights) = weights {
            let slope = offset - units::mean(target, field, repeat, unit);
            fields.values[first + unit] = weights.at(repeat, row, 0) * slope;
        }
    }
    #[comptime]
    if let ComptimeOption::Some(edges) = edges {
        for group in range_stepped(lane, edges.len() - 1, lanes) {
            let (start, end) = (first + edges[group] as usize, first + edges[group + 1] as usize);
            let (largest, total) = units::softmax(fields, start, end, 1.0);
            sum -= largest + total.ln();
        }
    }
    let energy = gathered(sum, height, true);
    if lane == 0 {
        out.values[line] = energy;
    }
}

/// How much each row's free energy falls between two βs. Its fields are replaced by a
/// draw at the second.
#[cube(launch)]
pub fn anneal(
    states: &Matrices<f32>,
    fields: &mut Matrices<f32>,
    source: &Layer,
    target: &Layer,
    base: &Matrices<f32>,
    from: f32,
    to: f32,
    key: &Address,
    out: &mut Matrices<f32>,
    #[comptime] height: usize,
) {
    let (line, lane, lanes) = share(height);
    if line >= out.size() {
        terminate!();
    }
    let (repeat, row, first) = (line / out.rows, line % out.rows, line * fields.columns);
    let mut sum = own_terms(states, source, repeat, row, lane, lanes) * (to - from);
    for unit in range_stepped(lane, fields.columns, lanes) {
        let (field, bias) = (fields.values[first + unit], base.at(repeat, 0, unit));
        let (before, after) = (field * from + bias, field * to + bias);
        sum += units::log_normaliser(target, after, repeat, unit)
            - units::log_normaliser(target, before, repeat, unit)
            - target.offset.at(repeat, 0, unit) * field * (to - from);
        fields.values[first + unit] = units::draw(target, after, 1.0, key, repeat, row, unit);
    }
    let gain = gathered(sum, height, true);
    if lane == 0 {
        out.values[line] = gain;
    }
}

/// The weighted free energy, and its gradients with respect to each layer's vectors.
#[derive(CubeLaunch, CubeType)]
pub struct Totals {
    pub energy: Array<f32>,
    pub source_bias: Array<f32>,
    pub target_bias: Array<f32>,
    pub precision: Array<f32>,
}

/// Those, where a cube has `STRIP` units of both layers.
#[cube(launch)]
pub fn total(
    states: &Matrices<f32>,
    offsets: &Matrices<f32>,
    slopes: &Matrices<f32>,
    energies: &Matrices<f32>,
    weights: &Matrices<f32>,
    out: &mut Totals,
) {
    let (sources, targets) = (states.columns, slopes.columns);
    let across = sources.max(targets).div_ceil(STRIP);
    let (repeat, unit) = (CUBE_POS / across, CUBE_POS % across * STRIP + UNIT_POS as usize % STRIP);
    if repeat >= states.repeats {
        terminate!();
    }
    // With no branch in the loop, the loads of several rows overlap.
    let (source, target) = (unit.min(sources - 1), unit.min(targets - 1));
    let offset = offsets.at(repeat, 0, source);
    let mut energy = 0.0f32;
    let mut pull = 0.0f32;
    let mut slope = 0.0f32;
    let mut square = 0.0f32;
    for row in range_stepped(UNIT_POS as usize / STRIP, states.rows, comptime!(THREADS / STRIP)) {
        let weight = weights.at(repeat, row, 0);
        energy += weight * energies.at(repeat, row, 0);
        let value = states.at(repeat, row, source);
        pull += weight * (offset - value);
        square += weight * value * value / 2.0;
        slope += slopes.at(repeat, row, target);
    }
    let (energy, pull) = (gathered(energy, STRIP, true), gathered(pull, STRIP, true));
    let (slope, square) = (gathered(slope, STRIP, true), gathered(square, STRIP, true));
    if (UNIT_POS as usize) < STRIP {
        if unit == 0 {
            out.energy[repeat] = energy;
        }
        if unit < sources {
            out.source_bias[repeat * sources + unit] = pull;
            out.precision[repeat * sources + unit] = square;
        }
        if unit < targets {
            out.target_bias[repeat * targets + unit] = slope;
        }
    }
}

/// Replaces each repeat's row-major free energies by softmax(−F), and gives 1 / Σw², a cube to a repeat.
#[cube(launch)]
pub fn weigh(energies: &mut Matrices<f32>, effective: &mut Matrices<f32>) {
    if CUBE_POS >= energies.repeats {
        terminate!();
    }
    let first = CUBE_POS * energies.rows;
    let (start, end) = (first + UNIT_POS as usize, first + energies.rows);
    let mut least = energies.values[first];
    for place in range_stepped(start, end, THREADS) {
        least = least.min(energies.values[place]);
    }
    let lowest = gathered(least, 1usize, false);
    let mut sum = 0.0f32;
    let mut squares = 0.0f32;
    for place in range_stepped(start, end, THREADS) {
        let weight = (lowest - energies.values[place]).exp();
        sum += weight;
        squares += weight * weight;
    }
    let (sum, squares) = (gathered(sum, 1usize, true), gathered(squares, 1usize, true));
    for place in range_stepped(start, end, THREADS) {
        energies.values[place] = (lowest - energies.values[place]).exp() / sum;
    }
    if UNIT_POS == 0 {
        effective.values[CUBE_POS] = sum * sum / squares;
    }
}
