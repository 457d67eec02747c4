//! A file's cells as states of their column, for categorical units.

use super::table::{Found, Place, Table};
use crate::data::Dataset;
use crate::data::cells::in_order;
use crate::error::Result;
use crate::kernel::Groups;
use crate::memory;
use crate::unit::Categories;

const MISSING: u16 = u16::MAX;
/// A column with nothing in it still needs a state.
pub const NO_STATE: &str = "?";

impl Table<'_> {
    /// Every column has the `declared` states, and any others that it shows.
    pub fn categories(&self, declared: &[String]) -> Result<Found> {
        let (head, what, columns) = (self.source.head(), self.what(), self.choice.columns.len());
        // Each column's values as they come, and each cell's place among them.
        let (mut seen, mut cells) = (vec![Vec::new(); columns], Vec::new());
        let rest = self.scan(|values, first| {
            memory::reserve(&what, &mut cells, columns)?;
            for (index, (&value, seen)) in values.iter().zip(&mut seen).enumerate() {
                let place = seen.iter().position(|&known| known == value).unwrap_or(seen.len());
                if place == seen.len() && !value.is_nan() {
                    if place == Groups::LIMIT {
                        return Err(self.refuse(format!(
                            "{} brings that column past the limit of {place} states; leave it out with --skip-columns, or use --units gaussian",
                            self.place(Place { index, ..first })
                        )));
                    }
                    seen.push(value);
                }
                cells.push(if value.is_nan() { MISSING } else { place as u16 });
            }
            Ok(())
        })?;

        let labels = |values: &Vec<f32>| {
            Vec::from_iter(values.iter().map(|&value| self.source.label(value)))
        };
        let found = Vec::from_iter(seen.iter().map(labels));
        let states = found.iter().map(|labels| match head.alphabet {
            Some(alphabet) => alphabet.letters.chars().map(String::from).collect(),
            None if labels.is_empty() && declared.is_empty() => vec![NO_STATE.into()],
            None => in_order(spellings(&[declared, labels].concat())),
        });
        let states = Categories::try_from(Vec::from_iter(states))?;
        let numbered = |(column, labels): (usize, &Vec<String>)| {
            Vec::from_iter(labels.iter().map(|label| states.find(column, label)))
        };
        let numbers = Vec::from_iter(found.iter().enumerate().map(numbered));
        let cells = cells
            .iter()
            .zip(numbers.iter().cycle())
            .map(|(&place, numbers)| *numbers.get(usize::from(place))?);
        let data = Dataset::from_states(rest.rows, cells, &states)
            .map_err(|problem| self.refuse(problem))?;

        let most = states.labels().iter().map(Vec::len).max().unwrap_or(0);
        let is_merged =
            found.iter().zip(states.labels()).any(|(found, kept)| found.len() > kept.len());
        let remark = match head.alphabet {
            Some(alphabet) => format!("{} in {most} states for categorical units", alphabet.name),
            None if is_merged => format!(
                "up to {most} states a column, whatever their letter case, for categorical units"
            ),
            None => format!("up to {most} states a column for categorical units"),
        };
        Ok((data, rest, remark))
    }
}

/// The first spelling of each word. Codes of one or two letters, such as the genotypes `Aa` and `aa`,
/// differ by their case.
fn spellings(labels: &[String]) -> Vec<String> {
    let is_word = |label: &String| label.chars().count() > 2 || label.eq_ignore_ascii_case("no");
    let is_repeat = |index: usize| {
        let (earlier, label) = (&labels[..index], &labels[index]);
        earlier.contains(label)
            || is_word(label)
                && earlier.iter().any(|earlier| earlier.to_lowercase() == label.to_lowercase())
    };
    (0..labels.len())
        .filter(|&index| !is_repeat(index))
        .map(|index| labels[index].clone())
        .collect()
}
