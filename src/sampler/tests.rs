//! The samplers against enumeration.

use burn::prelude::{Backend, Tensor};

use super::{Imputation, Sampling, Start, jump};
use crate::backend::download;
use crate::data::Dataset;
use crate::model::{Parameters, Rbm};
use crate::rng::Key;
use crate::testing::*;
use crate::unit::Units;

const CHAINS: usize = 40_000;

fn check_gibbs<B: Backend>(units: Units) {
    let (model, one_state) = (strong::<B>(units), rows(vec![5; CHAINS], 4));
    let truth = Enumerated::new(&model);
    let exact = truth.distribution();
    assert_drawn_from(&model.gibbs(&drawn_from(&exact, CHAINS, 0), 3, 0).unwrap(), &exact);
    assert_drawn_from(
        &model.gibbs(&one_state, 1, 1).unwrap(),
        &truth.swept(&histogram(&one_state), 1),
    );
    assert_drawn_from(&model.gibbs(&one_state, 40, 2).unwrap(), &exact);
}

#[test]
fn gibbs_keeps_the_distribution_takes_the_right_step_and_converges() {
    for units in UNITS {
        check_gibbs::<Tested>(units);
        check_gibbs::<Untuned>(units);
    }
}

fn check_jumps<B: Backend>(units: Units) {
    let model = strong::<B>(units);
    let (exact, upward) = (Enumerated::new(&model).distribution(), model.stack.upward());
    let after = |start: &Dataset, near: Dataset, jumps: u64| {
        let near = model.stack.states(&near, 0..near.rows());
        let start = model.stack.states(start, 0..CHAINS);
        let end = (0..jumps).fold(start, |chains, key| jump(&upward, chains, &near, Key::new(key)));
        Dataset::from_bits(end.to_bits(units.levels()))
    };
    assert_drawn_from(
        &after(&drawn_from(&exact, CHAINS, 0), rows([1, 6, 15, 8, 6], 4), 20),
        &exact,
    );
    // Jumps are slow to reach a state that no row is near.
    assert_drawn_from(&after(&rows(vec![5; CHAINS], 4), rows(0..16, 4), 60), &exact);
}

#[test]
fn jumps_alone_keep_the_distribution_and_converge() {
    for units in UNITS {
        check_jumps::<Tested>(units);
        check_jumps::<Untuned>(units);
    }
}

/// With a root of rank one, the Gaussian integral is a sum over a fine grid.
fn check_belief<B: Backend>(units: Units) {
    let (parameters, device) = (strong::<B>(units).parameters(), Default::default());
    let mean = Tensor::<B, 1>::from_floats([0.2, 0.9, 0.4, 0.6], &device);
    let root = Tensor::<B, 2>::from_floats([[0.9, -0.6, 0.0, 1.2]], &device);
    let model = Rbm::new(Parameters {
        data_mean: Some(mean.clone()),
        covariance_root: Some(root.clone()),
        ..parameters
    })
    .unwrap();

    let mut hidden = [0.0; 8];
    for z in (-120..=120).map(|step| f64::from(step) / 20.0) {
        let means =
            download(model.hidden_means(mean.clone().unsqueeze() + root.clone() * z).unwrap());
        let on =
            |unit: usize| f64::from((means[unit] - units.levels().off) / units.levels().span());
        for (state, sum) in hidden.iter_mut().enumerate() {
            let given: f64 = (0..3)
                .map(|unit| if state >> unit & 1 == 1 { on(unit) } else { 1.0 - on(unit) })
                .product();
            *sum += given * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt() / 20.0;
        }
    }
    let truth = Enumerated::new(&model);
    for sweeps in [0, 2] {
        assert_drawn_from(
            &model.sample(CHAINS, sweeps, 3).unwrap(),
            &truth.swept(&truth.visible_from(&hidden), sweeps),
        );
    }
}

#[test]
fn belief_generation_matches_quadrature() {
    for units in UNITS {
        check_belief::<Tested>(units);
        check_belief::<Untuned>(units);
    }
}

#[test]
fn without_belief_chains_start_at_the_data_mean() {
    for units in UNITS {
        let data_mean = Some(Tensor::from_floats(
            [0.0, 1.0, 0.25, 0.0].map(|on| units.mean(on)),
            &Default::default(),
        ));
        let model =
            Rbm::new(Parameters { data_mean, ..strong::<Tested>(units).parameters() }).unwrap();
        assert_drawn_from(
            &model
                .sample_with(&Sampling {
                    count: CHAINS,
                    sweeps: Some(0),
                    start: Some(Start::Means),
                    ..Sampling::default()
                })
                .unwrap(),
            &histogram(&rows([2, 2, 2, 6], 4)),
        );
    }
}

/// The distribution among the states whose lowest unit is on and whose highest is off.
fn clamped(distribution: &[f64]) -> Vec<f64> {
    let kept = Vec::from_iter(
        (0..16).map(|state| if state & 0b1001 == 1 { distribution[state] } else { 0.0 }),
    );
    kept.iter().map(|share| share / kept.iter().sum::<f64>()).collect()
}

#[test]
fn clamped_heated_and_tempered_samples_match_enumeration() {
    fn check<B: Backend>(model: Rbm<B>) {
        let (truth, usual) = (
            Enumerated::new(&model),
            Sampling { count: 5000, sweeps: Some(60), ..Sampling::default() },
        );
        let sample = |sampling| model.sample_with(&sampling).unwrap();
        let clamp =
            [model.parse_clamp("1=yes").unwrap(), model.parse_clamp("4=-1").unwrap()].concat();
        assert_drawn_from(
            &sample(Sampling { clamp, ..usual.clone() }),
            &clamped(&truth.distribution()),
        );
        assert_drawn_from(
            &sample(Sampling { rungs: Some(3), ..usual.clone() }),
            &truth.distribution(),
        );
        let hot = Enumerated {
            learned: truth.learned.clone().map(|all| all.iter().map(|value| value / 2.0).collect()),
            ..truth
        };
        assert_drawn_from(&sample(Sampling { temperature: 2.0, ..usual }), &hot.distribution());
    }
    for units in UNITS {
        check(strong::<Tested>(units));
        check(strong::<Untuned>(units));
    }
}

#[test]
fn imputation_matches_enumeration_whatever_the_cells_held() {
    fn check<B: Backend>(model: Rbm<B>) {
        let expected = clamped(&Enumerated::new(&model).distribution());
        let hide = |state, count| {
            rows(vec![state; count], 4)
                .with_missing(&[false, true, true, false].repeat(count))
                .unwrap()
        };
        let drawn =
            model.impute(&hide(1, 5000), &Imputation { draw: true, sweeps: 60, seed: 0 }).unwrap();
        assert_drawn_from(&drawn, &expected);
        let [first, second] =
            [1, 7].map(|state| model.impute(&hide(state, 1), &Imputation::default()).unwrap());
        assert_eq!(first, second);
        let on =
            [1.0, expected[3] + expected[7], expected[5] + expected[7], 0.0].map(|on| on as f32);
        assert_close(&first.probabilities.unwrap(), &on, 0.02);
    }
    for units in UNITS {
        check(strong::<Tested>(units));
        check(strong::<Untuned>(units));
    }
}
