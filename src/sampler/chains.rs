//! How chains start and how they move. States are visible, `[repeats, chains, visible]`.

use burn::prelude::{Backend, Tensor};

use crate::backend::{Gaussian, Link, States, ops, random};
use crate::kernel::Distribution;
use crate::rng::{Key, Purpose};

/// Belief generation: hidden fields as the data's mean and covariance imply, then h, then v.
pub fn start_from_belief<B: Backend>(
    upward: &Link<B>,
    data: &Gaussian<B>,
    chains: usize,
    key: Key,
) -> States<B> {
    let hidden = ops().draw_from_gaussian(
        upward,
        data,
        chains,
        [key.of(Purpose::Noise), key.of(Purpose::Hidden)],
    );
    ops().draw(&upward.reversed(), &hidden, key.of(Purpose::Visible))
}

/// Independent units with the given means, `[1, 1, visible]`.
pub fn start_from_means<B: Backend>(
    upward: &Link<B>,
    means: Tensor<B, 3>,
    chains: usize,
    key: Key,
) -> States<B> {
    let ([repeats, visible, _], levels) = (upward.weight.dims(), upward.source.levels);
    let uniforms = random(Distribution::Uniform, key, [repeats, chains, visible], &means.device());
    let on = (uniforms * levels.span() + levels.off - means).lower_elem(0.0);
    States::Values(on.float() * levels.span() + levels.off)
}

/// Block Gibbs sampling: each sweep draws the hidden layer and then the visible one.
pub fn gibbs<B: Backend>(
    upward: &Link<B>,
    states: States<B>,
    sweeps: usize,
    key: Key,
) -> States<B> {
    let (downward, key) = (upward.reversed(), key.of(Purpose::Sweep));
    (0..sweeps).fold(states, |visible, sweep| {
        let key = key.at(sweep as u64);
        let hidden = ops().draw(upward, &visible, key.of(Purpose::Hidden));
        ops().draw(&downward, &hidden, key.of(Purpose::Visible))
    })
}
