//! Every method against sums in double precision, whether or not it would be chosen.

use std::assert_matches;

use ndarray::Array2;
use proptest::prelude::*;

use super::*;
use crate::kernel::blocks::Right;
use crate::kernel::product::Left;
use crate::kernel::reading::cut;
use crate::kernel::tile::{Band, Region, Strip};
use crate::kernel::{Distribution, Kept, Levels, instruction_sets, tile};
use crate::rng::Key;
use crate::testing::{assert_close, cases, coins};

fn bits(on: &[bool], columns: usize) -> BitMatrix {
    let mut bits = BitMatrix::new(columns);
    on.chunks(columns).for_each(|row| bits.push(row, |&on| on));
    bits
}

fn product(isa: Isa, bits: &BitMatrix, right: &Array2<f32>, method: Method) -> Vec<f32> {
    let mut lookups = Lookups::new(isa, bits, Precision::Full);
    lookups.plans.iter_mut().for_each(|plan| plan.method = method);
    let (left, matrix) = (Left::Bits(lookups), right.view());
    let by = |right: Right| {
        tile::assemble(isa, [bits.rows(), matrix.ncols()], 1 << 20, |region| {
            let mut tile = Tile::zeros(region);
            left.multiply(isa, &[], right, &mut tile);
            tile
        })
    };
    let product = by(Right::Matrix(&matrix, None));
    // Blocks that are kept give the same, when they are made and when they are used again.
    if let Some(kept) = Kept::new(matrix.nrows(), matrix.ncols()) {
        (0..2).for_each(|_| {
            assert!(by(Right::Matrix(&matrix, Some(&kept))) == product, "{method:?}")
        });
    }
    product.into_raw_vec_and_offset().0
}

fn truth(bits: &BitMatrix, right: &Array2<f32>) -> Vec<f32> {
    let left = bits.unpack(Isa::new(), Levels::BIT).into_iter().map(f64::from).collect();
    let left = Array2::from_shape_vec((bits.rows(), bits.columns()), left).unwrap();
    left.dot(&right.mapv(f64::from)).iter().map(|&value| value as f32).collect()
}

fn methods() -> impl Iterator<Item = (Method, f32)> {
    let singly = [Method::AddSet, Method::SubtractClear, Method::Runs, Method::Changes];
    let full = singly.into_iter().chain([4, 5, 6].map(Method::Table));
    full.map(|method| (method, 3e-6)).chain([4, 5, 6].map(|bits| (Method::Rounded(bits), 1e-4)))
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn every_method_gives_the_product(
        rows in 60..300usize,
        depth in 1..200usize,
        columns in 10..80usize,
        density in 0.1..0.9f64,
        scale in prop::sample::select(vec![0.01, 1.0, 1e12]),
        mean in prop::sample::select(vec![0.0, -3.0]),
        seed: u64,
    ) {
        // A unit that is never on leaves a stale row in its block.
        let mut on = coins(seed, rows * depth, density);
        on.iter_mut().skip(depth / 2).step_by(depth).for_each(|on| *on = false);
        let bits = bits(&on, depth);
        let right = (Distribution::Normal.draw(Isa::new(), Key::new(seed), [depth, columns]) + mean) * scale;
        let expected = truth(&bits, &right);
        for isa in instruction_sets() {
            for (method, tolerance) in methods() {
                assert_close(&product(isa, &bits, &right, method), &expected, tolerance);
            }
        }
    }
}

