//! A backend's fused weighted free energy as one node of Burn's autodiff graph.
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
use ndarray::Array3;

use super::{Gaussian, Link, Ops, Plain, States, ops};
use crate::kernel::{BitMatrix, Levels};
use crate::rng::Key;

/// Operations that can differentiate the loss themselves.
pub trait Fused<B: Backend>: Ops<B> {
    /// The weighted free energy, where the target units are two-valued. Then its gradients with respect
    /// to the weight, the source and target biases, and any precisions of the source units.
    fn with_gradients(
        &self,
        link: &Link<B>,
        parts: &[States<B>],
        weights: Tensor<B, 3>,
    ) -> Vec<Tensor<B, 3>>;
}

/// Such operations on the autodiff backend around theirs.
pub struct Tracking<O>(pub O);

type Values<B> = Tensor<Autodiff<B>, 3>;

fn primitive<B: Backend>(tensor: Tensor<B, 3>) -> FloatTensor<B> {
    tensor.into_primitive().tensor()
}

fn wrap<B: Backend>(primitive: FloatTensor<B>) -> Tensor<B, 3> {
    Tensor::from_primitive(TensorPrimitive::Float(primitive))
}

fn inner<B: Backend>(link: &Link<Autodiff<B>>) -> Link<B> {
    link.map(Tensor::inner)
}

/// Draws have no gradient, so they take the tuned path. Means and each row's free energy have one,
/// and take the plain path.
impl<B: Backend, O: Fused<B>> Ops<Autodiff<B>> for Tracking<O> {
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Values<B> {
        Tensor::from_inner(self.0.upload(values, device))
    }

    fn states(
        &self,
        bits: BitMatrix,
        repeats: usize,
        levels: Levels,
        device: &B::Device,
    ) -> States<Autodiff<B>> {
        States::from_inner(self.0.states(bits, repeats, levels, device))
    }

    fn bits(&self, states: &States<Autodiff<B>>, levels: Levels) -> Option<BitMatrix> {
        self.0.bits(&states.inner(), levels)
    }

    fn scale_rows(&self, matrix: Values<B>, factors: Values<B>) -> Values<B> {
        let state = [&matrix, &factors].map(|tensor| tensor.clone().inner());
        let scaled = self.0.scale_rows(state[0].clone(), state[1].clone());
        record(ScaledRows, [&matrix, &factors], scaled, state)
    }

    fn means(&self, link: &Link<Autodiff<B>>, states: &States<Autodiff<B>>) -> Values<B> {
        Plain.means(link, states)
    }

    fn draw_at(
        &self,
        link: &Link<Autodiff<B>>,
        states: &States<Autodiff<B>>,
        beta: f32,
        key: Key,
    ) -> States<Autodiff<B>> {
        States::from_inner(self.0.draw_at(&inner(link), &states.inner(), beta, key))
    }

    fn anneal(
        &self,
        link: &Link<Autodiff<B>>,
        base: &Values<B>,
        states: &States<Autodiff<B>>,
        betas: [f32; 2],
        key: Key,
    ) -> (States<Autodiff<B>>, Values<B>) {
        let (drawn, gains) =
            self.0.anneal(&inner(link), &base.clone().inner(), &states.inner(), betas, key);
        (States::from_inner(drawn), Tensor::from_inner(gains))
    }

    fn draw_from_gaussian(
        &self,
        link: &Link<Autodiff<B>>,
        gaussian: &Gaussian<Autodiff<B>>,
        rows: usize,
        keys: [Key; 2],
    ) -> States<Autodiff<B>> {
        let Gaussian { mean, root, has_coins } = gaussian.clone();
        let gaussian = Gaussian { mean: mean.inner(), root: root.inner(), has_coins };
        States::from_inner(self.0.draw_from_gaussian(&inner(link), &gaussian, rows, keys))
    }

    fn free_energy(&self, link: &Link<Autodiff<B>>, parts: &[States<Autodiff<B>>]) -> Values<B> {
        Plain.free_energy(link, parts)
    }

    fn weighted_free_energy(
        &self,
        link: &Link<Autodiff<B>>,
        parts: &[States<Autodiff<B>>],
        weights: Values<B>,
    ) -> Values<B> {
        // The kernel differentiates with respect to no states, offsets or weights of rows.
        let values = parts
            .iter()
            .filter_map(|part| if let States::Values(values) = part { Some(values) } else { None });
        let is_tracked = values
            .chain([&link.source.offset, &link.target.offset, &weights])
            .any(|tensor| !primitive(tensor.clone()).node.requirement.is_none());
        if is_tracked || !link.target.kind.is_two_valued() {
            return Plain.weighted_free_energy(link, parts, weights);
        }
        let states: Vec<_> = parts.iter().map(States::inner).collect();
        let results = self.0.with_gradients(&inner(link), &states, weights.inner());
        let (weight, [source, target]) = (&link.weight, [&link.source.bias, &link.target.bias]);
        match link.source.kind.precision() {
            Some(precision) => node([weight, source, target, precision], results),
            None => node([weight, source, target], results),
        }
    }

    fn uses_pool(&self) -> bool {
        self.0.uses_pool()
    }
}

/// The first of `results` as a function of `parents`, whose gradients are the rest.
fn node<B: Backend, const N: usize>(
    parents: [&Values<B>; N],
    mut results: Vec<Tensor<B, 3>>,
) -> Values<B> {
    record(FreeEnergy, parents, results.remove(0), results)
}

/// Puts `out` in the graph, with the `state` that its backward pass needs.
fn record<B: Backend, K: Backward<B, N>, const N: usize>(
    backward: K,
    parents: [&Values<B>; N],
    out: Tensor<B, 3>,
    state: K::State,
) -> Values<B> {
    let parents = parents.map(|tensor| primitive(tensor.clone()).node);
    wrap(match backward.prepare::<NoCheckpointing>(parents).compute_bound().stateful() {
        OpsKind::Tracked(step) => step.finish(state, primitive(out)),
        OpsKind::UnTracked(step) => step.finish(primitive(out)),
    })
}

#[derive(Debug)]
struct FreeEnergy;

impl<B: Backend, const N: usize> Backward<B, N> for FreeEnergy {
    /// The parents' gradients, for an upstream one of 1.
    type State = Vec<Tensor<B, 3>>;

    fn backward(self, step: Step<Self::State, N>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let upstream = wrap::<B>(gradients.consume::<B>(&step.node));
        // A device would have to be waited for.
        let is_one = ops::<B>().uses_pool()
            && ops().download(upstream.clone()).iter().all(|&value| value == 1.0);
        for (parent, local) in step.parents.into_iter().zip(step.state) {
            if let Some(parent) = parent {
                let gradient = if is_one { local } else { local * upstream.clone() };
                gradients.register::<B>(parent.id, primitive(gradient));
            }
        }
    }
}

#[derive(Debug)]
struct ScaledRows;

impl<B: Backend> Backward<B, 2> for ScaledRows {
    /// The matrix and the factors.
    type State = [Tensor<B, 3>; 2];

    fn backward(self, step: Step<Self::State, 2>, gradients: &mut Gradients, _: &mut Checkpointer) {
        let upstream = wrap::<B>(gradients.consume::<B>(&step.node));
        let found = ops().scale_rows_back(upstream, step.state);
        for (parent, gradient) in step.parents.into_iter().zip(found) {
            if let Some(parent) = parent {
                gradients.register::<B>(parent.id, primitive(gradient));
            }
        }
    }
}
