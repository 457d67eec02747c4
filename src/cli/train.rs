use std::path::{Path, PathBuf};

use burn::prelude::Backend;
use rbm::{Config, Estimator, Job, Metrics, Preset, Report, Run, name};
use serde::Serialize;

use super::progress::Clock;
use super::settings::{Settings, keys};
use super::{Outcome, print, tell};

/// Train a model, saving as it goes
///
/// Flags override the configuration file, which overrides the preset.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true, after_help = defaults())]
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
    /// Continue the run in the folder; only --epochs and --patience may differ
    #[arg(long)]
    resume: bool,
    /// Replace the run in the folder
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Settings")]
struct Flags {
    /// An IDX file, gzipped or not, or a built-in set: mnist, mnist-test, bs3, ls4 and so on
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,
    /// The data that metrics use [default: mnist-test for mnist, otherwise the training data]
    #[arg(long, value_name = "DATA")]
    test_data: Option<PathBuf>,
    /// Stop after this many epochs without improvement on the test data, and keep the best model
    #[arg(long, value_name = "N")]
    patience: Option<u32>,
    /// How the gradient is estimated
    #[arg(long, value_name = "NAME", ignore_case = true)]
    estimator: Option<Estimator>,
    #[command(flatten)]
    #[serde(flatten)]
    settings: Settings,
}

fn defaults() -> String {
    let settings =
        toml::to_string(&Config::default()).expect("settings are plain values").replace('\n', ", ");
    format!("Without a preset: {settings}and steps = 5 for pcd, 0 for belief, otherwise 1.")
}

impl Train {
    pub fn run<B: Backend>(self, seed: Option<u64>, device: &B::Device) -> Outcome {
        let mut changes = self.config.map(rbm::read_settings).transpose()?.unwrap_or_default();
        changes.extend(keys(&self.flags, seed)?);
        let amend = |job: &mut Job| {
            if let Some(preset) = self.preset {
                (job.data, job.config) = (preset.data().into(), preset.config());
            }
            job.amend(&changes)
        };
        let mut job = Job::new("", Config::default());
        amend(&mut job)?;
        let preset = self.preset.filter(|preset| job.data == Path::new(preset.data()));
        let name = preset
            .map(|preset| name(preset).into())
            .or(job.data.file_prefix().map(ToOwned::to_owned));
        let folder = self.out.or(name.map(|name| Path::new("checkpoints").join(name)));
        let (run, folder) = match folder {
            Some(folder) if self.resume => (resume::<B>(&folder, amend, device)?, folder),
            Some(folder) if job.data != Path::new("") => {
                (Run::start(&folder, job, self.overwrite, device)?, folder)
            }
            _ if self.resume => return Err("say which run to resume, with --out DIR".into()),
            _ => return Err("say what to train on, with --data DATA or --preset mnist-cd0".into()),
        };

        describe(&run, &folder, device);
        let (mut clock, first) = (Clock::new(), run.trainer().updates());
        let report = run.finish(|run| {
            if clock.is_due() || run.trainer().is_finished() {
                show_progress(run, first, &clock);
            }
        })?;
        conclude(&report, &folder)
    }
}

fn resume<B: Backend>(
    folder: &Path,
    amend: impl FnOnce(&mut Job) -> rbm::Result<()>,
    device: &B::Device,
) -> Outcome<Run<B>> {
    let mut planned = 0;
    let amend = |job: &mut Job| {
        planned = job.config.epochs;
        amend(job)
    };
    let run = Run::resume(folder, amend, device)?;
    let (done, epochs) = (run.trainer().epoch(), run.trainer().config().epochs);
    tell(format_args!("Resuming after epoch {done} of {epochs}"));
    if epochs != planned {
        tell(format_args!(
            "The run was planned for {planned} epochs; from here it follows the schedule for {epochs}"
        ));
    }
    if run.is_finished() {
        let flag = if run.trainer().is_finished() { "--epochs" } else { "--patience" };
        tell(format_args!("The run is complete; give a larger {flag} to train it further"));
    }
    Ok(run)
}

fn describe<B: Backend>(run: &Run<B>, folder: &Path, device: &B::Device) {
    let (job, data) = (run.job(), run.trainer().data());
    let test =
        job.test_source().map_or("the training data".into(), |source| source.display().to_string());
    tell(format_args!(
        "Data: {}, {} rows of {}; metrics on {test}",
        job.data.display(),
        data.rows(),
        data.columns()
    ));
    let Config { hidden, units, optimizer, .. } = job.config;
    let (units, method, optimizer, backend) =
        (name(units), job.config.method(), name(optimizer), B::name(device));
    tell(format_args!(
        "Training {hidden} {units} hidden units by {method} and {optimizer}, on {backend}, in {}",
        folder.display()
    ));
}

/// Each figure that a measurement has, by name.
fn figures(metrics: &Metrics) -> Vec<(&'static str, String)> {
    let rates =
        Vec::from_iter(metrics.diagnostics.swap_rates.iter().map(|rate| format!("{rate:.2}")));
    let figures = [
        ("log-likelihood", metrics.log_likelihood.map(|value| format!("{value:.4}"))),
        ("energy coefficient", Some(format!("{:.4}", metrics.energy_coefficient))),
        ("flipped", Some(format!("{:.4}", metrics.flipped))),
        ("effective size", metrics.diagnostics.effective_size.map(|size| format!("{size:.1}"))),
        ("swap rates", (!rates.is_empty()).then(|| rates.join(" "))),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn show_progress<B: Backend>(run: &Run<B>, first_update: usize, clock: &Clock) {
    let (trainer, figures) = (run.trainer(), run.history().last().map(figures).unwrap_or_default());
    let (done, total, epochs) =
        (trainer.updates(), trainer.total_updates(), trainer.config().epochs);
    let figures =
        String::from_iter(figures.iter().map(|(name, value)| format!("{name} {value}  ")));
    let (left, width) = (
        clock.left((done - first_update) as f64 / (total - first_update) as f64),
        epochs.to_string().len(),
    );
    tell(format_args!(
        "epoch {:width$}/{epochs} {:3}%  {figures}{left} left",
        trainer.epoch(),
        100 * done / total
    ));
}

fn conclude(report: &Report, folder: &Path) -> Outcome {
    let mut lines = vec![format!("The model of epoch {}", report.metrics.epoch)];
    lines
        .extend(figures(&report.metrics).iter().map(|(name, value)| format!("  {name:20}{value}")));
    let sweeps = String::from_iter(report.sweeps.iter().map(|row| format!("{:7}", row.sweeps)));
    let errors = String::from_iter(
        report.sweeps.iter().map(|row| format!("{:7.3}", row.reconstruction_error)),
    );
    lines.push(format!("Reconstruction error of samples\n  sweeps{sweeps}\n  error {errors}"));
    lines.push(format!("Checkpoint\n  {}\nPictures and tables", report.checkpoint.display()));
    lines.extend(report.files.iter().map(|file| format!("  {}", file.display())));
    // Cargo tells the programs that it runs where it is, and then there may be no `rbm` on the path.
    let program =
        if std::env::var_os("CARGO").is_some() { "cargo run --release --" } else { "rbm" };
    let folder = folder.to_string_lossy();
    let folder = shlex::try_quote(&folder).unwrap_or(folder.clone());
    lines.push(format!("To draw samples\n  {program} sample {folder} --out samples.png"));
    print(lines.join("\n"))
}
