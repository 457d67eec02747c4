//! Exact draws from a model whose smaller layer can be enumerated.

use burn::prelude::Backend;
use rand::RngExt;

use crate::backend::{Link, States, ops};
use crate::error::{Result, TENSOR_LIMIT};
use crate::model::{Enumeration, Layer, Phase, Stack};
use crate::rng::{Key, Purpose};

pub struct Exact<B: Backend> {
    layer: Layer,
    /// The model seen from that layer.
    link: Link<B>,
    states: States<B>,
    /// The probability of each state and those before it.
    cumulative: Vec<f64>,
}

impl<B: Backend> Exact<B> {
    /// For the model of a stack of one, at the temperature of `upward`.
    pub fn new(stack: &Stack<B>, upward: &Link<B>) -> Result<Self> {
        let all = Enumeration::of(stack).within(TENSOR_LIMIT, "an exact start")?;
        let Phase { layer, states, weights } = all.phase(upward);
        let weights = weights.expect("probabilities");
        let cumulative = ops().download(weights).into_iter().scan(0.0, |sum, weight| {
            *sum += f64::from(weight);
            Some(*sum)
        });
        Ok(Self { layer, link: layer.view_of(upward), states, cumulative: cumulative.collect() })
    }

    pub fn draw(&self, chains: usize, key: Key) -> States<B> {
        let (mut stream, last) = (key.stream(), self.cumulative.len() - 1);
        let chosen = (0..chains).map(|_| {
            let share = stream.random::<f64>() * self.cumulative[last];
            self.cumulative[..last].partition_point(|&sum| sum <= share)
        });
        let (all, levels) = (std::slice::from_ref(&self.states), self.link.source.levels);
        let states = ops().select(all, &Vec::from_iter(chosen), 1, levels);
        match self.layer {
            Layer::Visible => states,
            Layer::Hidden => ops().draw(&self.link, &states, key.of(Purpose::Visible)),
        }
    }
}
