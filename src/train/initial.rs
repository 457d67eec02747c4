//! The model that training starts from.

use burn::prelude::Backend;

use super::{Centring, Config};
use crate::backend::{random, upload};
use crate::kernel::Distribution;
use crate::model::Stack;
use crate::rng::{Key, Purpose};

/// A stack for data with this many rows, whose columns are on with these frequencies.
pub fn stack<B: Backend>(
    config: &Config,
    rows: usize,
    frequencies: &[f64],
    repeats: usize,
    key: Key,
    device: &B::Device,
) -> Stack<B> {
    let (units, rows) = (config.units, rows as f64);
    let row =
        |values: Vec<f32>| upload::<B>(values.repeat(repeats), [repeats, 1, values.len()], device);
    let visible = |wanted: bool, value: &dyn Fn(f64) -> f32| {
        row(frequencies.iter().map(|&on| if wanted { value(on) } else { 0.0 }).collect())
    };
    let hidden = |value: f32| row(vec![value; config.hidden]);

    let shape = [repeats, frequencies.len(), config.hidden];
    let weight =
        random(Distribution::Normal, key.of(Purpose::Weights), shape, device) * config.weight_std;
    // One imagined row of each value keeps the bias of a constant column finite.
    let visible_bias =
        visible(config.bias_from_data, &|on| units.field((on * rows + 1.0) / (rows + 2.0)));
    let offsets = [
        visible(config.centring != Centring::None, &|on| units.mean(on)),
        hidden(if config.centring == Centring::Both { units.mean(0.5) } else { 0.0 }),
    ];
    Stack::new(units, weight, visible_bias, config.hidden_bias.then(|| hidden(0.0)), offsets)
}
