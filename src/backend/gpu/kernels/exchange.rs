//! The swaps of parallel tempering, a thread to a ladder.

use cubecl::prelude::*;

use super::at;
use super::random::{self, Address};

/// `energies` has, for each rung, those of the chains of nearby rungs: from `starts[rung]` on, were
/// they to begin at the first rung. `origins`, `[rungs, repeats, chains]`, becomes the place in that
/// shape that each state came from, and `accepted`, `[repeats, chains, pairs]`, the share of swaps.
#[cube(launch)]
pub fn swap(
    energies: &Tensor<f32>,
    starts: &Tensor<u32>,
    rounds: usize,
    key: &Address,
    origins: &mut Tensor<u32>,
    accepted: &mut Tensor<f32>,
) {
    let (chains, pairs) = (accepted.shape(1), accepted.shape(2));
    let (ladders, own) = (accepted.shape(0) * chains, ABSOLUTE_POS);
    if own >= ladders {
        terminate!();
    }
    let (repeat, chain) = (own / chains, own % chains);
    for rung in 0..pairs + 1 {
        origins[rung * ladders + own] = (rung * ladders + own) as u32;
    }
    for pair in 0..pairs {
        accepted[own * pairs + pair] = 0.0;
    }
    for half in 0..2 * rounds {
        for lower in range_stepped(1 - half % 2, pairs, 2usize) {
            let (cool, warm) = ((lower + 1) * ladders + own, lower * ladders + own);
            let (below, above) = (origins[warm], origins[cool]);
            let (from_below, from_above) = (below as usize / ladders, above as usize / ladders);
            let (low, high) = (starts[lower] as usize, starts[lower + 1] as usize);
            let gain = (at(energies, repeat, (low + from_below) * chains + chain, 0)
                - at(energies, repeat, (low + from_above) * chains + chain, 0))
                + (at(energies, repeat, (high + from_above) * chains + chain, 0)
                    - at(energies, repeat, (high + from_below) * chains + chain, 0));
            let chance = gain.min(0.0).exp();
            if random::is_below(chance, key, repeat, half / 2 * pairs + lower, chain, chains) {
                origins[warm] = above;
                origins[cool] = below;
                accepted[own * pairs + lower] += 1.0 / rounds as f32;
            }
        }
    }
}
