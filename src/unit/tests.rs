//! Categorical and Gaussian models against their energies, summed over states or over a fine grid.

use burn::prelude::{Backend, Tensor};
use burn_autodiff::Autodiff;

use crate::backend::download;
use crate::data::{Dataset, Schema};
use crate::estimator::exact_phase;
use crate::kernel::log_sum_exp;
use crate::model::{Parameters, Phase, Rbm, loss};
use crate::testing::*;
use crate::{Annealing, Categories, Imputation, Sampling, Scale, Start, Units};

const SIZES: [usize; 3] = [3, 1, 4];
const CENTRE: [f32; 2] = [3000.0, -1.0];
const SPREAD: [f32; 2] = [500.0, 0.25];
const CHAINS: usize = 10_000;

fn states(sizes: &[usize]) -> Schema {
    let labels = sizes.iter().map(|&size| (0..size).map(|state| state.to_string()).collect());
    Schema {
        states: Some(Categories::try_from(Vec::from_iter(labels)).unwrap()),
        ..Schema::default()
    }
}

fn potts<B: Backend>(hidden: usize) -> Rbm<B> {
    let parameters = random_model::<B>(Units::Binary, 8, hidden, 1.2, 4).parameters();
    Rbm::new(Parameters { units: Units::Categorical, schema: states(&SIZES), ..parameters })
        .unwrap()
}

fn gaussian<B: Backend>(hidden: usize) -> Rbm<B> {
    let parameters = random_model::<B>(Units::Binary, 2, hidden, 0.7, 5).parameters();
    Rbm::new(Parameters {
        units: Units::Gaussian,
        variance: Some(Tensor::from_floats([0.5, 0.2], &Default::default())),
        visible_offset: parameters.visible_offset.zeros_like(),
        schema: Schema {
            scale: Some(Scale { centre: CENTRE.into(), spread: SPREAD.into() }),
            ..Schema::default()
        },
        ..parameters
    })
    .unwrap()
}

/// A model in f64, with rows that cover its visible layer.
#[derive(Clone)]
struct Truth {
    /// W, a, b, σ², μ and λ.
    tensors: [Vec<f64>; 6],
    rows: Dataset,
    /// The volume that each row stands for.
    volume: f64,
}

impl Truth {
    fn new<B: Backend>(model: &Rbm<B>) -> Self {
        let all = model.parameters();
        let rows = [
            Some(all.weight.flatten(0, 1)),
            Some(all.visible_bias),
            all.hidden_bias,
            all.variance,
            Some(all.visible_offset),
            Some(all.hidden_offset),
        ];
        let tensors =
            rows.map(|row| row.map_or_default(download).into_iter().map(f64::from).collect());
        if model.units() == Units::Categorical {
            let labels =
                (0..12).flat_map(|state| [state % 3, 0, state / 3]).map(|state| state.to_string());
            return Self {
                tensors,
                rows: Dataset::from_labels(&Vec::from_iter(labels), 3).unwrap(),
                volume: 1.0,
            };
        }
        let line = |column: usize| {
            (-40..40).map(move |step| CENTRE[column] + SPREAD[column] * (step as f32 + 0.5) / 5.0)
        };
        let grid = line(0).flat_map(|x| line(1).flat_map(move |y| [x, y]));
        Self {
            tensors,
            rows: Dataset::from_measurements(grid.collect(), 2).unwrap(),
            volume: f64::from(SPREAD[0] * SPREAD[1]) / 25.0,
        }
    }

    fn units(&self, row: usize) -> Vec<f64> {
        let value = |unit| f64::from(self.rows.matrix.get(row, unit));
        match self.tensors[3].len() {
            0 => (0..8).map(value).collect(),
            _ => (0..2)
                .map(|unit| (value(unit) - f64::from(CENTRE[unit])) / f64::from(SPREAD[unit]))
                .collect(),
        }
    }

