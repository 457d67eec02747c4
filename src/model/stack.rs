//! Independent models of one shape along a leading axis, which is what samplers and training see.

use burn::module::{Module, Param, ParamId};
use burn::prelude::{Backend, Tensor};

use crate::backend::{Link, Side, States, ops, reciprocal, upload};
use crate::data::Dataset;
use crate::kernel::{Kind, Matrix};
use crate::unit::{Visible, remove_group_means};

/// The weight is `[repeats, visible, hidden]`, and the others are `[repeats, 1, units]`.
#[derive(Module, Debug)]
pub struct Stack<B: Backend> {
    pub weight: Param<Tensor<B, 3>>,
    pub visible_bias: Param<Tensor<B, 3>>,
    /// Beside Gaussian units it is b times their mean variance. The whole energy then sharpens as they
    /// narrow, and keeps its shape, without which narrow modes are not learned.
    pub hidden_bias: Option<Param<Tensor<B, 3>>>,
    /// ln σ² of Gaussian units.
    pub log_variance: Option<Param<Tensor<B, 3>>>,
    pub visible_offset: Param<Tensor<B, 3>>,
    pub hidden_offset: Param<Tensor<B, 3>>,
    #[module(skip)]
    pub visible: Visible,
}

/// A parameter that training changes.
pub fn learned<B: Backend>(tensor: Tensor<B, 3>) -> Param<Tensor<B, 3>> {
    Param::initialized(ParamId::new(), tensor.set_require_grad(true))
}

/// One that is stored with the rest, but gets no gradient.
pub fn fixed<B: Backend>(tensor: Tensor<B, 3>) -> Param<Tensor<B, 3>> {
    Param::initialized(ParamId::new(), tensor.set_require_grad(false))
}

impl<B: Backend> Stack<B> {
    /// The parameters that training changes, in a fixed order.
    pub fn learned(&self) -> impl Iterator<Item = &Param<Tensor<B, 3>>> {
        [&self.weight, &self.visible_bias]
            .into_iter()
            .chain(&self.hidden_bias)
            .chain(&self.log_variance)
    }

    /// Replaces them, in that order.
    pub fn set_learned(&mut self, tensors: impl IntoIterator<Item = Tensor<B, 3>>) {
        let learned = [&mut self.weight, &mut self.visible_bias]
            .into_iter()
            .chain(&mut self.hidden_bias)
            .chain(&mut self.log_variance);
        learned
            .zip(tensors)
            .for_each(|(param, tensor)| *param = Param::initialized(param.id, tensor));
    }

    pub fn device(&self) -> B::Device {
        self.weight.device()
    }

    /// `[repeats, visible, hidden]`
    pub fn dims(&self) -> [usize; 3] {
        self.weight.dims()
    }

    /// Whether the two have parameters of the same shapes.
    pub fn is_like(&self, other: &Self) -> bool {
        self.learned().map(|param| param.dims()).eq(other.learned().map(|param| param.dims()))
    }

    /// The model seen from the visible layer.
    pub fn upward(&self) -> Link<B> {
        self.upward_with(|tensor| tensor, |tensor| tensor)
    }

    /// The same from converted tensors: the [learned](Self::learned) ones in order, and the others.
    ///
    /// A Gaussian unit's ½ (v − a)² / σ² − v W h / σ² becomes a precision, a bias and weights.
    pub fn upward_with<C: Backend>(
        &self,
        mut learned: impl FnMut(Tensor<B, 3>) -> Tensor<C, 3>,
        fixed: impl Fn(Tensor<B, 3>) -> Tensor<C, 3>,
    ) -> Link<C> {
        let (levels, hidden_offset) = (self.visible.levels(), fixed(self.hidden_offset.val()));
        let (mut weight, mut bias) = (learned(self.weight.val()), learned(self.visible_bias.val()));
        let mut hidden_bias = self
            .hidden_bias
            .as_ref()
            .map_or_else(|| hidden_offset.zeros_like(), |bias| learned(bias.val()));
        let kind = self.visible.kind(|| {
            let variance = learned(self.log_variance.as_ref().expect("checked").val()).exp();
            let precision = reciprocal(variance.clone());
            weight = ops().scale_rows(weight.clone(), precision.clone());
            (bias, hidden_bias) = (
                bias.clone() * precision.clone(),
                hidden_bias.clone() * reciprocal(variance.mean_dim(2)),
            );
            precision
        });
        Link::new(
            weight,
            Side { bias, offset: fixed(self.visible_offset.val()), levels, kind },
            Side { bias: hidden_bias, offset: hidden_offset, levels, kind: Kind::Two },
        )
    }

