//! The commands, a thin file for each, and the options that they share.

mod backend;
mod eval;
mod export;
mod progress;
mod sample;
mod settings;
mod study;
mod train;

use std::fmt::Display;
use std::io::{self, Write};

use burn::prelude::Backend;
use clap::{Args, Parser, Subcommand};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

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
    /// Where to compute [default: the first that is compiled in]
    #[arg(long, global = true, value_name = "NAME", ignore_case = true)]
    backend: Option<backend::Name>,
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
    Sample(sample::Sample),
    Eval(eval::Eval),
    Export(export::Export),
    Study(Box<study::Study>),
}

impl Cli {
    pub fn run(self) -> Outcome {
        let threads = self.shared.threads.unwrap_or(0).into();
        rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
        self.shared.backend.unwrap_or_default().run(self)
    }

    fn run_on<B: Backend>(self, device: &B::Device) -> Outcome {
        match self.command {
            Command::Train(train) => train.run::<B>(self.shared.seed, device),
            Command::Sample(sample) => sample.run::<B>(self.shared.seed.unwrap_or(0), device),
            Command::Eval(eval) => eval.run::<B>(device),
            Command::Study(study) => study.run::<B>(self.shared.seed, device),
            Command::Export(export) => export.run::<B>(device),
        }
    }
}

/// Writes a message to standard error. A closed pipe is no reason to stop training.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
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
