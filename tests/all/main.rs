//! The library and the command line, as users meet them.

mod backends;
mod command_line;
mod defaults;
mod files;
mod learning;
mod refusals;
mod study;
#[cfg(unix)]
mod survival;
mod units;
mod uses;
mod workspace;
