//! The fused kernels against plain tensor code, on every instruction set that this processor has.

use burn::prelude::Tensor;
use burn_autodiff::Autodiff;
use burn_ndarray::NdArray;
use proptest::prelude::*;

use super::cpu::Cpu;
use super::*;
use crate::kernel::instruction_sets;
use crate::testing::{UNITS, assert_close, cases, coins, normal};

type Tracked = Autodiff<NdArray>;

/// The agreement that the kernels promise, as a share of the largest magnitude.
const TOLERANCE: f32 = 1e-4;

#[derive(Clone, Copy, Debug)]
struct Case {
    repeats: usize,
    rows: usize,
    sources: usize,
    targets: usize,
    density: f64,
    levels: Levels,
    reversed: bool,
    seed: u64,
}

/// Sizes on both sides of every vector, word, block and tile boundary, and densities that between
/// them choose every size of group.
fn any_case() -> impl Strategy<Value = Case> {
    let units = || prop::sample::select(vec![1, 2, 3, 15, 16, 17, 33, 63, 64, 65, 130, 257]);
    let rows = prop::sample::select(vec![1, 3, 4, 5, 30, 64, 127, 129, 300, 1025]);
    let density = prop::sample::select(vec![0.0, 0.01, 0.13, 0.5, 0.9, 1.0]);
    (1..=2usize, rows, units(), units(), density, 0..2usize, any::<bool>(), any::<u64>()).prop_map(
        |(repeats, rows, sources, targets, density, units, reversed, seed)| Case {
            repeats,
            rows,
            sources,
            targets,
            density,
            levels: UNITS[units].levels(),
            reversed,
            seed,
        },
    )
}

impl Case {
    fn link<B: Backend>(&self) -> Link<B> {
        let key = Key::new(self.seed);
        let side = |index: u64, units| Side {
            bias: normal(key.at(index), [self.repeats, 1, units]).require_grad(),
            offset: normal(key.at(index + 1), [self.repeats, 1, units]) * 0.5,
            levels: self.levels,
        };
        let scale = (self.sources as f32).sqrt().recip();
        let weight = match self.reversed {
            false => normal(key, [self.repeats, self.sources, self.targets]) * scale,
            true => {
                (normal(key, [self.repeats, self.targets, self.sources]) * scale).swap_dims(1, 2)
            }
        };
        Link {
            weight: weight.detach().require_grad(),
            source: side(0, self.sources),
            target: side(2, self.targets),
        }
    }

    fn states<B: Backend>(&self, rows: usize) -> Tensor<B, 3> {
        let shape = [self.repeats, rows, self.sources];
        let on = coins(self.seed, shape.iter().product(), self.density).into_iter();
        upload(
            on.map(|on| if on { self.levels.on } else { self.levels.off }).collect(),
            shape,
            &Default::default(),
        )
    }

    /// The free energies, and the gradients of their sum with weights of both signs.
    fn energy_and_gradients(&self, ops: &dyn Ops<Tracked>) -> [Vec<f32>; 4] {
        let link = self.link::<Tracked>();
        let energy = ops.free_energy(&link, &[self.states(self.rows), self.states(3)]);
        let gradients = (energy.clone() * normal(Key::new(1), energy.dims())).sum().backward();
        let gradient = |tensor: &Tensor<Tracked, 3>| download(tensor.grad(&gradients).unwrap());
        [
            download(energy),
            gradient(&link.weight),
            gradient(&link.source.bias),
            gradient(&link.target.bias),
        ]
    }

    /// A triangular root, as training makes.
    fn gaussian(&self) -> Gaussian<NdArray> {
        let shape = [1, self.sources.div_ceil(2), self.sources];
        let keep =
            (0..shape[1] * shape[2]).map(|index| f32::from(index % shape[2] >= index / shape[2]));
        let keep = upload(keep.collect(), shape, &Default::default());
        let root = normal(Key::new(2), shape) * keep / (self.sources as f32).sqrt();
        Gaussian { mean: normal(Key::new(3), [1, 1, self.sources]), root }
    }
}