    /// What that leaves out of every energy of Gaussian units: Σ a² / 2σ², `[repeats, 1, 1]`.
    pub fn energy_constant(&self) -> Option<Tensor<B, 3>> {
        let precision = self.log_variance.as_ref()?.val().neg().exp();
        Some((self.visible_bias.val().square() * precision).sum_dim(2) / 2.0)
    }

    /// What a single model's −F is more than that of [`Self::upward`].
    pub fn log_weight_shift(&self) -> f64 {
        self.energy_constant().map_or(0.0, |constant| -f64::from(ops().download(constant)[0]))
    }

    /// The same for ln Z. With both, −F − ln Z is the logarithm of a density in the data's own scale.
    pub fn log_z_shift(&self) -> f64 {
        self.visible.scale().map_or(0.0, |scale| scale.log_volume()) + self.log_weight_shift()
    }

    /// A visible layer of independent units with these means, as [`Visible::biases`] has them.
    pub fn independent(&self, means: &[f32], imagined: f64) -> Side<B> {
        let (own, repeats) = (self.upward().source, self.dims()[0]);
        let biases = self.visible.biases(means, imagined).repeat(repeats);
        let bias = upload(biases, [repeats, 1, means.len()], &self.device());
        // The variance is that of standardised data, unless the model's own is larger.
        let kind = own.kind.map(|precision| precision.clone().clamp_max(1.0));
        Side {
            bias: kind
                .precision()
                .into_iter()
                .fold(bias, |bias, precision| bias * precision.clone()),
            kind,
            ..own
        }
    }

    /// These rows of some data, in every repeat.
    pub fn states(&self, data: &Dataset, rows: impl Iterator<Item = usize> + Clone) -> States<B> {
        let repeats = self.dims()[0];
        data.states((0..repeats).flat_map(|_| rows.clone()), repeats, &self.visible, &self.device())
    }

    /// The reverse, for every repeat's rows in turn.
    pub fn rows(&self, states: &States<B>) -> Matrix {
        self.visible.decode(states.to_matrix(self.visible.levels(), self.log_variance.is_some()))
    }

    /// Moves the hidden offsets a share of the way to the means that these states give. The visible
    /// biases make up for it, so the distribution stays as it is.
    pub fn recentre(&mut self, visible: &States<B>, share: f32) {
        let upward = self.upward();
        let shift = (ops().means(&upward, visible).mean_dim(1) - upward.target.offset) * share;
        let amends = ops().dot_rows(self.weight.val(), shift.clone());
        self.visible_bias = self.visible_bias.clone().map(|bias| bias + amends);
        self.hidden_offset = self.hidden_offset.clone().map(|offset| offset + shift);
    }

    /// The same distribution with each categorical column's weights and biases summing to zero over
    /// its states. With no hidden bias to make up for it, the weights of an uncentred model stay.
    pub fn in_gauge(mut self) -> Self {
        let (Visible::Categorical(groups), [1, visible, hidden]) = (&self.visible, self.dims())
        else {
            return self;
        };
        let device = self.device();
        let [mut weight, mut bias, offset] =
            [&self.weight, &self.visible_bias, &self.visible_offset]
                .map(|param| ops().download(param.val()));
        let mut amends = vec![0.0; hidden];
        for (units, means) in groups.iter().zip(remove_group_means(groups, &mut weight)) {
            let centred_sum = 1.0 - offset[units].iter().sum::<f32>();
            amends.iter_mut().zip(means).for_each(|(sum, mean)| *sum += centred_sum * mean);
        }
        remove_group_means(groups, &mut bias);
        let learned = |values, shape| learned(upload(values, shape, &device));
        self.visible_bias = learned(bias, [1, 1, visible]);
        if self.hidden_bias.is_some() || amends.iter().all(|amend| amend.abs() < 1e-4) {
            self.weight = learned(weight, [1, visible, hidden]);
            let amends = upload(amends, [1, 1, hidden], &device);
            self.hidden_bias = self.hidden_bias.map(|bias| bias.map(|bias| bias + amends));
        }
        self
    }

    /// Whether every parameter is a number small enough that no sum of them, or of their squares,
    /// overflows.
    pub fn is_bounded(&self) -> bool {
        self.learned().all(|param| ops().is_within(param.val(), 1e15))
            && self.log_variance.iter().all(|logs| ops().is_within(logs.val(), 70.0))
    }
}
