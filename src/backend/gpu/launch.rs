//! The kernels as functions of tensors.

use burn::prelude::Tensor;
use cubecl::prelude::SequenceArg;

use super::device::{CUBE, Cube, Queue, address, arg, layer};
use super::kernels::product::{Finish, SIDE};
use super::kernels::{THREADS, copy, energy, product, units};
use crate::backend::{Link, Side};
use crate::kernel::Kind;
use crate::rng::Key;

/// The cubes that keep a large GPU busy. A product with fewer gets smaller tiles.
const BUSY: usize = 256;
/// The longest inner dimension that goes without tiles.
const SHALLOW: usize = 32;
/// The most tensors that one kernel joins, which is within every device's bindings.
const PARTS: usize = 13;

/// `(left − offsets) × right`, where the operands spread over the repeats of `target`.
pub struct Product<'a, B: Cube> {
    pub left: &'a Tensor<B, 3>,
    pub offsets: Option<&'a Tensor<B, 3>>,
    pub right: &'a Tensor<B, 3>,
    pub target: &'a Side<B>,
}

impl<'a, B: Cube> Product<'a, B> {
    /// The one that gives the fields on a link's target layer.
    pub fn through(link: &'a Link<B>, states: &'a Tensor<B, 3>) -> Self {
        Self {
            left: states,
            offsets: Some(&link.source.offset),
            right: &link.weight,
            target: &link.target,
        }
    }

    pub fn alone(&self) -> Tensor<B, 3> {
        self.finished(Finish::Nothing, 1.0, Key::new(0))
    }

    pub fn fields(&self) -> Tensor<B, 3> {
        self.finished(Finish::Field, 1.0, Key::new(0))
    }

    /// The target units' means or, with a β and a key, a draw.
    pub fn response(&self, draw: Option<(f32, Key)>) -> Tensor<B, 3> {
        let (beta, key) = draw.unwrap_or((1.0, Key::new(0)));
        let Kind::OneHot(groups) = &self.target.kind else {
            return self.finished(
                if draw.is_some() { Finish::Draw } else { Finish::Mean },
                beta,
                key,
            );
        };
        let (fields, queue) = (self.fields(), Queue::of(self.right));
        let ([repeats, rows, _], edges) = (fields.dims(), queue.numbers(groups.edges().to_vec()));
        units::respond_by_group::launch(
            &queue.client,
            queue.threads(repeats * rows * groups.count()),
            CUBE,
            arg(&fields),
            edges.into_tensor_arg(),
            beta,
            address(key),
            draw.is_some(),
        );
        fields
    }

    fn finished(&self, finish: Finish, beta: f32, key: Key) -> Tensor<B, 3> {
        let ([_, rows, depth], [repeats, _, columns]) = (self.left.dims(), self.right.dims());
        let cubes =
            |each: usize| repeats * rows.div_ceil(SIDE * each) * columns.div_ceil(SIDE * each);
        let each = [8, 4].into_iter().find(|&each| cubes(each) >= BUSY).unwrap_or(2);
        let [left, offsets] = [self.left, self.offsets.unwrap_or(self.left)]
            .map(|operand| arg(&operand.clone().expand([repeats, rows, depth])));
        let queue = Queue::of(self.right);
        let out = queue.empty([repeats, rows, columns]);
        let (right, target, key) =
            (arg(&self.right.clone().swap_dims(1, 2)), layer(self.target), address(key));
        let (client, results, is_centred) = (&queue.client, arg(&out), self.offsets.is_some());
        if depth <= SHALLOW {
            let threads = queue.threads(repeats * rows * columns);
            product::multiply_shallow::launch(
                client, threads, CUBE, left, offsets, right, target, beta, key, results,
                is_centred, finish,
            );
        } else {
            let cubes = queue.cubes(cubes(each));
            product::multiply::launch(
                client, cubes, CUBE, left, offsets, right, target, beta, key, results, each,
                is_centred, finish,
            );
        }
        out
    }
}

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
        Kind::OneHot(groups) => Some(queue.numbers(groups.edges().to_vec()).into_tensor_arg()),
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
