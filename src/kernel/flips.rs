//! The probability of each unit given the rest of its layer.
//!
//! A flip multiplies each target unit's odds by a factor that depends on the weight alone. So a
//! product of `P(off) + P(on) × factor` stands in for an exponential and a logarithm at every weight.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::tile::{self, LANES, MAX_ROWS, Vector, share, spans};
use super::{BitMatrix, Projection, math};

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
        let mut sums = Vec::with_capacity(states.rows());
        for part in spans(states.rows(), MAX_ROWS) {
            let bits = states.select(part.clone());
            let fields = tile::assemble([part.len(), targets], sources, self.fields(&bits));
            let blocks =
                share(spans(part.len(), BLOCK).collect(), part.len() * sources * targets, |rows| {
                    let chances = Vec::from_iter(rows.clone().map(|row| {
                        let odds = self
                            .exps(fields.row(row).iter().map(|field| field * self.target.span()));
                        Vec::from_iter(odds.iter().map(|odds| {
                            [
                                odds.map(|odds| 1.0 / (1.0 + odds)),
                                odds.map(|odds| odds / (1.0 + odds)),
                            ]
                        }))
                    }));
                    let mut sums = vec![0.0; rows.len()];
                    for unit in
                        ((part.start + rows.start) / BLOCK % stride..sources).step_by(stride)
                    {
                        for ((row, chances), sum) in rows.clone().zip(&chances).zip(&mut sums) {
                            let (factors, linear) = &flips[unit][usize::from(bits.get(row, unit))];
                            let gain = linear
                                + dispatch!(self.isa, simd => log_product(simd, chances, factors));
                            *sum -= stride as f64
                                * (gain.max(0.0) + f64::from((-gain.abs() as f32).exp().ln_1p()));
                        }
                    }
                    sums
                });
            sums.extend(blocks.concat());
        }
        sums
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