    fn log_weight(&self, row: usize, hidden: usize) -> f64 {
        let [w, a, b, variance, mu, lambda] = &self.tensors;
        let h = Vec::from_iter((0..b.len()).map(|unit| (hidden >> unit & 1) as f64 - lambda[unit]));
        let dot =
            |weights: &[f64]| weights.iter().zip(&h).map(|(weight, h)| weight * h).sum::<f64>();
        let unit = |(unit, v): (usize, f64)| match variance.get(unit) {
            Some(variance) => {
                (v * dot(&w[unit * b.len()..]) - (v - a[unit]).powi(2) / 2.0) / variance
            }
            None => (v - mu[unit]) * (a[unit] + dot(&w[unit * b.len()..])),
        };
        dot(b) + self.units(row).into_iter().enumerate().map(unit).sum::<f64>()
    }

    fn hidden_states(&self) -> std::ops::Range<usize> {
        0..1 << self.tensors[2].len()
    }

    fn free_energies(&self) -> Vec<f64> {
        (0..self.rows.rows())
            .map(|row| {
                -log_sum_exp(self.hidden_states().map(|hidden| self.log_weight(row, hidden)))
            })
            .collect()
    }

    fn log_z(&self) -> f64 {
        log_sum_exp(self.free_energies().iter().map(|energy| -energy)) + self.volume.ln()
    }

    /// The probability of each of 16 sets of rows, among the rows that `keep` allows.
    fn distribution(&self, keep: impl Fn(usize) -> bool) -> Vec<f64> {
        let mut shares = [0.0; 16];
        for (row, (set, energy)) in sets(&self.rows).zip(self.free_energies()).enumerate() {
            shares[set] += if keep(row) { (-energy).exp() } else { 0.0 };
        }
        shares.iter().map(|share| share / shares.iter().sum::<f64>()).collect()
    }
}

/// Each row's state number, or its square of a coarse grid.
fn sets(data: &Dataset) -> impl Iterator<Item = usize> {
    data.cells().map(|row| match Vec::from_iter(row.flatten())[..] {
        [first, _, last] => (first + 3.0 * last) as usize,
        ref values => {
            let band = |column: usize| {
                ((values[column] - CENTRE[column]) / SPREAD[column] + 2.0).clamp(0.0, 3.5) as usize
            };
            band(0) + 4 * band(1)
        }
    })
}

fn narrowed(values: impl IntoIterator<Item = f64>) -> Vec<f32> {
    values.into_iter().map(|value| value as f32).collect()
}

/// With three hidden units a categorical model enumerates those, and with five its visible layer.
fn on_both_paths(tested: fn(Rbm<Tested>), untuned: fn(Rbm<Untuned>)) {
    [potts(3), potts(5), gaussian(3)].into_iter().for_each(tested);
    [potts(3), gaussian(3)].into_iter().for_each(untuned);
}

#[test]
fn free_energy_conditionals_and_log_z_match_the_energy() {
    fn check<B: Backend>(model: Rbm<B>) {
        let (truth, device) = (Truth::new(&model), model.device());
        let (visible, energies) =
            (truth.rows.to_tensor::<B>(model.units(), &device), truth.free_energies());
        assert_close(
            &download(model.free_energy(visible.clone()).unwrap()),
            &narrowed(energies.clone()),
            1e-5,
        );
        let on = |row: usize, unit: usize| {
            let states = truth.hidden_states().filter(|hidden| hidden >> unit & 1 == 1);
            states.map(|hidden| (truth.log_weight(row, hidden) + energies[row]).exp()).sum()
        };
        let expected = (0..energies.len() * model.hidden())
            .map(|place| on(place / model.hidden(), place % model.hidden()));
        assert_close(&download(model.hidden_means(visible).unwrap()), &narrowed(expected), 1e-4);

        let weights = Vec::from_iter((0..energies.len()).map(|row| truth.log_weight(row, 5).exp()));
        let found = download(
            model
                .visible_means(rows([5], model.hidden()).to_tensor(Units::Binary, &device))
                .unwrap(),
        );
        for (unit, found) in found.into_iter().enumerate() {
            let sum: f64 = (0..)
                .zip(&weights)
                .map(|(row, weight)| weight * f64::from(truth.rows.matrix.get(row, unit)))
                .sum();
            assert_close(&[found], &narrowed([sum / weights.iter().sum::<f64>()]), 1e-4);
        }

        let (found, log_z) = (model.evaluate(&truth.rows).unwrap(), truth.log_z());
        assert_close(
            &narrowed(found.log_probabilities),
            &narrowed(energies.iter().map(|energy| -energy - log_z)),
            1e-5,
        );
        assert!((found.log_z - Truth::new(&model.folded().unwrap()).log_z()).abs() < 1e-4);
    }
    on_both_paths(check, check);
}

