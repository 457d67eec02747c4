//! Training gives good models, by exact likelihood and by the published results.

use std::sync::mpsc;
use std::time::Duration;

use clap::ValueEnum;
use rbm::{Change, Sampling, energy_coefficient};
use rbm::{Config, Cpu, Dataset, Estimator, Optimizer, Preset, Rbm, Trainer, Units};

use crate::workspace::bars;

#[test]
fn each_optimizer_and_type_of_unit_learns_bars_and_stripes() {
    for (estimator, optimizer, lr, units) in [
        (Estimator::Pcd, Optimizer::Adam, 0.03, Units::Binary),
        (Estimator::Pcd, Optimizer::Sgd, 0.05, Units::Spin),
        (Estimator::Cd, Optimizer::Sgd, 0.3, Units::Binary),
        (Estimator::Cd, Optimizer::Adam, 0.01, Units::Spin),
    ] {
        let config = Config {
            estimator,
            optimizer,
            lr,
            units,
            hidden: 24,
            steps: Some(5),
            epochs: 1000,
            batch_size: 20,
            ..Config::default()
        };
        let model = Trainer::<Cpu>::new(config.clone(), bars(), &Default::default())
            .unwrap()
            .fit()
            .unwrap();
        // Independent pixels give −11.09, and the data's own distribution −3.38.
        let found = model.evaluate(&bars()).unwrap().log_likelihood;
        assert!(found > -5.0, "{found} with {config:?}");
    }
}

/// Sweeps cannot cross between such clusters.
#[test]
fn the_defaults_give_distant_clusters_their_shares() {
    let (columns, shares) = (60, [0.5, 0.3, 0.2]);
    let centre = |cluster: usize, column: usize| (column + cluster).is_multiple_of(3);
    let noise = Dataset::from_probabilities(vec![0.05; 500 * columns], columns).unwrap();
    let noise = noise.iter().flatten().enumerate();
    let cluster = |row: usize| [0, 0, 0, 0, 0, 1, 1, 1, 2, 2][row % 10];
    let cells = noise.map(|(cell, flips)| centre(cluster(cell / columns), cell % columns) ^ flips);
    let data = Dataset::new(&Vec::from_iter(cells), columns).unwrap();
    let config = Config::for_data_with(&data, &rbm::toml::toml! { hidden = 12 }).unwrap();
    let model =
        Trainer::<Cpu>::new(config, data.clone(), &Default::default()).unwrap().fit().unwrap();

    let entropy = |shares: &[f64]| -shares.iter().map(|share| share * share.ln()).sum::<f64>();
    let truth = -entropy(&shares) - columns as f64 * entropy(&[0.05, 0.95]);
    let found = model.evaluate(&data).unwrap().log_likelihood;
    assert!(found > truth - 0.3, "{found} against {truth}");
    let samples = model.sample_with(&Sampling { count: 1000, ..Sampling::default() }).unwrap();
    for (cluster, share) in shares.into_iter().enumerate() {
        let is_near =
            |row: Vec<bool>| (0..columns).filter(|&at| row[at] != centre(cluster, at)).count() < 15;
        let drawn = samples.iter().map(Vec::from_iter).map(is_near).filter(|&is| is).count();
        assert!((drawn as f64 / 1000.0 - share).abs() < 0.12, "{drawn} in cluster {cluster}");
    }
}

fn flipped_share(before: &Dataset, after: &Dataset) -> f64 {
    Change::new(before, after).unwrap().flipped.unwrap()
}

fn mnist_metrics(model: &Rbm<Cpu>) -> [f64; 2] {
    let test = Dataset::load("mnist-test").unwrap().thinned(2000);
    [
        flipped_share(&test, &model.gibbs(&test, 1, 1).unwrap()),
        energy_coefficient(&test, &model.sample(2000, 0, 1).unwrap()).unwrap(),
    ]
}

/// The expected values are an independent implementation's, with another seed.
#[test]
fn cd0_on_mnist_follows_the_reference_curve() {
    let config = Config { epochs: 10, ..Preset::MnistCd0.config() };
    let trainer =
        Trainer::<Cpu>::new(config, Dataset::load("mnist").unwrap(), &Default::default()).unwrap();
    let (before, after) = (mnist_metrics(&trainer.model()), mnist_metrics(&trainer.fit().unwrap()));
    for (found, expected) in before.into_iter().chain(after).zip([0.394, 0.208, 0.220, 0.097]) {
        assert!((found / expected - 1.0).abs() < 0.08, "{before:?} then {after:?}");
    }
}

