//! Weights for states in proportion to their probability.

use burn::prelude::Backend;

use crate::backend::{Link, States, ops};

/// softmax(−F) over each repeat's rows.
pub fn by_probability<B: Backend>(link: &Link<B>, states: &States<B>) -> Vec<f32> {
    let mut weights = ops().download(ops().free_energy(link, std::slice::from_ref(states)));
    for weights in weights.chunks_mut(states.dims()[1]) {
        let lowest = weights.iter().copied().fold(f32::INFINITY, f32::min);
        // Far smaller weights would change no sum, and subnormal ones would slow every product.
        weights.iter_mut().for_each(|energy| {
            *energy = if *energy - lowest > 40.0 { 0.0 } else { (lowest - *energy).exp() }
        });
        let total = weights.iter().copied().map(f64::from).sum::<f64>() as f32;
        weights.iter_mut().for_each(|weight| *weight /= total);
    }
    weights
}

/// How many equally weighted chains would give the same variance.
pub fn effective_size(weights: &[f32]) -> f64 {
    weights.iter().map(|&weight| f64::from(weight).powi(2)).sum::<f64>().recip()
}
