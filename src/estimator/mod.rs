//! Gradient estimators, which differ only in how they make the negative phase.

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use crate::backend::{Gaussian, Link, States};
use crate::model::Phase;
use crate::rng::{Key, Purpose};
use crate::sampler::{gibbs, start_from_belief};

/// How the model's side of the gradient is estimated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Estimator {
    /// Belief generation, then k sweeps; k = 0 is CD-0
    Belief,
    /// Contrastive divergence: k sweeps from the batch
    Cd,
    /// Persistent contrastive divergence: k sweeps from where the chains stopped
    Pcd,
}

impl Estimator {
    /// The number of sweeps when none is given.
    pub fn default_steps(self) -> usize {
        match self {
            Self::Belief => 0,
            Self::Cd => 1,
            Self::Pcd => 5,
        }
    }
}

/// Where an update's chains start.
#[derive(Clone, Debug)]
pub enum Start<B: Backend> {
    Belief(Gaussian<B>),
    Batch,
    /// Where they stopped, or at the first batch.
    Persistent(Option<States<B>>),
}

/// An estimator, with what it carries from one update to the next.
#[derive(Clone, Debug)]
pub struct Chains<B: Backend> {
    pub start: Start<B>,
    pub count: usize,
    pub steps: usize,
}

impl<B: Backend> Chains<B> {
    pub fn negative_phase(&mut self, upward: &Link<B>, batch: &States<B>, key: Key) -> Phase<B> {
        let states = match &mut self.start {
            Start::Belief(data) => {
                start_from_belief(upward, data, self.count, key.of(Purpose::Start))
            }
            Start::Batch => batch.clone(),
            Start::Persistent(stopped) => stopped.take().unwrap_or_else(|| batch.clone()),
        };
        let states = gibbs(upward, states, self.steps, key);
        if let Start::Persistent(stopped) = &mut self.start {
            *stopped = Some(states.clone());
        }
        Phase::uniform(states)
    }
}
