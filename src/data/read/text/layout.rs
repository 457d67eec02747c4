//! Where a table's header, labels and values are, judged from its first rows.

use std::collections::{HashMap, HashSet};

use heck::ToSnakeCase;

use super::cell::{self, Cell};
use super::number;
use super::sample::{Line, kinds, later_half};
use crate::data::read::Template;
use crate::data::read::source::Head;

pub struct Layout {
    pub head: Head,
    /// The rows above the header or, if there is none, the values.
    pub titles: usize,
    /// The label columns that are no more than a margin of empty cells.
    pub margin: Vec<usize>,
    /// What each column [shows](number::shows) of its decimal marks.
    pub decimals: Vec<[bool; 2]>,
}

/// In a row with text, a word such as `y` or `t` names its column, unless that has words below.
fn find_names_among_words(lines: &mut [Line]) {
    let (earlier, later) = lines.split_at_mut(lines.len() / 2);
    let is_word = |cell: Cell| matches!(cell, Cell::Word(..));
    for line in earlier.iter_mut().filter(|line| line.cells.contains(&Cell::Text)) {
        let is_named = |column: usize| {
            let mut below = later.iter().map(|line| line.get(column));
            below.any(|cell| matches!(cell, Cell::Number(_) | Cell::Label))
        };
        // Text above numbers makes the row a header, which may name an empty column too.
        let is_header =
            (0..line.cells.len()).any(|column| line.get(column) == Cell::Text && is_named(column));
        for (column, cell) in line.cells.iter_mut().enumerate().filter(|(_, cell)| is_word(**cell))
        {
            let has_words = later.iter().any(|line| is_word(line.get(column)));
            if !has_words && (is_header || is_named(column)) {
                *cell = Cell::Text;
            }
        }
    }
}

