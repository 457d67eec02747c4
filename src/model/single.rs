//! One model, seen as matrices.

use std::path::Path;

use burn::module::{Module, Param};
use burn::prelude::{Backend, Tensor};

use super::stack::{Stack, parameter};
use super::{Parameters, Phase};
use crate::backend::{Gaussian, Link, States, ops};
use crate::data::{Dataset, Loaded, Reading, Schema, Template};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::spans;
use crate::memory;
use crate::unit::Units;

/// A Restricted Boltzmann Machine, with energy
///
/// E(v, h) = −aᵀ(v − μ) − bᵀ(h − λ) − (v − μ)ᵀ W (h − λ).
///
/// It is a Burn module on any backend. On an autodiff backend, [`loss`](Self::loss) gives the
/// gradients of W, a and b to any of Burn's optimizers.
///
/// States are `[rows, units]`, in the model's [`Units`]. Methods that take them return
/// [`Error::Shape`] if there are no rows or the width is wrong.
#[derive(Module, Debug)]
pub struct Rbm<B: Backend> {
    pub(crate) stack: Stack<B>,
    pub(crate) data_mean: Option<Param<Tensor<B, 3>>>,
    covariance_root: Option<Param<Tensor<B, 3>>>,
    pub(crate) chains: Option<Param<Tensor<B, 3>>>,
    #[module(skip)]
    pub(crate) sweeps: Option<usize>,
    #[module(skip)]
    schema: Schema,
}

impl<B: Backend> Rbm<B> {
    /// # Errors
    ///
    /// [`Error::Shape`] if the tensors do not fit each other, or are not finite.
    pub fn new(parameters: Parameters<B>) -> Result<Self> {
        parameters.check()?;
        let stack = Stack::new(
            parameters.units,
            leaf(parameters.weight),
            leaf(parameters.visible_bias),
            parameters.hidden_bias.map(leaf),
            [parameters.visible_offset, parameters.hidden_offset].map(leaf),
        );
        Ok(Self::from_stack(
            stack,
            parameters.data_mean.map(leaf),
            [parameters.covariance_root, parameters.chains].map(|tensor| tensor.map(leaf)),
            parameters.sweeps,
            parameters.schema,
        ))
    }

    /// Wraps a stack of one.
    pub(crate) fn from_stack(
        stack: Stack<B>,
        data_mean: Option<Tensor<B, 3>>,
        [covariance_root, chains]: [Option<Tensor<B, 3>>; 2],
        sweeps: Option<usize>,
        schema: Schema,
    ) -> Self {
        let constant = |tensor| parameter(tensor, false);
        Self {
            stack,
            data_mean: data_mean.map(constant),
            covariance_root: covariance_root.map(constant),
            chains: chains.map(constant),
            sweeps,
            schema,
        }
    }

    /// The model's tensors.
    pub fn parameters(&self) -> Parameters<B> {
        let vector = |param: &Param<Tensor<B, 3>>| param.val().flatten(0, 2);
        Parameters {
            units: self.units(),
            weight: self.stack.weight.val().squeeze_dim(0),
            visible_bias: vector(&self.stack.visible_bias),
            hidden_bias: self.stack.hidden_bias.as_ref().map(vector),
            visible_offset: vector(&self.stack.visible_offset),
            hidden_offset: vector(&self.stack.hidden_offset),
            data_mean: self.data_mean.as_ref().map(vector),
            covariance_root: self.covariance_root.as_ref().map(|root| root.val().squeeze_dim(0)),
            chains: self.chains.as_ref().map(|chains| chains.val().squeeze_dim(0)),
            sweeps: self.sweeps,
            schema: self.schema.clone(),
        }
    }

    pub(crate) fn folded(&self) -> Result<Self> {
        Self::new(Parameters { covariance_root: None, chains: None, ..self.parameters() }.folded())
    }

    /// The values that the units take.
    pub fn units(&self) -> Units {
        self.stack.units
    }

    /// The number of visible units.
    pub fn visible(&self) -> usize {
        self.stack.dims()[1]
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
        let template =
            Template { columns: self.visible(), schema: &self.schema, owner: "the model" };
        reading.read_like(source.as_ref(), Some(template))
    }

