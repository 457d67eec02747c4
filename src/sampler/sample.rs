//! Sampling from one model into a data set.

use std::ops::Range;

use burn::prelude::{Backend, Tensor};

use super::{Clamp, Gibbs, Path, start_from_belief, start_from_means, temper};
use crate::backend::{States, in_pool, ops};
use crate::data::{Dataset, parse_level};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::{BitMatrix, spans};
use crate::memory;
use crate::model::Rbm;
use crate::rng::{Key, Purpose};

/// The most visible units for which annealing is the best start.
pub const ANNEALED_UNITS: usize = 64;

/// How to draw samples. The default gives 100, in the way that suits the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    /// The number of independent chains, each of which gives one sample.
    pub count: usize,
    /// The sweeps of each, or [`Rbm::default_sweeps`].
    pub sweeps: Option<usize>,
    /// How chains start, or [`Rbm::default_start`].
    pub start: Option<Start>,
    /// The energy is divided by this. Above one samples vary more, and below it less.
    pub temperature: f64,
    /// Use parallel tempering, with this many temperatures.
    pub rungs: Option<usize>,
    /// Columns, counted from zero, that are held off or on.
    pub clamp: Vec<(usize, bool)>,
    /// Decides every random draw.
    pub seed: u64,
}

/// How the chains that give samples start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Start {
    /// By belief generation, for a model that was trained by that, or a large one trained by CD
    Belief,
    /// Where the persistent chains of training stopped, going round them if need be
    Chains,
    /// As independent units with the data's means, or fair coins if the model has none
    Means,
    /// The same, with the energy turned up from nothing during the first half of the sweeps
    Annealed,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            count: 100,
            sweeps: None,
            start: None,
            temperature: 1.0,
            rungs: None,
            clamp: Vec::new(),
            seed: 0,
        }
    }
}

impl Sampling {
    fn check(&self, visible: usize) -> Result<()> {
        let refuse = |name, problem: String| Err(Error::setting(name, problem));
        if self.count == 0 {
            return refuse("count", "must be at least 1".into());
        } else if !(1e-3..=1e6).contains(&self.temperature) {
            return refuse(
                "temperature",
                format!("must be from 0.001 to a million, not {}", self.temperature),
            );
        } else if let Some(rungs) = self.rungs.filter(|rungs| !(2..=1000).contains(rungs)) {
            return refuse("rungs", format!("must be from 2 to 1000, not {rungs}"));
        } else if self.rungs.is_some() && !self.clamp.is_empty() {
            return refuse("rungs", "and clamp cannot be used together".into());
        } else if let Some((column, _)) = self.clamp.iter().find(|(column, _)| *column >= visible) {
            return refuse("clamp", format!("names column {} of {visible}", column + 1));
        }
        check_size("samples", &[self.count, visible], DATA_LIMIT)?;
        memory::check("the samples", (self.count * visible.div_ceil(64)) as u128 * 16)
    }
}

impl<B: Backend> Rbm<B> {
    /// The Gibbs sweeps that suit this model: a few for one that was trained by CD, 32 after belief
    /// generation, and otherwise 1000.
    pub fn default_sweeps(&self) -> usize {
        self.sweeps.unwrap_or(if self.belief().is_some() { 32 } else { 1000 })
    }

    /// The start that suits this model: belief generation if it has the covariance. With up to 64
    /// visible units it is otherwise annealing, which gives each mode its due. Larger models anneal
    /// too slowly for that, and continue their persistent chains or start from the means.
    pub fn default_start(&self) -> Start {
        match self.chains {
            _ if self.belief().is_some() => Start::Belief,
            _ if self.visible() <= ANNEALED_UNITS => Start::Annealed,
            Some(_) => Start::Chains,
            None => Start::Means,
        }
    }

    /// Starts `count` independent chains and gives their states after `sweeps` sweeps.
    ///
    /// # Errors
    ///
    /// If `count` is zero or past the limit.
    pub fn sample(&self, count: usize, sweeps: usize, seed: u64) -> Result<Dataset> {
        self.sample_with(&Sampling { count, sweeps: Some(sweeps), seed, ..Sampling::default() })
    }

