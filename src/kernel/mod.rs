//! The CPU kernels: SIMD over plain arrays, written once for every instruction set.
//!
//! A kernel computes a [tile](tile::Tile) of a product and finishes it, with the bias, activation
//! and random draw, while it is still in cache. No sum's order depends on how the work is divided,
//! so any number of threads gives the same bits.

mod activation;
mod bits;
mod blocks;
pub mod by_row;
mod coarse;
mod dense;
mod draw;
mod energy;
mod few;
mod flips;
mod gradient;
mod kept;
mod kind;
mod layer;
mod lookup;
mod math;
mod matrix;
mod normal;
mod one_hot;
mod product;
mod random;
mod reading;
mod small;
mod threads;
mod tile;

pub use activation::Levels;
pub use bits::BitMatrix;
/// An instruction set that this processor is known to have.
pub use fearless_simd::Level as Isa;
pub use kept::Kept;
pub use kind::{Groups, Kind};
pub use layer::Projection;
#[cfg(feature = "gpu")]
pub use math::QUANTILE;
pub use math::log_sum_exp;
pub use matrix::Matrix;
#[cfg(feature = "gpu")]
pub use random::COINS_IN_A_DRAW;
pub use random::{Distribution, coins};
pub use small::SmallModels;
pub use threads::share;
pub use tile::{ROW_STEP, spans};

/// Every instruction set that this processor can run.
#[cfg(test)]
pub fn instruction_sets() -> Vec<Isa> {
    let best = Isa::new();
    let all = cfg_select! {
        target_arch = "x86_64" => [
            best.as_sse2().map(Isa::Sse2),
            best.as_sse4_2().map(Isa::Sse4_2),
            best.as_avx2().map(Isa::Avx2),
            best.as_avx512().map(Isa::Avx512),
        ],
        _ => [Some(best)],
    };
    all.into_iter().flatten().collect()
}