impl Layout {
    pub fn guess(
        lines: &mut [Line],
        separator: u8,
        has_header: Option<bool>,
        template: Option<Template>,
    ) -> Result<Self, String> {
        let expected = template.map(|like| like.columns);
        find_names_among_words(lines);
        let lines = &*lines;
        let mut width = usual_width(lines).ok_or_else(|| match lines {
            [] => "it is empty, apart from blank lines and comments".into(),
            [_] => "it has a header and no rows of values".into(),
            [.., last] => format!(
                "it has no numbers, only text such as {:?} on line {}; if that is a label, give --units categorical",
                cell::text(last.record.get(0)),
                last.record.line
            ),
        })?;
        let is_text = |column: usize| {
            let [values, texts] = kinds(later_half(lines).iter().map(|line| line.get(column)));
            texts > values
        };
        let valued = Vec::from_iter((0..width).filter(|&column| !is_text(column)));
        let is_data = |line: &Line| {
            let [values, texts] = line.kinds(valued.iter().copied());
            values > texts || values > 0 && values == texts && line.cells.len() == width
        };
        // A title can hold a number too, but fewer than a row of values does.
        let is_full = |line: &Line| 2 * line.kinds(valued.iter().copied())[0] > valued.len();
        let is_heading = |line: &Line| {
            !is_data(line) && 2 * line.kinds(valued.iter().copied())[1] > valued.len()
        };
        let heading =
            lines.iter().take_while(|line| !is_full(line)).position(is_heading).unwrap_or(0);
        let mut first = (heading..lines.len()).find(|&row| is_data(&lines[row])).unwrap_or(0);
        let is_named = first > 0 && lines[first - 1].record.filled() + 1 >= width;
        if !is_named && has_header.unwrap_or_else(|| is_numbered_header(&lines[first..], &valued)) {
            first += 1;
        }
        let (above, rows) =
            (header(&lines[..first], width).filter(|_| has_header != Some(false)), &lines[first..]);

        let is_empty = |column: usize| rows.iter().all(|row| row.record.is_blank(column));
        let named_width = above.map_or(0, |line| line.record.filled());
        let is_label = |column: usize| is_text(column) || is_index(rows, column);
        let mut labels = (0..width - 1).take_while(|&column| is_label(column)).count();
        let full_width = width;
        let is_wanted = |width: usize, labels: usize| expected == width.checked_sub(labels);
        while width > named_width.max(labels + 1)
            && is_empty(width - 1)
            && !is_wanted(width, labels)
        {
            width -= 1;
        }

        let names = above.map(|line| names(line, width, labels, separator)).transpose()?.flatten();
        // pandas and R give an index no name, and a margin has none either. Nor is an "id" data.
        let is_unnamed = |column: usize| match &names {
            Some(names) => {
                let name = &names[column];
                name.is_empty() || name.starts_with("Unnamed: ") || name.eq_ignore_ascii_case("id")
            }
            None => is_empty(column) && !is_wanted(full_width, labels),
        };
        let name = |column: usize| names.as_ref().map_or("", |names| &names[column]);
        // The name alone would not do: ID is also Idaho.
        let identifies = |column: usize| says_id(name(column)) && tells_rows_apart(rows, column);
        let wanted = template.and_then(|like| like.schema.names.as_deref()).unwrap_or_default();
        let is_spare = |&column: &usize| {
            let name = name(column).to_lowercase();
            name.is_empty() || !wanted.iter().any(|wanted| wanted.to_lowercase() == name)
        };
        labels = (0..width - 1)
            .take_while(|&column| is_unnamed(column) || is_label(column) || identifies(column))
            .take_while(is_spare)
            .count();
        let identifier = (labels + 1..width).find(|&column| identifies(column)).filter(is_spare);
        let shown = |column: usize| {
            let numbers = rows.iter().filter(|row| matches!(row.get(column), Cell::Number(_)));
            let cells = numbers.map(|row| row.record.get(column)).filter(|cell| cell.len() > 2);
            number::any(cells.map(|cell| number::shows(&cell::text(cell))))
        };
        let words = rows
            .iter()
            .flat_map(|row| row.cells.iter().skip(labels))
            .find(|cell| cell.value().is_some());
        Ok(Self {
            titles: first - usize::from(names.is_some()),
            margin: (0..labels).filter(|&column| names.is_none() && is_empty(column)).collect(),
            decimals: (0..width).map(shown).collect(),
            head: Head {
                width,
                names,
                labels,
                identifier,
                words: words.and_then(|&cell| {
                    if let Cell::Word(_, coding) = cell { Some(coding) } else { None }
                }),
                ..Head::default()
            },
        })
    }
}

/// The commonest number of cells in rows that have values, or the earliest of several.
fn usual_width(lines: &[Line]) -> Option<usize> {
    let has_text = |line: &&Line| line.cells.contains(&Cell::Text);
    // Names such as "f" and "n" are values too, so a lone row with text needs a number.
    let has_values = |line: &&Line| match lines {
        [_] if has_text(line) => line.cells.iter().any(|cell| matches!(cell, Cell::Number(_))),
        _ => line.kinds(0..line.cells.len())[0] > 0,
    };
    let mut counts = HashMap::new();
    for (row, line) in lines.iter().enumerate().filter(|(_, line)| has_values(line)) {
        counts
            .entry(line.cells.len())
            .or_insert((0, !has_text(&line), std::cmp::Reverse(row)))
            .0 += 1;
    }
    counts.into_iter().max_by_key(|&(_, rank)| rank).map(|(width, _)| width)
}

/// The likeliest header among the rows above the values. A row of units below it repeats itself.
fn header<'a>(above: &'a [Line<'a>], width: usize) -> Option<&'a Line<'a>> {
    let names_all = |line: &&Line| {
        let names = HashSet::<&[u8]>::from_iter(
            (0..line.record.filled()).map(|cell| line.record.get(cell)),
        );
        names.len() == line.record.filled() && (width - 1..=width).contains(&names.len())
    };
    above.iter().rev().take(2).find(names_all).or(above.last())
}

