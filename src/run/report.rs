//! The figures and table of Fisher 2022, for any finished run.

use std::path::{Path, PathBuf};

use burn::prelude::Backend;
use serde::Serialize;

use super::folder::{self, Folder};
use super::monitor::{Fit, Metrics, Monitor, affordable, filled};
use crate::backend::download;
use crate::data::Dataset;
use crate::error::Result;
use crate::eval::Change;
use crate::model::Rbm;
use crate::output::{spaced, write_csv};
use crate::plot::{Chart, Sheet, write_charts};
use crate::sampler::{Sampling, Start};

const SWEEPS: [usize; 6] = [0, 2, 4, 8, 16, 32];
const TABLE_CHAINS: usize = 1000;
const FILTERS: usize = 100;

/// What a finished run found, and where it put it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The metrics of the run's model: the last, or with early stopping the best.
    pub metrics: Metrics,
    /// The paper's Table I.
    pub sweeps: Vec<SweepError>,
    /// The checkpoint.
    pub checkpoint: PathBuf,
    /// The pictures and tables.
    pub files: Vec<PathBuf>,
}

/// How much one more sweep changes samples that have had some already.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct SweepError {
    /// The sweeps since the chains started.
    pub sweeps: usize,
    /// The root mean square [change](Change).
    pub reconstruction_error: f64,
}

pub fn write<B: Backend>(
    folder: &Folder,
    model: &Rbm<B>,
    metrics: &Metrics,
    monitor: &Monitor,
    history: &[Metrics],
    seed: u64,
) -> Result<Report> {
    let line = |value: &dyn Fn(&Metrics) -> Option<f64>| {
        Vec::from_iter(
            history.iter().filter_map(|metrics| Some((metrics.epoch as f64, value(metrics)?))),
        )
    };
    let chart = |title: &str, value: fn(&Fit) -> Option<f64>| {
        let lines = [
            line(&|metrics| value(&metrics.fit)),
            line(&|metrics| value(metrics.training.as_ref()?)),
        ];
        let legend: &[_] = if lines[1].is_empty() { &[] } else { &["Test", "Training"] };
        (!lines[0].is_empty()).then(|| Chart::new(title, "Epoch", lines.into()).with_legend(legend))
    };
    let charts = [
        Some(Chart::new(
            "Energy coefficient",
            "Epoch",
            vec![line(&|metrics| Some(metrics.energy_coefficient))],
        )),
        chart("Reconstruction error", |fit| Some(fit.reconstruction_error)),
        chart("Log-likelihood", |fit| fit.log_likelihood)
            .or_else(|| chart("Pseudo-likelihood", |fit| fit.pseudo_likelihood)),
    ];
    write_charts(&folder.join(folder::CURVES), &Vec::from_iter(charts.into_iter().flatten()))?;

    let sheet = Sheet::new(model.columns(), model.image_shape());
    write_filters(&folder.join(folder::FILTERS), model)?;

    let samples = sample_by_sweeps(model, seed)?;
    let mut lines = Vec::from_iter(samples.iter().map(|(sweeps, samples)| {
        (format!("{sweeps} sweeps"), samples.thinned(sheet.line_length()))
    }));
    if !SWEEPS.contains(&model.default_sweeps()) {
        let count = lines[0].1.rows();
        lines.push(("rbm sample".into(), model.sample(count, model.default_sweeps(), seed)?));
    }
    write_lines(&folder.join(folder::SAMPLES), sheet, lines)?;

    let originals = monitor.test_rows.thinned(sheet.line_length());
    let reconstructions = model.gibbs(&filled(model, &originals, seed)?, 1, seed)?;
    write_lines(
        &folder.join(folder::RECONSTRUCTIONS),
        sheet,
        vec![("Original".into(), originals), ("Reconstruction".into(), reconstructions)],
    )?;

    let error = |(sweeps, samples): (usize, Dataset)| {
        let change = Change::new(&samples, &model.gibbs(&samples, 1, seed)?)?;
        Ok(SweepError { sweeps, reconstruction_error: change.error })
    };
    let sweeps: Vec<_> = samples.into_iter().map(error).collect::<Result<_>>()?;
    write_csv(&folder.join(folder::SWEEPS), &sweeps)?;
    Ok(Report {
        metrics: metrics.clone(),
        sweeps,
        checkpoint: folder.join(folder::CHECKPOINT),
        files: [folder::METRICS]
            .into_iter()
            .chain(folder::REPORT)
            .map(|name| folder.join(name))
            .collect(),
    })
}

