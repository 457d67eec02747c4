//! Which cells a study has.

use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::Cell;
use crate::data::{Loaded, Reading};
use crate::error::{Error, Result};
use crate::estimator::Estimator;
use crate::settings;
use crate::train::Config;
use crate::unit::Units;

const CELL_LIMIT: usize = 10_000;
const REPEAT_LIMIT: usize = 100_000;

/// The experiments of Ji 2023, and a recipe that improves on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum StudyPreset {
    /// The main comparison: Tables 7, 9, 11 and 13, with belief generation added
    Thesis,
    /// 0/1 against ±1 units, by initial spread: Tables 2 and 3
    Units,
    /// The search over hidden size and learning rate: Table 4
    Search,
    /// Exponential against linear decay of the rate: Table 5
    Decay,
    /// Rungs by sweeps: Figures 35 to 38
    Tempering,
    /// Early KL against the exact gradient: Figures 39 to 42
    Early,
    /// Each parameter's cosine similarity to the exact gradient: Figures 44 to 46
    Cosine,
    /// A recipe that halves the thesis's best KL on every set
    Tuned,
}

impl From<StudyPreset> for Plan {
    fn from(preset: StudyPreset) -> Self {
        Self::new(embedded(match preset {
            StudyPreset::Thesis => include_str!("presets/thesis.toml"),
            StudyPreset::Units => include_str!("presets/units.toml"),
            StudyPreset::Search => include_str!("presets/search.toml"),
            StudyPreset::Decay => include_str!("presets/decay.toml"),
            StudyPreset::Tempering => include_str!("presets/tempering.toml"),
            StudyPreset::Early => include_str!("presets/early.toml"),
            StudyPreset::Cosine => include_str!("presets/cosine.toml"),
            StudyPreset::Tuned => include_str!("presets/tuned.toml"),
        }))
    }
}

fn embedded(text: &str) -> Table {
    text.parse().expect("the embedded plans are TOML")
}

/// A description of a study, as TOML.
///
/// Keys are those of [`Config`], with `data`, `repeats`, `hidden_ratio` and `cosine`. A list gives a
/// cell for each of its values, and several lists one for each combination. Each `[[grid]]` table is
/// a set of combinations of its own, on top of the outer keys. What is left unset follows the
/// thesis's protocol.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Each one overrides those before it.
    layers: Vec<Table>,
    reading: Reading,
}

/// One combination's settings.
#[derive(Serialize, Deserialize)]
struct Choice {
    data: Option<String>,
    repeats: usize,
    /// Hidden units for each visible one, unless `hidden` is given.
    hidden_ratio: f64,
    cosine: bool,
    #[serde(flatten)]
    config: Config,
}

impl Plan {
    /// A plan with these keys.
    pub fn new(keys: Table) -> Self {
        Self { layers: vec![keys], reading: Reading::default() }
    }

    /// The plan with these keys overridden. A value that only some grids have selects those grids,
    /// and new grids replace the old.
    pub fn with(mut self, keys: Table) -> Self {
        self.layers.push(keys);
        self
    }

    /// The plan with its files read in this way.
    pub fn with_reading(self, reading: Reading) -> Self {
        Self { reading, ..self }
    }

    fn grids(&self) -> Result<Vec<Table>> {
        let (mut grids, mut outer) = (vec![Table::new()], Table::new());
        for mut layer in self.layers.iter().cloned() {
            let own_grids = layer.remove("grid").map(|grids| tables("grid", grids)).transpose()?;
            outer.extend(layer.clone());
            grids = match own_grids {
                Some(own) => own.into_iter().map(|grid| settings::merged(&outer, grid)).collect(),
                None => layer
                    .iter()
                    .fold(grids, |grids, (key, values)| choose(&grids, key, listed(values))),
            };
        }
        Ok(grids)
    }

