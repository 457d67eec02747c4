//! Means and spreads over repeats, as the terminal and the report show them.

use super::{CellResult, Outcome};
use crate::output::spaced;

pub const HEADINGS: [&str; 7] =
    ["Data", "Estimator", "KL", "NLL", "Probability sum", "Entropy percentage", "Diagnostics"];

impl CellResult {
    /// The mean of a figure over the repeats.
    pub fn mean(&self, figure: impl Fn(&Outcome) -> f64) -> f64 {
        self.repeats.iter().map(figure).sum::<f64>() / self.repeats.len() as f64
    }

    /// A figure's mean, with its standard deviation if there are several repeats.
    fn spread(&self, figure: impl Fn(&Outcome) -> f64) -> String {
        let (mean, count) = (self.mean(&figure), self.repeats.len() as f64);
        let deviation =
            (self.mean(|outcome| (figure(outcome) - mean).powi(2)) * count / (count - 1.0)).sqrt();
        match mean {
            _ if !mean.is_finite() => "-".into(),
            _ if count == 1.0 => format!("{mean:.4}"),
            _ => format!("{mean:.4} ({deviation:.4})"),
        }
    }

    fn diagnostics(&self) -> String {
        let Some(Outcome { diagnostics: first, .. }) = self.repeats.first() else {
            return String::new();
        };
        let diverged =
            self.repeats.iter().filter(|outcome| !outcome.evaluation.kl.is_finite()).count();
        if diverged > 0 {
            format!("{diverged} of {} diverged", self.repeats.len())
        } else if first.effective_size.is_some() {
            format!(
                "effective size {:.1}",
                self.mean(|outcome| outcome.diagnostics.effective_size.unwrap_or(f64::NAN))
            )
        } else if first.swap_rates.is_empty() {
            String::new()
        } else {
            let rate = |pair| {
                self.mean(|outcome| {
                    outcome.diagnostics.swap_rates.get(pair).copied().unwrap_or(f64::NAN)
                })
            };
            format!("swap rates {}", spaced(&Vec::from_iter((0..first.swap_rates.len()).map(rate))))
        }
    }

    /// The text under each of the [`HEADINGS`].
    pub(super) fn row(&self) -> [String; 7] {
        [
            self.cell.data_name.clone(),
            self.cell.label.clone(),
            self.spread(|outcome| outcome.evaluation.kl),
            self.spread(|outcome| -outcome.evaluation.log_likelihood),
            self.spread(|outcome| outcome.evaluation.probability_sum),
            self.spread(|outcome| outcome.evaluation.entropy_percentage.unwrap_or(f64::NAN)),
            self.diagnostics(),
        ]
    }
}

pub fn text(results: &[CellResult]) -> String {
    let rows = Vec::from_iter(
        [HEADINGS.map(String::from)].into_iter().chain(results.iter().map(CellResult::row)),
    );
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths = Vec::from_iter((0..HEADINGS.len()).map(width));
    let line = |row: &[String; 7]| {
        String::from_iter(row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")))
            .trim_end()
            .to_owned()
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}
