//! Stacks two RBMs into a deep belief network on MNIST, and samples from it.
//!
//!     cargo run --release --example deep_belief

use rbm::{Config, Cpu, Dataset, Rbm, Trainer};

fn fit(data: Dataset) -> rbm::Result<Rbm<Cpu>> {
    let config = Config { hidden: 300, epochs: 10, ..Config::for_data(&data) };
    Trainer::new(config, data, &Default::default())?.fit()
}

fn main() -> rbm::Result<()> {
    let images = Dataset::load("mnist")?;
    let lower = fit(images.clone())?;
    let upper = fit(lower.transform(&images)?)?;

    // The upper model draws the lower one's hidden layer, which then draws an image.
    let (count, seed) = (100, 0);
    let features = upper.sample(count, upper.default_sweeps(), seed)?;
    lower.visible_given(&features, seed)?.save("checkpoints/example/deep.png", lower.units())?;
    println!("Wrote deep.png to checkpoints/example");
    Ok(())
}
