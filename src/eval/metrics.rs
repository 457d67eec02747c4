//! Distances between sets of rows: in cells that differ, or in standard deviations.

use std::ops::Range;
use std::sync::OnceLock;

use ndarray::{Array2, Axis, s};

use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{Isa, Matrix, share, spans};
use crate::unit::Scale;

/// The rows whose distances are found together.
const BLOCK: usize = 128;

/// Székely's energy distance scaled to at most 1: zero, up to noise, when both sets come from one
/// distribution.
///
/// It is (2 D(a, b) − D(a, a) − D(b, b)) / 2 D(a, b), where D is the mean Euclidean distance between
/// distinct rows, which count equally. Its cost grows with the square of the number of rows.
///
/// # Errors
///
/// [`Error::Shape`] unless the two have the same columns.
pub fn energy_coefficient(a: &Dataset, b: &Dataset) -> Result<f64> {
    energy_coefficient_with(a, &OnceLock::new(), b)
}

/// The same with D(a, a) kept in `spread`, for the next comparison with `a`.
pub fn energy_coefficient_with(a: &Dataset, spread: &OnceLock<f64>, b: &Dataset) -> Result<f64> {
    let [a, b] = &comparable(a, b)?;
    let between = mean_distance(a, b, |_| b.rows());
    let within = |set| mean_distance(set, set, |row| row);
    let own = *spread.get_or_init(|| within(a));
    Ok(if between == 0.0 { 0.0 } else { 1.0 - (own + within(b)) / (2.0 * between) })
}

/// How well the nearest neighbour of a row tells which set it is from (Yale et al. 2020). It is a
/// half when both come from one distribution, above that when they differ, and below it when one
/// copies rows of the other.
///
/// The larger set is thinned to the size of the smaller, and a tie counts as a half. The cost grows
/// with the square of that size.
///
/// # Errors
///
/// [`Error::Shape`] unless the two have the same columns, and two or more rows each.
pub fn adversarial_accuracy(a: &Dataset, b: &Dataset) -> Result<f64> {
    let rows = a.counted_rows().count().min(b.counted_rows().count());
    let [a, b] = &comparable(&a.thinned(rows), &b.thinned(rows))?;
    if rows < 2 {
        return Err(Error::Shape("a single row has no neighbour".into()));
    }
    let tasks = [(a, b), (b, a)]
        .into_iter()
        .flat_map(|pair| spans(rows, BLOCK).map(move |block| (pair, block)));
    let scores = share(tasks.collect(), rows * rows * a.columns(), |((own, other), block)| {
        let [mut own, other] =
            [own, other].map(|set| squared_distances(own, block.clone(), set, rows));
        block.enumerate().for_each(|(index, row)| own[[index, row]] = f32::INFINITY);
        let [own, other] = [own, other]
            .map(|distances| distances.fold_axis(Axis(1), f32::INFINITY, |&a, &b| a.min(b)));
        own.iter()
            .zip(other)
            .map(|(own, other)| f64::from(other.total_cmp(own) as i8 + 1) / 2.0)
            .sum::<f64>()
    });
    Ok(scores.iter().sum::<f64>() / (2 * rows) as f64)
}

/// How measurements are standardised: as by any model that made the `samples`, since `data` may be a few rows.
pub(super) fn common_scale(data: &Dataset, samples: &Dataset) -> Option<Scale> {
    data.matrix.values().map(|_| samples.schema.scale.clone().unwrap_or_else(|| data.scale()))
}

/// The rows of two sets, with measurements standardised.
fn comparable(a: &Dataset, b: &Dataset) -> Result<[Matrix; 2]> {
    check_alike(a, b)?;
    let scale = common_scale(a, b);
    Ok([a, b].map(|set| {
        let mut rows = set.matrix.clone();
        scale.as_ref().inspect(|scale| scale.standardise(&mut rows));
        rows
    }))
}

/// The squared distances from some `rows` of `a` to the first `partners` rows of `b`.
fn squared_distances(a: &Matrix, rows: Range<usize>, b: &Matrix, partners: usize) -> Array2<f32> {
    match (a, b) {
        (Matrix::Bits(a), Matrix::Bits(b)) => {
            let mut all = Vec::with_capacity(rows.len() * partners);
            for row in rows.clone() {
                all.extend(
                    b.distances(Isa::new(), 0..partners, a.row(row))
                        .into_iter()
                        .map(|bits| bits as f32),
                );
            }
            Array2::from_shape_vec((rows.len(), partners), all).expect("one for each pair")
        }
        (Matrix::Reals(a), Matrix::Reals(b)) => {
            let (a, b) = (a.slice(s![rows, ..]), b.slice(s![..partners, ..]));
            let [own, others] = [a, b].map(|set| set.map_axis(Axis(1), |row| row.dot(&row)));
            (a.dot(&b.t()) * -2.0 + own.insert_axis(Axis(1)) + others)
                .mapv_into(|square| square.max(0.0))
        }
        _ => unreachable!("the sets are alike"),
    }
}

