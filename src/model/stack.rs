//! Independent models of one shape along a leading axis, which is what samplers and training see.

use burn::module::{Module, Param, ParamId};
use burn::prelude::{Backend, Tensor};

use super::{Layer, Phase};
use crate::backend::{Link, Side, ops};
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
    Param::initialized(ParamId::new(), tensor.detach().set_require_grad(learned))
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

    /// A copy with each tensor converted, as to another backend.
    pub fn convert<C: Backend>(&self, convert: impl Fn(Tensor<B, 3>) -> Tensor<C, 3>) -> Stack<C> {
        let convert = |param: &Param<Tensor<B, 3>>| convert(param.val());
        let offsets = [&self.visible_offset, &self.hidden_offset].map(convert);
        Stack::new(
            self.units,
            convert(&self.weight),
            convert(&self.visible_bias),
            self.hidden_bias.as_ref().map(convert),
            offsets,
        )
    }

    /// `[repeats, visible, hidden]`
    pub fn dims(&self) -> [usize; 3] {
        self.weight.dims()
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
        match layer {
            Layer::Visible => self.upward(),
            Layer::Hidden => self.upward().reversed(),
        }
    }

    /// Each repeat's weighted free energy in the positive phase less that in the negative phase,
    /// `[repeats, 1, 1]`.
    pub fn loss(&self, positive: Phase<B>, negative: Phase<B>) -> Tensor<B, 3> {
        let term = |phases: &[(f32, Phase<B>)]| {
            let mut weights = Vec::new();
            for repeat in 0..self.dims()[0] {
                phases
                    .iter()
                    .for_each(|(sign, phase)| phase.append_weights(repeat, *sign, &mut weights));
            }
            let states = Vec::from_iter(phases.iter().map(|(_, phase)| phase.states.clone()));
            ops().weighted_free_energy(&self.seen_from(phases[0].1.layer), &states, weights)
        };
        // Phases of one layer share the work of a single pass.
        if positive.layer == negative.layer {
            term(&[(1.0, positive), (-1.0, negative)])
        } else {
            term(&[(1.0, positive)]) - term(&[(1.0, negative)])
        }
    }

    /// Whether every parameter is a number small enough that no sum of them, or of their squares,
    /// overflows.
    pub fn is_bounded(&self) -> bool {
        self.learned()
            .all(|param| ops().download(param.val()).iter().all(|value| value.abs() < 1e15))
    }
}
