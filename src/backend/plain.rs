//! The operations as plain tensor code: the reference, and what runs on any backend.

use burn::prelude::{Backend, Tensor, TensorData};
use burn::tensor::activation::sigmoid;
use ndarray::Array3;

use super::{Gaussian, Link, Ops, States, random};
use crate::kernel::{Distribution, Levels};
use crate::rng::Key;

pub struct Plain;

impl<B: Backend> Ops<B> for Plain {
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Tensor<B, 3> {
        let shape: [usize; 3] = values.dim().into();
        Tensor::from_data(TensorData::new(values.into_raw_vec_and_offset().0, shape), device)
    }

    fn means(&self, link: &Link<B>, states: &States<B>) -> Tensor<B, 3> {
        let levels = link.target.levels;
        probabilities(levels, fields(link, centred(link, states))) * levels.span() + levels.off
    }

    fn draw_at(&self, link: &Link<B>, states: &States<B>, beta: f32, key: Key) -> States<B> {
        draw(link.target.levels, fields(link, centred(link, states)) * beta, key)
    }

    fn anneal(
        &self,
        link: &Link<B>,
        base: &Tensor<B, 3>,
        states: &States<B>,
        [from, to]: [f32; 2],
        key: Key,
    ) -> (States<B>, Tensor<B, 3>) {
        let (centred, levels) = (centred(link, states), link.target.levels);
        let fields = fields(link, centred.clone());
        let [before, after] =
            [from, to].map(|beta| log_normaliser(levels, fields.clone() * beta + base.clone()));
        let linear = (centred * link.source.bias.clone()).sum_dim(2)
            - (fields.clone() * link.target.offset.clone()).sum_dim(2);
        (
            draw(levels, fields * to + base.clone(), key),
            (after - before).sum_dim(2) + linear * (to - from),
        )
    }

    fn draw_from_gaussian(
        &self,
        link: &Link<B>,
        gaussian: &Gaussian<B>,
        rows: usize,
        [noise, key]: [Key; 2],
    ) -> States<B> {
        draw(link.target.levels, gaussian_fields(link, gaussian, rows, noise), key)
    }

    fn free_energy(&self, link: &Link<B>, parts: &[States<B>]) -> Tensor<B, 3> {
        let centred = Tensor::cat(parts.iter().map(|part| centred(link, part)).collect(), 1);
        let fields = fields(link, centred.clone());
        let target_terms = fields.clone() * link.target.offset.clone()
            - log_normaliser(link.target.levels, fields);
        target_terms.sum_dim(2) - (centred * link.source.bias.clone()).sum_dim(2)
    }
}

fn fields<B: Backend>(link: &Link<B>, centred: Tensor<B, 3>) -> Tensor<B, 3> {
    centred.matmul(link.weight.clone()) + link.target.bias.clone()
}

fn centred<B: Backend>(link: &Link<B>, states: &States<B>) -> Tensor<B, 3> {
    states.to_values(link.source.levels) - link.source.offset.clone()
}

pub fn gaussian_fields<B: Backend>(
    link: &Link<B>,
    gaussian: &Gaussian<B>,
    rows: usize,
    key: Key,
) -> Tensor<B, 3> {
    let ([repeats, ..], [_, rank, _]) = (link.weight.dims(), gaussian.root.dims());
    let noise = random(Distribution::Normal, key, [repeats, rows, rank], &link.weight.device());
    let centre = fields(link, gaussian.mean.clone() - link.source.offset.clone());
    noise.matmul(gaussian.root.clone().matmul(link.weight.clone())) + centre
}

pub fn probabilities<B: Backend>(levels: Levels, fields: Tensor<B, 3>) -> Tensor<B, 3> {
    sigmoid(fields * levels.span())
}

fn draw<B: Backend>(levels: Levels, fields: Tensor<B, 3>, key: Key) -> States<B> {
    let uniforms = random(Distribution::Uniform, key, fields.dims(), &fields.device());
    States::Values(
        uniforms.lower(probabilities(levels, fields)).float() * levels.span() + levels.off,
    )
}

/// Burn's own softplus overflows. This form doesn't, and unlike `max(y, 0)` it has the right
/// gradient at exactly zero, where a new model's fields can be.
fn log_normaliser<B: Backend>(levels: Levels, fields: Tensor<B, 3>) -> Tensor<B, 3> {
    let size = fields.clone().abs() * levels.span();
    fields * ((levels.off + levels.on) / 2.0) + size.clone() / 2.0 + size.neg().exp().log1p()
}
