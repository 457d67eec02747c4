//! The visible half of Gibbs-Langevin sampling (Liao, Kornblith, Ren, Fleet and Hinton 2022).
//!
//! Given the hidden layer, v follows dv = −∇E dt + √2 dW for a time t. The paper takes small steps and
//! corrects their error with a Metropolis test. But ∇E = (v − m) / σ² is linear, so the motion has a
//! closed form, with ρ = exp(−t / σ²):
//!
//! v′ = m + ρ (v − m) + σ √(1 − ρ²) z
//!
//! That is the limit of many small steps, costs one, and leaves nothing for a test to correct.

use burn::prelude::{Backend, Tensor};

use crate::backend::{Link, Side, States, ops};
use crate::kernel::Kind;
use crate::rng::Key;

pub struct Langevin<B: Backend> {
    /// The model whose draws are all of v′ but ρv.
    fresh: Link<B>,
    /// ρ
    memory: Tensor<B, 3>,
}

impl<B: Backend> Langevin<B> {
    /// The motion for `time` times the mean variance, if the visible units are Gaussian.
    pub fn new(downward: &Link<B>, time: f64) -> Option<Self> {
        let (visible, precision) = (&downward.target, downward.target.kind.precision()?.clone());
        let ones = precision.ones_like();
        let decay = precision.clone() * (ones.clone() / precision.clone()).mean_dim(2) * time;
        let memory = decay.clamp_min(1e-6).neg().exp();
        let share = ones / (memory.clone() + 1.0);
        let kind = Kind::Normal(precision * share.clone() / (memory.clone().neg() + 1.0));
        let target = Side { bias: visible.bias.clone() * share.clone(), kind, ..visible.clone() };
        let fresh = Link::new(downward.weight.clone() * share, downward.source.clone(), target);
        Some(Self { fresh, memory })
    }

    pub fn step(&self, visible: &States<B>, hidden: &States<B>, key: Key) -> States<B> {
        let [fresh, old] = [&ops().draw(&self.fresh, hidden, key), visible]
            .map(|states| states.to_values(self.fresh.target.levels));
        States::Values(fresh + old * self.memory.clone())
    }
}
