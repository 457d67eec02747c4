//! One model, seen as matrices.

use std::borrow::Cow;
use std::path::Path;

use burn::module::{Module, Param};
use burn::prelude::{Backend, Tensor};

use super::stack::{Stack, fixed, learned};
use super::{Parameters, Phase};
use crate::backend::{Gaussian, Link, States, ops, upload};
use crate::data::{Dataset, Loaded, Reading, Schema, Template};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::spans;
use crate::memory;
use crate::unit::{Scale, Units};

/// A Restricted Boltzmann Machine, with energy
///
/// E(v, h) = −aᵀ(v − μ) − bᵀ(h − λ) − (v − μ)ᵀ W (h − λ).
///
/// For Gaussian units the terms in v are ½ |(v − a) / σ|² − (v / σ²)ᵀ W (h − λ), of the standardised data.
///
/// It is a Burn module on any backend. On an autodiff backend, [`loss`](Self::loss) gives the
/// gradients of W, a, b and ln σ² to any of Burn's optimizers.
///
/// States are `[rows, units]`, as [`Dataset::to_tensor`] gives them. Methods that take them return
/// [`Error::Shape`] if there are no rows or the width is wrong.
#[derive(Module, Debug)]
pub struct Rbm<B: Backend> {
    /// A stack of one.
    pub(crate) stack: Stack<B>,
    pub(crate) data_mean: Option<Param<Tensor<B, 3>>>,
    pub(crate) covariance_root: Option<Param<Tensor<B, 3>>>,
    pub(crate) chains: Option<Param<Tensor<B, 3>>>,
    #[module(skip)]
    pub(crate) sweeps: Option<usize>,
    #[module(skip)]
    pub(crate) langevin: Option<f64>,
    #[module(skip)]
    pub(crate) schema: Schema,
}

impl<B: Backend> Rbm<B> {
    /// # Errors
    ///
    /// [`Error::Shape`] if the tensors do not fit each other, or are not finite.
    pub fn new(parameters: Parameters<B>) -> Result<Self> {
        let layer = parameters.check()?;
        let mean_variance = parameters.variance.clone().map(Tensor::mean);
        let hidden_bias =
            parameters.hidden_bias.map(|bias| mean_variance.into_iter().fold(bias, Tensor::mul));
        let stack = Stack {
            weight: learned(leaf(parameters.weight)),
            visible_bias: learned(leaf(parameters.visible_bias)),
            hidden_bias: hidden_bias.map(leaf).map(learned),
            log_variance: parameters.variance.map(Tensor::log).map(leaf).map(learned),
            visible_offset: fixed(leaf(parameters.visible_offset)),
            hidden_offset: fixed(leaf(parameters.hidden_offset)),
            visible: layer,
        };
        Ok(Self {
            stack,
            data_mean: parameters.data_mean.map(leaf).map(fixed),
            covariance_root: parameters.covariance_root.map(leaf).map(fixed),
            chains: parameters.chains.map(leaf).map(fixed),
            sweeps: parameters.sweeps,
            langevin: parameters.langevin,
            schema: parameters.schema,
        })
    }

    /// The model's tensors.
    pub fn parameters(&self) -> Parameters<B> {
        let vector = |param: &Param<Tensor<B, 3>>| param.val().flatten(0, 2);
        Parameters {
            units: self.units(),
            weight: self.stack.weight.val().squeeze_dim(0),
            visible_bias: vector(&self.stack.visible_bias),
            hidden_bias: self
                .stack
                .hidden_bias
                .as_ref()
                .map(|_| self.stack.upward().target.bias.flatten(0, 2)),
            variance: self.stack.log_variance.as_ref().map(|logs| vector(logs).exp()),
            visible_offset: vector(&self.stack.visible_offset),
            hidden_offset: vector(&self.stack.hidden_offset),
            data_mean: self.data_mean.as_ref().map(vector),
            covariance_root: self.covariance_root.as_ref().map(|root| root.val().squeeze_dim(0)),
            chains: self.chains.as_ref().map(|chains| chains.val().squeeze_dim(0)),
            sweeps: self.sweeps,
            langevin: self.langevin,
            schema: self.schema.clone(),
        }
    }

    pub(crate) fn folded(&self) -> Result<Self> {
        Self::new(Parameters { covariance_root: None, chains: None, ..self.parameters() }.folded())
    }

    /// The values that the units take.
    pub fn units(&self) -> Units {
        self.stack.visible.units()
    }

    /// The number of visible units.
    pub fn visible(&self) -> usize {
        self.stack.dims()[1]
    }

    /// The number of columns in its data. Only categorical columns have several units.
    pub fn columns(&self) -> usize {
        self.schema.columns(self.visible())
    }

    /// The number of hidden units.
    pub fn hidden(&self) -> usize {
        self.stack.dims()[2]
    }

    /// The height and width, if rows are images.
    pub fn image_shape(&self) -> Option<[usize; 2]> {
        self.schema.image_shape
    }

    /// The training data's column names, coding and image shape.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Reads data for this model. If both have column names, columns are matched by those.
    ///
    /// # Errors
    ///
    /// As for [`Reading::read`], and if the data lacks one of the model's columns.
    pub fn read(&self, source: impl AsRef<Path>, reading: &Reading) -> Result<Loaded> {
        reading.read_like(source.as_ref(), self.template())
    }

