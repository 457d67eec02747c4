//! The model: its parameters, free energy and conditionals.

mod export;
mod single;
mod stack;
#[cfg(test)]
mod tests;

pub use single::{Parameters, Rbm};
pub use stack::{Phase, Stack};
