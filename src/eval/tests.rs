//! Estimates and scores against enumeration.

use burn::prelude::{Backend, Tensor};
use proptest::prelude::*;

use super::*;
use crate::data::Dataset;
use crate::model::{Parameters, Rbm};
use crate::testing::*;
use crate::unit::Units;

fn annealed<B: Backend>(model: &Rbm<B>, data: &Dataset, steps: usize, seed: u64) -> Annealed {
    model.anneal(data, &Annealing { steps: Some(steps), seed, ..Annealing::default() }).unwrap()
}

/// The first shape walks by Gibbs sweeps, and the second by flips.
#[test]
fn annealing_finds_the_exact_likelihood_from_both_sides() {
    fn check<B: Backend>(units: Units, [visible, hidden]: [usize; 2]) {
        let model =
            random_model::<B>(units, visible, hidden, 1.2 / units.levels().span().powi(2), 3);
        let data = model.sample(200, 200, 0).unwrap();
        let (exact, found) = (model.evaluate(&data).unwrap(), annealed(&model, &data, 600, 0));
        assert!(
            (found.log_likelihood().unwrap() - exact.log_likelihood).abs() < 0.15,
            "{found:?} for {}",
            exact.log_z
        );
        assert!((found.reverse.value - exact.log_z).abs() < 0.4, "{found:?} for {}", exact.log_z);
        assert!(found.proven[0] <= exact.log_z + 1e-3 && exact.log_z <= found.proven[1]);
    }
    for units in UNITS {
        for shape in [[10, 70], [70, 10]] {
            check::<Tested>(units, shape);
            check::<Untuned>(units, shape);
        }
    }
}

/// At 95%, seven or more misses in 60 would have a chance of 3%.
#[test]
fn the_interval_covers_the_truth_as_often_as_it_claims() {
    for [visible, hidden] in [[12, 20], [40, 10]] {
        let model = random_model::<Tested>(Units::Binary, visible, hidden, 1.5, 1);
        let data = model.sample(100, 200, 0).unwrap();
        let log_z = model.evaluate(&data).unwrap().log_z;
        let intervals =
            Vec::from_iter((0..60).map(|seed| annealed(&model, &data, 250, seed).forward.interval));
        assert!(intervals.iter().filter(|[low, high]| !(*low..*high).contains(&log_z)).count() < 7);
        assert!(
            intervals.iter().filter(|[low, high]| high - low < 0.8).count() > 50,
            "{intervals:?}"
        );
    }
}

#[test]
fn a_mode_that_annealing_misses_makes_the_answer_unreliable() {
    // Every hidden unit turns on only when nearly all the visible ones are, and then repays them well.
    let weights =
        Parameters::<Tested>::new(Units::Binary, Tensor::full([80, 80], 1.0, &Default::default()));
    let (visible_bias, hidden_bias) =
        (weights.visible_bias.full_like(-4.0), Some(weights.visible_bias.full_like(-72.0)));
    let data_mean = Some(visible_bias.full_like(0.02));
    let model = Rbm::new(Parameters { visible_bias, hidden_bias, data_mean, ..weights }).unwrap();
    let data =
        Dataset::new(&[[true; 80], [false; 80], [false; 80], [false; 80]].concat(), 80).unwrap();
    let found = annealed(&model, &data, 200, 0);
    assert!(found.log_z().is_none() && found.doubt().unwrap().contains("proves"), "{found:?}");
    // Z is all but the weight of that one state: 80 × 80 − 80 × 4 − 80 × 72.
    let [low, high] = found.bounds();
    assert!((low - 320.0).abs() < 0.1 && high > 320.0, "{found:?}");
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn row_scores_match_their_definitions(hidden in 1..8usize, units in 0..2usize, spread in 0.1..6.0f32, seed: u64) {
        let model = random_model::<Tested>(UNITS[units], 5, hidden, spread, seed);
        let (truth, data) = (Enumerated::new(&model.folded().unwrap()), rows(0..32, 5));
        let scores = model.score_rows(&data, 0).unwrap();
        for state in 0..32 {
            let given_rest = |unit: usize| -(truth.free_energy(state) - truth.free_energy(state ^ 1 << unit)).exp().ln_1p();
            prop_assert!((scores.free_energy[state] - truth.free_energy(state)).abs() < 1e-3);
            prop_assert!((scores.pseudo_likelihood.as_ref().unwrap()[state] - (0..5).map(given_rest).sum::<f64>()).abs() < 1e-3);
        }
    }
}

#[test]
fn a_rows_score_does_not_depend_on_its_company_and_a_stride_keeps_the_mean() {
    let model = random_model::<Tested>(Units::Binary, 70, 1100, 0.1, 2).folded().unwrap();
    let data = Dataset::new(&coins(1, 1200 * 70, 0.3), 70).unwrap();
    let (all, last) =
        (model.score_rows(&data, 0).unwrap(), model.score_rows(&data.select(&[1199]), 0).unwrap());
    assert!(
        (all.pseudo_likelihood.as_ref().unwrap()[1199] - last.pseudo_likelihood.unwrap()[0]).abs()
            < 1e-2
    );
    let [whole, strided] = [all.pseudo_likelihood, model.pseudo_likelihoods(&data, 3)]
        .map(|scores| data.mean_of(&scores.unwrap()));
    assert!((strided / whole - 1.0).abs() < 0.03, "{strided} for {whole}");
}

#[test]
fn weights_count_as_repeated_rows() {
    let model = strong::<Tested>(Units::Binary);
    let weighted = rows([3, 9, 5], 4).with_weights(vec![1.5, 0.5, 0.0]).unwrap();
    let [found, expected] =
        [weighted, rows([3, 3, 3, 9], 4)].map(|data| model.evaluate(&data).unwrap());
    assert!(
        (found.kl - expected.kl).abs() < 1e-9
            && (found.log_likelihood - expected.log_likelihood).abs() < 1e-9
    );
}

#[test]
fn resemblance_tells_copies_from_fresh_rows_from_unlike_ones() {
    let set = |seed, density| Dataset::new(&coins(seed, 500 * 100, density), 100).unwrap();
    let accuracy =
        |samples| Resemblance::new(&set(1, 0.2), &samples).unwrap().adversarial_accuracy.unwrap();
    assert_eq!(accuracy(set(1, 0.2)), 0.0);
    assert!((accuracy(set(2, 0.2)) - 0.5).abs() < 0.05 && accuracy(set(2, 0.8)) > 0.99);

    // Means are ½, ½, ¼ against ½, ½, ¾, and covariances ¼, ⅛, ⅛ against −¼, −⅛, ⅛.
    let found = Resemblance::new(&rows([0, 0, 3, 7], 3), &rows([1, 5, 6, 6], 3)).unwrap();
    assert!(
        (found.means.correlation.unwrap() + 1.0).abs() < 1e-9
            && (found.means.error - (0.25f64 / 3.0).sqrt()).abs() < 1e-9
    );
    assert!((found.pairs.unwrap().error - (0.3125f64 / 3.0).sqrt()).abs() < 1e-9);
}
