//! The library and the command line, as users meet them.

mod backends;
mod command_line;
mod learning;
mod refusals;
mod study;
mod workspace;
