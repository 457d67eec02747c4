use std::path::PathBuf;

use burn::prelude::Backend;
use rbm::{
    Annealed, Annealing, Change, Dataset, Estimate, Evaluation, Format, JobData, Match, Rbm,
    Reading, Resemblance, Saved, Units,
};
use serde_json::{Map, Value, json};

use super::{NO_DATA, Outcome, announced, load_sparing, print, print_table, tell};

/// Measure how well a model fits some data
#[derive(clap::Args)]
pub struct Eval {
    /// A run's folder or a .safetensors file
    model: PathBuf,
    /// A file or a built-in set [default: the data of the run's metrics]
    #[arg(long, value_name = "DATA")]
    data: Option<PathBuf>,
    /// How the partition function is found [default: exact where that is feasible, otherwise ais]
    #[arg(long, value_name = "NAME", ignore_case = true)]
    method: Option<Method>,
    /// Annealing's temperatures in each direction [default: 100,000, down to 10,000 for large models]
    #[arg(long, value_name = "K")]
    steps: Option<usize>,
    /// Annealing's chains in each direction
    #[arg(long, value_name = "N", default_value_t = Annealing::default().chains)]
    chains: usize,
    /// Samples to compare with the data, or 0 for none
    #[arg(long, value_name = "N", default_value_t = 1000)]
    samples: usize,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write each row's scores to this .csv file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Method {
    /// Enumerate the smaller layer
    Exact,
    /// Annealed importance sampling, forward and in reverse
    Ais,
}

/// The results, both for people and for programs.
#[derive(Default)]
struct Findings {
    lines: Vec<(&'static str, String)>,
    keys: Map<String, Value>,
}

impl Eval {
    pub fn run<B: Backend>(self, seed: u64, device: &B::Device) -> Outcome {
        let inputs = (self.data.as_deref(), &self.reading);
        let saved = load_sparing::<B>(&self.model, self.out.as_deref(), inputs, device)?;
        let model = &saved.model;
        let method = match (self.method, model.check_enumerable()) {
            (Some(Method::Exact), Err(refusal)) => {
                return Err(format!("{refusal}; use --method ais").into());
            }
            (Some(Method::Ais), _) | (None, Err(_)) => Method::Ais,
            (_, Ok(())) => Method::Exact,
        };
        if self.out.as_ref().is_some_and(|out| Format::of(out).ok() != Some(Format::Csv)) {
            return Err("the name given to --out must end in .csv".into());
        }
        let (all, training) = self.read(&saved)?;
        let data = all
            .complete()
            .ok_or("every row has missing cells, and only complete rows can be scored")?;
        if data.rows() < all.rows() {
            tell(format_args!("Scoring the {} rows that are complete", data.rows()));
        }

        let mut findings = Findings::default();
        findings.add_keys(json!({ "method": rbm::name(method), "rows": data.rows() }));
        let log_z =
            match method {
                Method::Exact => findings.add_exact(&model.evaluate(&data)?),
                Method::Ais => {
                    tell("Annealing, forward and in reverse");
                    findings.add_annealed(&model.anneal(
                        &data,
                        &Annealing { chains: self.chains, steps: self.steps, seed },
                    )?)
                }
            };
        let scores = model.score_rows(&data, seed)?;
        let pseudo_likelihood = scores.pseudo_likelihood.as_ref().map(|rows| data.mean_of(rows));
        findings.add_scores(pseudo_likelihood, Change::mean(&scores.change, &data));
        if self.samples > 0 {
            findings.add_resemblance(model, &data, training.as_ref(), self.samples, seed)?;
        }
        if let Some(path) = self.out {
            let logs = Vec::from_iter(
                scores.free_energy.iter().filter_map(|energy| Some(-energy - log_z?)),
            );
            let columns = [
                ("log_probability", logs.clone()),
                ("probability", logs.iter().map(|log| log.exp()).collect()),
                ("free_energy", scores.free_energy),
                ("pseudo_likelihood", scores.pseudo_likelihood.unwrap_or_default()),
                ("flipped", scores.change.iter().filter_map(|change| change.flipped).collect()),
                ("reconstruction_error", scores.change.iter().map(|change| change.error).collect()),
            ];
            all.save_scores(path, &columns)?;
        }
        if self.json { print(Value::Object(findings.keys)) } else { print_table(findings.lines) }
    }

    /// The data to score, and the training data if that is other data and is known.
    fn read<B: Backend>(&self, saved: &Saved<B>) -> Outcome<(Dataset, Option<Dataset>)> {
        if let Some(source) = &self.data {
            return Ok((announced(saved.model.read(source, &self.reading)?), None));
        } else if self.reading != Reading::default() {
            return Err(NO_DATA.into());
        }
        let JobData { training, test, .. } =
            saved.data().ok_or("an exported model does not name its data; give --data DATA")??;
        Ok(match test {
            Some(test) => (announced(test), Some(training.data)),
            None => (announced(training), None),
        })
    }
}

impl Findings {
    fn add_keys(&mut self, object: Value) {
        self.keys.extend(object.as_object().cloned().unwrap_or_default());
    }

