//! Weights that serve many products, as those of a long chain do.
//!
//! Cutting them into blocks and rounding those is a quarter of a sweep of 100 chains. Here each block is
//! made once, by the thread that first needs it, and only in the form that is needed.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndarray::ArrayView2;

use super::lookup::Rounded;
use super::tile::{Block, WIDTH};
use super::{Isa, few};

/// So many take up to 100 MB.
const MOST_BLOCKS: usize = 4096;

/// What is kept of one matrix, which every call must be given again.
pub struct Kept {
    /// The blocks of each range of columns. Tiles of one-hot units start at a group, and so anywhere.
    bands: Mutex<HashMap<Range<usize>, Arc<[Forms]>>>,
    /// The blocks in a band.
    words: usize,
    /// A row, and its product with the matrix.
    row_product: OnceLock<[Vec<f32>; 2]>,
}

#[derive(Default)]
pub struct Forms {
    pub floats: OnceLock<Box<Block>>,
    pub rounded: OnceLock<Option<Box<Rounded>>>,
}

impl Kept {
    /// Nothing yet, of a matrix of this shape, unless that is one block or too many.
    pub fn new(rows: usize, columns: usize) -> Option<Self> {
        let words = rows.div_ceil(WIDTH);
        let count = words * columns.div_ceil(WIDTH);
        (2..=MOST_BLOCKS).contains(&count).then(|| Self {
            bands: Mutex::default(),
            words,
            row_product: OnceLock::new(),
        })
    }

    /// Those of the blocks in these columns, from top to bottom.
    pub(super) fn band(&self, columns: Range<usize>) -> Arc<[Forms]> {
        let mut bands = self.bands.lock().unwrap_or_else(PoisonError::into_inner);
        let empty = || (0..self.words).map(|_| Forms::default()).collect();
        bands.entry(columns).or_insert_with(empty).clone()
    }

    /// `row × matrix`, which is kept for the first row that is asked for.
    pub(super) fn row_product(&self, isa: Isa, row: &[f32], matrix: ArrayView2<f32>) -> Vec<f32> {
        if let Some([_, product]) = self.row_product.get().filter(|[first, _]| first == row) {
            return product.clone();
        }
        // This uses the pool, so no other task may be made to wait for it.
        let product = few::product(isa, row, matrix).remove(0);
        self.row_product.get_or_init(|| [row.to_vec(), product.clone()]);
        product
    }
}
