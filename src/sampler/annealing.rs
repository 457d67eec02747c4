//! The path from independent units to a model: energies (1 − β) E₀ + β E, where E₀ has biases alone.
//!
//! The base has about the model's own means in both layers. So they change little along the path,
//! and chains have less to catch up with.

use burn::prelude::{Backend, Tensor};

use super::{Clamp, Gibbs, start_from_means};
use crate::backend::{Link, Side, States, ops, upload};
use crate::rng::{Key, Purpose};
use crate::unit::Units;

/// No unit of the base is more certain than this, so that chains can start with any of them on.
const RAREST: f64 = 1e-3;

pub struct Path<B: Backend> {
    /// The model, less the base's biases.
    difference: Gibbs<B>,
    /// Those, for the visible and the hidden layer.
    biases: [Tensor<B, 3>; 2],
    means: Tensor<B, 3>,
    /// That of the base, for a model with no offsets.
    pub log_z: f64,
}

impl<B: Backend> Path<B> {
    /// The path to one model from visible units that are on with these frequencies, and hidden ones
    /// that are on as often as they are for the `typical` visible states.
    pub fn new(model: &Gibbs<B>, units: Units, frequencies: &[f64], typical: &States<B>) -> Self {
        let hidden = ops().download(ops().means(&model.upward, typical).mean_dim(1));
        let hidden = Vec::from_iter(hidden.into_iter().map(|mean| units.probability(mean).into()));
        let layers = [frequencies, &hidden]
            .map(|layer| Vec::from_iter(layer.iter().map(|on| on.clamp(RAREST, 1.0 - RAREST))));
        let row = |layer: &Vec<f64>, value: fn(Units, f64) -> f32| {
            let values = layer.iter().map(|&on| value(units, on)).collect();
            upload::<B>(values, [1, 1, layer.len()], &model.upward.weight.device())
        };
        let biases = layers.each_ref().map(|layer| row(layer, Units::field));
        let less = |side: &Side<B>, base: &Tensor<B, 3>| Side {
            bias: side.bias.clone() - base.clone(),
            ..side.clone()
        };
        let (source, target) =
            (less(&model.upward.source, &biases[0]), less(&model.upward.target, &biases[1]));
        Self {
            difference: Gibbs {
                downward: Link {
                    weight: model.downward.weight.clone(),
                    source: target.clone(),
                    target: source.clone(),
                },
                upward: Link { weight: model.upward.weight.clone(), source, target },
            },
            biases,
            means: row(&layers[0], Units::mean),
            log_z: layers
                .iter()
                .flatten()
                .map(|&on| units.log_normaliser(units.field(on).into()))
                .sum(),
        }
    }

    /// Draws from the base.
    pub fn start(&self, chains: usize, key: Key) -> States<B> {
        start_from_means(&self.difference.upward, self.means.clone(), chains, key)
    }

    /// A sweep at the second β, and how much each chain's log-weight gains from the first to that.
    pub fn step(&self, states: &States<B>, betas: [f32; 2], key: Key) -> (States<B>, Tensor<B, 3>) {
        let (Gibbs { upward, downward }, [visible_base, hidden_base]) =
            (&self.difference, &self.biases);
        let (hidden, gains) =
            ops().anneal(upward, hidden_base, states, betas, key.of(Purpose::Hidden));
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
        let (Gibbs { upward, downward }, [visible_base, hidden_base]) =
            (&self.difference, &self.biases);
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
    base: &Tensor<B, 3>,
    states: &States<B>,
    beta: f32,
    key: Key,
) -> States<B> {
    // The draw multiplies every bias by β, and the base's must come out whole.
    let (mut link, beta) = (link.clone(), beta.max(1e-9));
    link.target.bias = link.target.bias + base.clone() / beta;
    ops().draw_at(&link, states, beta, key)
}
