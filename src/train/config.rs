//! The settings of a training run.

use serde::{Deserialize, Serialize};

use crate::data::Dataset;
use crate::error::{Error, Result, TENSOR_LIMIT, check_layers, check_size};
use crate::estimator::Estimator;
use crate::unit::Units;

/// How to train. The default is centred PCD-5 with Adam and a falling learning rate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Config {
    /// How the negative phase is made.
    pub estimator: Estimator,
    /// Gibbs sweeps in each update, or [`Estimator::default_steps`].
    pub steps: Option<usize>,
    /// The values that the units of both layers take.
    pub units: Units,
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
    /// How the learning rate changes.
    pub schedule: Schedule,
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
    /// The hidden layer too, from midway between its two values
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
    /// Falling in a straight line to zero at the end
    Linear,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            estimator: Estimator::Pcd,
            steps: None,
            units: Units::Binary,
            hidden: 256,
            hidden_bias: true,
            centring: Centring::Both,
            weight_std: 0.01,
            bias_from_data: true,
            optimizer: Optimizer::Adam,
            momentum: 0.9,
            lr: 0.003,
            schedule: Schedule::Linear,
            epochs: 30,
            batch_size: 200,
            seed: 0,
        }
    }
}

impl Config {
    /// The Gibbs sweeps in each update.
    pub fn sweeps(&self) -> usize {
        self.steps.unwrap_or(self.estimator.default_steps())
    }

    /// The learning rate when this share of the run is done.
    pub(crate) fn learning_rate(&self, done: f64) -> f64 {
        match self.schedule {
            Schedule::Constant => self.lr,
            Schedule::Linear => self.lr * (1.0 - done),
        }
    }

    /// Refuses settings that make no sense, or that are too large for this data.
    pub(crate) fn check(&self, data: &Dataset) -> Result<()> {
        fn require(
            holds: bool,
            name: &'static str,
            rule: &str,
            value: impl std::fmt::Debug,
        ) -> Result<()> {
            holds
                .then_some(())
                .ok_or_else(|| Error::setting(name, format!("must be {rule}, not {value:?}")))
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
        let is_belief = self.estimator == Estimator::Belief;
        require(
            is_belief || self.sweeps() > 0,
            "steps",
            "at least 1 for any estimator but belief",
            0,
        )?;

        let (rows, visible) = (data.rows(), data.columns());
        check_layers(visible, self.hidden)?;
        check_size(
            "a batch",
            &[self.batch_size.min(rows), visible.max(self.hidden)],
            TENSOR_LIMIT,
        )?;
        if is_belief {
            check_size("the covariance root", &[rows.min(visible), visible], TENSOR_LIMIT)?;
        }
        Ok(())
    }
}
