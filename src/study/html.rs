//! A study's report: one page that needs no other file.

use std::io::{self, Write};
use std::path::Path;

use maud::{DOCTYPE, Html, html};

use super::summary::HEADINGS;
use super::{CellResult, Outcome};
use crate::error::Result;
use crate::file;
use crate::plot::Chart;

/// Longer data sets show evenly spaced rows.
const ROWS_SHOWN: usize = 500;
const STYLE: &str = "body{font-family:sans-serif;max-width:1080px;margin:2em auto;padding:0 1em;color:#222}\
    table{border-collapse:collapse;font-size:14px}th,td{padding:3px 12px 3px 0;text-align:left}\
    th{border-bottom:1px solid #888}td:not(:last-child){white-space:nowrap}\
    svg{max-width:100%}figure{margin:1.5em 0}figcaption span{margin-right:1.2em;display:inline-block}";

pub fn write(path: &Path, results: &[CellResult], planned: usize) -> Result<()> {
    file::replace(path, |out| out.write_all(page(results, planned)?.into_string().as_bytes()))
}

fn page(results: &[CellResult], planned: usize) -> io::Result<Html> {
    Ok(html! {
        (DOCTYPE)
        html lang="en" {
            head { meta charset="utf-8"; title { "RBM study" } style { (Html::from_already_escaped_const(STYLE)) } }
            body {
                h1 { "RBM study" }
                p {
                    (results.len()) " of " (planned) " cells are finished. Figures are exact, in nats, on the training data. "
                    "Tables give the mean over repeats, with the standard deviation in brackets, and plots give the mean. "
                    "Probabilities below a tenth of an equal share are drawn at that level."
                }
                @for results in results.chunk_by(|a, b| a.cell.data_name == b.cell.data_name) { (section(results)?) }
            }
        }
    })
}

fn section(results: &[CellResult]) -> io::Result<Html> {
    let (cell, figures) = (&results[0].cell, results.len().div_ceil(Chart::CAPACITY));
    Ok(html! {
        h2 { (cell.data_name) }
        p { (cell.data().rows()) " rows of " (cell.data().columns()) "." }
        table {
            tr { @for heading in &HEADINGS[1..] { th { (heading) } } }
            @for result in results { tr { @for text in &result.row()[1..] { td { (text) } } } }
        }
        @for results in results.chunks(results.len().div_ceil(figures)) {
            figure {
                figcaption {
                    @for (index, result) in results.iter().enumerate() {
                        span { b style={ "color:" (Chart::css_colour(index)) } { "▬ " } (result.cell.label) }
                    }
                }
                @for chart in charts(results) { (Html::from_already_escaped(chart.to_svg().map_err(io::Error::other)?)) }
            }
        }
    })
}

fn charts(results: &[CellResult]) -> Vec<Chart> {
    let by_epoch = |title, curve: &dyn Fn(&Outcome) -> Option<&Vec<f64>>| {
        let line = |result: &CellResult| {
            let mean = |index: usize| {
                result.mean(|outcome| curve(outcome).map_or(f64::NAN, |curve| curve[index]))
            };
            result
                .cell
                .epochs()
                .into_iter()
                .enumerate()
                .map(|(index, epoch)| (epoch as f64, mean(index)))
                .collect()
        };
        Chart::new(title, "Epoch", results.iter().map(line).collect())
    };
    let by_row = |result: &CellResult| {
        let rows = result.cell.data().rows();
        let mean =
            |row: usize| result.mean(|outcome| outcome.evaluation.log_probabilities[row].exp());
        // One collapsed model would otherwise flatten the rest.
        let point = |row: usize| (row as f64 + 1.0, mean(row).max(0.1 / rows as f64));
        (0..rows).step_by(rows.div_ceil(ROWS_SHOWN)).map(point).collect()
    };
    let mut charts = vec![
        by_epoch("KL divergence", &|outcome| Some(&outcome.kl)).logarithmic(),
        Chart::new("Final probability of each row", "Row", results.iter().map(by_row).collect())
            .logarithmic(),
    ];
    let measured = results.iter().map(|result| result.repeats[0].cosines.len()).max().unwrap_or(0);
    let titles = [
        "Weights: cosine to exact",
        "Visible biases: cosine to exact",
        "Hidden biases: cosine to exact",
    ];
    for (parameter, title) in titles.into_iter().enumerate().take(measured) {
        charts.push(by_epoch(title, &|outcome| outcome.cosines.get(parameter)));
    }
    charts
}
