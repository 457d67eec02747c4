//! The choice among the backends that were compiled in.

use rbm::name;

use super::{Cli, Outcome};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Name {
    /// The CPU
    Ndarray,
    /// A GPU, through Vulkan, Metal or DirectX 12
    Wgpu,
    /// An NVIDIA GPU
    Cuda,
}

impl Default for Name {
    fn default() -> Self {
        let compiled = [
            (cfg!(feature = "ndarray"), Self::Ndarray),
            (cfg!(feature = "wgpu"), Self::Wgpu),
            (cfg!(feature = "cuda"), Self::Cuda),
        ];
        compiled
            .into_iter()
            .find_map(|(is_in, name)| is_in.then_some(name))
            .unwrap_or(Self::Ndarray)
    }
}

impl Name {
    pub fn run(self, cli: Cli) -> Outcome {
        match self {
            #[cfg(feature = "ndarray")]
            Self::Ndarray => cli.run_on::<rbm::Cpu>(&Default::default()),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => cli.run_on::<rbm::Wgpu>(&self.working_device::<rbm::Wgpu>()?),
            #[cfg(feature = "cuda")]
            Self::Cuda => cli.run_on::<rbm::Cuda>(&self.working_device::<rbm::Cuda>()?),
            #[allow(unreachable_patterns, reason = "it depends on the features")]
            missing => Err(format!(
                "the {0} backend is not compiled in; build or install rbm with `--features {0}`",
                name(missing)
            )
            .into()),
        }
    }

    /// Burn reports a missing GPU or driver by panicking, so try the device with that silenced.
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    fn working_device<B: burn::prelude::Backend>(self) -> Outcome<B::Device> {
        use std::panic;

        let hook = panic::take_hook();
        panic::set_hook(Box::new(|_| {}));
        let trial = panic::catch_unwind(|| {
            burn::prelude::Tensor::<B, 1>::ones([1], &Default::default()).into_data()
        });
        panic::set_hook(hook);
        match trial {
            Ok(_) => Ok(Default::default()),
            Err(_) => Err(format!(
                "the {} backend found no usable GPU; check its driver, or use `--backend ndarray`",
                name(self)
            )
            .into()),
        }
    }
}
