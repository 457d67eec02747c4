//! Stacks of models with at most 64 units a layer, for which setting up tiles would cost more than
//! the arithmetic. A state is one word, and one call serves every repeat.
//!
//! Fields come from a table with an entry for each pattern of each four bits. The gradient is that
//! look-up backwards: each row adds to the entries that it read.

use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::{Array3, ArrayView3, Axis};

use super::activation::{Marginal, low_bits};
use super::bits::mask;
use super::random::Uniforms;
use super::tile::{self, LANES, Strip, Vector, WIDTH};
use super::{Isa, Levels, math};
use crate::rng::Key;

const GROUP: usize = 4;
const PATTERNS: usize = 1 << GROUP;

/// The first `N` vectors of a strip.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Row<const N: usize>([Vector; N]);

/// For each group of source units and each of its patterns, a row of the target layer.
type Table<const N: usize> = [[Row<N>; PATTERNS]];

/// Calls a kernel with as few vectors to a row as hold this many units.
macro_rules! sized {
    ($isa:expr, $units:expr, $kernel:ident($($argument:expr),*)) => {
        dispatch!($isa, simd => match $units.div_ceil(LANES) {
            1 => $kernel::<_, 1>(simd, $($argument),*),
            2 => $kernel::<_, 2>(simd, $($argument),*),
            3 => $kernel::<_, 3>(simd, $($argument),*),
            _ => $kernel::<_, 4>(simd, $($argument),*),
        })
    };
}

/// Like a [`Projection`](super::Projection), with each slice holding every repeat in turn.
#[derive(Clone, Copy)]
pub struct SmallModels<'a> {
    pub isa: Isa,
    /// `[repeats, source, target]`, in any layout.
    pub weight: ArrayView3<'a, f32>,
    pub source_offset: &'a [f32],
    pub target_bias: &'a [f32],
    pub source: Levels,
    pub target: Levels,
}

/// What the free energy of some states leaves behind for its gradient.
#[derive(Debug)]
pub struct SmallEnergy {
    isa: Isa,
    shape: [usize; 3],
    states: Vec<u64>,
    source_offset: Vec<f32>,
    source: Levels,
    /// ∂F/∂x for each row's fields x.
    slopes: Vec<Vector>,
}

impl SmallModels<'_> {
    pub fn suit(sources: usize, targets: usize) -> bool {
        sources.max(targets) <= WIDTH
    }

    /// A draw of the target layer, given each of `states`.
    pub fn draw(&self, states: &[u64], key: Key) -> Vec<u64> {
        sized!(self.isa, self.weight.dim().2, draw(self, states, key))
    }

    /// The free energy of each of `states`.
    pub fn free_energy(
        &self,
        source_bias: &[f32],
        target_offset: &[f32],
        states: Vec<u64>,
    ) -> (Vec<f32>, SmallEnergy) {
        let (isa, shape, source) = (self.isa, self.weight.dim().into(), self.source);
        let (energies, slopes) = sized!(
            isa,
            self.weight.dim().2,
            free_energy(self, source_bias, target_offset, &states)
        );
        (
            energies,
            SmallEnergy {
                isa,
                shape,
                states,
                source_offset: self.source_offset.to_vec(),
                source,
                slopes,
            },
        )
    }
}

impl SmallEnergy {
    /// The gradients of the free energies, summed with `weights`, with respect to the weight and
    /// the source and target biases.
    pub fn gradient(&self, weights: &[f32]) -> [Array3<f32>; 3] {
        let [repeats, sources, targets] = self.shape;
        let [weight, source_bias, target_bias] = sized!(self.isa, targets, gradient(self, weights));
        [(weight, sources, targets), (source_bias, 1, sources), (target_bias, 1, targets)].map(
            |(values, rows, columns)| {
                Array3::from_shape_vec((repeats, rows, columns), values)
                    .expect("a value for each place")
            },
        )
    }
}

impl<const N: usize> Row<N> {
    const ZERO: Self = Self([[0.0; LANES]; N]);

    #[inline(always)]
    fn of(strip: &Strip) -> Self {
        Self(*strip.0.as_chunks().0.first_chunk().expect("a strip is the longest row"))
    }

