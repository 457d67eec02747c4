//! The settings of a training run.

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::{Error, Result, TENSOR_LIMIT, check_layers, check_size};
use crate::estimator::{Estimator, check_exact};
use crate::kernel::Groups;
use crate::model::Enumeration;
use crate::sampler::{ANNEALED_COLUMNS, Pace};
use crate::settings;
use crate::unit::{Units, Visible};

/// How to train. The default is centred [`Estimator::Jpcd`] with Adam and a falling learning rate, at sizes that suit
/// MNIST. [`Config::for_data`] scales it to other data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// How the negative phase is made.
    pub estimator: Estimator,
    /// Gibbs sweeps in each update, or [`Estimator::default_steps`].
    pub steps: Option<usize>,
    /// The sweeps by the end of the run, if they are to grow in even stages.
    pub final_steps: Option<usize>,
    /// The number of chains, or one for each row of a batch.
    pub chains: Option<usize>,
    /// The temperatures of [`Estimator::Pt`].
    pub rungs: usize,
    /// For Gaussian units, the [time](crate::Sampling::langevin) of Gibbs-Langevin sweeps.
    pub langevin: Option<f64>,
    /// The values that the units take.
    pub units: Units,
    /// The least variance that a Gaussian unit can learn, as a share of its column's.
    #[serde(default = "least_variance")]
    pub min_variance: f64,
    /// The number of hidden units.
    pub hidden: usize,
    /// Whether the hidden units have a bias.
    pub hidden_bias: bool,
    /// Which layers have offsets.
    pub centring: Centring,
    /// The standard deviation of the initial weights.
    pub weight_std: f64,
    /// Whether the visible biases start at the data's log-odds, rather than at zero.
    pub bias_from_data: bool,
    /// Which of Burn's optimizers applies the gradient.
    pub optimizer: Optimizer,
    /// β in SGD's m ← β m + (1 − β) g.
    pub momentum: f64,
    /// The learning rate at the first update.
    pub lr: f64,
    /// The biases, and any variances, learn at this many times the rate.
    #[serde(default = "one")]
    pub bias_rate: f64,
    /// How the learning rate changes.
    pub schedule: Schedule,
    /// Where a falling rate ends, or zero for a linear schedule and `lr` / 100 for an exponential one.
    pub final_lr: Option<f64>,
    /// This times each weight is added to its gradient. Biases do not decay.
    pub weight_decay: f64,
    /// This times each weight's sign is added to its gradient.
    #[serde(default)]
    pub l1: f64,
    /// Passes over the data.
    pub epochs: usize,
    /// Rows in each update. A size past the data's means all of it.
    pub batch_size: usize,
    /// Decides every random draw.
    pub seed: u64,
}

/// Which layers are measured from an offset. It changes how a model learns, not what it can learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Centring {
    /// Neither layer
    None,
    /// The visible layer, from the data's mean
    Visible,
    /// The hidden layer too, from its running mean on the data
    Both,
}

/// Burn's optimizers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Optimizer {
    /// Stochastic gradient descent with momentum
    Sgd,
    /// Adam, with β₁ = 0.9, β₂ = 0.999 and ε = 1e-8
    Adam,
}

/// The learning rate as a function of the update number and the run's length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Schedule {
    /// The same throughout
    Constant,
    /// In a straight line to the final rate
    Linear,
    /// By the same factor at each update, to the final rate
    Exponential,
}

fn one() -> f64 {
    1.0
}

fn least_variance() -> f64 {
    1e-4
}

impl Default for Config {
    fn default() -> Self {
        Self {
            estimator: Estimator::Jpcd,
            steps: None,
            final_steps: None,
            chains: None,
            rungs: 10,
            langevin: None,
            units: Units::Binary,
            min_variance: least_variance(),
            hidden: 500,
            hidden_bias: true,
            centring: Centring::Both,
            weight_std: 0.01,
            bias_from_data: true,
            optimizer: Optimizer::Adam,
            momentum: 0.9,
            lr: 0.005,
            bias_rate: 1.0,
            schedule: Schedule::Linear,
            final_lr: None,
            weight_decay: 0.0,
            l1: 0.0,
            epochs: 30,
            batch_size: 200,
            seed: 0,
        }
    }
}

impl Config {
    /// The Gibbs sweeps in the first update.
    pub fn sweeps(&self) -> usize {
        self.steps.unwrap_or(self.estimator.default_steps())
    }

