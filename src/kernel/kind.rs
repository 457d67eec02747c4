//! What a layer's units are, as far as arithmetic cares.

use std::ops::Range;
use std::sync::Arc;

/// How a layer's units respond to their fields. `P` holds a number for each unit.
#[derive(Clone, Debug)]
pub enum Kind<P> {
    /// Each is off or on.
    Two,
    /// Exactly one of each group is on.
    OneHot(Groups),
    /// Each is a real number v that adds ½ p v² to the energy, for its precision p.
    Normal(P),
}

impl<P> Kind<P> {
    /// The same with its precisions converted.
    pub fn map<'a, Q>(&'a self, convert: impl FnOnce(&'a P) -> Q) -> Kind<Q> {
        match self {
            Self::Two => Kind::Two,
            Self::OneHot(groups) => Kind::OneHot(groups.clone()),
            Self::Normal(precision) => Kind::Normal(convert(precision)),
        }
    }

    pub fn precision(&self) -> Option<&P> {
        if let Self::Normal(precision) = self { Some(precision) } else { None }
    }

    pub fn is_two_valued(&self) -> bool {
        matches!(self, Self::Two)
    }
}

/// A layer cut into runs of units, none of them empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Groups(Arc<[usize]>);

impl Groups {
    /// The most units in a group.
    pub const LIMIT: usize = 256;

    pub fn new(sizes: impl IntoIterator<Item = usize>) -> Self {
        let ends = sizes.into_iter().scan(0, |end, size| {
            *end += size;
            Some(*end)
        });
        Self([0].into_iter().chain(ends).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len() - 1
    }

    /// Where each group starts, and then where the last one ends.
    pub fn edges(&self) -> &[usize] {
        &self.0
    }

    /// The units of one group.
    pub fn get(&self, group: usize) -> Range<usize> {
        self.0[group]..self.0[group + 1]
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        (0..self.count()).map(|group| self.get(group))
    }

    pub fn units(&self) -> usize {
        self.0[self.count()]
    }
}
