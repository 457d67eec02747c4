//! Elementary functions on vectors. Each polynomial is a Chebyshev interpolant, highest power first.

use std::f32::consts::{LN_2, LOG2_E};

use fearless_simd::{f32x16, i32x16, prelude::*, u32x16};

use super::tile::{LANES, Vector};

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: f32x16<S>, coefficients: [f32; N]) -> f32x16<S> {
    let mut sum = f32x16::splat(x.simd, coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// Adding 1.5 × 2²³ rounds to an integer and leaves it in the lowest bits.
pub const ROUNDER: f32 = 12_582_912.0;
/// The bound on the size of an exponent, which keeps results from overflowing or turning subnormal.
pub const RANGE: f32 = 80.0;

/// eˣ, with x held to ±[`RANGE`].
#[inline(always)]
pub fn exp<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    exp_of_negative(x.min(RANGE))
}

/// The same for an x that needs no upper bound.
#[inline(always)]
pub fn exp_of_negative<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // 2ᶠ on [−½, ½].
    const POWER: [f32; 6] = [0.0013390863, 0.009676032, 0.05550357, 0.24022107, LN_2, 1.0];
    let x = x.max(-RANGE);
    let whole = x.mul_add(LOG2_E, ROUNDER);
    let power = polynomial(x.mul_sub(LOG2_E, whole - ROUNDER), POWER);
    (power.bitcast::<u32x16<S>>() + (whole.bitcast::<u32x16<S>>() << 23)).bitcast()
}

/// The exponent and the mantissa, from 1 to 2, of a positive, normal x.
#[inline(always)]
pub fn take_apart<S: Simd>(x: f32x16<S>) -> (i32x16<S>, f32x16<S>) {
    let bits = x.bitcast::<u32x16<S>>();
    ((bits >> 23).cast_signed() - 127, ((bits & 0x007F_FFFF) | 1f32.to_bits()).bitcast())
}

#[inline(always)]
pub fn log2<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // log₂(1 + f) on [0, 1].
    const LOG: [f32; 8] = [
        0.014440352,
        -0.07565138,
        0.18875274,
        -0.3219603,
        0.4720869,
        -0.72031605,
        1.4426476,
        3.6856142e-7,
    ];
    let (exponent, mantissa) = take_apart(x);
    exponent.to_float::<f32x16<S>>() + polynomial(mantissa - 1.0, LOG)
}

/// Subtracts from each of `sums` the natural logarithm of its positive, normal product.
#[inline(always)]
pub fn subtract_logs<S: Simd>(simd: S, sums: &mut [f32], products: &[f32]) {
    for (sums, products) in sums.chunks_mut(LANES).zip(products.chunks(LANES)) {
        let mut padded = [1.0; LANES];
        padded[..products.len()].copy_from_slice(products);
        let logs = log2(f32x16::simd_from(simd, padded)) * LN_2;
        sums.iter_mut().zip(logs.as_slice()).for_each(|(sum, log)| *sum -= log);
    }
}

/// The standard normal quantile's magnitude as a function of √(−log₂ tail) − 3, which is nearly straight.
pub const QUANTILE: [f32; 9] = [
    -3.7799316e-5,
    1.10632594e-4,
    -5.995391e-5,
    3.5595542e-4,
    -0.0022812288,
    0.008302146,
    -0.031413283,
    1.3089747,
    2.8856308,
];

/// Replaces each p in [2⁻²⁴, 1 − 2⁻²⁴] by its standard normal quantile, to within 1e-4.
#[inline(always)]
pub fn normal_quantiles<S: Simd>(simd: S, values: &mut [Vector]) {
    // In a single pass, each operation would wait for the one before. The sign says which tail it is.
    for values in values.chunks_mut(64) {
        for values in &mut *values {
            let p = f32x16::load_array_ref(simd, values);
            log2(p.min(-p + 1.0)).copysign(p - 0.5).store_array(values);
        }
        for values in &mut *values {
            let logs = f32x16::load_array_ref(simd, values);
            logs.abs().sqrt().copysign(logs).store_array(values);
        }
        for values in values {
            let roots = f32x16::load_array_ref(simd, values);
            polynomial(roots.abs() - 3.0, QUANTILE).copysign(roots).store_array(values);
        }
    }
}

/// ln Σ exp x of single values, without overflow.
pub fn log_sum_exp(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = values.clone().fold(f64::NEG_INFINITY, f64::max);
    largest + values.map(|value| (value - largest).exp()).sum::<f64>().ln()
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::kernel::instruction_sets;

    #[test]
    fn exp_matches_the_standard_library() {
        for isa in instruction_sets() {
            for x in (-6000..=6000).map(|step| step as f32 / 100.0) {
                let ours = dispatch!(isa, simd => exp(f32x16::splat(simd, x))[0]);
                // Rounding x·log₂e costs an error in proportion to x.
                let tolerance = 4e-7 + 1e-7 * f64::from(x.abs());
                assert!((f64::from(ours) / f64::from(x).exp() - 1.0).abs() < tolerance, "{x}");
            }
        }
    }

    #[test]
    fn the_normal_quantile_inverts_the_integrated_density() {
        for isa in instruction_sets() {
            let (step, mut mass) = (1e-3, 0.0);
            for x in (-8000..0).map(|index| f64::from(index + 1) * step) {
                mass +=
                    step * (-(x - step / 2.0).powi(2) / 2.0).exp() / std::f64::consts::TAU.sqrt();
                let quantile = |p: f64| {
                    let mut values = [[p as f32; LANES]];
                    dispatch!(isa, simd => normal_quantiles(simd, &mut values));
                    f64::from(values[0][0])
                };
                assert!(mass < 6e-8 || (quantile(mass) - x).abs() < 1e-4, "{x}");
                assert!(mass < 1e-3 || (quantile(1.0 - mass) + x).abs() < 1e-4, "{x}");
            }
        }
    }
}
