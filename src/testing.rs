//! What the unit tests share: backends, models, and the truth by enumeration in f64.

use burn::prelude::{Backend, Tensor};
use proptest::test_runner::{Config, RngSeed};
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use crate::backend::{download, random, upload};
use crate::data::Dataset;
use crate::kernel::{BitMatrix, Distribution};
use crate::model::{Parameters, Rbm};
use crate::rng::Key;
use crate::unit::Units;

/// The backend that the suite runs on: the GPU's, if one is compiled in.
pub type Tested = cfg_select! {
    feature = "cuda" => crate::Cuda,
    feature = "wgpu" => crate::Wgpu,
    _ => crate::Cpu,
};
pub const IS_GPU: bool = cfg!(feature = "gpu");
/// A backend that takes the plain path.
pub type Untuned = burn_flex::Flex;

pub const UNITS: [Units; 2] = [Units::Binary, Units::Spin];

impl Dataset {
    pub(crate) fn bits(&self) -> &BitMatrix {
        self.matrix.bits().unwrap()
    }
}

/// The same cases on every run.
pub fn cases(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// Requires agreement to a share of the largest expected magnitude.
#[track_caller]
pub fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    assert_eq!(found.len(), expected.len());
    let bound =
        tolerance * expected.iter().fold(1e-3, |largest: f32, value| largest.max(value.abs()));
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= bound,
            "[{index}] is {found}, not {expected} ± {bound}"
        );
    }
}

pub fn coins(seed: u64, count: usize, density: f64) -> Vec<bool> {
    let mut stream = Key::new(seed).stream();
    (0..count).map(|_| stream.random_bool(density)).collect()
}

pub fn normal<B: Backend>(key: Key, shape: [usize; 3]) -> Tensor<B, 3> {
    let draws = random::<Untuned>(Distribution::Normal, key, shape, &Default::default());
    upload(download(draws), shape, &Default::default())
}

/// A model with weights of this spread, and biases and offsets that are not zero.
pub fn random_model<B: Backend>(
    units: Units,
    visible: usize,
    hidden: usize,
    spread: f32,
    seed: u64,
) -> Rbm<B> {
    let key = Key::new(seed);
    let vector = |index, size| normal::<B>(key.at(index), [1, 1, size]).flatten(0, 2) * 0.4;
    let parameters = Parameters {
        visible_bias: vector(0, visible),
        hidden_bias: Some(vector(1, hidden)),
        visible_offset: vector(2, visible),
        hidden_offset: vector(3, hidden),
        ..Parameters::new(units, normal::<B>(key, [1, visible, hidden]).squeeze_dim(0) * spread)
    };
    Rbm::new(parameters).unwrap()
}

/// A model of 4 × 3 whose weights are strong, since weak ones let a broken sampler pass.
pub fn strong<B: Backend>(units: Units) -> Rbm<B> {
    random_model(units, 4, 3, 2.0 / units.levels().span().powi(2), 1)
}

/// A small model, computed from its energy alone. State number n has unit i on if bit i is set.
#[derive(Clone)]
pub struct Enumerated {
    pub units: Units,
    /// W, a and b.
    pub learned: [Vec<f64>; 3],
    /// μ and λ.
    pub offsets: [Vec<f64>; 2],
}

impl Enumerated {
    pub fn new<B: Backend>(model: &Rbm<B>) -> Self {
        let link = model.stack.upward();
        let values = |tensor| download::<B, 3>(tensor).into_iter().map(f64::from).collect();
        Self {
            units: model.units(),
            learned: [link.weight, link.source.bias, link.target.bias].map(values),
            offsets: [link.source.offset, link.target.offset].map(values),
        }
    }

    /// The numbers of visible and hidden states.
    pub fn states(&self) -> [usize; 2] {
        [0, 1].map(|layer| 1 << self.offsets[layer].len())
    }

    pub fn energy(&self, visible: usize, hidden: usize) -> f64 {
        let centred = |state: usize, offsets: &[f64]| -> Vec<f64> {
            let value = |unit: usize| f64::from(self.units.mean((state >> unit & 1) as f64));
            offsets.iter().enumerate().map(|(unit, offset)| value(unit) - offset).collect()
        };
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (v, h, [w, a, b]) =
            (centred(visible, &self.offsets[0]), centred(hidden, &self.offsets[1]), &self.learned);
        -dot(a, &v)
            - dot(b, &h)
            - dot(&v, &Vec::from_iter(w.chunks(h.len()).map(|row| dot(row, &h))))
    }

