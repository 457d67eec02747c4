//! The fused kernels against plain tensor code, on every instruction set that this processor has.

use burn::prelude::Tensor;
use burn_autodiff::Autodiff;
use burn_ndarray::NdArray;
use proptest::prelude::*;

use super::cpu::Cpu;
use super::*;
use crate::kernel::{Groups, Kind, instruction_sets};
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
    /// Large weights make small models add fields where they would multiply odds.
    spread: f32,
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
            spread: if seed % 3 == 0 { 12.0 } else { 1.0 },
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
            kind: Kind::Two,
        };
        let scale = self.spread / (self.sources as f32).sqrt();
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

    fn states<B: Backend>(&self, rows: usize) -> States<B> {
        let on = coins(self.seed, self.repeats * rows * self.sources, self.density);
        let mut bits = BitMatrix::new(self.sources);
        on.chunks(self.sources).for_each(|row| bits.push(row, |&on| on));
        States::from_bits(bits, self.repeats, self.levels, &Default::default())
    }

    /// Requires the plain draws, except where the uniform is within `margin` of the probability.
    fn assert_draws(
        &self,
        probabilities: Tensor<NdArray, 3>,
        key: Key,
        margin: f32,
        draw: impl Fn(&dyn Ops<NdArray>) -> States<NdArray>,
    ) {
        let uniforms =
            random(Distribution::Uniform, key, probabilities.dims(), &Default::default());
        let (distances, expected) =
            (download(uniforms - probabilities), download(draw(&Plain).to_values(self.levels)));
        for cpu in kernels() {
            let drawn = draw(&cpu);
            let found = drawn.to_values(self.levels);
            assert_eq!(
                States::Values(found.clone()).to_bits(self.levels),
                drawn.to_bits(self.levels),
                "padding is zero"
            );
            let mut draws = download(found).into_iter().zip(&expected).zip(&distances);
            assert!(
                draws
                    .all(|((found, &expected), distance)| found == expected
                        || distance.abs() < margin)
            );
        }
    }

    /// The free energies, their sum with weights of both signs, and the gradients of a multiple of that.
    fn energy_and_gradients(
        &self,
        untracked: &dyn Ops<NdArray>,
        tracked: &dyn Ops<Tracked>,
    ) -> [Vec<f32>; 5] {
        let (link, parts) = (self.link::<Tracked>(), [self.rows, 3]);
        let energies = untracked.free_energy(&self.link(), &parts.map(|rows| self.states(rows)));
        let weights = download(normal::<NdArray>(Key::new(1), energies.dims()) + 0.5);
        let sums =
            tracked.weighted_free_energy(&link, &parts.map(|rows| self.states(rows)), weights);
        let gradients = (sums.clone() * normal(Key::new(4), sums.dims())).backward();
        let gradient = |tensor: &Tensor<Tracked, 3>| download(tensor.grad(&gradients).unwrap());
        [
            download(energies),
            download(sums),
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

impl Case {
    /// The model with one-hot or Gaussian source units, and states of those.
    fn of_other_units<B: Backend>(&self, are_real: bool) -> (Link<B>, States<B>) {
        let (mut link, key) =
            (Self { levels: Levels::BIT, ..*self }.link::<B>(), Key::new(self.seed).at(7));
        let longest = [2, 5, 21, 70][self.seed as usize % 4];
        let sizes = (0..).map(|group| 1 + key.block(group, 0)[0] as usize % longest).scan(
            self.sources,
            |left, size: usize| {
                let size = size.min(*left);
                *left -= size;
                (size > 0).then_some(size)
            },
        );
        link.source.kind = match are_real {
            true => Kind::Normal(
                normal(key, [self.repeats, 1, self.sources]).exp().detach().require_grad(),
            ),
            false => Kind::OneHot(Groups::new(sizes)),
        };
        let states = Plain.draw_alone(
            &link.source.map(|tensor| tensor.detach().set_require_grad(false)),
            self.rows,
            key,
        );
        (link, states)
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
        let expected = download(Plain.means(&link, &states));
        for cpu in kernels() {
            assert_close(&download(cpu.means(&link, &states)), &expected, TOLERANCE);
        }
    }

    #[test]
    fn draws_match(case in any_case()) {
        let (link, states, key) = (case.link::<NdArray>(), case.states(case.rows), Key::new(case.seed).at(9));
        let probabilities = (Plain.means(&link, &states) - case.levels.off) / case.levels.span();
        case.assert_draws(probabilities, key, 1e-5 * case.spread, |ops| ops.draw(&link, &states, key));
    }

    #[test]
    fn annealing_steps_match(case in any_case()) {
        let (link, states, key) = (case.link::<NdArray>(), case.states(case.rows), Key::new(case.seed).at(9));
        let (base, mut reached) = (link.target.offset.clone() * 3.0, link.tempered(0.7));
        reached.target.bias = reached.target.bias + base.clone();
        let step = |ops: &dyn Ops<NdArray>| ops.anneal(&link, &base, &states, [0.4, 0.7], key);
        let probabilities = (Plain.means(&reached, &states) - case.levels.off) / case.levels.span();
        case.assert_draws(probabilities, key, 1e-5 * case.spread, |ops| step(ops).0);
        for cpu in kernels() {
            assert_close(&download(step(&cpu).1), &download(step(&Plain).1), TOLERANCE);
        }
    }

    #[test]
    fn free_energies_and_gradients_match(case in any_case()) {
        let expected = case.energy_and_gradients(&Plain, &Plain);
        for cpu in kernels() {
            for (found, expected) in case.energy_and_gradients(&cpu, &cpu).iter().zip(&expected) {
                assert_close(found, expected, TOLERANCE);
            }
        }
    }

    #[test]
    fn other_units_match_from_both_layers(case in any_case(), are_real: bool) {
        let ((upward, visible), key) = (case.of_other_units::<NdArray>(are_real), Key::new(case.seed).at(9));
        let (hidden, base) = (Plain.draw(&upward, &visible, key), upward.target.offset.clone());
        let downward = upward.reversed();
        let results = |ops: &dyn Ops<NdArray>| [
            ops.means(&upward, &visible),
            ops.means(&downward, &hidden),
            ops.free_energy(&upward, &[visible.clone(), visible.clone()]),
            ops.free_energy(&downward, std::slice::from_ref(&hidden)),
            ops.anneal(&upward, &base, &visible, [0.4, 0.7], key).1,
        ].map(download);
        let draws = |ops: &dyn Ops<NdArray>| [ops.draw_at(&downward, &hidden, 0.6, key), ops.draw_alone(&upward.source, case.rows, key)]
            .map(|states| download(states.to_values(Levels::BIT))).concat();
        let expected = (results(&Plain), draws(&Plain));
        for cpu in kernels() {
            for (found, expected) in results(&cpu).iter().zip(&expected.0) {
                assert_close(found, expected, TOLERANCE);
            }
            if are_real {
                assert_close(&draws(&cpu), &expected.1, TOLERANCE);
            } else {
                // Rounding tips about one draw in a million to the next state.
                let differing = draws(&cpu).iter().zip(&expected.1).filter(|(found, expected)| found != expected).count();
                assert!(differing <= 2 + expected.1.len() / 50_000, "{differing}");
            }
        }
    }

    #[test]
    fn gradients_of_gaussian_units_match(case in any_case()) {
        let gradients = |ops: &dyn Ops<Tracked>| {
            let (link, states) = case.of_other_units::<Tracked>(true);
            let weights = download(normal::<NdArray>(Key::new(1), [case.repeats, 2 * case.rows, 1]) + 0.5);
            let gradients = ops.weighted_free_energy(&link, &[states.clone(), states], weights).backward();
            [&link.weight, &link.source.bias, &link.target.bias, link.source.kind.precision().unwrap()]
                .map(|tensor| download(tensor.grad(&gradients).unwrap()))
        };
        let expected = gradients(&Plain);
        for cpu in kernels() {
            for (found, expected) in gradients(&cpu).iter().zip(&expected) {
                assert_close(found, expected, TOLERANCE);
            }
        }
    }

    /// Fields of order one that agree this closely, draw by draw, have a covariance well within 1%.
    #[test]
    fn draws_from_noise_match(case in any_case()) {
        let case = Case { spread: 1.0, ..case };
        let (link, gaussian, keys) = (case.link::<NdArray>(), case.gaussian(), [8, 9].map(|index| Key::new(case.seed).at(index)));
        let probabilities = (link.target.means(plain::gaussian_fields(&link, &gaussian, case.rows, keys[0])) - case.levels.off) / case.levels.span();
        case.assert_draws(probabilities, keys[1], 1e-3, |ops| ops.draw_from_gaussian(&link, &gaussian, case.rows, keys));
    }
}

const LARGE: Case = Case {
    repeats: 1,
    rows: 1500,
    sources: 1100,
    targets: 70,
    density: 0.2,
    spread: 1.0,
    levels: Levels { off: -1.0, on: 1.0 },
    reversed: false,
    seed: 5,
};

#[test]
fn a_product_deeper_than_any_one_table_matches() {
    for case in [LARGE, Case { rows: 2, ..LARGE }] {
        for (found, expected) in case
            .energy_and_gradients(ops(), ops())
            .iter()
            .zip(case.energy_and_gradients(&Plain, &Plain))
        {
            assert_close(found, &expected, TOLERANCE);
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let results = [1, 2, 7].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let drawn = ops().draw_from_gaussian(
                &LARGE.link(),
                &LARGE.gaussian(),
                LARGE.rows,
                [0, 1].map(Key::new),
            );
            (LARGE.energy_and_gradients(ops(), ops()), drawn.to_bits(LARGE.levels))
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
    let values = || case.states::<Tracked>(5).to_values(case.levels);
    let soft = [States::Values(values() * 0.5)];
    assert_close(
        &download(ops().weighted_free_energy(&link, &soft, vec![1.0; 5])),
        &download(Plain.weighted_free_energy(&link, &soft, vec![1.0; 5])),
        TOLERANCE,
    );
    let [found, expected] = [ops(), &Plain].map(|ops| {
        let states = values().require_grad();
        let energy =
            ops.weighted_free_energy(&case.link(), &[States::Values(states.clone())], vec![1.0; 5]);
        download(states.grad(&energy.sum().backward()).unwrap())
    });
    assert_eq!(found, expected);
}
