//! Tables of delimited text, as people and programs really save them.

mod cell;
mod labels;
mod layout;
mod number;
mod records;
mod sample;

use std::cell::RefCell;

use cell::Cell;
pub use cell::parse_level;
use labels::Dictionary;
use layout::Layout;
use number::Marks;
use records::{Record, Records};

use super::categories::NO_STATE;
use super::input::Input;
use super::source::{Head, Row, Source, Visitor};
use super::{Reading, Template, columns};
use crate::error::{Result, check_width};
use crate::text::counted;
use crate::unit::Units;

/// Where several fit equally, the first wins. So commas between semicolons are decimal commas.
const SEPARATORS: &[u8] = b"\t;,| ";

pub struct Text {
    input: Input,
    separator: u8,
    decimal: Option<char>,
    layout: Layout,
    /// If the cells are labels, their numbers.
    dictionary: Option<RefCell<Dictionary>>,
    /// Whether rows have their digits, which only a model's measurements need.
    keeps_digits: bool,
}

impl Text {
    /// The table, for these units and a model's columns if they are known.
    pub fn new(
        input: Input,
        reading: &Reading,
        units: Option<Units>,
        template: Option<Template>,
    ) -> Result<Self> {
        let chosen = reading.separator()?;
        let candidates = if chosen.is_some() { chosen.as_slice() } else { SEPARATORS };
        let tried = Vec::from_iter(candidates.iter().map(|&separator| {
            let mut rows = Vec::new();
            let outcome = sample::read(&input, separator, &mut rows);
            (separator, rows, outcome)
        }));
        let best = |misfit: fn(u8, &[Record]) -> sample::Misfit| {
            (0..tried.len())
                .min_by_key(|&index| misfit(tried[index].0, &tried[index].1))
                .expect("there are candidates")
        };
        let guess = |index: usize, lines: &mut [_]| {
            Layout::guess(lines, tried[index].0, reading.header, template)
        };

        let for_numbers = best(sample::misfit);
        let is_numeric = sample::is_mostly_values(&tried[for_numbers].1);
        let for_labels = if is_numeric { for_numbers } else { best(sample::misfit_of_labels) };
        let states = template.and_then(|like| like.schema.states.as_ref());
        let states =
            states.iter().flat_map(|states| states.labels()).filter(|own| **own != [NO_STATE]);
        let known = Vec::from_iter(states.flatten().chain(reading.as_label.iter().flatten()));
        let as_labels = || {
            let mut lines = sample::parse(&tried[for_labels].1);
            labels::mark(&mut lines, &known.iter().map(|label| label.to_lowercase()).collect());
            (guess(for_labels, &mut lines), lines)
        };
        let labelled = match units {
            Some(Units::Categorical) => Some(as_labels().0),
            None if sample::has_text(&tried[for_labels].1) => {
                let (layout, lines) = as_labels();
                layout
                    .ok()
                    .filter(|Layout { head, .. }| {
                        let chosen = columns::choose(head, reading, template);
                        chosen.is_ok_and(|chosen| labels::leave_no_doubt(&lines, &chosen.columns))
                    })
                    .map(Ok)
            }
            _ => None,
        };

        let (index, is_categorical) =
            if labelled.is_some() { (for_labels, true) } else { (for_numbers, false) };
        let layout = labelled.unwrap_or_else(|| guess(index, &mut sample::parse(&tried[index].1)));
        let (separator, _, outcome) = tried.into_iter().nth(index).expect("it was tried");
        outcome?;
        let mut layout = layout.map_err(|problem| input.refuse(problem))?;
        check_width(&input.path, layout.head.width - layout.head.labels)?;
        layout.head.is_categorical = is_categorical;
        let blank = reading.blank.as_ref().or(template.and_then(|like| like.schema.blank.as_ref()));
        layout.head.blank = blank.filter(|blank| !blank.is_empty()).cloned();
        Ok(Self {
            input,
            separator,
            decimal: reading.decimal()?,
            layout,
            dictionary: is_categorical.then(|| Dictionary::keeping(known).into()),
            keeps_digits: template.is_some_and(|like| like.units == Units::Gaussian),
        })
    }

    /// Refuses these cells if their letters would be lost, which could make two labels one.
    fn check_text(&self, record: &Record, columns: &[usize]) -> Result<()> {
        for &column in if record.joined().is_ascii() { &[] } else { columns } {
            self.input.text(record.get(column), record.line)?;
        }
        Ok(())
    }

