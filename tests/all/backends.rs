//! The same training on other backends. Draws are the same everywhere, so short runs agree closely.

use clap::ValueEnum;
use rbm::burn::prelude::Backend;
use rbm::{
    Change, Config, Cpu, Dataset, Estimator, Job, Optimizer, Preset, Rbm, Run, Trainer, Units,
};

use crate::units::{drawn, planted};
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

/// Data of each kind that takes its own way to the device.
fn every_kind_of_data() -> [Dataset; 5] {
    let gaps = |data: Dataset| {
        let mask = Vec::from_iter((0..data.rows() * data.columns()).map(|cell| cell % 13 == 0));
        data.with_missing(&mask).unwrap()
    };
    let [states, measurements] =
        [Units::Categorical, Units::Gaussian].map(|units| drawn(&planted(units), 32, 0));
    let chances = Vec::from_iter((0..32 * 5).map(|cell| (cell as f32).sin().abs()));
    let weighted = bars().with_weights(Vec::from_iter((0..32).map(|row| row as f32))).unwrap();
    [
        bars(),
        states,
        gaps(measurements),
        Dataset::from_probabilities(chances, 5).unwrap(),
        gaps(weighted),
    ]
}

fn config(estimator: Estimator, data: &Dataset) -> Config {
    Config {
        estimator,
        optimizer: if estimator == Estimator::Belief { Optimizer::Adam } else { Optimizer::Sgd },
        units: data.units(),
        steps: Some(estimator.default_steps().min(2)),
        hidden: 4,
        rungs: 3,
        batch_size: 16,
        epochs: 3,
        lr: 0.02,
        weight_std: 0.3,
        ..Config::default()
    }
}

