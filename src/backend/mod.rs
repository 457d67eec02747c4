//! The backend extension: the few coarse operations that everything else is built from.
//!
//! [`ops`] picks the tuned implementation for a backend that has one, and plain tensor code for any
//! other, so the public bound stays `B: Backend`. Burn's internals appear in this module alone.
//!
//! Every tensor here has a leading axis of independent repeats.

#[cfg(feature = "ndarray")]
mod arrays;
#[cfg(feature = "ndarray")]
mod autodiff;
#[cfg(feature = "ndarray")]
mod cpu;
mod link;
mod plain;
mod response;
mod states;
#[cfg(all(test, feature = "ndarray"))]
mod tests;

use std::any::Any;

use burn::prelude::{Backend, Tensor};
use ndarray::{Array2, Array3};

use crate::kernel::{BitMatrix, Distribution, Isa, Levels};
use crate::rng::Key;
pub use link::{Gaussian, Link, Side};
use plain::Plain;
pub use states::States;

/// The operations.
pub trait Ops<B: Backend>: Sync {
    /// A tensor of host values.
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Tensor<B, 3>;

    /// A tensor's values in row-major order.
    fn download(&self, tensor: Tensor<B, 3>) -> Vec<f32> {
        tensor.into_data().convert::<f32>().into_vec().expect("just converted")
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

    /// Cuts a tensor into the pieces on which a long run of elementwise operations is fastest.
    fn split(&self, tensor: Tensor<B, 3>) -> Vec<Tensor<B, 3>> {
        vec![tensor]
    }

    /// Puts such pieces together again.
    fn join(&self, mut pieces: Vec<Tensor<B, 3>>, _shape: [usize; 3]) -> Tensor<B, 3> {
        pieces.remove(0)
    }

    /// The target layer's means, given `states` of the source layer.
    fn means(&self, link: &Link<B>, states: &States<B>) -> Tensor<B, 3>;

    /// A draw of the target layer, given `states` of the source layer.
    fn draw(&self, link: &Link<B>, states: &States<B>, key: Key) -> States<B> {
        self.draw_at(link, states, 1.0, key)
    }

    /// The same with the energy times β.
    fn draw_at(&self, link: &Link<B>, states: &States<B>, beta: f32, key: Key) -> States<B>;

    /// `rows` draws of a layer that has no other.
    fn draw_alone(&self, side: &Side<B>, rows: usize, key: Key) -> States<B> {
        let [repeats, _, units] = side.bias.dims();
        side.draw(side.bias.clone().expand([repeats, rows, units]), 1.0, key)
    }

    /// A draw of two-valued units at the second β with the biases `base` added, and how much each row's free energy falls
    /// from the first β to that, `[repeats, rows, 1]`.
    fn anneal(
        &self,
        link: &Link<B>,
        base: &Tensor<B, 3>,
        states: &States<B>,
        betas: [f32; 2],
        key: Key,
    ) -> (States<B>, Tensor<B, 3>);

    /// `drawn` where `free` is on, and `known` elsewhere.
    fn overlay(&self, [drawn, free, known]: [&States<B>; 3], levels: Levels) -> States<B> {
        let is_free = free.to_values(levels).greater_elem(levels.off);
        States::Values(known.to_values(levels).mask_where(is_free, drawn.to_values(levels)))
    }

    /// A draw given `rows` draws from `gaussian`. The keys are for those draws and for the units.
    fn draw_from_gaussian(
        &self,
        link: &Link<B>,
        gaussian: &Gaussian<B>,
        rows: usize,
        keys: [Key; 2],
    ) -> States<B>;

    /// The free energy, `[repeats, rows, 1]`, of the rows of each of `parts` in turn.
    fn free_energy(&self, link: &Link<B>, parts: &[States<B>]) -> Tensor<B, 3>;

    /// Its sum, `[repeats, 1, 1]`, with a weight for each row of each repeat in turn.
    fn weighted_free_energy(
        &self,
        link: &Link<B>,
        parts: &[States<B>],
        weights: Vec<f32>,
    ) -> Tensor<B, 3> {
        let energies = self.free_energy(link, parts);
        let weights = upload(weights, energies.dims(), &energies.device());
        (energies * weights).sum_dim(1)
    }

    /// Whether the operations run on this process's thread pool.
    fn uses_pool(&self) -> bool {
        false
    }
}

/// The fastest implementation for `B`.
pub fn ops<B: Backend>() -> &'static dyn Ops<B> {
    let tuned: &[&dyn Any] = &[
        #[cfg(feature = "ndarray")]
        &cpu::OPS,
        #[cfg(feature = "ndarray")]
        &autodiff::OPS,
    ];
    tuned.iter().find_map(|ops| ops.downcast_ref::<&dyn Ops<B>>()).copied().unwrap_or(&Plain)
}

/// Runs many operations from inside the thread pool, which spares each of them a hand-over.
pub fn in_pool<B: Backend, T: Send>(work: impl FnOnce() -> T + Send) -> T {
    if ops::<B>().uses_pool() { rayon::scope(|_| work()) } else { work() }
}

/// A tensor of row-major values.
pub fn upload<B: Backend>(values: Vec<f32>, shape: [usize; 3], device: &B::Device) -> Tensor<B, 3> {
    ops().upload(Array3::from_shape_vec(shape, values).expect("a value for each place"), device)
}

/// A tensor's values in row-major order.
pub fn download<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    let size = tensor.shape().num_elements();
    ops().download(tensor.reshape([1, 1, size]))
}

/// The draws that `key` names, which are the same on every backend.
pub fn random<B: Backend>(
    distribution: Distribution,
    key: Key,
    shape: [usize; 3],
    device: &B::Device,
) -> Tensor<B, 3> {
    let [repeats, rows, columns] = shape;
    let draws = (0..repeats)
        .map(|repeat| distribution.draw(Isa::new(), key.skip_repeats(repeat), [rows, columns]));
    ops().upload(stack(draws.collect()), device)
}

/// Joins a row-major matrix for each repeat. The usual single one is not copied.
fn stack(matrices: Vec<Array2<f32>>) -> Array3<f32> {
    let (repeats, (rows, columns)) = (matrices.len(), matrices[0].dim());
    let mut parts = matrices.into_iter().map(|matrix| matrix.into_raw_vec_and_offset().0);
    let mut values = parts.next().expect("at least one repeat");
    parts.for_each(|part| values.extend(part));
    Array3::from_shape_vec((repeats, rows, columns), values).expect("matrices of one shape")
}

/// The same tensor, in row-major order and cheap to clone. burn-ndarray copies one from a record at every clone.
pub fn shareable<B: Backend>(tensor: Tensor<B, 3>) -> Tensor<B, 3> {
    let (shape, device) = (tensor.dims(), tensor.device());
    upload(ops().download(tensor), shape, &device)
}
