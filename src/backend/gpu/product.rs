//! Products of tensors, and the choice of a kernel for each.

use burn::prelude::Tensor;
use cubecl::features::MmaConfig;
use cubecl::prelude::{CubeDim, CubePrimitive};
use half::bf16;

use super::device::{CUBE, Cube, Queue, address, arg, layer};
use super::kernels::product::panels::{self, PanelsLaunch, SIDE};
use super::kernels::product::tensor_cores::{self, LANES, Tiling};
use super::kernels::product::{EndingLaunch, Finish, multiply_shallow, threads};
use super::kernels::units;
use crate::backend::{Link, Side};
use crate::kernel::Kind;
use crate::rng::Key;

/// The cubes that keep a large GPU busy. A product with fewer gets smaller tiles.
const BUSY: usize = 96;
/// The longest inner dimension that goes without panels.
const SHALLOW: usize = 32;
/// From the largest tile to the smallest.
const TILINGS: [Tiling; 3] = [
    Tiling { planes: [2, 4], strips: [4, 2], ring: 2 },
    Tiling { planes: [2, 4], strips: [2, 1], ring: 4 },
    Tiling { planes: [2, 2], strips: [1, 1], ring: 8 },
];

pub static TUNED: std::sync::Mutex<[usize; 10]> = std::sync::Mutex::new([0; 10]);

/// `(left − offsets) × right`. An operand with one repeat serves all of the other's.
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
            edges.into_array_arg(),
            beta,
            address(key),
            draw.is_some(),
        );
        fields
    }

    #[allow(unsafe_code)]
    fn finished(&self, finish: Finish, beta: f32, key: Key) -> Tensor<B, 3> {
        let ([own, rows, depth], [repeats, _, columns]) = (self.left.dims(), self.right.dims());
        let (queue, repeats) = (Queue::of(self.right), repeats.max(own));
        let (client, out) = (&queue.client, queue.empty([repeats, rows, columns]));
        let (left, offsets) = (arg(self.left), arg(self.offsets.unwrap_or(self.left)));
        let (right, is_centred) =
            (arg(&self.right.clone().swap_dims(1, 2)), self.offsets.is_some());
        let ending = EndingLaunch::new(finish as u32, layer(self.target), beta, address(key));
        if depth <= SHALLOW {
            let threads = queue.threads(repeats * rows * columns);
            multiply_shallow::launch(
                client,
                threads,
                CUBE,
                left,
                offsets,
                right,
                ending,
                arg(&out),
                is_centred,
            );
            return out;
        }

        #[allow(non_snake_case)]
        let TUNE = *TUNED.lock().unwrap();
        let (counts, squares) =
            ([rows, columns].map(|rows| rows.div_ceil(SIDE)), depth.div_ceil(SIDE));
        let packed = counts.map(|count| queue.empty([repeats, count * SIDE, squares * SIDE]));
        let operand = |side: usize| {
            PanelsLaunch::new(B::raw(&packed[side]).into_array_arg(), counts[side], 2 * squares)
        };
        let (cubes, is_split) =
            (repeats * squares * (counts[0] + counts[1]), has_tensor_cores(&queue) && TUNE[0] == 0);
        panels::pack::launch(
            client,
            queue.cubes(cubes),
            CUBE,
            left,
            offsets,
            right,
            repeats,
            operand(0),
            operand(1),
            is_centred,
            is_split,
        );

        let tiles =
            |[height, width]: [usize; 2]| repeats * rows.div_ceil(height) * columns.div_ceil(width);
        if is_split {
            let busy = TILINGS.into_iter().find(|tiling| tiles(tiling.shape()) >= BUSY);
            let mut tiling = busy.unwrap_or(TILINGS[TILINGS.len() - 1]);
            if TUNE[2] > 0 {
                tiling = Tiling {
                    planes: [TUNE[2], TUNE[3]],
                    strips: [TUNE[4], TUNE[5]],
                    ring: TUNE[6],
                };
            }
            let cube = CubeDim::new_1d((tiling.planes[0] * tiling.planes[1] * LANES) as u32);
            let cubes = queue.cubes(tiles(tiling.shape()));
            if TUNE[1] > 0 {
                unsafe {
                    tensor_cores::multiply::launch_unchecked(
                        client,
                        cubes,
                        cube,
                        operand(0),
                        operand(1),
                        ending,
                        arg(&out),
                        tiling,
                    );
                }
            } else {
                tensor_cores::multiply::launch(
                    client,
                    cubes,
                    cube,
                    operand(0),
                    operand(1),
                    ending,
                    arg(&out),
                    tiling,
                );
            }
        } else {
            let mut each = if tiles([2 * threads::TILE; 2]) >= BUSY { 2 } else { 1 };
            if TUNE[2] > 0 {
                each = TUNE[2];
            }
            let cubes = queue.cubes(tiles([each * threads::TILE; 2]));
            if TUNE[1] > 0 {
                unsafe {
                    threads::multiply::launch_unchecked(
                        client,
                        cubes,
                        CUBE,
                        operand(0),
                        operand(1),
                        ending,
                        arg(&out),
                        each,
                        TUNE[3] == 0,
                    );
                }
            } else {
                threads::multiply::launch(
                    client,
                    cubes,
                    CUBE,
                    operand(0),
                    operand(1),
                    ending,
                    arg(&out),
                    each,
                    TUNE[3] == 0,
                );
            }
        }
        out
    }
}

/// Whether it has the instruction of NVIDIA's GPUs since Ampere.
fn has_tensor_cores<B: Cube>(queue: &Queue<B>) -> bool {
    let [half, float] = [bf16::as_type_native_unchecked(), f32::as_type_native_unchecked()]
        .map(|kind| kind.storage_type());
    let instruction = MmaConfig { a_type: half, b_type: half, cd_type: float, m: 16, n: 8, k: 16 };
    queue.client.properties().features.matmul.mma.contains(&instruction)
}
