//! Each estimator's negative phase against its own expectation, by enumeration.

use burn::prelude::{Backend, Tensor};
use burn_autodiff::Autodiff;

use super::*;
use crate::backend::download;
use crate::data::Dataset;
use crate::model::{Parameters, Phase, Rbm};
use crate::rng::Key;
use crate::testing::*;
use crate::unit::Units;

const CHAINS: usize = 20_000;
const DATA: [usize; 3] = [1, 6, 15];

fn chains<B: Backend>(estimator: Estimator, count: usize, rungs: usize) -> Chains<B> {
    Chains {
        estimator,
        count: Some(count),
        rungs,
        belief: None,
        noise: None,
        stopped: Vec::new(),
        tally: Tally::default(),
    }
}

fn step<B: Backend>(
    chains: &mut Chains<B>,
    model: &Rbm<B>,
    data: &Dataset,
    sweeps: usize,
    update: u64,
) -> (Dataset, Option<Vec<f32>>) {
    let states = model.stack.states(data, 0..data.rows());
    let phase = chains.negative_phase(
        &model.stack,
        &Batch { states, pace: sweeps.into(), update: update as usize, key: Key::new(update) },
    );
    (Dataset::from_bits(phase.states.to_bits(model.units().levels())), phase.weights.map(download))
}

fn on_both_paths_and_units(tested: fn(Rbm<Tested>), untuned: fn(Rbm<Untuned>)) {
    for units in UNITS {
        tested(strong(units));
        untuned(strong(units));
    }
}

#[test]
fn cd_has_its_k_step_expectation_and_pcd_adds_up_its_steps() {
    fn check<B: Backend>(model: Rbm<B>) {
        let (truth, data) = (Enumerated::new(&model), rows(DATA, 4));
        for (estimator, sweeps, totals) in
            [(Estimator::Cd, 1, [1, 1]), (Estimator::Cd, 3, [3, 3]), (Estimator::Pcd, 1, [1, 2])]
        {
            let mut chains = chains(estimator, CHAINS, 1);
            for (update, total) in (0..).zip(totals) {
                let (drawn, weights) = step(&mut chains, &model, &data, sweeps, update);
                assert_drawn_from(&drawn, &truth.swept(&histogram(&data), total));
                assert!(weights.is_none());
            }
        }
    }
    on_both_paths_and_units(check, check);
}

#[test]
fn weighted_chains_move_as_plain_ones_and_weigh_their_probability() {
    fn check<B: Backend>(model: Rbm<B>) {
        let (p, data) = (Enumerated::new(&model).distribution(), rows(DATA, 4));
        for (weighted, plain) in
            [(Estimator::Wcd, Estimator::Cd), (Estimator::Wpcd, Estimator::Pcd)]
        {
            let (mut weighted, mut plain) = (chains(weighted, 50, 1), chains(plain, 50, 1));
            for update in 0..2 {
                let (drawn, weights) = step(&mut weighted, &model, &data, 2, update);
                assert_eq!(drawn, step(&mut plain, &model, &data, 2, update).0);
                let total: f64 = drawn.bits().words().iter().map(|&state| p[state as usize]).sum();
                let expected = Vec::from_iter(
                    drawn.bits().words().iter().map(|&state| (p[state as usize] / total) as f32),
                );
                assert_close(&weights.unwrap(), &expected, 1e-4);
                let size =
                    weighted.tally.take(weighted.estimator, 1)[0].effective_size.unwrap() as f32;
                assert_close(
                    &[size],
                    &[expected.iter().map(|weight| weight * weight).sum::<f32>().recip()],
                    1e-4,
                );
            }
        }
    }
    on_both_paths_and_units(check, check);
}

#[test]
fn weights_that_all_but_one_underflow_leave_that_one() {
    let model = random_model::<Tested>(Units::Spin, 4, 3, 1000.0, 1);
    let (truth, mut chains) = (Enumerated::new(&model), chains(Estimator::Wcd, 3, 1));
    let best =
        DATA.into_iter().min_by(|&a, &b| truth.free_energy(a).total_cmp(&truth.free_energy(b)));
    let weights = step(&mut chains, &model, &rows(DATA, 4), 0, 0).1.unwrap();
    assert_close(&weights, &DATA.map(|state| f32::from(Some(state) == best)), 1e-7);
    assert_eq!(chains.tally.take(Estimator::Wcd, 1)[0].effective_size, Some(1.0));
}

