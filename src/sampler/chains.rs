//! How chains start and how they move. States are visible, `[repeats, chains, visible]`.

use burn::prelude::{Backend, Tensor};

use crate::backend::{Gaussian, Link, ops, random};
use crate::kernel::{Distribution, Response};
use crate::rng::{Key, Purpose};

/// Belief generation: hidden fields as the data's mean and covariance imply, then h, then v.
pub fn start_from_belief<B: Backend>(
    upward: &Link<B>,
    data: &Gaussian<B>,
    chains: usize,
    key: Key,
) -> Tensor<B, 3> {
    let hidden = ops().respond_to_gaussian(
        upward,
        data,
        chains,
        key.of(Purpose::Noise),
        draw(key, Purpose::Hidden),
    );
    ops().respond(&upward.reversed(), hidden, draw(key, Purpose::Visible))
}

/// Independent units with the given means, `[1, 1, visible]`.
pub fn start_from_means<B: Backend>(
    upward: &Link<B>,
    means: Tensor<B, 3>,
    chains: usize,
    key: Key,
) -> Tensor<B, 3> {
    let ([repeats, visible, _], levels) = (upward.weight.dims(), upward.source.levels);
    let shape = [repeats, chains, visible];
    let thresholds =
        random(Distribution::Uniform, key, shape, &means.device()) * levels.span() + levels.off;
    (thresholds - means).lower_elem(0.0).float() * levels.span() + levels.off
}

/// Block Gibbs sampling: each sweep draws the hidden layer and then the visible one.
pub fn gibbs<B: Backend>(
    upward: &Link<B>,
    states: Tensor<B, 3>,
    sweeps: usize,
    key: Key,
) -> Tensor<B, 3> {
    let (downward, key) = (upward.reversed(), key.of(Purpose::Sweep));
    (0..sweeps).fold(states, |visible, sweep| {
        let key = key.at(sweep as u64);
        let hidden = ops().respond(upward, visible, draw(key, Purpose::Hidden));
        ops().respond(&downward, hidden, draw(key, Purpose::Visible))
    })
}

fn draw(key: Key, purpose: Purpose) -> Response {
    Response::Draw(key.of(purpose))
}
