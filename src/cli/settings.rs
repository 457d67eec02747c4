//! The flags that `train` and `study` share. A key in a file is its flag's name, with underscores.

use rbm::{Centring, Optimizer, Schedule, Units};
use serde::Serialize;
use toml::Table;

use super::Outcome;

#[derive(clap::Args, Serialize)]
pub struct Settings {
    /// Gibbs sweeps in each update
    #[arg(long, value_name = "K")]
    steps: Option<u32>,
    /// Let the sweeps grow to this many by the end
    #[arg(long, value_name = "K")]
    final_steps: Option<u32>,
    /// Chains in the negative phase, if not one for each row of a batch
    #[arg(long, value_name = "N")]
    chains: Option<u32>,
    /// Temperatures in parallel tempering
    #[arg(long, value_name = "N")]
    rungs: Option<u32>,
    /// For gaussian units, sweep by Gibbs-Langevin for this time, in mean variances
    #[arg(long, value_name = "TIME")]
    langevin: Option<f64>,
    /// The values that visible units take [default: binary, or what the data can only be]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    units: Option<Units>,
    /// The least variance of a gaussian unit, as a share of its column's
    #[arg(long, value_name = "X")]
    min_variance: Option<f64>,
    /// Hidden units
    #[arg(long, value_name = "N")]
    hidden: Option<u32>,
    /// Give the hidden units a bias
    #[arg(long, value_name = "BOOL")]
    hidden_bias: Option<bool>,
    /// Which layers have offsets
    #[arg(long, value_name = "NAME", ignore_case = true)]
    centring: Option<Centring>,
    /// The standard deviation of the initial weights
    #[arg(long, value_name = "X")]
    weight_std: Option<f64>,
    /// Start the visible biases at the data's log-odds, not zero
    #[arg(long, value_name = "BOOL")]
    bias_from_data: Option<bool>,
    /// What applies the gradient
    #[arg(long, value_name = "NAME", ignore_case = true)]
    optimizer: Option<Optimizer>,
    /// β in SGD's m ← β m + (1 − β) g
    #[arg(long, value_name = "X")]
    momentum: Option<f64>,
    /// The learning rate at the start
    #[arg(long, value_name = "X")]
    lr: Option<f64>,
    /// Let the biases learn at this many times the rate
    #[arg(long, value_name = "X")]
    bias_rate: Option<f64>,
    /// How the learning rate changes
    #[arg(long, value_name = "NAME", ignore_case = true)]
    schedule: Option<Schedule>,
    /// Where a falling rate ends, if not at 0 (linear) or lr / 100 (exponential)
    #[arg(long, value_name = "X")]
    final_lr: Option<f64>,
    /// The L2 penalty: add this times each weight to its gradient
    #[arg(long, visible_alias = "l2", value_name = "X")]
    weight_decay: Option<f64>,
    /// The L1 penalty: add this times each weight's sign to its gradient
    #[arg(long, value_name = "X")]
    l1: Option<f64>,
    /// Passes over the data, in all
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// Rows in each update
    #[arg(long, value_name = "N")]
    batch_size: Option<u32>,
}

/// The flags that were given, and the seed, as the keys of a file.
pub fn keys(flags: &impl Serialize, seed: Option<u64>) -> Outcome<Table> {
    let mut keys = Table::try_from(flags)?;
    keys.extend(seed.map(|seed| ("seed".into(), seed.cast_signed().into())));
    Ok(keys)
}
