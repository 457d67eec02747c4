//! What a file's numbers mean: off and on, levels to threshold, or probabilities.
//!
//! The first pass packs the rows as bits and surveys the values. Only if the survey shows that to
//! have been wrong is the file read again, so two-valued data never takes more than a bit a cell.

use std::path::Path;

use super::Reading;
use super::columns::Choice;
use super::source::{Row, Source};
use crate::data::{Coding, Dataset, Labels, Schema, counted};
use crate::error::{DATA_LIMIT, Error, Result, check_size};
use crate::kernel::BitMatrix;
use crate::{memory, settings};

/// Different values that show a table to hold probabilities, and not a few slips or a third state.
const VARIETY: usize = 10;

pub struct Table<'a> {
    pub path: &'a Path,
    pub source: &'a dyn Source,
    pub choice: &'a Choice,
    pub mask: Option<&'a Dataset>,
}

/// What there is to tell the user.
pub struct Notes {
    pub remarks: Vec<String>,
    pub set_aside: Vec<String>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Two(Coding),
    Above(f32),
    /// The values that stand for certainly off and certainly on.
    Probability([f32; 2]),
}

/// A cell that a message may name.
#[derive(Clone, Copy)]
struct Cell {
    row: usize,
    line: Option<usize>,
    index: usize,
    value: f32,
}

struct Survey {
    rows: usize,
    range: [f32; 2],
    /// The cells that are −1, 0, 1 and missing.
    counts: [usize; 4],
    /// The first that is −1, 0, and anything but those and 1.
    firsts: [Option<Cell>; 3],
    /// A few of those other values.
    others: Vec<f32>,
}