    pub(super) fn cells(&self) -> Result<Vec<Cell>> {
        let mut combinations = Vec::new();
        for grid in self.grids()? {
            combinations.extend(combine(&grid, CELL_LIMIT - combinations.len())?);
        }
        let varies = |key: &String| {
            combinations.iter().any(|other| other.get(key) != combinations[0].get(key))
        };
        let (protocol, mut datasets) = (Protocol::new()?, HashMap::new());
        let mut cells: Vec<Cell> = Vec::new();
        for combination in &combinations {
            let mut cell = protocol.cell(combination, &self.reading, &mut datasets)?;
            for (key, value) in combination {
                let needs_no_mention = ["data", "estimator", "steps"].contains(&key.as_str())
                    || key == "rungs" && cell.config.estimator != Estimator::Pt;
                if !needs_no_mention && varies(key) {
                    cell.label += &format!(
                        " {key}={}",
                        value.as_str().map_or(value.to_string(), String::from)
                    );
                }
            }
            let is_same = |other: &Cell| {
                (&other.data_name, &other.config, other.repeats, other.cosine)
                    == (&cell.data_name, &cell.config, cell.repeats, cell.cosine)
            };
            if !cells.iter().any(is_same) {
                cells.push(cell);
            }
        }
        let order = Vec::from_iter(cells.iter().map(|cell| cell.data_name.clone()));
        cells.sort_by_cached_key(|cell| order.iter().position(|name| *name == cell.data_name));
        Ok(cells)
    }
}

/// The thesis's settings, some of which depend on the estimator and the data.
struct Protocol {
    base: Table,
    rules: Vec<Table>,
}

impl Protocol {
    fn new() -> Result<Self> {
        let mut base = embedded(include_str!("presets/protocol.toml"));
        let rules = tables("rule", base.remove("rule").expect("the protocol has rules"))?;
        Ok(Self { base, rules })
    }

    fn cell(
        &self,
        combination: &Table,
        reading: &Reading,
        datasets: &mut HashMap<(String, Option<Units>), Arc<Loaded>>,
    ) -> Result<Cell> {
        let mut keys = settings::merged(&self.base, combination.clone());
        for mut rule in self.rules.iter().cloned() {
            let mut holds = |key| {
                rule.remove(key).is_none_or(|values| {
                    keys.get(key).is_some_and(|value| listed(&values).contains(value))
                })
            };
            if holds("data") && holds("estimator") {
                keys.extend(rule.into_iter().filter(|(key, _)| !combination.contains_key(key)));
            }
        }
        let mut choice = Choice {
            data: None,
            repeats: 1,
            hidden_ratio: 1.0,
            cosine: false,
            config: Config::default(),
        };
        settings::amend(&mut choice, &keys)?;
        let Choice { data, repeats, hidden_ratio, cosine, mut config } = choice;
        let data_name =
            data.ok_or_else(|| Error::setting("a study", "needs data: give --data or --preset"))?;
        if !(1..=REPEAT_LIMIT).contains(&repeats) {
            return Err(Error::setting(
                "repeats",
                format!("must be from 1 to {REPEAT_LIMIT}, not {repeats}"),
            ));
        }
        let named = keys.contains_key("units").then_some(config.units);
        let loaded = match datasets.entry((data_name.clone(), named.map(Units::of_data))) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => {
                let as_named = |units| reading.read_as(&data_name, units);
                place
                    .insert(named.map_or_else(|| reading.read(&data_name), as_named)?.into())
                    .clone()
            }
        };
        let data = &loaded.data;
        config.units = named.unwrap_or(data.units());

        // Settings that have no effect are made equal, so that equal cells are run once.
        if !keys.contains_key("hidden") {
            config.hidden = (hidden_ratio * data.width() as f64).round() as usize;
        }
        config.batch_size = config.batch_size.min(data.rows());
        config.steps = Some(if config.estimator == Estimator::Exact { 0 } else { config.sweeps() });
        if config.estimator != Estimator::Pt {
            config.rungs = Config::default().rungs;
        }
        let label = config.method();
        let cell = Cell { data_name, label, config, repeats, cosine, loaded };
        cell.check()?;
        Ok(cell)
    }
}

