//! Products of only a [few](tile::SHORT) bits to a row, as the gradient of a small batch is.
//!
//! Writing the result bounds them. Tables of whole strips let each value be written once, in order.

use fearless_simd::dispatch;
use ndarray::Array2;

use crate::kernel::tile::{self, Band, Region, Strip, WIDTH};
use crate::kernel::{BitMatrix, Isa};

const GROUP: usize = 4;
/// The strips that stay in the first-level cache.
const ROOM: usize = tile::SHORT / GROUP * (1 << GROUP);

/// `bits × right + column × total`, where `bands` have the `columns` of those two.
pub fn product(
    isa: Isa,
    bits: &BitMatrix,
    column: &[f32],
    bands: &[Band],
    columns: usize,
) -> Array2<f32> {
    let (depth, words) = (bits.columns(), bits.words());
    let groups = depth.div_ceil(GROUP);
    let entries = ((groups - 1) << GROUP) + (1 << (depth - (groups - 1) * GROUP));
    let width = (ROOM / entries * WIDTH).min(columns);
    let size = [tile::height(words.len(), columns.div_ceil(width) * WIDTH), width];
    tile::assemble_parts(isa, [words.len(), columns], size, groups + 1, |region| {
        let Region { rows, columns } = region;
        let bands = &bands[columns.start / WIDTH..columns.end.div_ceil(WIDTH)];
        let mut tables = Vec::with_capacity(bands.len() * entries);
        dispatch!(isa, simd => for rows in bands.iter().flat_map(|band| band.tiles[0].strips[..depth].chunks(GROUP)) {
            let start = tables.len();
            tables.push(Strip::ZERO);
            for row in rows {
                for without in start..tables.len() {
                    let mut with = tables[without];
                    with.add_scaled(simd, 1.0, row);
                    tables.push(with);
                }
            }
        });
        #[inline(always)]
        move |row: usize, band: usize| {
            let (mut word, factor) = (words[rows.start + row] as usize, column[rows.start + row]);
            let mut sum = bands[band].total.0;
            sum.iter_mut().for_each(|sum| *sum *= factor);
            for table in tables[band * entries..][..entries].chunks(1 << GROUP) {
                let entry = &table[word % (1 << GROUP)];
                sum.iter_mut().zip(&entry.0).for_each(|(sum, value)| *sum += value);
                word >>= GROUP;
            }
            Strip(sum)
        }
    })
}