    pub fn free_energy(&self, visible: usize) -> f64 {
        let energies =
            Vec::from_iter((0..self.states()[1]).map(|hidden| self.energy(visible, hidden)));
        let lowest = energies.iter().copied().fold(f64::INFINITY, f64::min);
        lowest - energies.iter().map(|energy| (lowest - energy).exp()).sum::<f64>().ln()
    }

    /// The probability of each visible state.
    pub fn distribution(&self) -> Vec<f64> {
        boltzmann((0..self.states()[0]).map(|visible| self.free_energy(visible)))
    }

    pub fn hidden_given(&self, visible: usize) -> Vec<f64> {
        boltzmann((0..self.states()[1]).map(|hidden| self.energy(visible, hidden)))
    }

    /// The distribution of visible states drawn from this distribution of hidden ones.
    pub fn visible_from(&self, hidden: &[f64]) -> Vec<f64> {
        mix(hidden, |hidden| {
            boltzmann((0..self.states()[0]).map(|visible| self.energy(visible, hidden)))
        })
    }

    /// A distribution of visible states after some Gibbs sweeps.
    pub fn swept(&self, start: &[f64], sweeps: usize) -> Vec<f64> {
        (0..sweeps).fold(start.to_vec(), |visible, _| {
            self.visible_from(&mix(&visible, |visible| self.hidden_given(visible)))
        })
    }

    /// The gradient of the free energies summed with these weights, by central differences.
    pub fn gradient(&self, weights: &[f64]) -> Vec<f32> {
        const STEP: f64 = 1e-5;
        let sum = |parameter: usize, index: usize, step: f64| {
            let mut moved = self.clone();
            moved.learned[parameter][index] += step;
            weights
                .iter()
                .enumerate()
                .map(|(visible, weight)| weight * moved.free_energy(visible))
                .sum::<f64>()
        };
        let places = (0..3).flat_map(|parameter| {
            (0..self.learned[parameter].len()).map(move |index| (parameter, index))
        });
        places
            .map(|(parameter, index)| {
                ((sum(parameter, index, STEP) - sum(parameter, index, -STEP)) / (2.0 * STEP)) as f32
            })
            .collect()
    }
}

fn boltzmann(energies: impl Iterator<Item = f64>) -> Vec<f64> {
    let weights = Vec::from_iter(energies.map(|energy| (-energy).exp()));
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / total).collect()
}

fn mix(weights: &[f64], part: impl Fn(usize) -> Vec<f64>) -> Vec<f64> {
    let parts = Vec::from_iter((0..weights.len()).map(part));
    (0..parts[0].len())
        .map(|state| parts.iter().zip(weights).map(|(part, weight)| part[state] * weight).sum())
        .collect()
}

/// A row for each state number.
pub fn rows(states: impl IntoIterator<Item = usize>, columns: usize) -> Dataset {
    let values =
        states.into_iter().flat_map(|state| (0..columns).map(move |unit| state >> unit & 1 == 1));
    Dataset::new(&Vec::from_iter(values), columns).unwrap()
}

/// Independent rows from a distribution over states.
pub fn drawn_from(distribution: &[f64], count: usize, seed: u64) -> Dataset {
    let (mut stream, states) = (Key::new(seed).stream(), WeightedIndex::new(distribution).unwrap());
    rows((0..count).map(|_| stream.sample(&states)), distribution.len().ilog2() as usize)
}

/// The share of the rows in each state.
pub fn histogram(rows: &Dataset) -> Vec<f64> {
    let mut shares = vec![0.0; 1 << rows.columns()];
    rows.bits()
        .words()
        .iter()
        .for_each(|&state| shares[state as usize] += 1.0 / rows.rows() as f64);
    shares
}

/// Requires each state's count to be within five standard deviations, plus one, of its expectation.
#[track_caller]
pub fn assert_drawn_from(rows: &Dataset, distribution: &[f64]) {
    let count = rows.rows() as f64;
    for (state, (found, expected)) in histogram(rows).into_iter().zip(distribution).enumerate() {
        let bound = (5.0 * (count * expected * (1.0 - expected)).sqrt() + 1.0) / count;
        assert!(
            (found - expected).abs() <= bound,
            "state {state} has {found}, not {expected} ± {bound}"
        );
    }
}
