//! Rearranging values, a thread to each one that is written.

use cubecl::prelude::*;

use super::{at, size, unravel};

/// Cuts each part's values into a share for each repeat of `out`, and fills that with those shares in
/// turn. Each is padded with zeros to a multiple of `alignment`.
#[cube(launch)]
pub fn concatenate(parts: &Sequence<Tensor<f32>>, alignment: usize, out: &mut Tensor<f32>) {
    if ABSOLUTE_POS < size(out) {
        let length = out.shape(1) * out.shape(2);
        let (share, place) = (ABSOLUTE_POS / length, ABSOLUTE_POS % length);
        let mut value = 0.0f32;
        let mut start = 0usize;
        #[unroll]
        for index in 0..parts.len() {
            let part = parts.index(index);
            let own = size(part) / out.shape(0);
            if place >= start && place < start + own {
                let (repeat, row, column) = unravel(part, share * own + place - start);
                value = at(part, repeat, row, column);
            }
            start += own.div_ceil(alignment) * alignment;
        }
        out[ABSOLUTE_POS] = value;
    }
}

/// The `chosen` rows from the `first` on, which are counted through each repeat in turn.
#[cube(launch)]
pub fn gather(values: &Tensor<f32>, chosen: &Tensor<u32>, first: usize, out: &mut Tensor<f32>) {
    if ABSOLUTE_POS < size(out) {
        let line = chosen[first + ABSOLUTE_POS / out.shape(2)] as usize;
        let (repeat, row) = (line / values.shape(1), line % values.shape(1));
        out[ABSOLUTE_POS] = at(values, repeat, row, ABSOLUTE_POS % out.shape(2));
    }
}

/// The `chosen` rows of a matrix of bits, at two levels.
#[cube(launch)]
pub fn unpack(words: &Tensor<i32>, chosen: &Tensor<u32>, off: f32, on: f32, out: &mut Tensor<f32>) {
    if ABSOLUTE_POS < size(out) {
        let (row, unit) = (chosen[ABSOLUTE_POS / out.shape(2)], ABSOLUTE_POS % out.shape(2));
        let word = at(words, 0, row as usize, unit / 32);
        out[ABSOLUTE_POS] = select((word >> (unit % 32) as i32) & 1 == 1, on, off);
    }
}
