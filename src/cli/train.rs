use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use burn::prelude::Backend;
use rbm::{Config, Estimator, Job, JobData, Preset, Reading, Report, Run, name};
use serde::Serialize;

use super::describe::{figures, recipe, setback};
use super::progress::Clock;
use super::settings::{Settings, keys};
use super::signals::Signals;
use super::{DATA, Outcome, print, tell};

/// Train a model, saving as it goes
///
/// With no settings, the recipe is --estimator jpcd --steps 10 --centring both --optimizer adam --schedule linear.
/// Its --hidden (up to 500), --epochs, --batch-size (200), --lr and --weight-decay are scaled to the data, and
/// the run's config.toml shows every setting.
///
/// Flags override the configuration file, which overrides the preset. Ctrl-C saves and stops.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Train {
    /// The same as --data
    #[arg(value_name = "DATA", conflicts_with = "data")]
    source: Option<PathBuf>,
    /// Start from the settings and data of an experiment
    #[arg(long, value_name = "NAME", ignore_case = true)]
    preset: Option<Preset>,
    /// A TOML file of settings, such as the config.toml of an earlier run
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The run's folder [default: checkpoints/NAME, after the preset or the data]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Continue the run in the folder; only --epochs, --patience and --measure-every may differ
    #[arg(long)]
    resume: bool,
    /// Replace the run in the folder
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Settings")]
struct Flags {
    #[arg(long, value_name = "DATA", help = DATA)]
    data: Option<PathBuf>,
    /// The data that metrics use [default: mnist-test for mnist, otherwise the training data]
    #[arg(long, visible_alias = "validation-data", value_name = "DATA")]
    test_data: Option<PathBuf>,
    /// Hold out this share of the rows as the test data, such as 0.1
    #[arg(long, value_name = "SHARE")]
    validation: Option<f64>,
    /// Stop after this many epochs without improvement on the data that metrics use, and keep the best model
    #[arg(long, value_name = "N")]
    patience: Option<u32>,
    /// Take metrics once in this many epochs [default: every epoch, then less often]
    #[arg(long, value_name = "N")]
    measure_every: Option<u32>,
    /// How the gradient is estimated
    #[arg(long, value_name = "NAME", ignore_case = true)]
    estimator: Option<Estimator>,
    #[command(flatten)]
    #[serde(flatten)]
    settings: Settings,
}

