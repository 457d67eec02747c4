//! Finished cells on disk, a file to each, named by everything that decides its results.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Cell, CellResult, Outcome};
use crate::error::{Error, Result};
use crate::file::{self, Lock};
use crate::train::Config;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Saved {
    version: u32,
    identity: Identity,
    repeats: Vec<Outcome>,
}

#[derive(Serialize, Deserialize, PartialEq)]
struct Identity {
    data: [u64; 3],
    repeats: usize,
    cosine: bool,
    config: Config,
}

impl Identity {
    fn of(cell: &Cell) -> Self {
        Self {
            data: cell.data().fingerprint(),
            repeats: cell.repeats,
            cosine: cell.cosine,
            config: cell.config.clone(),
        }
    }
}

pub struct Store {
    folder: PathBuf,
}

impl Store {
    pub fn new(study: &Path) -> Self {
        Self { folder: study.join("cells") }
    }

    fn path(&self, identity: &Identity) -> PathBuf {
        let text = toml::to_string(identity).expect("checked settings are plain values");
        // Two checksums of 32 bits, since thousands of cells could share one.
        let backwards = Vec::from_iter(text.bytes().rev());
        self.folder.join(format!(
            "{:08x}{:08x}.toml",
            crc32fast::hash(text.as_bytes()),
            crc32fast::hash(&backwards)
        ))
    }

    /// Waits until no other process is writing this study's tables, and keeps them out in turn.
    pub fn lock(&self) -> Result<Lock> {
        Lock::wait_for(&self.folder)
    }

    pub fn save(&self, result: &CellResult) -> Result<()> {
        let saved = Saved {
            version: VERSION,
            identity: Identity::of(&result.cell),
            repeats: result.repeats.clone(),
        };
        file::replace(&self.path(&saved.identity), |out| {
            out.write_all(toml::to_string(&saved).map_err(io::Error::other)?.as_bytes())
        })
    }

    pub fn load(&self, cell: &Cell) -> Result<Option<CellResult>> {
        let identity = Identity::of(cell);
        let path = self.path(&identity);
        if let Ok(false) = path.try_exists() {
            return Ok(None);
        }
        let saved =
            toml::from_str::<Saved>(&fs::read_to_string(&path).map_err(Error::read(&path))?).ok();
        let is_whole = |outcome: &Outcome| {
            let mut curves = outcome.cosines.iter().chain([&outcome.kl]);
            outcome.evaluation.log_probabilities.len() == cell.data().rows()
                && curves.all(|curve| curve.len() == cell.epochs().len())
        };
        match saved.filter(|saved| saved.version == VERSION && saved.identity == identity) {
            Some(Saved { repeats, .. })
                if repeats.len() == cell.repeats && repeats.iter().all(is_whole) =>
            {
                Ok(Some(CellResult { cell: cell.clone(), repeats }))
            }
            _ => Err(Error::format(
                &path,
                "the cell is damaged, or from a newer rbm; delete it to run it again",
            )),
        }
    }

    /// Those of the cells that are finished.
    pub fn load_all(&self, cells: &[Cell]) -> Result<Vec<CellResult>> {
        cells.iter().filter_map(|cell| self.load(cell).transpose()).collect()
    }
}
