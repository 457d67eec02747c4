//! The model: its parameters, free energy and conditionals.

mod export;
mod phase;
mod single;
mod stack;
#[cfg(test)]
mod tests;

pub use phase::{Layer, Phase, loss};
pub use single::{Parameters, Rbm};
pub use stack::Stack;
