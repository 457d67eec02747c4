//! The samplers against enumeration.

use burn::prelude::{Backend, Tensor};

use crate::backend::download;
use crate::model::{Parameters, Rbm};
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
        assert_drawn_from(&model.sample(CHAINS, 0, 0).unwrap(), &histogram(&rows([2, 2, 2, 6], 4)));
    }
}
