//! One side of the loss.

use burn::prelude::Backend;

use crate::backend::States;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Visible,
    Hidden,
}

/// Weighted states of one layer. No gradient flows through the states or the weights.
#[derive(Clone, Debug)]
pub struct Phase<B: Backend> {
    pub layer: Layer,
    pub states: States<B>,
    /// A weight for each row, which sum to one in each repeat. Without them, rows count equally.
    pub weights: Option<Vec<f32>>,
}

impl<B: Backend> Phase<B> {
    /// Visible states that count equally.
    pub fn uniform(states: States<B>) -> Self {
        Self { layer: Layer::Visible, states, weights: None }
    }

    pub(super) fn append_weights(&self, repeat: usize, sign: f32, out: &mut Vec<f32>) {
        let [_, rows, _] = self.states.dims();
        match &self.weights {
            Some(weights) => {
                out.extend(weights[repeat * rows..][..rows].iter().map(|weight| sign * weight))
            }
            None => out.resize(out.len() + rows, sign / rows as f32),
        }
    }
}