fn listed(values: &Value) -> &[Value] {
    values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice)
}

fn tables(key: &str, value: Value) -> Result<Vec<Table>> {
    let tables: Option<Vec<_>> =
        listed(&value).iter().map(|table| table.as_table().cloned()).collect();
    tables.filter(|tables| !tables.is_empty()).ok_or_else(|| Error::Key {
        key: key.into(),
        problem: format!("write each as a [[{key}]] table"),
    })
}

/// Gives each value to the grids that already have it, or to all of them if none does.
fn choose(grids: &[Table], key: &str, values: &[Value]) -> Vec<Table> {
    let has =
        |grid: &Table, value: &Value| grid.get(key).is_some_and(|own| listed(own).contains(value));
    let chosen = |grid: &Table| {
        let own = Vec::from_iter(
            values
                .iter()
                .filter(|value| has(grid, value) || !grids.iter().any(|other| has(other, value)))
                .cloned(),
        );
        (values.is_empty() || !own.is_empty())
            .then(|| settings::merged(grid, Table::from_iter([(key.into(), own.into())])))
    };
    grids.iter().filter_map(chosen).collect()
}

/// A table of single values for each combination of a grid's lists.
fn combine(grid: &Table, limit: usize) -> Result<Vec<Table>> {
    grid.iter().try_fold(vec![Table::new()], |combinations, (key, values)| {
        let refuse = |problem: String| Err(Error::Key { key: key.clone(), problem });
        match combinations.len() * listed(values).len() {
            0 => return refuse("the list is empty".into()),
            count if count > limit => {
                return refuse(format!("the study would be past the limit of {CELL_LIMIT} cells"));
            }
            _ => {}
        }
        let extended = |partial: &Table| {
            Vec::from_iter(listed(values).iter().map(|value| {
                settings::merged(partial, Table::from_iter([(key.clone(), value.clone())]))
            }))
        };
        Ok(combinations.iter().flat_map(extended).collect())
    })
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;
    use toml::toml;

    use super::*;

    fn described(plan: Plan) -> Vec<String> {
        plan.cells()
            .unwrap()
            .iter()
            .map(|cell| format!("{} {} {}", cell.data_name, cell.label, cell.config.lr))
            .collect()
    }

    #[test]
    fn every_preset_is_sound_and_has_its_experiments_cells() {
        let counts = StudyPreset::value_variants()
            .iter()
            .map(|&preset| Plan::from(preset).cells().unwrap().len());
        assert_eq!(Vec::from_iter(counts), [32, 32, 30, 12, 100, 32, 20, 4]);
    }

    #[test]
    fn overrides_select_from_a_preset_and_keep_the_thesiss_rates() {
        let thesis = |keys| described(Plan::from(StudyPreset::Thesis).with(keys));
        assert_eq!(
            thesis(toml! { data = "ls4" estimator = "wcd" }),
            ["ls4 wcd-1 0.2", "ls4 wcd-10 0.2"]
        );
        assert_eq!(
            thesis(toml! { data = ["bs3", "ls4"] estimator = "pcd" steps = 3 }),
            ["bs3 pcd-3 0.01", "ls4 pcd-3 0.05"]
        );
        assert_eq!(thesis(toml! { data = "bs2" estimator = "exact" lr = 0.5 }), ["bs2 exact 0.5"]);
    }

    #[test]
    fn labels_name_the_settings_that_vary() {
        let plan = Plan::new(
            toml! { data = "bs3" estimator = ["cd", "pt"] rungs = [2, 4] hidden = 5 lr = 1 },
        );
        assert_eq!(described(plan), ["bs3 cd-1 1", "bs3 pt-1 rungs=2 1", "bs3 pt-1 rungs=4 1"]);
    }
}
