//! Training gives good models, by exact likelihood and by the published results.

use rbm::burn::prelude::Backend;
use rbm::{Config, Cpu, Dataset, Estimator, Optimizer, Preset, Rbm, Trainer, Units};
use rbm::{energy_coefficient, flipped_share};

use crate::workspace::bars;

/// The mean over the rows, by enumerating every visible state.
pub fn log_likelihood<B: Backend>(model: &Rbm<B>, data: &Dataset) -> f64 {
    let columns = data.columns();
    let all =
        (0..1 << columns).flat_map(|state| (0..columns).map(move |unit| state >> unit & 1 == 1));
    let energies = |rows: &Dataset| {
        let energies = model.free_energy(rows.to_tensor(model.units(), &model.device())).unwrap();
        Vec::from_iter(energies.into_data().iter::<f64>())
    };
    let all = energies(&Dataset::new(&Vec::from_iter(all), columns).unwrap());
    let log_z = all.iter().map(|energy| (-energy).exp()).sum::<f64>().ln();
    -energies(data).iter().sum::<f64>() / data.rows() as f64 - log_z
}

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
        let found = log_likelihood(&model, &bars());
        assert!(found > -5.0, "{found} with {config:?}");
    }
}

fn mnist_metrics(model: &Rbm<Cpu>) -> [f64; 2] {
    let test = Dataset::load("mnist-test").unwrap().thinned(2000);
    [
        flipped_share(&test, &model.gibbs(&test, 1, 1).unwrap()).unwrap(),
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
        2.0 * flipped_share(&samples, &model.gibbs(&samples, 1, 2).unwrap()).unwrap().sqrt()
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
        assert!(flipped_share(&expected, &model.sample(200, 5, 0).unwrap()).unwrap() < 0.02);
    }
}
