//! The checkpoint file: a signature, a format version, a checksum, and one Burn record.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use burn::prelude::Backend;
use burn::record::{
    FullPrecisionSettings, NamedMpkBytesRecorder, PrecisionSettings, Record, Recorder,
};
use serde::{Deserialize, Serialize};

use super::{Job, Metrics};
use crate::error::{Error, Result};
use crate::file;
use crate::train::{StackRecord, TrainerRecord};

const SIGNATURE: &[u8; 8] = b"RBM-CKPT";
const VERSION: u32 = 1;

type Codec = NamedMpkBytesRecorder<FullPrecisionSettings>;

#[derive(Record)]
pub struct Checkpoint<B: Backend> {
    pub notes: Notes,
    pub trainer: TrainerRecord<B>,
    /// With early stopping, the model that is the run's result.
    pub best: Option<StackRecord<B>>,
}

/// All of a checkpoint that is not the trainer's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Notes {
    pub job: Job,
    /// The fingerprint of the training data.
    pub data: [u64; 3],
    pub test_data: [u64; 3],
    pub image_shape: Option<[usize; 2]>,
    pub history: Vec<Metrics>,
}

impl<B: Backend> Record<B> for Notes {
    type Item<S: PrecisionSettings> = Self;

    fn into_item<S: PrecisionSettings>(self) -> Self {
        self
    }

    fn from_item<S: PrecisionSettings>(item: Self, _: &B::Device) -> Self {
        item
    }
}

impl<B: Backend> Checkpoint<B> {
    pub fn write(self, path: &Path) -> Result<()> {
        file::replace(path, |out| {
            let record = Codec::new().record(self, ()).map_err(io::Error::other)?;
            let parts = [
                SIGNATURE,
                &VERSION.to_le_bytes()[..],
                &crc32fast::hash(&record).to_le_bytes(),
                &record,
            ];
            parts.iter().try_for_each(|part| out.write_all(part))
        })
    }

    pub fn read(path: &Path, device: &B::Device) -> Result<Self> {
        let mut bytes = fs::read(path).map_err(Error::read(path))?;
        let refuse = |problem: &str| Err(Error::format(path, problem));
        if bytes.iter().zip(SIGNATURE).any(|(found, expected)| found != expected) {
            return refuse("not a checkpoint, a run's folder or a .safetensors file");
        }
        let word = |index: usize| bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes);
        let (version, checksum) = (word(2), word(3));
        let record = bytes.split_off(bytes.len().min(16));
        if let Some(version) = version.filter(|&version| version > VERSION) {
            return refuse(&format!(
                "the checkpoint has format version {version}, and this rbm reads up to {VERSION}; upgrade rbm"
            ));
        }
        if version != Some(VERSION) || checksum != Some(crc32fast::hash(&record)) {
            return refuse("the checkpoint is truncated or damaged");
        }
        Codec::new()
            .load(record, device)
            .or_else(|_| refuse("the checkpoint's record is not that of a run"))
    }
}
