//! Choosing among states on the host: by number, by weight, and by the swaps of tempering.

use std::ops::Range;

use burn::prelude::{Backend, Tensor};

use super::{Link, Ops, States, ops, upload};
use crate::kernel::{Distribution, Isa, Levels, Matrix};
use crate::rng::Key;

/// This many rungs, two or more, whose neighbours trade chains: odd pairs and then even ones in a round.
#[derive(Clone, Copy)]
pub struct Ladder(pub usize);

impl Ladder {
    /// A lone pair is tried once, since a second try undoes most swaps between two good states.
    pub fn rounds(self) -> usize {
        if self.0 == 2 { 1 } else { self.0.isqrt().max(2) }
    }

    /// The inverse temperature, which is spaced evenly from 0 to 1.
    pub fn beta(self, rung: usize) -> f32 {
        rung as f32 / (self.0 - 1) as f32
    }

    /// The model at a rung, whose energy is this one's times β.
    pub fn link<B: Backend>(self, upward: &Link<B>, rung: usize) -> Link<B> {
        if rung + 1 == self.0 {
            return upward.clone();
        }
        let (beta, mut link) = (self.beta(rung), upward.tempered(self.beta(rung)));
        // With no energy at all, real numbers would have no distribution, so they tend to standard normal.
        link.source.kind = link.source.kind.map(|precision| precision.clone() + (1.0 - beta));
        link
    }

    /// The rungs whose chains can reach this one, since they move one rung in each half of a round.
    pub fn nearby(self, rung: usize) -> Range<usize> {
        rung.saturating_sub(2 * self.rounds())..self.0.min(rung + 2 * self.rounds() + 1)
    }
}

pub fn select<B: Backend>(
    parts: &[States<B>],
    rows: &[usize],
    repeats: usize,
    levels: Levels,
) -> States<B> {
    let bits = parts.iter().map(|part| ops().bits(part, levels).map(Matrix::Bits));
    let all: Vec<_> = bits
        .collect::<Option<_>>()
        .unwrap_or_else(|| parts.iter().map(|part| part.to_matrix(levels, true)).collect());
    let chosen = Matrix::concat(&all).select(rows.iter().copied());
    States::from_matrix(chosen, repeats, levels, &parts[0].device())
}

pub fn weigh<B: Backend>(energies: Tensor<B, 3>) -> [Tensor<B, 3>; 2] {
    let (shape, device, mut weights) =
        (energies.dims(), energies.device(), ops().download(energies));
    let normalise = |weights: &mut [f32]| {
        let lowest = weights.iter().copied().fold(f32::INFINITY, f32::min);
        // Far smaller weights would change no sum, and subnormal ones would slow every product.
        weights.iter_mut().for_each(|energy| {
            *energy = if *energy - lowest > 40.0 { 0.0 } else { (lowest - *energy).exp() }
        });
        let total = weights.iter().copied().map(f64::from).sum::<f64>() as f32;
        weights.iter_mut().for_each(|weight| *weight /= total);
        weights.iter().map(|&weight| f64::from(weight).powi(2)).sum::<f64>().recip() as f32
    };
    let effective = weights.chunks_mut(shape[1]).map(normalise).collect();
    [upload(weights, shape, &device), upload(effective, [shape[0], 1, 1], &device)]
}

pub fn ladder_energies<B: Backend>(
    ops: &(impl Ops<B> + ?Sized),
    upward: &Link<B>,
    rungs: &[States<B>],
) -> Vec<Tensor<B, 3>> {
    let ladder = Ladder(rungs.len());
    let energies = |rung| ops.free_energy(&ladder.link(upward, rung), &rungs[ladder.nearby(rung)]);
    (0..rungs.len()).map(energies).collect()
}

pub fn exchange<B: Backend>(
    rungs: &mut [States<B>],
    energies: Vec<Tensor<B, 3>>,
    levels: Levels,
    key: Key,
) -> Tensor<B, 3> {
    let (ladder, pairs, [repeats, chains, _]) =
        (Ladder(rungs.len()), rungs.len() - 1, rungs[0].dims());
    let energies = Vec::from_iter(energies.into_iter().map(|energies| ops().download(energies)));
    let (nearby, rounds) =
        (Vec::from_iter((0..=pairs).map(|rung| ladder.nearby(rung))), ladder.rounds());

    // For each repeat and chain, the rung from which the state now on each rung came.
    let mut origins = Vec::from_iter(0..=pairs).repeat(repeats * chains);
    let mut accepted = vec![0; repeats * pairs];
    let each_repeat = origins.chunks_mut(chains * (pairs + 1)).zip(accepted.chunks_mut(pairs));
    for (repeat, (origins, accepted)) in each_repeat.enumerate() {
        let uniforms = Distribution::Uniform.draw(
            Isa::new(),
            key.skip_repeats(repeat),
            [rounds * pairs, chains],
        );
        for (chain, origins) in origins.chunks_mut(pairs + 1).enumerate() {
            let energy = |rung: usize, origin: usize| {
                energies[rung]
                    [(repeat * nearby[rung].len() + origin - nearby[rung].start) * chains + chain]
            };
            for round in 0..rounds {
                for lower in (1..pairs).step_by(2).chain((0..pairs).step_by(2)) {
                    let (below, above) = (origins[lower], origins[lower + 1]);
                    let gain = (energy(lower, below) - energy(lower, above))
                        + (energy(lower + 1, above) - energy(lower + 1, below));
                    if gain >= 0.0 || uniforms[[round * pairs + lower, chain]] < gain.exp() {
                        origins.swap(lower, lower + 1);
                        accepted[lower] += 1;
                    }
                }
            }
        }
    }

    let before = rungs.to_vec();
    for (rung, (states, nearby)) in rungs.iter_mut().zip(nearby).enumerate() {
        let row = |(row, origins): (usize, &[usize])| {
            (origins[rung] - nearby.start) * repeats * chains + row
        };
        let rows = Vec::from_iter(origins.chunks(pairs + 1).enumerate().map(row));
        *states = select(&before[nearby], &rows, repeats, levels);
    }
    let shares = accepted.into_iter().map(|count: usize| count as f32 / (rounds * chains) as f32);
    upload(shares.collect(), [repeats, 1, pairs], &before[0].device())
}