    #[inline(always)]
    fn plus<S: Simd>(mut self, simd: S, other: &Self) -> Self {
        for (sum, other) in self.0.iter_mut().zip(&other.0) {
            (f32x16::load_array_ref(simd, sum) + f32x16::load_array_ref(simd, other))
                .store_array(sum);
        }
        self
    }

    #[inline(always)]
    fn plus_scaled<S: Simd>(mut self, simd: S, scale: f32, other: &Self) -> Self {
        for (sum, other) in self.0.iter_mut().zip(&other.0) {
            f32x16::load_array_ref(simd, other)
                .mul_add(scale, f32x16::load_array_ref(simd, sum))
                .store_array(sum);
        }
        self
    }
}

/// One repeat's table, in memory that the next repeat reuses.
struct Fields<const N: usize> {
    weights: Vec<Strip>,
    table: Vec<[Row<N>; PATTERNS]>,
}

impl<const N: usize> Fields<N> {
    fn new(sources: usize) -> Self {
        Self {
            weights: vec![Strip::ZERO; sources],
            table: vec![[Row::ZERO; PATTERNS]; sources.div_ceil(GROUP)],
        }
    }

    #[inline(always)]
    fn load<S: Simd>(&mut self, simd: S, models: &SmallModels, repeat: usize) {
        let (_, sources, targets) = models.weight.dim();
        tile::read(
            simd,
            models.weight.index_axis(Axis(0), repeat),
            0,
            0..targets,
            &mut self.weights,
        );
        let mut all_off =
            Row::of(&Strip::padded(&models.target_bias[repeat * targets..][..targets]));
        for (weights, offset) in self.weights.iter().zip(&models.source_offset[repeat * sources..])
        {
            all_off = all_off.plus_scaled(simd, models.source.off - offset, &Row::of(weights));
        }
        self.table[0][0] = all_off;
        for (entries, group) in self.table.iter_mut().zip(self.weights.chunks(GROUP)) {
            for (bit, weights) in group.iter().enumerate() {
                let (without, with) = entries.split_at_mut(1 << bit);
                for (without, with) in without.iter().zip(with) {
                    *with = without.plus_scaled(simd, models.source.span(), &Row::of(weights));
                }
            }
        }
    }
}

#[inline(always)]
fn look_up<S: Simd, const N: usize>(simd: S, table: &Table<N>, mut state: u64) -> Row<N> {
    let mut sum = Row::ZERO;
    for entries in table {
        sum = sum.plus(simd, &entries[state as usize % PATTERNS]);
        state >>= GROUP;
    }
    sum
}

#[inline(always)]
fn masked<S: Simd>(simd: S, state: u64, index: usize, values: f32x16<S>) -> f32x16<S> {
    mask(simd, state, index).select(values, f32x16::splat(simd, 0.0))
}

#[simd]
fn draw<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    states: &[u64],
    key: Key,
) -> Vec<u64> {
    let (repeats, sources, targets) = models.weight.dim();
    let (mut fields, uniforms) = (Fields::<N>::new(sources), Uniforms::new(simd, key));
    let (mut drawn, mut quad_draws) =
        (Vec::with_capacity(states.len()), [[f32x16::splat(simd, 0.0); 4]; N]);
    for (repeat, states) in states.chunks(states.len() / repeats).enumerate() {
        fields.load(simd, models, repeat);
        for (quad, states) in states.chunks(4).enumerate() {
            for (index, draws) in quad_draws.iter_mut().enumerate() {
                *draws = uniforms.get(repeat, quad, index * LANES);
            }
            for (row, &state) in states.iter().enumerate() {
                let mut word = 0;
                for (index, (fields, draws)) in
                    look_up(simd, &fields.table, state).0.iter().zip(&quad_draws).enumerate()
                {
                    word |= models.target.draw(f32x16::load_array_ref(simd, fields), draws[row])
                        << (index * LANES);
                }
                drawn.push(word & low_bits(targets));
            }
        }
    }
    drawn
}

