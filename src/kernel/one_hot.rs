//! What groups of one-hot units do with their fields.
//!
//! Groups have any sizes, so fields are turned until a lane is a row. A softmax is then arithmetic
//! between whole vectors.

use std::ops::Range;

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::Array2;

use super::reading::turn;
use super::threads::share;
use super::tile::{self, LANES, Region, Tile, Vector, WIDTH, spans};
use super::{BitMatrix, Distribution, Groups, Isa, Levels, math};
use crate::rng::Key;

/// The fields of a one-hot layer for some rows.
pub struct Fields<'a, F> {
    pub isa: Isa,
    pub groups: &'a Groups,
    pub rows: usize,
    /// What one field costs, in multiply-adds.
    pub depth: usize,
    pub tile: F,
}

/// One group of a vector of rows.
struct Softmax<'a> {
    group: usize,
    first_row: usize,
    /// e^(field − largest) for each unit.
    weights: &'a [Vector],
    largest: Vector,
    total: Vector,
}

impl<F: Fn(Region) -> Tile + Send + Sync> Fields<'_, F> {
    /// A draw with the fields times β.
    pub fn draw(&self, beta: f32, key: Key) -> BitMatrix {
        let mut uniforms = Distribution::Uniform
            .draw(self.isa, key, [self.groups.count(), self.rows])
            .into_raw_vec_and_offset()
            .0;
        uniforms.extend([0.0; LANES]);
        let parts = self.each(beta, |chosen: &mut Vec<_>, softmax| {
            let uniforms = &uniforms[softmax.group * self.rows + softmax.first_row..][..LANES];
            let states = dispatch!(self.isa, simd => choose(simd, &softmax, uniforms));
            chosen.push((self.groups.get(softmax.group).start, softmax.first_row, states));
        });
        let mut bits = BitMatrix::zeros(self.rows, self.groups.units());
        for (first_unit, first_row, states) in parts.into_iter().flatten() {
            for (row, state) in (first_row..self.rows).zip(states) {
                bits.set(row, first_unit + state as usize, true);
            }
        }
        bits
    }

    /// The probability that each unit is on.
    pub fn means(&self) -> Array2<f32> {
        let parts = self.each(1.0, |means: &mut Vec<_>, softmax| {
            for (unit, weights) in self.groups.get(softmax.group).zip(softmax.weights) {
                let shares: Vector =
                    std::array::from_fn(|lane| weights[lane] / softmax.total[lane]);
                means.push((unit, softmax.first_row, shares));
            }
        });
        let mut means = Array2::zeros((self.rows, self.groups.units()));
        for (unit, first_row, shares) in parts.into_iter().flatten() {
            (first_row..self.rows).zip(shares).for_each(|(row, share)| means[[row, unit]] = share);
        }
        means
    }

    /// Each row's sum over the groups of ln Σ exp(field).
    pub fn log_normalisers(&self) -> Vec<f64> {
        let parts =
            self.each(1.0, |logs: &mut Vec<_>, Softmax { first_row, largest, total, .. }| {
                logs.push((first_row, dispatch!(self.isa, simd => {
                let log = math::log2(f32x16::simd_from(simd, total));
                Vector::from(log.mul_add(std::f32::consts::LN_2, f32x16::simd_from(simd, largest)))
            })));
            });
        let mut sums = vec![0.0; self.rows];
        for (first_row, logs) in parts.into_iter().flatten() {
            sums[first_row..].iter_mut().zip(logs).for_each(|(sum, log)| *sum += f64::from(log));
        }
        sums
    }

    /// Folds every softmax into one of some results. Each row meets its groups in order.
    fn each<T: Default + Send>(
        &self,
        beta: f32,
        visit: impl Fn(&mut T, Softmax) + Send + Sync,
    ) -> Vec<T> {
        let (edges, height) = (self.groups.edges(), tile::height(self.rows, self.groups.units()));
        let down =
            |panel: Range<usize>| spans(self.rows, height).map(move |rows| (panel.clone(), rows));
        let tasks = panels(edges).into_iter().flat_map(down).collect();
        let work = self.rows * self.groups.units() * (self.depth + Levels::COST);
        share(tasks, work, |(panel, rows)| {
            let (first, units) = (edges[panel.start], edges[panel.end] - edges[panel.start]);
            let tiles = Vec::from_iter(spans(units, WIDTH).map(|span| {
                let columns = first + span.start..first + span.end;
                (self.tile)(Region { rows: rows.clone(), columns })
            }));
            let (mut result, mut turned) = (T::default(), vec![[0.0; LANES]; tiles.len() * WIDTH]);
            for block in spans(rows.len(), LANES) {
                dispatch!(self.isa, simd => turn_rows(simd, &tiles, block.clone(), &mut turned));
                for group in panel.clone() {
                    let weights = &mut turned[edges[group] - first..edges[group + 1] - first];
                    let [largest, total] =
                        dispatch!(self.isa, simd => exponentiate(simd, beta, weights));
                    let first_row = rows.start + block.start;
                    visit(&mut result, Softmax { group, first_row, weights, largest, total });
                }
            }
            result
        })
    }
}

/// Runs of whole groups that nearly fill whole tiles.
fn panels(edges: &[usize]) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    for group in 1..edges.len() - 1 {
        let first = edges[starts[starts.len() - 1]];
        let room = (edges[group] - first).next_multiple_of(WIDTH);
        if edges[group + 1] - first > room && 8 * (edges[group] - first) >= 7 * room {
            starts.push(group);
        }
    }
    starts.push(edges.len() - 1);
    starts.array_windows().map(|&[start, end]| start..end).collect()
}

/// Gives each column of the tiles a vector of up to 16 `rows`. Spare lanes repeat the last row.
#[simd]
fn turn_rows<S: Simd>(simd: S, tiles: &[Tile], rows: Range<usize>, turned: &mut [Vector]) {
    for (tile, turned) in tiles.iter().zip(turned.as_chunks_mut::<WIDTH>().0) {
        for (vector, turned) in turned.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            turn(
                simd,
                |lane| &tile.strips[(rows.start + lane).min(rows.end - 1)].0.as_chunks().0[vector],
                |unit, lane, values| turned[unit][lane..][..values.len()].copy_from_slice(values),
            );
        }
    }
}

/// Replaces a group's fields by their weights, and gives the largest field and the weights' total.
#[simd]
fn exponentiate<S: Simd>(simd: S, beta: f32, fields: &mut [Vector]) -> [Vector; 2] {
    let (mut largest, mut total) = (f32x16::splat(simd, f32::MIN), f32x16::splat(simd, 0.0));
    for field in &*fields {
        largest = largest.max(f32x16::load_array_ref(simd, field));
    }
    for field in fields {
        let weight = math::exp_of_negative((f32x16::load_array_ref(simd, field) - largest) * beta);
        total += weight;
        weight.store_array(field);
    }
    [largest.into(), total.into()]
}

/// For each row, the first unit at which the running sum of the weights reaches its uniform share.
#[simd]
fn choose<S: Simd>(simd: S, softmax: &Softmax, uniforms: &[f32]) -> Vector {
    let share = f32x16::from_slice(simd, uniforms) * f32x16::load_array_ref(simd, &softmax.total);
    let (mut sum, mut passed) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
    for weight in &softmax.weights[..softmax.weights.len() - 1] {
        sum += f32x16::load_array_ref(simd, weight);
        passed = sum.simd_lt(share).select(passed + 1.0, passed);
    }
    passed.into()
}
