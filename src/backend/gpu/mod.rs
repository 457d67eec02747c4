//! The operations on Burn's wgpu and CUDA backends, by fused kernels. None but `download` and those
//! that give a host value waits for the device.

mod device;
mod kernels;
mod launch;

use std::slice::from_ref;

use burn::prelude::Tensor;
use burn::tensor::ElementConversion;
use ndarray::Array3;

use super::autodiff::Fused;
use super::{Gaussian, Ladder, Link, Ops, Plain, Side, States};
use crate::kernel::{BitMatrix, Distribution, Levels};
use crate::rng::Key;
use device::{CUBE, Cube, Queue, Raw, address, arg, layer};
use kernels::energy::TotalsLaunch;
use kernels::product::SIDE;
use kernels::{copy, energy, exchange, random};
use launch::{Product, concatenated, free_energies, height, stacked};

/// The most values that are worth copying into one tensor, to save launches.
const JOINED: usize = 1 << 22;

pub struct Gpu;

fn merged<B: Cube>(parts: &[States<B>], levels: Levels, repeats: usize) -> Tensor<B, 3> {
    stacked(parts.iter().map(|part| part.to_values(levels)).collect(), repeats)
}

fn gathered<B: Cube>(
    values: &Tensor<B, 3>,
    chosen: Raw<B>,
    first: usize,
    shape: [usize; 3],
) -> States<B> {
    let queue = Queue::of(values);
    let (out, threads) = (queue.empty(shape), queue.threads(shape.iter().product()));
    copy::gather::launch(
        &queue.client,
        threads,
        CUBE,
        arg(values),
        chosen.into_tensor_arg(),
        first,
        arg(&out),
    );
    States::Values(out)
}

impl<B: Cube> Ops<B> for Gpu {
    fn upload(&self, values: Array3<f32>, device: &B::Device) -> Tensor<B, 3> {
        Plain.upload(values, device)
    }

    fn room(&self, device: &B::Device) -> Option<u128> {
        Some(Queue::<B>::on(device).client.properties().memory.max_page_size.into())
    }

    fn shareable(&self, tensor: Tensor<B, 3>) -> Tensor<B, 3> {
        tensor
    }

    fn is_within(&self, tensor: Tensor<B, 3>, bound: f32) -> bool {
        tensor.abs().lower_elem(bound).float().min().into_scalar().elem::<f32>() == 1.0
    }

    fn random(
        &self,
        distribution: Distribution,
        key: Key,
        shape: [usize; 3],
        device: &B::Device,
    ) -> Tensor<B, 3> {
        let (queue, is_normal) = (Queue::on(device), matches!(distribution, Distribution::Normal));
        let (out, threads) = (queue.empty(shape), queue.threads(shape.iter().product()));
        random::fill::launch(&queue.client, threads, CUBE, address(key), arg(&out), is_normal);
        out
    }

    fn coins(&self, key: Key, shape: [usize; 3], device: &B::Device) -> Tensor<B, 3> {
        let queue = Queue::on(device);
        let (out, threads) = (queue.empty(shape), queue.threads(shape.iter().product()));
        random::toss::launch(&queue.client, threads, CUBE, address(key), arg(&out));
        out
    }

    /// Bits are unpacked on the device, so a thirty-second as much is sent.
    fn states(
        &self,
        bits: BitMatrix,
        repeats: usize,
        levels: Levels,
        device: &B::Device,
    ) -> States<B> {
        self.select(
            &[States::kept(&bits, device)],
            &Vec::from_iter(0..bits.rows()),
            repeats,
            levels,
        )
    }

    fn select(
        &self,
        parts: &[States<B>],
        rows: &[usize],
        repeats: usize,
        levels: Levels,
    ) -> States<B> {
        let shape = [repeats, rows.len() / repeats, parts[0].dims()[2]];
        let [States::Packed { words, .. }] = parts else {
            let all = merged(parts, levels, 1);
            return gathered(&all, Queue::of(&all).numbers(rows.to_vec()), 0, shape);
        };
        let queue = Queue::on(&words.device());
        let (out, threads) = (queue.empty(shape), queue.threads(shape.iter().product()));
        let [words, chosen] =
            [B::raw_words(words), queue.numbers(rows.to_vec())].map(Raw::<B>::into_tensor_arg);
        copy::unpack::launch(
            &queue.client,
            threads,
            CUBE,
            words,
            chosen,
            levels.off,
            levels.on,
            arg(&out),
        );
        States::Values(out)
    }

    /// Each operation costs a launch, so small tensors share theirs.
    fn split(&self, tensors: Vec<Tensor<B, 3>>) -> Vec<Tensor<B, 3>> {
        let alignment = Queue::of(&tensors[0]).alignment();
        let length = tensors
            .iter()
            .map(|tensor| tensor.shape().num_elements().next_multiple_of(alignment))
            .sum();
        if tensors.len() == 1 || length > JOINED {
            return tensors;
        }
        vec![concatenated(&tensors, alignment, [1, 1, length])]
    }

    fn join(&self, pieces: Vec<Tensor<B, 3>>, shapes: &[[usize; 3]]) -> Vec<Tensor<B, 3>> {
        if pieces.len() == shapes.len() {
            return pieces;
        }
        let (queue, mut end) = (Queue::of(&pieces[0]), 0usize);
        let part = |&shape: &[usize; 3]| {
            let start = end.next_multiple_of(queue.alignment());
            end = start + shape.iter().product::<usize>();
            queue.view(&pieces[0], start, shape)
        };
        shapes.iter().map(part).collect()
    }

