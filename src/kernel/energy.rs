//! The free energy of some states, and its gradient.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array1, Array2, Axis, aview1, azip};

use super::activation::marginalise;
use super::lookup::Lookups;
use super::product::{Left, Right};
use super::tile::{self, Strip, Tile, WIDTH, share};
use super::{Kind, Levels, Matrix, Projection, normal};

impl Projection<'_> {
    /// The free energy of each row of `states`.
    pub fn free_energy(&self, biases: [&[f32]; 2], states: &Matrix) -> Vec<f32> {
        let [source_bias, target_offset] = biases;
        let normalisers = match &self.target_kind {
            Kind::Two => return self.marginalised(biases, states).0,
            Kind::OneHot(groups) => self.by_groups(states, groups).log_normalisers(),
            Kind::Normal(precision) => {
                let squares = |tile: &mut Tile| dispatch!(self.isa, simd => normal::half_squares(simd, precision, tile));
                let widths: f64 = precision
                    .iter()
                    .map(|&p| (std::f64::consts::TAU / f64::from(p)).ln() / 2.0)
                    .sum();
                let mut sums = vec![widths; states.rows()];
                self.add_by_tile(states, &mut sums, squares, drop);
                sums
            }
        };
        // The offsets' term is linear in the fields, and so in the states.
        let through = aview1(source_bias).to_owned() - self.weight.dot(&aview1(target_offset));
        let constant = f64::from(aview1(target_offset).dot(&aview1(self.target_bias)));
        let linear = self.bias_terms(through.as_slice().expect("new"), states);
        linear
            .iter()
            .zip(normalisers)
            .map(|(linear, log)| (constant - linear - log) as f32)
            .collect()
    }

    /// The sum of those with `weights`, where the target units are two-valued. Then its gradients with
    /// respect to the weight and, as rows, the two biases and any precisions of the source units.
    pub fn weighted_free_energy(
        &self,
        biases: [&[f32]; 2],
        states: &Matrix,
        weights: &[f32],
    ) -> Vec<Array2<f32>> {
        let (energies, slopes) = self.marginalised(biases, states);
        let sum: f64 =
            energies.iter().zip(weights).map(|(energy, weight)| f64::from(energy * weight)).sum();
        let (isa, shift, span) = (self.isa, self.shift(states), self.levels_of(states).span());
        let (by_unit, totals, squares) = match states {
            Matrix::Bits(bits) => {
                let turned = bits.transpose(isa);
                (Left::Bits(Lookups::new(isa, &turned)), turned.dot(isa, weights).into(), None)
            }
            Matrix::Reals(values) => {
                let [mut totals, mut squares] = [(); 2].map(|()| Array1::zeros(values.ncols()));
                for (row, weight) in values.outer_iter().zip(weights) {
                    azip!((total in &mut totals, square in &mut squares, v in row) {
                        *total += weight * v;
                        *square += weight * v * v / 2.0;
                    });
                }
                (Left::Reals(values.t()), totals, self.source_precision.map(|_| squares))
            }
        };
        let total = weights.iter().copied().map(f64::from).sum::<f64>() as f32;
        let source_bias = totals * -span - &aview1(&shift) * total;

        let (targets, ones) = (self.weight.ncols(), vec![1.0; weights.len()]);
        let tiles_down = slopes.len() / targets.div_ceil(WIDTH);
        let (weight, totals) = tile::assemble_with(
            [shift.len(), targets],
            weights.len(),
            |region| {
                let tiles = &slopes[region.columns.start / WIDTH * tiles_down..][..tiles_down];
                let columns = region.columns.clone();
                let (mut tile, totals) =
                    by_unit.multiply(isa, &ones, &WeightedSlopes { tiles, weights }, region);
                dispatch!(isa, simd => {
                    for (strip, &shift) in tile.strips.iter_mut().zip(&shift[tile.region.rows.clone()]) {
                        let on = std::mem::replace(strip, Strip::ZERO);
                        strip.add_scaled(simd, shift, &totals);
                        strip.add_scaled(simd, span, &on);
                    }
                });
                (tile, (columns, totals))
            },
        );
        let mut target_bias = vec![0.0; targets];
        for (columns, totals) in totals {
            target_bias[columns.clone()].copy_from_slice(&totals.0[..columns.len()]);
        }
        let rows = [source_bias, target_bias.into()].into_iter().chain(squares);
        let rows = rows.map(|row| row.insert_axis(Axis(0)));
        [ndarray::array![[sum as f32]], weight].into_iter().chain(rows).collect()
    }

    /// The free energies, and ∂F/∂x for each row's fields x in the order of [`tile::regions`].
    fn marginalised(
        &self,
        [source_bias, target_offset]: [&[f32]; 2],
        states: &Matrix,
    ) -> (Vec<f32>, Vec<Tile>) {
        let mut energies = self.bias_terms(source_bias, states);
        energies.iter_mut().for_each(|term| *term = -*term);
        let terms = |tile: &mut Tile| {
            let offsets = &target_offset[tile.region.columns.clone()];
            dispatch!(self.isa, simd => marginalise(simd, self.target, offsets, tile))
        };
        let slopes = self.add_by_tile(states, &mut energies, terms, |slopes| slopes);
        (energies.into_iter().map(|energy| energy as f32).collect(), slopes)
    }

    /// Adds each tile of fields' `terms` to its rows' sums, and gives what `keep` makes of the tiles.
    fn add_by_tile<T: Send>(
        &self,
        states: &Matrix,
        sums: &mut [f64],
        terms: impl Fn(&mut Tile) -> Vec<f32> + Send + Sync,
        keep: impl Fn(Tile) -> T + Send + Sync,
    ) -> Vec<T> {
        let (fields, rows, targets) = (self.fields(states), states.rows(), self.weight.ncols());
        let work = rows * targets * (states.columns() + Levels::COST);
        let parts = share(tile::regions(rows, targets), work, |region| {
            let mut tile = fields(region);
            (tile.region.rows.clone(), terms(&mut tile), keep(tile))
        });
        let add = |(rows, terms, kept): (Range<usize>, Vec<f32>, T)| {
            sums[rows].iter_mut().zip(terms).for_each(|(sum, term)| *sum += f64::from(term));
            kept
        };
        parts.into_iter().map(add).collect()
    }
}

/// One column of tiles, with each row multiplied by its weight.
struct WeightedSlopes<'a> {
    tiles: &'a [Tile],
    weights: &'a [f32],
}

impl Right for WeightedSlopes<'_> {
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, first: usize, _: Range<usize>, strips: &mut [Strip]) {
        let height = self.tiles[0].strips.len();
        let slopes = &self.tiles[first / height].strips[first % height..];
        for ((strip, slopes), &weight) in strips.iter_mut().zip(slopes).zip(&self.weights[first..])
        {
            *strip = Strip::ZERO;
            strip.add_scaled(simd, weight, slopes);
        }
    }
}
