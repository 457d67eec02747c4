//! Tables that hold the sum for every pattern of each group of four to six bits, so that one addition
//! serves a whole group. They cover one vector of a strip, and so stay in the first-level cache.

use std::cell::RefCell;
use std::ops::Add;

use fearless_simd::{dispatch, f32x16, prelude::*, u8x64};
use fearless_simd_macros::simd;

use super::groups;
use crate::kernel::Isa;
use crate::kernel::tile::{Block, LANES, Strip, Vector, WIDTH};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Entry(pub Vector);

/// The tables of a word's groups of `BITS` bits, end to end.
#[derive(Clone, Copy)]
pub struct Tables<'a, const BITS: usize>(pub &'a [Entry]);

impl<const BITS: usize> Tables<'_, BITS> {
    /// Those of a whole word.
    pub const GROUPS: usize = WIDTH.div_ceil(BITS);

    /// The entry for one group of a word, unless the tables end before it.
    #[inline(always)]
    pub fn get<S: Simd>(self, simd: S, word: u64, group: usize) -> Option<f32x16<S>> {
        let tables = self.0.get(..(group + 1) << BITS)?;
        let entry = &tables[(group << BITS) + (word >> (group * BITS)) as usize % (1 << BITS)];
        Some(f32x16::load_array_ref(simd, &entry.0))
    }

    /// Calls `add` for each strip whose word has a bit set. Inlined, it would run out of registers.
    #[inline(never)]
    pub fn look_up<S: Simd>(
        self,
        simd: S,
        words: &[u64],
        strips: &mut [Strip],
        add: impl Fn(Self, u64, &mut Strip),
    ) {
        simd.vectorize(
            #[inline(always)]
            move || match self.0.get(..Self::GROUPS << BITS) {
                // A known length spares a whole word every check.
                Some(whole) => Self(whole).add_to_each(words, strips, add),
                None => self.add_to_each(words, strips, add),
            },
        );
    }

    #[inline(always)]
    fn add_to_each(self, words: &[u64], strips: &mut [Strip], add: impl Fn(Self, u64, &mut Strip)) {
        for (strip, &word) in strips.iter_mut().zip(words) {
            if word != 0 {
                add(self, word, strip);
            }
        }
    }
}

/// Lends room for this many entries, with any values in them.
pub fn with_room<T>(entries: usize, work: impl FnOnce(&mut [Entry]) -> T) -> T {
    thread_local! {
        /// Clearing a new one would cost a small tile as much as filling it.
        static ROOM: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
    }
    ROOM.with_borrow_mut(|room| {
        room.resize(entries.max(room.len()), Entry([0.0; LANES]));
        work(&mut room[..entries])
    })
}

/// Fills a group's table with `start` plus each sum of its `rows`, four entries at a time.
#[inline(always)]
pub fn tabulate<S: Simd, V, const BITS: usize>(start: V, rows: [V; BITS], table: &mut [Entry])
where
    V: SimdBase<S, ByteVector = u8x64<S>> + Add<Output = V>,
{
    let (lowest, fours) = ([rows[0], rows[1], rows[0] + rows[1]], table.as_chunks_mut::<4>().0);
    let mut put = |index: usize, high: V| {
        high.bitcast::<f32x16<S>>().store_array(&mut fours[index][0].0);
        for (entry, low) in fours[index][1..].iter_mut().zip(lowest) {
            (high + low).bitcast::<f32x16<S>>().store_array(&mut entry.0);
        }
    };
    for sixteen in 0..1 << (BITS - 4) {
        let mut high = start;
        for (bit, &row) in rows[4..].iter().enumerate() {
            high = if sixteen >> bit & 1 == 1 { high + row } else { high };
        }
        put(4 * sixteen, high);
        put(4 * sixteen + 1, high + rows[2]);
        put(4 * sixteen + 2, high + rows[3]);
        put(4 * sixteen + 3, high + rows[2] + rows[3]);
    }
}

pub fn add(
    isa: Isa,
    rows: &Block,
    words: &[u64],
    used: u64,
    bits: usize,
    vectors: usize,
    strips: &mut [Strip],
) {
    with_room(groups(used, bits) << bits, |room| {
        for vector in 0..vectors {
            dispatch!(isa, simd => match bits {
                4 => add_vector::<_, 4>(simd, rows, room, words, vector, strips),
                5 => add_vector::<_, 5>(simd, rows, room, words, vector, strips),
                _ => add_vector::<_, 6>(simd, rows, room, words, vector, strips),
            });
        }
    });
}

/// Adds one vector of the product.
#[simd]
fn add_vector<S: Simd, const BITS: usize>(
    simd: S,
    rows: &Block,
    room: &mut [Entry],
    words: &[u64],
    vector: usize,
    strips: &mut [Strip],
) {
    // Remainders here change no value, but spare bounds checks.
    let (vector, zero) = (vector % (WIDTH / LANES), f32x16::splat(simd, -0.0));
    for (group, table) in room.chunks_exact_mut(1 << BITS).enumerate() {
        let mut own = [zero; BITS];
        for (bit, own) in own.iter_mut().enumerate() {
            // Past the end of a word no bit is set, so any row serves.
            *own = rows[(group * BITS + bit) % WIDTH].get(simd, vector);
        }
        tabulate(zero, own, table);
    }
    Tables::<BITS>(room).look_up(
        simd,
        words,
        strips,
        #[inline(always)]
        move |tables, word, strip| {
            // Two sums take turns, so that an addition need not wait for the last.
            let (mut sums, vector) = ([f32x16::splat(simd, -0.0); 2], vector % (WIDTH / LANES));
            for group in 0..Tables::<BITS>::GROUPS {
                if let Some(entry) = tables.get(simd, word, group) {
                    sums[group % 2] += entry;
                }
            }
            strip.set(vector, strip.get(simd, vector) + (sums[0] + sums[1]));
        },
    );
}
