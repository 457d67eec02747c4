//! Finding the columns that a user names.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::text::listed;

pub struct Finder<'a> {
    names: Option<&'a [String]>,
    width: usize,
    places: HashMap<String, usize>,
}

impl<'a> Finder<'a> {
    pub fn new(names: Option<&'a [String]>, width: usize) -> Self {
        let all = names.unwrap_or_default().iter().enumerate().rev();
        let loose = all.clone().map(|(column, name)| (name.to_lowercase(), column));
        Self {
            names,
            width,
            places: loose.chain(all.map(|(column, name)| (name.clone(), column))).collect(),
        }
    }

    /// A column by its name, or else by its number from one.
    pub fn one(&self, name: &str) -> Option<usize> {
        let name = name.trim();
        let numbered =
            || name.parse::<usize>().ok()?.checked_sub(1).filter(|&column| column < self.width);
        self.places
            .get(name)
            .or_else(|| self.places.get(&name.to_lowercase()))
            .copied()
            .or_else(numbered)
    }

    fn range(&self, item: &str) -> Option<RangeInclusive<usize>> {
        let between = |(at, _)| {
            let (first, last) = (&item[..at], &item[at + 1..]);
            let last = if last.is_empty() { self.width - 1 } else { self.one(last)? };
            Some(self.one(first)?..=last).filter(|range| !range.is_empty())
        };
        self.one(item)
            .map(|column| column..=column)
            .or_else(|| item.match_indices('-').find_map(between))
    }

    /// The columns of each item, which may be a range such as `3-9` or `3-`.
    pub fn all(&self, list: &[String]) -> Result<Vec<usize>, String> {
        let unknown = |item| {
            let names = self.names.map(|names| format!(": {}", listed(names))).unwrap_or_default();
            format!("there is no column {item:?} among the {}{names}", self.width)
        };
        let ranges: Result<Vec<_>, _> =
            list.iter().map(|item| self.range(item).ok_or_else(|| unknown(item))).collect();
        Ok(ranges?.into_iter().flatten().collect())
    }
}
