//! Lines of progress, which read as well in a cluster's log as in a terminal.

use std::time::{Duration, Instant};

use burn::prelude::Backend;
use rbm::Run;

use super::tell;

pub struct Progress {
    began: Instant,
    first_update: usize,
    next_line: Duration,
}

impl Progress {
    pub fn new<B: Backend>(run: &Run<B>) -> Self {
        Self {
            began: Instant::now(),
            first_update: run.trainer().updates(),
            next_line: Duration::from_secs(1),
        }
    }

    pub fn show<B: Backend>(&mut self, run: &Run<B>) {
        let (elapsed, trainer) = (self.began.elapsed(), run.trainer());
        let Some(metrics) =
            run.history().last().filter(|_| elapsed >= self.next_line || trainer.is_finished())
        else {
            return;
        };
        // Lines thin out as a run goes on, to one a minute.
        self.next_line =
            elapsed + (elapsed / 20).clamp(Duration::from_secs(1), Duration::from_secs(60));
        let (done, total, epochs) =
            (trainer.updates(), trainer.total_updates(), trainer.config().epochs);
        let left =
            elapsed.as_secs_f64() * (total - done) as f64 / (done - self.first_update) as f64;
        tell(format_args!(
            "epoch {:>width$}/{epochs} {:3}%  energy coefficient {:.4}  flipped {:.4}  {} left",
            trainer.epoch(),
            100 * done / total,
            metrics.energy_coefficient,
            metrics.flipped,
            clock(left.ceil() as u64),
            width = epochs.to_string().len(),
        ));
    }
}

fn clock(seconds: u64) -> String {
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}
