//! Trains CD-0 on MNIST for 30 epochs, and draws 100 samples.
//!
//!     cargo run --release --example train_and_sample

use rbm::{Config, Cpu, Dataset, Preset, Trainer};

fn main() -> rbm::Result<()> {
    let data = Dataset::load("mnist")?;
    let config = Config { epochs: 30, ..Preset::MnistCd0.config() };
    let model = Trainer::<Cpu>::new(config, data, &Default::default())?.fit()?;

    let (count, sweeps, seed) = (100, 32, 0);
    model.sample(count, sweeps, seed)?.save("checkpoints/example/samples.png", model.units())?;
    model.export("checkpoints/example/model.safetensors")?;
    println!("Wrote samples.png and model.safetensors to checkpoints/example");
    Ok(())
}
