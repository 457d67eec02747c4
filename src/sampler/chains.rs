//! How chains start and how they move. States are visible, `[repeats, chains, visible]`.

use burn::prelude::{Backend, Tensor};

use crate::backend::{Gaussian, Link, States, ops, random};
use crate::kernel::{BitMatrix, Distribution, Levels};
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

/// Visible units that keep known values.
pub struct Clamp<B: Backend> {
    known: States<B>,
    free: States<B>,
    levels: Levels,
}

impl<B: Backend> Clamp<B> {
    /// Holds each unit that is not `free` as `known` has it. Both have a row for each chain.
    pub fn new(upward: &Link<B>, known: BitMatrix, free: BitMatrix) -> Self {
        let ([repeats, ..], levels) = (upward.weight.dims(), upward.source.levels);
        let [known, free] = [known, free]
            .map(|bits| States::from_bits(bits, repeats, levels, &upward.weight.device()));
        Self { known, free, levels }
    }

    pub fn apply(clamp: Option<&Self>, drawn: States<B>) -> States<B> {
        match clamp {
            Some(Self { known, free, levels }) => ops().overlay([&drawn, free, known], *levels),
            None => drawn,
        }
    }
}

/// Block Gibbs sampling: each sweep draws the hidden layer and then the visible one.
pub struct Gibbs<B: Backend> {
    pub upward: Link<B>,
    pub downward: Link<B>,
}

impl<B: Backend> Gibbs<B> {
    /// Sweeps that repay a transposed copy of the weights.
    const MANY: usize = 16;

    /// A sampler that will make about this many sweeps.
    pub fn new(upward: &Link<B>, sweeps: usize) -> Self {
        let downward = upward.reversed();
        Self {
            upward: upward.clone(),
            downward: if sweeps < Self::MANY { downward } else { downward.laid_out() },
        }
    }

    /// The hidden and the visible states of one sweep.
    pub fn sweep(&self, visible: &States<B>, clamp: Option<&Clamp<B>>, key: Key) -> [States<B>; 2] {
        let hidden = ops().draw(&self.upward, visible, key.of(Purpose::Hidden));
        let visible = ops().draw(&self.downward, &hidden, key.of(Purpose::Visible));
        [hidden, Clamp::apply(clamp, visible)]
    }

    pub fn run(
        &self,
        states: States<B>,
        sweeps: usize,
        clamp: Option<&Clamp<B>>,
        key: Key,
    ) -> States<B> {
        let key = key.of(Purpose::Sweep);
        (0..sweeps).fold(states, |visible, sweep| {
            let [_, visible] = self.sweep(&visible, clamp, key.at(sweep as u64));
            visible
        })
    }
}

/// The states after some sweeps with no clamp.
pub fn gibbs<B: Backend>(
    upward: &Link<B>,
    states: States<B>,
    sweeps: usize,
    key: Key,
) -> States<B> {
    Gibbs::new(upward, sweeps).run(states, sweeps, None, key)
}
