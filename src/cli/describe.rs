//! Settings and metrics in words.

use rbm::{Config, Fit, Metrics, name};

pub fn recipe(config: &Config) -> String {
    let Config { hidden, units, optimizer, lr, epochs, batch_size, .. } = *config;
    let layers = match units.hidden() {
        same if same == units => format!("{hidden} {} hidden units", name(units)),
        other => format!("{} visible and {hidden} {} hidden units", name(units), name(other)),
    };
    let (method, optimizer) = (config.method(), name(optimizer));
    format!(
        "{layers} by {method} and {optimizer} at {lr}, for {epochs} epochs in batches of {batch_size}"
    )
}

/// Each figure that a measurement has, by name.
pub fn figures(metrics: &Metrics) -> Vec<(&'static str, String)> {
    let rates =
        Vec::from_iter(metrics.diagnostics.swap_rates.iter().map(|rate| format!("{rate:.2}")));
    let figures = [
        ("log-likelihood", metrics.fit.log_likelihood.map(|value| format!("{value:.4}"))),
        (
            "pseudo-likelihood",
            metrics
                .fit
                .pseudo_likelihood
                .filter(|_| metrics.fit.log_likelihood.is_none())
                .map(|value| format!("{value:.2}")),
        ),
        ("energy coefficient", Some(format!("{:.4}", metrics.energy_coefficient))),
        match metrics.fit.flipped {
            Some(flipped) => ("flipped", Some(format!("{flipped:.4}"))),
            None => {
                ("reconstruction error", Some(format!("{:.4}", metrics.fit.reconstruction_error)))
            }
        },
        ("effective size", metrics.diagnostics.effective_size.map(|size| format!("{size:.1}"))),
        ("swap rates", (!rates.is_empty()).then(|| rates.join(" "))),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// What went wrong, if the model that a run keeps fits worse than the `untrained` one.
pub fn setback(untrained: &Metrics, kept: &Metrics) -> Option<&'static str> {
    let fell = |[before, after]: [Fit; 2]| {
        before
            .score()
            .zip(after.score())
            .is_some_and(|(before, after)| after < before - 0.05 * before.abs())
    };
    let both = [untrained, kept];
    if fell(both.map(|metrics| metrics.training.unwrap_or(metrics.fit))) {
        Some(
            "the training data worse than before training. Try a lower --lr, or another --estimator, such as pt",
        )
    } else if fell(both.map(|metrics| metrics.fit)) {
        Some("the test data worse than before training. Try --patience 10, or fewer --hidden units")
    } else {
        None
    }
}
