//! Bounds on the partition function that hold for certain, for a model with no offsets.

use std::collections::BTreeSet;

use burn::prelude::Backend;

use super::rows::{log_sum_exp, log_weights};
use crate::backend::{Link, States, ops};
use crate::kernel::BitMatrix;
use crate::rng::Key;
use crate::unit::Units;

/// Z is at least the weight of these visible states, and of the hidden ones drawn from them.
pub fn lower<B: Backend>(upward: &Link<B>, found: &[States<B>], key: Key) -> f64 {
    let hidden = Vec::from_iter(
        (0..).zip(found).map(|(index, states)| ops().draw(upward, states, key.at(index))),
    );
    weight_of(upward, found).max(weight_of(&upward.reversed(), &hidden))
}

fn weight_of<B: Backend>(link: &Link<B>, parts: &[States<B>]) -> f64 {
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
pub fn upper<B: Backend>(upward: &Link<B>, units: Units) -> f64 {
    let [weights, visible, hidden] = [&upward.weight, &upward.source.bias, &upward.target.bias]
        .map(|tensor| ops().download(tensor.clone()));
    let [off, on] = [units.levels().off, units.levels().on].map(f64::from);
    let unit = |(weights, &bias): (&[f32], &f32)| {
        let best = |value: f64| {
            let couplings = weights.iter().map(|&weight| value * f64::from(weight));
            value * f64::from(bias)
                + couplings.map(|coupling| (coupling * off).max(coupling * on)).sum::<f64>()
        };
        log_sum_exp([best(off), best(on)].into_iter())
    };
    weights.chunks(hidden.len()).zip(&visible).map(unit).sum::<f64>()
        + hidden.iter().map(|&bias| units.log_normaliser(bias.into())).sum::<f64>()
}
