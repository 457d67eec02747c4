//! The path from independent units to a model: energies (1 − β) E₀ + β E, where E₀ has no weights.
//!
//! The base has about the model's own means in both layers. So they change little along the path,
//! and chains have less to catch up with.

use burn::prelude::{Backend, Tensor};

use super::{Clamp, Gibbs};
use crate::backend::{Link, Side, States, ops, upload};
use crate::model::Stack;
use crate::rng::{Key, Purpose};
use crate::unit::Visible;

/// No state of the base is rarer than about this, so that chains can start in any of them.
const RAREST: f64 = 1e-3;

pub struct AnnealingPath<B: Backend> {
    /// The model, less the base.
    upward: Link<B>,
    downward: Link<B>,
    /// Its visible and its hidden layer.
    base: [Side<B>; 2],
}

impl<B: Backend> AnnealingPath<B> {
    /// The path to a sampler's model, which is that of a stack of one at some temperature. It starts from
    /// visible units with these means, and hidden ones with those that the `typical` states give.
    pub fn new(model: &Gibbs<B>, stack: &Stack<B>, means: &[f32], typical: &States<B>) -> Self {
        let Link { source, target, .. } = &model.upward;
        let hidden = ops().download(ops().means(&model.upward, typical).mean_dim(1));
        let hidden = Visible::Two(stack.visible.units().hidden()).biases(&hidden, RAREST);
        let hidden =
            Side { bias: upload(hidden, target.bias.dims(), &stack.device()), ..target.clone() };
        let base = [stack.independent(means, RAREST), hidden];
        let (source, target) =
            (source.plus(&base[0].scaled(-1.0)), target.plus(&base[1].scaled(-1.0)));
        Self {
            downward: Link {
                source: target.clone(),
                target: source.clone(),
                ..model.downward.clone()
            },
            upward: Link { source, target, ..model.upward.clone() },
            base,
        }
    }

    /// That of the base, for a model with no offsets.
    pub fn log_z(&self) -> f64 {
        self.base.iter().map(Side::log_z).sum()
    }

    /// Draws from the base.
    pub fn start(&self, chains: usize, key: Key) -> States<B> {
        ops().draw_alone(&self.base[0], chains, key)
    }

    /// A sweep at the second β, and how much each chain's log-weight gains from the first to that.
    pub fn step(&self, states: &States<B>, betas: [f32; 2], key: Key) -> (States<B>, Tensor<B, 3>) {
        let Self { upward, downward, base: [visible_base, hidden_base] } = self;
        let (hidden, gains) =
            ops().anneal(upward, &hidden_base.bias, states, betas, key.of(Purpose::Hidden));
        (draw(downward, visible_base, &hidden, betas[1], key.of(Purpose::Visible)), gains)
    }

    /// Takes chains from the base to the model, with a sweep at each step.
    pub fn climb(
        &self,
        states: States<B>,
        steps: usize,
        clamp: Option<&Clamp<B>>,
        key: Key,
    ) -> States<B> {
        let Self { upward, downward, base: [visible_base, hidden_base] } = self;
        (1..=steps).fold(Clamp::apply(clamp, states), |visible, step| {
            let (beta, key) = (step as f32 / steps as f32, key.of(Purpose::Rung).at(step as u64));
            let hidden = draw(upward, hidden_base, &visible, beta, key.of(Purpose::Hidden));
            Clamp::apply(
                clamp,
                draw(downward, visible_base, &hidden, beta, key.of(Purpose::Visible)),
            )
        })
    }
}

fn draw<B: Backend>(
    link: &Link<B>,
    base: &Side<B>,
    states: &States<B>,
    beta: f32,
    key: Key,
) -> States<B> {
    // The draw multiplies the energy by β, and the base's must come out whole.
    let (mut link, beta) = (link.clone(), beta.max(1e-9));
    link.target = link.target.plus(&base.scaled(beta.recip()));
    ops().draw_at(&link, states, beta, key)
}
