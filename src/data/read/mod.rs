//! Reading users' files. Each format gives a [`Source`] of rows of numbers, and one path from there
//! picks the columns and decides what the numbers mean.

mod array;
mod categories;
mod columns;
mod fasta;
mod images;
mod input;
mod lines;
mod measurements;
mod options;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod values;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use options::Reading;
use source::{Row, Source};
pub(crate) use text::parse_level;

use super::{Dataset, Schema, builtin};
use crate::error::{Error, Result};
use crate::settings;
use crate::text::counted;
use crate::unit::Units;

/// The names of a column that tells how often each row was seen.
const COUNTS: [&str; 5] = ["count", "counts", "freq", "frequency", "n"];

/// Data, with a line for the user about it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// What was read.
    pub data: Dataset,
    /// The source, its rows, columns and coding, and what was set aside.
    pub summary: String,
    /// The name of its column of weights, if it has one.
    pub(crate) weights_heading: Option<String>,
}

/// The columns that a file has to provide.
#[derive(Clone, Copy)]
pub(crate) struct Template<'a> {
    pub columns: usize,
    pub units: Units,
    pub schema: &'a Schema,
    /// Whose columns they are, for messages.
    pub owner: &'static str,
}

/// Whether the options were given for this file.
#[derive(Clone, Copy)]
enum Role<'a> {
    Own,
    /// They were given for this other one.
    Beside(&'a Loaded),
}

impl Reading {
    /// Reads `source`, which is one of these:
    ///
    /// - `mnist`, `mnist-test`, or [`bs3`](Dataset::bars_and_stripes) or
    ///   [`ls4`](Dataset::labelled_shifter) at any size;
    /// - a file of delimited text, aligned FASTA, NumPy or IDX, gzipped or not, or `-` for standard input;
    /// - `FILE.npz:NAME`, for one array of several;
    /// - a PNG image or a folder of them.
    ///
    /// The data is two-valued, unless it can only be labels or only be measurements.
    ///
    /// # Errors
    ///
    /// If the file is missing, damaged or too large, or the options do not say what its values mean.
    pub fn read(&self, source: impl AsRef<Path>) -> Result<Loaded> {
        self.read_any(source.as_ref(), None, None, Role::Own)
    }

    /// The same, as data for these units.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read), and if the units cannot take the file's values.
    pub fn read_as(&self, source: impl AsRef<Path>, units: Units) -> Result<Loaded> {
        self.read_any(source.as_ref(), Some(units.of_data()), None, Role::Own)
    }

    pub(crate) fn read_like(&self, path: &Path, template: Template) -> Result<Loaded> {
        self.read_any(path, Some(template.units.of_data()), Some(template), Role::Own)
    }

    /// Reads more rows like the `training` data. They have no mask, and weights only if they have their column.
    pub(crate) fn read_beside(&self, path: &Path, training: &Loaded) -> Result<Loaded> {
        let (data, owner) = (&training.data, "the training data");
        let (columns, units, schema) = (data.columns(), data.units(), data.schema());
        let template = Template { columns, units, schema, owner };
        self.read_any(path, Some(units), Some(template), Role::Beside(training))
    }

