//! What each kind of unit does with its field.

use cubecl::prelude::*;

use super::at;
use super::random::{self, Address};

/// A [`Side`](crate::backend::Side) on the device. Without precisions, the bias stands in for them.
#[derive(CubeLaunch, CubeType)]
pub struct Layer {
    pub bias: Tensor<f32>,
    pub offset: Tensor<f32>,
    pub precision: Tensor<f32>,
    pub off: f32,
    pub span: f32,
    #[cube(comptime)]
    pub is_normal: bool,
}

/// The probability that a two-valued unit is on.
#[cube]
fn chance(layer: &Layer, field: f32) -> f32 {
    1.0 / (1.0 + (-field * layer.span).min(80.0).exp())
}

#[cube]
pub fn mean(layer: &Layer, field: f32, repeat: usize, unit: usize) -> f32 {
    if comptime!(layer.is_normal) {
        field / at(&layer.precision, repeat, 0, unit)
    } else {
        layer.off + layer.span * chance(layer, field)
    }
}

/// A draw with the energy times β.
#[cube]
pub fn draw(
    layer: &Layer,
    field: f32,
    beta: f32,
    key: &Address,
    repeat: usize,
    row: usize,
    unit: usize,
) -> f32 {
    let units = layer.bias.shape(2);
    if comptime!(layer.is_normal) {
        let precision = at(&layer.precision, repeat, 0, unit);
        let noise = random::normal(random::uniform(key, repeat, row, unit, units));
        field / precision + noise / (precision * beta).sqrt()
    } else {
        let is_on = random::is_below(chance(layer, field * beta), key, repeat, row, unit, units);
        select(is_on, layer.off + layer.span, layer.off)
    }
}

/// Γ: the logarithm of the sum or the integral of exp(v·x) over a unit's states.
#[cube]
pub fn log_normaliser(layer: &Layer, field: f32, repeat: usize, unit: usize) -> f32 {
    if comptime!(layer.is_normal) {
        let precision = at(&layer.precision, repeat, 0, unit);
        (field * field / precision - (precision / comptime!(std::f32::consts::TAU)).ln()) / 2.0
    } else {
        let log_odds = field * layer.span;
        layer.off * field + log_odds.max(0.0) + (1.0 + (-log_odds.abs()).exp()).ln()
    }
}

/// The largest of a group's row-major fields, and the sum of their weights at β beside that one's.
#[cube]
pub fn softmax(fields: &Tensor<f32>, start: usize, end: usize, beta: f32) -> (f32, f32) {
    let mut largest = fields[start];
    let mut total = 0.0f32;
    for place in start..end {
        largest = largest.max(fields[place]);
    }
    for place in start..end {
        total += ((fields[place] - largest) * beta).exp();
    }
    (largest, total)
}

/// Replaces the row-major fields of one-hot units by a draw or by their means, a group to a thread.
#[cube(launch)]
pub fn respond_by_group(
    fields: &mut Tensor<f32>,
    edges: &Tensor<u32>,
    beta: f32,
    key: &Address,
    #[comptime] is_draw: bool,
) {
    let (groups, rows) = (edges.shape(2) - 1, fields.shape(1));
    let (line, group) = (ABSOLUTE_POS / groups, ABSOLUTE_POS % groups);
    if line < fields.shape(0) * rows {
        let first = line * fields.shape(2);
        let (start, end) = (first + edges[group] as usize, first + edges[group + 1] as usize);
        let (largest, total) = softmax(fields, start, end, beta);
        let share = random::uniform(key, line / rows, group, line % rows, rows) * total;
        let mut sum = 0.0f32;
        for place in start..end {
            let weight = ((fields[place] - largest) * beta).exp();
            let is_chosen = sum < share && (sum + weight >= share || place + 1 == end);
            fields[place] = if is_draw { f32::cast_from(is_chosen) } else { weight / total };
            sum += weight;
        }
    }
}
