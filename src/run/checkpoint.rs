//! The checkpoint file: a signature, a format version, a checksum, and one Burn record.

use std::io::{self, Write};
use std::path::Path;

use burn::prelude::Backend;
use burn::record::{
    FullPrecisionSettings, NamedMpkBytesRecorder, PrecisionSettings, Record, Recorder,
};
use rmpv::ValueRef;
use serde::{Deserialize, Serialize};

use super::{Job, Metrics};
use crate::data::Schema;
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
    #[serde(default)]
    pub schema: Schema,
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
        let mut bytes = file::read(path)?;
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
        let checkpoint =
            has_sound_tensors(&record).and_then(|()| Codec::new().load(record, device).ok());
        checkpoint
            .filter(|checkpoint: &Self| !checkpoint.notes.history.is_empty())
            .ok_or_else(|| damaged(path))
    }
}

/// The error for a record that has the right checksum but makes no sense.
pub fn damaged(path: &Path) -> Error {
    Error::format(path, "the checkpoint is damaged: its record is not that of a run")
}

/// Burn panics on a tensor whose bytes do not fit its shape, and keeps the optimizers' shapes private.
fn has_sound_tensors(mut record: &[u8]) -> Option<()> {
    let record = rmpv::decode::read_value_ref_with_max_depth(&mut record, 32).ok()?;
    shapes(&record)?;
    let trainer = field(field(&record, "item")?, "trainer")?;
    let (model, names) =
        (field(trainer, "model")?, ["weight", "visible_bias", "hidden_bias", "log_variance"]);
    let learned = names
        .iter()
        .filter_map(|name| shapes(field(model, name)?))
        .filter(|shapes| !shapes.is_empty());
    for (state, parameter) in field(trainer, "optimizer")?.as_array()?.iter().zip(learned) {
        shapes(state)?.iter().all(|shape| parameter.contains(shape)).then_some(())?;
    }
    Some(())
}

fn field<'a>(value: &'a ValueRef<'a>, name: &str) -> Option<&'a ValueRef<'a>> {
    let ValueRef::Map(entries) = value else { return None };
    entries.iter().find(|(key, _)| *key == ValueRef::from(name)).map(|(_, value)| value)
}

/// The shapes of the tensors within a value, if each has three axes and its float32 values.
fn shapes(value: &ValueRef) -> Option<Vec<Vec<u64>>> {
    let parts: Option<Vec<_>> = match (value, field(value, "bytes")) {
        (_, Some(ValueRef::Binary(bytes))) => {
            let shape: Vec<_> = field(value, "shape")?
                .as_array()?
                .iter()
                .map(ValueRef::as_u64)
                .collect::<Option<_>>()?;
            let size = shape.iter().try_fold(4, |size: u64, &side| size.checked_mul(side))?;
            let is_float = *field(value, "dtype")? == ValueRef::from("F32");
            return (is_float && shape.len() == 3 && size > 0 && size == bytes.len() as u64)
                .then(|| vec![shape]);
        }
        (ValueRef::Map(entries), None) => entries.iter().map(|(_, value)| shapes(value)).collect(),
        (ValueRef::Array(values), _) => values.iter().map(shapes).collect(),
        (ValueRef::Binary(_), _) | (_, Some(_)) => None,
        _ => Some(Vec::new()),
    };
    Some(parts?.concat())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::LazyLock;

    use proptest::collection::vec;
    use proptest::prelude::*;

    use crate::testing::{Tested, cases};
    use crate::{Config, Estimator, Job, Optimizer, Rbm, Run};

    static SOUND: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
        [(Estimator::Pt, Optimizer::Adam), (Estimator::Belief, Optimizer::Sgd)].map(
            |(estimator, optimizer)| {
                let config = Config {
                    estimator,
                    optimizer,
                    hidden: 1,
                    rungs: 2,
                    chains: Some(1),
                    epochs: 1,
                    ..Config::default()
                };
                let (job, folder) = (
                    Job { patience: Some(9), ..Job::new("bs2", config) },
                    tempfile::tempdir().unwrap(),
                );
                let mut run = Run::<Tested>::start(
                    &folder,
                    job.clone(),
                    job.load().unwrap(),
                    false,
                    &Default::default(),
                )
                .unwrap();
                run.train(|_| std::ops::ControlFlow::Continue(())).unwrap();
                fs::read(folder.path().join("checkpoint.rbm")).unwrap()
            },
        )
    });

    proptest! {
        #![proptest_config(cases(2000))]

        #[test]
        fn any_change_is_refused_and_none_that_fools_the_checksum_causes_a_panic(which in 0..2usize, changes in vec((any::<usize>(), prop_oneof![0..5u8, any::<u8>()]), 1..3)) {
            let (mut bytes, folder) = (SOUND[which].clone(), tempfile::tempdir().unwrap());
            let (path, device) = (folder.path().join("checkpoint.rbm"), Default::default());
            changes.iter().for_each(|&(place, byte)| bytes[place % SOUND[which].len()] = byte);
            fs::write(&path, &bytes).unwrap();
            prop_assert_eq!(Rbm::<Tested>::load(&path, &device).is_ok(), bytes == SOUND[which]);

            let checksum = crc32fast::hash(&bytes[16..]);
            bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
            fs::write(&path, &bytes).unwrap();
            if let Ok(model) = Rbm::<Tested>::load(&path, &device) {
                prop_assert_eq!(model.sample(2, 2, 0).unwrap().columns(), model.visible());
                if let Ok(mut run) = Run::<Tested>::resume(&folder, |job| job.amend(&toml::toml! { epochs = 2 }), &device) {
                    let _ = run.train(|_| std::ops::ControlFlow::Break(()));
                }
            }
        }
    }
}
