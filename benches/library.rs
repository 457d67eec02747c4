//! Times one unit of work through the library, warm. `compare.py` runs it.
//!
//! Its arguments are a backend, a job (`update`, `sweep` or `anneal`) and the settings of a run, as
//! TOML. It prints seconds.

use std::error::Error;
use std::time::Instant;

use rbm::burn::prelude::Backend;
use rbm::{Annealing, Config, Job, Sampling, Start, Trainer};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// The least time that one timing takes, in seconds.
const ENOUGH: f64 = 0.1;

/// The median time for each of `count` units, once the count is large enough to time.
fn seconds<B: Backend>(mut work: impl FnMut(usize) -> rbm::Result<()>) -> Outcome<f64> {
    let mut time = |count| -> Outcome<f64> {
        let start = Instant::now();
        work(count)?;
        B::sync(&Default::default())?;
        Ok(start.elapsed().as_secs_f64())
    };
    // The first call compiles a GPU's kernels.
    time(1)?;
    let mut count = 1;
    while time(count)? < ENOUGH {
        count *= 2;
    }
    let mut times = [time(count)?, time(count)?, time(count)?];
    times.sort_by(f64::total_cmp);
    Ok(times[1] / count as f64)
}

fn time<B: Backend>(job: &str, settings: &str) -> Outcome<f64> {
    let (mut run, settings) = (Job::new("", Config::default()), settings.parse()?);
    run.amend(&settings)?;
    let data = run.load()?.training.data;
    let (chains, config) = (run.config.batch_size, Config { epochs: 1_000_000, ..run.config });
    let mut trainer = Trainer::<B>::new(config, data.clone(), &Default::default())?;
    let (model, few) = (trainer.model(), data.thinned(100));
    match job {
        "update" => seconds::<B>(|count| (0..count).try_for_each(|_| trainer.update())),
        "sweep" => {
            let usual =
                Sampling { count: chains, start: Some(Start::Means), ..Sampling::default() };
            let sample =
                |count| model.sample_with(&Sampling { sweeps: Some(20 * count), ..usual.clone() });
            Ok(seconds::<B>(|count| sample(count).map(drop))? / 20.0)
        }
        "anneal" => {
            let annealing = |count| Annealing { chains, steps: Some(500 * count), seed: 0 };
            Ok(seconds::<B>(|count| model.anneal(&few, &annealing(count)).map(drop))? / 1000.0)
        }
        _ => Err(format!("there is no job {job:?}").into()),
    }
}

fn main() -> Outcome<()> {
    let [backend, job, settings] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        eprintln!("run `python benches/compare.py`, which gives this its arguments");
        return Ok(());
    };
    // From inside the pool, as `Trainer::fit` is, an update needs no hand-over.
    let seconds = rayon::scope(|_| match backend.as_str() {
        "ndarray" => time::<rbm::Cpu>(job, settings),
        #[cfg(feature = "wgpu")]
        "wgpu" => time::<rbm::Wgpu>(job, settings),
        #[cfg(feature = "cuda")]
        "cuda" => time::<rbm::Cuda>(job, settings),
        _ => Err(format!("{backend} is not compiled in").into()),
    })?;
    println!("{seconds}");
    Ok(())
}
