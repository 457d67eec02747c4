//! When to write a line of progress. Lines read as well in a cluster's log as in a terminal.

use std::time::{Duration, Instant};

pub struct Clock {
    began: Instant,
    next_line: Duration,
}

impl Clock {
    pub fn new() -> Self {
        Self { began: Instant::now(), next_line: Duration::from_secs(1) }
    }

    /// Lines start a second apart, and thin out to one a minute.
    pub fn is_due(&mut self) -> bool {
        let elapsed = self.began.elapsed();
        let is_due = elapsed >= self.next_line;
        if is_due {
            self.next_line =
                elapsed + (elapsed / 20).clamp(Duration::from_secs(1), Duration::from_secs(60));
        }
        is_due
    }

    /// The time left when this share of the work is done.
    pub fn left(&self, done: f64) -> String {
        let seconds = (self.began.elapsed().as_secs_f64() * (1.0 - done) / done).round() as u64;
        format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
    }
}
