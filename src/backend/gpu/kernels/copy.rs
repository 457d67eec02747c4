//! Rearranging values, a thread to each one that is written.

use cubecl::prelude::*;

use super::Matrices;

/// Cuts each part's values into a share for each repeat of `out`, and fills that with those shares in
/// turn. Each is padded with zeros to a multiple of `alignment`.
#[cube(launch)]
pub fn concatenate(parts: &Sequence<Matrices<f32>>, alignment: usize, out: &mut Matrices<f32>) {
    if ABSOLUTE_POS < out.size() {
        let length = out.rows * out.columns;
        let (share, place) = (ABSOLUTE_POS / length, ABSOLUTE_POS % length);
        let mut value = 0.0f32;
        let mut start = 0usize;
        #[unroll]
        for index in 0..parts.len() {
            let part = parts.index(index);
            let own = part.size() / out.repeats;
            if place >= start && place < start + own {
                let (repeat, row, column) = part.unravel(share * own + place - start);
                value = part.at(repeat, row, column);
            }
            start += own.div_ceil(alignment) * alignment;
        }
        out.values[ABSOLUTE_POS] = value;
    }
}

/// The `chosen` rows from the `first` on, which are counted through each repeat in turn.
#[cube(launch)]
pub fn gather(values: &Matrices<f32>, chosen: &Array<u32>, first: usize, out: &mut Matrices<f32>) {
    if ABSOLUTE_POS < out.size() {
        let line = chosen[first + ABSOLUTE_POS / out.columns] as usize;
        let (repeat, row) = (line / values.rows, line % values.rows);
        out.values[ABSOLUTE_POS] = values.at(repeat, row, ABSOLUTE_POS % out.columns);
    }
}

/// The `chosen` rows of a matrix of bits, at two levels.
#[cube(launch)]
pub fn unpack(
    words: &Matrices<i32>,
    chosen: &Array<u32>,
    off: f32,
    on: f32,
    out: &mut Matrices<f32>,
) {
    if ABSOLUTE_POS < out.size() {
        let (row, unit) = (chosen[ABSOLUTE_POS / out.columns], ABSOLUTE_POS % out.columns);
        let word = words.at(0, row as usize, unit / 32);
        out.values[ABSOLUTE_POS] = select((word >> (unit % 32) as i32) & 1 == 1, on, off);
    }
}

/// Multiplies each repeat of row-major tensors by its factor, unless that is one.
#[cube(launch)]
pub fn scale(factors: &Matrices<f32>, tensors: &mut Sequence<Matrices<f32>>) {
    for repeat in 0..factors.repeats {
        let factor = factors.at(repeat, 0, 0);
        if factor != 1.0 {
            #[unroll]
            for index in 0..tensors.len() {
                let tensor = tensors.index_mut(index);
                let length = tensor.rows * tensor.columns;
                for place in range_stepped(ABSOLUTE_POS, length, CUBE_COUNT * CUBE_DIM as usize) {
                    tensor.values[repeat * length + place] *= factor;
                }
            }
        }
    }
}
