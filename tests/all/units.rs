//! Categorical and Gaussian units, from a user's file to samples.

use std::f32::consts::TAU;

use clap::ValueEnum;
use rbm::burn::prelude::Tensor;
use rbm::{
    Categories, Config, Cpu, Dataset, Estimator, Parameters, Rbm, Sampling, Schema, Start, Trainer,
    Units, name,
};

use crate::workspace::Workspace;

/// A model with strong weights, of five columns.
pub fn planted(units: Units) -> Rbm<Cpu> {
    let (labels, mut schema) = (["A", "C", "G", "T"].map(String::from).to_vec(), Schema::default());
    schema.states =
        (units == Units::Categorical).then(|| Categories::try_from(vec![labels; 5]).unwrap());
    let width = if units == Units::Categorical { 20 } else { 5 };
    let weights = Vec::from_iter((0..width * 3).map(|index| 1.5 * ((index * index) as f32).sin()));
    let weight =
        Tensor::<Cpu, 1>::from_floats(&weights[..], &Default::default()).reshape([width, 3]);
    let parameters = Parameters { schema, ..Parameters::new(units, weight) };
    let variance = parameters.variance.clone().map(|ones| ones * 0.4);
    Rbm::new(Parameters {
        hidden_offset: parameters.hidden_offset.full_like(0.5),
        variance,
        ..parameters
    })
    .unwrap()
}

pub fn drawn(model: &Rbm<Cpu>, count: usize, seed: u64) -> Dataset {
    model
        .sample_with(&Sampling {
            count,
            seed,
            sweeps: Some(0),
            start: Some(Start::Exact),
            ..Sampling::default()
        })
        .unwrap()
}

fn fit(data: Dataset, fixed: rbm::toml::Table) -> Rbm<Cpu> {
    Trainer::new(Config::for_data_with(&data, &fixed).unwrap(), data, &Default::default())
        .unwrap()
        .fit()
        .unwrap()
}

#[test]
fn a_known_model_is_fitted_to_within_a_twentieth_of_a_nat() {
    for units in [Units::Categorical, Units::Gaussian] {
        let (truth, fixed) = (planted(units), rbm::toml::toml! { epochs = 100 });
        let [found, expected] = [&fit(drawn(&truth, 10_000, 0), fixed), &truth]
            .map(|model| model.evaluate(&drawn(&truth, 10_000, 1)).unwrap().log_likelihood);
        assert!(expected - found < 0.05, "{found} for {expected} with {units:?}");
    }
}

#[test]
fn a_ring_of_gaussians_keeps_every_mode_at_any_scale_beside_a_constant() {
    let centre = |mode: usize| [(mode as f32 * TAU / 8.0).cos(), (mode as f32 * TAU / 8.0).sin()];
    let noise = Rbm::<Cpu>::new(Parameters::new(
        Units::Gaussian,
        Tensor::zeros([2, 1], &Default::default()),
    ))
    .unwrap();
    let row = |(index, noise): (usize, Vec<f32>)| {
        [
            5000.0 + 1000.0 * (centre(index)[0] + 0.07 * noise[0]),
            centre(index)[1] + 0.07 * noise[1],
            7.0,
        ]
    };
    let values = drawn(&noise, 2000, 0)
        .cells()
        .map(|row| row.flatten().collect())
        .enumerate()
        .flat_map(row)
        .collect();
    let data = Dataset::from_measurements(values, 3).unwrap();
    let model = fit(data.clone(), rbm::toml::toml! { epochs = 250 hidden = 8 });

    let mut counts = [0; 8];
    for row in model.sample(2000, 10, 0).unwrap().cells() {
        let [x, y, constant] = Vec::from_iter(row.flatten())[..] else { panic!("three columns") };
        assert_eq!(constant, 7.0);
        (0..8)
            .filter(|&mode| {
                ((x - 5000.0) / 1000.0 - centre(mode)[0]).hypot(y - centre(mode)[1]) < 0.25
            })
            .for_each(|mode| counts[mode] += 1);
    }
    assert!(counts.iter().all(|count| (170..330).contains(count)), "{counts:?}");
    // The mixture's own, in the scale of the data, to which the constant adds nothing.
    let expected = -(8.0 * TAU * std::f32::consts::E * 70.0 * 0.07).ln();
    let found = model.evaluate(&data).unwrap().log_likelihood as f32;
    assert!((found - expected).abs() < 0.15, "{found} for {expected}");
}

