//! The operations as plain tensor code: the reference, and what runs on any backend.

use burn::prelude::{Backend, Tensor, TensorData};
use ndarray::Array3;

use super::{Gaussian, Link, Ops, Side, States};
use crate::rng::Key;

pub struct Plain;

impl<B: Backend> Ops<B> for Plain {
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Tensor<B, 3> {
        let shape: [usize; 3] = values.dim().into();
        Tensor::from_data(TensorData::new(values.into_raw_vec_and_offset().0, shape), device)
    }

    fn means(&self, link: &Link<B>, states: &States<B>) -> Tensor<B, 3> {
        link.target.means(fields(link, states.to_values(link.source.levels)))
    }

    fn draw_at(&self, link: &Link<B>, states: &States<B>, beta: f32, key: Key) -> States<B> {
        link.target.draw(fields(link, states.to_values(link.source.levels)), beta, key)
    }

    fn draw_alone(&self, side: &Side<B>, rows: usize, key: Key) -> States<B> {
        let [repeats, _, units] = side.bias.dims();
        side.draw(side.bias.clone().expand([repeats, rows, units]), 1.0, key)
    }

    fn anneal(
        &self,
        link: &Link<B>,
        base: &Tensor<B, 3>,
        states: &States<B>,
        [from, to]: [f32; 2],
        key: Key,
    ) -> (States<B>, Tensor<B, 3>) {
        let (values, target) = (states.to_values(link.source.levels), &link.target);
        let fields = fields(link, values.clone());
        let [before, after] = [from, to].map(|beta| fields.clone() * beta + base.clone());
        let linear = link.source.own_terms(values) - (fields * target.offset.clone()).sum_dim(2);
        let rises = target.log_normalisers(after.clone()) - target.log_normalisers(before);
        (target.draw(after, 1.0, key), rises.sum_dim(2) + linear * (to - from))
    }

    fn draw_from_gaussian(
        &self,
        link: &Link<B>,
        gaussian: &Gaussian<B>,
        rows: usize,
        [noise, key]: [Key; 2],
    ) -> States<B> {
        link.target.draw(gaussian_fields(link, gaussian, rows, noise), 1.0, key)
    }

    fn free_energy(&self, link: &Link<B>, parts: &[States<B>]) -> Tensor<B, 3> {
        let values =
            Tensor::cat(parts.iter().map(|part| part.to_values(link.source.levels)).collect(), 1);
        let fields = fields(link, values.clone());
        (fields.clone() * link.target.offset.clone()).sum_dim(2)
            - link.target.log_normalisers(fields).sum_dim(2)
            - link.source.own_terms(values)
    }
}

pub fn fields<B: Backend>(link: &Link<B>, values: Tensor<B, 3>) -> Tensor<B, 3> {
    (values - link.source.offset.clone()).matmul(link.weight.clone()) + link.target.bias.clone()
}

pub fn gaussian_fields<B: Backend>(
    link: &Link<B>,
    gaussian: &Gaussian<B>,
    rows: usize,
    key: Key,
) -> Tensor<B, 3> {
    let noise = gaussian.noise(key, link.weight.dims()[0], rows);
    noise.matmul(gaussian.root.clone().matmul(link.weight.clone()))
        + fields(link, gaussian.mean.clone())
}
