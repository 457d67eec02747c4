//! Distances between sets of rows. They count bits, so they are the same for every type of unit.

use crate::data::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{Isa, share, spans};

/// The share of values that differ between each row of `before` and the same row of `after`.
///
/// # Errors
///
/// [`Error::Shape`] unless the two have the same shape.
pub fn flipped_share(before: &Dataset, after: &Dataset) -> Result<f64> {
    check_equal("rows", before.rows(), after.rows())?;
    check_equal("columns", before.columns(), after.columns())?;
    let words = before.bits.words().iter().zip(after.bits.words());
    let flipped: u64 = words.map(|(before, after)| u64::from((before ^ after).count_ones())).sum();
    Ok(flipped as f64 / (before.rows() * before.columns()) as f64)
}

/// The root mean square change of ±1 values when this share of them is flipped.
pub fn reconstruction_error(flipped: f64) -> f64 {
    2.0 * flipped.sqrt()
}

/// Székely's energy distance scaled to at most 1: zero, up to noise, when both sets come from one
/// distribution.
///
/// It is (2 D(a, b) − D(a, a) − D(b, b)) / 2 D(a, b), where D is the mean Euclidean distance between
/// distinct rows. Its cost grows with the square of the number of rows.
///
/// # Errors
///
/// [`Error::Shape`] unless the two have the same number of columns.
pub fn energy_coefficient(a: &Dataset, b: &Dataset) -> Result<f64> {
    check_equal("columns", a.columns(), b.columns())?;
    let between = mean_distance(a, b, |_| b.rows());
    let within = |set| mean_distance(set, set, |row| row);
    Ok(if between == 0.0 { 0.0 } else { 1.0 - (within(a) + within(b)) / (2.0 * between) })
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
/// [`Error::Shape`] unless the two have the same number of columns, and two or more rows each.
pub fn adversarial_accuracy(a: &Dataset, b: &Dataset) -> Result<f64> {
    check_equal("columns", a.columns(), b.columns())?;
    let rows = a.rows().min(b.rows());
    if rows < 2 {
        return Err(Error::Shape("a single row has no neighbour".into()));
    }
    let (a, b) = (a.thinned(rows).bits, b.thinned(rows).bits);
    let tasks =
        [(&a, &b), (&b, &a)].into_iter().flat_map(|pair| (0..rows).map(move |row| (pair, row)));
    let scores = share(tasks.collect(), rows * a.words().len() * 32, |((own, other), row)| {
        let [mut own, other] =
            [own, other].map(|set| set.distances(Isa::new(), 0..rows, own.row(row)));
        own.swap_remove(row);
        f64::from(other.iter().min().cmp(&own.iter().min()) as i8 + 1) / 2.0
    });
    Ok(scores.iter().sum::<f64>() / scores.len() as f64)
}

/// The mean distance from each row of `a` to the first `partners(row)` rows of `b`.
fn mean_distance(a: &Dataset, b: &Dataset, partners: impl Fn(usize) -> usize + Send + Sync) -> f64 {
    let work = a.rows() * b.bits.words().len() * 16;
    let histograms = share(spans(a.rows(), 128).collect(), work, |rows| {
        let mut histogram = vec![0u64; a.columns() + 1];
        for row in rows {
            for distance in b.bits.distances(Isa::new(), 0..partners(row), a.bits.row(row)) {
                histogram[distance as usize] += 1;
            }
        }
        histogram
    });
    let counts = histograms.iter().flat_map(|histogram| histogram.iter().enumerate());
    let total: f64 = counts.map(|(flips, &count)| (flips as f64).sqrt() * count as f64).sum();
    total / (0..a.rows()).map(partners).sum::<usize>().max(1) as f64
}

fn check_equal(what: &str, first: usize, second: usize) -> Result<()> {
    if first != second {
        return Err(Error::Shape(format!("cannot compare {first} {what} with {second}")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::coins;

    fn rows(text: &str) -> Dataset {
        let values: Vec<_> =
            text.bytes().filter(|&byte| byte != b' ').map(|byte| byte == b'1').collect();
        Dataset::new(&values, 4).unwrap()
    }

    #[test]
    fn small_sets_give_the_values_worked_out_from_the_definitions() {
        let (a, b) = (rows("0000 1111"), rows("0001 0011"));
        assert_eq!(flipped_share(&a, &b).unwrap(), 3.0 / 8.0);
        let between = (1.0 + 2.0 * 2f64.sqrt() + 3f64.sqrt()) / 4.0;
        let expected = (2.0 * between - 2.0 - 1.0) / (2.0 * between);
        assert!((energy_coefficient(&a, &b).unwrap() - expected).abs() < 1e-12);
        assert_eq!(energy_coefficient(&rows("0000 0000"), &rows("1111")).unwrap(), 1.0);
        assert_eq!(energy_coefficient(&rows("0110"), &rows("0110")).unwrap(), 0.0);
    }

    #[test]
    fn the_coefficient_is_near_zero_only_for_one_distribution() {
        let set = |seed, density| Dataset::new(&coins(seed, 500 * 100, density), 100).unwrap();
        assert!(energy_coefficient(&set(1, 0.2), &set(2, 0.2)).unwrap().abs() < 5e-4);
        assert!(energy_coefficient(&set(1, 0.2), &set(2, 0.4)).unwrap() > 0.05);
    }
}
