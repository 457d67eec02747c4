//! The `rbm` command line.

mod cli;

use std::process::ExitCode;

use clap::Parser;

/// Burn allocates hundreds of times in an update, which is much of a small model's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::Cli::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            if let Some(cli::Stopped(signal)) = error.downcast_ref() {
                return ExitCode::from(128 + signal);
            }
            cli::tell(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
