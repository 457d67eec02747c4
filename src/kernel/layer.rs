//! One layer's response to the other.

use fearless_simd::dispatch;
use ndarray::{Array2, ArrayView2, aview1};

use super::blocks::Right;
use super::coarse::Coarse;
use super::draw::draw_tile;
use super::lookup::Precision;
use super::product::Left;
use super::threads::share;
use super::tile::{self, Region, Strip, Tile, WIDTH};
use super::{BitMatrix, Groups, Isa, Kept, Kind, Levels, Matrix, activation, few, normal, one_hot};
use crate::rng::Key;

/// The fields `(states − source_offset) × weight + target_bias` of a single model.
#[derive(Clone)]
pub struct Projection<'a> {
    pub isa: Isa,
    /// `[source, target]`, in any layout.
    pub weight: ArrayView2<'a, f32>,
    /// What is kept of those weights, if they serve many products.
    pub kept: Option<&'a Kept>,
    pub source_offset: &'a [f32],
    pub target_bias: &'a [f32],
    /// What a bit stands for, in states that are bits.
    pub source: Levels,
    pub target: Levels,
    /// Those of the source units, if they are Gaussian.
    pub source_precision: Option<&'a [f32]>,
    pub target_kind: Kind<&'a [f32]>,
}

impl Projection<'_> {
    /// The target layer's means, given each row of `states`.
    pub fn means(&self, states: &Matrix) -> Array2<f32> {
        match &self.target_kind {
            Kind::Two => self.assemble(states, |tile| {
                dispatch!(self.isa, simd => activation::means(simd, self.target, tile));
            }),
            Kind::OneHot(groups) => self.by_groups(states, groups, Precision::Full).means(),
            Kind::Normal(precision) => self.assemble(states, |tile| {
                dispatch!(self.isa, simd => normal::means(simd, precision, tile));
            }),
        }
    }

    /// A draw of the target layer, given each row of `states`, with the energy times β.
    pub fn draw(&self, states: &Matrix, beta: f32, key: Key) -> Matrix {
        match &self.target_kind {
            Kind::Two => {
                let tempered = Self { target: self.target.tempered(beta), ..self.clone() };
                Matrix::Bits(
                    tempered
                        .adjust_and_draw(
                            states.rows(),
                            key,
                            self.fields(states, self.for_draws()),
                            |_| (),
                        )
                        .0,
                )
            }
            Kind::OneHot(groups) => {
                Matrix::Bits(self.by_groups(states, groups, self.for_draws()).draw(beta, key))
            }
            Kind::Normal(precision) => {
                let draw = |tile: &mut Tile| dispatch!(self.isa, simd => normal::draw(simd, precision, beta, key, tile));
                Matrix::Reals(self.assemble(states, draw).into_shared())
            }
        }
    }

    /// The fields, as `finish` leaves each tile.
    fn assemble(&self, states: &Matrix, finish: impl Fn(&mut Tile) + Send + Sync) -> Array2<f32> {
        let (fields, (sources, targets)) =
            (self.fields(states, Precision::Full), self.weight.dim());
        tile::assemble(self.isa, [states.rows(), targets], sources + Levels::COST, |region| {
            let mut tile = fields(region);
            finish(&mut tile);
            tile
        })
    }

    pub(super) fn by_groups<'b>(
        &'b self,
        states: &'b Matrix,
        groups: &'b Groups,
        precision: Precision,
    ) -> one_hot::Fields<'b, impl Fn(Region) -> Tile + Send + Sync> {
        let (rows, depth) = (states.rows(), states.columns());
        one_hot::Fields { isa: self.isa, groups, rows, depth, tile: self.fields(states, precision) }
    }

    /// A draw of two-valued units with the energy times `to` and the biases `base` added, and how much each row's free
    /// energy falls on the way there from `from`.
    pub fn anneal(
        &self,
        [source_bias, target_offset, base]: [&[f32]; 3],
        states: &Matrix,
        [from, to]: [f32; 2],
        key: Key,
    ) -> (BitMatrix, Vec<f64>) {
        let (drawn, parts) = self.adjust_and_draw(states.rows(), key, self.fields(states, self.for_draws()), |tile| {
            let own = [target_offset, base].map(|row| &row[tile.region.columns.clone()]);
            let gains = dispatch!(self.isa, simd => activation::anneal(simd, self.target, own, [from, to], tile));
            (tile.region.rows.clone(), gains)
        });
        let mut gains = self.bias_terms(source_bias, states);
        gains.iter_mut().for_each(|gain| *gain *= f64::from(to - from));
        for (rows, part) in parts {
            gains[rows].iter_mut().zip(part).for_each(|(gain, part)| *gain += part);
        }
        (drawn, gains)
    }

    /// What the source layer alone takes from each row's energy: `(states − source_offset) ·
    /// source_bias`, less ½ p v² for Gaussian units.
    pub(super) fn bias_terms(&self, source_bias: &[f32], states: &Matrix) -> Vec<f64> {
        let shift = self.shift(states);
        let constant: f64 =
            shift.iter().zip(source_bias).map(|(shift, bias)| f64::from(shift * bias)).sum();
        let terms = match states {
            Matrix::Bits(bits) => bits.dot(self.isa, source_bias),
            Matrix::Reals(values) => {
                let (bias, mut pulls) = (aview1(source_bias), aview1(source_bias).to_owned());
                let term = |row: ndarray::ArrayView1<f32>| {
                    if let Some(precision) = self.source_precision {
                        ndarray::azip!((pull in &mut pulls, a in bias, p in precision, v in row) *pull = a - 0.5 * p * v);
                    }
                    row.dot(&pulls)
                };
                values.outer_iter().map(term).collect()
            }
        };
        let span = self.levels_of(states).span();
        terms.iter().map(|term| constant + f64::from(span * term)).collect()
    }

    /// A draw given each row of `mean + noise × root`.
    pub fn draw_from_noise(&self, [mean, root]: [&[f32]; 2], noise: &Matrix, key: Key) -> Matrix {
        let (isa, (sources, targets), rank) = (self.isa, self.weight.dim(), noise.columns());
        let root = Coarse::new(isa, root, sources);
        let mixing = tile::assemble(isa, [rank, targets], sources, |region| {
            root.multiply(isa, self.weight, region)
        });
        let mut centre = self.centred_product(mean.to_vec()).remove(0);
        centre.iter_mut().zip(self.target_bias).for_each(|(centre, bias)| *centre += bias);
        let from_noise = Projection {
            isa,
            weight: mixing.view(),
            kept: None,
            source_offset: &vec![0.0; rank],
            target_bias: &centre,
            source: Levels::BIT,
            target: self.target,
            source_precision: None,
            target_kind: self.target_kind.clone(),
        };
        from_noise.draw(noise, 1.0, key)
    }

    /// A draw from the fields as `adjust` leaves them, and what that gave for each tile.
    fn adjust_and_draw<T: Send>(
        &self,
        rows: usize,
        key: Key,
        fields: impl Fn(Region) -> Tile + Send + Sync,
        adjust: impl Fn(&mut Tile) -> T + Send + Sync,
    ) -> (BitMatrix, Vec<T>) {
        let (sources, targets) = self.weight.dim();
        let drawn = share(
            tile::regions(rows, targets),
            rows * targets * (sources + Levels::COST),
            |region| {
                let mut tile = fields(region);
                let finding = adjust(&mut tile);
                (
                    dispatch!(self.isa, simd => draw_tile(simd, self.target, key, &mut tile)),
                    finding,
                    tile.region,
                )
            },
        );
        let across = targets.div_ceil(WIDTH);
        let mut words = vec![0; rows * across];
        let mut findings = Vec::with_capacity(drawn.len());
        for (column, finding, region) in drawn {
            findings.push(finding);
            for (row, word) in region.rows.zip(column) {
                words[row * across + region.columns.start / WIDTH] = word;
            }
        }
        (BitMatrix::from_words(targets, words), findings)
    }

    fn for_draws(&self) -> Precision {
        self.kept.map_or(Precision::Draws, |_| Precision::KeptDraws)
    }

    pub(super) fn levels_of(&self, states: &Matrix) -> Levels {
        if states.bits().is_some() { self.source } else { Levels::BIT }
    }

    /// What a source unit whose entry is zero differs from its offset by.
    pub(super) fn shift(&self, states: &Matrix) -> Vec<f32> {
        let off = self.levels_of(states).off;
        self.source_offset.iter().map(|offset| off - offset).collect()
    }

    /// A function from a region to the fields there.
    pub(super) fn fields(
        &self,
        states: &Matrix,
        precision: Precision,
    ) -> Box<dyn Fn(Region) -> Tile + Send + Sync + '_> {
        if states.rows() <= few::FEW_ROWS {
            let products = self.centred_product(states.clone().into_values(self.isa, self.source));
            return Box::new(move |region| {
                let (first, bias) = (region.columns.start, self.bias(&region));
                dispatch!(self.isa, simd => {
                    let mut tile = Tile::filled(region, |row| Strip::padded(&products[row][first..]));
                    tile.strips.iter_mut().for_each(|strip| strip.add_scaled(simd, 1.0, &bias));
                    tile
                })
            });
        }
        let (left, span) = (Left::new(self.isa, states, precision), self.levels_of(states).span());
        let shift = Some(self.shift(states)).filter(|shift| shift.iter().any(|&x| x != 0.0));
        let (mut shift, mut biases) = (shift.unwrap_or_default(), self.target_bias.to_vec());
        if let Some(kept) = self.kept.filter(|_| !shift.is_empty()) {
            let all_off = kept.row_product(self.isa, &std::mem::take(&mut shift), self.weight);
            biases.iter_mut().zip(all_off).for_each(|(bias, all_off)| *bias += all_off);
        }
        let right = Right::Matrix(&self.weight, self.kept);
        Box::new(move |region| {
            // Plain bits and real numbers need no more than a start at the bias.
            let is_plain = span == 1.0 && shift.is_empty();
            let bias = Strip::padded(&biases[region.columns.clone()]);
            let start = if is_plain { bias } else { Strip::ZERO };
            let mut tile = dispatch!(self.isa, _ => Tile::filled(region, |_| start));
            let all_off = left.multiply(self.isa, &shift, right, &mut tile);
            if !is_plain {
                self.complete(span, [all_off, bias], &mut tile);
            }
            tile
        })
    }

    /// `(rows − source_offset) × weight`, for a few.
    fn centred_product(&self, mut rows: Vec<f32>) -> Vec<Vec<f32>> {
        for row in rows.chunks_mut(self.source_offset.len()) {
            row.iter_mut().zip(self.source_offset).for_each(|(value, offset)| *value -= offset);
        }
        few::product(self.isa, &rows, self.weight)
    }

    fn bias(&self, region: &Region) -> Strip {
        Strip::padded(&self.target_bias[region.columns.clone()])
    }

    /// Scales a tile of products and adds a row and the bias.
    fn complete(&self, scale: f32, [mut row, bias]: [Strip; 2], tile: &mut Tile) {
        dispatch!(self.isa, simd => {
            row.add_scaled(simd, 1.0, &bias);
            for strip in &mut tile.strips {
                let product = std::mem::replace(strip, row);
                strip.add_scaled(simd, scale, &product);
            }
        });
    }
}
