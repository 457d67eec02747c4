//! What each kind of unit does with its fields, `[repeats, rows, units]`, as plain tensor code.

use std::f32::consts::TAU;

use burn::prelude::{Backend, Int, Tensor};
use burn::tensor::activation::sigmoid;

use super::{Side, States, ops, random};
use crate::kernel::{Distribution, Groups, Kind};
use crate::rng::Key;

impl<B: Backend> Side<B> {
    pub(super) fn means(&self, fields: Tensor<B, 3>) -> Tensor<B, 3> {
        match &self.kind {
            Kind::Two => {
                sigmoid(fields * self.levels.span()) * self.levels.span() + self.levels.off
            }
            Kind::OneHot(groups) => {
                (fields.clone() - to_units(groups, log_sums(groups, fields))).exp()
            }
            Kind::Normal(precision) => fields * reciprocal(precision.clone()),
        }
    }

    /// A draw with the energy times β.
    pub(super) fn draw(&self, fields: Tensor<B, 3>, beta: f32, key: Key) -> States<B> {
        let (levels, [repeats, rows, units], device) =
            (self.levels, fields.dims(), fields.device());
        let noise = |distribution| random(distribution, key, [repeats, rows, units], &device);
        States::Values(match &self.kind {
            Kind::Two => {
                let on =
                    noise(Distribution::Uniform).lower(sigmoid(fields * (beta * levels.span())));
                on.float() * levels.span() + levels.off
            }
            Kind::OneHot(groups) => {
                let uniforms =
                    random(Distribution::Uniform, key, [repeats, groups.count(), rows], &device);
                let padded = padded(groups, fields * beta);
                let sums = (padded.clone() - padded.max_dim(3)).exp().cumsum(3);
                let shares = sums.clone().max_dim(3) * uniforms.swap_dims(1, 2).unsqueeze_dim(3);
                let chosen = (sums - shares).lower_elem(0.0).float().sum_dim(3).squeeze_dim(3);
                let places = indices::<B>(groups.iter().flat_map(|group| 0..group.len()), &device);
                (to_units(groups, chosen) - places.float().unsqueeze()).equal_elem(0.0).float()
            }
            Kind::Normal(precision) => {
                self.means(fields) + noise(Distribution::Normal) / (precision.clone() * beta).sqrt()
            }
        })
    }

    /// Γ for each unit or group: the logarithm of the sum or the integral of exp(v·x) over its states.
    pub(super) fn log_normalisers(&self, fields: Tensor<B, 3>) -> Tensor<B, 3> {
        match &self.kind {
            // Burn's own softplus overflows. This form doesn't, and unlike `max(y, 0)` it has the right
            // gradient at exactly zero, where a new model's fields can be.
            Kind::Two => {
                let (levels, size) = (self.levels, fields.clone().abs() * self.levels.span());
                fields * ((levels.off + levels.on) / 2.0)
                    + size.clone() / 2.0
                    + log(size.neg().exp() + 1.0)
            }
            Kind::OneHot(groups) => log_sums(groups, fields),
            Kind::Normal(precision) => {
                (self.means(fields.clone()) * fields - log(precision.clone() / TAU)) / 2.0
            }
        }
    }

    /// ln Z of the first repeat's layer, if it had no other.
    pub fn log_z(&self) -> f64 {
        let terms = self.log_normalisers(self.bias.clone());
        let count = terms.dims()[2];
        ops().download(terms).into_iter().take(count).map(f64::from).sum()
    }

    /// What the layer alone takes from the energy of these states of it, `[repeats, rows, 1]`.
    pub(super) fn own_terms(&self, values: Tensor<B, 3>) -> Tensor<B, 3> {
        let linear = (values.clone() - self.offset.clone()) * self.bias.clone();
        match &self.kind {
            Kind::Normal(precision) => linear - values.square() * precision.clone() / 2.0,
            _ => linear,
        }
        .sum_dim(2)
    }
}

/// burn-ndarray's own has as few as 8 bits, and so do the gradients of its logarithms and of a dividend.
pub fn reciprocal<B: Backend, const D: usize>(values: Tensor<B, D>) -> Tensor<B, D> {
    values.ones_like() / values
}

/// The natural logarithm of an intermediate result, with a gradient by that [`reciprocal`].
fn log<B: Backend, const D: usize>(values: Tensor<B, D>) -> Tensor<B, D> {
    if !B::ad_enabled(&values.device()) {
        return values.log();
    }
    let fixed = values.clone().detach();
    fixed.clone().log() + (values - fixed.clone()) * reciprocal(fixed)
}

pub(super) fn indices<B: Backend>(
    values: impl Iterator<Item = usize>,
    device: &B::Device,
) -> Tensor<B, 1, Int> {
    Tensor::from_ints(&Vec::from_iter(values.map(|value| value as i32))[..], device)
}

/// `[repeats, rows, groups, most states]`, with fields of no probability after each group's own.
fn padded<B: Backend>(groups: &Groups, fields: Tensor<B, 3>) -> Tensor<B, 4> {
    let ([repeats, rows, units], device) = (fields.dims(), fields.device());
    let most = groups.iter().map(|group| group.len()).max().unwrap_or(1);
    let places = groups.iter().flat_map(|group| group.chain(std::iter::repeat(units)).take(most));
    Tensor::cat(vec![fields, Tensor::full([repeats, rows, 1], -1e30, &device)], 2)
        .select(2, indices(places, &device))
        .reshape([repeats, rows, groups.count(), most])
}

/// ln Σ exp over each group.
fn log_sums<B: Backend>(groups: &Groups, fields: Tensor<B, 3>) -> Tensor<B, 3> {
    let padded = padded(groups, fields);
    let largest = padded.clone().detach().max_dim(3);
    (log((padded - largest.clone()).exp().sum_dim(3)) + largest).squeeze_dim(3)
}

/// Gives each unit its group's value.
fn to_units<B: Backend>(groups: &Groups, values: Tensor<B, 3>) -> Tensor<B, 3> {
    let owners = groups.iter().enumerate().flat_map(|(group, units)| units.map(move |_| group));
    let owners = indices(owners, &values.device());
    values.select(2, owners)
}
