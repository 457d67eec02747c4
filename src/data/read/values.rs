//! A file's numbers for two-valued units: off and on, levels to threshold, or probabilities.
//!
//! The first pass packs the rows as bits and surveys the values. Only if the survey shows that to
//! have been wrong is the file read again, so two-valued data never takes more than a bit a cell.

use super::table::{Found, Place, Rest, Table};
use super::{Reading, measurements};
use crate::data::{Coding, Dataset, Schema};
use crate::error::Result;
use crate::kernel::BitMatrix;
use crate::settings;
use crate::text::counted;

/// Different values that show a table to hold probabilities, and not a few slips or a third state.
const VARIETY: usize = 10;

#[derive(Clone, Copy)]
enum Meaning {
    Two(Coding),
    Above(f32),
    /// The values that stand for certainly off and certainly on.
    Probability([f32; 2]),
}

struct Survey {
    rows: usize,
    range: [f32; 2],
    /// The cells that are −1, 0, 1 and missing.
    counts: [usize; 4],
    /// The first that is −1, 0, and anything but those and 1.
    firsts: [Option<(Place, f32)>; 3],
    /// A few of those other values.
    others: Vec<f32>,
}

impl Survey {
    fn add(&mut self, values: &[f32], place: Place) {
        let count = |is: fn(f32) -> bool| {
            values.iter().map(|&value| u32::from(is(value))).sum::<u32>() as usize
        };
        let counts = [
            count(|value| value == -1.0),
            count(|value| value == 0.0),
            count(|value| value == 1.0),
            count(f32::is_nan),
        ];
        let others = values.len() - counts.iter().sum::<usize>();
        let is_other = |value: f32| value != 0.0 && value.abs() != 1.0 && !value.is_nan();
        let kinds: [(usize, &dyn Fn(f32) -> bool); 3] = [
            (counts[0], &|value| value == -1.0),
            (counts[1], &|value| value == 0.0),
            (others, &is_other),
        ];
        for (first, (count, is)) in self.firsts.iter_mut().zip(kinds) {
            if first.is_none() && count > 0 {
                let index = values.iter().position(|&value| is(value));
                *first = index.map(|index| (Place { index, ..place }, values[index]));
            }
        }
        let levels = [-1.0, 0.0, 1.0]
            .into_iter()
            .zip(counts)
            .filter(|&(_, count)| count > 0)
            .map(|level| level.0);
        for value in
            levels.chain(values.iter().copied().take(if others > 0 { usize::MAX } else { 0 }))
        {
            let [low, high] = self.range;
            self.range =
                [if value < low { value } else { low }, if value > high { value } else { high }];
        }
        if others > 0 && self.others.len() < VARIETY {
            for &value in values.iter().filter(|&&value| is_other(value)) {
                if self.others.len() < VARIETY && !self.others.contains(&value) {
                    self.others.push(value);
                }
            }
        }
        self.counts.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        self.rows += 1;
    }

    fn coding(&self) -> Option<Coding> {
        match self.firsts {
            [None, _, None] => Some(Coding::ZeroOne),
            [_, None, None] => Some(Coding::PlusMinus),
            _ => None,
        }
    }

    /// The range that holds all the values, if they could be the means of two-valued units.
    fn unit_range(&self) -> Option<[f32; 2]> {
        let [low, high] = self.range;
        (low >= -1.0 && high <= 1.0).then_some([if low < 0.0 { -1.0 } else { 0.0 }, 1.0])
    }

    /// The number of cells that stretch the range, if they are so few that `halved`, the data cut at the
    /// middle of it, has lost what the rest hold.
    fn strays(&self, halved: &Dataset) -> Option<usize> {
        let [minus, zero, plus, missing] = self.counts;
        let (cells, on) = (self.rows * halved.columns() - missing, halved.matrix.bits()?.count());
        // A dark mark on a light page is no stray, but a code such as −99 is.
        let few = if self.range[0] < -1.0 { on.min(cells - on) } else { on };
        let levels = [minus, zero, plus].iter().filter(|&&count| count > 0).count();
        let rarity = if few + minus + zero + plus == cells { 10 } else { 100 };
        (levels + self.others.len() > 2 && rarity * few < cells - zero).then_some(few)
    }

    /// The cell to blame when the values are not two.
    fn odd_cell(&self) -> Option<(Place, f32)> {
        self.firsts[2].or(self.firsts[usize::from(self.counts[1] < self.counts[0])])
    }
}

