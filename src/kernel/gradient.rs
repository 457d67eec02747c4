//! The gradient of a weighted sum of free energies.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array1, Array2, Axis, aview1, azip};

use super::activation::marginalise;
use super::blocks::Right;
use super::lookup::{Lookups, Precision, shallow, sparse};
use super::product::{Left, add_row};
use super::threads::{both, share};
use super::tile::{self, Band, MAX_ROWS, Region, Strip, Tile, WIDTH, spans};
use super::{BitMatrix, Isa, Matrix, Projection, dense};

/// Up to this many weights, a large batch is summed a block of rows at a time. A block's slopes stay
/// in cache, and a small gradient has too few tiles of its own for the threads.
const IN_BLOCKS: usize = 1 << 18;

/// The states with a row for each unit, and each unit's weighted sums.
struct ByUnit {
    operand: Operand,
    totals: Array1<f32>,
    /// Of half of each square, for real numbers.
    squares: Option<Array1<f32>>,
}

enum Operand {
    Shallow(BitMatrix),
    /// With the strips that are made together.
    Sparse(BitMatrix, usize),
    Deep(Left),
}

impl ByUnit {
    fn new(isa: Isa, states: &Matrix, weights: &[f32]) -> Self {
        match states {
            Matrix::Bits(bits) => {
                let turned = bits.transpose(isa);
                let totals = bits.column_sums(isa, weights).into();
                let operand = if bits.rows() <= tile::SHORT {
                    Operand::Shallow(turned)
                } else if let Some(together) = sparse::plan(isa, &turned) {
                    Operand::Sparse(turned, together)
                } else {
                    Operand::Deep(Left::Bits(Lookups::new(isa, &turned, Precision::Full)))
                };
                Self { operand, totals, squares: None }
            }
            Matrix::Reals(values) => {
                let [mut totals, mut squares] = [(); 2].map(|()| Array1::zeros(values.ncols()));
                dispatch!(isa, _ => for (row, weight) in values.outer_iter().zip(weights) {
                    azip!((total in &mut totals, square in &mut squares, v in row) {
                        *total += weight * v;
                        *square += weight * v * v / 2.0;
                    });
                });
                let operand =
                    Operand::Deep(Left::Reals(dense::transposed(isa, values.view()).into_shared()));
                Self { operand, totals, squares: Some(squares) }
            }
        }
    }
}

