//! Independent models of one shape along a leading axis, which is what samplers and training see.

use burn::module::{Module, Param, ParamId};
use burn::prelude::{Backend, Tensor};

use super::Layer;
use crate::backend::{Link, Side, States, ops};
use crate::unit::Units;

/// The weight is `[repeats, visible, hidden]`, and the others are `[repeats, 1, units]`.
#[derive(Module, Debug)]
pub struct Stack<B: Backend> {
    pub weight: Param<Tensor<B, 3>>,
    pub visible_bias: Param<Tensor<B, 3>>,
    pub hidden_bias: Option<Param<Tensor<B, 3>>>,
    pub visible_offset: Param<Tensor<B, 3>>,
    pub hidden_offset: Param<Tensor<B, 3>>,
    #[module(skip)]
    pub units: Units,
}

pub(super) fn parameter<B: Backend>(tensor: Tensor<B, 3>, learned: bool) -> Param<Tensor<B, 3>> {
    Param::initialized(ParamId::new(), tensor.set_require_grad(learned))
}

impl<B: Backend> Stack<B> {
    /// The weight and biases are learned. The offsets are stored with them, but get no gradient.
    pub fn new(
        units: Units,
        weight: Tensor<B, 3>,
        visible_bias: Tensor<B, 3>,
        hidden_bias: Option<Tensor<B, 3>>,
        [visible_offset, hidden_offset]: [Tensor<B, 3>; 2],
    ) -> Self {
        Self {
            weight: parameter(weight, true),
            visible_bias: parameter(visible_bias, true),
            hidden_bias: hidden_bias.map(|bias| parameter(bias, true)),
            visible_offset: parameter(visible_offset, false),
            hidden_offset: parameter(hidden_offset, false),
            units,
        }
    }

    /// The parameters that training changes, in a fixed order.
    pub fn learned(&self) -> impl Iterator<Item = &Param<Tensor<B, 3>>> {
        [&self.weight, &self.visible_bias].into_iter().chain(&self.hidden_bias)
    }

    /// The same, to replace.
    pub fn learned_mut(&mut self) -> impl Iterator<Item = &mut Param<Tensor<B, 3>>> {
        [&mut self.weight, &mut self.visible_bias].into_iter().chain(&mut self.hidden_bias)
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
        let (levels, hidden_offset) = (self.units.levels(), self.hidden_offset.val());
        let hidden_bias =
            self.hidden_bias.as_ref().map_or_else(|| hidden_offset.zeros_like(), Param::val);
        Link {
            weight: self.weight.val(),
            source: Side {
                bias: self.visible_bias.val(),
                offset: self.visible_offset.val(),
                levels,
            },
            target: Side { bias: hidden_bias, offset: hidden_offset, levels },
        }
    }

    /// The model seen from one layer.
    pub fn seen_from(&self, layer: Layer) -> Link<B> {
        layer.view_of(&self.upward())
    }

    /// Moves the hidden offsets a share of the way to the means that these states give. The visible
    /// biases make up for it, so the distribution stays as it is.
    pub fn recentre(&mut self, visible: &States<B>, share: f32) {
        let upward = self.upward();
        let shift = (ops().means(&upward, visible).mean_dim(1) - upward.target.offset) * share;
        let amends = (upward.weight * shift.clone()).sum_dim(2).swap_dims(1, 2);
        self.visible_bias = self.visible_bias.clone().map(|bias| bias + amends);
        self.hidden_offset = self.hidden_offset.clone().map(|offset| offset + shift);
    }

    /// Whether every parameter is a number small enough that no sum of them, or of their squares,
    /// overflows.
    pub fn is_bounded(&self) -> bool {
        self.learned()
            .all(|param| ops().download(param.val()).iter().all(|value| value.abs() < 1e15))
    }
}