#[test]
fn the_exact_gradient_matches_finite_differences_of_the_likelihood() {
    fn check<B: Backend>(model: Rbm<Autodiff<B>>) {
        let (truth, stack) = (Truth::new(&model), &model.stack);
        let chosen = if model.units() == Units::Gaussian { [3000, 3245, 3644] } else { [0, 7, 11] };
        let positive = Phase::uniform(stack.states(&truth.rows, chosen.into_iter()));
        let gradients = loss(&stack.upward(), positive, exact_phase(stack)).backward();
        for (tensor, param) in stack.learned().enumerate() {
            // What is learned is ln σ², and b times the mean variance.
            let moved = |index: usize, step: f64| {
                let (mut moved, mean) =
                    (
                        truth.clone(),
                        |all: &[f64]| if all.is_empty() { 1.0 } else { (all[0] + all[1]) / 2.0 },
                    );
                let own = &mut moved.tensors[tensor][index];
                *own += [step, step, step / mean(&truth.tensors[3]), *own * step.exp_m1()][tensor];
                let sharper = mean(&truth.tensors[3]) / mean(&moved.tensors[3]);
                moved.tensors[2].iter_mut().for_each(|bias| *bias *= sharper);
                let energies = moved.free_energies();
                chosen.iter().map(|&row| energies[row] / 3.0).sum::<f64>() + moved.log_z()
            };
            let expected = (0..truth.tensors[tensor].len())
                .map(|index| (moved(index, 1e-5) - moved(index, -1e-5)) / 2e-5);
            assert_close(&download(param.grad(&gradients).unwrap()), &narrowed(expected), 2e-4);
        }
    }
    [potts(3), potts(5), gaussian(3)].into_iter().for_each(check::<Tested>);
    [potts(3), gaussian(3)].into_iter().for_each(check::<Untuned>);
}

#[test]
fn every_sampler_reaches_the_distribution_and_keeps_it() {
    fn check<B: Backend>(model: Rbm<B>) {
        let truth = Truth::new(&model);
        let (expected, usual) = (
            truth.distribution(|_| true),
            Sampling { count: CHAINS, sweeps: Some(30), ..Sampling::default() },
        );
        let exact = Sampling { start: Some(Start::Exact), sweeps: Some(0), ..usual.clone() };
        let langevin = (model.units() == Units::Gaussian).then_some(1.0);
        for sampling in [
            Sampling { sweeps: Some(2), langevin: langevin.map(|_| 0.2), ..exact.clone() },
            exact,
            Sampling { start: Some(Start::Annealed), ..usual.clone() },
            Sampling { start: Some(Start::Means), langevin, ..usual.clone() },
            Sampling {
                from: Some(truth.rows.thinned(1)),
                langevin,
                sweeps: Some(60),
                ..usual.clone()
            },
            Sampling { rungs: Some(3), start: Some(Start::Means), sweeps: Some(15), ..usual },
        ] {
            assert_drawn_from(&rows(sets(&model.sample_with(&sampling).unwrap()), 4), &expected);
        }
    }
    on_both_paths(check, check);
}

