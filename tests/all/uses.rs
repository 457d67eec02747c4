//! What a model is for: likelihoods, activations and filling in.

use rbm::{Config, Cpu, Dataset, Imputation, Rbm, Trainer};

use crate::command_line::foreign_model;
use crate::workspace::{SMALL, Workspace};

pub fn pretrained(name: &str) -> String {
    format!("{}/checkpoints/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn activations_are_the_sigmoid_of_the_field_and_train_another_model() {
    let workspace = Workspace::new();
    let weight = [1.0, -2.0, 0.5, 3.0, -1.0, 0.25];
    workspace.write(
        "model.safetensors",
        foreign_model(&[
            ("weight", &[3, 2], &weight),
            ("visible_bias", &[3], &[0.0; 3]),
            ("hidden_bias", &[2], &[0.3, -0.7]),
        ]),
    );
    let rows = Vec::from_iter((1..9).map(f64::from).map(|row| [row / 9.0, 1.0 / row, row % 2.0]));
    workspace.write(
        "grey.csv",
        String::from_iter(rows.iter().map(|[a, b, c]| format!("{a},{b},{c}\n"))),
    );
    for out in ["hidden.csv", "hidden.npy"] {
        workspace.run(&format!("transform model.safetensors --data grey.csv --out {out}"));
        let found = Dataset::load(workspace.path(out)).unwrap();
        for (row, found) in rows.iter().zip(found.cells()) {
            for ((unit, bias), found) in [0.3, -0.7].into_iter().enumerate().zip(found) {
                let field = bias
                    + (0..3).map(|visible| row[visible] * weight[2 * visible + unit]).sum::<f64>();
                assert!((f64::from(found.unwrap()) - 1.0 / (1.0 + (-field).exp())).abs() < 1e-6);
            }
        }
        let [_, messages] = workspace.run(&format!("train --data {out} --epochs 3 --overwrite"));
        assert!(messages.contains("probabilities"), "{messages}");
    }
}

#[test]
fn eval_enumerates_where_it_can_and_anneals_where_it_cannot() {
    let workspace = Workspace::new();
    workspace.run(&format!("train {SMALL} --epochs 50 --validation 0.25 --out run"));
    let header = workspace.text("run/metrics.csv");
    assert!(
        header.contains("training_log_likelihood")
            && !header.lines().nth(1).unwrap().contains(",,,,")
    );
    let (exact, annealed) =
        (workspace.evaluation("run"), workspace.evaluation("run --method ais --steps 500"));
    assert_eq!((&exact["method"], &exact["rows"]), (&"exact".into(), &8.into()));
    assert!((exact["log_z"].as_f64().unwrap() - annealed["log_z"].as_f64().unwrap()).abs() < 0.05);
    assert!(
        exact["training_adversarial_accuracy"].is_f64() && exact["pairs"]["correlation"].is_f64()
    );

    let arguments =
        format!("'{}' --data mnist-test --steps 100 --samples 0", pretrained("pretrained"));
    let cd0 = workspace.evaluation(&arguments);
    assert!(cd0["method"] == "ais" && cd0["reliable"] == false && cd0["log_likelihood"].is_null());
    assert!(cd0["log_likelihood_bounds"][1].as_f64().unwrap() < -4000.0, "{cd0}");
}

/// Cells from a fixed sequence, of which this many in ten are on.
fn mask(cells: usize, in_ten: u64) -> Vec<bool> {
    let next = |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
    std::iter::successors(Some(1), next)
        .take(cells)
        .map(|state| (state >> 33) % 10 < in_ten)
        .collect()
}

#[test]
fn hidden_pixels_are_filled_with_a_third_of_the_error_of_the_commonest_value() {
    let model = Rbm::<Cpu>::load(pretrained("pretrained-best"), &Default::default()).unwrap();
    let (whole, hidden) = (Dataset::load("mnist-test").unwrap().thinned(1024), mask(1024 * 784, 3));
    let filled = model
        .impute(
            &whole.clone().with_missing(&hidden).unwrap(),
            &Imputation { sweeps: 30, ..Imputation::default() },
        )
        .unwrap();
    let errors = |guesses: &mut dyn Iterator<Item = f64>| {
        let cells = whole.iter().flatten().zip(&hidden).zip(guesses);
        cells.filter(|&((on, &is_hidden), guess)| is_hidden && on != (guess > 0.5)).count()
    };
    let ours = errors(&mut filled.cells().flatten().map(|on| on.unwrap().into()));
    assert!(3 * ours < errors(&mut whole.frequencies().into_iter().cycle()), "{ours}");
}

pub fn fit(data: Dataset, config: Config) -> Rbm<Cpu> {
    Trainer::<Cpu>::new(config, data, &Default::default()).unwrap().fit().unwrap()
}

#[test]
fn the_default_recipe_fits_fourteen_rows() {
    let data = Dataset::load("bs3").unwrap();
    assert!(fit(data.clone(), Config::for_data(&data)).evaluate(&data).unwrap().kl < 0.15);
}

#[test]
fn missing_cells_are_unobserved_and_not_off() {
    let whole = Dataset::load("bs3").unwrap();
    let many = Dataset::new(&Vec::from_iter(whole.iter().flatten()).repeat(40), 9).unwrap();
    let data = many.with_missing(&mask(40 * 14 * 9, 3)).unwrap();
    let kl = fit(data.clone(), Config { epochs: 700, ..Config::for_data(&data) })
        .evaluate(&whole)
        .unwrap()
        .kl;
    assert!(kl < 0.4, "{kl}");
}

#[test]
fn rows_are_learned_in_proportion_to_their_weights_and_probabilities() {
    let weighted = Dataset::new(&[true, true, false, false, true, false], 2)
        .unwrap()
        .with_weights(vec![6.0, 2.0, 0.0])
        .unwrap();
    let soft = Dataset::from_probabilities(vec![0.75; 6], 2).unwrap();
    for (data, both_on) in [(weighted.clone(), 0.75), (soft, 0.5625)] {
        for batch_size in [1, 3] {
            let model =
                fit(data.clone(), Config { batch_size, epochs: 2000, ..Config::for_data(&data) });
            let found = model.evaluate(&weighted).unwrap().log_probabilities[0].exp();
            assert!((found - both_on).abs() < 0.04, "{found} for {both_on}");
        }
    }
}

#[test]
fn an_l1_penalty_shrinks_weights_and_centring_follows_the_hidden_means() {
    let data = Dataset::load("bs3").unwrap().thinned(3);
    let [free, penalised] = [0.0, 0.3]
        .map(|l1| fit(data.clone(), Config { l1, epochs: 1500, ..Config::for_data(&data) }));
    let size = |model: &Rbm<Cpu>| model.parameters().weight.abs().mean().into_scalar();
    assert!(size(&penalised) < 0.01 && size(&free) > 0.3);
    let means = free
        .hidden_means(data.to_tensor(free.units(), &free.device()))
        .unwrap()
        .mean_dim(0)
        .squeeze_dim(0);
    assert!((means.clone() - free.parameters().hidden_offset).abs().max().into_scalar() < 0.01);
    assert!((means - 0.5).abs().max().into_scalar() > 0.03);
}

#[test]
fn an_adapted_job_keeps_the_seed_that_chose_its_held_out_rows() {
    let mut job = rbm::Job::new("bs4", Config { seed: 7, ..Config::default() });
    job.validation = Some(0.3);
    let held_out = job.load_and_adapt(&Default::default()).unwrap().test.unwrap().data;
    assert_eq!(job.load().unwrap().test.unwrap().data, held_out);
}

#[test]
fn missing_cells_and_rows_of_no_weight_are_not_taken_for_data() {
    let data = Dataset::new(&[true, false, false, true], 2).unwrap();
    let model = fit(data.clone(), Config { hidden: 2, epochs: 1, ..Config::default() });
    let gappy = data.clone().with_missing(&[true, false, false, false]).unwrap();
    assert!(model.gibbs(&gappy, 1, 0).is_err() && model.visible_given(&gappy, 0).is_err());
    assert!(rbm::energy_coefficient(&data, &gappy).is_err());
    let weighted = data.with_weights(vec![0.0, 1.0]).unwrap();
    assert_eq!(Vec::from_iter(weighted.thinned(1).iter().flatten()), [false, true]);
    assert_eq!(model.transform(&weighted).unwrap().mean_of(&[5.0, 3.0]), 3.0);
}
