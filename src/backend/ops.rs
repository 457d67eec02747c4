//! The operations. Their defaults work on the host, where a device's own would keep it from waiting.

use std::slice::from_ref;
use std::sync::Arc;

use burn::prelude::{Backend, Tensor};
use ndarray::Array3;

use super::{Gaussian, Link, Side, States, selection, stack, upload};
use crate::kernel::{BitMatrix, Distribution, Isa, Kept, Kind, Levels, coins};
use crate::rng::Key;

/// An optimizer's running means for a tensor: none, one or two.
pub type Moments<B> = [Option<Tensor<B, 3>>; 2];
/// An optimizer's step, from a parameter and its gradient. It treats each value alone.
pub type Step<'a, B> = &'a (dyn Fn([Tensor<B, 3>; 2], &mut Moments<B>) -> Tensor<B, 3> + Sync);

pub trait Ops<B: Backend>: Sync {
    /// Whether the operations run on this process's thread pool.
    fn uses_pool(&self) -> bool {
        false
    }

    /// The most bytes in one tensor, on a device that has memory of its own to keep data in.
    fn room(&self, _device: &B::Device) -> Option<u128> {
        None
    }

    /// A tensor of host values.
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Tensor<B, 3>;

    /// A tensor's values in row-major order.
    fn download(&self, tensor: Tensor<B, 3>) -> Vec<f32> {
        tensor.into_data().convert::<f32>().into_vec().expect("just converted")
    }

    /// The same tensor, in row-major order and cheap to clone. burn-ndarray copies one from a record at
    /// every clone.
    fn shareable(&self, tensor: Tensor<B, 3>) -> Tensor<B, 3> {
        let (shape, device) = (tensor.dims(), tensor.device());
        upload(self.download(tensor), shape, &device)
    }

    /// Room for what these operations keep of weights of this shape between uses, if anything.
    fn keep(&self, _shape: [usize; 3]) -> Option<Arc<[Kept]>> {
        None
    }

    /// Whether every value is a number of a smaller size than `bound`.
    fn is_within(&self, tensor: Tensor<B, 3>, bound: f32) -> bool {
        self.download(tensor).iter().all(|value| value.abs() < bound)
    }

    /// The draws that `key` names, which are the same on every backend.
    fn random(
        &self,
        distribution: Distribution,
        key: Key,
        [repeats, rows, columns]: [usize; 3],
        device: &B::Device,
    ) -> Tensor<B, 3> {
        let draws = (0..repeats)
            .map(|repeat| distribution.draw(Isa::new(), key.skip_repeats(repeat), [rows, columns]));
        self.upload(stack(draws.collect()), device)
    }

    /// The same for fair coins, of 0 and 1, in rows of whole words.
    fn coins(
        &self,
        key: Key,
        [repeats, rows, columns]: [usize; 3],
        device: &B::Device,
    ) -> Tensor<B, 3> {
        let each =
            (0..repeats).map(|repeat| coins(Isa::new(), key.skip_repeats(repeat), [rows, columns]));
        let values = each.flat_map(|bits| bits.unpack(Isa::new(), Levels::BIT));
        upload(values.collect(), [repeats, rows, columns], device)
    }

    /// Regroups tensors into the pieces on which a long run of elementwise operations is fastest.
    fn split(&self, tensors: Vec<Tensor<B, 3>>) -> Vec<Tensor<B, 3>> {
        tensors
    }

    /// Makes tensors of these shapes from such pieces again.
    fn join(&self, pieces: Vec<Tensor<B, 3>>, _shapes: &[[usize; 3]]) -> Vec<Tensor<B, 3>> {
        pieces
    }

    /// Steps each such piece of the parameters, with the moments of its own.
    fn descend(
        &self,
        parameters: Vec<Tensor<B, 3>>,
        gradients: Vec<Tensor<B, 3>>,
        moments: &mut Vec<Moments<B>>,
        step: Step<B>,
    ) -> Vec<Tensor<B, 3>> {
        let shapes = Vec::from_iter(parameters.iter().map(Tensor::dims));
        let pairs = self.split(parameters).into_iter().zip(self.split(gradients));
        moments.resize(pairs.len(), Moments::default());
        let moved = pairs.zip(moments).map(|(pair, moments)| step(pair.into(), moments));
        self.join(moved.collect(), &shapes)
    }

    /// Each row of a matrix times its own factor. The factors are `[repeats, 1, rows]`.
    fn scale_rows(&self, matrix: Tensor<B, 3>, factors: Tensor<B, 3>) -> Tensor<B, 3> {
        matrix * factors.swap_dims(1, 2)
    }

    /// The gradients of that matrix and those factors, given the `upstream` one. A backward pass calls
    /// this, so it must not use the pool.
    fn scale_rows_back(
        &self,
        upstream: Tensor<B, 3>,
        [matrix, factors]: [Tensor<B, 3>; 2],
    ) -> [Tensor<B, 3>; 2] {
        [upstream.clone() * factors.swap_dims(1, 2), (upstream * matrix).sum_dim(2).swap_dims(1, 2)]
    }

