//! Sharing tasks among the threads of the current pool.
//!
//! An idle thread of rayon's sleeps within some 20 µs, and takes longer than that to wake. An update
//! has several such gaps, so threads here wait through them.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rayon::{Yield, current_thread_index};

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
    let ([started, finished, helped], caller) =
        ([0; 3].map(AtomicUsize::new), current_thread_index());
    let run_and_wait = |task| {
        started.fetch_add(1, Relaxed);
        helped.fetch_add(usize::from(current_thread_index() != caller), Relaxed);
        let result = run(task);
        finished.fetch_add(1, Relaxed);
        if started.load(Relaxed) == count {
            stay_awake_until(|| finished.load(Relaxed) == count);
        }
        result
    };
    let results = tasks.into_par_iter().with_max_len(1).map(run_and_wait).collect();
    // Threads that did not help are busy, and jobs for them would pile up.
    for _ in 0..helped.into_inner().min(rayon::current_num_threads() - 1) {
        rayon::spawn(move || {
            if current_thread_index() != caller {
                wait_for_a_job();
            }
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

fn wait_for_a_job() {
    thread_local! {
        /// The job that comes may be another wait, and those must not nest.
        static IS_WAITING: Cell<bool> = const { Cell::new(false) };
    }
    if !IS_WAITING.replace(true) {
        stay_awake_until(|| rayon::yield_now() != Some(Yield::Idle));
        IS_WAITING.set(false);
    }
}

fn stay_awake_until(mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < PATIENCE {
        // Any other program that wants the core gets it.
        std::thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_that_keep_every_thread_busy_can_share_without_end() {
        let long = |_| (0..100_000).map(|_| share(vec![1, 2], usize::MAX, |x| x)[1]).sum::<usize>();
        for threads in [2, 3] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(1 << 18);
            let sums = pool.build().unwrap().install(|| share(vec![(); 2], usize::MAX, long));
            assert_eq!(sums, [200_000; 2]);
        }
    }
}
