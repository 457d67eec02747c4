//! Sampling from one model into a data set.

use std::ops::Range;

use burn::module::Param;
use burn::prelude::{Backend, Tensor};

use super::exact::Exact;
use super::{
    AnnealingPath, Clamp, Gibbs, Pace, Sampling, Start, Tempering, jump, start_from_belief,
};
use crate::backend::{Gaussian, Side, States, in_pool, ops};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{BitMatrix, Matrix, spans};
use crate::model::Rbm;
use crate::rng::{Key, Purpose};
use crate::settings;
use crate::unit::{Units, Visible};

/// Annealing is followed by a jump for each so many of its steps.
const STEPS_PER_JUMP: usize = 20;

impl<B: Backend> Rbm<B> {
    /// Starts `count` independent chains and gives their states after `sweeps` sweeps.
    ///
    /// # Errors
    ///
    /// If `count` is zero or past the limit.
    pub fn sample(&self, count: usize, sweeps: usize, seed: u64) -> Result<Dataset> {
        self.sample_with(&Sampling { count, sweeps: Some(sweeps), seed, ..Sampling::default() })
    }

    /// The same, with every choice.
    ///
    /// # Errors
    ///
    /// If a choice makes no sense for this model, or the samples would be past the limit.
    pub fn sample_with(&self, sampling: &Sampling) -> Result<Dataset> {
        sampling.check(self)?;
        let pace = Pace {
            sweeps: sampling.sweeps.unwrap_or(self.default_sweeps()),
            langevin: sampling.langevin.or(self.langevin),
        };
        Pace::check(pace.langevin, self.units())?;
        let upward = self.stack.upward().tempered(sampling.temperature.recip() as f32);
        let (gibbs, key) = (Gibbs::new(&upward, pace), Key::new(sampling.seed).of(Purpose::Sample));
        let origin = self.origin(sampling, &gibbs, key)?;
        let mut cells = vec![f32::NAN; self.columns()];
        sampling.clamp.iter().for_each(|&(column, value)| cells[column] = value);
        let held = Dataset::from_cells(cells, self.schema(), self.units())?;
        let free = held.missing.clone().unwrap_or_else(|| BitMatrix::zeros(1, self.visible()));

        let mut samples = self.run_chains(sampling.count, key, |rows, key| {
            let (chains, start_key) = (rows.len(), key.of(Purpose::Start));
            let clamp = (!sampling.clamp.is_empty()).then(|| {
                let known = self.stack.visible.encode(held.matrix.select(vec![0; chains]));
                Clamp::new(&upward, known, free.select(vec![0; chains]))
            });
            let (states, done) = match &origin {
                Origin::Belief(data) => (start_from_belief(&upward, data, chains, start_key), 0),
                Origin::Rows(all, first) => {
                    let chosen = all.select(rows.map(|row| (row + first) % all.rows()));
                    (States::from_matrix(chosen, 1, self.units().levels(), &self.device()), 0)
                }
                Origin::Independent(layer) => (ops().draw_alone(layer, chains, start_key), 0),
                Origin::Exact(exact) => (exact.draw(chains, start_key), 0),
                Origin::Path(path) => {
                    let (start, steps) = (path.start(chains, start_key), pace.sweeps / 2);
                    let mut states = path.climb(start, steps, clamp.as_ref(), key);
                    // Distant modes trade weight after annealing has stopped crossing between them.
                    if let (Some(stopped), None) = (&self.chains, &clamp) {
                        let (near, key) = (States::Values(stopped.val()), key.of(Purpose::Jump));
                        for turn in 0..steps / STEPS_PER_JUMP {
                            states = jump(&upward, states, &near, key.at(turn as u64));
                        }
                    }
                    (states, steps)
                }
            };
            let (states, left) = (Clamp::apply(clamp.as_ref(), states), pace.sweeps - done);
            let ends = match sampling.rungs {
                None => gibbs.run(states, left, clamp.as_ref(), key),
                Some(rungs) => {
                    let tempering =
                        Tempering::new(&upward, rungs, Pace { sweeps: 1, ..pace }, left);
                    let mut ladder = vec![states; rungs];
                    for sweep in done..pace.sweeps {
                        tempering.step(&mut ladder, key.at(sweep as u64));
                    }
                    ladder.swap_remove(rungs - 1)
                }
            };
            if !sampling.denoise {
                return ends;
            }
            let hidden = ops().draw(&upward, &ends, key.of(Purpose::Hidden));
            States::Values(ops().means(&gibbs.downward, &hidden))
        });
        // Standardising and back would round a held measurement.
        for &(column, value) in sampling
            .clamp
            .iter()
            .filter(|clamp| self.units() == Units::Gaussian && !clamp.1.is_nan())
        {
            (0..sampling.count).for_each(|row| samples.matrix.set(row, column, value));
        }
        Ok(samples)
    }

