//! Every state of a model's smaller layer.

use std::ops::Range;

use burn::prelude::Backend;

use super::{Layer, Phase, Stack};
use crate::backend::{Link, States, ops};
use crate::error::{Error, Result};
use crate::kernel::{BitMatrix, Groups};
use crate::unit::Visible;

/// The most fields that an evaluation computes.
const LIMIT: u128 = 1 << 36;

/// The layer of a model that has fewer states, as something to enumerate.
#[derive(Clone, Debug)]
pub struct Enumeration {
    pub layer: Layer,
    units: usize,
    /// Those of a categorical layer.
    groups: Option<Groups>,
    /// The base-two logarithm of the number of states.
    bits: f64,
    others: usize,
    /// What a state costs, in fields.
    cost: usize,
}

impl Enumeration {
    /// That for a visible layer of `width` units.
    pub fn new(visible: &Visible, width: usize, hidden: usize) -> Self {
        let (groups, bits) = match visible {
            Visible::Two(_) => (None, width as f64),
            Visible::Categorical(groups) => {
                (Some(groups.clone()), groups.iter().map(|units| (units.len() as f64).log2()).sum())
            }
            Visible::Gaussian(_) => (None, f64::INFINITY),
        };
        if (hidden as f64) < bits {
            // A few real numbers are no less work than a few hundred.
            let cost = if bits.is_finite() { width } else { width.max(1024) };
            Self {
                layer: Layer::Hidden,
                units: hidden,
                groups: None,
                bits: hidden as f64,
                others: width,
                cost,
            }
        } else {
            Self { layer: Layer::Visible, units: width, groups, bits, others: hidden, cost: hidden }
        }
    }

    pub fn of<B: Backend>(stack: &Stack<B>) -> Self {
        Self::new(&stack.visible, stack.dims()[1], stack.dims()[2])
    }

    /// The fields on the other layer, over all states of this one.
    pub fn fields(&self) -> u128 {
        self.bits.min(100.0).exp2().round() as u128 * self.cost as u128
    }

    /// Refuses to compute more than `limit` fields.
    pub fn within(self, limit: u128, what: &'static str) -> Result<Self> {
        if self.fields() > limit {
            let (units, most) =
                (self.bits.ceil() as usize, (limit / self.cost as u128).ilog2() as usize);
            return Err(Error::NotEnumerable { what, units, others: self.others, most });
        }
        Ok(self)
    }

    /// Refuses a model that is too large to evaluate.
    pub fn for_evaluation(self) -> Result<Self> {
        self.within(LIMIT, "exact evaluation")
    }

    pub fn count(&self) -> usize {
        self.bits.exp2().round() as usize
    }

    /// Every state, weighted by its probability in this model.
    pub fn phase<B: Backend>(&self, upward: &Link<B>) -> Phase<B> {
        let link = self.layer.view_of(upward);
        let states = self.states(&link, 0..self.count());
        let [weights, _] = ops().probabilities(&link, &states);
        Phase { layer: self.layer, states, weights: Some(weights) }
    }

    /// The states with these numbers, in every repeat of the model seen from the enumerated layer.
    pub fn states<B: Backend>(&self, link: &Link<B>, numbers: Range<usize>) -> States<B> {
        let words = match &self.groups {
            None => Vec::from_iter(numbers.map(|number| number as u64)),
            Some(groups) => {
                let mut bits = BitMatrix::zeros(numbers.len(), self.units);
                for (row, mut number) in numbers.enumerate() {
                    for units in groups.iter() {
                        bits.set(row, units.start + number % units.len(), true);
                        number /= units.len();
                    }
                }
                bits.into_words()
            }
        };
        let (repeats, device) = (link.weight.dims()[0], link.weight.device());
        States::from_bits(
            BitMatrix::from_words(self.units, words.repeat(repeats)),
            repeats,
            link.source.levels,
            &device,
        )
    }
}
