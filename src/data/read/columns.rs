//! Which of a file's columns are data, and in what order.

use std::collections::{BTreeSet, HashMap, VecDeque};

use super::source::Head;
use super::{Reading, Template};
use crate::data::Schema;
use crate::data::finder::Finder;
use crate::text::{counted, listed};

/// So many columns may label rows, even beside fewer of values.
const FEW_LABELS: usize = 3;

pub struct Choice {
    pub columns: Vec<usize>,
    pub weight: Option<usize>,
    /// The chosen columns' names and shape.
    pub schema: Schema,
    pub set_aside: Vec<String>,
    /// Whether so many columns were taken for row labels that they may well be data.
    pub is_mostly_labels: bool,
}

pub fn choose(
    head: &Head,
    reading: &Reading,
    template: Option<Template>,
) -> Result<Choice, String> {
    if head.is_flat {
        return Err(
            "the array has one axis, as labels do; give it the shape [rows, columns]".into()
        );
    }
    let finder = Finder::new(head.names.as_deref(), head.width);
    let mut columns = match &reading.columns {
        Some(list) => finder.all(list)?,
        None => head.value_columns(),
    };
    let weight = reading.weights.as_ref().and_then(|name| finder.one(name));
    let mut excluded =
        BTreeSet::from_iter(finder.all(reading.skip_columns.as_deref().unwrap_or_default())?);
    excluded.extend(weight);
    // Each column counts once, however often it is listed.
    columns.retain(|&column| excluded.insert(column));
    if columns.is_empty() {
        return Err("no column of values is left".into());
    }
    let labels = (0..head.labels).filter(|column| !excluded.contains(column)).count();
    let is_mostly_labels = reading.columns.is_none() && labels > columns.len().max(FEW_LABELS);
    if let Some(template) = template {
        columns = matched(head, columns, template)?;
    }

    let names = head
        .names
        .as_ref()
        .map(|names| columns.iter().map(|&column| names[column].clone()).collect());
    let whole_images = head.image_shape.filter(|_| columns.iter().copied().eq(0..head.width));
    let image_shape =
        reading.image_shape.or(template.and_then(|like| like.schema.image_shape)).or(whole_images);
    let schema = Schema { names, image_shape, ..Schema::default() };
    schema.check(columns.len()).map_err(|problem| problem.to_string())?;

    let used = BTreeSet::from_iter(columns.iter().copied().chain(weight));
    let (labels, others): (Vec<_>, Vec<_>) = (0..head.width)
        .filter(|column| !used.contains(column))
        .partition(|&column| head.is_label(column));
    let described = [(labels, " as row labels"), (others, "")]
        .into_iter()
        .filter(|(columns, _)| !columns.is_empty());
    let set_aside = described
        .map(|(columns, role)| listed(columns.iter().map(|&column| head.column(column))) + role);
    Ok(Choice { columns, weight, schema, set_aside: set_aside.collect(), is_mostly_labels })
}

/// The template's columns among these: by name if both have names, and otherwise as they come.
fn matched(head: &Head, columns: Vec<usize>, template: Template) -> Result<Vec<usize>, String> {
    let Template { owner, schema, columns: expected, .. } = template;
    let (Some(names), Some(wanted)) = (&head.names, &schema.names) else {
        if columns.len() != expected {
            return Err(format!(
                "it has {}, but {owner} has {expected}",
                counted(columns.len(), "column")
            ));
        }
        return Ok(columns);
    };
    let mut unused = BTreeSet::from_iter(columns);
    let mut found = vec![None; expected];
    // Exact names go first, so that two which differ only in case stay apart.
    for spelling in [str::to_owned, str::to_lowercase] {
        let mut places: HashMap<String, VecDeque<usize>> = HashMap::new();
        unused.iter().for_each(|&column| {
            places.entry(spelling(&names[column])).or_default().push_back(column)
        });
        for (found, name) in
            found.iter_mut().zip(wanted.iter()).filter(|(found, _)| found.is_none())
        {
            *found =
                places.get_mut(&spelling(name)).and_then(VecDeque::pop_front).inspect(|column| {
                    unused.remove(column);
                });
        }
    }
    found.iter().copied().collect::<Option<_>>().ok_or_else(|| {
        let absent = wanted.iter().zip(&found).filter(|(_, found)| found.is_none());
        let others = listed(unused.iter().map(|&column| format!("{:?}", names[column])));
        format!(
            "it has no column {}, which {owner} has{}",
            listed(absent.map(|(name, _)| format!("{name:?}"))),
            if unused.is_empty() { String::new() } else { format!("; it has {others} instead") }
        )
    })
}
