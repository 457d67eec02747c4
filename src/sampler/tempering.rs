//! Parallel tempering: a ladder of models with energies βE, whose chains trade places.

use burn::prelude::{Backend, Tensor};

use super::{Pace, gibbs};
use crate::backend::{Ladder, Link, States, ops};
use crate::rng::{Key, Purpose};

/// Sweeps each of two or more `rungs`, spaced evenly in β from 0 to 1, and then swaps neighbours.
/// Gives the share of swaps accepted by each pair, `[repeats, 1, pairs]`.
pub fn temper<B: Backend>(
    upward: &Link<B>,
    rungs: &mut [States<B>],
    pace: Pace,
    key: Key,
) -> Tensor<B, 3> {
    let count = rungs.len();
    let link = |rung: usize| {
        if rung + 1 < count {
            let beta = Ladder(count).beta(rung);
            let mut link = upward.tempered(beta);
            // With no energy at all, real numbers would have no distribution, so they tend to standard normal.
            link.source.kind = link.source.kind.map(|precision| precision.clone() + (1.0 - beta));
            link
        } else {
            upward.clone()
        }
    };
    let links = Vec::from_iter((0..count).map(link));
    for (rung, (states, link)) in rungs.iter_mut().zip(&links).enumerate() {
        *states = gibbs(link, states.clone(), pace, key.of(Purpose::Rung).at(rung as u64));
    }

    let energies = ops().ladder_energies(&links, rungs);
    ops().exchange(rungs, energies, upward.source.levels, key.of(Purpose::Swap))
}
