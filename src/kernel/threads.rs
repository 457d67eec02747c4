//! Sharing tasks among the threads of the current pool.
//!
//! An idle thread of rayon's sleeps within some 20 µs, and takes longer than that to wake. An update
//! has several such gaps, so threads here wait through them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::Yield;
use rayon::prelude::*;

/// Below this many multiply-adds, another thread costs more than it saves.
const WORTH_SHARING: usize = 1 << 19;
/// The longest that a thread stays awake for nothing.
const PATIENCE: Duration = Duration::from_micros(150);

/// Maps tasks in order, on all threads if their `work`, in multiply-adds, is worth it.
pub fn share<T: Send, U: Send>(
    tasks: Vec<T>,
    work: usize,
    run: impl Fn(T) -> U + Send + Sync,
) -> Vec<U> {
    let count = tasks.len();
    if count <= 1 || !is_worth_sharing(work) {
        return tasks.into_iter().map(run).collect();
    }
    let (started, finished) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let run_and_wait = |task| {
        started.fetch_add(1, Relaxed);
        let result = run(task);
        finished.fetch_add(1, Relaxed);
        if started.load(Relaxed) == count {
            stay_awake_until(|| finished.load(Relaxed) == count);
        }
        result
    };
    let results = tasks.into_par_iter().with_max_len(1).map(run_and_wait).collect();
    let caller = rayon::current_thread_index();
    for _ in 1..count.min(rayon::current_num_threads()) {
        rayon::spawn(move || {
            let is_caller = rayon::current_thread_index() == caller;
            stay_awake_until(|| is_caller || rayon::yield_now() != Some(Yield::Idle));
        });
    }
    results
}

/// Runs both, side by side if their `work` is worth it.
pub fn both<A: Send, B: Send>(
    work: usize,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    if is_worth_sharing(work) { rayon::join(first, second) } else { (first(), second()) }
}

fn is_worth_sharing(work: usize) -> bool {
    work >= WORTH_SHARING && rayon::current_num_threads() > 1
}

fn stay_awake_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < PATIENCE {
        // Any other program that wants the core gets it.
        std::thread::yield_now();
    }
}