impl Survey {
    fn add(&mut self, values: &[f32], line: Option<usize>) {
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
                *first =
                    index.map(|index| Cell { row: self.rows, line, index, value: values[index] });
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

    /// The cell to blame when the values are not two.
    fn odd_cell(&self) -> Option<Cell> {
        self.firsts[2].or(self.firsts[usize::from(self.counts[1] < self.counts[0])])
    }
}

impl Table<'_> {
    pub fn read(&self, reading: &Reading, model: Option<&Schema>) -> Result<(Dataset, Notes)> {
        let head = self.source.head();
        // A model's image shape is no sign that a flat table holds grey levels, and not a slip.
        let is_grey = head.is_grey || reading.image_shape.is_some();
        let guess = reading.threshold.map_or(0.5, |threshold| threshold as f32);
        let (mut data, survey, set_aside) = self.pack(guess)?;

        // A model's own way applies only to values that need one.
        let inherited = model.filter(|_| {
            survey.coding().is_none()
                && reading.threshold.is_none()
                && reading.sample_values.is_none()
        });
        let threshold = inherited.map_or(reading.threshold, |schema| schema.threshold);
        let sampled =
            inherited.map_or(reading.sample_values == Some(true), |schema| schema.sampled);
        let meaning = self.meaning(&survey, threshold, sampled, is_grey)?;
        let [low, high] = survey.range;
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
                (None, format!("values from {low} to {high}, on above {threshold}"))
            }
            Meaning::Probability([off, on]) => {
                let Dataset { bits, probabilities, .. } =
                    self.probabilities(survey.rows, off, on)?;
                data = Dataset { bits, probabilities, ..data };
                let coding = (!is_grey).then_some(if off == -1.0 {
                    Coding::PlusMinus
                } else {
                    Coding::ZeroOne
                });
                (coding, format!("values from {off} to {on} taken as probabilities and sampled"))
            }
        };
        data.schema = Schema { coding, threshold, sampled, ..self.choice.schema.clone() };
        let missing = (survey.counts[3] > 0).then(|| counted(survey.counts[3], "missing cell"));
        Ok((data, Notes { remarks: [remark].into_iter().chain(missing).collect(), set_aside }))
    }

    fn meaning(
        &self,
        survey: &Survey,
        threshold: Option<f64>,
        sampled: bool,
        is_grey: bool,
    ) -> Result<Meaning> {
        let ([low, high], cells) = (survey.range, survey.rows * self.choice.columns.len());
        let is_continuous = survey.others.len() == VARIETY
            && 10 * survey.counts.iter().sum::<usize>() < 9 * cells + survey.counts[3];
        match (threshold.map(|threshold| threshold as f32), survey.coding(), survey.unit_range()) {
            (Some(threshold), ..) if low < high && !(low..high).contains(&threshold) => Err(self.refuse(format!(
                "its values are from {low} to {high}, so a threshold of {threshold} would make them all the same"
            ))),
            (Some(threshold), ..) => Ok(Meaning::Above(threshold)),
            (_, Some(coding), _) => Ok(Meaning::Two(coding)),
            (.., range) if sampled && (range.is_some() || low < high) => Ok(Meaning::Probability(range.unwrap_or([low, high]))),
            _ if is_grey => Ok(Meaning::Above(if low < high { low / 2.0 + high / 2.0 } else { 0.0 })),
            (.., Some(range)) if is_continuous => Ok(Meaning::Probability(range)),
            _ => {
                let cell = survey.odd_cell().expect("the values are not two");
                Err(self.refuse(format!(
                    "{} holds {}, but values must all be 0/1, or all -1/1. These are from {low} to {high}: \
                     choose a --threshold X, draw from them with --sample-values, or leave a column out with --skip-columns",
                    self.place(cell),
                    cell.value
                )))
            }
        }
    }

    /// Gives each row's values, with masked ones missing, and its weight.
    fn visit(
        &self,
        mut visitor: impl FnMut(Row, Option<f32>) -> Result<()>,
    ) -> Result<Vec<String>> {
        let (Choice { columns, weight, .. }, mut rows) = (self.choice, 0);
        let set_aside = self.source.visit(&[columns, weight.as_slice()].concat(), &mut |row| {
            let (values, weight) = row.values.split_at_mut(columns.len());
            if let Some(mask) = self.mask {
                for (column, value) in values.iter_mut().enumerate() {
                    *value =
                        if mask.bits.get(rows % mask.rows(), column) { f32::NAN } else { *value };
                }
            }
            rows += 1;
            visitor(Row { values, labels: row.labels, line: row.line }, weight.first().copied())
        })?;
        match self.mask.map(Dataset::rows) {
            Some(masks) if masks != 1 && masks != rows => {
                Err(self
                    .refuse(format!("it has {}, but the mask has {masks}", counted(rows, "row"))))
            }
            _ => Ok(set_aside),
        }
    }

    fn pack(&self, threshold: f32) -> Result<(Dataset, Survey, Vec<String>)> {
        let (head, columns) = (self.source.head(), self.choice.columns.len());
        let what = format!("{}: data", self.path.display());
        let (mut bits, mut missing) = (BitMatrix::new(columns), None::<BitMatrix>);
        bits.reserve(&what, head.rows.unwrap_or(0))?;
        let (mut labels, mut weights) = (Vec::new(), Vec::new());
        let mut survey = Survey {
            rows: 0,
            range: [f32::INFINITY, f32::NEG_INFINITY],
            counts: [0; 4],
            firsts: [None; 3],
            others: Vec::new(),
        };
        let set_aside = self.visit(|Row { values, labels: own, line }, weight| {
            let row = survey.rows;
            check_size(&what, &[row + 1, columns], DATA_LIMIT)?;
            survey.add(values, line);
            if survey.range[0] == f32::NEG_INFINITY || survey.range[1] == f32::INFINITY {
                let index = values.iter().position(|value| value.is_infinite()).unwrap_or(0);
                return Err(self.refuse(format!(
                    "{} is infinite",
                    self.place(Cell { row, line, index, value: 0.0 })
                )));
            }
            bits.reserve(&what, 1)?;
            bits.push(values, |&value| value > threshold);
            if survey.counts[3] > 0 {
                let missing = missing.get_or_insert_with(|| {
                    BitMatrix::from_words(columns, vec![0; row * bits.words_per_row()])
                });
                missing.reserve(&what, 1)?;
                missing.push(values, |value| value.is_nan());
            }
            memory::reserve(&what, &mut labels, own.len())?;
            labels.extend(own);
            weights.extend(weight);
            Ok(())
        })?;
        let headings = Vec::from_iter((0..labels.len() / survey.rows.max(1)).map(|column| {
            head.names.as_ref().map_or(String::new(), |names| names[column].clone())
        }));
        let labels = (!labels.is_empty()).then_some(Labels { headings, cells: labels });
        let mut data = Dataset { missing, labels, ..Dataset::from_bits(bits, Schema::default()) };
        if survey.rows == 0 {
            return Err(self.refuse("it has no rows of values"));
        } else if !weights.is_empty() {
            data = data.with_weights(weights).map_err(|problem| self.refuse(problem))?;
        }
        Ok((data, survey, set_aside))
    }

    fn probabilities(&self, rows: usize, off: f32, on: f32) -> Result<Dataset> {
        let (columns, mut all) = (self.choice.columns.len(), Vec::new());
        memory::reserve(
            &format!("{}: probabilities", self.path.display()),
            &mut all,
            rows * columns,
        )?;
        let scaled = |&value: &f32| {
            if value.is_nan() { 0.0 } else { (value / 2.0 - off / 2.0) / (on / 2.0 - off / 2.0) }
        };
        self.visit(|row, _| {
            all.extend(row.values.iter().map(scaled));
            Ok(())
        })?;
        if all.len() != rows * columns {
            return Err(self.refuse("it changed while it was being read"));
        }
        Dataset::from_probabilities(all, columns)
    }

    fn place(&self, cell: Cell) -> String {
        self.source.head().place(cell.row, cell.line, self.choice.columns[cell.index])
    }

    fn refuse(&self, problem: impl ToString) -> Error {
        Error::format(self.path, problem)
    }
}