    fn add(&mut self, name: &'static str, key: &str, value: Option<f64>, unit: &str) {
        let value = value.filter(|value| !value.is_nan());
        self.lines.extend(value.map(|value| (name, format!("{value:.4} {unit}"))));
        self.keys.insert(key.into(), json!(value));
    }

    fn add_exact(&mut self, exact: &Evaluation) -> Option<f64> {
        self.add(
            "log-likelihood",
            "log_likelihood",
            Some(exact.log_likelihood),
            "nats per row, exact",
        );
        self.add("log Z", "log_z", Some(exact.log_z), "nats");
        self.add(
            "KL divergence",
            "kl",
            Some(exact.kl),
            "nats, from the rows as they are, not their source",
        );
        self.add(
            "probability sum",
            "probability_sum",
            Some(exact.probability_sum),
            "over the distinct rows",
        );
        self.add(
            "entropy percentage",
            "entropy_percentage",
            exact.entropy_percentage,
            "where 1 is these rows and no others",
        );
        self.add_keys(json!({ "reliable": true }));
        Some(exact.log_z)
    }

    fn add_annealed(&mut self, found: &Annealed) -> Option<f64> {
        let likelihoods =
            |[low, high]: [f64; 2]| [high, low].map(|log_z| found.mean_log_weight - log_z);
        let between = |[low, high]: [f64; 2]| format!("from {low:.2} to {high:.2}");
        let (bounds, steps) = (found.bounds(), found.steps);
        if let Some(doubt) = found.doubt() {
            self.lines.push(("log-likelihood", format!("unreliable: {doubt}")));
        }
        self.add("log-likelihood", "log_likelihood", found.log_likelihood(), "nats per row");
        self.lines.push(("  bounds", format!("{} nats per row", between(likelihoods(bounds)))));
        for (name, key, Estimate { value, interval, .. }) in
            [("  by AIS", "ais", found.forward), ("  by reverse AIS", "reverse_ais", found.reverse)]
        {
            let log_likelihood = found.mean_log_weight - value;
            self.lines.push((
                name,
                format!("{log_likelihood:.2} ± {:.2} (95%), in {steps} steps", interval[1] - value),
            ));
            self.add_keys(json!({ key: {
                "log_z": value,
                "log_z_interval": interval,
                "log_likelihood": log_likelihood,
                "log_likelihood_interval": likelihoods(interval),
            }}));
        }
        self.lines.extend(found.doubt().map(|_| ("log Z", "unreliable".into())));
        self.add("log Z", "log_z", found.log_z(), "nats");
        self.lines.push(("  bounds", format!("{} nats", between(bounds))));
        self.add_keys(json!({
            "reliable": found.doubt().is_none(),
            "doubt": found.doubt().map(|doubt| format!("unreliable: {doubt}")),
            "log_likelihood_bounds": likelihoods(bounds),
            "log_z_bounds": bounds,
            "log_z_proven": found.proven,
            "effective_chains": found.effective_chains,
            "steps": steps,
        }));
        found.log_z()
    }

    fn add_scores(
        &mut self,
        pseudo_likelihood: Option<f64>,
        Change { flipped, error, .. }: Change,
    ) {
        self.add("pseudo-likelihood", "pseudo_likelihood", pseudo_likelihood, "nats per row");
        self.add("flipped", "flipped", flipped, "of the cells, by one sweep");
        self.add(
            "reconstruction error",
            "reconstruction_error",
            Some(error),
            if flipped.is_some() {
                "root mean square, of ±1 values"
            } else {
                "root mean square, in standard deviations"
            },
        );
    }

    fn add_resemblance<B: Backend>(
        &mut self,
        model: &Rbm<B>,
        data: &Dataset,
        training: Option<&Dataset>,
        count: usize,
        seed: u64,
    ) -> Outcome {
        let samples = model.sample(count, model.default_sweeps(), seed)?;
        let found = Resemblance::new(data, &samples)?;
        let values = if model.units() == Units::Gaussian { "standardised" } else { "0/1" };
        self.add(
            "energy coefficient",
            "energy_coefficient",
            Some(found.energy_coefficient),
            "where 0 is alike and 1 is apart",
        );
        for (name, key, fit) in [
            ("column means", "means", Some(found.means)),
            ("pair covariances", "pairs", found.pairs),
        ] {
            self.lines.extend(fit.map(|Match { correlation, error, .. }| {
                let correlation = correlation.map_or_default(|r| format!("Pearson r {r:.4}, "));
                (
                    name,
                    format!("{correlation}root mean square error {error:.4}, of {values} values"),
                )
            }));
            self.keys.insert(key.into(), json!(fit));
        }
        let scale = "where 0.5 is alike, and less means copying";
        self.add("adversarial accuracy", "adversarial_accuracy", found.adversarial_accuracy, scale);
        if let Some(training) = training {
            let accuracy = Resemblance::accuracy(training, &samples);
            self.add("  on training rows", "training_adversarial_accuracy", accuracy, scale);
        }
        Ok(())
    }
}
