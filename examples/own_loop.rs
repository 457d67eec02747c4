//! Uses the model as an ordinary Burn module: CD-1 in a loop of your own, with Burn's AdamW.
//!
//!     cargo run --release --example own_loop

use rbm::burn::optim::{AdamWConfig, GradientsParams, Optimizer};
use rbm::burn::tensor::{Distribution, Tensor};
use rbm::{Autodiff, Change, Cpu, Dataset, Parameters, Rbm, Units};

fn main() -> rbm::Result<()> {
    let (data, device) = (Dataset::load("mnist")?.thinned(1000), Default::default());
    let weight = Tensor::random([784, 64], Distribution::Normal(0.0, 0.01), &device);
    let mut model = Rbm::<Autodiff<Cpu>>::new(Parameters::new(Units::Binary, weight))?;
    let mut optimizer = AdamWConfig::new().init();

    for update in 0..=200 {
        let samples = model.gibbs(&data, 1, update)?;
        if update % 50 == 0 {
            println!("update {update:3}: error {:.3}", Change::new(&data, &samples)?.error);
        }
        let [data, samples] = [&data, &samples].map(|rows| rows.to_tensor(model.units(), &device));
        let gradients = GradientsParams::from_grads(model.loss(data, samples)?.backward(), &model);
        model = optimizer.step(0.01, model, gradients);
    }
    Ok(())
}
