//! Models as safetensors files, the form that NumPy, PyTorch and scikit-learn users exchange.

use std::io::{self, Write};
use std::path::Path;

use burn::prelude::{Backend, Tensor};
use clap::ValueEnum;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use super::{Parameters, Rbm};
use crate::backend::upload;
use crate::error::{Error, Result};
use crate::unit::Units;
use crate::{file, settings};

impl<B: Backend> Rbm<B> {
    /// Writes the model as a `.safetensors` file, with the offsets folded into the biases.
    ///
    /// # Errors
    ///
    /// If the path has another extension, or cannot be written.
    pub fn export(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if file::extension(path) != "safetensors" {
            return Err(Error::format(
                path,
                "the name of an exported model must end in .safetensors",
            ));
        }
        let mut floats = self.parameters().folded().tensors();
        floats.retain(|(name, ..)| !name.ends_with("_offset"));
        let views = floats.iter().map(|(name, shape, values)| {
            let view = TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values));
            (*name, view.expect("a value for each place"))
        });
        file::replace(path, |out| {
            let schema = serde_json::to_string(self.schema())?;
            let metadata =
                [("units".into(), settings::name(self.units())), ("schema".into(), schema)];
            let sweeps = self.sweeps.map(|sweeps| ("sweeps".into(), sweeps.to_string()));
            let langevin = self.langevin.map(|time| ("langevin".into(), time.to_string()));
            let mut bytes = safetensors::serialize(
                views,
                Some(metadata.into_iter().chain(sweeps).chain(langevin).collect()),
            )
            .map_err(io::Error::other)?;
            // The library writes metadata in a random order. Sorted, equal models give equal files.
            let mut header =
                serde_json::Deserializer::from_slice(&bytes[8..]).into_iter::<serde_json::Value>();
            let mut header = header.next().expect("there is a header")?;
            header.sort_all_objects();
            serde_json::to_writer(&mut bytes[8..], &header)?;
            out.write_all(&bytes)
        })
    }

    pub(crate) fn import(path: &Path, device: &B::Device) -> Result<Self> {
        let bytes = file::read(path)?;
        let parameters = parse(&bytes, device).map_err(|problem| Error::format(path, problem))?;
        Self::new(parameters).map_err(|problem| Error::format(path, problem))
    }
}

fn parse<B: Backend>(bytes: &[u8], device: &B::Device) -> Result<Parameters<B>, String> {
    let damaged = |error| format!("not a whole safetensors file ({error})");
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let entry = |name: &str| header.metadata().as_ref()?.get(name);
    let units = match entry("units") {
        Some(name) => Units::from_str(name, true).map_err(|_| {
            format!("units are {name:?}, not binary, spin, categorical or gaussian")
        })?,
        None => Units::Binary,
    };
    let schema = entry("schema").map(|text| serde_json::from_str(text)).transpose();
    let schema = schema.map_err(|error| format!("the schema entry is not understood ({error})"))?;
    let missing = |name: &str| {
        let mut names = file.names();
        names.sort_unstable();
        format!("there is no tensor called {name}, only {names:?}")
    };
    let weight = tensor(&file, "weight", device)?.ok_or_else(|| missing("weight"))?;
    let bias = |name| tensor(&file, name, device)?.ok_or_else(|| missing(name));
    Ok(Parameters {
        visible_bias: bias("visible_bias")?,
        hidden_bias: Some(bias("hidden_bias")?),
        variance: tensor(&file, "variance", device)?,
        data_mean: tensor(&file, "data_mean", device)?,
        covariance_root: tensor(&file, "covariance_root", device)?,
        chains: tensor(&file, "chains", device)?,
        sweeps: entry("sweeps")
            .map(|text| {
                text.parse().map_err(|_| format!("sweeps are {text:?}, not a whole number"))
            })
            .transpose()?,
        langevin: entry("langevin")
            .map(|text| text.parse().map_err(|_| format!("langevin is {text:?}, not a number")))
            .transpose()?,
        schema: schema.unwrap_or_default(),
        ..Parameters::new(units, weight)
    })
}

fn tensor<B: Backend, const D: usize>(
    file: &SafeTensors,
    name: &str,
    device: &B::Device,
) -> Result<Option<Tensor<B, D>>, String> {
    Ok(values::<D>(file, name)?.map(|(values, shape)| {
        let size = values.len();
        upload(values, [1, 1, size], device).reshape(shape)
    }))
}

/// An entry's values as floats, with its shape.
type Entry<const D: usize> = (Vec<f32>, [usize; D]);

fn values<const D: usize>(file: &SafeTensors, name: &str) -> Result<Option<Entry<D>>, String> {
    let Ok(view) = file.tensor(name) else { return Ok(None) };
    let shape = <[usize; D]>::try_from(view.shape()).ok().filter(|shape| !shape.contains(&0));
    let shape = shape.ok_or_else(|| {
        format!("{name} has shape {:?}, but must have {D} axes, none empty", view.shape())
    })?;
    let data = view.data();
    let values = match view.dtype() {
        Dtype::F32 => bytemuck::pod_collect_to_vec(data),
        Dtype::F64 => {
            bytemuck::pod_collect_to_vec(data).into_iter().map(|value: f64| value as f32).collect()
        }
        Dtype::I64 => {
            bytemuck::pod_collect_to_vec(data).into_iter().map(|value: i64| value as f32).collect()
        }
        Dtype::I32 => {
            bytemuck::pod_collect_to_vec(data).into_iter().map(|value: i32| value as f32).collect()
        }
        other => return Err(format!("{name} is stored as {other}; save it as float32")),
    };
    Ok(Some((values, shape)))
}