    fn read_any(
        &self,
        path: &Path,
        units: Option<Units>,
        template: Option<Template>,
        role: Role,
    ) -> Result<Loaded> {
        let units = self.checked_units(units)?;
        let gather = |source: &dyn Source| match role {
            Role::Own => self.gather(path, source, units, template),
            Role::Beside(training) => {
                // Where both have names, a column's number may belong to another.
                let head = source.head();
                let heading = training.weights_heading.clone().filter(|_| head.names.is_some());
                let weights = heading.or(self.weights.clone());
                let mut own = Self { weights, mask: None, ..self.clone() };
                let column = columns::choose(&head, &own, template).ok().and_then(|own| own.weight);
                own.weights.take_if(|_| column.is_none_or(|column| head.is_label(column)));
                own.gather(path, source, units, template)
            }
        };
        let Loaded { data, summary, weights_heading } =
            match path.to_str().and_then(builtin::load).transpose()? {
                Some(data)
                    if *self == Self::default()
                        && units.is_none_or(|units| units == data.units())
                        && template.is_none_or(|like| like.columns == data.columns()) =>
                {
                    Loaded { data, summary: "built in".into(), weights_heading: None }
                }
                Some(data) => gather(&data)?,
                None => gather(&*self.open(path, units, template)?)?,
            };
        let rows = match data.image_shape() {
            Some([height, width]) if height > 1 => {
                format!("{} of {height} × {width}", counted(data.rows(), "image"))
            }
            _ => {
                format!("{} of {}", counted(data.rows(), "row"), counted(data.columns(), "column"))
            }
        };
        Ok(Loaded {
            summary: format!("{}: {rows}, {summary}", input::shown(path).display()),
            data,
            weights_heading,
        })
    }

    fn open(
        &self,
        path: &Path,
        units: Option<Units>,
        template: Option<Template>,
    ) -> Result<Box<dyn Source>> {
        if path.is_dir() {
            return Ok(Box::new(images::Images::in_folder(path)?));
        }
        let (path, member) = locate(path)?;
        let input = input::Input::open(&path)?;
        Ok(match input.start()?[..] {
            [] => return Err(input.refuse("it is empty")),
            [b'P', b'K', 3 | 5, 4 | 6, ..] => Box::new(array::Array::npz(input, member)?),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Box::new(array::Array::npy(input)?),
            [0, 0, 0x08..=0x0E, ..] => Box::new(array::Array::idx(input)?),
            [0x89, b'P', b'N', b'G', ..] if path == Path::new(input::STANDARD) => {
                return Err(input.refuse("it is a PNG image, which has to be given by its name"));
            }
            [0x89, b'P', b'N', b'G', ..] => {
                Box::new(images::Images::new(&path, vec![path.clone()])?)
            }
            _ if fasta::Alignment::is_in(&input)? => Box::new(fasta::Alignment::new(
                &input,
                template.and_then(|like| like.schema.states.as_ref()),
            )?),
            _ => Box::new(text::Text::new(input, self, units, template)?),
        })
    }

    /// The data in a source, and what there is to say about it.
    fn gather(
        &self,
        path: &Path,
        source: &dyn Source,
        units: Option<Units>,
        template: Option<Template>,
    ) -> Result<Loaded> {
        let (head, path) = (source.head(), input::shown(path));
        let refuse = |problem| Error::format(path, problem);
        let choice = columns::choose(&head, self, template).map_err(refuse)?;
        if choice.is_mostly_labels && units.is_none() {
            return Err(refuse(format!(
                "its first {} columns would be row labels, which leaves only {} of values. If they are data, give --units categorical, and if not, --columns {}-",
                head.labels,
                choice.columns.len(),
                head.labels + 1
            )));
        }
        let mask = self.mask.as_deref().map(|mask| read_mask(mask, &choice)).transpose()?;
        let table = table::Table { path, source, choice: &choice, mask: mask.as_ref() };
        let model = template.map(|like| like.schema);
        let (mut data, rest, remark) =
            match units.or(head.is_categorical.then_some(Units::Categorical)) {
                Some(Units::Categorical) => table.categories(&self.states())?,
                Some(units) if head.is_categorical => {
                    let units = settings::name(units);
                    return Err(refuse(format!(
                        "it holds sequences, which need --units categorical and not {units}"
                    )));
                }
                Some(Units::Gaussian) => table.measurements()?,
                named => table.two_valued(self, model, named.is_none())?,
            };
        let Schema { names, image_shape, .. } = choice.schema.clone();
        data.schema = Schema { names, image_shape, blank: head.blank.clone(), ..data.schema };
        data.labels = rest.labels;
        data.digits = Some(rest.digits).filter(|digits| !digits.is_empty());
        if template.is_none() {
            table.check_varies(&data)?;
        }
        let renumbered = data.with_states(model.and_then(|schema| schema.states.as_ref()));
        if let Cow::Owned(renumbered) = renumbered.map_err(|problem| refuse(problem.to_string()))? {
            data = renumbered;
        }
        let weights_heading = choice.weight.and_then(|column| Some(head.names?.remove(column)));
        let data = self.weighted(data, path, rest.weights, weights_heading.as_deref())?;
        let missing = Some(data.missing_cells())
            .filter(|&cells| cells > 0)
            .map(|cells| counted(cells, "missing cell"));
        let weighted = data.weights.as_ref().map(|_| match self.reweight {
            Some(_) => format!("reweighted to count as {:.1}", data.total_weight()),
            None if data.has_counts => format!("seen {} times in all", data.observations()),
            None => "weighted".into(),
        });
        let blank = head.blank.map(|blank| format!("empty cells as {blank}"));
        let remarks =
            Vec::from_iter([remark].into_iter().chain(blank).chain(missing).chain(weighted));
        let aside = [choice.set_aside, rest.set_aside].concat();
        let aside = if aside.is_empty() {
            String::new()
        } else {
            format!("; set aside {}", aside.join(", "))
        };
        Ok(Loaded { data, summary: remarks.join(", ") + &aside, weights_heading })
    }

