//! The right operand of a product, a block at a time and in the form that a method needs.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::ArrayView2;

use super::kept::Forms;
use super::lookup::Rounded;
use super::reading::read;
use super::tile::{Band, Block, LANES, Strip, WIDTH};
use super::{Isa, Kept};

/// The right operand of a product.
#[derive(Clone, Copy)]
pub enum Right<'a, 'b> {
    /// In any layout, with what is kept of it, if anything is.
    Matrix(&'a ArrayView2<'b, f32>, Option<&'a Kept>),
    /// The product's own columns.
    Band(&'a Band),
}

impl Right<'_, '_> {
    /// Lends the blocks in these columns.
    pub fn with_blocks(self, isa: Isa, columns: Range<usize>, work: impl FnOnce(&mut Blocks)) {
        let kept = match self {
            Self::Matrix(_, kept) => kept.map(|kept| kept.band(columns.clone())),
            Self::Band(_) => None,
        };
        let (right, kept, copied) = (self, kept.as_deref(), (usize::MAX, 0));
        work(&mut Blocks { isa, right, kept, columns, copy: None, copied, rounded: None });
    }
}

/// The blocks of one band of an operand. Each is known by the word that multiplies it.
pub struct Blocks<'a, 'b> {
    isa: Isa,
    right: Right<'a, 'b>,
    kept: Option<&'a [Forms]>,
    columns: Range<usize>,
    copy: Option<Box<Block>>,
    /// The word that the copy is for, and the rows that were read.
    copied: (usize, u64),
    rounded: Option<Box<Rounded>>,
}

impl Blocks<'_, '_> {
    /// A block, in which rows that are not `needed` may hold anything.
    pub fn floats(&mut self, word: usize, needed: u64) -> &Block {
        match (self.right, self.kept) {
            (Right::Band(band), _) => band.block(word),
            (Right::Matrix(matrix, _), None) => self.read(matrix, word, needed),
            (Right::Matrix(matrix, _), Some(kept)) => kept[word].floats.get_or_init(|| {
                self.read(matrix, word, u64::MAX);
                self.copied.1 = 0;
                self.copy.take().expect("just read")
            }),
        }
    }

    /// A block of a matrix in 16-bit integers, unless those would be too coarse.
    pub fn rounded(&mut self, word: usize) -> Option<&Rounded> {
        let Right::Matrix(matrix, _) = self.right else { return None };
        if let Some(kept) = self.kept {
            return kept[word].rounded.get_or_init(|| self.round(matrix, word)).as_deref();
        }
        self.rounded = self.round(matrix, word);
        self.rounded.as_deref()
    }

    fn round(&mut self, matrix: &ArrayView2<f32>, word: usize) -> Option<Box<Rounded>> {
        let mut rounded = self.rounded.take().unwrap_or_else(bytemuck::zeroed_box);
        let (isa, shape) = (self.isa, [depth(matrix, word), self.columns.len().div_ceil(LANES)]);
        rounded.set(isa, self.read(matrix, word, u64::MAX), shape).then_some(rounded)
    }

    fn read(&mut self, matrix: &ArrayView2<f32>, word: usize, needed: u64) -> &Block {
        let copy = self.copy.get_or_insert_with(bytemuck::zeroed_box);
        if self.copied.0 != word || needed & !self.copied.1 != 0 {
            let (strips, rest) = copy.split_at_mut(depth(matrix, word));
            dispatch!(self.isa, simd => read(simd, matrix, word * WIDTH, self.columns.clone(), needed, strips));
            rest.fill(Strip::ZERO);
            self.copied = (word, needed);
        }
        copy
    }
}

/// The rows of the matrix that a word's block has.
fn depth(matrix: &ArrayView2<f32>, word: usize) -> usize {
    (matrix.nrows() - word * WIDTH).min(WIDTH)
}
