use std::path::PathBuf;
use std::sync::Mutex;

use burn::prelude::Backend;
use rbm::{CellResult, Estimator, Plan, Reading, Shard, StudyPreset};
use serde::Serialize;

use super::progress::Clock;
use super::settings::{Settings, keys};
use super::{Outcome, print, tell};

/// Compare estimators and settings on small data, with repeats and exact evaluation
///
/// What is not set follows the protocol of Ji 2023: 30 repeats of 100,000 full-batch epochs, three
/// hidden units for each visible one, and SGD at the thesis's rates. Flags override the file, which
/// overrides the preset. Run the same command again to continue an interrupted study.
#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Study {
    /// Start from one of the thesis's experiments
    #[arg(long, value_name = "NAME", ignore_case = true)]
    preset: Option<StudyPreset>,
    /// A TOML file of settings, in which a list gives a cell for each value
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The study's folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Run only part I of N, counting from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// First take the finished cells from these folders, such as those of shards
    #[arg(long, value_name = "DIR", num_args = 1..)]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    reading: Reading,
}

#[derive(clap::Args, Serialize)]
#[command(next_help_heading = "Settings")]
struct Flags {
    /// A file or a built-in set, such as bs3 or ls4; give it once for each
    #[arg(long, value_name = "DATA")]
    data: Option<Vec<PathBuf>>,
    /// An estimator; give it once for each
    #[arg(long, value_name = "NAME", ignore_case = true, value_delimiter = ',')]
    estimator: Option<Vec<Estimator>>,
    /// Independent runs of each cell
    #[arg(long, value_name = "N")]
    repeats: Option<u32>,
    #[command(flatten)]
    #[serde(flatten)]
    settings: Settings,
}

impl Study {
    pub fn run<B: Backend>(self, seed: Option<u64>, device: &B::Device) -> Outcome {
        let file = self.config.map(rbm::read_settings).transpose()?.unwrap_or_default();
        let plan = self
            .preset
            .map(Plan::from)
            .unwrap_or_default()
            .with(file)
            .with(keys(&self.flags, seed)?)
            .with_reading(self.reading);
        let study = rbm::Study::new(&plan, &self.out)?;
        for cells in study.cells().chunk_by(|a, b| a.data_name == b.data_name) {
            tell(format_args!("Read {}", cells[0].loaded.summary));
        }
        for folder in &self.merge {
            tell(format_args!("Took {} cells from {}", study.merge(folder)?, folder.display()));
        }
        let cells = study.cells().len();
        tell(format_args!(
            "Studying {cells} cells on {}, in {}. Finished cells are kept, and not run again",
            B::name(device),
            self.out.display()
        ));
        let clock = Mutex::new(Clock::new());
        let results =
            study.run::<B>(self.shard.unwrap_or(Shard::WHOLE), device, |done, finished| {
                let mut clock = clock.lock().expect("no thread panics");
                let describe = |result: &CellResult| {
                    format!(
                        "  {} {}: KL {:.4}",
                        result.cell.data_name,
                        result.cell.label,
                        result.mean(|run| run.evaluation.kl)
                    )
                };
                if clock.is_due() || finished.is_some() {
                    tell(format_args!(
                        "{:3.0}%  {} left{}",
                        100.0 * done,
                        clock.left(done),
                        finished.map_or_default(describe)
                    ));
                }
            })?;
        print(rbm::Study::summary(&results))?;
        tell(format_args!(
            "{} of {cells} cells are in {} and {}",
            results.len(),
            self.out.join("results.csv").display(),
            self.out.join("report.html").display()
        ));
        Ok(())
    }
}