impl Projection<'_> {
    /// The sum of the rows' free energies with `weights`, where the target units are two-valued. Then its
    /// gradients with respect to the weight and, as rows, the two biases and any precisions of the source units.
    pub fn weighted_free_energy(
        &self,
        biases: [&[f32]; 2],
        states: &Matrix,
        weights: &[f32],
    ) -> Vec<Array2<f32>> {
        if weights.len() <= MAX_ROWS || self.weight.len() > IN_BLOCKS {
            return self.sum_at_once(biases, states, weights);
        }
        let (blocks, work) = (spans(weights.len(), MAX_ROWS), weights.len() * self.weight.len());
        let each = share(blocks.collect(), work, |rows| {
            self.sum_at_once(biases, &states.select(rows.clone()), &weights[rows])
        });
        let add = |sums: Vec<_>, block| sums.into_iter().zip(block).map(|(a, b)| a + b).collect();
        each.into_iter().reduce(add).expect("several blocks")
    }

    fn sum_at_once(
        &self,
        [bias, offset]: [&[f32]; 2],
        states: &Matrix,
        weights: &[f32],
    ) -> Vec<Array2<f32>> {
        let (isa, shift, span) = (self.isa, self.shift(states), self.levels_of(states).span());
        let ((terms, slopes), ByUnit { operand, totals, squares }) = both(
            weights.len() * self.weight.len(),
            || self.slopes(offset, states, weights),
            || ByUnit::new(isa, states, weights),
        );
        let (squares, targets) =
            (squares.filter(|_| self.source_precision.is_some()), self.weight.ncols());
        let weight = match operand {
            Operand::Shallow(bits) => shallow::product(isa, &bits, &shift, &slopes, targets),
            Operand::Sparse(bits, together) => {
                sparse::product(isa, (&bits, together), &shift, &slopes, targets)
            }
            Operand::Deep(left) => by_tiles(isa, &left, &shift, &slopes, [weights.len(), targets]),
        };
        let total = weights.iter().copied().map(f64::from).sum::<f64>() as f32;
        let source_bias = totals * -span - &aview1(&shift) * total;
        let target_bias = slopes.iter().flat_map(|band| band.total.0).take(targets).collect();

        // The source layer's own energy is linear in its parameters, so their gradients give it.
        let own = (source_bias.iter().zip(bias))
            .chain(squares.iter().flatten().zip(self.source_precision.unwrap_or_default()))
            .map(|(&slope, &parameter)| f64::from(slope) * f64::from(parameter));
        let others = terms.iter().zip(weights).map(|(term, &weight)| term * f64::from(weight));
        let sum = own.chain(others).sum::<f64>();
        let rows = [source_bias, target_bias].into_iter().chain(squares);
        let rows = rows.map(|row| row.insert_axis(Axis(0)));
        [ndarray::array![[sum as f32]], weight].into_iter().chain(rows).collect()
    }

    /// The target layer's part of each row's free energy, and the sum's slope in each field. Tiles have
    /// that times the source units' span, so that a bit that is set adds it as it is, and totals do not.
    fn slopes(&self, offsets: &[f32], states: &Matrix, weights: &[f32]) -> (Vec<f64>, Vec<Band>) {
        let (mut terms, span) = (vec![0.0; weights.len()], self.levels_of(states).span());
        let scaled = Vec::from_iter(weights.iter().map(|weight| weight * span));
        let to_slopes = |tile: &mut Tile| {
            let Region { rows, columns } = tile.region.clone();
            dispatch!(self.isa, simd => marginalise(simd, self.target, &offsets[columns], Some(&scaled[rows]), tile))
        };
        let with_sums = |mut tile: Tile| {
            let sums = dispatch!(self.isa, simd => block_sums(simd, &tile.strips));
            if weights.len() > tile::SHORT || states.bits().is_none() {
                tile.strips.resize(tile.strips.len().next_multiple_of(WIDTH), Strip::ZERO);
            }
            (sums, tile)
        };
        let mut bands = Vec::new();
        for (sums, tile) in self.add_by_tile(states, &mut terms, to_slopes, with_sums) {
            let band = tile.region.columns.start / WIDTH;
            bands.resize_with(band + 1, || Band { tiles: Vec::new(), total: Strip::ZERO });
            dispatch!(self.isa, simd => for sum in &sums {
                bands[band].total.add_scaled(simd, span.recip(), sum);
            });
            bands[band].tiles.push(tile);
        }
        (terms, bands)
    }
}

/// The product of the states, given `by_unit` and each unit's `shift`, with the slopes.
fn by_tiles(
    isa: Isa,
    by_unit: &Left,
    shift: &[f32],
    slopes: &[Band],
    [rows, targets]: [usize; 2],
) -> Array2<f32> {
    tile::assemble(isa, [shift.len(), targets], rows, |region| {
        let band = &slopes[region.columns.start / WIDTH];
        let all_off = |unit: usize| Strip(band.total.0.map(|total| total * shift[unit]));
        let mut tile = dispatch!(isa, _ => Tile::filled(region, all_off));
        by_unit.multiply(isa, &[], Right::Band(band), &mut tile);
        tile
    })
}

/// The sum of each block of strips. A whole tile's would depend on its height, and so on the threads.
#[simd]
fn block_sums<S: Simd>(simd: S, strips: &[Strip]) -> Vec<Strip> {
    let mut sums = vec![Strip::ZERO; strips.len().div_ceil(WIDTH)];
    for (sum, block) in sums.iter_mut().zip(strips.chunks(WIDTH)) {
        add_row(simd, &[1.0; WIDTH], block, sum);
    }
    sums
}
