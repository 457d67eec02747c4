//! Filling missing cells from the rest of their row.

use burn::prelude::Backend;

use super::{Clamp, Gibbs};
use crate::backend::{in_pool, ops};
use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::kernel::BitMatrix;
use crate::memory;
use crate::model::Rbm;
use crate::rng::{Key, Purpose};

/// With fewer rows than this, each has several chains, whose mean sees more of its modes.
const CHAINS: usize = 4096;

/// How to fill missing cells. The default gives probabilities.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imputation {
    /// Whether to give one joint draw for each row, or else each cell's probability.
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
        self.check_columns(data)?;
        let (&Imputation { draw, sweeps, seed }, columns) = (imputation, data.columns());
        if sweeps == 0 {
            return Err(Error::setting("steps", "must be at least 1"));
        }
        let mut filled = Dataset {
            missing: None,
            schema: self.schema().for_rows_of(&data.schema),
            ..data.clone()
        };
        let Some(missing) = &data.missing else { return Ok(filled) };
        if !draw && filled.probabilities.is_none() {
            memory::check("the probabilities", 4 * (data.rows() * columns) as u128)?;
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
                let each_chain =
                    |bits: &BitMatrix| bits.select(rows.iter().flat_map(|&row| vec![row; chains]));
                let clamp = Clamp::new(&gibbs.upward, each_chain(&data.bits), each_chain(missing));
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
                let (ends, sums) =
                    (states.to_bits(self.units().levels()), sums.map(|sums| ops().download(sums)));
                let terms = (chains * (sweeps - sweeps / 2)) as f32;
                for (index, &row) in rows.iter().enumerate() {
                    filled.bits.set_row(row, ends.row(index * chains));
                    let Some(probabilities) = &mut filled.probabilities else { continue };
                    for column in (0..columns).filter(|&column| missing.get(row, column)) {
                        let mean = |sums: &Vec<f32>| {
                            let sum: f32 = sums[index * chains * columns + column..]
                                .iter()
                                .step_by(columns)
                                .take(chains)
                                .sum();
                            self.units().probability(sum / terms)
                        };
                        probabilities[row * columns + column] =
                            sums.as_ref().map_or(ends.get(index, column).into(), mean);
                    }
                }
            }
        });
        Ok(filled)
    }
}
