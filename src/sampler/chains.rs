//! How chains start and how they move. States are visible, `[repeats, chains, visible]`.

use std::slice::from_ref;

use burn::prelude::Backend;
use rand::RngExt;

use super::langevin::Langevin;
use crate::backend::{Gaussian, Link, States, ops};
use crate::error::{Error, Result};
use crate::kernel::{BitMatrix, Levels, Matrix};
use crate::rng::{Key, Purpose};
use crate::unit::Units;

/// Belief generation: hidden fields as the data's mean and covariance imply, then h, then v.
pub fn start_from_belief<B: Backend>(
    upward: &Link<B>,
    data: &Gaussian<B>,
    chains: usize,
    key: Key,
) -> States<B> {
    let hidden = ops().draw_from_gaussian(
        upward,
        data,
        chains,
        [key.of(Purpose::Noise), key.of(Purpose::Hidden)],
    );
    ops().draw(&upward.reversed(), &hidden, key.of(Purpose::Visible))
}

/// `count` rows of each repeat, at even steps round them from a random one. So each place is as likely
/// to hold one row as another, whether there are fewer places or more.
pub fn spread<B: Backend>(states: &States<B>, count: usize, levels: Levels, key: Key) -> States<B> {
    let [repeats, rows, _] = states.dims();
    let round = |repeat: usize| {
        let first = key.skip_repeats(repeat).stream().random_range(0..rows);
        (0..count).map(move |place| repeat * rows + (first + place * rows / count) % rows)
    };
    ops().select(from_ref(states), &Vec::from_iter((0..repeats).flat_map(round)), repeats, levels)
}

/// Visible units that keep known values.
pub struct Clamp<B: Backend> {
    pub known: States<B>,
    pub free: States<B>,
    pub levels: Levels,
}

impl<B: Backend> Clamp<B> {
    /// Holds each unit that is not `free` as `known` has it. Both have a row for each chain.
    pub fn new(upward: &Link<B>, known: Matrix, free: BitMatrix) -> Self {
        let ([repeats, ..], levels) = (upward.weight.dims(), upward.source.levels);
        let [known, free] = [known, Matrix::Bits(free)]
            .map(|rows| States::from_matrix(rows, repeats, levels, &upward.weight.device()));
        Self { known, free, levels }
    }

    pub fn apply(clamp: Option<&Self>, drawn: States<B>) -> States<B> {
        match clamp {
            Some(Self { known, free, levels }) => ops().overlay([&drawn, free, known], *levels),
            None => drawn,
        }
    }
}

/// How far chains move.
#[derive(Clone, Copy)]
pub struct Pace {
    pub sweeps: usize,
    /// The time of Gibbs-Langevin sampling, in mean variances.
    pub langevin: Option<f64>,
}

impl Pace {
    /// Refuses a Langevin time that makes no sense for these units.
    pub fn check(langevin: Option<f64>, units: Units) -> Result<()> {
        match langevin {
            Some(_) if units != Units::Gaussian => Err(Error::setting(
                "langevin",
                "follows a gradient, which only gaussian units have",
            )),
            Some(time) if !(1e-6..=1e6).contains(&time) => Err(Error::setting(
                "langevin",
                format!("must be from 1e-6 to a million, not {time}"),
            )),
            _ => Ok(()),
        }
    }
}

impl From<usize> for Pace {
    fn from(sweeps: usize) -> Self {
        Self { sweeps, langevin: None }
    }
}

/// Block Gibbs sampling: each sweep draws the hidden layer and then the visible one.
pub struct Gibbs<B: Backend> {
    pub upward: Link<B>,
    pub downward: Link<B>,
    /// What sweeps multiply the energy by.
    beta: f32,
    langevin: Option<Langevin<B>>,
}

impl<B: Backend> Gibbs<B> {
    /// A sampler that will move about this far.
    pub fn new(upward: &Link<B>, pace: impl Into<Pace>) -> Self {
        let Pace { sweeps, langevin } = pace.into();
        let (upward, downward) = (upward.clone().kept_for(sweeps), upward.reversed_for(sweeps));
        let langevin = langevin.and_then(|time| Langevin::new(&downward, time));
        Self { upward, downward, beta: 1.0, langevin }
    }

    /// Plain sweeps of the same model, with its energy times β.
    pub fn at(&self, beta: f32) -> Self {
        Self { upward: self.upward.clone(), downward: self.downward.clone(), beta, langevin: None }
    }

    /// The hidden and the visible states of one sweep.
    pub fn sweep(&self, visible: &States<B>, clamp: Option<&Clamp<B>>, key: Key) -> [States<B>; 2] {
        let hidden = ops().draw_at(&self.upward, visible, self.beta, key.of(Purpose::Hidden));
        let visible = match &self.langevin {
            Some(langevin) => langevin.step(visible, &hidden, key.of(Purpose::Visible)),
            None => ops().draw_at(&self.downward, &hidden, self.beta, key.of(Purpose::Visible)),
        };
        [hidden, Clamp::apply(clamp, visible)]
    }

    pub fn run(
        &self,
        states: States<B>,
        sweeps: usize,
        clamp: Option<&Clamp<B>>,
        key: Key,
    ) -> States<B> {
        let key = key.of(Purpose::Sweep);
        (0..sweeps).fold(states, |visible, sweep| {
            let [_, visible] = self.sweep(&visible, clamp, key.at(sweep as u64));
            visible
        })
    }
}

/// The states after some sweeps with no clamp.
pub fn gibbs<B: Backend>(upward: &Link<B>, states: States<B>, pace: Pace, key: Key) -> States<B> {
    Gibbs::new(upward, pace).run(states, pace.sweeps, None, key)
}