    fn origin(&self, sampling: &Sampling, gibbs: &Gibbs<B>, key: Key) -> Result<Origin<B>> {
        if let Some(rows) = &sampling.from {
            let rows = self.matched(rows)?;
            rows.check_complete("chains start from")?;
            return Ok(Origin::Rows(self.stack.visible.encode(rows.matrix.clone()), 0));
        }
        let start = sampling.start.unwrap_or(match self.default_start() {
            // An exact draw takes no account of a clamp.
            Start::Exact if !sampling.clamp.is_empty() => Start::Annealed,
            start => start,
        });
        let stopped = |chains: &Param<Tensor<B, 3>>| {
            let rows = States::Values(chains.val())
                .to_matrix(self.units().levels(), self.units() == Units::Gaussian);
            Origin::Rows(rows, key.block(0, 0)[0] as usize / 2)
        };
        match start {
            Start::Belief => self.belief().map(Origin::Belief),
            Start::Chains => self.chains.as_ref().map(stopped),
            Start::Means => Some(Origin::Independent(self.independent())),
            Start::Exact => Some(Origin::Exact(Box::new(Exact::new(&self.stack, &gibbs.upward)?))),
            Start::Annealed => Some(Origin::Path(Box::new(self.path(gibbs)))),
        }
        .ok_or_else(|| {
            Error::setting(
                "start",
                format!(
                    "can be {} only for a model that was trained that way",
                    settings::name(start)
                ),
            )
        })
    }

    /// Starts a chain at each of `rows` and gives their states after `sweeps` Gibbs sweeps.
    /// One sweep gives a reconstruction.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the rows have the model's columns, and no missing cell.
    pub fn gibbs(&self, rows: &Dataset, sweeps: usize, seed: u64) -> Result<Dataset> {
        let rows = &*self.matched(rows)?;
        rows.check_complete("chains start from")?;
        let gibbs = Gibbs::new(&self.stack.upward(), sweeps);
        Ok(self.run_chains(
            rows.rows(),
            Key::new(seed).of(Purpose::Reconstruction),
            |block, key| gibbs.run(self.stack.states(rows, block), sweeps, None, key),
        ))
    }

    /// A draw of the visible layer given each row of `hidden`, as the lower model of a stack needs.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] unless the rows have a column for each hidden unit, and no missing cell.
    pub fn visible_given(&self, hidden: &Dataset, seed: u64) -> Result<Dataset> {
        if hidden.columns() != self.hidden() {
            return Err(Error::Shape(format!(
                "the data has {} columns, but the model has {} hidden units",
                hidden.columns(),
                self.hidden()
            )));
        }
        let (downward, layer) =
            (self.stack.upward().reversed(), Visible::Two(self.units().hidden()));
        hidden.check_units(layer.units())?;
        hidden.check_complete("a draw needs")?;
        Ok(self.run_chains(hidden.rows(), Key::new(seed).of(Purpose::Visible), |block, key| {
            ops().draw(&downward, &hidden.states(block, 1, &layer, &self.device()), key)
        }))
    }

    /// The path to this model from its data's means, or else from those of a short run.
    pub(super) fn path(&self, gibbs: &Gibbs<B>) -> AnnealingPath<B> {
        let key = Key::new(0).of(Purpose::Annealing);
        let typical = gibbs.run(ops().draw_alone(&self.independent(), 128, key), 16, None, key);
        let of_run = || ops().download(typical.to_values(self.units().levels()).mean_dim(1));
        AnnealingPath::new(gibbs, &self.stack, &self.data_means().unwrap_or_else(of_run), &typical)
    }

    /// Independent units with the data's means or, if the model has none, with no leaning.
    fn independent(&self) -> Side<B> {
        let fair = || match self.units() {
            Units::Gaussian => ops().download(self.stack.visible_bias.val()),
            units => vec![units.mean(0.5); self.visible()],
        };
        self.stack.independent(&self.data_means().unwrap_or_else(fair), 0.0)
    }

    fn run_chains(
        &self,
        count: usize,
        key: Key,
        run: impl Fn(Range<usize>, Key) -> States<B> + Send + Sync,
    ) -> Dataset {
        let end =
            |block: Range<usize>| self.stack.rows(&run(block.clone(), key.at(block.start as u64)));
        let ends = in_pool::<B, _>(|| Vec::from_iter(spans(count, self.block()).map(end)));
        Dataset::from_matrix(Matrix::concat(&ends), self.schema().clone())
    }
}

/// What chains start from.
enum Origin<B: Backend> {
    Belief(Gaussian<B>),
    /// States, and the one to go round them from.
    Rows(Matrix, usize),
    Independent(Side<B>),
    Path(Box<AnnealingPath<B>>),
    Exact(Box<Exact<B>>),
}