#[test]
fn jumps_keep_the_distribution() {
    fn check<B: Backend>(model: Rbm<B>) {
        let exact = Sampling { start: Some(Start::Exact), sweeps: Some(0), ..Sampling::default() };
        let draws = |count| model.sample_with(&Sampling { count, ..exact.clone() }).unwrap();
        let (upward, before) = (model.stack.upward(), draws(CHAINS));
        let near = model.stack.states(&Truth::new(&model).rows.thinned(3), 0..3);
        let jump =
            |chains, key| crate::sampler::jump(&upward, chains, &near, crate::rng::Key::new(key));
        let ends = (0..4).fold(model.stack.states(&before, 0..CHAINS), jump);
        let after = Dataset::from_matrix(model.stack.rows(&ends), model.schema().clone());
        assert!(sets(&before).zip(sets(&after)).filter(|(a, b)| a != b).count() > CHAINS / 10);
        assert_drawn_from(&rows(sets(&after), 4), &Truth::new(&model).distribution(|_| true));
    }
    on_both_paths(check, check);
}

/// With no weights, small steps of the paper's dynamics have these moments.
#[test]
fn a_langevin_sweep_is_the_limit_of_small_steps() {
    let parameters =
        Parameters::<Tested>::new(Units::Gaussian, Tensor::zeros([2, 1], &Default::default()));
    let variance = Some(Tensor::from_floats([0.5, 1.5], &Default::default()));
    let model = Rbm::new(Parameters { variance, ..parameters }).unwrap();
    let from = Some(Dataset::from_measurements(vec![4.0, 4.0], 2).unwrap());
    let samples = model.sample_with(&Sampling {
        count: 40_000,
        sweeps: Some(1),
        langevin: Some(0.3),
        from,
        ..Sampling::default()
    });
    let Scale { centre, spread } = samples.unwrap().scale();
    for (column, own) in [0.5, 1.5].into_iter().enumerate() {
        let (step, kept) = (0.3 / 1000.0, 1.0 - 0.3 / 1000.0 / own);
        let (mean, variance) = (0..1000).fold((4.0, 0.0f32), |(mean, variance), _| {
            (mean * kept, variance * kept * kept + 2.0 * step)
        });
        assert_close(&[centre[column], spread[column]], &[mean, variance.sqrt()], 0.005);
    }
}

#[test]
fn denoised_samples_are_the_means_of_hidden_states() {
    let (model, sampling) =
        (gaussian::<Tested>(1), Sampling { denoise: true, ..Sampling::default() });
    let means = download(
        model.visible_means(Tensor::from_floats([[0.0], [1.0]], &model.device())).unwrap(),
    );
    for row in model.sample_with(&sampling).unwrap().cells() {
        let row = Vec::from_iter(row.flatten());
        assert!(
            means
                .chunks(row.len())
                .any(|mean| mean.iter().zip(&row).all(|(a, b)| (a - b).abs() <= 1e-4 * a.abs()))
        );
    }
}

#[test]
fn clamps_and_imputation_follow_the_conditional() {
    fn check<B: Backend>(model: Rbm<B>) {
        let (truth, row) =
            (Truth::new(&model), if model.units() == Units::Gaussian { 3500 } else { 2 });
        let firsts = Vec::from_iter(truth.rows.cells().flat_map(|row| row.flatten().take(1)));
        let held = firsts[row];
        let fits = |row: usize| firsts[row] == held;
        let clamp = model.parse_clamp(&format!("1={held}")).unwrap();
        let samples = model.sample_with(&Sampling {
            count: CHAINS,
            sweeps: Some(30),
            clamp,
            ..Sampling::default()
        });
        assert_drawn_from(&rows(sets(&samples.unwrap()), 4), &truth.distribution(fits));

        let mask = Vec::from_iter((0..model.columns()).map(|column| column > 0));
        let filled = model
            .impute(&truth.rows.select(&[row]).with_missing(&mask).unwrap(), &Imputation::default())
            .unwrap();
        let weights = truth
            .free_energies()
            .into_iter()
            .enumerate()
            .map(|(row, energy)| f32::from(fits(row)) * (-energy).exp() as f32);
        let expected =
            narrowed(truth.rows.clone().with_weights(weights.collect()).unwrap().frequencies());
        for (found, expected) in download(filled.to_tensor::<B>(model.units(), &model.device()))
            .into_iter()
            .zip(&expected)
        {
            assert!((found - expected).abs() < 0.02, "{found} for {expected}");
        }
        if model.units() == Units::Categorical {
            let state = filled.cells().flatten().nth(2).flatten().unwrap() as usize;
            assert!(expected[4..].iter().all(|&share| share <= expected[4 + state]));
        }
    }
    on_both_paths(check, check);
}

