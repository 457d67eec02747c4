//! The free energy of two-valued states, and its gradient.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use ndarray::{Array1, Array2, Axis};

use super::activation::marginalise;
use super::lookup::{Lookups, Right};
use super::tile::{self, Strip, Tile, WIDTH, share};
use super::{BitMatrix, Isa, Levels, Projection};

/// What the free energy of some states leaves behind for its gradient.
#[derive(Debug)]
pub struct Energy {
    isa: Isa,
    states: BitMatrix,
    /// A state less its offset is `shift + span × bit`.
    shift: Vec<f32>,
    span: f32,
    /// ∂F/∂x for each row's fields x, in the order of [`tile::regions`].
    slopes: Vec<Tile>,
}

impl Energy {
    /// The free energy of each row of `states`, as a column.
    pub fn new(
        projection: &Projection,
        source_bias: &[f32],
        target_offset: &[f32],
        states: BitMatrix,
    ) -> (Array2<f32>, Self) {
        let (isa, shift, span) = (projection.isa, projection.shift(), projection.source.span());
        let (rows, targets) = (states.rows(), target_offset.len());
        let work = rows * targets * (states.columns() + Levels::COST);
        let tiles = {
            let fields = projection.fields(&states);
            share(tile::regions(rows, targets), work, |region| {
                let offsets = &target_offset[region.columns.clone()];
                let mut tile = fields(region);
                let sums = dispatch!(isa, simd => marginalise(simd, projection.target, offsets, &mut tile));
                (tile, sums)
            })
        };

        let mut energies = Vec::from_iter(
            projection.bias_terms(source_bias, &states).into_iter().map(|term| -term),
        );
        for (tile, sums) in &tiles {
            for (energy, &sum) in energies[tile.region.rows.clone()].iter_mut().zip(sums) {
                *energy += f64::from(sum);
            }
        }
        let energies = Array1::from_iter(energies.into_iter().map(|energy| energy as f32));
        let slopes = tiles.into_iter().map(|(tile, _)| tile).collect();
        (energies.insert_axis(Axis(1)), Self { isa, states, shift, span, slopes })
    }

    /// The gradient of the rows' free energies, summed with `weights`, with respect to the weight
    /// and, as rows, the source and target biases.
    pub fn gradient(&self, weights: &[f32]) -> [Array2<f32>; 3] {
        let (isa, by_unit) = (self.isa, self.states.transpose(self.isa));
        let total = weights.iter().copied().map(f64::from).sum::<f64>() as f32;
        let on = by_unit.dot(isa, weights).into_iter().zip(&self.shift);
        let source_bias =
            Array1::from_iter(on.map(|(on, shift)| -(self.span * on + shift * total)));

        let targets = self.slopes.last().expect("there are rows").region.columns.end;
        let (lookups, ones) = (Lookups::new(isa, &by_unit), vec![1.0; weights.len()]);
        let tiles_down = self.slopes.len() / targets.div_ceil(WIDTH);
        let (weight, totals) = tile::assemble_with(
            [self.shift.len(), targets],
            weights.len(),
            |region| {
                let tiles = &self.slopes[region.columns.start / WIDTH * tiles_down..][..tiles_down];
                let columns = region.columns.clone();
                let (mut tile, totals) =
                    lookups.multiply(isa, &ones, &WeightedSlopes { tiles, weights }, region);
                dispatch!(isa, simd => {
                    for (strip, &shift) in tile.strips.iter_mut().zip(&self.shift[tile.region.rows.clone()]) {
                        let on = std::mem::replace(strip, Strip::ZERO);
                        strip.add_scaled(simd, shift, &totals);
                        strip.add_scaled(simd, self.span, &on);
                    }
                });
                (tile, (columns, totals))
            },
        );
        let mut target_bias = vec![0.0; targets];
        for (columns, totals) in totals {
            target_bias[columns.clone()].copy_from_slice(&totals.0[..columns.len()]);
        }
        let [source_bias, target_bias] =
            [source_bias, target_bias.into()].map(|bias| bias.insert_axis(Axis(0)));
        [weight, source_bias, target_bias]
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
