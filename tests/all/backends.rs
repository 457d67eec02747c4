//! The same training on other backends. Draws are the same everywhere, so short runs agree closely.

use clap::ValueEnum;
use rbm::burn::prelude::Backend;
use rbm::{Config, Cpu, Estimator, Job, Optimizer, Preset, Rbm, Run, Trainer, flipped_share};

use crate::workspace::{Workspace, bars};

fn weights<B: Backend>(model: &Rbm<B>) -> Vec<f32> {
    model.parameters().weight.into_data().iter().collect()
}

/// The share of the way that training moved the weights by which the two results differ.
fn disagreement(start: &[f32], first: &[f32], second: &[f32]) -> f32 {
    let distance =
        |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>().sqrt();
    distance(first, second) / distance(start, first)
}

fn trains_like_the_cpu<B: Backend>() {
    for &estimator in Estimator::value_variants() {
        let optimizer =
            if estimator == Estimator::Belief { Optimizer::Adam } else { Optimizer::Sgd };
        let config = Config {
            estimator,
            optimizer,
            hidden: 8,
            rungs: 3,
            batch_size: 16,
            epochs: 4,
            lr: 0.02,
            weight_std: 0.3,
            ..Config::default()
        };
        let cpu = Trainer::<Cpu>::new(config.clone(), bars(), &Default::default()).unwrap();
        let (start, expected) = (weights(&cpu.model()), cpu.fit().unwrap());
        let found = Trainer::<B>::new(config, bars(), &Default::default()).unwrap().fit().unwrap();
        // Rounding can tip a rare draw the other way, but another seed would give about one.
        let share = disagreement(&start, &weights(&expected), &weights(&found));
        assert!(share < 0.05, "{share}");
        let kl =
            [expected.evaluate(&bars()), found.evaluate(&bars())].map(|exact| exact.unwrap().kl);
        assert!((kl[0] - kl[1]).abs() < 0.01, "{kl:?}");
        let [expected, found] =
            [expected.sample(50, 1, 0), found.sample(50, 1, 0)].map(Result::unwrap);
        assert!(flipped_share(&expected, &found).unwrap() < 0.02);
    }
}

fn shares_checkpoints_with_the_cpu<B: Backend>() {
    let workspace = Workspace::new();
    let config =
        Config { hidden: 12, batch_size: 16, epochs: 2, lr: 0.02, ..Preset::MnistCd0.config() };
    let job = Job::new(workspace.path("bars.idx"), config.clone());
    let (folder, until) = (workspace.path("run"), |epochs| {
        move |job: &mut Job| job.amend(&rbm::toml::toml! { epochs = epochs })
    });
    let data = job.load().unwrap();
    Run::<Cpu>::start(&folder, job, data, false, &Default::default()).unwrap().finish().unwrap();
    Run::<B>::resume(&folder, until(4), &Default::default()).unwrap().finish().unwrap();
    Run::<Cpu>::resume(&folder, until(6), &Default::default()).unwrap().finish().unwrap();

    let unbroken =
        Trainer::<Cpu>::new(Config { epochs: 6, ..config }, bars(), &Default::default()).unwrap();
    let (start, expected) = (weights(&unbroken.model()), weights(&unbroken.fit().unwrap()));
    let share = disagreement(
        &start,
        &expected,
        &weights(&Rbm::<B>::load(&folder, &Default::default()).unwrap()),
    );
    assert!(share < 0.05, "{share}");
}

fn conforms<B: Backend>() {
    trains_like_the_cpu::<B>();
    shares_checkpoints_with_the_cpu::<B>();
}

#[test]
fn a_backend_that_the_library_never_names() {
    conforms::<burn_flex::Flex>();
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu() {
    conforms::<rbm::Wgpu>();
}

#[cfg(feature = "cuda")]
#[test]
fn cuda() {
    conforms::<rbm::Cuda>();
}