#[test]
fn annealing_finds_log_z_within_its_proven_bounds() {
    fn check<B: Backend>(model: Rbm<B>) {
        let data = model.sample(100, 30, 0).unwrap();
        let found =
            model.anneal(&data, &Annealing { steps: Some(500), ..Annealing::default() }).unwrap();
        let exact = model.evaluate(&data).unwrap();
        assert!(
            (found.log_likelihood().unwrap() - exact.log_likelihood).abs() < 0.05,
            "{found:?} for {}",
            exact.log_z
        );
        assert!((found.reverse.value - exact.log_z).abs() < 0.1, "{found:?} for {}", exact.log_z);
        assert!(found.proven[0] <= exact.log_z + 1e-3 && exact.log_z <= found.proven[1]);
    }
    on_both_paths(check, check);
    check::<Tested>(gaussian(1));
}

#[test]
fn the_pseudo_likelihood_of_states_matches_its_definition() {
    let model = potts::<Tested>(5);
    let (truth, weight) = (Truth::new(&model), Truth::new(&model).distribution(|_| true));
    let given = |row: usize, alike: &dyn Fn(usize) -> bool| {
        (weight[row]
            / (0..12).filter(|&other| alike(other)).map(|other| weight[other]).sum::<f64>())
        .ln()
    };
    let expected = (0..12).map(|row| {
        given(row, &|other| other / 3 == row / 3) + given(row, &|other| other % 3 == row % 3)
    });
    assert_close(
        &narrowed(model.score_rows(&truth.rows, 0).unwrap().pseudo_likelihood.unwrap()),
        &narrowed(expected),
        1e-4,
    );
}

#[test]
fn two_states_are_a_binary_unit() {
    let binary = strong::<Tested>(Units::Binary).folded().unwrap();
    let own = binary.parameters();
    let paired =
        |on: Tensor<Tested, 2>| Tensor::stack::<3>(vec![on.zeros_like(), on], 1).reshape([8, -1]);
    let pairs = Rbm::new(Parameters {
        visible_bias: paired(own.visible_bias.unsqueeze_dim(1)).flatten(0, 1),
        hidden_bias: own.hidden_bias,
        schema: states(&[2; 4]),
        ..Parameters::new(Units::Categorical, paired(own.weight))
    })
    .unwrap();
    let labels = Vec::from_iter(rows(0..16, 4).iter().flatten().map(|on| u8::from(on).to_string()));
    let [found, expected] = [
        pairs.evaluate(&Dataset::from_labels(&labels, 4).unwrap()),
        binary.evaluate(&rows(0..16, 4)),
    ]
    .map(Result::unwrap);
    assert!((found.log_z - expected.log_z).abs() < 1e-5);
    assert_close(&narrowed(found.log_probabilities), &narrowed(expected.log_probabilities), 1e-5);
}

#[test]
fn the_gauge_and_an_export_keep_the_distribution() {
    for mut model in [potts::<Tested>(3), gaussian(3)] {
        let (expected, folder) =
            (Truth::new(&model).distribution(|_| true), tempfile::tempdir().unwrap());
        model.stack = model.stack.in_gauge();
        let path = folder.path().join("model.safetensors");
        model.export(&path).unwrap();
        let found = Truth::new(&Rbm::<Tested>::load(&path, &model.device()).unwrap());
        assert_close(&narrowed(found.distribution(|_| true)), &narrowed(expected), 1e-4);
        if model.units() == Units::Categorical {
            let [weight, bias, ..] = &found.tensors;
            assert!(
                weight[..9].iter().step_by(3).sum::<f64>().abs() < 1e-5
                    && bias[4..].iter().sum::<f64>().abs() < 1e-5
            );
        }
    }
}
