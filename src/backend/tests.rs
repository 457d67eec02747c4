//! The tested backend's operations against plain tensor code on another. On the CPU that is on every
//! instruction set that the processor has.

use std::slice::from_ref;

use burn::prelude::Tensor;
use proptest::prelude::*;

use super::*;
use crate::kernel::{BitMatrix, Groups, Kind, Levels};
use crate::testing::{IS_GPU, Tested, UNITS, Untuned, assert_close, cases, coins, normal};

/// The agreement that the kernels promise, as a share of the largest magnitude.
const TOLERANCE: f32 = 1e-4;

/// Some operations, and the same with autodiff.
type Pair<B> = (Box<dyn Ops<B>>, Box<dyn Ops<Autodiff<B>>>);

#[cfg(feature = "gpu")]
fn tuned() -> Vec<Pair<Tested>> {
    vec![(Box::new(gpu::Gpu), Box::new(Tracking(gpu::Gpu)))]
}

#[cfg(not(feature = "gpu"))]
fn tuned() -> Vec<Pair<Tested>> {
    let each =
        crate::kernel::instruction_sets().into_iter().map(|isa| cpu::Kernels { isa: Some(isa) });
    each.map(|ops| -> Pair<Tested> { (Box::new(ops), Box::new(Tracking(ops))) }).collect()
}

fn plain() -> Pair<Untuned> {
    (Box::new(Plain), Box::new(Plain))
}

/// Requires an expression in `ops` and `tracked` to give the same lists of values on both sides.
macro_rules! assert_agree {
    (|$pair:pat_param| $results:expr) => {{
        let ($pair, all) = (&plain(), tuned());
        let expected = $results;
        for $pair in &all {
            for (found, expected) in $results.iter().zip(&expected) {
                assert_close(found, expected, TOLERANCE);
            }
        }
    }};
}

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
    /// Whether tensors lie in memory as their transposes.
    is_turned: bool,
    /// Many make the CPU keep its blocks.
    uses: usize,
    seed: u64,
}

/// Sizes on both sides of every vector, word, block and tile boundary, and densities that between
/// them choose every size of group.
fn any_case() -> impl Strategy<Value = Case> {
    let units = || prop::sample::select(vec![1, 2, 3, 15, 16, 17, 33, 63, 64, 65, 130, 257]);
    let rows = prop::sample::select(vec![1, 2, 3, 4, 5, 17, 29, 30, 64, 127, 129, 300, 1025]);
    let density = prop::sample::select(vec![0.0, 0.01, 0.13, 0.5, 0.9, 1.0]);
    (1..=2usize, rows, units(), units(), density, 0..2usize, any::<bool>(), any::<u64>()).prop_map(
        |(repeats, rows, sources, targets, density, units, is_turned, seed)| Case {
            repeats,
            rows,
            sources,
            targets,
            density,
            spread: if seed % 3 == 0 { 12.0 } else { 1.0 },
            levels: UNITS[units].levels(),
            is_turned,
            uses: if seed % 5 < 2 { 100 } else { 1 },
            seed,
        },
    )
}

impl Case {
    fn key(&self, index: u64) -> Key {
        Key::new(self.seed).at(index)
    }

    /// The same values on any backend.
    fn placed<B: Backend>(&self, tensor: Tensor<Untuned, 3>) -> Tensor<B, 3> {
        let axis = if self.is_turned { usize::from(tensor.dims()[1] > 1) } else { 2 };
        let tensor = tensor.swap_dims(axis, 2);
        upload(download(tensor.clone()), tensor.dims(), &Default::default())
            .swap_dims(axis, 2)
            .detach()
    }

    fn normal<B: Backend>(
        &self,
        index: u64,
        [rows, columns]: [usize; 2],
        spread: f32,
    ) -> Tensor<B, 3> {
        self.placed(normal(self.key(index), [self.repeats, rows, columns]) * spread)
    }