    /// The estimator with its sweeps, such as `pcd-5`.
    pub fn method(&self) -> String {
        match self.estimator {
            Estimator::Exact => settings::name(self.estimator),
            _ => format!("{}-{}", settings::name(self.estimator), self.sweeps()),
        }
    }

    /// The sweeps when this share of the run is done.
    pub(crate) fn sweeps_at(&self, done: f64) -> usize {
        let growth = self.final_steps.map_or(0, |last| last - self.sweeps());
        self.sweeps() + (((growth as f64 + 1.0) * done) as usize).min(growth)
    }

    /// Whether the model gets the covariance of this data, for belief generation. Chains that start
    /// from the data learn nothing of states far from it, so their samples need that start too.
    /// They go without where it is costly, or where so few rows could be worked out from it.
    pub(crate) fn keeps_covariance(&self, data: &Dataset) -> bool {
        match self.estimator {
            Estimator::Belief => true,
            Estimator::Cd | Estimator::Wcd => {
                data.columns() > ANNEALED_COLUMNS && data.width() <= (data.rows() / 2).min(2048)
            }
            _ => false,
        }
    }

    /// For a model that learns from short chains alone, the sweeps that suit its samples before they
    /// wander off, and their Langevin time.
    pub(crate) fn sample_pace(&self, columns: usize) -> (Option<usize>, Option<f64>) {
        let last = self.final_steps.unwrap_or(self.sweeps());
        let sweeps = match self.estimator {
            Estimator::Noise => Some(last),
            Estimator::Cd | Estimator::Wcd if columns > ANNEALED_COLUMNS => {
                Some(last.saturating_mul(4))
            }
            _ => None,
        };
        (sweeps, sweeps.and(self.langevin))
    }

    /// The number of temperatures at which chains run.
    pub(crate) fn ladder_length(&self) -> usize {
        if self.estimator == Estimator::Pt { self.rungs } else { 1 }
    }

    /// The most values that one repeat holds in any tensor, on this data.
    pub(crate) fn largest_tensor(&self, data: &Dataset) -> [usize; 2] {
        let (batch, widest) = (self.batch_size.min(data.rows()), data.width().max(self.hidden));
        [batch.max(self.chains.unwrap_or(batch).saturating_mul(self.ladder_length())), widest]
    }

    /// The same on a device that has a float for every state, and the rows of both phases in one tensor.
    pub(crate) fn largest_on_device(&self, data: &Dataset, layer: &Visible) -> u128 {
        let ([rows, widest], visible) = (self.largest_tensor(data), data.width());
        let own = match self.estimator {
            _ if self.keeps_covariance(data) => (visible * visible.min(data.rows())) as u128,
            Estimator::Exact => {
                Enumeration::new(layer, visible, self.hidden).count() as u128 * widest as u128
            }
            Estimator::Jpcd => (2 * rows * Groups::LIMIT) as u128,
            _ => 0,
        };
        own.max((visible * self.hidden).max(2 * rows * widest) as u128)
    }

    /// About the most bytes that one repeat takes, when it is being saved.
    pub(crate) fn memory(&self, data: &Dataset, layer: &Visible) -> u128 {
        let [visible, hidden] = [data.width(), self.hidden].map(|units| units as u128);
        let own = match self.estimator {
            _ if self.keeps_covariance(data) => 24 * visible * visible.min(data.rows() as u128),
            Estimator::Exact => 8 * Enumeration::new(layer, data.width(), self.hidden).fields(),
            _ => 0,
        };
        own + 64 * visible * hidden + 16 * self.largest_tensor(data)[0] as u128 * (visible + hidden)
    }

    /// The learning rate when this share of the run is done.
    pub(crate) fn learning_rate(&self, done: f64) -> f64 {
        match self.schedule {
            Schedule::Constant => self.lr,
            Schedule::Linear => self.lr + (self.final_lr.unwrap_or(0.0) - self.lr) * done,
            Schedule::Exponential => {
                self.lr * self.final_lr.map_or(0.01, |last| last / self.lr).powf(done)
            }
        }
    }

