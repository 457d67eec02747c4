//! The default recipe, scaled to the data.

use toml::Table;

use super::Config;
use crate::data::Dataset;
use crate::error::Result;
use crate::estimator::Estimator;
use crate::settings;
use crate::unit::Units;

/// The most weights, unless that leaves very few hidden units.
const WEIGHTS: usize = 2_000_000;
/// The fewest persistent chains.
const CHAINS: usize = 100;
/// Weights times updates, for data too small to give enough updates in the usual epochs.
const WORK: usize = 1_500_000_000;
/// Distant clusters need about so many to settle on their weights.
pub const FEWEST_UPDATES: usize = 500;
/// Larger data gets fewer epochs, so that about this many rows are seen.
const ROWS_SEEN: usize = 1_800_000;
/// Data is sparse if under this share of its cells have their column's rarer value.
const SPARSE: f64 = 0.05;

/// The hidden units of a Gaussian model with the exact gradient, and the most columns that get it.
const EXACT_HIDDEN: usize = 10;

impl Config {
    /// The default recipe, with its sizes, rate and penalty scaled to this data.
    pub fn for_data(data: &Dataset) -> Self {
        Self::default().scaled(data, &Table::new())
    }

    /// The same around the settings that `fixed` has, as keys of a file. Other keys are ignored.
    ///
    /// # Errors
    ///
    /// [`Error::Setting`](crate::Error::Setting) for a value of the wrong type.
    pub fn for_data_with(data: &Dataset, fixed: &Table) -> Result<Self> {
        Ok(settings::overlaid(&Self::default(), fixed)?.scaled(data, fixed))
    }

    /// Each choice builds on those before it, whether they were fixed or made here.
    fn scaled(mut self, data: &Dataset, fixed: &Table) -> Self {
        let (rows, visible, is_free) =
            (data.rows(), data.columns(), |key: &str| !fixed.contains_key(key));
        if is_free("units") {
            self.units = data.units();
        }
        let (by_heart, observations) = (is_learned_by_heart(data), data.observations());
        if is_free("hidden") {
            self.hidden = (3 * data.width()).min(self.hidden).min((WEIGHTS / data.width()).max(32));
        }
        if self.units == Units::Gaussian {
            self.suit_measurements(visible, &is_free);
        }
        // Among many units one weighted chain takes all of the weight, so more would be wasted.
        let is_one_chain =
            visible > 64 && matches!(self.estimator, Estimator::Wcd | Estimator::Wpcd);
        if is_free("batch_size") && is_one_chain {
            self.batch_size = 10;
        }
        if is_free("batch_size") && rows < self.batch_size {
            self.batch_size = rows;
            if is_free("chains")
                && rows < CHAINS
                && matches!(self.estimator, Estimator::Pcd | Estimator::Jpcd | Estimator::Pt)
            {
                self.chains = Some(CHAINS);
            }
        }
        if is_free("epochs") {
            let updates = (WORK / data.width().saturating_mul(self.hidden).max(1))
                .clamp(FEWEST_UPDATES, 10_000);
            let passes = (ROWS_SEEN / rows).clamp(3, self.epochs);
            let most =
                if by_heart { usize::MAX } else { (observations / rows).saturating_mul(500) };
            self.epochs =
                updates.div_ceil(rows.div_ceil(self.batch_size.max(1))).clamp(passes, most);
        }
        // Adam moves every weight by about the rate, so a wider layer's fields move further.
        if is_free("lr") {
            let is_rough = is_one_chain || visible > 64 && self.estimator == Estimator::Belief;
            self.lr = if self.units == Units::Gaussian && self.estimator == Estimator::Exact {
                0.02
            } else if is_rough {
                0.001
            } else if self.units == Units::Gaussian && visible > 64 {
                0.002
            } else {
                rounded(0.01 * (125.0 / self.hidden as f64).sqrt().min(1.0))
            };
        }
        // Rare units give Adam mostly noise, so their biases lag as the weights grow, and samples are too dense.
        let is_two_valued = matches!(self.units, Units::Binary | Units::Spin);
        if ["lr", "bias_rate", "optimizer"].into_iter().all(is_free) && is_two_valued && !by_heart {
            let rarer = data.frequencies().into_iter().map(|on| on.min(1.0 - on));
            self.bias_rate =
                (SPARSE * visible as f64 / rarer.sum::<f64>()).round().clamp(1.0, 10.0);
        }
        // A Gaussian prior on the weights. Data that is learned by heart needs only enough of it to
        // keep persistent chains moving.
        if is_free("weight_decay") {
            self.weight_decay = match (by_heart, self.estimator) {
                (true, Estimator::Pcd | Estimator::Jpcd) => 5e-4,
                (true, _) => 0.0,
                (false, _) => rounded((1.0 / observations as f64).min(5e-3)),
            };
        }
        self
    }

