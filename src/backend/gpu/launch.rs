//! The other kernels that several operations use, as functions of tensors.

use burn::prelude::Tensor;
use cubecl::prelude::SequenceArg;

use super::device::{CUBE, Cube, Queue, arg, layer};
use super::kernels::{THREADS, copy, energy};
use super::product::Product;
use crate::backend::Link;
use crate::kernel::Kind;

/// The most tensors that one kernel joins, which is within every device's bindings.
const PARTS: usize = 13;

/// The rows that a cube sums: one, or one for each thread if the layers are narrow.
pub fn height<B: Cube>(link: &Link<B>) -> usize {
    if link.weight.dims()[1..].iter().all(|&units| units <= 64) { THREADS } else { 1 }
}

/// The free energy of each row of `states`, and their fields or, with weights, the fields' slopes.
pub fn free_energies<B: Cube>(
    link: &Link<B>,
    states: &Tensor<B, 3>,
    weights: Option<&Tensor<B, 3>>,
) -> [Tensor<B, 3>; 2] {
    let (queue, [repeats, rows, _]) = (Queue::of(states), states.dims());
    let (fields, energies) =
        (Product::through(link, states).fields(), queue.empty([repeats, rows, 1]));
    let edges = match &link.target.kind {
        Kind::OneHot(groups) => Some(queue.numbers(groups.edges().to_vec()).into_array_arg()),
        _ => None,
    };
    energy::free_energies::launch(
        &queue.client,
        queue.cubes((repeats * rows).div_ceil(height(link))),
        CUBE,
        arg(states),
        arg(&fields),
        layer(&link.source),
        layer(&link.target),
        edges.into(),
        weights.map(arg).into(),
        arg(&energies),
        height(link),
    );
    [energies, fields]
}

/// The rows of each part in turn, divided among one repeat or among those that the parts have.
pub fn stacked<B: Cube>(mut parts: Vec<Tensor<B, 3>>, repeats: usize) -> Tensor<B, 3> {
    if parts.len() == 1 {
        return parts.remove(0);
    } else if parts.len() > PARTS {
        let groups = parts.chunks(PARTS).map(|group| stacked(group.to_vec(), repeats));
        return stacked(groups.collect(), repeats);
    }
    let rows: usize = parts.iter().map(|part| part.dims()[0] * part.dims()[1]).sum();
    concatenated(&parts, 1, [repeats, rows / repeats, parts[0].dims()[2]])
}

pub fn concatenated<B: Cube>(
    parts: &[Tensor<B, 3>],
    alignment: usize,
    shape: [usize; 3],
) -> Tensor<B, 3> {
    let (queue, mut sequence) = (Queue::of(&parts[0]), SequenceArg::new());
    parts.iter().for_each(|part| sequence.push(arg(part)));
    let (out, threads) = (queue.empty(shape), queue.threads(shape.iter().product()));
    copy::concatenate::launch(&queue.client, threads, CUBE, sequence, alignment, arg(&out));
    out
}