    fn link<B: Backend>(&self) -> Link<B> {
        let side = |index: u64, units| Side {
            bias: self.normal(index, [1, units], 1.0).require_grad(),
            offset: self.normal(index + 1, [1, units], 0.5),
            levels: self.levels,
            kind: Kind::Two,
        };
        let spread = self.spread / (self.sources as f32).sqrt();
        let weight = self.normal(4, [self.sources, self.targets], spread).require_grad();
        Link::new(weight, side(0, self.sources), side(2, self.targets)).kept_for(self.uses)
    }

    fn states<B: Backend>(&self, rows: usize) -> States<B> {
        let on = coins(self.seed + rows as u64, self.repeats * rows * self.sources, self.density);
        let mut bits = BitMatrix::new(self.sources);
        on.chunks(self.sources).for_each(|row| bits.push(row, |&on| on));
        States::from_bits(bits, self.repeats, self.levels, &Default::default())
    }

    /// A triangular root, as training makes.
    fn gaussian<B: Backend>(&self) -> Gaussian<B> {
        let root = normal(self.key(5), [1, self.sources.min(300), self.sources]).triu(0);
        let mean = self.placed(normal(self.key(6), [1, 1, self.sources]));
        Gaussian::new(mean, self.placed(root / (self.sources as f32).sqrt()))
    }

    /// The model with one-hot or Gaussian source units.
    fn other_link<B: Backend>(&self, are_real: bool) -> Link<B> {
        let (mut link, longest) =
            (Self { levels: Levels::BIT, ..*self }.link(), [2, 5, 21, 70][self.seed as usize % 4]);
        let sizes = (0..).map(|group| 1 + self.key(7).block(group, 0)[0] as usize % longest);
        let sizes = sizes.scan(self.sources, |left, size: usize| {
            let size = size.min(*left);
            *left -= size;
            (size > 0).then_some(size)
        });
        link.source.kind = match are_real {
            true => Kind::Normal(
                self.placed(self.normal(7, [1, self.sources], 1.0).exp()).require_grad(),
            ),
            false => Kind::OneHot(Groups::new(sizes)),
        };
        link
    }

    fn other_states<B: Backend>(&self, are_real: bool) -> States<B> {
        let drawn = Plain.draw_alone(&self.other_link(are_real).source, self.rows, self.key(7));
        States::Values(self.placed(drawn.to_values(Levels::BIT)))
    }

    /// The means, and how far a draw's probability may be from them. Where the CPU rounds its tables, that
    /// is what fields within the tolerance allow.
    fn means_and_margin(&self, link: &Link<Untuned>) -> (Tensor<Untuned, 3>, f32) {
        let fields = plain::fields(link, self.states(self.rows).to_values(self.levels));
        let largest = download(fields.clone().abs().max())[0];
        let rounding = TOLERANCE * largest * self.levels.span() / 4.0;
        let can_round = !IS_GPU && (self.rows >= 30 || self.uses > 1);
        (link.target.means(fields), if can_round { rounding } else { 0.0 }.max(1e-5 * self.spread))
    }

    /// Rows scaled and dot products of rows, and then the gradients through the scaling.
    fn by_rows<B: Backend>(&self, (ops, tracked): &Pair<B>) -> Vec<Vec<f32>> {
        let shape = [self.sources, self.targets];
        let row = self.normal(1, [1, self.targets], 1.0) + 1.0;
        let dots = ops.dot_rows(self.normal(0, shape, 1.0) + 1.0, row);
        let [matrix, factors] = [shape, [1, self.sources]]
            .map(|shape| (self.normal(2, shape, 1.0) + 1.0).require_grad());
        let scaled = tracked.scale_rows(matrix.clone(), factors.clone());
        let gradients = (scaled.clone() * (self.normal(3, shape, 1.0) + 1.0)).backward();
        let slopes = [matrix, factors].map(|tensor| tensor.grad(&gradients).unwrap());
        [dots, scaled.inner()].into_iter().chain(slopes).map(download).collect()
    }