#[test]
fn the_pretrained_model_meets_the_papers_results() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/checkpoints/pretrained");
    let model = Rbm::<Cpu>::load(path, &Default::default()).unwrap();
    let [flipped, coefficient] = mnist_metrics(&model);
    assert!(flipped <= 0.045 && coefficient <= 0.004, "{flipped}, {coefficient}");
    let [first, last] = [0, 32].map(|sweeps| {
        let samples = model.sample(500, sweeps, 1).unwrap();
        2.0 * flipped_share(&samples, &model.gibbs(&samples, 1, 2).unwrap()).sqrt()
    });
    assert!((first - 0.35).abs() < 0.04 && last <= 0.20, "{first}, {last}");
}

#[test]
fn degenerate_data_trains_to_a_model_that_samples_it() {
    let row = [true, false, true];
    for (copies, estimator) in
        [(1, Estimator::Belief), (7, Estimator::Belief), (1, Estimator::Pcd), (7, Estimator::Cd)]
    {
        let config = Config { estimator, hidden: 1, lr: 0.3, epochs: 300, ..Config::default() };
        let data = Dataset::new(&row.repeat(copies), 3).unwrap();
        let model = Trainer::<Cpu>::new(config, data, &Default::default()).unwrap().fit().unwrap();
        let expected = Dataset::new(&row.repeat(200), 3).unwrap();
        assert!(flipped_share(&expected, &model.sample(200, 5, 0).unwrap()) < 0.02);
    }
}

#[test]
fn every_estimator_learns_with_awkward_batches_and_chains() {
    let (thirteen, many) = (
        Dataset::load("bs3").unwrap().thinned(13),
        Dataset::new(&Vec::from_iter(bars().iter().flatten()).repeat(4), 16).unwrap(),
    );
    for &estimator in Estimator::value_variants() {
        for (data, batch_size, chains, units) in [
            (&thirteen, 10, None, Units::Binary),
            (&thirteen.thinned(1), 10, None, Units::Spin),
            (&thirteen, 1000, Some(50), Units::Spin),
            (&many, 100, Some(10), Units::Binary),
        ] {
            let config = Config {
                estimator,
                batch_size,
                chains,
                units,
                hidden: 12,
                steps: Some(5),
                rungs: 3,
                lr: 0.02,
                weight_std: 0.3,
                epochs: 400,
                ..Config::default()
            };
            let trainer =
                Trainer::<Cpu>::new(config.clone(), data.clone(), &Default::default()).unwrap();
            let [before, after] = [trainer.model(), trainer.fit().unwrap()]
                .map(|model| model.evaluate(data).unwrap().kl);
            assert!(after < 0.7 * before, "{before} to {after} with {config:?}");
        }
    }
}

#[test]
fn trainers_that_share_a_thread_pool_do_not_block_each_other() {
    let (data, (sender, results)) =
        (Dataset::load("mnist-test").unwrap().thinned(3000), mpsc::channel());
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for _ in 0..6 {
        let (data, sender) = (data.clone(), sender.clone());
        pool.spawn(move || {
            let config = Config {
                steps: Some(1),
                hidden: 130,
                batch_size: 100,
                epochs: 1,
                ..Config::default()
            };
            let model =
                Trainer::<Cpu>::new(config, data, &Default::default()).unwrap().fit().unwrap();
            sender.send(model.parameters().weight.into_data()).unwrap();
        });
    }
    let weights =
        [(); 6].map(|()| results.recv_timeout(Duration::from_secs(600)).expect("a deadlock"));
    assert!(weights.iter().all(|found| *found == weights[0]));
}

#[test]
fn an_estimator_from_outside_that_weighs_every_state_gives_the_exact_gradient() {
    let (data, cells) = (
        Dataset::load("bs2").unwrap(),
        Vec::from_iter((0..64).map(|cell| (cell / 4) >> (cell % 4) & 1 == 1)),
    );
    let config = Config {
        estimator: Estimator::Exact,
        optimizer: rbm::Optimizer::Sgd,
        hidden: 6,
        weight_std: 0.5,
        lr: 0.5,
        epochs: 30,
        ..Config::default()
    };
    let trainer =
        || Trainer::<Cpu>::new(config.clone(), data.clone(), &Default::default()).unwrap();
    let (mut own, states) = (trainer(), Dataset::new(&cells, 4).unwrap());
    assert!(own.update_with(|_, _| Dataset::new(&cells, 8)).is_err());
    own = trainer();
    while !own.is_finished() {
        own.update_with(|model, _| {
            let logs = model.evaluate(&states)?.log_probabilities;
            states.clone().with_weights(logs.iter().map(|log| log.exp() as f32).collect())
        })
        .unwrap();
    }
    let [before, found, expected] = [trainer().model(), own.model(), trainer().fit().unwrap()]
        .map(|model| model.evaluate(&data).unwrap().kl);
    assert!(
        (found - expected).abs() < 1e-4 && found < before - 0.01,
        "{before}, {found}, {expected}"
    );
}
