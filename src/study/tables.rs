//! A study's results as CSV files, for users' own analysis.

use std::path::Path;

use serde::Serialize;

use super::{Cell, CellResult, Outcome};
use crate::error::Result;
use crate::estimator::Estimator;
use crate::output::{inert, spaced, write_csv};
use crate::train::Config;

/// The first columns of every table.
#[derive(Serialize, Clone)]
struct Run<'a> {
    dataset: String,
    label: &'a str,
    repeat: usize,
}

#[derive(Serialize)]
struct Final {
    kl: f64,
    nll: f64,
    probability_sum: f64,
    entropy_percentage: Option<f64>,
    effective_size: Option<f64>,
    swap_rates: String,
}

#[derive(Serialize)]
struct Point {
    epoch: usize,
    kl: f64,
    weight_cosine: Option<f64>,
    visible_bias_cosine: Option<f64>,
    hidden_bias_cosine: Option<f64>,
}

#[derive(Serialize)]
struct Probability {
    row: usize,
    probability: f64,
}

fn runs(results: &[CellResult]) -> impl Iterator<Item = (Run<'_>, &Cell, &Outcome)> {
    results.iter().flat_map(|CellResult { cell, repeats }| {
        repeats.iter().enumerate().map(move |(repeat, outcome)| {
            (Run { dataset: inert(&cell.data_name), label: &cell.label, repeat }, cell, outcome)
        })
    })
}

pub fn write(folder: &Path, results: &[CellResult]) -> Result<()> {
    let finals = runs(results).map(|(run, cell, Outcome { evaluation, diagnostics, .. })| {
        let figures = Final {
            kl: evaluation.kl,
            nll: -evaluation.log_likelihood,
            probability_sum: evaluation.probability_sum,
            entropy_percentage: evaluation.entropy_percentage,
            effective_size: diagnostics.effective_size,
            swap_rates: spaced(&diagnostics.swap_rates),
        };
        let chains = (cell.config.estimator != Estimator::Exact)
            .then(|| cell.config.chains.unwrap_or(cell.config.batch_size));
        (run, figures, Config { chains, rungs: cell.config.ladder_length(), ..cell.config.clone() })
    });
    write_csv(&folder.join("results.csv"), finals)?;

    let points = runs(results).flat_map(|(run, cell, outcome)| {
        cell.epochs().into_iter().enumerate().map(move |(index, epoch)| {
            let [weight_cosine, visible_bias_cosine, hidden_bias_cosine] =
                [0, 1, 2].map(|parameter| outcome.cosines.get(parameter).map(|curve| curve[index]));
            (
                run.clone(),
                Point {
                    epoch,
                    kl: outcome.kl[index],
                    weight_cosine,
                    visible_bias_cosine,
                    hidden_bias_cosine,
                },
            )
        })
    });
    write_csv(&folder.join("curves.csv"), points)?;

    let probabilities = runs(results).flat_map(|(run, _, outcome)| {
        (1..)
            .zip(&outcome.evaluation.log_probabilities)
            .map(move |(row, log)| (run.clone(), Probability { row, probability: log.exp() }))
    });
    write_csv(&folder.join("probabilities.csv"), probabilities)
}
