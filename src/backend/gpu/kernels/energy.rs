//! Sums over the units of each row, or over the rows of each unit. Fields are in row-major order.

use cubecl::prelude::*;

use super::product::SIDE;
use super::random::Address;
use super::units::{self, Layer};
use super::{THREADS, at, gathered, size};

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
    states: &Tensor<f32>,
    source: &Layer,
    repeat: usize,
    row: usize,
    lane: usize,
    lanes: usize,
) -> f32 {
    let mut sum = 0.0f32;
    for unit in range_stepped(lane, states.shape(2), lanes) {
        let value = at(states, repeat, row, unit);
        sum += (value - at(&source.offset, repeat, 0, unit)) * at(&source.bias, repeat, 0, unit);
        if comptime!(source.is_normal) {
            sum -= value * value * at(&source.precision, repeat, 0, unit) / 2.0;
        }
    }
    sum
}

/// The free energy of each row. One-hot target units have `edges`. If the rows are
/// weighted, each field is replaced by the slope of the weighted sum.
#[cube(launch)]
pub fn free_energies(
    states: &Tensor<f32>,
    fields: &mut Tensor<f32>,
    source: &Layer,
    target: &Layer,
    edges: &ComptimeOption<Tensor<u32>>,
    weights: &ComptimeOption<Tensor<f32>>,
    out: &mut Tensor<f32>,
    #[comptime] height: usize,
) {
    let (line, lane, lanes) = share(height);
    if line >= size(out) {
        terminate!();
    }
    let (repeat, row, first) = (line / out.shape(1), line % out.shape(1), line * fields.shape(2));
    let mut sum = -own_terms(states, source, repeat, row, lane, lanes);
    for unit in range_stepped(lane, fields.shape(2), lanes) {
        let (field, offset) = (fields[first + unit], at(&target.offset, repeat, 0, unit));
        sum += offset * field;
        if comptime!(edges.is_none()) {
            sum -= units::log_normaliser(target, field, repeat, unit);
        }
        #[comptime]
        if let ComptimeOption::Some(weights) = weights {
            let slope = offset - units::mean(target, field, repeat, unit);
            fields[first + unit] = at(weights, repeat, row, 0) * slope;
        }
    }
    #[comptime]
    if let ComptimeOption::Some(edges) = edges {
        for group in range_stepped(lane, edges.shape(2) - 1, lanes) {
            let (start, end) = (first + edges[group] as usize, first + edges[group + 1] as usize);
            let (largest, total) = units::softmax(fields, start, end, 1.0);
            sum -= largest + total.ln();
        }
    }
    let energy = gathered(sum, height, true);
    if lane == 0 {
        out[line] = energy;
    }
}

/// How much each row's free energy falls between two βs. Its fields are replaced by a
/// draw at the second.
#[cube(launch)]
pub fn anneal(
    states: &Tensor<f32>,
    fields: &mut Tensor<f32>,
    source: &Layer,
    target: &Layer,
    base: &Tensor<f32>,
    from: f32,
    to: f32,
    key: &Address,
    out: &mut Tensor<f32>,
    #[comptime] height: usize,
) {
    let (line, lane, lanes) = share(height);
    if line >= size(out) {
        terminate!();
    }
    let (repeat, row, first) = (line / out.shape(1), line % out.shape(1), line * fields.shape(2));
    let mut sum = own_terms(states, source, repeat, row, lane, lanes) * (to - from);
    for unit in range_stepped(lane, fields.shape(2), lanes) {
        let (field, bias) = (fields[first + unit], at(base, repeat, 0, unit));
        let (before, after) = (field * from + bias, field * to + bias);
        sum += units::log_normaliser(target, after, repeat, unit)
            - units::log_normaliser(target, before, repeat, unit)
            - at(&target.offset, repeat, 0, unit) * field * (to - from);
        fields[first + unit] = units::draw(target, after, 1.0, key, repeat, row, unit);
    }
    let gain = gathered(sum, height, true);
    if lane == 0 {
        out[line] = gain;
    }
}

/// The weighted free energy, and its gradients with respect to each layer's vectors.
#[derive(CubeLaunch, CubeType)]
pub struct Totals {
    pub energy: Tensor<f32>,
    pub source_bias: Tensor<f32>,
    pub target_bias: Tensor<f32>,
    pub precision: Tensor<f32>,
}

/// Those, where a cube has `SIDE` units of both layers.
#[cube(launch)]
pub fn total(
    states: &Tensor<f32>,
    offsets: &Tensor<f32>,
    slopes: &Tensor<f32>,
    energies: &Tensor<f32>,
    weights: &Tensor<f32>,
    out: &mut Totals,
) {
    let (sources, targets) = (states.shape(2), slopes.shape(2));
    let across = sources.max(targets).div_ceil(SIDE);
    let (repeat, unit) = (CUBE_POS / across, CUBE_POS % across * SIDE + UNIT_POS as usize % SIDE);
    if repeat >= states.shape(0) {
        terminate!();
    }
    let mut energy = 0.0f32;
    let mut pull = 0.0f32;
    let mut slope = 0.0f32;
    let mut square = 0.0f32;
    for row in range_stepped(UNIT_POS as usize / SIDE, states.shape(1), comptime!(THREADS / SIDE)) {
        let weight = at(weights, repeat, row, 0);
        energy += weight * at(energies, repeat, row, 0);
        if unit < sources {
            let value = at(states, repeat, row, unit);
            pull += weight * (at(offsets, repeat, 0, unit) - value);
            square += weight * value * value / 2.0;
        }
        if unit < targets {
            slope += at(slopes, repeat, row, unit);
        }
    }
    let (energy, pull) = (gathered(energy, SIDE, true), gathered(pull, SIDE, true));
    let (slope, square) = (gathered(slope, SIDE, true), gathered(square, SIDE, true));
    if (UNIT_POS as usize) < SIDE {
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
pub fn weigh(energies: &mut Tensor<f32>, effective: &mut Tensor<f32>) {
    if CUBE_POS >= energies.shape(0) {
        terminate!();
    }
    let first = CUBE_POS * energies.shape(1);
    let (start, end) = (first + UNIT_POS as usize, first + energies.shape(1));
    let mut least = energies[first];
    for place in range_stepped(start, end, THREADS) {
        least = least.min(energies[place]);
    }
    let lowest = gathered(least, 1usize, false);
    let mut sum = 0.0f32;
    let mut squares = 0.0f32;
    for place in range_stepped(start, end, THREADS) {
        let weight = (lowest - energies[place]).exp();
        sum += weight;
        squares += weight * weight;
    }
    let (sum, squares) = (gathered(sum, 1usize, true), gathered(squares, 1usize, true));
    for place in range_stepped(start, end, THREADS) {
        energies[place] = (lowest - energies[place]).exp() / sum;
    }
    if UNIT_POS == 0 {
        effective[CUBE_POS] = sum * sum / squares;
    }
}
