//! Ctrl-C and SIGTERM as requests to save and stop.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

pub struct Signals(Arc<AtomicUsize>);

/// Work that a signal ended early. The exit status says so, lest a script go on as if it were done.
#[derive(Debug, thiserror::Error)]
#[error("stopped by signal {0}")]
pub struct Stopped(pub u8);

impl Signals {
    /// Wrappers such as `timeout` send a signal twice, so a second one changes nothing.
    pub fn catch() -> io::Result<Self> {
        let caught = Arc::default();
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, Arc::clone(&caught), signal as usize)?;
        }
        Ok(Self(caught))
    }

    pub fn caught(&self) -> Option<Stopped> {
        Some(self.0.load(Ordering::Relaxed) as u8).filter(|&signal| signal != 0).map(Stopped)
    }
}
