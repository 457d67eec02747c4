//! Models as safetensors files, the form that NumPy, PyTorch and scikit-learn users exchange.

use std::collections::HashMap;
use std::fs;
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
        let image_shape = self.image_shape().map(|shape| shape.map(|side| side as i64));

        let metadata = HashMap::from([("units".into(), settings::name(self.units()))]);

        let floats = floats.iter().map(|(name, shape, values)| {
            (*name, Dtype::F32, shape.clone(), bytemuck::cast_slice(values))
        });
        let integers = image_shape
            .iter()
            .map(|shape| ("image_shape", Dtype::I64, vec![2], bytemuck::cast_slice(shape)));
        let views = floats.chain(integers).map(|(name, dtype, shape, bytes)| {
            (name, TensorView::new(dtype, shape, bytes).expect("a value for each place"))
        });
        file::replace(path, |out| {
            out.write_all(&safetensors::serialize(views, Some(metadata)).map_err(io::Error::other)?)
        })
    }

    pub(crate) fn import(path: &Path, device: &B::Device) -> Result<Self> {
        let bytes = fs::read(path).map_err(Error::read(path))?;
        let parameters = parse(&bytes, device).map_err(|problem| Error::format(path, problem))?;
        Self::new(parameters).map_err(|problem| Error::format(path, problem))
    }
}

fn parse<B: Backend>(bytes: &[u8], device: &B::Device) -> Result<Parameters<B>, String> {
    let damaged = |error| format!("not a whole safetensors file ({error})");
    let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
    let file = SafeTensors::deserialize(bytes).map_err(damaged)?;
    let units = match header.metadata().as_ref().and_then(|entries| entries.get("units")) {
        Some(name) => Units::from_str(name, true)
            .map_err(|_| format!("units are {name:?}, not binary or spin"))?,
        None => Units::Binary,
    };
    let image_shape = match values::<1>(&file, "image_shape")? {
        Some((sides, [2])) => Some([sides[0] as usize, sides[1] as usize]),
        Some(_) => return Err("image_shape must hold a height and a width".into()),
        None => None,
    };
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
        data_mean: tensor(&file, "data_mean", device)?,
        covariance_root: tensor(&file, "covariance_root", device)?,
        image_shape,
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
