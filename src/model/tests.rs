//! The model against enumeration of its energy, on the tuned path and the plain one.

use std::assert_matches;

use burn::prelude::{Backend, Tensor};
use burn_autodiff::Autodiff;
use proptest::prelude::*;

use super::*;
use crate::backend::download;
use crate::data::Schema;
use crate::error::Error;
use crate::rng::Key;
use crate::testing::*;
use crate::unit::Units;

fn all_states<B: Backend>(model: &Rbm<B>, columns: usize) -> Tensor<B, 2> {
    rows(0..1 << columns, columns).to_tensor(model.units(), &model.device())
}

fn check_free_energy_and_means<B: Backend>(model: &Rbm<B>) {
    let (truth, visible) = (Enumerated::new(model), all_states(model, model.visible()));
    let [visible_states, hidden_states] = truth.states();
    let expected = Vec::from_iter((0..visible_states).map(|state| truth.free_energy(state) as f32));
    assert_close(&download(model.free_energy(visible.clone()).unwrap()), &expected, 1e-5);

    let means = |distribution: Vec<f64>, units: usize| {
        let on = move |unit: usize| {
            distribution
                .iter()
                .enumerate()
                .filter(|(state, _)| state >> unit & 1 == 1)
                .map(|(_, p)| p)
                .sum()
        };
        (0..units).map(move |unit| model.units().mean(on(unit)))
    };
    let expected = Vec::from_iter(
        (0..visible_states).flat_map(|state| means(truth.hidden_given(state), model.hidden())),
    );
    assert_close(&download(model.hidden_means(visible).unwrap()), &expected, 1e-4);
    let given = |state| truth.visible_from(&histogram(&rows([state], model.hidden())));
    let expected =
        Vec::from_iter((0..hidden_states).flat_map(|state| means(given(state), model.visible())));
    assert_close(
        &download(model.visible_means(all_states(model, model.hidden())).unwrap()),
        &expected,
        1e-4,
    );
}

fn check_gradient<B: Backend>(model: &Rbm<Autodiff<B>>) {
    let (data, samples) = (rows([0, 3, 3, 5, 14], 4), rows([1, 7, 15], 4));
    let weights = Vec::from_iter(
        histogram(&data).iter().zip(histogram(&samples)).map(|(data, samples)| data - samples),
    );
    let [data, samples] =
        [data, samples].map(|rows| rows.to_tensor(model.units(), &model.device()));
    let loss = model.loss(data, samples).unwrap();
    assert!(download(loss.clone())[0].is_finite());
    let gradients = loss.backward();
    let found = Vec::from_iter(
        model.stack.learned().flat_map(|param| download(param.grad(&gradients).unwrap())),
    );
    assert_close(&found, &Enumerated::new(model).gradient(&weights), 1e-4);
    assert!(model.stack.visible_offset.grad(&gradients).is_none());
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn free_energy_and_means_match_enumeration(visible in 1..6usize, hidden in 1..6usize, units in 0..2usize, seed: u64) {
        check_free_energy_and_means(&random_model::<Tested>(UNITS[units], visible, hidden, 1.5, seed));
        check_free_energy_and_means(&random_model::<Untuned>(UNITS[units], visible, hidden, 1.5, seed));
    }

    #[test]
    fn the_gradient_matches_finite_differences(hidden in 1..6usize, units in 0..2usize, seed: u64) {
        check_gradient::<Tested>(&random_model(UNITS[units], 4, hidden, 1.5, seed));
        check_gradient::<Untuned>(&random_model(UNITS[units], 4, hidden, 1.5, seed));
    }

    #[test]
    fn an_export_has_the_same_distribution(units in 0..2usize, seed: u64) {
        let (model, folder) = (random_model::<Tested>(UNITS[units], 4, 3, 1.5, seed), tempfile::tempdir().unwrap());
        let path = folder.path().join("model.safetensors");
        model.export(&path).unwrap();
        let imported = Rbm::<Tested>::load(&path, &model.device()).unwrap();
        let [found, expected] = [imported, model].map(|model| Enumerated::new(&model).distribution());
        prop_assert!(found.iter().zip(expected).all(|(found, expected)| (found / expected - 1.0).abs() < 1e-4));
    }
}

#[test]
fn the_gradient_is_right_at_fields_of_zero_and_of_a_thousand() {
    fn check<B: Backend>(units: Units, spread: f32) {
        let weight = normal::<Autodiff<B>>(Key::new(0), [1, 4, 3]).squeeze_dim(0) * spread;
        let hidden_bias = Some(Tensor::from_floats([1000.0, -1000.0, 0.0], &weight.device()));
        check_gradient(
            &Rbm::new(Parameters { hidden_bias, ..Parameters::new(units, weight) }).unwrap(),
        );
    }
    for units in UNITS {
        for spread in [0.0, 1.0, 1000.0] {
            check::<Tested>(units, spread);
            check::<Untuned>(units, spread);
        }
    }
}

#[test]
fn tensors_that_do_not_fit_are_errors_and_not_panics() {
    let model = random_model::<Tested>(Units::Binary, 4, 3, 1.0, 0);
    let (device, parameters) = (model.device(), model.parameters());
    assert_matches!(model.free_energy(Tensor::zeros([2, 3], &device)), Err(Error::Shape(_)));
    assert_matches!(model.visible_means(Tensor::zeros([0, 3], &device)), Err(Error::Shape(_)));
    assert_matches!(model.gibbs(&rows([1], 3), 1, 0), Err(Error::Shape(_)));
    for wrong in [
        Parameters { visible_bias: Tensor::zeros([3], &device), ..parameters.clone() },
        Parameters { hidden_offset: Tensor::full([3], f32::NAN, &device), ..parameters.clone() },
        Parameters { covariance_root: Some(Tensor::zeros([2, 4], &device)), ..parameters.clone() },
        Parameters {
            schema: Schema { image_shape: Some([3, 3]), ..Schema::default() },
            ..parameters
        },
    ] {
        assert_matches!(Rbm::new(wrong), Err(Error::Shape(_)));
    }
}
