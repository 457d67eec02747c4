//! The negative phase without approximation.

use burn::prelude::Backend;

use super::weights;
use crate::error::{Result, TENSOR_LIMIT};
use crate::eval::Enumeration;
use crate::model::{Phase, Stack};

/// Refuses a model whose every state would not fit in one phase.
pub fn check_exact(visible: usize, hidden: usize) -> Result<()> {
    Enumeration::new(visible, hidden).within(TENSOR_LIMIT, "the exact gradient").map(drop)
}

/// Every state of the smaller layer, weighted by its probability.
pub fn exact_phase<B: Backend>(stack: &Stack<B>) -> Phase<B> {
    let [_, visible, hidden] = stack.dims();
    let enumeration = Enumeration::new(visible, hidden);
    let link = stack.seen_from(enumeration.layer);
    let states = enumeration.states(&link, 0..enumeration.count());
    Phase {
        layer: enumeration.layer,
        weights: Some(weights::by_probability(&link, &states)),
        states,
    }
}
