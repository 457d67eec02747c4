//! A model as plain tensors, to make one from or to take one apart.

use burn::prelude::{Backend, Tensor};

use crate::backend::download;
use crate::data::Schema;
use crate::error::{Error, Result, check_layers};
use crate::unit::{Units, Visible};

/// Everything that makes an [`Rbm`](super::Rbm), as plain tensors.
///
/// A categorical column has a visible unit for each of its [states](Schema::states). A Gaussian
/// model's tensors are those of the [standardised](Schema::scale) data.
#[derive(Clone, Debug)]
pub struct Parameters<B: Backend> {
    /// The values that the units take.
    pub units: Units,
    /// W, `[visible, hidden]`.
    pub weight: Tensor<B, 2>,
    /// a, `[visible]`.
    pub visible_bias: Tensor<B, 1>,
    /// b, `[hidden]`. A model without it learns none.
    pub hidden_bias: Option<Tensor<B, 1>>,
    /// σ², `[visible]`, which Gaussian units need.
    pub variance: Option<Tensor<B, 1>>,
    /// μ, `[visible]`. It is zero for Gaussian units.
    pub visible_offset: Tensor<B, 1>,
    /// λ, `[hidden]`.
    pub hidden_offset: Tensor<B, 1>,
    /// The training data's mean, `[visible]`, around which sampling starts.
    pub data_mean: Option<Tensor<B, 1>>,
    /// R, `[rank, visible]`, where RᵀR is the data's covariance. With the mean, it allows belief generation.
    pub covariance_root: Option<Tensor<B, 2>>,
    /// States, `[chains, visible]`, at which training's persistent chains stopped.
    pub chains: Option<Tensor<B, 2>>,
    /// The sweeps that samples take by default, for a model that learned from short chains alone.
    pub sweeps: Option<usize>,
    /// The [Langevin time](crate::Sampling::langevin) of those sweeps.
    pub langevin: Option<f64>,
    /// The training data's column names, coding and image shape.
    pub schema: Schema,
}

impl<B: Backend> Parameters<B> {
    /// These weights with zero biases and offsets, and any variances one.
    pub fn new(units: Units, weight: Tensor<B, 2>) -> Self {
        let [visible, hidden] = weight.dims().map(|size| Tensor::zeros([size], &weight.device()));
        Self {
            units,
            weight,
            visible_bias: visible.clone(),
            hidden_bias: Some(hidden.clone()),
            variance: (units == Units::Gaussian).then(|| visible.ones_like()),
            visible_offset: visible,
            hidden_offset: hidden,
            data_mean: None,
            covariance_root: None,
            chains: None,
            sweeps: None,
            langevin: None,
            schema: Schema::default(),
        }
    }

    /// The same distribution with the offsets folded into the biases, as other tools expect it.
    /// Free energies change by a constant.
    ///
    /// # Panics
    ///
    /// If the tensors' shapes do not fit each other. Those of a model always fit.
    pub fn folded(self) -> Self {
        let through = |offset: &Tensor<B, 1>, weight: Tensor<B, 2>| {
            (offset.clone().unsqueeze_dim::<2>(1) * weight).sum_dim(0).squeeze_dim(0)
        };
        let hidden_bias = self.hidden_bias.unwrap_or_else(|| self.hidden_offset.zeros_like());
        Self {
            visible_bias: self.visible_bias
                - through(&self.hidden_offset, self.weight.clone().transpose()),
            hidden_bias: Some(hidden_bias - through(&self.visible_offset, self.weight.clone())),
            visible_offset: self.visible_offset.zeros_like(),
            hidden_offset: self.hidden_offset.zeros_like(),
            ..self
        }
    }

    /// Each tensor that is present, with its name, shape and values.
    pub(super) fn tensors(&self) -> Vec<(&'static str, Vec<usize>, Vec<f32>)> {
        fn entry<B: Backend, const D: usize>(
            name: &'static str,
            tensor: Option<&Tensor<B, D>>,
        ) -> Option<(&'static str, Vec<usize>, Vec<f32>)> {
            tensor.map(|tensor| (name, tensor.dims().to_vec(), download(tensor.clone())))
        }
        let entries = [
            entry("weight", Some(&self.weight)),
            entry("visible_bias", Some(&self.visible_bias)),
            entry("hidden_bias", self.hidden_bias.as_ref()),
            entry("variance", self.variance.as_ref()),
            entry("visible_offset", Some(&self.visible_offset)),
            entry("hidden_offset", Some(&self.hidden_offset)),
            entry("data_mean", self.data_mean.as_ref()),
            entry("covariance_root", self.covariance_root.as_ref()),
            entry("chains", self.chains.as_ref()),
        ];
        entries.into_iter().flatten().collect()
    }

    /// The visible layer, if the parts make a model.
    pub(super) fn check(&self) -> Result<Visible> {
        let [visible, hidden] = self.weight.dims();
        check_layers(visible, hidden)?;
        let layer = self.schema.visible(self.units, visible)?;
        let refuse = |problem: String| Err(Error::Shape(problem));
        for (name, shape, values) in self.tensors() {
            let width =
                if name == "weight" || name.starts_with("hidden") { hidden } else { visible };
            if values.is_empty() {
                return refuse(format!("{name} is empty"));
            } else if shape.last() != Some(&width) {
                return refuse(format!(
                    "{name} has shape {shape:?}, but weight is [visible, hidden] = [{visible}, {hidden}]"
                ));
            } else if !values.iter().all(|value| value.is_finite()) {
                return refuse(format!("{name} has values that are not finite"));
            } else if name == "chains" && !layer.takes(&values, visible) {
                return refuse("chains has values that the units do not take".into());
            } else if name == "variance"
                && !values.iter().all(|value| (1e-30..1e30).contains(value))
            {
                return refuse("variance has values that are not between 1e-30 and 1e30".into());
            } else if name == "visible_offset"
                && layer.scale().is_some()
                && values.iter().any(|&value| value != 0.0)
            {
                return refuse(
                    "Gaussian units have the schema's scale in place of a visible offset".into(),
                );
            }
        }
        if self.covariance_root.is_some() && self.data_mean.is_none() {
            return refuse("covariance_root needs data_mean beside it".into());
        } else if self.variance.is_some() != layer.scale().is_some() {
            return refuse("Gaussian units, and no others, need a variance".into());
        }
        Ok(layer)
    }
}
