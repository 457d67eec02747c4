//! The operations as plain tensor code: the reference, and what runs on any backend.

use burn::prelude::{Backend, Tensor, TensorData};
use burn::tensor::activation::sigmoid;
use ndarray::Array3;

use super::{Gaussian, Link, Ops, random};
use crate::kernel::{Distribution, Levels, Response};
use crate::rng::Key;

pub struct Plain;

impl<B: Backend> Ops<B> for Plain {
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Tensor<B, 3> {
        let shape: [usize; 3] = values.dim().into();
        Tensor::from_data(TensorData::new(values.into_raw_vec_and_offset().0, shape), device)
    }

    fn respond(&self, link: &Link<B>, states: Tensor<B, 3>, response: Response) -> Tensor<B, 3> {
        activate(link.target.levels, fields(link, states - link.source.offset.clone()), response)
    }

    fn respond_to_gaussian(
        &self,
        link: &Link<B>,
        gaussian: &Gaussian<B>,
        rows: usize,
        key: Key,
        response: Response,
    ) -> Tensor<B, 3> {
        let ([repeats, ..], [_, rank, _]) = (link.weight.dims(), gaussian.root.dims());
        let noise = random(Distribution::Normal, key, [repeats, rows, rank], &link.weight.device());
        let mixing = gaussian.root.clone().matmul(link.weight.clone());
        let centre = fields(link, gaussian.mean.clone() - link.source.offset.clone());
        activate(link.target.levels, noise.matmul(mixing) + centre, response)
    }

    fn free_energy(&self, link: &Link<B>, parts: &[Tensor<B, 3>]) -> Tensor<B, 3> {
        let centred = Tensor::cat(parts.to_vec(), 1) - link.source.offset.clone();
        let fields = fields(link, centred.clone());
        let target_terms = fields.clone() * link.target.offset.clone()
            - log_normaliser(link.target.levels, fields);
        target_terms.sum_dim(2) - (centred * link.source.bias.clone()).sum_dim(2)
    }
}

fn fields<B: Backend>(link: &Link<B>, centred: Tensor<B, 3>) -> Tensor<B, 3> {
    centred.matmul(link.weight.clone()) + link.target.bias.clone()
}

fn activate<B: Backend>(levels: Levels, fields: Tensor<B, 3>, response: Response) -> Tensor<B, 3> {
    let probability = sigmoid(fields * levels.span());
    let on = match response {
        Response::Mean => probability,
        Response::Draw(key) => {
            random(Distribution::Uniform, key, probability.dims(), &probability.device())
                .lower(probability)
                .float()
        }
    };
    on * levels.span() + levels.off
}

/// Burn's own softplus overflows. This form doesn't, and unlike `max(y, 0)` it has the right
/// gradient at exactly zero, where a new model's fields can be.
fn log_normaliser<B: Backend>(levels: Levels, fields: Tensor<B, 3>) -> Tensor<B, 3> {
    let size = fields.clone().abs() * levels.span();
    fields * ((levels.off + levels.on) / 2.0) + size.clone() / 2.0 + size.neg().exp().log1p()
}
