//! The right operand of a product, a block at a time and in the form that a method needs.

use std::ops::Range;

use fearless_simd::dispatch;
use ndarray::ArrayView2;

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

/// The blocks of one band of an operand. Each is known by the word that multiplies it.
pub struct Blocks<'a, 'b> {
    isa: Isa,
    right: Right<'a, 'b>,
    columns: Range<usize>,
    copy: Option<Box<Block>>,
    /// The word that the copy is for, and the rows that were read.
    copied: (usize, u64),
    rounded: Option<Box<Rounded>>,
}

impl<'a, 'b> Blocks<'a, 'b> {
    pub fn new(isa: Isa, right: Right<'a, 'b>, columns: Range<usize>) -> Self {
        Self { isa, right, columns, copy: None, copied: (usize::MAX, 0), rounded: None }
    }

    /// A block, in which rows that are not `needed` may hold anything.
    pub fn floats(&mut self, word: usize, needed: u64) -> &Block {
        match self.right {
            Right::Band(band) => band.block(word),
            Right::Matrix(matrix, Some(kept)) => {
                kept.forms(word, self.columns.start).floats.get_or_init(|| {
                    self.read(matrix, word, u64::MAX);
                    self.copied.1 = 0;
                    self.copy.take().expect("just read")
                })
            }
            Right::Matrix(matrix, None) => self.read(matrix, word, needed),
        }
    }

    /// A block of a matrix in 16-bit integers, unless those would be too coarse.
    pub fn rounded(&mut self, word: usize) -> Option<&Rounded> {
        let Right::Matrix(matrix, kept) = self.right else { return None };
        if let Some(kept) = kept {
            let forms = kept.forms(word, self.columns.start);
            return forms.rounded.get_or_init(|| self.round(matrix, word)).as_deref();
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
