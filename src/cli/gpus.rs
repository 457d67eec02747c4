//! Finding GPUs, and reporting their failures as messages.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use burn::prelude::Backend;

use super::backend::Device;
use super::{Cli, tell};

/// Burn and the drivers report a failure by panicking, often on a thread of their own. This gives the
/// first message instead.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    let (usual, first) = (panic::take_hook(), Arc::new(OnceLock::new()));
    let noted = Arc::clone(&first);
    panic::set_hook(Box::new(move |panic| {
        noted.get_or_init(|| panic.payload_as_str().unwrap_or("no reason given").to_owned());
    }));
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    panic::set_hook(usual);
    outcome
        .ok()
        .filter(|_| first.get().is_none())
        .ok_or_else(|| first.get().cloned().unwrap_or_default())
}

fn device<B: Backend>(description: String, is_software: bool, device: B::Device) -> Device {
    let failure =
        format!("{description} failed; try a smaller model or batch, or `--backend ndarray`");
    let notice = match is_software {
        true => {
            format!("Using {description}, which is no GPU and much slower than `--backend ndarray`")
        }
        false => format!("Using {description}"),
    };
    let run = move |cli: Cli| {
        tell(notice);
        guarded(|| cli.run_on::<B>(&device)).map_err(|cause| format!("{failure}: {cause}"))?
    };
    Device { description, is_software, run: Box::new(run) }
}

#[cfg(feature = "cuda")]
pub fn of_cuda() -> Vec<Device> {
    use cudarc::driver::{CudaContext, result};

    let named = |number: i32| {
        let name = result::device::get(number).and_then(result::device::get_name).ok()?;
        Some(device::<rbm::Cuda>(name, false, burn_cuda::CudaDevice::new(number as usize)))
    };
    // A driver that is not installed is a panic too.
    guarded(|| (0..CudaContext::device_count().unwrap_or(0)).filter_map(named).collect())
        .unwrap_or_default()
}

#[cfg(feature = "wgpu")]
pub fn of_wgpu() -> Vec<Device> {
    use burn_wgpu::WgpuDevice;
    use burn_wgpu::graphics::{AutoGraphicsApi, GraphicsApi};
    use wgpu::DeviceType;

    let backends = AutoGraphicsApi::backend().into();
    let descriptor = wgpu::InstanceDescriptor {
        backends,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let adapters =
        cubecl::future::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    // Burn numbers the adapters of each type in the order that wgpu gives them.
    type Numbered = fn(usize) -> Option<WgpuDevice>;
    let types: [(_, Numbered); 4] = [
        (DeviceType::DiscreteGpu, |number| Some(WgpuDevice::DiscreteGpu(number))),
        (DeviceType::IntegratedGpu, |number| Some(WgpuDevice::IntegratedGpu(number))),
        (DeviceType::VirtualGpu, |number| Some(WgpuDevice::VirtualGpu(number))),
        (DeviceType::Cpu, |number| (number == 0).then_some(WgpuDevice::Cpu)),
    ];
    let of_type = |(kind, numbered): (_, Numbered)| {
        let own = adapters
            .iter()
            .map(wgpu::Adapter::get_info)
            .filter(move |info| info.device_type == kind);
        own.enumerate().filter_map(move |(number, info)| {
            Some(device::<rbm::Wgpu>(info.name, kind == DeviceType::Cpu, numbered(number)?))
        })
    };
    types.into_iter().flat_map(of_type).collect()
}
