//! The loss, and its two sides.

use burn::prelude::{Backend, Tensor};

use crate::backend::{Link, States, ops};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layer {
    Visible,
    Hidden,
}

impl Layer {
    /// A model seen from this layer.
    pub fn view_of<B: Backend>(self, upward: &Link<B>) -> Link<B> {
        match self {
            Self::Visible => upward.clone(),
            Self::Hidden => upward.reversed(),
        }
    }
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
}

/// Each repeat's weighted free energy in the positive phase less that in the negative phase,
/// `[repeats, 1, 1]`.
pub fn loss<B: Backend>(upward: &Link<B>, positive: Phase<B>, negative: Phase<B>) -> Tensor<B, 3> {
    let term = |phases: &[(f32, Phase<B>)]| {
        let states = Vec::from_iter(phases.iter().map(|(_, phase)| phase.states.clone()));
        let shapes = Vec::from_iter(states.iter().map(States::dims));
        let mut weights = Vec::with_capacity(shapes.iter().map(|shape| shape[0] * shape[1]).sum());
        for repeat in 0..shapes[0][0] {
            for ((sign, phase), &[_, rows, _]) in phases.iter().zip(&shapes) {
                match &phase.weights {
                    Some(own) => {
                        weights.extend(own[repeat * rows..][..rows].iter().map(|own| sign * own))
                    }
                    None => weights.resize(weights.len() + rows, sign / rows as f32),
                }
            }
        }
        ops().weighted_free_energy(&phases[0].1.layer.view_of(upward), &states, weights)
    };
    // Phases of one layer share the work of a single pass.
    if positive.layer == negative.layer {
        term(&[(1.0, positive), (-1.0, negative)])
    } else {
        term(&[(1.0, positive)]) - term(&[(1.0, negative)])
    }
}
