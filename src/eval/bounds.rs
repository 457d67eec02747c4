//! Bounds on the partition function that hold for certain, for a model with no offsets.

use std::collections::BTreeSet;
use std::f64::consts::TAU;

use burn::prelude::{Backend, Tensor};

use super::rows::log_weights;
use crate::backend::{Link, States, ops};
use crate::kernel::{BitMatrix, Kind, log_sum_exp};
use crate::rng::Key;

/// Z is at least the weight of these visible states, and of the hidden ones drawn from them.
pub fn lower<B: Backend>(upward: &Link<B>, found: &[States<B>], key: Key) -> f64 {
    let hidden = Vec::from_iter(
        (0..).zip(found).map(|(index, states)| ops().draw(upward, states, key.at(index))),
    );
    weight_of(upward, found).max(weight_of(&upward.reversed(), &hidden))
}

fn weight_of<B: Backend>(link: &Link<B>, parts: &[States<B>]) -> f64 {
    // Single real numbers have no weight.
    if link.source.kind.precision().is_some() {
        return f64::NEG_INFINITY;
    }
    let levels = link.source.levels;
    let parts = Vec::from_iter(parts.iter().map(|part| part.to_bits(levels)));
    let distinct = BTreeSet::from_iter(
        parts.iter().flat_map(|bits| (0..bits.rows()).map(|row| bits.row(row))),
    );
    let bits = BitMatrix::from_words(parts[0].columns(), Vec::from_iter(distinct).concat());
    log_sum_exp(
        log_weights(link, States::from_bits(bits, 1, levels, &link.weight.device()))[0]
            .iter()
            .copied(),
    )
}

/// Z is at most what it would be if each visible unit had the hidden layer that suits it best.
pub fn upper<B: Backend>(Link { weight, source, target, .. }: &Link<B>) -> f64 {
    let values = |tensor: &Tensor<B, 3>| {
        Vec::from_iter(ops().download(tensor.clone()).into_iter().map(f64::from))
    };
    let [off, on] = [source.levels.off, source.levels.on].map(f64::from);
    let (weights, hidden) = (values(weight), weight.dims()[2]);
    // The least and the greatest field on each visible unit.
    let fields =
        Vec::from_iter(weights.chunks(hidden).zip(values(&source.bias)).map(|(weights, bias)| {
            [f64::min, f64::max].map(|pick| {
                bias + weights.iter().map(|weight| pick(weight * off, weight * on)).sum::<f64>()
            })
        }));
    let visible: f64 = match &source.kind {
        Kind::Two => {
            let best =
                |[low, high]: [f64; 2]| [off, on].map(|value| (value * low).max(value * high));
            fields.iter().map(|&ends| log_sum_exp(best(ends).into_iter())).sum()
        }
        Kind::OneHot(groups) => {
            groups.iter().map(|units| log_sum_exp(fields[units].iter().map(|ends| ends[1]))).sum()
        }
        Kind::Normal(precision) => {
            let unit = |([low, high], p): (&[f64; 2], f64)| {
                ((low * low).max(high * high) / p + (TAU / p).ln()) / 2.0
            };
            fields.iter().zip(values(precision)).map(unit).sum()
        }
    };
    visible + target.log_z()
}