    /// The data with the weights of its own `column`, if it has one, or else of a file.
    fn weighted(
        &self,
        mut data: Dataset,
        path: &Path,
        column: Vec<f32>,
        heading: Option<&str>,
    ) -> Result<Dataset> {
        if let Some(name) = &self.weights {
            let (path, weights) = if column.is_empty() {
                (Path::new(name), read_numbers(Path::new(name))?)
            } else {
                (path, column)
            };
            // A survey's weights can be whole numbers too, so the name has to say it.
            let has_counts = heading.is_some_and(|name| COUNTS.contains(&&*name.to_lowercase()))
                && weights.iter().all(|weight| weight.fract() == 0.0);
            data = data.with_weights(weights).map_err(|problem| Error::format(path, problem))?;
            data.has_counts = has_counts;
        }
        self.reweight.into_iter().try_fold(data, Dataset::reweighted)
    }
}

/// The file that a source names, and the array in it if that is named too.
fn locate(source: &Path) -> Result<(PathBuf, Option<&str>)> {
    if source == Path::new(input::STANDARD) || !matches!(source.try_exists(), Ok(false)) {
        return Ok((source.into(), None));
    }
    match source.to_str().and_then(|text| text.rsplit_once(':')) {
        Some((file, member)) if file.to_lowercase().ends_with(".npz") => {
            Ok((file.into(), Some(member)))
        }
        _ => Err(Error::format(
            source,
            format!("no such file, and not a built-in data set ({})", builtin::NAMES),
        )),
    }
}

fn read_mask(path: &Path, choice: &columns::Choice) -> Result<Dataset> {
    let template = Template {
        columns: choice.columns.len(),
        units: Units::Binary,
        schema: &choice.schema,
        owner: "the data",
    };
    let mask = Reading::default().read_like(path, template)?.data;
    if mask.missing.is_some() || mask.probabilities.is_some() {
        return Err(Error::format(path, "a mask needs on or off in every cell"));
    }
    Ok(mask)
}

/// The numbers in a file that has one to a row.
fn read_numbers(path: &Path) -> Result<Vec<f32>> {
    if let Ok(false) = path.try_exists() {
        return Err(Error::setting(
            "weights",
            format!("must be a column or a file, and {} is neither", path.display()),
        ));
    }
    let source = Reading::default().open(path, Some(Units::Gaussian), None)?;
    let (head, mut numbers) = (source.head(), Vec::new());
    if head.width > head.labels + 1 {
        return Err(Error::format(path, "a file of weights needs one number to a row"));
    }
    source.visit(&[head.width - 1], &mut |Row { values, .. }| {
        numbers.push(values[0]);
        Ok(())
    })?;
    Ok(numbers)
}