    /// The probability that each hidden unit is on, given each row, as data for another model. It is
    /// [saved](Dataset::save) as the units' means.
    ///
    /// # Errors
    ///
    /// [`Error::Shape`] if the data does not fit the model or has missing cells.
    pub fn transform(&self, data: &Dataset) -> Result<Dataset> {
        self.check_columns(data)?;
        if data.missing.is_some() {
            return Err(Error::Shape("the data has missing cells; impute them first".into()));
        }
        let (upward, hidden) = (self.stack.upward(), self.hidden());
        let mut probabilities = Vec::new();
        check_size("the activations", &[data.rows(), hidden], DATA_LIMIT)?;
        memory::reserve("the activations", &mut probabilities, data.rows() * hidden)?;
        for rows in spans(data.rows(), self.block()) {
            let means = ops()
                .download(ops().means(&upward, &data.means(rows, self.units(), &self.device())));
            probabilities.extend(means.iter().map(|&mean| self.units().probability(mean)));
        }
        Ok(Dataset {
            labels: data.labels.clone(),
            ..Dataset::from_probabilities(probabilities, hidden)?
        })
    }

    /// Rows that are worked on together, which bounds memory however many there are.
    pub(crate) fn block(&self) -> usize {
        ((1 << 23) / self.visible().max(self.hidden())).clamp(128, 1024)
    }

    /// The device that holds the tensors.
    pub fn device(&self) -> B::Device {
        self.stack.weight.device()
    }

    /// F(v) = −ln Σₕ exp(−E(v, h)) for each row.
    pub fn free_energy(&self, visible: Tensor<B, 2>) -> Result<Tensor<B, 1>> {
        let link = self.stack.upward();
        Ok(ops().free_energy(&link, &[stacked(&link, visible)?]).flatten(0, 2))
    }

    /// The mean free energy of `data` less that of `samples`. Its gradient is that of the negative
    /// log-likelihood when the samples come from the model.
    pub fn loss(&self, data: Tensor<B, 2>, samples: Tensor<B, 2>) -> Result<Tensor<B, 1>> {
        let link = self.stack.upward();
        let phase = |states: Tensor<B, 2>| {
            stacked(&link, states.detach().set_require_grad(false)).map(Phase::uniform)
        };
        Ok(super::loss(&link, phase(data)?, phase(samples)?).flatten(0, 2))
    }

    /// The mean of each hidden unit, given the visible ones.
    pub fn hidden_means(&self, visible: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        means(&self.stack.upward(), visible)
    }

    /// The mean of each visible unit, given the hidden ones.
    pub fn visible_means(&self, hidden: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
        means(&self.stack.upward().reversed(), hidden)
    }

    pub(crate) fn check_columns(&self, data: &Dataset) -> Result<()> {
        let (columns, visible) = (data.columns(), self.visible());
        if columns != visible {
            return Err(Error::Shape(format!(
                "the data has {columns} columns, but the model has {visible} visible units"
            )));
        }
        match (&data.schema.names, &self.schema.names) {
            (Some(found), Some(own)) => found
                .iter()
                .zip(own.iter())
                .find(|(found, own)| found.to_lowercase() != own.to_lowercase()),
            _ => None,
        }
        .map_or(Ok(()), |(found, own)| {
            Err(Error::Shape(format!("the data has column {found:?} where the model has {own:?}")))
        })
    }

    /// The share of the training data in which each column was on, if the model knows it.
    pub(crate) fn frequencies(&self) -> Option<Vec<f64>> {
        let means = ops().download(self.data_mean.as_ref()?.val());
        Some(means.into_iter().map(|mean| self.units().probability(mean).into()).collect())
    }

    /// What belief generation needs, if the model has it.
    pub(crate) fn belief(&self) -> Option<Gaussian<B>> {
        Some(Gaussian {
            mean: self.data_mean.as_ref()?.val(),
            root: self.covariance_root.as_ref()?.val(),
        })
    }
}

/// A user's tensor with the leading axes, cut off from whatever made it.
fn leaf<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, 3> {
    tensor.unsqueeze().detach()
}

fn means<B: Backend>(link: &Link<B>, states: Tensor<B, 2>) -> Result<Tensor<B, 2>> {
    Ok(ops().means(link, &stacked(link, states)?).squeeze_dim(0))
}

/// Checks a user's states of the link's source layer, and adds the leading axis.
fn stacked<B: Backend>(link: &Link<B>, states: Tensor<B, 2>) -> Result<States<B>> {
    let ([rows, columns], [_, units, _]) = (states.dims(), link.weight.dims());
    if rows == 0 || columns != units {
        return Err(Error::Shape(format!(
            "expected one or more rows of {units} values, but got {rows} rows of {columns}"
        )));
    }
    Ok(States::Values(states.unsqueeze()))
}
