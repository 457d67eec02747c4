//! The backend extension: the few coarse operations that everything else is built from.
//!
//! [`ops`] picks the tuned implementation for a backend that has one, and plain tensor code for any
//! other, so the public bound stays `B: Backend`. Burn's internals appear in this module alone.
//!
//! Every tensor here has a leading axis of independent repeats.

#[cfg(feature = "ndarray")]
mod arrays;
mod autodiff;
#[cfg(feature = "ndarray")]
mod cpu;
mod gaussian;
#[cfg(feature = "gpu")]
mod gpu;
mod link;
mod ops;
mod plain;
mod response;
mod selection;
mod states;
#[cfg(test)]
mod tests;

use std::any::Any;

use burn::prelude::{Backend, Tensor};
use burn_autodiff::Autodiff;
use ndarray::{Array2, Array3};

use crate::kernel::Distribution;
use crate::rng::Key;
use autodiff::Tracking;
pub use gaussian::Gaussian;
pub use link::{Link, Side};
use ops::Step;
pub use ops::{Moments, Ops};
use plain::Plain;
pub use response::reciprocal;
pub use selection::Ladder;
pub use states::States;

/// Burn's ndarray backend, on which this crate runs its own fused kernels.
#[cfg(feature = "ndarray")]
pub type Cpu = burn_ndarray::NdArray;
/// Burn's backend for Vulkan, Metal and DirectX 12, likewise. It is without Burn's own fusion.
#[cfg(feature = "wgpu")]
pub type Wgpu = burn_cubecl::CubeBackend<burn_wgpu::WgpuRuntime, f32, i32, u32>;
/// Burn's backend for NVIDIA GPUs, likewise. It is without Burn's own fusion.
#[cfg(feature = "cuda")]
pub type Cuda = burn_cubecl::CubeBackend<cubecl::cuda::CudaRuntime, f32, i32, u8>;

/// The operations of a backend that has its own, and of the same with autodiff.
type Tuned<B> = (&'static dyn Ops<B>, &'static dyn Ops<Autodiff<B>>);

#[cfg(feature = "ndarray")]
static CPU: Tuned<Cpu> = (&cpu::Kernels { isa: None }, &Tracking(cpu::Kernels { isa: None }));
#[cfg(feature = "wgpu")]
static WGPU: Tuned<Wgpu> = (&gpu::Gpu, &Tracking(gpu::Gpu));
#[cfg(feature = "cuda")]
static CUDA: Tuned<Cuda> = (&gpu::Gpu, &Tracking(gpu::Gpu));

/// The fastest implementation for `B`.
pub fn ops<B: Backend>() -> &'static dyn Ops<B> {
    let tuned: &[[&dyn Any; 2]] = &[
        #[cfg(feature = "ndarray")]
        [&CPU.0, &CPU.1],
        #[cfg(feature = "wgpu")]
        [&WGPU.0, &WGPU.1],
        #[cfg(feature = "cuda")]
        [&CUDA.0, &CUDA.1],
    ];
    tuned
        .as_flattened()
        .iter()
        .find_map(|ops| ops.downcast_ref::<&dyn Ops<B>>())
        .copied()
        .unwrap_or(&Plain)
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
    ops().random(distribution, key, shape, device)
}

/// Joins a row-major matrix for each repeat. The usual single one is not copied.
fn stack(matrices: Vec<Array2<f32>>) -> Array3<f32> {
    let (repeats, (rows, columns)) = (matrices.len(), matrices[0].dim());
    let mut parts = matrices.into_iter().map(|matrix| matrix.into_raw_vec_and_offset().0);
    let mut values = parts.next().expect("at least one repeat");
    parts.for_each(|part| values.extend(part));
    Array3::from_shape_vec((repeats, rows, columns), values).expect("matrices of one shape")
}

/// The same tensor, laid out for many operations.
pub fn shareable<B: Backend>(tensor: Tensor<B, 3>) -> Tensor<B, 3> {
    ops().shareable(tensor)
}
