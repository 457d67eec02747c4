//! Parallel tempering: a ladder of models with energies βE, whose chains trade places.

use burn::prelude::Backend;

use super::{Pace, gibbs};
use crate::backend::{Link, States, ops};
use crate::kernel::{Distribution, Isa};
use crate::rng::{Key, Purpose};

/// Sweeps each of two or more `rungs`, spaced evenly in β from 0 to 1, and then swaps neighbours:
/// odd pairs and then even ones, max(2, √rungs) times. A lone pair is tried once, since a second try
/// undoes most swaps between two good states.
///
/// Gives the share of swaps accepted by each pair, for each repeat in turn.
pub fn temper<B: Backend>(
    upward: &Link<B>,
    rungs: &mut [States<B>],
    pace: Pace,
    key: Key,
) -> Vec<f64> {
    let (count, [repeats, chains, _]) = (rungs.len(), rungs[0].dims());
    let link = |rung: usize| {
        if rung + 1 < count {
            let beta = rung as f32 / (count - 1) as f32;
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

    // A state moves at most one rung in each half of a round, so only nearby energies are needed.
    let rounds = if count == 2 { 1 } else { count.isqrt().max(2) };
    let nearby = |rung: usize| rung.saturating_sub(2 * rounds)..count.min(rung + 2 * rounds + 1);
    let energies = Vec::from_iter(
        (0..count)
            .map(|rung| ops().download(ops().free_energy(&links[rung], &rungs[nearby(rung)]))),
    );

    // For each repeat and chain, the rung from which the state now on each rung came.
    let mut origins = Vec::from_iter(0..count).repeat(repeats * chains);
    let mut rates = vec![0.0; repeats * (count - 1)];
    for (repeat, (ladders, rates)) in
        origins.chunks_mut(chains * count).zip(rates.chunks_mut(count - 1)).enumerate()
    {
        let key = key.of(Purpose::Swap).skip_repeats(repeat);
        let uniforms = Distribution::Uniform.draw(Isa::new(), key, [rounds * (count - 1), chains]);
        for (chain, ladder) in ladders.chunks_mut(count).enumerate() {
            let energy = |rung: usize, origin: usize| {
                let nearby = nearby(rung);
                energies[rung][(repeat * nearby.len() + origin - nearby.start) * chains + chain]
            };
            for round in 0..rounds {
                for lower in (1..count - 1).step_by(2).chain((0..count - 1).step_by(2)) {
                    let (below, above) = (ladder[lower], ladder[lower + 1]);
                    let gain = (energy(lower, below) - energy(lower, above))
                        + (energy(lower + 1, above) - energy(lower + 1, below));
                    if gain >= 0.0 || uniforms[[round * (count - 1) + lower, chain]] < gain.exp() {
                        ladder.swap(lower, lower + 1);
                        rates[lower] += 1.0;
                    }
                }
            }
        }
    }

    let before = rungs.to_vec();
    for (rung, states) in rungs.iter_mut().enumerate() {
        let nearby = nearby(rung);
        let row = |(row, ladder): (usize, &[usize])| {
            (ladder[rung] - nearby.start) * repeats * chains + row
        };
        *states = States::select(
            &before[nearby.clone()],
            origins.chunks(count).enumerate().map(row),
            &upward.source,
        );
    }
    rates.into_iter().map(|accepted| accepted / (rounds * chains) as f64).collect()
}
