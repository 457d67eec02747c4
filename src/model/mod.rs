//! The model: its parameters, free energy and conditionals.

mod enumeration;
mod export;
mod parameters;
mod phase;
mod single;
mod stack;
#[cfg(test)]
mod tests;

pub use enumeration::Enumeration;
pub use parameters::Parameters;
pub use phase::{Layer, Phase, loss};
pub use single::Rbm;
pub use stack::{Stack, fixed, learned};
