//! The CPU's weighted free energy as one node of Burn's autodiff graph.
//!
//! The node's forward pass also finds its local gradients, and its backward pass only scales them.
//! Burn holds a lock during a backward pass that every other one in the process waits for. Work
//! there would make threads queue, and work shared with the pool could deadlock.

use burn::prelude::{Backend, Tensor};
use burn::tensor::TensorPrimitive;
use burn::tensor::ops::FloatTensor;
use burn_autodiff::Autodiff;
use burn_autodiff::checkpoint::base::Checkpointer;
use burn_autodiff::checkpoint::strategy::NoCheckpointing;
use burn_autodiff::grads::Gradients;
use burn_autodiff::ops::{Backward, Ops as Step, OpsKind};
use burn_ndarray::{NdArray, NdArrayDevice};
use ndarray::Array3;

use super::cpu::Cpu;
use super::{Gaussian, Link, Ops, Plain, States, ops};
use crate::kernel::{BitMatrix, Levels};
use crate::rng::Key;

type Tracked = Autodiff<NdArray>;
type Values = Tensor<Tracked, 3>;

pub static OPS: &dyn Ops<Tracked> = &Cpu { isa: None };

fn primitive<B: Backend>(tensor: Tensor<B, 3>) -> FloatTensor<B> {
    tensor.into_primitive().tensor()
}

fn wrap<B: Backend>(primitive: FloatTensor<B>) -> Tensor<B, 3> {
    Tensor::from_primitive(TensorPrimitive::Float(primitive))
}

fn inner(link: &Link<Tracked>) -> Link<NdArray> {
    link.map(Tensor::inner)
}

/// Draws have no gradient, so they take the tuned path. Means and each row's free energy have one,
/// and take the plain path.
impl Ops<Tracked> for Cpu {
    fn upload(&self, values: Array3<f32>, device: &NdArrayDevice) -> Values {
        Tensor::from_inner(Ops::<NdArray>::upload(self, values, device))
    }

    fn states(
        &self,
        bits: BitMatrix,
        repeats: usize,
        levels: Levels,
        device: &NdArrayDevice,
    ) -> States<Tracked> {
        States::from_inner(Ops::<NdArray>::states(self, bits, repeats, levels, device))
    }

    fn bits(&self, states: &States<Tracked>, levels: Levels) -> Option<BitMatrix> {
        self.bits(&states.inner(), levels)
    }

    fn means(&self, link: &Link<Tracked>, states: &States<Tracked>) -> Values {
        Plain.means(link, states)
    }

    fn draw_at(
        &self,
        link: &Link<Tracked>,
        states: &States<Tracked>,
        beta: f32,
        key: Key,
    ) -> States<Tracked> {
        States::from_inner(self.draw_at(&inner(link), &states.inner(), beta, key))
    }

    fn anneal(
        &self,
        link: &Link<Tracked>,
        base: &Values,
        states: &States<Tracked>,
        betas: [f32; 2],
        key: Key,
    ) -> (States<Tracked>, Values) {
        let (drawn, gains) =
            self.anneal(&inner(link), &base.clone().inner(), &states.inner(), betas, key);
        (States::from_inner(drawn), Tensor::from_inner(gains))
    }

    fn draw_from_gaussian(
        &self,
        link: &Link<Tracked>,
        gaussian: &Gaussian<Tracked>,
        rows: usize,
        keys: [Key; 2],
    ) -> States<Tracked> {
        let gaussian =
            Gaussian { mean: gaussian.mean.clone().inner(), root: gaussian.root.clone().inner() };
        States::from_inner(self.draw_from_gaussian(&inner(link), &gaussian, rows, keys))
    }

    fn free_energy(&self, link: &Link<Tracked>, parts: &[States<Tracked>]) -> Values {
        Plain.free_energy(link, parts)
    }

    fn weighted_free_energy(
        &self,
        link: &Link<Tracked>,
        parts: &[States<Tracked>],
        weights: Vec<f32>,
    ) -> Values {
        // The kernel differentiates with respect to neither states nor offsets.
        let values = parts
            .iter()
            .filter_map(|part| if let States::Values(values) = part { Some(values) } else { None });
        let mut constants = values.chain([&link.source.offset, &link.target.offset]);
        if !link.target.kind.is_two_valued()
            || constants.any(|tensor| !primitive(tensor.clone()).node.requirement.is_none())
        {
            return Plain.weighted_free_energy(link, parts, weights);
        }
        let states: Vec<_> = parts.iter().map(States::inner).collect();
        let results = self.with_gradients(&inner(link), &states, &weights);
        let (weight, [source, target]) = (&link.weight, [&link.source.bias, &link.target.bias]);
        match link.source.kind.precision() {
            Some(precision) => node([weight, source, target, precision], results),
            None => node([weight, source, target], results),
        }
    }

    fn uses_pool(&self) -> bool {
        true
    }
}

/// The first of `results` as a function of `parents`, whose gradients are the rest.
fn node<const N: usize>(parents: [&Values; N], mut results: Vec<Tensor<NdArray, 3>>) -> Values {
    let (parents, out) = (parents.map(|tensor| primitive(tensor.clone()).node), results.remove(0));
    wrap(match FreeEnergy.prepare::<NoCheckpointing>(parents).compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish(results, primitive(out)),
        OpsKind::UnTracked(step) => step.finish(primitive(out)),
    })
}

#[derive(Debug)]
struct FreeEnergy;

impl<const N: usize> Backward<NdArray, N> for FreeEnergy {
    /// The parents' gradients, for an upstream one of 1.
    type State = Vec<Tensor<NdArray, 3>>;

    fn backward(self, step: Step<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let upstream = wrap::<NdArray>(gradients.consume::<NdArray>(&step.node));
        let is_one = ops().download(upstream.clone()).iter().all(|&value| value == 1.0);
        for (parent, local) in step.parents.into_iter().zip(step.state) {
            if let Some(parent) = parent {
                let gradient = if is_one { local } else { local * upstream.clone() };
                gradients.register::<NdArray>(parent.id, primitive(gradient));
            }
        }
    }
}