/// The names in the row above the values, unless that is a title.
fn names(
    line: &Line,
    width: usize,
    labels: usize,
    separator: u8,
) -> Result<Option<Vec<String>>, String> {
    let filled = line.record.filled();
    let names = (0..filled).map(|column| cell::text(line.record.get(column)));
    match filled {
        _ if filled == width => Ok(Some(names.collect())),
        // R writes no cell above its row names.
        _ if filled + 1 == width && labels > 0 => {
            Ok(Some([String::new()].into_iter().chain(names).collect()))
        }
        _ if separator == b' ' || filled == 1 || 2 * filled <= width => Ok(None),
        _ => Err(format!(
            "line {} has {filled} names, but the rows below have {width} cells; if it is a title, give --header false",
            line.record.line
        )),
    }
}

/// Whether the first row names its columns by numbers: 0, 1, 2 and so on, or such as positions above
/// rows that have only two values.
fn is_numbered_header(lines: &[Line], valued: &[usize]) -> bool {
    let Some((top, rows)) = lines.split_first().filter(|(_, rows)| !rows.is_empty()) else {
        return false;
    };
    let has_corner = top.get(0).value().is_none();
    let columns =
        Vec::from_iter(valued.iter().copied().filter(|&column| top.get(column).value().is_some()));
    let numbers = Vec::from_iter(columns.iter().filter_map(|&column| top.get(column).value()));
    let counts_up = numbers.first().is_some_and(|&first| first == 0.0 || first == 1.0)
        && is_consecutive(&numbers);
    let others = columns.iter().filter(|&&column| top.get(column).is_other_number()).count();
    let is_two_valued =
        |row: &Line| !columns.iter().skip(1).any(|&column| row.get(column).is_other_number());
    // A row of small integers may count up by chance, but then its values are usual in their columns.
    let is_usual =
        columns.iter().all(|&column| rows.iter().any(|row| row.get(column) == top.get(column)));
    counts_up
        && (numbers.len() > 2 && (!is_usual || numbers.len() > 8)
            || has_corner && is_index(rows, 0))
        || 2 * others > columns.len()
            && columns.len() > 1
            && are_distinct(&numbers)
            && rows.iter().all(is_two_valued)
}

/// Whether a column numbers the rows: in order, or with a different whole number in each.
fn is_index(rows: &[Line], column: usize) -> bool {
    let whole = |row: &Line| row.get(column).value().filter(|value| value.fract() == 0.0);
    let Some(numbers) = rows.iter().map(whole).collect::<Option<Vec<_>>>() else { return false };
    let is_alone =
        || rows.iter().all(|row| !row.cells.last().is_some_and(|cell| cell.is_other_number()));
    rows.len() > 2 && is_consecutive(&numbers) || tells_rows_apart(rows, column) && is_alone()
}

/// Whether a name is one that identifiers have, as `patient_id`, `PatNr` and `Subject number` are.
fn says_id(name: &str) -> bool {
    const NAMES: &str = "case eid mrn participant patient record respondent sample seqn subject";
    let name = name.to_snake_case();
    let noun = name.trim_suffix("_number").trim_suffix("_no");
    matches!(name.rsplit('_').next(), Some("id" | "nr"))
        || NAMES.split(' ').any(|known| known == noun)
}

/// Whether each of several rows has a different name or whole number in a column.
fn tells_rows_apart(rows: &[Line], column: usize) -> bool {
    let is_measured =
        |row: &Line| row.get(column).value().is_some_and(|value| value.fract() != 0.0);
    // Large identifiers can be equal as floats.
    let texts = HashSet::<&[u8]>::from_iter(rows.iter().map(|row| row.record.get(column)));
    rows.len() > 3 && texts.len() == rows.len() && !rows.iter().any(is_measured)
}

fn is_consecutive(numbers: &[f32]) -> bool {
    numbers.array_windows().all(|&[number, next]| next == number + 1.0)
}

fn are_distinct(numbers: &[f32]) -> bool {
    HashSet::<u32>::from_iter(numbers.iter().map(|number| number.to_bits())).len() == numbers.len()
}
