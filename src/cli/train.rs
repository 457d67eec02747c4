use std::path::{Path, PathBuf};

use burn::prelude::Backend;
use rbm::{Config, Job, Preset, Report, Run};

use super::progress::Progress;
use super::settings::Settings;
use super::{Outcome, name, print, tell};

/// Train a model, saving as it goes
///
/// Flags override the configuration file, which overrides the preset.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Train {
    /// Start from the settings and data of a published experiment
    #[arg(long, value_name = "NAME", ignore_case = true)]
    preset: Option<Preset>,
    /// A TOML file of settings, such as the config.toml of an earlier run
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The run's folder [default: checkpoints/NAME, after the preset or the data]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Continue the run in the folder; only --epochs may differ
    #[arg(long)]
    resume: bool,
    /// Replace the run in the folder
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    #[command(flatten)]
    flags: Settings,
}

impl Train {
    pub fn run<B: Backend>(mut self, seed: Option<u64>, device: &B::Device) -> Outcome {
        self.flags.seed = seed;
        let file = self.config.as_deref().map(Settings::read).transpose()?.unwrap_or_default();
        let own_data = self.flags.data.clone().or(file.data.clone());
        let default_name = own_data
            .as_deref()
            .map(short_name)
            .filter(|data| self.preset.is_none_or(|preset| data != preset.data()));
        let default_folder =
            default_name.or(self.preset.map(name)).map(|name| Path::new("checkpoints").join(name));
        let has_job = default_folder.is_some();
        let folder = self.out.filter(|_| has_job || self.resume).or(default_folder).ok_or(
            if self.resume {
                "say which run to resume, with --out DIR"
            } else {
                "say what to train on, with --data DATA or --preset mnist-cd0"
            },
        )?;
        let amend = |job: &mut Job| {
            if let Some(preset) = self.preset {
                *job = Job { test_data: job.test_data.take(), ..preset.into() };
            }
            file.apply(job);
            self.flags.apply(job);
        };

        let run = if self.resume {
            resume::<B>(&folder, amend, device)?
        } else {
            let mut job = Job { data: PathBuf::new(), test_data: None, config: Config::default() };
            amend(&mut job);
            Run::start(&folder, job, self.overwrite, device)?
        };
        describe(&run, &folder, device);
        let mut progress = Progress::new(&run);
        let report = run.finish(|run| progress.show(run))?;
        conclude(&report, &folder);
        Ok(())
    }
}

/// A data set's name, or a file's without its folder and extensions.
fn short_name(data: &Path) -> String {
    data.file_prefix().unwrap_or_default().to_string_lossy().into()
}

fn resume<B: Backend>(
    folder: &Path,
    amend: impl FnOnce(&mut Job),
    device: &B::Device,
) -> Outcome<Run<B>> {
    let mut planned = 0;
    let amend = |job: &mut Job| {
        planned = job.config.epochs;
        amend(job);
    };
    let run = Run::resume(folder, amend, device)?;
    let (done, epochs) = (run.trainer().epoch(), run.trainer().config().epochs);
    tell(format_args!("Resuming after epoch {done} of {epochs}"));
    if epochs != planned {
        tell(format_args!(
            "The run was planned for {planned} epochs; from here it follows the schedule for {epochs}"
        ));
    } else if run.trainer().is_finished() {
        tell("The run is complete; give a larger --epochs to train it further");
    }
    Ok(run)
}

fn describe<B: Backend>(run: &Run<B>, folder: &Path, device: &B::Device) {
    let (job, data) = (run.job(), run.trainer().data());
    let config = &job.config;
    let test =
        job.test_source().map_or("the training data".into(), |source| source.display().to_string());
    tell(format_args!(
        "Data: {}, {} rows of {}; metrics on {test}",
        job.data.display(),
        data.rows(),
        data.columns()
    ));
    tell(format_args!(
        "Training {} {} hidden units by {} with {} sweeps and {}, on {}, in {}",
        config.hidden,
        name(config.units),
        name(config.estimator),
        config.sweeps(),
        name(config.optimizer),
        B::name(device),
        folder.display()
    ));
}

fn conclude(report: &Report, folder: &Path) {
    let metrics = report.metrics;
    print(format_args!("After {} epochs", metrics.epoch));
    print(format_args!("  energy coefficient    {:.4}", metrics.energy_coefficient));
    print(format_args!("  flipped by one sweep  {:.4}", metrics.flipped));
    print(format_args!("  reconstruction error  {:.4}", metrics.reconstruction_error));
    print("\nReconstruction error of samples");
    print(format_args!(
        "  sweeps{}",
        String::from_iter(report.sweeps.iter().map(|row| format!("{:7}", row.sweeps)))
    ));
    print(format_args!(
        "  error {}",
        String::from_iter(
            report.sweeps.iter().map(|row| format!("{:7.3}", row.reconstruction_error))
        )
    ));
    print(format_args!("\nCheckpoint\n  {}\nPictures and tables", report.checkpoint.display()));
    report.files.iter().for_each(|file| print(format_args!("  {}", file.display())));
    let folder = folder.to_string_lossy();
    // Cargo tells the programs that it runs where it is, and then there may be no `rbm` on the path.
    let program =
        if std::env::var_os("CARGO").is_some() { "cargo run --release --" } else { "rbm" };
    print(format_args!(
        "To draw samples\n  {program} sample {} --out samples.png",
        shlex::try_quote(&folder).unwrap_or(folder.clone())
    ));
}
