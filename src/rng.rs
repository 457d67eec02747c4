//! Explicit randomness. Every draw has an address, so no result depends on the order of work.

use std::convert::Infallible;
use std::ops::{BitAnd, BitXor, Mul, Shr};

/// What a family of draws is for. The numbers are part of every seed's meaning.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    Weights = 0,
    Shuffle = 1,
    Update = 2,
    Start = 3,
    Sweep = 4,
    Noise = 5,
    Hidden = 6,
    Visible = 7,
    Sample = 8,
    Reconstruction = 9,
    Rung = 10,
    Swap = 11,
    Data = 12,
    Missing = 13,
    Split = 14,
    Annealing = 15,
    Jump = 16,
}

/// Names one matrix of random draws for each repeat, and any number of independent child keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    words: [u32; 3],
    repeat: u32,
}

impl Key {
    /// No repeat has this number, so deriving a child never reuses the counter of a draw.
    const DERIVATION: u32 = u32::MAX;

    pub fn new(seed: u64) -> Self {
        Self { words: [seed as u32, (seed >> 32) as u32, 0], repeat: 0 }
    }

    /// The child key for one purpose.
    pub fn of(self, purpose: Purpose) -> Self {
        self.at(u64::MAX - purpose as u64)
    }

    /// The child key for one update, epoch, sweep or block of rows.
    pub fn at(self, index: u64) -> Self {
        let [a, b, c, _] =
            Self { repeat: Self::DERIVATION, ..self }.block(index as u32, (index >> 32) as u32);
        Self { words: [a, b, c], ..self }
    }

    /// The same draws as seen by the repeat `count` places further along the leading axis.
    pub fn skip_repeats(self, count: usize) -> Self {
        Self { repeat: self.repeat + count as u32, ..self }
    }

    /// The words of the key and the repeat, for a kernel that makes its own blocks.
    #[cfg(feature = "gpu")]
    pub fn words(self) -> [u32; 4] {
        let [low, high, tag] = self.words;
        [low, high, tag, self.repeat]
    }

    /// The random words at one place of one of the key's lines.
    pub fn block(self, place: u32, line: u32) -> [u32; 4] {
        self.blocks(0u64, place.into(), line).map(|word| word as u32)
    }

    /// Such blocks for as many `places` at once as `zero` has lanes.
    #[inline(always)]
    pub fn blocks<L: Lanes>(self, zero: L, places: L, line: u32) -> [L; 4] {
        let [low, high, tag] = self.words;
        let [line, tag, repeat] = [line, tag, self.repeat].map(u64::from);
        philox([places, zero ^ line, zero ^ tag, zero ^ repeat], [low, high])
    }

    /// The key's words one after another, for the algorithms of `rand`.
    pub fn stream(self) -> impl rand::Rng {
        Stream { key: self, position: 0 }
    }
}

/// A `u64` or a vector of them, each with a 32-bit word in its low half. Processors multiply such
/// halves directly, so no lanes need shuffling.
pub trait Lanes:
    Copy
    + BitAnd<u64, Output = Self>
    + BitXor<u64, Output = Self>
    + BitXor<Output = Self>
    + Mul<u64, Output = Self>
    + Shr<u32, Output = Self>
{
}

impl Lanes for u64 {}

pub const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
pub const INCREMENTS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];

/// Philox4x32-7, which passes all of TestU01's BigCrush (Salmon, Moraes, Dror and Shaw 2011).
#[inline(always)]
fn philox<L: Lanes>(counter: [L; 4], key: [u32; 2]) -> [L; 4] {
    // Compilers leave a loop rolled, with its state in memory.
    round(round(round(round(round(round(round((counter, key)))))))).0
}

#[inline(always)]
fn round<L: Lanes>((counter, key): ([L; 4], [u32; 2])) -> ([L; 4], [u32; 2]) {
    let first = (counter[0] & 0xFFFF_FFFF) * u64::from(MULTIPLIERS[0]);
    let second = (counter[2] & 0xFFFF_FFFF) * u64::from(MULTIPLIERS[1]);
    let mixed = [
        (second >> 32) ^ (counter[1] ^ u64::from(key[0])),
        second,
        (first >> 32) ^ (counter[3] ^ u64::from(key[1])),
        first,
    ];
    (mixed, [key[0].wrapping_add(INCREMENTS[0]), key[1].wrapping_add(INCREMENTS[1])])
}

struct Stream {
    key: Key,
    position: u64,
}

impl rand::TryRng for Stream {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.try_next_u64().map(|word| word as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        let [low, high, ..] = self.key.block(self.position as u32, (self.position >> 32) as u32);
        self.position += 1;
        Ok(u64::from(high) << 32 | u64::from(low))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn philox_gives_the_published_answers() {
        let philox =
            |counter: [u32; 4], key| philox(counter.map(u64::from), key).map(|word| word as u32);
        assert_eq!(philox([0; 4], [0; 2]), [0x5f6fb709, 0x0d893f64, 0x4f121f81, 0x4f730a48]);
        assert_eq!(
            philox([u32::MAX; 4], [u32::MAX; 2]),
            [0x5207ddc2, 0x45165e59, 0x4d8ee751, 0x8c52f662]
        );
        assert_eq!(
            philox([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]),
            [0x4dfccaba, 0x190a87f0, 0xc47362ba, 0xb6b5242a]
        );
    }

    #[test]
    fn different_addresses_give_different_draws() {
        let root = Key::new(0);
        let keys = [
            root,
            Key::new(1),
            Key::new(1 << 32),
            root.at(0),
            root.at(1),
            root.at(1 << 32),
            root.at(0).at(1),
            root.at(1).at(0),
            root.of(Purpose::Weights),
            root.of(Purpose::Shuffle),
            root.skip_repeats(1),
        ];
        let blocks =
            keys.iter().flat_map(|key| [key.block(0, 0), key.block(1, 0), key.block(0, 1)]);
        assert_eq!(blocks.collect::<HashSet<_>>().len(), 3 * keys.len());
    }

    #[test]
    fn a_repeat_has_the_same_children_alone_as_in_a_stack() {
        let root = Key::new(7);
        assert_eq!(root.skip_repeats(3).at(5), root.at(5).skip_repeats(3));
    }
}
