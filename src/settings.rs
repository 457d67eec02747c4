//! Settings as TOML keys, which is how presets, files and flags are laid over each other.

use std::fs;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::error::{Error, Result};

/// Reads a TOML file of settings, for [`Job::amend`](crate::Job::amend) or a [`Plan`](crate::Plan).
///
/// # Errors
///
/// If the file cannot be read or is not TOML.
pub fn read_settings(path: impl AsRef<Path>) -> Result<Table> {
    let path = path.as_ref();
    let text = fs::read_to_string(path).map_err(Error::read(path))?;
    let table = text
        .parse()
        .map_err(|error: toml::de::Error| Error::format(path, error.to_string().trim_end()))?;
    Ok(in_lower_case(table))
}

/// Keys and names mean the same in any letter case, as they do in flags. Paths and parts of files do not.
fn in_lower_case(table: Table) -> Table {
    fn lower(value: Value, keeps_case: bool) -> Value {
        match value {
            Value::String(name) if !keeps_case => name.to_lowercase().into(),
            Value::Array(values) => {
                Vec::from_iter(values.into_iter().map(|value| lower(value, keeps_case))).into()
            }
            Value::Table(table) => in_lower_case(table).into(),
            other => other,
        }
    }
    let entry = |(key, value): (String, Value)| {
        let key = key.to_lowercase().replace('-', "_");
        let keeps_case = [
            "data",
            "test_data",
            "columns",
            "skip_columns",
            "weights",
            "mask",
            "separator",
            "blank",
        ]
        .contains(&key.as_str());
        (key, lower(value, keeps_case))
    };
    table.into_iter().map(entry).collect()
}

/// The name by which files and the command line know a value, such as an [`Estimator`](crate::Estimator).
pub fn name(value: impl clap::ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

pub(crate) fn to_table(settings: &impl Serialize) -> Result<Table> {
    Table::try_from(settings).map_err(|error| {
        Error::setting("the settings", format!("cannot be written as TOML: {error}"))
    })
}

/// Changes the fields that `changes` names, one at a time so that an error can name its key.
pub(crate) fn amend<T: Serialize + DeserializeOwned>(
    settings: &mut T,
    changes: &Table,
) -> Result<()> {
    for (key, value) in changes {
        let refuse = |problem: &str| Error::Key { key: key.clone(), problem: problem.into() };
        let mut table = to_table(settings)?;
        table.insert(key.clone(), value.clone());
        *settings = table.try_into().map_err(|error: toml::de::Error| refuse(error.message()))?;
        if !to_table(settings)?.contains_key(key) {
            return Err(refuse(
                "there is no such setting; keys are the flags' names, with underscores",
            ));
        }
    }
    Ok(())
}

/// The keys of both, with the values of `top` where it has them.
pub(crate) fn merged(base: &Table, top: Table) -> Table {
    base.clone().into_iter().chain(top).collect()
}

/// The settings with those of `changes` that are theirs.
pub(crate) fn overlaid<T: Serialize + DeserializeOwned>(
    settings: &T,
    changes: &Table,
) -> Result<T> {
    merged(&to_table(settings)?, changes.clone())
        .try_into()
        .map_err(|error: toml::de::Error| Error::setting("the settings", error.message()))
}
