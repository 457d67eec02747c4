//! Exact results, by enumerating every state of the smaller layer.

use burn::prelude::Backend;
use serde::{Deserialize, Serialize};

use super::rows::{data_log_weights, log_weights};
use crate::backend::{in_pool, ops};
use crate::data::Dataset;
use crate::error::Result;
use crate::kernel::{log_sum_exp, share, spans};
use crate::model::{Enumeration, Rbm, Stack};
use crate::unit::Units;

/// Fields computed at once, which bounds memory.
const BLOCK: usize = 1 << 19;

/// How probable a model finds some data, exactly. Logarithms are natural.
///
/// For Gaussian units, probabilities are densities in the data's own scale. Single rows have no
/// probability then, so `kl` and `probability_sum` are NaN, and there is no `entropy_percentage`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The logarithm of the partition function.
    pub log_z: f64,
    /// The mean log-probability of a row.
    pub log_likelihood: f64,
    /// The divergence of the model from the rows' own distribution, in which repeats count.
    pub kl: f64,
    /// The total probability of the distinct rows.
    pub probability_sum: f64,
    /// −Σ p ln p / ln N over the N distinct rows, with p not renormalised, so that 1 is a perfect
    /// fit to equally frequent rows. It is undefined for one row.
    pub entropy_percentage: Option<f64>,
    /// The log-probability of each row.
    pub log_probabilities: Vec<f64>,
}

fn log_partitions<B: Backend>(
    stack: &Stack<B>,
    enumeration: Enumeration,
    block: usize,
) -> Vec<f64> {
    const BLOCKS_AT_ONCE: usize = 256;
    let link = enumeration.layer.view_of(&stack.upward());
    let work = if ops::<B>().uses_pool() { usize::MAX } else { 0 };
    let mut sums = vec![f64::NEG_INFINITY; stack.dims()[0]];
    for batch in spans(enumeration.count(), block * BLOCKS_AT_ONCE) {
        let parts = share(spans(batch.len(), block).collect(), work, |block| {
            let states =
                enumeration.states(&link, batch.start + block.start..batch.start + block.end);
            Vec::from_iter(
                log_weights(&link, states)
                    .iter()
                    .map(|weights| log_sum_exp(weights.iter().copied())),
            )
        });
        for (repeat, sum) in sums.iter_mut().enumerate() {
            *sum = log_sum_exp(parts.iter().map(|part| part[repeat]).chain([*sum]));
        }
    }
    sums
}

/// Evaluates each repeat on data with the model's columns.
pub fn evaluate<B: Backend>(stack: &Stack<B>, data: &Dataset) -> Result<Vec<Evaluation>> {
    data.check_complete("scores need")?;
    let [_, visible, hidden] = stack.dims();
    let block = (BLOCK / visible.max(hidden).max(64)).max(1);
    let log_partitions = log_partitions(stack, Enumeration::of(stack).for_evaluation()?, block);

    let weights = data_log_weights(stack, data);
    let (distinct, shift) = (data.distinct(), stack.log_z_shift());
    Ok(log_partitions
        .into_iter()
        .zip(weights)
        .map(|(log_z, weights)| {
            summarise(log_z + shift, weights, &distinct, data.units() == Units::Gaussian)
        })
        .collect())
}

fn summarise(
    log_z: f64,
    log_weights: Vec<f64>,
    distinct: &[(usize, f64)],
    is_density: bool,
) -> Evaluation {
    let log_probabilities = Vec::from_iter(log_weights.into_iter().map(|weight| weight - log_z));
    let sum = |term: fn(f64, f64) -> f64| {
        distinct.iter().map(|&(row, share)| term(share, log_probabilities[row])).sum::<f64>()
    };
    Evaluation {
        log_z,
        log_likelihood: sum(|share, log_p| share * log_p),
        kl: if is_density { f64::NAN } else { sum(|share, log_p| share * (share.ln() - log_p)) },
        probability_sum: if is_density { f64::NAN } else { sum(|_, log_p| log_p.exp()) },
        entropy_percentage: (distinct.len() > 1 && !is_density)
            .then(|| -sum(|_, log_p| log_p.exp() * log_p) / (distinct.len() as f64).ln()),
        log_probabilities,
    }
}