#[test]
fn every_estimator_learns_and_resumes_to_the_same_bits() {
    for (units, file) in [(Units::Categorical, "rows.fasta"), (Units::Gaussian, "rows.csv")] {
        let (workspace, data) = (Workspace::new(), drawn(&planted(units), 300, 0));
        data.with_missing(&Vec::from_iter((0..1500).map(|cell| cell % 97 == 0)))
            .unwrap()
            .save(workspace.path(file), units)
            .unwrap();
        for estimator in Estimator::value_variants().iter().copied().map(name) {
            let job = format!(
                "train --data {file} --estimator {estimator} --steps 3 --rungs 3 --hidden 4 --weight-std 0.1 --batch-size 30 --schedule constant --overwrite"
            );
            workspace.run(&format!("{job} --epochs 20 --out whole"));
            workspace.run(&format!("{job} --epochs 2 --out parts --threads 1"));
            let early =
                workspace.evaluation("parts --samples 0")["log_likelihood"].as_f64().unwrap();
            workspace.run("train --out parts --resume --epochs 20");
            workspace.assert_same("whole/checkpoint.rbm", "parts/checkpoint.rbm");
            let late =
                workspace.evaluation("parts --samples 0")["log_likelihood"].as_f64().unwrap();
            assert!(late > early, "{early} to {late} by {estimator} with {units:?}");
        }
    }
}

#[test]
fn labels_come_back_as_they_went_in_from_a_run_and_its_export() {
    let workspace = Workspace::new();
    workspace
        .write("pets.csv", format!("pet,sound\n{}", "cat,=miaow\ndog,woof\ncow,moo\n".repeat(10)));
    workspace.write("later.csv", "sound,pet\nwoof,\n,Cat\n");
    assert!(
        workspace.run("train --data pets.csv --epochs 1000 --out run")[1]
            .contains("for categorical units")
    );
    workspace.run("export run --out model.safetensors");
    for model in ["run", "model.safetensors"] {
        workspace.run(&format!("impute {model} --data later.csv --out filled.csv"));
        assert_eq!(workspace.text("filled.csv"), "pet,sound\ndog,woof\ncat,'=miaow\n");
        workspace.run(&format!("impute {model} --data later.csv --one-hot --out shares.csv"));
        assert!(workspace.text("shares.csv").starts_with("pet=cat,pet=cow,pet=dog,sound==miaow,"));
        workspace
            .run(&format!("sample {model} --count 1 --clamp 'pet=cow,sound==miaow' --out one.csv"));
        assert_eq!(workspace.text("one.csv"), "pet,sound\ncow,'=miaow\n");
        workspace.run(&format!("transform {model} --data one.csv --out hidden.npy"));
        assert!(
            workspace.evaluation(&format!("{model} --data pets.csv"))["kl"].as_f64().unwrap() < 0.1
        );
    }
    workspace.run("study --data pets.csv --epochs 20 --repeats 2 --out study");
    workspace.refuses("sample run --out pets.fasta", "single letters");
    workspace.refuses("sample run --clamp pet=fox --out new.csv", "cat, cow, dog");
    workspace.refuses("sample run --langevin 1 --out new.csv", "only gaussian units");
}

#[test]
fn measurements_come_back_in_their_own_scale() {
    let workspace = Workspace::new();
    let rows = (0..200)
        .map(|row| (row as f32).sin())
        .map(|x| format!("{},{}\n", 9000.0 + 700.0 * x, 2.0 - 3.0 * x + 0.1 * (x * 999.0).cos()));
    workspace.write("lab.csv", format!("x,y\n{}", String::from_iter(rows)));
    workspace.write("later.csv", "x,y\n9350.5,\n");
    workspace.run(
        "train --data lab.csv --estimator noise --steps 10 --langevin 2 --epochs 400 --out run",
    );
    workspace.run("export run --out model.safetensors");
    workspace.run("impute model.safetensors --data later.csv --out filled.csv");
    let filled: f32 =
        workspace.text("filled.csv").strip_prefix("x,y\n9350.5,").unwrap().trim().parse().unwrap();
    assert!((filled - 0.5).abs() < 0.4, "{filled}");
    workspace.run("sample run --data lab.csv --steps 1 --count 5 --out near.csv");
    workspace.run("transform run --data near.csv --out hidden.csv");
    let found = workspace.evaluation("model.safetensors --data lab.csv --steps 500");
    assert!(
        found["log_z_bounds"][0].is_f64()
            && found["pseudo_likelihood"].is_null()
            && found["flipped"].is_null(),
        "{found}"
    );
    workspace.refuses("train --data lab.csv --estimator exact --hidden 40", "the limit is 18");
    workspace.refuses("train --data lab.csv --units gaussian --threshold 3", "binary and spin");
    workspace.refuses("study --data lab.csv --units gaussian --out study", "density");
}