proptest! {
    #![proptest_config(cases(24))]

    #[test]
    fn rows_made_whole_give_the_product(
        rows in 1..300usize,
        depth in prop::sample::select(vec![1, 5, 32, 33, 200, 512]),
        columns in 1..400usize,
        changes in prop::sample::select(vec![0.01, 0.1, 0.5]),
        seed: u64,
    ) {
        // Each row is the one before with some changes, and every seventh is empty.
        let mut on = coins(seed, rows * depth, changes);
        (depth..on.len()).for_each(|place| on[place] ^= on[place - depth]);
        on.chunks_mut(depth).skip(6).step_by(7).for_each(|row| row.fill(false));
        let (bits, isa) = (bits(&on, depth), Isa::new());
        let right = Distribution::Normal.draw(isa, Key::new(seed), [depth, columns]);
        let band = |region| {
            let mut tile = cut(isa, &right.view(), region);
            tile.strips.resize(depth.next_multiple_of(WIDTH), Strip::ZERO);
            Band { total: tile.strips[0], tiles: vec![tile] }
        };
        let bands = tile::spans(columns, WIDTH).map(|columns| Region { rows: 0..depth, columns });
        let (bands, column) = (Vec::from_iter(bands.map(band)), Vec::from_iter((0..rows).map(|row| (row % 2) as f32)));
        let mut expected = truth(&bits, &right);
        for row in expected.chunks_mut(columns).skip(1).step_by(2) {
            row.iter_mut().zip(right.row(0)).for_each(|(sum, total)| *sum += total);
        }
        for isa in instruction_sets() {
            let sparse = [1, 4].map(|together| sparse::product(isa, (&bits, together), &column, &bands, columns));
            let shallow = (depth <= tile::SHORT).then(|| shallow::product(isa, &bits, &column, &bands, columns));
            for found in sparse.into_iter().chain(shallow) {
                assert_close(found.as_slice().unwrap(), &expected, 1e-5);
                prop_assert!(rows < 7 || found.row(6).iter().all(|&sum| sum == 0.0));
            }
        }
    }
}

#[test]
fn rounded_sums_at_their_limits_do_not_overflow_and_empty_rows_stay_zero() {
    let rows = [u64::MAX, 0, 0x5555_5555_5555_5555, 0xAAAA_AAAA_AAAA_AAAA, 1, 1 << 63];
    let bits = BitMatrix::from_words(WIDTH, rows.into());
    let columns: [fn(usize) -> f32; 5] =
        [|_| 1.0, |_| -1.0, |row| [1.0, -1.0][row % 2], |row| 12.0 * f32::from(row == 63), |_| 0.0];
    let right = Array2::from_shape_fn((WIDTH, 35), |(row, column)| columns[column % 5](row));
    for (method, tolerance) in methods() {
        let found = product(Isa::new(), &bits, &right, method);
        assert_close(&found, &truth(&bits, &right), tolerance);
        assert_eq!(found[35..70], [0.0; 35]);
    }
}

#[test]
fn a_huge_weight_leaves_the_rows_without_it_as_they_are() {
    let mut on = coins(0, 100 * WIDTH, 0.5);
    on.iter_mut().step_by(WIDTH).skip(1).for_each(|on| *on = false);
    on[0] = true;
    let bits = bits(&on, WIDTH);
    for huge in [1e3, 1e5, 1e8] {
        let mut right = Distribution::Normal.draw(Isa::new(), Key::new(0), [WIDTH, 40]);
        right.row_mut(0).fill(-huge);
        for (method, tolerance) in methods() {
            let found = product(Isa::new(), &bits, &right, method);
            assert_close(&found[40..], &truth(&bits, &right)[40..], tolerance);
        }
    }
}

#[test]
fn no_method_depends_on_the_threads() {
    let bits = bits(&coins(0, 1300 * 70, 0.3), 70);
    let right = Distribution::Normal.draw(Isa::new(), Key::new(0), [70, 20]);
    for (method, _) in methods() {
        let [alone, shared] = [1, 7].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| product(Isa::new(), &bits, &right, method))
        });
        assert!(alone == shared, "{method:?}");
    }
}

#[test]
fn only_draws_are_rounded() {
    let bits = bits(&coins(0, 500 * WIDTH, 0.5), WIDTH);
    let method = |precision| Lookups::new(Isa::new(), &bits, precision).plans[0].method;
    assert_matches!(method(Precision::Draws), Method::Rounded(_));
    assert_matches!(method(Precision::Full), Method::Table(_));
}