fn kernels() -> impl Iterator<Item = Cpu> {
    instruction_sets().into_iter().map(|isa| Cpu { isa: Some(isa) })
}

proptest! {
    #![proptest_config(cases(120))]

    #[test]
    fn means_match(case in any_case()) {
        let (link, states) = (case.link::<NdArray>(), case.states(case.rows));
        let expected = download(Plain.respond(&link, states.clone(), Response::Mean));
        for cpu in kernels() {
            assert_close(&download(cpu.respond(&link, states.clone(), Response::Mean)), &expected, TOLERANCE);
        }
    }

    #[test]
    fn draws_match_unless_the_uniform_is_within_rounding_of_the_probability(case in any_case()) {
        let (link, states, key) = (case.link::<NdArray>(), case.states(case.rows), Key::new(case.seed).at(9));
        let probabilities = (Plain.respond(&link, states.clone(), Response::Mean) - case.levels.off) / case.levels.span();
        let margins = download(random(Distribution::Uniform, key, probabilities.dims(), &states.device()) - probabilities);
        let expected = download(Plain.respond(&link, states.clone(), Response::Draw(key)));
        for cpu in kernels() {
            let found = download(cpu.respond(&link, states.clone(), Response::Draw(key)));
            prop_assert!(found.iter().zip(&expected).zip(&margins).all(|((a, b), margin)| a == b || margin.abs() < 1e-5));
        }
    }

    #[test]
    fn free_energies_and_gradients_match(case in any_case()) {
        let expected = case.energy_and_gradients(&Plain);
        for cpu in kernels() {
            for (found, expected) in case.energy_and_gradients(&cpu).iter().zip(&expected) {
                assert_close(found, expected, TOLERANCE);
            }
        }
    }

    /// Fields of order one within 2e-3, draw by draw, keep their covariance well within 1%.
    #[test]
    fn responses_to_noise_match(case in any_case()) {
        let (link, gaussian, key) = (case.link::<NdArray>(), case.gaussian(), Key::new(case.seed));
        let expected = download(Plain.respond_to_gaussian(&link, &gaussian, case.rows, key, Response::Mean));
        for cpu in kernels() {
            assert_close(&download(cpu.respond_to_gaussian(&link, &gaussian, case.rows, key, Response::Mean)), &expected, 2e-3);
        }
    }
}

const LARGE: Case = Case {
    repeats: 1,
    rows: 1500,
    sources: 1100,
    targets: 70,
    density: 0.2,
    levels: Levels { off: -1.0, on: 1.0 },
    reversed: false,
    seed: 5,
};

#[test]
fn a_product_deeper_than_any_one_table_matches() {
    for case in [LARGE, Case { rows: 2, ..LARGE }] {
        for (found, expected) in
            case.energy_and_gradients(ops()).iter().zip(case.energy_and_gradients(&Plain))
        {
            assert_close(found, &expected, TOLERANCE);
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let results = [1, 2, 7].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let means = ops().respond_to_gaussian(
                &LARGE.link(),
                &LARGE.gaussian(),
                LARGE.rows,
                Key::new(0),
                Response::Mean,
            );
            (LARGE.energy_and_gradients(ops()), download(means))
        })
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn the_cpu_backend_gets_the_kernels_and_others_do_not() {
    assert!(ops::<NdArray>().uses_pool() && ops::<Tracked>().uses_pool());
    assert!(!ops::<NdArray<f64>>().uses_pool());
}

#[test]
fn states_between_the_levels_or_with_a_gradient_are_still_right() {
    let case = Case { rows: 5, sources: 7, ..LARGE };
    let link = case.link::<Tracked>();
    let soft = case.states::<Tracked>(5) * 0.5;
    assert_eq!(
        download(ops().free_energy(&link, std::slice::from_ref(&soft))),
        download(Plain.free_energy(&link, &[soft]))
    );
    let [found, expected] = [ops(), &Plain].map(|ops| {
        let states = case.states::<Tracked>(5).require_grad();
        download(
            states
                .grad(
                    &ops.free_energy(&case.link(), std::slice::from_ref(&states)).sum().backward(),
                )
                .unwrap(),
        )
    });
    assert_eq!(found, expected);
}
