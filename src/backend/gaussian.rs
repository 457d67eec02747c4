//! The noise behind belief generation.
//!
//! From a rank of 256, each 64 normal draws are a fixed rotation of 64 fair coins. They have exactly the
//! normal's mean and covariance, and their product with a matrix needs only additions. Any direction sums
//! dozens of coins, so its distribution function is within about 0.005 of the normal's.

use burn::prelude::{Backend, Tensor};
use ndarray::{Array1, Array2, Axis, s};

use super::{download, ops, random, upload};
use crate::kernel::{Distribution, Isa, spans};
use crate::rng::Key;

/// The least rank for coins. Below it, normal draws cost little.
const MANY: usize = 256;
/// The coins that are rotated together. More would fill in more of a triangular root.
const BLOCK: usize = 64;

/// The distribution of `mean + noise × root`, which all repeats share.
#[derive(Clone, Debug)]
pub struct Gaussian<B: Backend> {
    /// `[1, 1, units]`
    pub(super) mean: Tensor<B, 3>,
    /// `[1, rank, units]`
    pub(super) root: Tensor<B, 3>,
    /// Whether the noise is coins, of 0 and 1, and not standard normal.
    pub(super) has_coins: bool,
}

impl<B: Backend> Gaussian<B> {
    /// The one with this mean, and the covariance `rootᵀ × root`.
    pub fn new(mean: Tensor<B, 3>, root: Tensor<B, 3>) -> Self {
        let ([_, rank, units], device) = (root.dims(), root.device());
        if rank < MANY {
            return Self { mean, root, has_coins: false };
        }
        let root = Array2::from_shape_vec((rank, units), download(root)).expect("its own shape");
        // A coin has half the standard deviation, and a mean of a half.
        let (rotation, mut turned) = (rotation() * 2.0, Vec::new());
        let mut mean = Array1::from(download(mean));
        for rows in spans(rank, BLOCK) {
            let block = rotation.slice(s![.., ..rows.len()]).dot(&root.slice(s![rows, ..]));
            mean.scaled_add(-0.5, &block.sum_axis(Axis(0)));
            turned.extend(block);
        }
        let root = upload(turned, [1, rank.next_multiple_of(BLOCK), units], &device);
        Self { mean: upload(mean.to_vec(), [1, 1, units], &device), root, has_coins: true }
    }

    /// The noise that `key` names, `[repeats, rows, rank]`.
    pub(super) fn noise(&self, key: Key, repeats: usize, rows: usize) -> Tensor<B, 3> {
        let (shape, device) = ([repeats, rows, self.root.dims()[1]], self.root.device());
        match self.has_coins {
            true => ops().coins(key, shape, &device),
            false => random(Distribution::Normal, key, shape, &device),
        }
    }
}

/// An orthogonal matrix with no pattern that weights could share, by Gram–Schmidt on fixed draws.
fn rotation() -> Array2<f32> {
    let mut rows = Distribution::Normal.draw(Isa::new(), Key::new(0), [BLOCK; 2]).mapv(f64::from);
    for done in 0..BLOCK {
        let (earlier, mut row) = rows.multi_slice_mut((s![..done, ..], s![done, ..]));
        row -= &earlier.dot(&row).dot(&earlier);
        row /= row.dot(&row).sqrt();
    }
    rows.mapv(|value| value as f32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::{Link, Side};
    use crate::kernel::{Kind, Levels};
    use crate::testing::{Tested, Untuned, assert_close, normal};

    #[test]
    fn coins_have_the_mean_and_covariance_that_were_asked_for() {
        let mean = normal::<Untuned>(Key::new(1), [1, 1, 310]);
        let root = normal::<Untuned>(Key::new(2), [1, 300, 310]).triu(0);
        let ours = Gaussian::new(mean.clone(), root.clone());
        let square = |root: Tensor<_, 3>| download(root.clone().swap_dims(1, 2).matmul(root));
        assert!(ours.has_coins);
        assert_close(&square(ours.root.clone() / 2.0), &square(root), 1e-5);
        assert_close(&download(ours.mean + ours.root.sum_dim(1) / 2.0), &download(mean), 1e-5);
    }

    /// Units with huge weights are on where a direction's noise passes a level. The hardest directions
    /// have a single column, and equal weights on a block.
    #[test]
    fn fields_have_the_normal_distribution() {
        const TAILS: [(f32, f32); 4] =
            [(0.1, 0.460_17), (0.6, 0.274_25), (1.5, 0.066_81), (2.5, 0.006_21)];
        let (rows, device) = (40_000, Default::default());
        let matrix = |rows, columns, value: &dyn Fn(usize, usize) -> f32| {
            let values = (0..rows * columns).map(|place| value(place / columns, place % columns));
            upload::<Tested>(values.collect(), [1, rows, columns], &device)
        };
        let side = |bias: Tensor<Tested, 3>| Side {
            offset: bias.zeros_like(),
            bias,
            levels: Levels::BIT,
            kind: Kind::Two,
        };
        let direction = |row, unit| match unit < 4 {
            true => f32::from(row == 7),
            false => f32::from(row < BLOCK) / 8.0,
        };
        let zeros = matrix(1, MANY, &|_, _| 0.0);
        let link = Link::new(
            matrix(MANY, 8, &|row, unit| 200.0 * direction(row, unit)),
            side(zeros.clone()),
            side(matrix(1, 8, &|_, unit| -200.0 * TAILS[unit % 4].0)),
        );
        let gaussian =
            Gaussian::new(zeros, matrix(MANY, MANY, &|row, column| f32::from(row == column)));
        let drawn = ops().draw_from_gaussian(&link, &gaussian, rows, [1, 2].map(Key::new));
        let shares = download(drawn.to_values(Levels::BIT).mean_dim(1));
        for (share, (_, tail)) in shares.into_iter().zip(TAILS.iter().cycle()) {
            let error = (tail * (1.0 - tail) / rows as f32).sqrt();
            assert!((share - tail).abs() < 0.002 + 3.0 * error, "{share} against {tail}");
        }
    }
}
