//! Filling missing cells from the rest of their row.

use std::cmp::Ordering;

use burn::prelude::Backend;

use super::{Clamp, Gibbs};
use crate::backend::{in_pool, ops};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{BitMatrix, Matrix};
use crate::memory;
use crate::model::Rbm;
use crate::rng::{Key, Purpose};
use crate::unit::Units;

/// With fewer rows than this, each has several chains, whose mean sees more of its modes.
const CHAINS: usize = 4096;

/// How to fill missing cells. The default gives each its best guess.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imputation {
    /// Whether to give one joint draw for each row, or else each cell's probability of being on, its
    /// likeliest state or its mean.
    pub draw: bool,
    /// The sweeps of each chain. The first half anneal, and probabilities are means over the rest.
    pub sweeps: usize,
    /// Decides every random draw.
    pub seed: u64,
}

impl Default for Imputation {
    fn default() -> Self {
        Self { draw: false, sweeps: 200, seed: 0 }
    }
}

impl<B: Backend> Rbm<B> {
    /// The data with each missing cell filled, given the known cells of its row.
    ///
    /// # Errors
    ///
    /// If the data does not fit the model, or there are no sweeps.
    pub fn impute(&self, data: &Dataset, imputation: &Imputation) -> Result<Dataset> {
        let (data, &Imputation { draw, sweeps, seed }) = (&*self.matched(data)?, imputation);
        if sweeps == 0 {
            return Err(Error::setting("steps", "must be at least 1"));
        }
        let mut filled = Dataset {
            missing: None,
            schema: self.schema().for_rows_of(&data.schema),
            ..data.clone()
        };
        let Some(missing) = &data.missing else { return Ok(filled) };
        if !draw && filled.probabilities.is_none() && data.matrix.bits().is_some() {
            memory::check("the probabilities", 4 * (data.rows() * data.width()) as u128)?;
            filled.probabilities = Some(data.iter().flatten().map(f32::from).collect());
        }
        let incomplete = Vec::from_iter((0..data.rows()).filter(|&row| !data.is_complete(row)));
        let chains =
            if draw { 1 } else { (CHAINS * self.block() / 1024 / incomplete.len()).clamp(1, 128) };
        let gibbs = Gibbs::new(&self.stack.upward(), sweeps);
        let path = self.path(&gibbs);

        in_pool::<B, _>(|| {
            for (block, rows) in (0..).zip(incomplete.chunks(self.block() / chains)) {
                let key = Key::new(seed).of(Purpose::Missing).at(block);
                let each_chain = || rows.iter().flat_map(|&row| vec![row; chains]);
                let known = self.stack.visible.encode(data.matrix.select(each_chain()));
                let clamp = Clamp::new(&gibbs.upward, known, missing.select(each_chain()));
                let start = path.start(rows.len() * chains, key.of(Purpose::Start));
                let (mut states, mut sums) =
                    (path.climb(start, sweeps / 2, Some(&clamp), key), None);
                for sweep in sweeps / 2..sweeps {
                    let hidden;
                    [hidden, states] = gibbs.sweep(&states, Some(&clamp), key.at(sweep as u64));
                    if !draw {
                        let means = ops().means(&gibbs.downward, &hidden);
                        sums = sums.into_iter().chain([means]).reduce(|sums, means| sums + means);
                    }
                }
                let ends = self.stack.rows(&states).select((0..rows.len()).map(|row| row * chains));
                let means = sums.map(|sums| {
                    let sums = sums.reshape([rows.len(), chains, self.visible()]).mean_dim(1);
                    let means = ops().download(sums / (sweeps - sweeps / 2) as f32);
                    self.stack.visible.decode(Matrix::reals(means, self.visible()))
                });
                self.fill(&mut filled, missing, rows, &ends, means.as_ref());
            }
        });
        Ok(filled)
    }

    /// Gives the missing cells of some rows their `means`, if there are any, or else their `draws`.
    fn fill(
        &self,
        data: &mut Dataset,
        missing: &BitMatrix,
        rows: &[usize],
        draws: &Matrix,
        means: Option<&Matrix>,
    ) {
        let (width, columns) = (data.width(), data.columns());
        let cells =
            rows.iter().enumerate().flat_map(|row| (0..columns).map(move |column| (row, column)));
        for ((index, &row), column) in cells {
            let units = data.schema.units_of(column);
            if !missing.get(row, units.start) {
                continue;
            }
            let (draw, mean) =
                (|unit| draws.get(index, unit), |unit| means.map(|means| means.get(index, unit)));
            let likeliest = units
                .clone()
                .max_by(|&a, &b| mean(a).partial_cmp(&mean(b)).unwrap_or(Ordering::Equal));
            for unit in units {
                let value = match (self.units(), mean(unit)) {
                    (Units::Gaussian, Some(mean)) => mean,
                    (Units::Categorical, Some(_)) => (Some(unit) == likeliest).into(),
                    _ => draw(unit),
                };
                data.matrix.set(row, unit, value);
                if let Some(probabilities) = &mut data.probabilities {
                    probabilities[row * width + unit] =
                        mean(unit).map_or(value, |mean| self.units().probability(mean));
                }
            }
        }
    }
}