    /// Requires the `expected` draws, except where the uniform of key 9 is within `margin` of the
    /// probability that these `means` imply.
    fn assert_draws(
        &self,
        means: Tensor<Untuned, 3>,
        margin: f32,
        draw: impl Fn(&dyn Ops<Tested>) -> States<Tested>,
    ) {
        let uniforms =
            random(Distribution::Uniform, self.key(9), means.dims(), &Default::default());
        let gaps = download(uniforms - (means - self.levels.off) / self.levels.span());
        for (ops, _) in tuned() {
            let drawn = draw(&*ops);
            let found = drawn.to_values(self.levels);
            assert_eq!(
                States::Values(found.clone()).to_bits(self.levels),
                drawn.to_bits(self.levels),
                "padding is zero"
            );
            let is_right = |(found, gap): (f32, &f32)| {
                (found == self.levels.on) == (*gap < 0.0) || gap.abs() < margin
            };
            assert!(download(found).into_iter().zip(&gaps).all(is_right));
        }
    }

    /// The free energies' sum with weights of both signs, and the gradients of a multiple of that.
    fn gradients<B: Backend>(
        &self,
        ops: &dyn Ops<Autodiff<B>>,
        link: Link<Autodiff<B>>,
        parts: &[States<Autodiff<B>>],
    ) -> Vec<Vec<f32>> {
        let weights =
            self.normal(10, [parts.iter().map(|part| part.dims()[1]).sum(), 1], 1.0) + 0.5;
        let sums = ops.weighted_free_energy(&link, parts, weights);
        let gradients = (sums.clone() * self.normal(11, [1, 1], 1.0)).backward();
        let learned = [&link.weight, &link.source.bias, &link.target.bias]
            .into_iter()
            .chain(link.source.kind.precision());
        learned
            .map(|tensor| tensor.grad(&gradients).unwrap())
            .chain([sums.inner()])
            .map(download)
            .collect()
    }

    fn energies_and_gradients<B: Backend>(&self, (ops, tracked): &Pair<B>) -> Vec<Vec<f32>> {
        let mut results =
            self.gradients(&**tracked, self.link(), &[self.states(self.rows), self.states(3)]);
        results.push(download(
            ops.free_energy(&self.link(), &[self.states(self.rows), self.states(3)]),
        ));
        results
    }

    fn anneal<B: Backend>(
        &self,
        ops: &dyn Ops<B>,
        link: Link<B>,
        states: States<B>,
    ) -> (States<B>, Tensor<B, 3>) {
        ops.anneal(&link, &(link.target.offset.clone() * 3.0), &states, [0.4, 0.7], self.key(9))
    }

    /// The means and free energies from both layers of other units, an annealing gain, and then draws.
    fn of_other_units<B: Backend>(
        &self,
        ops: &dyn Ops<B>,
        are_real: bool,
    ) -> (Vec<Vec<f32>>, Vec<f32>) {
        let (upward, visible) = (self.other_link(are_real), self.other_states(are_real));
        let hidden = Self { sources: self.targets, levels: Levels::BIT, ..*self }.states(self.rows);
        let downward = upward.reversed_for(self.uses);
        let results = [
            ops.means(&upward, &visible),
            ops.means(&downward, &hidden),
            ops.free_energy(&upward, &[visible.clone(), visible.clone()]),
            ops.free_energy(&downward, from_ref(&hidden)),
            self.anneal(ops, upward.clone(), visible).1,
        ];
        let draws = [
            ops.draw_at(&downward, &hidden, 0.6, self.key(9)),
            ops.draw_alone(&upward.source, self.rows, self.key(9)),
        ];
        (
            results.map(download).into(),
            draws.map(|states| download(states.to_values(Levels::BIT))).concat(),
        )
    }

    /// Where a ladder's chains are after swaps, and the swap rates. Each gain is far from any draw's.
    fn exchange<B: Backend>(&self, ops: &dyn Ops<B>, count: usize) -> Vec<Vec<f32>> {
        let mut rungs = Vec::from_iter(
            (0..count as u64).map(|rung| States::Values(self.normal(rung, [self.rows, 2], 1.0))),
        );
        let energies = |rung| {
            self.normal(rung as u64, [Ladder(count).nearby(rung).len() * self.rows, 1], 3.0).round()
        };
        let rates =
            ops.exchange(&mut rungs, (0..count).map(energies).collect(), self.levels, self.key(9));
        rungs
            .iter()
            .map(|states| states.to_values(self.levels))
            .chain([rates])
            .map(download)
            .collect()
    }
}