impl<B: Backend> Rbm<B> {
    /// Says whether the model is small enough to [`evaluate`](Self::evaluate).
    ///
    /// # Errors
    ///
    /// [`Error::NotEnumerable`](crate::Error::NotEnumerable) if the states of the smaller layer, times the units of the other, are
    /// past 2³⁶. For Gaussian units the hidden layer is always the smaller.
    pub fn check_enumerable(&self) -> Result<()> {
        Enumeration::of(&self.stack).for_evaluation().map(drop)
    }

    /// The exact likelihood of `data`, by enumerating the smaller layer. Its `log_z` is that of the
    /// [folded](crate::Parameters::folded) model, so a model and its export agree.
    ///
    /// # Errors
    ///
    /// If the data does not fit the model or has missing cells, or the model is [too large](Self::check_enumerable).
    pub fn evaluate(&self, data: &Dataset) -> Result<Evaluation> {
        self.check_enumerable()?;
        let data = &*self.matched(data)?;
        let folded = self.folded()?;
        Ok(in_pool::<B, _>(|| evaluate(&folded.stack, data))?.remove(0))
    }
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use burn::prelude::Tensor;
    use proptest::prelude::*;

    use super::*;
    use crate::error::Error;
    use crate::model::Parameters;
    use crate::testing::*;
    use crate::unit::Visible;

    proptest! {
        #![proptest_config(cases(24))]

        #[test]
        fn every_figure_matches_its_definition_with_repeated_rows(hidden in 1..8usize, units in 0..2usize, seed: u64) {
            let (model, states) = (random_model::<Tested>(UNITS[units], 4, hidden, 1.5, seed), [3, 9, 3, 3, 0]);
            let (found, p) = (model.evaluate(&rows(states, 4)).unwrap(), Enumerated::new(&model).distribution());
            let folded = Enumerated::new(&Rbm::new(model.parameters().folded()).unwrap());
            let pairs = [
                (found.log_z, (0..16).map(|state| (-folded.free_energy(state)).exp()).sum::<f64>().ln()),
                (found.log_likelihood, states.map(|state| p[state].ln()).iter().sum::<f64>() / 5.0),
                (found.kl, 0.6 * (0.6 / p[3]).ln() + 0.2 * (0.2 / p[9]).ln() + 0.2 * (0.2 / p[0]).ln()),
                (found.probability_sum, p[3] + p[9] + p[0]),
                (found.entropy_percentage.unwrap(), -[3, 9, 0].map(|state| p[state] * p[state].ln()).iter().sum::<f64>() / 3f64.ln()),
                (found.log_probabilities[1], p[9].ln()),
            ];
            prop_assert!(pairs.iter().all(|(found, expected)| (found - expected).abs() < 2e-5), "{pairs:?}");
        }
    }

    #[test]
    fn many_blocks_of_huge_energies_sum_to_the_closed_form() {
        // Without weights, Z is a product over the units.
        let parameters =
            Parameters::<Tested>::new(Units::Binary, Tensor::zeros([100, 22], &Default::default()));
        let model = Rbm::new(Parameters {
            visible_bias: parameters.visible_bias.full_like(50.0),
            ..parameters
        })
        .unwrap();
        let found = model.evaluate(&Dataset::new(&[true; 100], 100).unwrap()).unwrap();
        assert!((found.log_z - (5000.0 + 22.0 * 2f64.ln())).abs() < 1e-3, "{}", found.log_z);
        assert!(found.kl.abs() < 1e-3 && found.entropy_percentage.is_none());
    }

    #[test]
    fn the_limit_is_where_the_docs_put_it() {
        let limit = |visible, hidden| {
            Enumeration::new(&Visible::Two(Units::Binary), visible, hidden).for_evaluation()
        };
        assert!(limit(784, 26).is_ok());
        assert_matches!(limit(784, 27), Err(Error::NotEnumerable { most: 26, .. }));
        assert!(limit(100_000, 2000).is_err());
    }
}
