//! The probability of each unit given the rest of its layer.
//!
//! A flip multiplies each target unit's odds by a factor that depends on the weight alone. So a
//! product of `P(off) + P(on) × factor` stands in for an exponential and a logarithm at every weight.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::lookup::Precision;
use super::threads::share;
use super::tile::{self, LANES, MAX_ROWS, Vector, spans};
use super::{BitMatrix, Groups, Matrix, Projection, log_sum_exp, math};

/// Rows that share one pass over the factors.
const BLOCK: usize = 8;

impl Projection<'_> {
    /// Σ ln p(unit | the others) for each row, where the target layer has no offsets.
    ///
    /// With a `stride` above one, each row has only one unit in so many, scaled up to stand for all.
    pub fn pseudo_likelihood(
        &self,
        source_bias: &[f32],
        states: &BitMatrix,
        stride: usize,
    ) -> Vec<f64> {
        let ((sources, targets), span) = (self.weight.dim(), self.source.span());
        // Each pair is for a unit that is off, and then for one that is on.
        let flips = share(
            self.weight.outer_iter().zip(source_bias).collect(),
            sources * targets,
            |(weights, bias)| {
                [span, -span].map(|change| {
                    let factors = self
                        .exps(weights.iter().map(|weight| weight * change * self.target.span()));
                    (factors, f64::from(change * (bias + self.target.off * weights.sum())))
                })
            },
        );
        self.sum_over_cells(states, sources, stride, |fields, row| {
            let (chances, flips) = (self.chances(fields.iter().copied()), &flips);
            move |unit| {
                let (factors, linear) = &flips[unit][usize::from(states.get(row, unit))];
                let gain =
                    linear + dispatch!(self.isa, simd => log_product(simd, &chances, factors));
                -gain.max(0.0) - f64::from((-gain.abs() as f32).exp().ln_1p())
            }
        })
    }

    /// The same for groups of one-hot units, each of which is emptied and then given every state.
    pub fn pseudo_likelihood_of_groups(
        &self,
        source_bias: &[f32],
        states: &BitMatrix,
        groups: &Groups,
        stride: usize,
    ) -> Vec<f64> {
        let factors = &Vec::from_iter(
            self.weight.outer_iter().map(|weights| self.exps(weights.iter().copied())),
        );
        self.sum_over_cells(states, groups.count(), stride, |fields, row| {
            move |group| {
                let units = groups.get(group);
                let own = units.clone().find(|&unit| states.get(row, unit)).unwrap_or(units.start);
                let chances = self.chances(
                    fields.iter().zip(self.weight.row(own)).map(|(field, own)| field - own),
                );
                let gains = Vec::from_iter(units.clone().map(|unit| {
                    f64::from(source_bias[unit])
                        + dispatch!(self.isa, simd => log_product(simd, &chances, &factors[unit]))
                }));
                gains[own - units.start] - log_sum_exp(gains.iter().copied())
            }
        })
    }

    /// Each row's sum over one cell in `stride`, where `scorer` takes its fields and scores a cell.
    fn sum_over_cells<F: Fn(usize) -> f64>(
        &self,
        states: &BitMatrix,
        cells: usize,
        stride: usize,
        scorer: impl Fn(Vec<f32>, usize) -> F + Send + Sync,
    ) -> Vec<f64> {
        let ((sources, targets), mut sums) = (self.weight.dim(), Vec::with_capacity(states.rows()));
        for part in spans(states.rows(), MAX_ROWS) {
            let bits = Matrix::Bits(states.select(part.clone()));
            let fields = tile::assemble(
                self.isa,
                [part.len(), targets],
                sources,
                self.fields(&bits, Precision::Full),
            );
            let blocks =
                share(spans(part.len(), BLOCK).collect(), part.len() * sources * targets, |rows| {
                    let scorers = Vec::from_iter(
                        rows.clone().map(|row| scorer(fields.row(row).to_vec(), part.start + row)),
                    );
                    let mut sums = vec![0.0; rows.len()];
                    for cell in ((part.start + rows.start) / BLOCK % stride..cells).step_by(stride)
                    {
                        for (score, sum) in scorers.iter().zip(&mut sums) {
                            *sum += stride as f64 * score(cell);
                        }
                    }
                    sums
                });
            sums.extend(blocks.concat());
        }
        sums
    }

    /// The probabilities that units with these fields are off and on.
    fn chances(&self, fields: impl ExactSizeIterator<Item = f32>) -> Vec<[Vector; 2]> {
        let both = |odds: Vector| {
            [odds.map(|odds| 1.0 / (1.0 + odds)), odds.map(|odds| odds / (1.0 + odds))]
        };
        self.exps(fields.map(|field| field * self.target.span())).into_iter().map(both).collect()
    }

    /// The exponentials, padded with ones.
    fn exps(&self, exponents: impl ExactSizeIterator<Item = f32>) -> Vec<Vector> {
        let mut vectors = vec![[0.0; LANES]; exponents.len().div_ceil(LANES)];
        vectors
            .as_flattened_mut()
            .iter_mut()
            .zip(exponents)
            .for_each(|(place, exponent)| *place = exponent);
        dispatch!(self.isa, simd => for vector in &mut vectors {
            math::exp(f32x16::load_array_ref(simd, vector)).store_array(vector);
        });
        vectors
    }
}

#[simd]
fn log_product<S: Simd>(simd: S, chances: &[[Vector; 2]], factors: &[Vector]) -> f64 {
    let (mut exponents, mut logs) = (i32x16::splat(simd, 0), f32x16::splat(simd, 0.0));
    // Mantissas are below two, so this many cannot overflow.
    for (chances, factors) in chances.chunks(64).zip(factors.chunks(64)) {
        let mut product = f32x16::splat(simd, 1.0);
        for ([off, on], factors) in chances.iter().zip(factors) {
            let (off, on) = (f32x16::load_array_ref(simd, off), f32x16::load_array_ref(simd, on));
            let (exponent, mantissa) =
                math::take_apart(on.mul_add(f32x16::load_array_ref(simd, factors), off));
            (exponents, product) = (exponents + exponent, product * mantissa);
        }
        logs += math::log2(product);
    }
    f64::from((logs + exponents.to_float::<f32x16<S>>()).reduce_sum()) * std::f64::consts::LN_2
}