/// The same chains after each number of [`SWEEPS`].
fn sample_by_sweeps<B: Backend>(model: &Rbm<B>, seed: u64) -> Result<Vec<(usize, Dataset)>> {
    let (count, start) =
        (affordable(TABLE_CHAINS, model), model.covariance_root.is_none().then_some(Start::Means));
    let mut samples = vec![(
        0,
        model.sample_with(&Sampling {
            count,
            sweeps: Some(0),
            start,
            seed,
            ..Sampling::default()
        })?,
    )];
    for &sweeps in &SWEEPS[1..] {
        let (done, last) = &samples[samples.len() - 1];
        samples.push((sweeps, model.gibbs(last, sweeps - done, seed ^ sweeps as u64)?));
    }
    Ok(samples)
}

/// Each hidden unit's weights, with zero as mid-grey and its largest as black or white. Categorical
/// columns run across, and their states down.
fn write_filters<B: Backend>(path: &Path, model: &Rbm<B>) -> Result<()> {
    let count = model.hidden().min(FILTERS);
    let weights = download(model.parameters().weight.narrow(1, 0, count).transpose());
    let (schema, columns) = (model.schema(), model.columns());
    let states = (0..columns).map(|column| schema.units_of(column).len()).max().unwrap_or(1);
    let image = |filter: &[f32]| {
        let largest =
            filter.iter().fold(f32::MIN_POSITIVE, |largest, weight| largest.max(weight.abs()));
        let weight = |pixel: usize| {
            filter[schema.units_of(pixel % columns)].get(pixel / columns).copied().unwrap_or(0.0)
        };
        Vec::from_iter(
            (0..states * columns).map(|pixel| (128.0 + 127.0 * (weight(pixel) / largest)) as u8),
        )
        .into_iter()
    };
    let shape = if states > 1 { Some([states, columns]) } else { model.image_shape() };
    Sheet::new(states * columns, shape).write_grid(
        path,
        count,
        weights.chunks(model.visible()).map(image),
    )
}

fn write_lines(path: &Path, sheet: Sheet, lines: Vec<(String, Dataset)>) -> Result<()> {
    let (labels, lines): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
    sheet.write_lines(path, lines[0].rows(), &labels, lines.iter().flat_map(Dataset::images))
}

pub fn write_metrics(folder: &Folder, history: &[Metrics]) -> Result<()> {
    #[derive(Serialize)]
    struct Row {
        epoch: usize,
        energy_coefficient: f64,
        flipped: Option<f64>,
        reconstruction_error: f64,
        log_likelihood: Option<f64>,
        pseudo_likelihood: Option<f64>,
        training_flipped: Option<f64>,
        training_log_likelihood: Option<f64>,
        training_pseudo_likelihood: Option<f64>,
        effective_size: Option<f64>,
        swap_rates: String,
    }
    let rows = history.iter().map(|metrics| Row {
        epoch: metrics.epoch,
        energy_coefficient: metrics.energy_coefficient,
        flipped: metrics.fit.flipped,
        reconstruction_error: metrics.fit.reconstruction_error,
        log_likelihood: metrics.fit.log_likelihood,
        pseudo_likelihood: metrics.fit.pseudo_likelihood,
        training_flipped: metrics.training.and_then(|fit| fit.flipped),
        training_log_likelihood: metrics.training.and_then(|fit| fit.log_likelihood),
        training_pseudo_likelihood: metrics.training.and_then(|fit| fit.pseudo_likelihood),
        effective_size: metrics.diagnostics.effective_size,
        swap_rates: spaced(&metrics.diagnostics.swap_rates),
    });
    write_csv(&folder.join(folder::METRICS), rows)
}