    /// Chains cannot cross between narrow modes, so a few columns get the exact gradient. Small weights
    /// leave them on a plateau, as one wide Gaussian, so they start with large ones.
    fn suit_measurements(&mut self, columns: usize, is_free: &impl Fn(&str) -> bool) {
        let has_no_chains = ["estimator", "steps", "chains", "langevin"].into_iter().all(is_free);
        if is_free("hidden") && columns <= EXACT_HIDDEN {
            self.hidden =
                if has_no_chains || self.estimator == Estimator::Exact { EXACT_HIDDEN } else { 32 };
        }
        if has_no_chains && self.hidden <= EXACT_HIDDEN {
            self.estimator = Estimator::Exact;
        }
        if is_free("weight_std") {
            let explained = (4.0 / columns as f64).min(1.0).powi(2);
            self.weight_std =
                rounded(2.0 * (explained / self.hidden.max(4) as f64).sqrt()).max(self.weight_std);
        }
    }
}

/// Whether the rows are a distribution to reproduce, as in the thesis, and not a sample to go beyond:
/// one of its small sets, or a toy.
pub fn is_learned_by_heart(data: &Dataset) -> bool {
    let [rows, columns] = if data.is_exhaustive { [128, 64] } else { [32, 16] };
    data.observations() <= rows && data.columns() <= columns && data.units() != Units::Gaussian
}

/// To two significant digits, which is as much as a user wants to read.
pub fn rounded(value: f64) -> f64 {
    format!("{value:.1e}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(
        rows: usize,
        columns: usize,
        fixed: Table,
    ) -> (usize, usize, Option<usize>, usize, f64, f64) {
        let config = Config::for_data_with(
            &Dataset::new(&vec![true; rows * columns], columns).unwrap(),
            &fixed,
        )
        .unwrap();
        (
            config.hidden,
            config.batch_size,
            config.chains,
            config.epochs,
            config.lr,
            config.weight_decay,
        )
    }

    #[test]
    fn the_recipe_is_the_one_in_the_docs() {
        assert_eq!(
            Config::for_data(&Dataset::load("mnist").unwrap()),
            Config { weight_decay: 1.7e-5, ..Config::default() }
        );
        assert_eq!(sizes(14, 9, Table::new()), (27, 14, Some(100), 10_000, 0.01, 0.0005));
        assert_eq!(sizes(100, 60, Table::new()), (180, 100, None, 500, 0.0083, 0.005));
        assert_eq!(Config::for_data(&Dataset::load("ls5").unwrap()).epochs, 10_000);
        assert_eq!(sizes(1000, 20_000, Table::new()), (100, 200, None, 150, 0.01, 0.001));
        assert_eq!(sizes(300, 30, Table::new()), (90, 200, None, 500, 0.01, 0.0033));
        assert_eq!(sizes(600_000, 10, Table::new()), (30, 200, None, 4, 0.01, 1.7e-6));
        assert_eq!(
            sizes(14, 9, toml::toml! { hidden = 2000 batch_size = 7 estimator = "cd" }),
            (2000, 7, None, 5000, 0.0025, 0.0)
        );
    }
}