/// The mean distance from each row of `a` to the first `partners(row)` rows of `b`.
fn mean_distance(a: &Matrix, b: &Matrix, partners: impl Fn(usize) -> usize + Send + Sync) -> f64 {
    let sums =
        share(spans(a.rows(), BLOCK).collect(), a.rows() * b.rows() * a.columns() / 4, |rows| {
            if let (Matrix::Bits(a), Matrix::Bits(b)) = (a, b) {
                // Few different distances need few square roots.
                let mut counts = vec![0u64; a.columns() + 1];
                for row in rows {
                    b.distances(Isa::new(), 0..partners(row), a.row(row))
                        .into_iter()
                        .for_each(|bits| counts[bits as usize] += 1);
                }
                return (0..)
                    .zip(counts)
                    .map(|(bits, count)| f64::from(bits).sqrt() * count as f64)
                    .sum();
            }
            let distances =
                squared_distances(a, rows.clone(), b, partners(rows.end - 1)).mapv_into(f32::sqrt);
            rows.zip(distances.outer_iter())
                .map(|(row, all)| f64::from(all.slice(s![..partners(row)]).sum()))
                .sum::<f64>()
        });
    sums.iter().sum::<f64>() / (0..a.rows()).map(partners).sum::<usize>().max(1) as f64
}

pub(super) fn check_alike(a: &Dataset, b: &Dataset) -> Result<()> {
    check_equal("columns", a.columns(), b.columns())?;
    [a, b].into_iter().try_for_each(|set| set.check_complete("a comparison needs"))?;
    if a.units() != b.units() || a.schema.states != b.schema.states {
        return Err(Error::Shape(
            "cannot compare rows whose cells take different values; read both for one model".into(),
        ));
    }
    Ok(())
}

pub(super) fn check_equal(what: &str, first: usize, second: usize) -> Result<()> {
    if first != second {
        return Err(Error::Shape(format!("cannot compare {first} {what} with {second}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::Change;
    use crate::testing::coins;

    fn rows(text: &str) -> Dataset {
        let values: Vec<_> =
            text.bytes().filter(|&byte| byte != b' ').map(|byte| byte == b'1').collect();
        Dataset::new(&values, 4).unwrap()
    }

    #[test]
    fn small_sets_give_the_values_worked_out_from_the_definitions() {
        let (a, b) = (rows("0000 1111"), rows("0001 0011"));
        assert_eq!(Change::new(&a, &b).unwrap().flipped, Some(3.0 / 8.0));
        let between = (1.0 + 2.0 * 2f64.sqrt() + 3f64.sqrt()) / 4.0;
        let expected = (2.0 * between - 2.0 - 1.0) / (2.0 * between);
        assert!((energy_coefficient(&a, &b).unwrap() - expected).abs() < 1e-12);
        assert_eq!(energy_coefficient(&rows("0000 0000"), &rows("1111")).unwrap(), 1.0);
        assert_eq!(energy_coefficient(&rows("0110"), &rows("0110")).unwrap(), 0.0);
    }

    #[test]
    fn measurements_are_compared_in_the_scale_of_the_model() {
        let data = Dataset::from_measurements(vec![0.0, 0.0, 0.001, 10.0], 2).unwrap();
        let mut samples = Dataset::from_measurements(vec![0.001, 0.0, 0.0, 10.0], 2).unwrap();
        samples.schema.scale = Some(Scale::identity(2));
        let expected = 1.0 - 10.0 / (10.001 / 2.0);
        assert!((energy_coefficient(&data, &samples).unwrap() - expected).abs() < 1e-3);
    }

    #[test]
    fn the_coefficient_is_near_zero_only_for_one_distribution() {
        let set = |seed, density| Dataset::new(&coins(seed, 500 * 100, density), 100).unwrap();
        assert!(energy_coefficient(&set(1, 0.2), &set(2, 0.2)).unwrap().abs() < 5e-4);
        assert!(energy_coefficient(&set(1, 0.2), &set(2, 0.4)).unwrap() > 0.05);
    }
}