    /// Refuses settings that make no sense, or that are too large for this data. Gives the visible layer.
    pub(crate) fn check(&self, data: &Dataset) -> Result<Visible> {
        fn require(
            holds: bool,
            name: &'static str,
            rule: &str,
            value: impl std::fmt::Debug,
        ) -> Result<()> {
            holds.ok_or_else(|| Error::setting(name, format!("must be {rule}, not {value:?}")))
        }
        require(self.hidden > 0, "hidden", "at least 1", self.hidden)?;
        require(self.batch_size > 0, "batch size", "at least 1", self.batch_size)?;
        require(
            (1..=1_000_000_000).contains(&self.epochs),
            "epochs",
            "from 1 to a billion",
            self.epochs,
        )?;
        require(self.lr > 0.0 && self.lr <= 1000.0, "lr", "above 0 and at most 1000", self.lr)?;
        require(
            self.bias_rate > 0.0 && self.bias_rate <= 1000.0,
            "bias rate",
            "above 0 and at most 1000",
            self.bias_rate,
        )?;
        require(
            (0.0..1.0).contains(&self.momentum),
            "momentum",
            "at least 0 and below 1",
            self.momentum,
        )?;
        require(
            self.weight_std > 0.0 && self.weight_std <= 1000.0,
            "weight std",
            "above 0 and at most 1000",
            self.weight_std,
        )?;
        require(
            (0.0..=1000.0).contains(&self.weight_decay),
            "weight decay",
            "from 0 to 1000",
            self.weight_decay,
        )?;
        require((0.0..=1000.0).contains(&self.l1), "l1", "from 0 to 1000", self.l1)?;
        require(
            (1e-8..=0.1).contains(&self.min_variance),
            "min variance",
            "from 1e-8 to 0.1",
            self.min_variance,
        )?;
        Pace::check(self.langevin, self.units)?;
        require(self.seed < 1 << 63, "seed", "below 2⁶³", self.seed)?;
        require(self.chains != Some(0), "chains", "at least 1", 0)?;
        require((2..=1000).contains(&self.rungs), "rungs", "from 2 to 1000", self.rungs)?;
        let needs_sweeps = !matches!(self.estimator, Estimator::Belief | Estimator::Exact);
        require(!needs_sweeps || self.sweeps() > 0, "steps", "at least 1 for this estimator", 0)?;
        if let Some(last) = self.final_steps {
            require(last >= self.sweeps(), "final steps", "at least the first steps", last)?;
        }
        if let Some(last) = self.final_lr.filter(|_| self.schedule != Schedule::Constant) {
            require((0.0..=self.lr).contains(&last), "final lr", "from 0 to lr", last)?;
            require(
                last > 0.0 || self.schedule == Schedule::Linear,
                "final lr",
                "above 0 for an exponential schedule",
                last,
            )?;
        }

        data.check_units(self.units)?;
        let (rows, visible) = (data.rows(), data.width());
        let layer = data.schema.visible(self.units, visible)?;
        check_layers(visible, self.hidden)?;
        check_size("a batch or the chains", &self.largest_tensor(data), TENSOR_LIMIT)?;
        match self.estimator {
            Estimator::Belief => {
                check_size("the covariance root", &[rows.min(visible), visible], TENSOR_LIMIT)
            }
            Estimator::Exact => check_exact(Enumeration::new(&layer, visible, self.hidden)),
            _ => Ok(()),
        }?;
        Ok(layer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_schedule_passes_through_its_ends_and_middle() {
        for (schedule, final_lr, expected) in [
            (Schedule::Constant, None, [1.0, 1.0, 1.0]),
            (Schedule::Linear, None, [1.0, 0.5, 0.0]),
            (Schedule::Linear, Some(0.5), [1.0, 0.75, 0.5]),
            (Schedule::Exponential, None, [1.0, 0.1, 0.01]),
            (Schedule::Exponential, Some(0.25), [1.0, 0.5, 0.25]),
        ] {
            let config = Config { lr: 1.0, schedule, final_lr, ..Config::default() };
            assert_eq!([0.0, 0.5, 1.0].map(|done| config.learning_rate(done) as f32), expected);
        }
    }

    #[test]
    fn sweeps_grow_in_even_stages() {
        let config = Config { steps: Some(2), final_steps: Some(5), ..Config::default() };
        let sweeps = Vec::from_iter((0..8).map(|update| config.sweeps_at(f64::from(update) / 8.0)));
        assert_eq!(sweeps, [2, 2, 3, 3, 4, 4, 5, 5]);
    }
}
