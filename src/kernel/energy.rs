//! The free energy of some states.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::aview1;

use super::activation::marginalise;
use super::lookup::Precision;
use super::threads::share;
use super::tile::{self, Tile};
use super::{Kind, Levels, Matrix, Projection, normal};

impl Projection<'_> {
    /// The free energy of each row of `states`.
    pub fn free_energy(&self, biases: [&[f32]; 2], states: &Matrix) -> Vec<f32> {
        let [source_bias, target_offset] = biases;
        let normalisers = match &self.target_kind {
            Kind::Two => return self.tempered_free_energies(biases, states, &[1.0]),
            Kind::OneHot(groups) => {
                self.by_groups(states, groups, Precision::Full).log_normalisers()
            }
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

    /// The same with the energy times each β in turn, where the target units are two-valued.
    pub fn tempered_free_energies(
        &self,
        [source_bias, target_offset]: [&[f32]; 2],
        states: &Matrix,
        betas: &[f32],
    ) -> Vec<f32> {
        let own = self.bias_terms(source_bias, states);
        let scaled = |&beta: &f32| own.iter().map(move |own| -own * f64::from(beta));
        let mut sums = Vec::from_iter(betas.iter().flat_map(scaled));
        let terms = |tile: &mut Tile| {
            let offsets = &target_offset[tile.region.columns.clone()];
            let at = |&beta: &f32| {
                let offsets = Vec::from_iter(offsets.iter().map(|offset| offset * beta));
                dispatch!(self.isa, simd => marginalise(simd, self.target.tempered(beta), &offsets, None, tile))
            };
            betas.iter().flat_map(at).collect()
        };
        self.add_by_tile(states, &mut sums, terms, drop);
        sums.into_iter().map(|energy| energy as f32).collect()
    }

    /// Adds each tile of fields' `terms` to its rows' sums, of which there may be several sets, and
    /// gives what `keep` makes of the tiles.
    pub(super) fn add_by_tile<T: Send>(
        &self,
        states: &Matrix,
        sums: &mut [f64],
        terms: impl Fn(&mut Tile) -> Vec<f32> + Send + Sync,
        keep: impl Fn(Tile) -> T + Send + Sync,
    ) -> Vec<T> {
        let (fields, rows, targets) =
            (self.fields(states, Precision::Full), states.rows(), self.weight.ncols());
        let work = rows * targets * (states.columns() + Levels::COST);
        let parts = share(tile::regions(rows, targets), work, |region| {
            let mut tile = fields(region);
            (tile.region.rows.clone(), terms(&mut tile), keep(tile))
        });
        let add = |(own, terms, kept): (Range<usize>, Vec<f32>, T)| {
            let sums = sums.chunks_mut(rows).flat_map(|set| &mut set[own.clone()]);
            sums.zip(terms).for_each(|(sum, term)| *sum += f64::from(term));
            kept
        };
        parts.into_iter().map(add).collect()
    }
}