    pub(crate) fn template(&self) -> Template<'_> {
        Template {
            columns: self.columns(),
            units: self.units(),
            schema: &self.schema,
            owner: "the model",
        }
    }

    /// The probability that each hidden unit is on, given each row, as data for another model. It is
    /// [saved](Dataset::save) as the units' means.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] if the data does not fit the model or has missing cells.
    pub fn transform(&self, data: &Dataset) -> Result<Dataset> {
        let data = &*self.matched(data)?;
        data.check_complete("activations need")?;
        let (upward, hidden) = (self.stack.upward(), self.hidden());
        let mut probabilities = Vec::new();
        check_size("the activations", &[data.rows(), hidden], DATA_LIMIT)?;
        memory::reserve("the activations", &mut probabilities, data.rows() * hidden)?;
        for rows in spans(data.rows(), self.block()) {
            let means = ops().download(
                ops().means(&upward, &data.means(rows, &self.stack.visible, &self.device())),
            );
            probabilities.extend(means.iter().map(|&mean| self.units().probability(mean)));
        }
        let activations = Dataset {
            labels: data.labels.clone(),
            weights: data.weights.clone(),
            ..Dataset::from_probabilities(probabilities, hidden)?
        };
        if data.schema.names.is_none() && data.labels.is_none() {
            return Ok(activations);
        }
        activations.with_names((1..=hidden).map(|unit| format!("h{unit}")))
    }

    /// Rows that are worked on together, which bounds memory however many there are.
    pub(crate) fn block(&self) -> usize {
        ((1 << 23) / self.visible().max(self.hidden())).clamp(128, 1024)
    }

    /// The device that holds the tensors.
    pub fn device(&self) -> B::Device {
        self.stack.device()
    }

    /// F(v) = −ln Σₕ exp(−E(v, h)) for each row.
    pub fn free_energy(&self, visible: Tensor<B, 2>) -> Result<Tensor<B, 1>> {
        let link = self.stack.upward();
        let energies = ops().free_energy(&link, &[self.states(&link, visible)?]);
        Ok(self.stack.energy_constant().into_iter().fold(energies, Tensor::add).flatten(0, 2))
    }

    /// The mean free energy of `data` less that of `samples`. Its gradient is that of the negative
    /// log-likelihood when the samples come from the model.
    pub fn loss(&self, data: Tensor<B, 2>, samples: Tensor<B, 2>) -> Result<Tensor<B, 1>> {
        let link = self.stack.upward();
        let phase = |states: Tensor<B, 2>| {
            self.states(&link, states.detach().set_require_grad(false)).map(Phase::uniform)
        };
        Ok(super::loss(&link, phase(data)?, phase(samples)?).flatten(0, 2))
    }

    /// The mean of each hidden unit, given the visible ones.
    pub fn hidden_means(&self, visible: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        let link = self.stack.upward();
        Ok(ops().means(&link, &self.states(&link, visible)?).squeeze_dim(0))
    }

    /// The mean of each visible unit, given the hidden ones.
    pub fn visible_means(&self, hidden: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        let link = self.stack.upward().reversed();
        let means = ops().means(&link, &States::Values(stacked(&link, hidden)?));
        Ok(match self.stack.visible.scale() {
            Some(Scale { centre, spread }) => means * self.row(spread) + self.row(centre),
            None => means,
        }
        .squeeze_dim(0))
    }

    /// A user's visible states as the operations take them.
    fn states(&self, upward: &Link<B>, visible: Tensor<B, 2>) -> Result<States<B>> {
        let values = stacked(upward, visible)?;
        Ok(States::Values(match self.stack.visible.scale() {
            Some(scale) => (values - self.row(&scale.centre)) * self.row(&scale.factors()),
            None => values,
        }))
    }

    fn row(&self, values: &[f32]) -> Tensor<B, 3> {
        upload(values.to_vec(), [1, 1, values.len()], &self.device())
    }

    /// The data with its states numbered as the model's are, if it has the model's columns.
    pub(crate) fn matched<'a>(&self, data: &'a Dataset) -> Result<Cow<'a, Dataset>> {
        let (columns, own) = (data.columns(), self.columns());
        data.check_units(self.units())?;
        if columns != own {
            return Err(Error::Shape(format!(
                "the data has {columns} columns, but the model has {own}"
            )));
        }
        match (&data.schema.names, &self.schema.names) {
            (Some(found), Some(own)) => found
                .iter()
                .zip(own.iter())
                .find(|(found, own)| found.to_lowercase() != own.to_lowercase()),
            _ => None,
        }
        .map_or_else(
            || data.with_states(self.schema.states.as_ref()),
            |(found, own)| {
                Err(Error::Shape(format!(
                    "the data has column {found:?} where the model has {own:?}"
                )))
            },
        )
    }

    /// The visible units' means in the training data, if the model knows them.
    pub(crate) fn data_means(&self) -> Option<Vec<f32>> {
        Some(ops().download(self.data_mean.as_ref()?.val()))
    }

    /// What belief generation needs, if the model has it.
    pub(crate) fn belief(&self) -> Option<Gaussian<B>> {
        Some(Gaussian::new(self.data_mean.as_ref()?.val(), self.covariance_root.as_ref()?.val()))
    }
}

/// A user's tensor with the leading axes, cut off from whatever made it.
fn leaf<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, 3> {
    tensor.unsqueeze().detach()
}

/// Checks a user's states of the link's source layer, and adds the leading axis.
fn stacked<B: Backend>(link: &Link<B>, states: Tensor<B, 2>) -> Result<Tensor<B, 3>> {
    let ([rows, columns], [_, units, _]) = (states.dims(), link.weight.dims());
    if rows == 0 || columns != units {
        return Err(Error::Shape(format!(
            "expected one or more rows of {units} values, but got {rows} rows of {columns}"
        )));
    }
    Ok(states.unsqueeze())
}