impl Train {
    pub fn run<B: Backend>(mut self, seed: Option<u64>, device: &B::Device) -> Outcome {
        self.flags.data = self.flags.data.or(self.source);
        let mut changes = self.config.map(rbm::read_settings).transpose()?.unwrap_or_default();
        changes.extend(keys(&self.flags, seed)?.into_iter().chain(keys(&self.reading, None)?));
        let amend = |job: &mut Job| {
            if let Some(preset) = self.preset {
                (job.data, job.config) = (preset.data().into(), preset.config());
            }
            job.amend(&changes)
        };
        let mut job = Job::new("", Config::default());
        amend(&mut job)?;
        let preset = self.preset.filter(|preset| job.data == Path::new(preset.data()));
        let name = preset.map(|preset| name(preset).into()).or(job
            .data
            .file_prefix()
            .map(|name| if name == "-" { "stdin".into() } else { name.to_owned() }));
        let folder = self.out.or(name.map(|name| Path::new("checkpoints").join(name)));
        let (mut run, folder) = match folder {
            Some(folder) if self.resume => (resume::<B>(&folder, amend, device)?, folder),
            Some(folder) if job.data != Path::new("") => {
                if !self.overwrite {
                    Run::<B>::check_unused(&folder)?;
                }
                let data =
                    if self.preset.is_some() { job.load() } else { job.load_and_adapt(&changes) }?;
                if self.preset.is_none() {
                    shorten_to_fit::<B>(&mut job, &data, &changes, device)?;
                }
                (Run::start(&folder, job, data, self.overwrite, device)?, folder)
            }
            None if job.data != Path::new("") => return Err("name the run, with --out DIR".into()),
            _ if self.resume => return Err("say which run to resume, with --out DIR".into()),
            _ => return Err("say what to train on, with --data DATA or --preset mnist-cd0".into()),
        };

        let signals = Signals::catch()?;
        describe(&run, &folder, device);
        let (mut clock, first) = (Clock::new(), run.trainer().updates());
        run.train(|run| {
            if clock.is_due() || run.trainer().is_finished() {
                show_progress(run, first, &clock);
            }
            if signals.caught().is_some() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if let Some(stopped) = signals.caught() {
            let (epoch, resume) = (run.trainer().epoch(), command_on("train --out", &folder));
            tell(format_args!(
                "Stopped and saved after epoch {epoch}. To continue\n  {resume} --resume"
            ));
            return Err(stopped.into());
        }
        if !run.trainer().is_finished() {
            tell(format_args!(
                "Stopped early, after epoch {}, and kept the best model",
                run.trainer().epoch()
            ));
        }
        let untrained = run.history().first().cloned();
        let report = run.finish()?;
        conclude(&report, &folder)?;
        if let Some(setback) = untrained.and_then(|first| setback(&first, &report.metrics)) {
            tell(format_args!("warning: the model fits {setback}"));
        }
        Ok(())
    }
}

fn shorten_to_fit<B: Backend>(
    job: &mut Job,
    data: &JobData,
    fixed: &toml::Table,
    device: &B::Device,
) -> Outcome {
    let mut clock = Clock::new();
    let show_progress = |done: f64| {
        if clock.is_due() {
            tell(format_args!(
                "trial of how long to train {:3.0}%  {} left",
                100.0 * done,
                clock.left(done)
            ));
        }
    };
    if job.shorten_to_fit::<B>(data, fixed, device, show_progress)? {
        tell(
            "A trial on held-out rows shows that a long run would learn noise, so it is cut short or slowed",
        );
    }
    Ok(())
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
    let ((training, test), config) = (run.summaries(), run.trainer().config());
    tell(format_args!("Read {training}"));
    test.inspect(|test| tell(format_args!("Metrics are on {test}")));
    tell(format_args!(
        "Training {}, on {}, in {}",
        recipe(config),
        B::name(device),
        folder.display()
    ));
}

fn show_progress<B: Backend>(run: &Run<B>, first_update: usize, clock: &Clock) {
    let (trainer, figures) = (run.trainer(), run.history().last().map_or_default(figures));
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
    let mut lines =
        vec![format!("The model of epoch {}, on up to 2000 rows", report.metrics.epoch)];
    lines
        .extend(figures(&report.metrics).iter().map(|(name, value)| format!("  {name:22}{value}")));
    let sweeps = String::from_iter(report.sweeps.iter().map(|row| format!("{:7}", row.sweeps)));
    let errors = String::from_iter(
        report.sweeps.iter().map(|row| format!("{:7.3}", row.reconstruction_error)),
    );
    lines.push(format!("Reconstruction error of samples\n  sweeps{sweeps}\n  error {errors}"));
    lines.push(format!("Checkpoint\n  {}\nPictures and tables", report.checkpoint.display()));
    lines.extend(report.files.iter().map(|file| format!("  {}", file.display())));
    lines.push(format!("To draw samples\n  {} --out samples.png", command_on("sample", folder)));
    print(lines.join("\n"))
}

/// The start of a command that a user can paste.
fn command_on(command: &str, folder: &Path) -> String {
    // Cargo tells the programs that it runs where it is, and then there may be no `rbm` on the path.
    let program =
        if std::env::var_os("CARGO").is_some() { "cargo run --release --" } else { "rbm" };
    let folder = folder.to_string_lossy();
    format!("{program} {command} {}", shlex::try_quote(&folder).unwrap_or(folder.clone()))
}
