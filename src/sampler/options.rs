//! The choices in drawing samples, and those that suit a model.

use burn::prelude::Backend;

use crate::data::{Dataset, parse_level};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::memory;
use crate::model::{Enumeration, Rbm};
use crate::text::listed;
use crate::unit::Units;

/// The most columns for which annealing is the best start.
pub const ANNEALED_COLUMNS: usize = 64;

/// The most fields for which an exact start is quick.
const QUICK: u128 = 1 << 26;

/// How to draw samples. The default gives 100, in the way that suits the model.
#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    /// The number of independent chains, each of which gives one sample.
    pub count: usize,
    /// The sweeps of each, or [`Rbm::default_sweeps`].
    pub sweeps: Option<usize>,
    /// How chains start, or [`Rbm::default_start`].
    pub start: Option<Start>,
    /// Rows at which chains start instead, going round them if need be.
    pub from: Option<Dataset>,
    /// For Gaussian units, sample by Gibbs-Langevin: between draws of the hidden layer, the visible one
    /// follows Langevin dynamics for this time, in mean variances. Gibbs sampling is the limit of a
    /// long time. Without one, a model that learned from short chains uses its own.
    pub langevin: Option<f64>,
    /// For Gaussian units, give the means that the last hidden states imply, without the units' own noise.
    pub denoise: bool,
    /// The energy is divided by this. Above one samples vary more, and below it less.
    pub temperature: f64,
    /// Use parallel tempering, with this many temperatures.
    pub rungs: Option<usize>,
    /// Columns, counted from zero, that are held at a value as [`Dataset::cells`] gives it.
    pub clamp: Vec<(usize, f32)>,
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
    /// As independent units with the data's means, or fair coins if the model has none; for Gaussian units, as noise
    #[value(alias = "noise")]
    Means,
    /// The same, with the energy turned up from nothing during the first half of the sweeps, and then jumps towards any chains of training
    Annealed,
    /// As exact draws, from every state of the smaller layer
    Exact,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            count: 100,
            sweeps: None,
            start: None,
            from: None,
            langevin: None,
            denoise: false,
            temperature: 1.0,
            rungs: None,
            clamp: Vec::new(),
            seed: 0,
        }
    }
}

impl Sampling {
    pub(super) fn check<B: Backend>(&self, model: &Rbm<B>) -> Result<()> {
        let (columns, visible) = (model.columns(), model.visible());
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
        } else if let Some((column, _)) = self.clamp.iter().find(|(column, _)| *column >= columns) {
            return refuse("clamp", format!("names column {} of {columns}", column + 1));
        } else if self.denoise && model.units() != Units::Gaussian {
            return refuse("denoise", "is for gaussian units".into());
        } else if self.from.is_some() && self.start.is_some() {
            return refuse("start", "and data to start from exclude each other".into());
        }
        check_size("samples", &[self.count, visible], DATA_LIMIT)?;
        let bytes =
            if model.units() == Units::Gaussian { 4 * visible } else { 8 * visible.div_ceil(64) };
        memory::check("the samples", 2 * (self.count * bytes) as u128)
    }
}

impl<B: Backend> Rbm<B> {
    /// The Gibbs sweeps that suit this model: a few for one that was trained by CD, 32 after belief
    /// generation, and otherwise 1000.
    pub fn default_sweeps(&self) -> usize {
        self.sweeps.unwrap_or(if self.covariance_root.is_some() { 32 } else { 1000 })
    }

    /// The start that suits this model: belief generation if it has the covariance. With up to 64
    /// columns it is otherwise annealing, which gives each mode its due. Larger models anneal
    /// too slowly for that, and continue their persistent chains or start from the means, as does a
    /// model that learned from such starts. Narrow Gaussian modes defeat annealing too, so with up to
    /// 16 hidden units they are drawn exactly.
    pub fn default_start(&self) -> Start {
        match self.chains {
            _ if self.covariance_root.is_some() => Start::Belief,
            _ if self.units() == Units::Gaussian
                && self.sweeps.is_none()
                && Enumeration::of(&self.stack).fields() <= QUICK =>
            {
                Start::Exact
            }
            _ if self.columns() <= ANNEALED_COLUMNS && self.sweeps.is_none() => Start::Annealed,
            Some(_) => Start::Chains,
            None => Start::Means,
        }
    }

    /// A [clamp](Sampling::clamp) written as `COLUMN=VALUE`. The column is a name, a number from one
    /// or a range of either, and the value is off or on in any coding, a state's label or a number.
    ///
    /// # Errors
    ///
    /// If there is no such column or value.
    pub fn parse_clamp(&self, text: &str) -> Result<Vec<(usize, f32)>> {
        let refuse = |problem| Error::setting("clamp", format!("{text:?}: {problem}"));
        // A name or a label may hold the sign too.
        let splits = text.rmatch_indices('=').map(|(at, _)| {
            (self.schema().find(&text[..at], self.columns()), text[at + 1..].trim())
        });
        let (columns, value) = splits
            .reduce(|best, next| if best.0.is_ok() { best } else { next })
            .ok_or_else(|| refuse("write COLUMN=VALUE".into()))?;
        let cell = |column: usize| match &self.schema().states {
            Some(states) => {
                let state = states.find(column, value).map(|state| state as f32);
                state.ok_or_else(|| {
                    format!("the column's states are {}", listed(&states.labels()[column]))
                })
            }
            None if self.units() == Units::Gaussian => value
                .parse()
                .ok()
                .filter(|value: &f32| value.is_finite())
                .ok_or("the value must be a number".into()),
            None => parse_level(value).map(f32::from).ok_or("write COLUMN=0 or COLUMN=1".into()),
        };
        columns
            .map_err(refuse)?
            .into_iter()
            .map(|column| Ok((column, cell(column).map_err(refuse)?)))
            .collect()
    }
}
