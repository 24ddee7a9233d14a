//! The user's `--map`.

use indexmap::IndexMap;
use scorebox_model::spelled;
use scorebox_model::text::{did_you_mean, excerpt};
use scorebox_syntax::path;

use crate::Error;
use crate::columns::{JSON_SUFFIX, Part, Target, base_name, same_name};
use crate::dialects::promptfoo::Assertion;
use crate::record::{Cell, Cells};

/// One `TARGET=COLUMN`.
#[derive(Clone)]
pub struct Pick {
    pub target: Target,
    /// A column, or a path into one.
    pub source: String,
    /// Whether text found there is to be read as JSON.
    pub is_json: bool,
    /// The column that `source` names or starts with, as the dataset spells it.
    pub column: Option<String>,
    /// The rest of `source`.
    pub path: String,
}

/// Whole parts come first, so that single keys are added to them.
#[derive(Clone)]
pub struct Picks(pub Vec<Pick>);

impl Picks {
    pub fn new(map: &IndexMap<String, String>) -> Result<Self, Error> {
        let mut picks = Vec::<Pick>::new();
        for (name, source) in map {
            let Some((target, _)) = Target::of_column(name) else {
                let known = [
                    "id",
                    "inputs.KEY",
                    "outputs",
                    "expectations.KEY",
                    "tags.KEY",
                    "messages",
                    "documents",
                    "tool_calls",
                    "trace",
                ];
                let (list, guess) = (known.join(", "), did_you_mean(name, known));
                return Err(Error::new(format!(
                    "{map}: the target must be one of {list}{guess}",
                    map = spelled!("--map {name}={source}", "map={{{name:?}: {source:?}}}")
                )));
            };
            if picks.iter().any(|pick| pick.target == target) {
                return Err(Error::new(format!(
                    "{option} names two columns for {target}; keep one",
                    option = spelled!("--map", "`map`")
                )));
            }
            let (is_json, source) = (source.ends_with(JSON_SUFFIX), base_name(source).to_owned());
            picks.push(Pick { target, source, is_json, column: None, path: String::new() });
        }
        picks.sort_by_key(|pick| pick.target.key.is_some());
        Ok(Self(picks))
    }

    /// Ties each source to one of the dataset's columns, preferring the same spelling and the shortest path.
    pub fn bind<'a>(&mut self, columns: impl Iterator<Item = &'a String> + Clone) {
        for pick in &mut self.0 {
            let fits = columns.clone().filter_map(|column| Some((pick.path_within(column)?.to_owned(), column)));
            let best = fits.min_by_key(|(path, column)| (path.len(), !pick.source.starts_with(base_name(column))));
            if let Some((path, column)) = best {
                (pick.path, pick.column) = (path, Some(column.clone()));
            }
        }
    }

    /// Whether a source is this column or lies within it.
    pub fn reads(&self, column: &str) -> bool {
        self.0.iter().any(|pick| pick.path_within(column).is_some())
    }

    /// Whether this column has been given another meaning than its name's. Use as a label is not one.
    pub fn takes(&self, column: &str) -> bool {
        let is_label = |pick: &Pick| matches!(pick.target.part, Part::Tags | Part::Id) && !same_name(column, "tags");
        self.0.iter().any(|pick| pick.path_within(column) == Some("") && !is_label(pick))
    }

    /// Whether the user chose what goes to `target`, so that nothing else may.
    pub fn fills(&self, target: &Target) -> bool {
        self.0.iter().any(|pick| pick.target == *target)
    }
}

impl Pick {
    fn path_within(&self, column: &str) -> Option<&str> {
        let mut halves = path::splits(path::without_root(&self.source)).chain(path::splits(&self.source)).rev();
        halves.find(|(start, _)| same_name(start, base_name(column))).map(|(_, path)| path)
    }

    /// The column that this reads in a record, and the value.
    pub fn find<'a, 'c>(&self, cells: &'c Cells<'a>) -> Option<(&'c str, Cell<'a>)> {
        let (name, cell, path) = cells.iter().rev().find_map(|(name, cell)| match &self.column {
            Some(column) => (name == column).then_some((name, cell, self.path.as_str())),
            None => Some((name, cell, self.path_within(name)?)),
        })?;
        Some((if path.is_empty() { name.as_ref() } else { base_name(name) }, cell.within(path)?))
    }

    /// Refuses to take one of promptfoo's assertions for a reference.
    pub fn check(&self, cell: &Cell<'_>) -> Result<(), Error> {
        if self.target.part == Part::Expectations
            && self.source.starts_with("__expected")
            && let Some(text) = cell.as_str().filter(|text| Assertion::named_in(text).is_some())
        {
            return Err(Error::new(format!(
                "`{}` holds `{}`, which is an assertion of promptfoo's and no reference; leave this column out of {}",
                self.source,
                excerpt(&text, 40),
                spelled!("--map", "`map`")
            )));
        }
        Ok(())
    }
}
