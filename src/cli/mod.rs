//! The commands, a thin file for each, and the options that they share.

mod backend;
mod data;
mod describe;
mod eval;
mod export;
#[cfg(feature = "gpu")]
mod gpus;
mod impute;
mod info;
mod progress;
mod sample;
mod settings;
mod signals;
mod study;
mod train;
mod transform;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use burn::prelude::Backend;
use clap::{Args, CommandFactory, Parser, Subcommand};
use rbm::{Dataset, Job, Loaded, Reading, Saved, check_spared};
pub use signals::Stopped;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const OUT: &str = "The file to write, ending in .png, .npy, .csv or .fasta";
const NO_DATA: &str = "the options for reading data need --data DATA";
const DATA: &str = "A table, FASTA, .npy, .npz, IDX or a folder of PNG images; - for standard input; or mnist, mnist-test, bs3, ls4 and so on";

/// Train, compare, evaluate and sample Restricted Boltzmann Machines
#[derive(Parser)]
#[command(
    version,
    after_help = "Start with:\n  rbm train --preset mnist-cd0\n  rbm sample checkpoints/mnist-cd0 --out digits.png"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Shared {
    /// Where to compute [default: a GPU if one is compiled in and found, or else the CPU]
    #[arg(long, global = true, value_name = "NAME", ignore_case = true)]
    backend: Option<backend::Name>,
    /// The backend's device, by its number in `rbm backends` [default: 0]
    #[arg(long, global = true, value_name = "N")]
    device: Option<usize>,
    /// CPU threads, which never change a result [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Decides every random draw [default: 0]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u64).range(..1 << 63))]
    seed: Option<u64>,
}

#[derive(Subcommand)]
enum Command {
    Train(Box<train::Train>),
    Sample(Box<sample::Sample>),
    Eval(eval::Eval),
    Impute(impute::Impute),
    Transform(transform::Transform),
    Export(export::Export),
    Study(Box<study::Study>),
    Data(data::Data),
    Info(info::Info),
    /// List the backends that are compiled in, and their devices
    Backends,
    /// Print a shell's completions, as in `source <(rbm completions bash)`
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub fn run(self) -> Outcome {
        let threads = self.shared.threads.unwrap_or(0).into();
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
        // A study's models are small, and would spend their time on launching kernels.
        let is_light = !matches!(
            self.command,
            Command::Train(_)
                | Command::Sample(_)
                | Command::Eval(_)
                | Command::Impute(_)
                | Command::Transform(_)
        );
        match self.command {
            Command::Data(data) => data.run(),
            Command::Backends => backend::list(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "rbm", &mut script);
                print(String::from_utf8_lossy(&script))
            }
            _ => (backend::choose(self.shared.backend, self.shared.device, is_light)?.run)(self),
        }
    }

    fn run_on<B: Backend>(self, device: &B::Device) -> Outcome {
        let seed = self.shared.seed.unwrap_or(0);
        match self.command {
            Command::Train(train) => train.run::<B>(self.shared.seed, device),
            Command::Sample(sample) => sample.run::<B>(seed, device),
            Command::Eval(eval) => eval.run::<B>(seed, device),
            Command::Impute(impute) => impute.run::<B>(seed, device),
            Command::Transform(transform) => transform.run::<B>(device),
            Command::Info(info) => info.run::<B>(device),
            Command::Study(study) => study.run::<B>(self.shared.seed, device),
            Command::Export(export) => export.run::<B>(device),
            Command::Data(_) | Command::Backends | Command::Completions { .. } => {
                unreachable!("they need no device")
            }
        }
    }
}

/// Writes a message to standard error. A closed pipe is no reason to stop training.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Reads a model, unless `out` would replace its run's data, or the `data` that a command reads.
fn load_sparing<B: Backend>(
    model: &Path,
    out: Option<&Path>,
    (data, reading): (Option<&Path>, &Reading),
    device: &B::Device,
) -> Outcome<Saved<B>> {
    let saved = Saved::read(model, device)?;
    if let Some(out) = out {
        check_spared(
            out,
            saved.job.iter().flat_map(Job::inputs).chain(reading.inputs()).chain(data),
        )?;
    }
    Ok(saved)
}

/// Says what was read.
fn announced(loaded: Loaded) -> Dataset {
    tell(format_args!("Read {}", loaded.summary));
    loaded.data
}

/// Writes named results in two columns.
fn print_table<'a>(lines: impl IntoIterator<Item = (&'a str, String)>) -> Outcome {
    print(
        Vec::from_iter(lines.into_iter().map(|(name, value)| format!("{name:22}{value}")))
            .join("\n"),
    )
}

/// Writes a result to standard output. A reader that has had enough, such as `head`, is no failure.
fn print(result: impl Display) -> Outcome {
    match writeln!(io::stdout(), "{result}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write the result: {error}").into())
        }
        _ => Ok(()),
    }
}