    /// Each row's dot product, `[repeats, 1, rows]`, with a single other.
    fn dot_rows(&self, matrix: Tensor<B, 3>, row: Tensor<B, 3>) -> Tensor<B, 3> {
        (matrix * row).sum_dim(2).swap_dims(1, 2)
    }

    /// The rows of `bits` as states, divided equally among the repeats.
    fn states(
        &self,
        bits: BitMatrix,
        repeats: usize,
        levels: Levels,
        device: &B::Device,
    ) -> States<B> {
        let shape = [repeats, bits.rows() / repeats, bits.columns()];
        States::Values(upload(bits.unpack(Isa::new(), levels), shape, device))
    }

    /// The reverse, if the states are all at the two levels.
    fn bits(&self, states: &States<B>, levels: Levels) -> Option<BitMatrix> {
        BitMatrix::pack(
            Isa::new(),
            &self.download(states.to_values(levels)),
            states.dims()[2],
            levels,
        )
    }

    /// Some `rows` of `parts`, which are counted through each repeat of each part in turn, divided
    /// equally among `repeats`.
    fn select(
        &self,
        parts: &[States<B>],
        rows: &[usize],
        repeats: usize,
        levels: Levels,
    ) -> States<B> {
        selection::select(parts, rows, repeats, levels)
    }

    /// `drawn` where `free` is on, and `known` elsewhere.
    fn overlay(&self, [drawn, free, known]: [&States<B>; 3], levels: Levels) -> States<B> {
        let is_free = free.to_values(levels).greater_elem(levels.off);
        States::Values(known.to_values(levels).mask_where(is_free, drawn.to_values(levels)))
    }

    /// The target layer's means, given `states` of the source layer.
    fn means(&self, link: &Link<B>, states: &States<B>) -> Tensor<B, 3>;

    /// A draw of the target layer, given `states` of the source layer.
    fn draw(&self, link: &Link<B>, states: &States<B>, key: Key) -> States<B> {
        self.draw_at(link, states, 1.0, key)
    }

    /// The same with the energy times β.
    fn draw_at(&self, link: &Link<B>, states: &States<B>, beta: f32, key: Key) -> States<B>;

    /// `rows` draws of a layer that has no other. A source layer of one unit, with no weights, lets a
    /// fused draw serve.
    fn draw_alone(&self, side: &Side<B>, rows: usize, key: Key) -> States<B> {
        let ([repeats, _, units], device) = (side.bias.dims(), side.bias.device());
        let [weight, zero] =
            [units, 1].map(|units| self.upload(Array3::zeros((repeats, 1, units)), &device));
        let source =
            Side { bias: zero.clone(), offset: zero, levels: Levels::BIT, kind: Kind::Two };
        let off = self.states(BitMatrix::zeros(repeats * rows, 1), repeats, Levels::BIT, &device);
        self.draw(&Link::new(weight, source, side.clone()), &off, key)
    }

    /// A draw given `rows` draws from `gaussian`. The keys are for those draws and for the units.
    fn draw_from_gaussian(
        &self,
        link: &Link<B>,
        gaussian: &Gaussian<B>,
        rows: usize,
        keys: [Key; 2],
    ) -> States<B>;

    /// A draw of two-valued units at the second β with the biases `base` added, and how much each row's
    /// free energy falls from the first β to that, `[repeats, rows, 1]`.
    fn anneal(
        &self,
        link: &Link<B>,
        base: &Tensor<B, 3>,
        states: &States<B>,
        betas: [f32; 2],
        key: Key,
    ) -> (States<B>, Tensor<B, 3>);

    /// The free energy, `[repeats, rows, 1]`, of the rows of each of `parts` in turn.
    fn free_energy(&self, link: &Link<B>, parts: &[States<B>]) -> Tensor<B, 3>;

    /// Its sum, `[repeats, 1, 1]`, with `weights` of that shape.
    fn weighted_free_energy(
        &self,
        link: &Link<B>,
        parts: &[States<B>],
        weights: Tensor<B, 3>,
    ) -> Tensor<B, 3> {
        (self.free_energy(link, parts) * weights).sum_dim(1)
    }

    /// The weights softmax(−F) over each repeat's rows, and their effective number, `[repeats, 1, 1]`.
    fn probabilities(&self, link: &Link<B>, states: &States<B>) -> [Tensor<B, 3>; 2] {
        selection::weigh(self.free_energy(link, from_ref(states)))
    }

    /// For the model at each rung of a [`Ladder`](super::Ladder), the free energies of the nearby rungs' chains.
    fn ladder_energies(&self, upward: &Link<B>, rungs: &[States<B>]) -> Vec<Tensor<B, 3>> {
        selection::ladder_energies(self, upward, rungs)
    }

    /// Swaps the chains of a [`Ladder`](super::Ladder), given each rung's free energies of the nearby
    /// rungs' chains. Gives the share of swaps that each pair accepted, `[repeats, 1, pairs]`.
    fn exchange(
        &self,
        rungs: &mut [States<B>],
        energies: Vec<Tensor<B, 3>>,
        levels: Levels,
        key: Key,
    ) -> Tensor<B, 3> {
        selection::exchange(rungs, energies, levels, key)
    }
}