    fn means(&self, link: &Link<B>, states: &States<B>) -> Tensor<B, 3> {
        Product::through(link, &states.to_values(link.source.levels)).response(None)
    }

    fn draw_at(&self, link: &Link<B>, states: &States<B>, beta: f32, key: Key) -> States<B> {
        States::Values(
            Product::through(link, &states.to_values(link.source.levels))
                .response(Some((beta, key))),
        )
    }

    fn anneal(
        &self,
        link: &Link<B>,
        base: &Tensor<B, 3>,
        states: &States<B>,
        [from, to]: [f32; 2],
        key: Key,
    ) -> (States<B>, Tensor<B, 3>) {
        let (queue, [repeats, rows, _], states) =
            (Queue::of(base), states.dims(), states.to_values(link.source.levels));
        let (drawn, gains) =
            (Product::through(link, &states).fields(), queue.empty([repeats, rows, 1]));
        energy::anneal::launch(
            &queue.client,
            queue.cubes((repeats * rows).div_ceil(height(link))),
            CUBE,
            arg(&states),
            arg(&drawn),
            layer(&link.source),
            layer(&link.target),
            arg(base),
            from,
            to,
            address(key),
            arg(&gains),
            height(link),
        );
        (States::Values(drawn), gains)
    }

    fn draw_from_gaussian(
        &self,
        link: &Link<B>,
        gaussian: &Gaussian<B>,
        rows: usize,
        [noise, key]: [Key; 2],
    ) -> States<B> {
        let mixing = Product { offsets: None, ..Product::through(link, &gaussian.root) }.alone();
        let target =
            Side { bias: Product::through(link, &gaussian.mean).fields(), ..link.target.clone() };
        let noise = gaussian.noise(noise, mixing.dims()[0], rows);
        States::Values(
            Product { left: &noise, offsets: None, right: &mixing, target: &target }
                .response(Some((1.0, key))),
        )
    }

    fn free_energy(&self, link: &Link<B>, parts: &[States<B>]) -> Tensor<B, 3> {
        let [energies, _] =
            free_energies(link, &merged(parts, link.source.levels, link.weight.dims()[0]), None);
        energies
    }

    fn probabilities(&self, link: &Link<B>, states: &States<B>) -> [Tensor<B, 3>; 2] {
        let (weights, [repeats, ..]) = (self.free_energy(link, from_ref(states)), states.dims());
        let queue = Queue::of(&weights);
        let effective = queue.empty([repeats, 1, 1]);
        energy::weigh::launch(
            &queue.client,
            queue.cubes(repeats),
            CUBE,
            arg(&weights),
            arg(&effective),
        );
        [weights, effective]
    }

    fn exchange(
        &self,
        rungs: &mut [States<B>],
        energies: Vec<Tensor<B, 3>>,
        levels: Levels,
        key: Key,
    ) -> Tensor<B, 3> {
        let (ladder, shape @ [repeats, chains, _]) = (Ladder(rungs.len()), rungs[0].dims());
        let (energies, all) = (stacked(energies, repeats), merged(rungs, levels, 1));
        let (queue, mut end) = (Queue::of(&all), 0);
        let starts = queue.numbers((0..rungs.len()).map(|rung| {
            end += ladder.nearby(rung).len();
            end - ladder.nearby(rung).end
        }));
        let origins = B::raw(&queue.empty([rungs.len(), repeats, chains]));
        let accepted = queue.empty([repeats, chains, rungs.len() - 1]);
        exchange::swap::launch(
            &queue.client,
            queue.threads(repeats * chains),
            CUBE,
            arg(&energies),
            starts.into_tensor_arg(),
            ladder.rounds(),
            address(key),
            origins.clone().into_tensor_arg(),
            arg(&accepted),
        );
        for (rung, states) in rungs.iter_mut().enumerate() {
            *states = gathered(&all, origins.clone(), rung * repeats * chains, shape);
        }
        accepted.mean_dim(1)
    }
}

impl<B: Cube> Fused<B> for Gpu {
    fn with_gradients(
        &self,
        link: &Link<B>,
        parts: &[States<B>],
        weights: Tensor<B, 3>,
    ) -> Vec<Tensor<B, 3>> {
        let (queue, [repeats, sources, targets]) = (Queue::of(&weights), link.weight.dims());
        let states = merged(parts, link.source.levels, repeats);
        let [energies, slopes] = free_energies(link, &states, Some(&weights));
        let [left, offsets] =
            [&states, &link.source.offset].map(|rows| rows.clone().swap_dims(1, 2));
        let weight =
            Product { left: &left, offsets: Some(&offsets), right: &slopes, target: &link.target }
                .alone();
        let [sum, source_bias, target_bias, precision] =
            [1, sources, targets, sources].map(|units| queue.empty([repeats, 1, units]));
        energy::total::launch(
            &queue.client,
            queue.cubes(repeats * sources.max(targets).div_ceil(SIDE)),
            CUBE,
            arg(&states),
            arg(&link.source.offset),
            arg(&slopes),
            arg(&energies),
            arg(&weights),
            TotalsLaunch::new(arg(&sum), arg(&source_bias), arg(&target_bias), arg(&precision)),
        );
        let precision = link.source.kind.precision().map(|_| precision);
        [sum, weight, source_bias, target_bias].into_iter().chain(precision).collect()
    }
}