#[test]
fn fewer_chains_than_rows_favour_no_row() {
    let (model, data, mut chains) =
        (strong::<Tested>(Units::Binary), rows(DATA, 4), chains(Estimator::Cd, 1, 1));
    let starts = (0..600)
        .map(|update| step(&mut chains, &model, &data, 0, update).0.bits().words()[0] as usize);
    assert_drawn_from(&rows(starts, 4), &histogram(&data));
}

/// The distribution of the visible units when the energy is multiplied by β.
fn tempered(truth: &Enumerated, beta: f64) -> Vec<f64> {
    let learned =
        truth.learned.clone().map(|values| values.iter().map(|value| beta * value).collect());
    Enumerated { learned, ..truth.clone() }.distribution()
}

#[test]
fn tempering_keeps_every_rungs_distribution_and_reports_its_swap_rates() {
    fn check<B: Backend>(model: Rbm<B>) {
        for count in [2, 7] {
            let (truth, levels) = (Enumerated::new(&model), model.units().levels());
            let exact = Vec::from_iter(
                (0..count).map(|rung| tempered(&truth, rung as f64 / (count - 1) as f64)),
            );
            let mut chains = chains(Estimator::Pt, CHAINS, count);
            let start = |(seed, exact): (u64, &Vec<f64>)| {
                model.stack.states(&drawn_from(exact, CHAINS, seed), 0..CHAINS)
            };
            chains.stopped = (0..).zip(&exact).map(start).collect();
            assert_drawn_from(
                &step(&mut chains, &model, &rows(DATA, 4), 1, 0).0,
                &exact[count - 1],
            );
            for (states, exact) in chains.stopped.iter().zip(&exact) {
                assert_drawn_from(&Dataset::from_bits(states.to_bits(levels)), exact);
            }
            let rates = chains.tally.take(Estimator::Pt, 1).remove(0).swap_rates;
            assert_eq!(rates.len(), count - 1);
            for (rate, pair) in rates.iter().zip(exact.windows(2)) {
                let flow = |index: usize| {
                    (pair[0][index / 16] * pair[1][index % 16])
                        .min(pair[0][index % 16] * pair[1][index / 16])
                };
                assert!((rate - (0..256).map(flow).sum::<f64>()).abs() < 0.015, "{rates:?}");
            }
        }
    }
    on_both_paths_and_units(check, check);
}

#[test]
fn tempering_crosses_a_barrier_that_stops_gibbs() {
    // Two modes, all on and all off, with every path between them improbable.
    let weight = Tensor::<Tested, 2>::full([4, 3], 2.5, &Default::default());
    let (model, data) = (Rbm::new(Parameters::new(Units::Spin, weight)).unwrap(), rows([15], 4));
    let after = |estimator, rungs| {
        let mut chains = chains(estimator, 4000, rungs);
        (0..60)
            .map(|update| step(&mut chains, &model, &data, 1, update).0)
            .reduce(|_, last| last)
            .unwrap()
    };
    assert!(histogram(&after(Estimator::Pcd, 1))[15] > 0.99);
    assert_drawn_from(&after(Estimator::Pt, 8), &Enumerated::new(&model).distribution());
}

#[test]
fn the_exact_gradient_is_that_of_the_likelihood_from_either_layer() {
    fn check<B: Backend>(units: Units, hidden: usize) {
        let (model, data) = (random_model::<Autodiff<B>>(units, 4, hidden, 1.0, 2), rows(DATA, 4));
        let positive = Phase::uniform(model.stack.states(&data, 0..3));
        let gradients =
            crate::model::loss(&model.stack.upward(), positive, exact_phase(&model.stack))
                .backward();
        let found = Vec::from_iter(
            model.stack.learned().flat_map(|param| download(param.grad(&gradients).unwrap())),
        );
        let truth = Enumerated::new(&model);
        let weights = Vec::from_iter(
            histogram(&data).iter().zip(truth.distribution()).map(|(data, model)| data - model),
        );
        assert_close(&found, &truth.gradient(&weights), 1e-4);
    }
    for units in UNITS {
        for hidden in [2, 6] {
            check::<Tested>(units, hidden);
            check::<Untuned>(units, hidden);
        }
    }
}
