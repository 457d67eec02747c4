//! The loss, and its two sides.

use burn::prelude::{Backend, Tensor};

use crate::backend::{Link, States, ops, upload};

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
    /// `[repeats, rows, 1]`, which sum to one in each repeat. Without them, rows count equally.
    pub weights: Option<Tensor<B, 3>>,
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
        ops().weighted_free_energy(&phases[0].1.layer.view_of(upward), &states, weights(phases))
    };
    // Phases of one layer share the work of a single pass.
    if positive.layer == negative.layer {
        term(&[(1.0, positive), (-1.0, negative)])
    } else {
        term(&[(1.0, positive)]) - term(&[(1.0, negative)])
    }
}

/// The weights of each phase in turn, with its sign.
fn weights<B: Backend>(phases: &[(f32, Phase<B>)]) -> Tensor<B, 3> {
    let equal = |phases: &[(f32, Phase<B>)]| {
        let mut weights = Vec::new();
        for (sign, phase) in phases {
            let [_, rows, _] = phase.states.dims();
            weights.resize(weights.len() + rows, sign / rows as f32);
        }
        let (states, rows) = (&phases[0].1.states, weights.len());
        upload(weights.repeat(states.dims()[0]), [states.dims()[0], rows, 1], &states.device())
    };
    if phases.iter().all(|(_, phase)| phase.weights.is_none()) {
        return equal(phases);
    }
    let own = |signed: &(f32, Phase<B>)| match &signed.1.weights {
        Some(weights) => weights.clone() * signed.0,
        None => equal(std::slice::from_ref(signed)),
    };
    Tensor::cat(phases.iter().map(own).collect(), 1)
}