    fn check_shape(&self, record: &Record, row: usize) -> Result<()> {
        let Layout { head, margin, .. } = &self.layout;
        if record.len() < head.width || record.len() > head.width && record.filled() > head.width {
            let cells = if record.len() < head.width { record.len() } else { record.filled() };
            return Err(self.input.refuse(format!(
                "the rows are ragged: line {} has {}, and others have {}",
                record.line,
                counted(cells, "cell"),
                head.width
            )));
        }
        match margin.iter().find(|&&column| !record.is_blank(column)) {
            Some(&column) => Err(self.input.refuse(format!(
                "{} is the first value in its column; give the table a header",
                head.place(row, Some(record.line), column)
            ))),
            None => Ok(()),
        }
    }
}

/// A cell's number, or NaN if it is missing, or else what is wrong with it.
#[inline]
fn number(cell: &[u8], marks: Marks) -> Result<f64, &'static str> {
    match Cell::parse(cell) {
        Cell::Text => Err(
            "is not a number, true or false. Correct the cell, leave its column out with --skip-columns or, if all cells are labels, give --units categorical",
        ),
        Cell::Number(number) => marks.settle(cell, number).ok_or(
            "could have decimals or thousands. Say how decimals are marked, with --decimal point or comma",
        ),
        other => Ok(other.value().unwrap_or(f32::NAN).into()),
    }
}

impl Source for Text {
    fn head(&self) -> Head {
        self.layout.head.clone()
    }

    fn label(&self, value: f32) -> String {
        self.dictionary
            .as_ref()
            .map_or_else(|| value.to_string(), |dictionary| dictionary.borrow().label(value))
    }

    fn visit(&self, columns: &[usize], visitor: &mut Visitor) -> Result<Vec<String>> {
        let Layout { head, titles, margin, decimals } = &self.layout;
        let (mut records, mut record) =
            (Records::new(&self.input, self.separator)?, Record::default());
        for _ in 0..titles + usize::from(head.names.is_some()) {
            records.next(&mut record)?;
        }
        let shown = number::any(columns.iter().map(|&column| decimals[column]));
        let marks = Marks::new(self.separator, self.decimal, shown);
        // Where nothing is written for what is absent, a row with no label may be all blank.
        records.empty_width = (head.blank.is_some() && head.labels == 0).then_some(head.width);
        let labelled = Some(head.label_columns()).filter(|all| all != margin).unwrap_or_default();
        let used = [columns, &labelled].concat();
        if head.names.is_some() {
            self.check_text(&record, &used)?;
        }
        let (mut values, mut digits, mut row) = (vec![0.0; columns.len()], Vec::new(), 0);
        while records.next_of_data(&mut record, &labelled)? {
            self.check_shape(&record, row)?;
            self.check_text(&record, &used)?;
            let mut dictionary = self.dictionary.as_ref().map(RefCell::borrow_mut);
            digits.clear();
            for (value, &column) in values.iter_mut().zip(columns) {
                let blank = head.blank.as_ref().filter(|_| record.is_blank(column));
                let cell = blank.map_or_else(|| record.get(column), String::as_bytes);
                if let Some(dictionary) = &mut dictionary {
                    *value = dictionary.number(cell, marks).ok_or_else(|| {
                        self.input.refuse("it has over 16 million different labels")
                    })?;
                    continue;
                }
                let number = number(cell, marks).map_err(|problem| {
                    let place = head.place(row, Some(record.line), column);
                    self.input
                        .refuse(format!("{place} holds {:?}, which {problem}", cell::text(cell)))
                })?;
                *value = number as f32;
                digits.extend(self.keeps_digits.then_some(number));
            }
            drop(dictionary);
            let labels = labelled.iter().map(|&column| cell::text(record.get(column))).collect();
            visitor(Row { values: &mut values, digits: &digits, labels, line: Some(record.line) })?;
            row += 1;
        }
        let set_aside = [
            (*titles, "title line"),
            (records.comments, "comment"),
            (records.empty_rows, "empty row"),
            (records.held.len(), "summary row"),
        ];
        Ok(set_aside
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|&(count, what)| counted(count, what))
            .collect())
    }
}