proptest! {
    #![proptest_config(cases(if IS_GPU { 16 } else { 120 }))]

    #[test]
    fn random_numbers_match(case in any_case()) {
        let (shape, key) = ([case.repeats, case.rows, case.targets], case.key(0).skip_repeats(3));
        let (uniform, normal) = (Distribution::Uniform, Distribution::Normal);
        let expected = download(random::<Untuned>(uniform, key, shape, &Default::default()));
        assert_eq!(download(random::<Tested>(uniform, key, shape, &Default::default())), expected);
        assert_agree!(|(ops, _)| [download(ops.random(normal, key, shape, &Default::default()))]);
        assert_agree!(|(ops, _)| [download(ops.coins(key, [2, case.rows, 1088], &Default::default()))]);
    }

    #[test]
    fn means_and_draws_match(case in any_case()) {
        assert_agree!(|(ops, _)| [download(ops.means(&case.link(), &case.states(case.rows)))]);
        let (means, margin) = case.means_and_margin(&case.link());
        case.assert_draws(means, margin, |ops| ops.draw(&case.link(), &case.states(case.rows), case.key(9)));
    }

    #[test]
    fn passes_over_rows_match(case in any_case()) {
        assert_agree!(|pair| case.by_rows(pair));
    }

    #[test]
    fn annealing_steps_match(case in any_case()) {
        let mut reached = case.link().tempered(0.7);
        reached.target.bias = reached.target.bias + reached.target.offset.clone() * 3.0;
        let (means, margin) = case.means_and_margin(&reached);
        case.assert_draws(means, margin, |ops| case.anneal(ops, case.link(), case.states(case.rows)).0);
        assert_agree!(|(ops, _)| [download(case.anneal(&**ops, case.link(), case.states(case.rows)).1)]);
    }

    #[test]
    fn free_energies_and_gradients_match(case in any_case()) {
        assert_agree!(|pair| case.energies_and_gradients(pair));
    }

    #[test]
    fn other_units_match_from_both_layers(case in any_case(), are_real: bool) {
        let expected = case.of_other_units::<Untuned>(&Plain, are_real);
        for (ops, _) in tuned() {
            let (results, draws) = case.of_other_units(&*ops, are_real);
            results.iter().zip(&expected.0).for_each(|(found, expected)| assert_close(found, expected, TOLERANCE));
            if are_real {
                assert_close(&draws, &expected.1, TOLERANCE);
            } else {
                // Rounding tips about one draw in a million to the next state.
                let differing = draws.iter().zip(&expected.1).filter(|(found, expected)| found != expected).count();
                assert!(differing <= 2 + draws.len() / 50_000, "{differing}");
            }
        }
    }

    #[test]
    fn gradients_of_gaussian_units_match(case in any_case()) {
        assert_agree!(|(_, tracked)| case.gradients(&**tracked, case.other_link(true), &[case.other_states(true), case.other_states(true)]));
    }

    #[test]
    fn draws_from_noise_match(case in any_case()) {
        let case = Case { spread: 1.0, ..case };
        let (link, keys) = (case.link(), [case.key(8), case.key(9)]);
        let means = link.target.means(plain::gaussian_fields(&link, &case.gaussian(), case.rows, keys[0]));
        case.assert_draws(means, 1e-3, |ops| ops.draw_from_gaussian(&case.link(), &case.gaussian(), case.rows, keys));
    }

    #[test]
    fn energies_on_a_ladder_match(case in any_case(), count in prop::sample::select(vec![2, 3, 7])) {
        let case = Case { rows: case.rows.min(129), ..case };
        assert_agree!(|(ops, _)| {
            let rungs = Vec::from_iter((0..count as u64).map(|seed| Case { seed, ..case }.states(case.rows)));
            Vec::from_iter(ops.ladder_energies(&case.link(), &rungs).into_iter().map(download))
        });
    }

    #[test]
    fn choices_among_states_match(case in any_case(), rungs in prop::sample::select(vec![2, 3, 16])) {
        let case = Case { spread: 0.3, ..case };
        let rows = Vec::from_iter((0..6).map(|row| row * 7 % (case.repeats * (case.rows + 3))));
        assert_agree!(|(ops, _)| [download(ops.select(&[case.states(case.rows), case.states(3)], &rows, 2, case.levels).to_values(case.levels))]);
        assert_agree!(|(ops, _)| ops.probabilities(&case.link(), &case.states(case.rows)).map(download));
        assert_agree!(|(ops, _)| case.exchange(&**ops, rungs));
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
    is_turned: false,
    uses: 1,
    seed: 5,
};
/// Too many weights for the batch to be summed in blocks.
const WIDE: Case = Case { targets: 240, ..LARGE };

#[test]
fn deep_products_and_those_of_many_tiles_match() {
    let many = |repeats| Case { repeats, rows: 130, sources: 33, targets: 130, ..LARGE };
    for case in [
        LARGE,
        WIDE,
        Case { rows: 2, ..LARGE },
        Case { rows: 2, targets: 1100, ..LARGE },
        many(30),
        many(70),
    ] {
        assert_agree!(|pair| case.energies_and_gradients(pair));
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    let results = [1, 2, 7].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let pair = tuned().pop().unwrap();
            let drawn = pair.0.draw_from_gaussian(
                &LARGE.link(),
                &LARGE.gaussian(),
                LARGE.rows,
                [0, 1].map(Key::new),
            );
            let draws = [1, LARGE.rows].map(|rows| {
                let link = Case { targets: 300, ..LARGE }.link().reversed();
                let states = Case { sources: 300, ..LARGE }.states(rows);
                pair.0.draw(&link, &states, Key::new(2)).to_bits(LARGE.levels)
            });
            let few = Case { rows: 7, targets: 300, ..LARGE };
            let sums = [LARGE, WIDE, few].map(|case| case.energies_and_gradients(&pair));
            (sums, draws, drawn.to_bits(LARGE.levels))
        })
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn the_tested_backend_gets_its_kernels_and_others_do_not() {
    let is_tuned =
        ops::<Tested>().uses_pool() || ops::<Tested>().room(&Default::default()).is_some();
    assert!(is_tuned && ops::<Autodiff<Tested>>().uses_pool() != IS_GPU);
    assert!(!ops::<Untuned>().uses_pool() && ops::<Untuned>().room(&Default::default()).is_none());
}

#[test]
fn a_value_that_is_large_or_no_number_is_out_of_bounds() {
    for (value, expected) in
        [(-9.0, true), (-11.0, false), (f32::INFINITY, false), (f32::NAN, false)]
    {
        let tensor = upload::<Tested>(vec![0.0, 1.0, value, 2.0], [1, 2, 2], &Default::default());
        assert_eq!(ops().is_within(tensor, 10.0), expected);
    }
}

/// The tolerance is tighter than any instruction set's approximate reciprocal.
#[test]
fn the_slope_of_a_log_normaliser_is_the_mean() {
    let case = Case { rows: 40, sources: 70, seed: 6, ..LARGE };
    for link in [case.link(), case.other_link(false), case.other_link(true)] {
        let fields =
            case.normal::<Autodiff<Tested>>(12, [case.rows, case.sources], 1.0).require_grad();
        let slopes = fields.grad(&link.source.log_normalisers(fields.clone()).backward()).unwrap();
        assert_close(&download(slopes), &download(link.source.means(fields)), 1e-5);
    }
}

#[test]
fn states_between_the_levels_or_with_a_gradient_are_still_right() {
    fn results<B: Backend>(ops: &dyn Ops<Autodiff<B>>) -> [Vec<f32>; 2] {
        let case = Case { rows: 5, sources: 7, ..LARGE };
        let values = || case.states(5).to_values(case.levels);
        let energy = |values| {
            ops.weighted_free_energy(
                &case.link(),
                &[States::Values(values)],
                case.normal(0, [5, 1], 1.0),
            )
        };
        let tracked = values().require_grad();
        [energy(values() * 0.5).inner(), tracked.grad(&energy(tracked.clone()).backward()).unwrap()]
            .map(download)
    }
    assert_agree!(|(_, tracked)| results(&**tracked));
}
