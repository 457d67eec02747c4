//! The model that training starts from.

use burn::prelude::{Backend, Tensor};

use super::{Centring, Config};
use crate::backend::{ops, random, upload};
use crate::kernel::Distribution;
use crate::model::{Stack, fixed, learned};
use crate::rng::{Key, Purpose};
use crate::unit::{IDLE_VARIANCE, Visible};

/// The least variance that a Gaussian unit starts with.
const LEAST_START: f64 = 0.05;

/// A stack for data with this many rows, whose units have these means.
pub fn stack<B: Backend>(
    config: &Config,
    visible: Visible,
    (rows, means): (usize, &[f32]),
    repeats: usize,
    key: Key,
    device: &B::Device,
) -> Stack<B> {
    let row =
        |values: Vec<f32>| upload::<B>(values.repeat(repeats), [repeats, 1, values.len()], device);
    let if_wanted =
        |wanted: bool, values| row(if wanted { values } else { vec![0.0; means.len()] });
    let hidden = |value: f32| row(vec![value; config.hidden]);

    let shape = [repeats, means.len(), config.hidden];
    let mut weight =
        random(Distribution::Normal, key.of(Purpose::Weights), shape, device) * config.weight_std;
    if let Some(varying) = varying(&visible, device) {
        weight = ops().scale_rows(weight, varying);
    }
    // One imagined row of each value keeps the bias of a constant column finite.
    let visible_bias = if_wanted(config.bias_from_data, visible.biases(means, 1.0 / rows as f64));
    let log_variance = visible.scale().map(|scale| {
        // The variance starts as what the hidden units leave unexplained.
        let left = (1.0 - config.hidden as f64 * config.weight_std.powi(2) / 4.0).max(LEAST_START);
        row(scale
            .spread
            .iter()
            .map(|&spread| if spread > 0.0 { left } else { IDLE_VARIANCE }.ln() as f32)
            .collect())
    });
    let is_centred = config.centring != Centring::None && log_variance.is_none();
    let hidden_mean = if config.centring == Centring::Both { config.units.mean(0.5) } else { 0.0 };
    Stack {
        weight: learned(weight),
        visible_bias: learned(visible_bias),
        hidden_bias: config.hidden_bias.then(|| learned(hidden(0.0))),
        log_variance: log_variance.map(learned),
        visible_offset: fixed(if_wanted(is_centred, means.to_vec())),
        hidden_offset: fixed(hidden(hidden_mean)),
        visible,
    }
}

/// If some Gaussian units are idle, since their column is constant, zero for those and one for the rest.
pub fn varying<B: Backend>(visible: &Visible, device: &B::Device) -> Option<Tensor<B, 3>> {
    let spread = &visible.scale().filter(|scale| scale.spread.contains(&0.0))?.spread;
    Some(upload(
        spread.iter().map(|&spread| f32::from(spread > 0.0)).collect(),
        [1, 1, spread.len()],
        device,
    ))
}
