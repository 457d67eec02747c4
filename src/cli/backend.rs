//! The choice among the backends that were compiled in, and among their devices.

use clap::ValueEnum;
use rbm::name;

use super::{Cli, Outcome, print};

/// In order of preference.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Name {
    /// An NVIDIA GPU
    Cuda,
    /// A GPU, through Vulkan, Metal or DirectX 12
    Wgpu,
    /// The CPU
    Ndarray,
}

pub struct Device {
    pub description: String,
    /// Whether the CPU stands in for a GPU, which is far slower than the CPU's own kernels.
    pub is_software: bool,
    pub run: Box<dyn FnOnce(Cli) -> Outcome>,
}

impl Name {
    /// Its devices, best first, if it is compiled in.
    fn devices(self) -> Option<Vec<Device>> {
        match self {
            #[cfg(feature = "cuda")]
            Self::Cuda => Some(super::gpus::of_cuda()),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Some(super::gpus::of_wgpu()),
            #[cfg(feature = "ndarray")]
            Self::Ndarray => Some(vec![Device {
                description: format!("the CPU, with {} threads", rayon::current_num_threads()),
                is_software: false,
                run: Box::new(|cli| cli.run_on::<rbm::Cpu>(&Default::default())),
            }]),
            #[allow(unreachable_patterns, reason = "it depends on the features")]
            _ => None,
        }
    }

    /// The first with a device that is not software, or else with any. Light work prefers the CPU.
    fn best(is_light: bool, devices: impl Fn(Self) -> Option<Vec<Device>>) -> Self {
        let names = is_light.then_some(&Self::Ndarray).into_iter().chain(Self::value_variants());
        let mut compiled = Vec::new();
        for (&name, devices) in names.filter_map(|name| Some((name, devices(*name)?))) {
            if devices.iter().any(|device| !device.is_software) {
                return name;
            }
            compiled.push((devices.is_empty(), name));
        }
        compiled
            .into_iter()
            .min_by_key(|&(is_empty, _)| is_empty)
            .map_or(Self::Ndarray, |(_, name)| name)
    }
}

/// The device with this number, or the best, of the backend that was asked for, or of the best.
pub fn choose(asked: Option<Name>, number: Option<usize>, is_light: bool) -> Outcome<Device> {
    let backend = asked.unwrap_or_else(|| Name::best(is_light && number.is_none(), Name::devices));
    let (devices, backend) = (backend.devices(), name(backend));
    Ok(match (devices, number.unwrap_or(0)) {
        (None, _) => Err(format!(
            "the {backend} backend is not compiled in; build or install rbm with `--features {backend}`"
        )),
        (Some(devices), _) if devices.is_empty() => Err(format!(
            "the {backend} backend found no usable GPU; check its driver, or use `--backend ndarray`"
        )),
        (Some(devices), number) => devices.into_iter().nth(number).ok_or_else(|| {
            format!(
                "the {backend} backend has no device {number}; `rbm backends` lists those it has"
            )
        }),
    }?)
}

/// Prints each backend's devices.
pub fn list() -> Outcome {
    let (best, mut lines) = (Name::best(false, Name::devices), Vec::new());
    for &backend in Name::value_variants() {
        let line = |(number, device): (usize, Device)| {
            let software = if device.is_software { ", a software rasteriser" } else { "" };
            let default = if backend == best && number == 0 { " (default)" } else { "" };
            format!("{number}: {}{software}{default}", device.description)
        };
        let own = match backend.devices() {
            None => vec!["not compiled in".into()],
            Some(devices) if devices.is_empty() => vec!["no device found".into()],
            Some(devices) => devices.into_iter().enumerate().map(line).collect(),
        };
        lines.extend(own.iter().map(|line| format!("{:9}{line}", name(backend))));
    }
    print(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn software_is_the_last_choice_and_light_work_stays_on_the_cpu() {
        let device = |is_software| Device {
            description: String::new(),
            is_software,
            run: Box::new(|_| Ok(())),
        };
        let best = |is_light, is_software, has_cpu: bool| {
            Name::best(is_light, |name| match name {
                Name::Cuda => Some(Vec::new()),
                Name::Wgpu => Some(vec![device(is_software)]),
                Name::Ndarray => has_cpu.then(|| vec![device(false)]),
            })
        };
        assert_eq!(
            [best(false, false, true), best(false, true, false), best(true, false, false)],
            [Name::Wgpu; 3]
        );
        assert_eq!([best(false, true, true), best(true, false, true)], [Name::Ndarray; 2]);
    }
}
