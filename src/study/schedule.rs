//! How a study's work is shared among threads.
//!
//! Small models gain nothing from several threads in one update. So each worker trains a group of
//! repeats on its own, and no result depends on the grouping.

use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use burn::prelude::Backend;

use super::store::Store;
use super::{Cell, CellResult, Outcome};
use crate::backend::ops;
use crate::error::{Error, Result};
use crate::kernel::spans;

/// The most values that a group of repeats holds at once, unless it is a single repeat.
const GROUP_FOOTPRINT: u128 = 1 << 24;
const GROUP_REPEATS: usize = 64;

/// What the workers share.
struct Board {
    /// A cell's place among those pending, and some of its repeats.
    tasks: std::vec::IntoIter<(usize, Range<usize>)>,
    outcomes: Vec<Vec<Option<Outcome>>>,
    cost_done: f64,
    failure: Option<Error>,
}

pub fn train<B: Backend>(
    cells: &[&Cell],
    device: &B::Device,
    store: &Store,
    progress: impl Fn(f64, Option<&CellResult>) + Sync,
) -> Result<()> {
    let threads = if ops::<B>().uses_pool() { rayon::current_num_threads() } else { 1 };
    let groups = |(index, cell): (usize, &&Cell)| {
        let size =
            cell.repeats.div_ceil(threads).min((GROUP_FOOTPRINT / cell.footprint()) as usize);
        spans(cell.repeats, size.clamp(1, GROUP_REPEATS)).map(move |repeats| (index, repeats))
    };
    let tasks = Vec::from_iter(cells.iter().enumerate().flat_map(groups));
    let workers = threads.min(tasks.len());
    let total: f64 = cells
        .iter()
        .map(|cell| cell.epoch_cost() * cell.config.epochs as f64 * cell.repeats as f64)
        .sum();
    let outcomes = cells.iter().map(|cell| vec![None; cell.repeats]).collect();
    let board =
        Mutex::new(Board { tasks: tasks.into_iter(), outcomes, cost_done: 0.0, failure: None });
    let board_now = || board.lock().expect("no worker panics");

    let work = || -> Result<()> {
        loop {
            let Some((index, repeats)) = board_now().tasks.next() else { return Ok(()) };
            let (cell, cost) = (cells[index], cells[index].epoch_cost() * repeats.len() as f64);
            let trained = cell.train::<B>(repeats.clone(), device, |epochs| {
                let mut board = board_now();
                board.cost_done += epochs * cost;
                progress(board.cost_done / total, None);
                if board.failure.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            });
            let (Some(trained), mut board) = (trained?, board_now()) else { return Ok(()) };
            board.outcomes[index].splice(repeats, trained.into_iter().map(Some));
            if board.outcomes[index].iter().all(Option::is_some) {
                let result = CellResult {
                    cell: cell.clone(),
                    repeats: board.outcomes[index].drain(..).flatten().collect(),
                };
                store.save(&result)?;
                progress(board.cost_done / total, Some(&result));
            }
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(threads / workers).build();
                let pool = pool.map_err(|error| {
                    Error::setting("threads", format!("cannot be started: {error}"))
                });
                if let Err(error) = pool.and_then(|pool| pool.install(work)) {
                    board_now().failure.get_or_insert(error);
                }
            });
        }
    });
    board_now().failure.take().map_or(Ok(()), Err)
}