#[simd]
fn free_energy<S: Simd, const N: usize>(
    simd: S,
    models: &SmallModels,
    source_bias: &[f32],
    target_offset: &[f32],
    states: &[u64],
) -> (Vec<f32>, Vec<Vector>) {
    let ((repeats, sources, targets), source) = (models.weight.dim(), models.source);
    let (mut fields, mut slopes) =
        (Fields::<N>::new(sources), Vec::with_capacity(N * states.len()));
    let (mut energies, mut products) =
        (Vec::with_capacity(states.len()), Vec::with_capacity(states.len()));
    for (repeat, states) in states.chunks(states.len() / repeats).enumerate() {
        fields.load(simd, models, repeat);
        let marginal = Marginal::new(models.target, &target_offset[repeat * targets..][..targets]);
        let (bias, offset) = (
            &source_bias[repeat * sources..][..sources],
            &models.source_offset[repeat * sources..],
        );
        let all_off: f32 =
            bias.iter().zip(offset).map(|(bias, offset)| bias * (source.off - offset)).sum();
        let bias = Strip::padded(bias);
        for &state in states {
            let mut row = look_up(simd, &fields.table, state);
            let [linear, product] = marginal.apply(simd, &mut row.0);
            let mut on = f32x16::splat(simd, 0.0);
            for index in 0..sources.div_ceil(LANES) {
                on += masked(simd, state, index, bias.get(simd, index));
            }
            slopes.extend(row.0);
            energies.push(linear - all_off - source.span() * on.reduce_sum());
            products.push(product);
        }
    }
    math::subtract_logs(simd, &mut energies, &products);
    (energies, slopes)
}

#[simd]
fn gradient<S: Simd, const N: usize>(
    simd: S,
    energy: &SmallEnergy,
    weights: &[f32],
) -> [Vec<f32>; 3] {
    let ([repeats, sources, targets], source) = (energy.shape, energy.source);
    let [mut weight, mut source_bias, mut target_bias] =
        [sources * targets, sources, targets].map(|size| Vec::with_capacity(repeats * size));
    let mut table = vec![[Row::<N>::ZERO; PATTERNS]; sources.div_ceil(GROUP)];
    let mut unit_sums = vec![Row::<N>::ZERO; table.len() * GROUP];
    let rows = weights.len() / repeats;
    for (repeat, offsets) in energy.source_offset.chunks(sources).enumerate() {
        let (states, slopes) =
            (&energy.states[repeat * rows..][..rows], &energy.slopes[repeat * rows * N..]);
        let (mut on, mut total_weight) = (Strip::ZERO, 0.0);
        for ((&state, slopes), &row_weight) in
            states.iter().zip(slopes.as_chunks().0).zip(&weights[repeat * rows..])
        {
            for (group, entries) in table.iter_mut().enumerate() {
                let entry = &mut entries[(state >> (group * GROUP)) as usize % PATTERNS];
                *entry = entry.plus_scaled(simd, row_weight, &Row(*slopes));
            }
            for index in 0..sources.div_ceil(LANES) {
                on.set(
                    index,
                    on.get(simd, index)
                        + masked(simd, state, index, f32x16::splat(simd, row_weight)),
                );
            }
            total_weight += row_weight;
        }

        // Folding a group's upper half onto its lower gives the top unit's sum, and so on down.
        let mut total = Row::ZERO;
        for (entries, sums) in table.iter_mut().zip(unit_sums.chunks_mut(GROUP)) {
            for (bit, sum) in sums.iter_mut().enumerate().rev() {
                let ((without, with), mut with_unit) = (entries.split_at_mut(1 << bit), Row::ZERO);
                for (without, with) in without.iter_mut().zip(with) {
                    (with_unit, *without, *with) =
                        (with_unit.plus(simd, with), without.plus(simd, with), Row::ZERO);
                }
                *sum = with_unit;
            }
            total = std::mem::replace(&mut entries[0], Row::ZERO);
        }
        for ((offset, sum), on) in offsets.iter().zip(&unit_sums).zip(on.0) {
            let shift = source.off - offset;
            let row =
                Row::ZERO.plus_scaled(simd, shift, &total).plus_scaled(simd, source.span(), sum);
            weight.extend_from_slice(&row.0.as_flattened()[..targets]);
            source_bias.push(-(source.span() * on + shift * total_weight));
        }
        target_bias.extend_from_slice(&total.0.as_flattened()[..targets]);
    }
    [weight, source_bias, target_bias]
}