impl Table<'_> {
    /// If `may_measure`, values that can only be measurements are read as those.
    pub fn two_valued(
        &self,
        reading: &Reading,
        model: Option<&Schema>,
        may_measure: bool,
    ) -> Result<Found> {
        let head = self.source.head();
        // A model's image shape is no sign that a flat table holds grey levels, and not a slip.
        let is_grey = head.is_grey || reading.image_shape.is_some();
        let guess = reading.threshold.map_or(0.5, |threshold| threshold as f32);
        let (mut data, survey, rest) = self.pack(guess)?;

        // A model's own way applies only to values that need one.
        let inherited = model.filter(|_| {
            survey.coding().is_none()
                && reading.threshold.is_none()
                && reading.sample_values.is_none()
        });
        let threshold = inherited.map_or(reading.threshold, |schema| schema.threshold);
        let sampled =
            inherited.map_or(reading.sample_values == Some(true), |schema| schema.sampled);
        let Some(meaning) = self.meaning(&survey, threshold, sampled, is_grey)? else {
            let measured =
                (may_measure && survey.others.len() == VARIETY).then(|| self.measurements());
            let measured =
                measured.transpose()?.filter(|found| measurements::leave_no_doubt(&found.0));
            return measured.ok_or_else(|| self.refuse(self.choices(&survey, model.is_none())));
        };
        let ([low, high], is_middle) = (survey.range, threshold.is_none());
        let (coding, remark) = match meaning {
            Meaning::Two(coding) => {
                let coding = head.words.filter(|_| coding == Coding::ZeroOne).unwrap_or(coding);
                ((!head.is_built_in).then_some(coding), format!("coded {}", settings::name(coding)))
            }
            Meaning::Above(threshold) => {
                if threshold != guess {
                    drop(data);
                    data = self.pack(threshold)?.0;
                }
                if let Some(few) = survey.strays(&data).filter(|_| is_middle) {
                    return Err(self.refuse(format!(
                        "the middle of its range would set only {} apart from the rest; {}",
                        counted(few, "cell"),
                        self.choices(&survey, model.is_none())
                    )));
                }
                (None, format!("values from {low} to {high}, on above {threshold}"))
            }
            Meaning::Probability([off, on]) => {
                data =
                    Dataset { missing: data.missing, ..self.probabilities(survey.rows, off, on)? };
                let coding = (!is_grey).then_some(if off == -1.0 {
                    Coding::PlusMinus
                } else {
                    Coding::ZeroOne
                });
                (coding, format!("values from {off} to {on} taken as probabilities and sampled"))
            }
        };
        let is_guess = may_measure && !matches!(meaning, Meaning::Two(_));
        data.schema = Schema { coding, threshold, sampled, ..Schema::default() };
        Ok((
            data,
            rest,
            remark + if is_guess { " (--units gaussian keeps them as they are)" } else { "" },
        ))
    }

    fn meaning(
        &self,
        survey: &Survey,
        threshold: Option<f64>,
        sampled: bool,
        is_grey: bool,
    ) -> Result<Option<Meaning>> {
        let ([low, high], cells) = (survey.range, survey.rows * self.choice.columns.len());
        let is_continuous = survey.others.len() == VARIETY
            && 10 * survey.counts.iter().sum::<usize>() < 9 * cells + survey.counts[3];
        Ok(
            match (
                threshold.map(|threshold| threshold as f32),
                survey.coding(),
                survey.unit_range(),
            ) {
                (Some(threshold), ..) if low < high && !(low..high).contains(&threshold) => {
                    return Err(self.refuse(format!(
                    "its values are from {low} to {high}, so a threshold of {threshold} would make them all the same"
                )));
                }
                (Some(threshold), ..) => Some(Meaning::Above(threshold)),
                (_, Some(coding), _) => Some(Meaning::Two(coding)),
                (.., range) if sampled && (range.is_some() || low < high) => {
                    Some(Meaning::Probability(range.unwrap_or([low, high])))
                }
                _ if is_grey => {
                    Some(Meaning::Above(if low < high { low / 2.0 + high / 2.0 } else { 0.0 }))
                }
                (.., range) => range.filter(|_| is_continuous).map(Meaning::Probability),
            },
        )
    }

    /// Why the values are not two, and what a user can do. Only a new model has a choice of units.
    fn choices(&self, survey: &Survey, is_new: bool) -> String {
        let ((place, value), [low, high]) =
            (survey.odd_cell().expect("the values are not two"), survey.range);
        let units = "take them as states with --units categorical or as measurements with --units gaussian, ";
        format!(
            "{} holds {value}, but two-valued data is all 0/1, or all -1/1. These values are from {low} to {high}: \
             {}choose a --threshold X, draw from them with --sample-values, or leave a column out with --skip-columns, or with --weights if it counts rows",
            self.place(place),
            if is_new { units } else { "" }
        )
    }

    fn pack(&self, threshold: f32) -> Result<(Dataset, Survey, Rest)> {
        let (what, columns) = (self.what(), self.choice.columns.len());
        let (mut bits, mut missing) = (BitMatrix::new(columns), None::<BitMatrix>);
        bits.reserve(&what, self.source.head().rows.unwrap_or(0))?;
        let mut survey = Survey {
            rows: 0,
            range: [f32::INFINITY, f32::NEG_INFINITY],
            counts: [0; 4],
            firsts: [None; 3],
            others: Vec::new(),
        };
        let rest = self.scan(|values, first| {
            survey.add(values, first);
            if survey.range[0] == f32::NEG_INFINITY || survey.range[1] == f32::INFINITY {
                self.check_finite(values, first)?;
            }
            bits.reserve(&what, 1)?;
            bits.push(values, |&value| value > threshold);
            if survey.counts[3] > 0 {
                let missing = missing.get_or_insert_with(|| BitMatrix::zeros(first.row, columns));
                missing.reserve(&what, 1)?;
                missing.push(values, |value| value.is_nan());
            }
            Ok(())
        })?;
        Ok((Dataset { missing, ..Dataset::from_bits(bits) }, survey, rest))
    }

    fn probabilities(&self, rows: usize, off: f32, on: f32) -> Result<Dataset> {
        let (mut all, rest) = self.all_values()?;
        if rest.rows != rows {
            return Err(self.refuse("it changed while it was being read"));
        }
        for value in &mut all {
            *value = if value.is_nan() {
                0.0
            } else {
                (*value / 2.0 - off / 2.0) / (on / 2.0 - off / 2.0)
            };
        }
        Dataset::from_probabilities(all, self.choice.columns.len())
    }
}