    /// The same, with every choice.
    ///
    /// # Errors
    ///
    /// If a choice makes no sense for this model, or the samples would be past the limit.
    pub fn sample_with(&self, sampling: &Sampling) -> Result<Dataset> {
        sampling.check(self.visible())?;
        let (sweeps, start) = (
            sampling.sweeps.unwrap_or(self.default_sweeps()),
            sampling.start.unwrap_or(self.default_start()),
        );
        let belief = self.belief().filter(|_| start == Start::Belief);
        let stopped = self.chains.as_ref().filter(|_| start == Start::Chains);
        let stopped =
            stopped.map(|chains| States::Values(chains.val()).to_bits(self.units().levels()));
        if matches!(start, Start::Belief | Start::Chains) && belief.is_none() && stopped.is_none() {
            return Err(Error::setting(
                "start",
                format!(
                    "can be {} only for a model that was trained that way",
                    crate::settings::name(start)
                ),
            ));
        }
        let upward = self.stack.upward().tempered(sampling.temperature.recip() as f32);
        let gibbs = Gibbs::new(&upward, sweeps);
        let path = (start == Start::Annealed).then(|| self.path(&gibbs));
        let (mut known, mut free) = (vec![false; self.visible()], vec![true; self.visible()]);
        sampling.clamp.iter().for_each(|&(column, on)| (known[column], free[column]) = (on, false));
        let (known, free) =
            (Dataset::new(&known, self.visible())?, Dataset::new(&free, self.visible())?);

        let key = Key::new(sampling.seed).of(Purpose::Sample);
        let first = key.block(0, 0)[0] as usize / 2;
        Ok(self.run_chains(sampling.count, key, |rows, key| {
            let (chains, start_key) = (rows.len(), key.of(Purpose::Start));
            let repeated = |row: &Dataset| row.bits.select(vec![0; chains]);
            let clamp = (!sampling.clamp.is_empty())
                .then(|| Clamp::new(&upward, repeated(&known), repeated(&free)));
            let (states, done) = match (&belief, &path, &stopped) {
                (.., Some(stopped)) => {
                    let chosen = stopped.select(rows.map(|row| (row + first) % stopped.rows()));
                    (States::from_bits(chosen, 1, self.units().levels(), &self.device()), 0)
                }
                (Some(data), ..) => (start_from_belief(&upward, data, chains, start_key), 0),
                (_, Some(path), _) => (
                    path.climb(path.start(chains, start_key), sweeps / 2, clamp.as_ref(), key),
                    sweeps / 2,
                ),
                _ => (start_from_means(&upward, self.start_means(), chains, start_key), 0),
            };
            let Some(rungs) = sampling.rungs else {
                return gibbs.run(
                    Clamp::apply(clamp.as_ref(), states),
                    sweeps - done,
                    clamp.as_ref(),
                    key,
                );
            };
            let mut ladder = vec![states; rungs];
            for sweep in done..sweeps {
                temper(&upward, &mut ladder, 1, key.at(sweep as u64));
            }
            ladder.swap_remove(rungs - 1)
        }))
    }

    /// A [clamp](Sampling::clamp) written as `COLUMN=VALUE`. The column is a name, a number from one
    /// or a range of either, and the value is off or on in any coding.
    ///
    /// # Errors
    ///
    /// If there is no such column or value.
    pub fn parse_clamp(&self, text: &str) -> Result<Vec<(usize, bool)>> {
        let refuse = |problem| Error::setting("clamp", format!("{text:?}: {problem}"));
        let parts =
            text.rsplit_once('=').and_then(|(columns, value)| Some((columns, parse_level(value)?)));
        let (columns, on) = parts.ok_or_else(|| refuse("write COLUMN=0 or COLUMN=1".into()))?;
        let columns = self.schema().find(columns, self.visible()).map_err(refuse)?;
        Ok(columns.into_iter().map(|column| (column, on)).collect())
    }

    /// Starts a chain at each of `rows` and gives their states after `sweeps` Gibbs sweeps.
    /// One sweep gives a reconstruction.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the rows have a column for each visible unit.
    pub fn gibbs(&self, rows: &Dataset, sweeps: usize, seed: u64) -> Result<Dataset> {
        self.check_columns(rows)?;
        let gibbs = Gibbs::new(&self.stack.upward(), sweeps);
        Ok(self.run_chains(
            rows.rows(),
            Key::new(seed).of(Purpose::Reconstruction),
            |block, key| {
                gibbs.run(rows.states(block, 1, self.units(), &self.device()), sweeps, None, key)
            },
        ))
    }

    /// A draw of the visible layer given each row of `hidden`, as the lower model of a stack needs.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the rows have a column for each hidden unit.
    pub fn visible_given(&self, hidden: &Dataset, seed: u64) -> Result<Dataset> {
        if hidden.columns() != self.hidden() {
            return Err(Error::Shape(format!(
                "the data has {} columns, but the model has {} hidden units",
                hidden.columns(),
                self.hidden()
            )));
        }
        let downward = self.stack.upward().reversed();
        Ok(self.run_chains(hidden.rows(), Key::new(seed).of(Purpose::Visible), |block, key| {
            ops().draw(&downward, &hidden.states(block, 1, self.units(), &self.device()), key)
        }))
    }

    /// The path to this model from its data's means, or else from those of a short run.
    pub(super) fn path(&self, gibbs: &Gibbs<B>) -> Path<B> {
        let key = Key::new(0).of(Purpose::Annealing);
        let typical =
            gibbs.run(start_from_means(&gibbs.upward, self.start_means(), 128, key), 16, None, key);
        let of_run = || {
            Dataset::from_bits(typical.to_bits(self.units().levels()), Default::default())
                .frequencies()
        };
        Path::new(gibbs, self.units(), &self.frequencies().unwrap_or_else(of_run), &typical)
    }

    fn start_means(&self) -> Tensor<B, 3> {
        let fair = || Tensor::full([1, 1, self.visible()], self.units().mean(0.5), &self.device());
        self.data_mean.as_ref().map_or_else(fair, |mean| mean.val())
    }

    fn run_chains(
        &self,
        count: usize,
        key: Key,
        run: impl Fn(Range<usize>, Key) -> States<B> + Send + Sync,
    ) -> Dataset {
        let mut ends = BitMatrix::new(self.visible());
        in_pool::<B, _>(|| {
            for block in spans(count, self.block()) {
                let key = key.at(block.start as u64);
                ends.push_words(run(block, key).to_bits(self.units().levels()).into_words());
            }
        });
        Dataset::from_bits(ends, self.schema().clone())
    }
}
