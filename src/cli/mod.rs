//! The commands, a thin file for each, and the options that they share.

mod backend;
mod export;
mod progress;
mod sample;
mod settings;
mod train;

use std::fmt::Display;
use std::io::{self, Write};

use burn::prelude::Backend;
use clap::{Args, Parser, Subcommand};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Train and sample Restricted Boltzmann Machines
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
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,
}

#[derive(Subcommand)]
enum Command {
    Train(Box<train::Train>),
    Sample(sample::Sample),
    Export(export::Export),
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
            Command::Export(export) => export.run::<B>(device),
        }
    }
}

/// Writes a message to standard error. A closed pipe is no reason to stop training.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

/// Writes a result to standard output. Every result is in a file too, so a closed pipe loses none.
fn print(result: impl Display) {
    let _ = writeln!(io::stdout(), "{result}");
}

/// The name by which the command line knows a value.
fn name(value: impl clap::ValueEnum) -> String {
    value.to_possible_value().expect("no value is hidden").get_name().into()
}
