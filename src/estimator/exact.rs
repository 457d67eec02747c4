//! The negative phase without approximation.

use burn::prelude::Backend;

use crate::error::{Result, TENSOR_LIMIT};
use crate::model::{Enumeration, Phase, Stack};

/// Refuses a model whose every state would not fit in one phase.
pub fn check_exact(enumeration: Enumeration) -> Result<()> {
    enumeration.within(TENSOR_LIMIT, "the exact gradient").map(drop)
}

/// Every state of the smaller layer, weighted by its probability.
pub fn exact_phase<B: Backend>(stack: &Stack<B>) -> Phase<B> {
    Enumeration::of(stack).phase(&stack.upward())
}
