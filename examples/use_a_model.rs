//! Evaluates the pretrained MNIST model, finds an outlier, fills in hidden pixels and clamps a stroke.
//!
//!     cargo run --release --example use_a_model

use rbm::{Annealing, Cpu, Imputation, Rbm, Reading, Resemblance, Sampling};

fn main() -> rbm::Result<()> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/checkpoints/pretrained-best");
    let model = Rbm::<Cpu>::load(folder, &Default::default())?;
    let test = model.read("mnist-test", &Reading::default())?.data;

    let found = model.anneal(&test, &Annealing::default())?;
    match found.log_likelihood() {
        Some(nats) => println!("Log-likelihood: {nats:.1} nats per image"),
        None => println!("The likelihood is unreliable; log Z is within {:.1?}", found.bounds()),
    }

    let energies = model.score_rows(&test, 0)?.free_energy;
    let oddest = (0..test.rows()).max_by(|&a, &b| energies[a].total_cmp(&energies[b]));
    println!("The least probable image is number {}", oddest.unwrap_or(0));

    let samples = model.sample(1000, model.default_sweeps(), 0)?;
    println!("{:.3?}", Resemblance::new(&test, &samples)?);

    let is_lower_half = Vec::from_iter((0..100 * 784).map(|cell| cell % 784 >= 392));
    let halves = test.thinned(100).with_missing(&is_lower_half)?;
    let filled = model.impute(&halves, &Imputation::default())?;
    filled.save("checkpoints/example/filled.png", model.units())?;

    let top_bar = Vec::from_iter((8..20).map(|column| (8 * 28 + column, 1.0)));
    let clamped = model.sample_with(&Sampling { clamp: top_bar, ..Sampling::default() })?;
    clamped.save("checkpoints/example/clamped.png", model.units())?;
    println!("Wrote filled.png and clamped.png to checkpoints/example");
    Ok(())
}
