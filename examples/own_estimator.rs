//! An estimator from outside the crate: persistent chains, of which one in twenty restarts at a row of
//! the batch in each update. The trainer's loss, optimizer and schedule stay as they are.
//!
//!     cargo run --release --example own_estimator

use rbm::{Config, Cpu, Dataset, Rbm, Trainer};

const RESTART: usize = 20;

#[derive(Default)]
struct Restarting {
    chains: Vec<Vec<bool>>,
    updates: usize,
}

impl Restarting {
    fn negative_phase(&mut self, model: &Rbm<Cpu>, batch: &Dataset) -> rbm::Result<Dataset> {
        let rows = |data: &Dataset| Vec::from_iter(data.iter().map(Vec::from_iter));
        let fresh = rows(batch);
        self.chains.resize(10 * RESTART, fresh[0].clone());
        for chain in (self.updates % RESTART..self.chains.len()).step_by(RESTART) {
            self.chains[chain].clone_from(&fresh[chain % fresh.len()]);
        }
        self.updates += 1;

        let starts = Dataset::new(&self.chains.concat(), batch.columns())?;
        let moved = model.gibbs(&starts, 5, self.updates as u64)?;
        self.chains = rows(&moved);
        Ok(moved)
    }
}

fn main() -> rbm::Result<()> {
    let data = Dataset::load("bs3")?;
    let mut trainer =
        Trainer::<Cpu>::new(Config::for_data(&data), data.clone(), &Default::default())?;
    let mut estimator = Restarting::default();
    println!("KL before: {:.3}", trainer.model().evaluate(&data)?.kl);
    while !trainer.is_finished() {
        trainer.update_with(|model, batch| estimator.negative_phase(model, batch))?;
    }
    println!("KL after: {:.3}", trainer.model().evaluate(&data)?.kl);
    Ok(())
}
