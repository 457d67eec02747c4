//! Burn's CubeCL tensors as the arguments of kernels.

use burn::prelude::{Backend, Int, Tensor};
use burn::tensor::{DType, TensorPrimitive};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{BoolElement, CubeBackend, CubeRuntime};
use cubecl::prelude::{ComputeClient, CubeCount, CubeDim, CubeElement, TensorArg};

use super::kernels::THREADS;
use super::kernels::random::AddressLaunch;
use super::kernels::units::LayerLaunch;
use crate::backend::Side;
use crate::rng::Key;

/// A backend whose tensors are CubeCL's own, of float32.
pub trait Cube: Backend {
    type Runtime: CubeRuntime<CubeDevice = Self::Device>;

    fn raw(tensor: &Tensor<Self, 3>) -> Raw<Self>;

    fn raw_words(words: &Tensor<Self, 3, Int>) -> Raw<Self>;

    fn wrap(raw: Raw<Self>) -> Tensor<Self, 3>;
}

pub type Raw<B> = CubeTensor<<B as Cube>::Runtime>;

impl<R: CubeRuntime, Flag: BoolElement> Cube for CubeBackend<R, f32, i32, Flag> {
    type Runtime = R;

    fn raw(tensor: &Tensor<Self, 3>) -> Raw<Self> {
        tensor.clone().cast(DType::F32).into_primitive().tensor()
    }

    fn raw_words(words: &Tensor<Self, 3, Int>) -> Raw<Self> {
        words.clone().into_primitive()
    }

    fn wrap(raw: Raw<Self>) -> Tensor<Self, 3> {
        Tensor::from_primitive(TensorPrimitive::Float(raw))
    }
}

/// Where kernels run, and where their results are allocated.
pub struct Queue<B: Cube> {
    pub client: ComputeClient<B::Runtime>,
    device: B::Device,
}

pub const CUBE: CubeDim = CubeDim::new_1d(THREADS as u32);

impl<B: Cube> Queue<B> {
    pub fn on(device: &B::Device) -> Self {
        Self { client: cubecl::Runtime::client(device), device: device.clone() }
    }

    pub fn of(tensor: &Tensor<B, 3>) -> Self {
        let Raw::<B> { client, device, .. } = B::raw(tensor);
        Self { client, device }
    }

    /// At least this many cubes. A device that cannot have them in one row may add a few.
    pub fn cubes(&self, count: usize) -> CubeCount {
        cubecl::calculate_cube_count_elemwise(&self.client, count, CubeDim::new_single())
    }

    /// Cubes with at least this many threads in all.
    pub fn threads(&self, count: usize) -> CubeCount {
        self.cubes(count.div_ceil(THREADS))
    }

    /// Room for a kernel's results, in row-major order.
    pub fn empty(&self, shape: [usize; 3]) -> Tensor<B, 3> {
        B::wrap(self.raw(shape, self.client.empty(4 * shape.iter().product::<usize>()), DType::F32))
    }

    /// Numbers of rows or units, as `[1, 1, count]`. The upload does not wait for the device.
    pub fn numbers(&self, numbers: impl IntoIterator<Item = usize>) -> Raw<B> {
        let numbers = Vec::from_iter(numbers.into_iter().map(|number| number as u32));
        self.raw(
            [1, 1, numbers.len()],
            self.client.create_from_slice(u32::as_bytes(&numbers)),
            DType::U32,
        )
    }

    /// The floats that a tensor within another's memory must start at a multiple of.
    pub fn alignment(&self) -> usize {
        (self.client.properties().memory.alignment as usize).div_ceil(4)
    }

    /// The values of a row from `start` on, as a tensor that shares their memory.
    pub fn view(&self, row: &Tensor<B, 3>, start: usize, shape: [usize; 3]) -> Tensor<B, 3> {
        let memory = B::raw(row).handle.offset_start(4 * start as u64);
        let rest = memory.size_in_used() - 4 * shape.iter().product::<usize>() as u64;
        B::wrap(self.raw(shape, memory.offset_end(rest), DType::F32))
    }

    fn raw(&self, shape: [usize; 3], memory: cubecl::server::Handle, dtype: DType) -> Raw<B> {
        Raw::<B>::new_contiguous(
            self.client.clone(),
            self.device.clone(),
            shape.into(),
            memory,
            dtype,
        )
    }
}

pub fn arg<B: Cube>(tensor: &Tensor<B, 3>) -> TensorArg<B::Runtime> {
    B::raw(tensor).into_tensor_arg()
}

pub fn address<R: CubeRuntime>(key: Key) -> AddressLaunch<R> {
    let [low, high, tag, repeat] = key.words();
    AddressLaunch::new(low, high, tag, repeat)
}

pub fn layer<B: Cube>(side: &Side<B>) -> LayerLaunch<B::Runtime> {
    let (precision, levels) = (side.kind.precision(), side.levels);
    let [bias, offset, stand_in] =
        [&side.bias, &side.offset, precision.unwrap_or(&side.bias)].map(arg);
    LayerLaunch::new(bias, offset, stand_in, levels.off, levels.span(), precision.is_some())
}