fn trains_like_the_cpu<B: Backend>() {
    for data in every_kind_of_data() {
        for &estimator in Estimator::value_variants() {
            let config = config(estimator, &data);
            let cpu =
                Trainer::<Cpu>::new(config.clone(), data.clone(), &Default::default()).unwrap();
            let (start, expected) = (weights(&cpu.model()), cpu.fit().unwrap());
            let found = Trainer::<B>::new(config, data.clone(), &Default::default())
                .unwrap()
                .fit()
                .unwrap();
            // Rounding can tip a rare draw the other way, but another seed would give about one.
            let share = disagreement(&start, &weights(&expected), &weights(&found));
            assert!(share < 0.05, "{share} by {estimator:?} with {:?}", data.units());

            let rows = data.complete().unwrap_or_else(bars);
            let fits = [expected.evaluate(&rows), found.evaluate(&rows)]
                .map(|exact| exact.unwrap().log_likelihood);
            assert!((fits[0] - fits[1]).abs() < 0.01, "{fits:?}");
            let [expected, found] =
                [expected.sample(50, 1, 0), found.sample(50, 1, 0)].map(Result::unwrap);
            assert!(Change::new(&expected, &found).unwrap().error < 0.28);
        }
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

/// Every command, with each type of unit, and a resume that ends with the same bits as an unbroken run.
#[cfg(feature = "gpu")]
fn runs_every_command(backend: &str) {
    let workspace = Workspace::new();
    let run = |line: &str| workspace.run(&format!("{line} --backend {backend}"));
    for (units, estimator) in [(Units::Categorical, "wpcd"), (Units::Gaussian, "pt --rungs 3")] {
        let data = drawn(&planted(units), 40, 0)
            .with_missing(&Vec::from_iter((0..200).map(|cell| cell == 7)));
        data.unwrap().save(workspace.path("rows.csv"), units).unwrap();
        let job = format!(
            "train --data rows.csv --estimator {estimator} --hidden 4 --schedule constant --overwrite"
        );
        run(&format!("{job} --epochs 2 --out whole"));
        run(&format!("{job} --epochs 1 --out parts"));
        run("train --out parts --resume --epochs 2");
        workspace.assert_same("whole/checkpoint.rbm", "parts/checkpoint.rbm");
        run("export whole --out model.safetensors");
        run("eval whole --method ais --steps 30 --samples 0");
        run("impute model.safetensors --data rows.csv --steps 4 --out filled.csv");
        run("transform whole --data filled.csv --out hidden.npy");
        run("sample whole --steps 4 --out samples.csv");
    }
    run("study --data bs3 --estimator wcd --repeats 2 --epochs 3 --out study");
    workspace.refuses(&format!("info whole --backend {backend} --device 99"), "no device 99");
}

#[cfg(feature = "wgpu")]
mod wgpu {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    /// Counts kernel launches and host reads by wgpu's own log of the calls that it gets.
    struct Calls([AtomicUsize; 2]);

    static CALLS: Calls = Calls([const { AtomicUsize::new(0) }; 2]);

    impl log::Log for Calls {
        fn enabled(&self, metadata: &log::Metadata) -> bool {
            metadata.target().starts_with("wgpu_core")
        }

        fn log(&self, record: &log::Record) {
            if self.enabled(record.metadata()) {
                let call = record.args().to_string();
                for (count, name) in
                    self.0.iter().zip(["ComputePass::dispatch", "Buffer::map_async"])
                {
                    count.fetch_add(call.starts_with(name).into(), Ordering::Relaxed);
                }
            }
        }

        fn flush(&self) {}
    }

    /// The mean launches and reads of ten updates, which include one move of any hidden offsets.
    fn calls(config: Config, data: Dataset) -> [f64; 2] {
        let config = Config { hidden: 4, batch_size: 16, epochs: 100, ..config };
        let mut trainer = Trainer::<rbm::Wgpu>::new(config, data, &Default::default()).unwrap();
        let [before, after] = [(); 2].map(|()| {
            (0..10).for_each(|_| trainer.update().unwrap());
            rbm::Wgpu::sync(&Default::default()).unwrap();
            CALLS.0.each_ref().map(|count| count.load(Ordering::Relaxed))
        });
        [0, 1].map(|kind| (after[kind] - before[kind]) as f64 / 10.0)
    }

    #[test]
    fn conforms_with_few_launches_and_no_reads() {
        conforms::<rbm::Wgpu>();
        log::set_logger(&CALLS).unwrap();
        log::set_max_level(log::LevelFilter::Trace);

        let by = |estimator| Config { estimator, steps: Some(1), ..Config::default() };
        let budgets = [
            (Preset::MnistCd0.config(), 31.0),
            (by(Estimator::Cd), 28.0),
            (by(Estimator::Pcd), 28.0),
            (Config { weight_decay: 1e-5, steps: None, ..by(Estimator::Pcd) }, 61.0),
            (Config { weight_decay: 1e-5, ..Config::default() }, 66.0),
            (by(Estimator::Wcd), 35.0),
            (by(Estimator::Pt), 118.0),
            (by(Estimator::Exact), 43.0),
        ];
        for (config, budget) in budgets {
            let [launches, _] = calls(config.clone(), bars());
            println!("{launches} launches by {}", config.method());
            assert!(launches > 0.0 && launches <= budget, "{launches} by {}", config.method());
        }
        for data in every_kind_of_data() {
            for &estimator in Estimator::value_variants() {
                assert_eq!(calls(config(estimator, &data), data.clone())[1], 0.0, "{estimator:?}");
            }
        }
        let reads = CALLS.0[1].load(Ordering::Relaxed);
        weights(
            &Trainer::<rbm::Wgpu>::new(Config::default(), bars(), &Default::default())
                .unwrap()
                .model(),
        );
        assert!(CALLS.0[1].load(Ordering::Relaxed) > reads, "a read is seen");
    }

    #[test]
    fn runs_every_command() {
        super::runs_every_command("wgpu");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn without_a_driver_is_refused_and_the_cpu_is_the_default() {
        let workspace = Workspace::new();
        let output = |line| {
            workspace
                .command(line)
                .env("VK_ICD_FILENAMES", "none")
                .env("CUDA_VISIBLE_DEVICES", "")
                .output()
                .unwrap()
        };
        let refusal = String::from_utf8(output("train --data bs3 --backend wgpu").stderr).unwrap();
        assert!(refusal.contains("found no usable GPU") && !refusal.contains("panic"), "{refusal}");
        let list = String::from_utf8(output("backends").stdout).unwrap();
        assert!(
            list.contains("wgpu     no device found") && list.ends_with("threads (default)\n"),
            "{list}"
        );
    }
}

#[cfg(feature = "cuda")]
#[test]
fn cuda() {
    conforms::<rbm::Cuda>();
    runs_every_command("cuda");
}
