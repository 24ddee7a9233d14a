//! Tells the user how the columns were read, and which are missing.

use std::sync::PoisonError;

use scorebox_model::text::{did_you_mean, excerpt, nearest};
use scorebox_model::{Need, Row};

use super::Mapper;
use super::rules::Rule;
use crate::columns::{Part, Target, base_name};
use crate::error::{Error, listed};
use crate::view::source_of;

impl Mapper {
    /// Lines for the user about renamed and unused columns. The list grows if later rows have other columns.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.layout.notes.clone();
        notes.extend(self.picks.0.iter().filter_map(|pick| mapping(&pick.source, &pick.target)));
        notes.extend(self.rules.columns.iter().filter_map(|(name, rule)| match rule {
            Rule::Fills(target, _) => mapping(name, target),
            _ => None,
        }));
        if self.unused_columns().next().is_some() {
            notes.push(unused(self.unused_columns()));
        }
        // Sorted, as their order is that in which the threads happened to find them.
        let mut findings = Vec::from_iter(self.findings.lock().unwrap_or_else(PoisonError::into_inner).clone());
        findings.sort();
        notes.extend(findings);
        notes
    }

    /// Refuses a run in which no row can have a field that a scorer requires.
    ///
    /// # Errors
    ///
    /// Only when that is certain: from a header, or because the dataset is small enough to have been read.
    pub fn check(&self, fields: &[(&str, &Need)]) -> Result<(), Error> {
        let is_absent = |need: &Need| source_of(&need.field).is_some_and(|target| self.is_absent(&target));
        match fields.iter().find(|(_, need)| need.required && is_absent(need)) {
            Some((scorer, need)) => Err(self.missing(scorer, &need.field)),
            None => Ok(()),
        }
    }

    /// Refuses to slice by a tag that no row can have.
    ///
    /// # Errors
    ///
    /// Only when that is certain, as for [`Mapper::check`].
    pub fn check_slices(&self, tags: &[String]) -> Result<(), Error> {
        let is_absent = |tag: &&String| self.is_absent(&Target::new(Part::Tags, tag.split('.').next()));
        let Some(tag) = tags.iter().find(is_absent) else { return Ok(()) };
        let known =
            self.filled.iter().filter(|target| target.part == Part::Tags).flat_map(|target| target.key.as_deref());
        let hint = did_you_mean(tag, known);
        let cause =
            format!("no row has the tag `{tag}` to slice by (a column becomes one with --map tags.{tag}=COLUMN){hint}");
        Err(Error::new(cause).in_file(&self.name))
    }

    /// What [`Mapper::check`] says, for when it turns out only later that every row lacks `field`.
    pub fn explain_missing(&self, scorer: &str, field: &str) -> String {
        self.missing(scorer, field).to_string()
    }

    fn is_absent(&self, wanted: &Target) -> bool {
        let by_name = self.rules.columns.values().filter_map(|rule| match rule {
            Rule::Fills(target, _) => Some(target),
            _ => None,
        });
        let mut columns = by_name.chain(self.picks.0.iter().map(|pick| &pick.target));
        let gives = |target: &Target| {
            let first_key = target.key.as_ref().and_then(|key| key.split('.').next());
            target.part == wanted.part && (wanted.key.is_none() || first_key == wanted.key.as_deref())
        };
        let may_give = |target: &Target| target.key.is_none() && [wanted.part, Part::Trace].contains(&target.part);
        match (self.is_whole, self.layout.header.is_empty()) {
            _ if self.filled.iter().any(gives) => false,
            (true, _) => true,
            (false, false) => !columns.any(|target| gives(target) || may_give(target)),
            (false, true) => false,
        }
    }

    fn missing(&self, scorer: &str, field: &str) -> Error {
        let target = source_of(field).unwrap_or(Target::new(Part::Trace, None));
        let columns = self.column_paths();
        let likely = match target.part {
            Part::Trace => None,
            _ => self.unused_columns().find(|name| name.eq_ignore_ascii_case("answer")),
        };
        let likely =
            likely.or_else(|| nearest(target.key.as_deref().unwrap_or(target.part.name()), self.unused_columns()));
        let key = if target.part.is_object() && target.key.is_none() { ".KEY" } else { "" };
        let mut map = format!("{target}{key}={}", likely.unwrap_or("COLUMN"));
        if map.contains(|c: char| !c.is_alphanumeric() && !"._=-".contains(c)) {
            map = format!("'{}'", map.replace('\'', "'\\''"));
        }
        let predict =
            if matches!(target.part, Part::Outputs | Part::Trace) { ", or call your app with --predict" } else { "" };
        let columns = listed(columns);
        Error::new(format!(
            "`{scorer}` needs `{target}`, and no row has it. The columns are {columns}. \
             Name the right one with --map {map}{predict}"
        ))
        .in_file(&self.name)
    }

    /// Refuses a `--map` whose source is certainly not there. `found` says which sources the first records have.
    pub(super) fn check_picks(&self, found: &[bool]) -> Result<(), Error> {
        let has_header = !self.layout.header.is_empty();
        for (pick, _) in self.picks.0.iter().zip(found).filter(|(_, found)| !**found) {
            if pick.column.is_some() && pick.path.is_empty() {
                continue;
            }
            let (target, source) = (&pick.target, &pick.source);
            if self.is_whole || (has_header && pick.column.is_none()) {
                let (columns, guess) = (listed(self.column_names()), did_you_mean(source, self.column_names()));
                let cause = format!("--map {target}={source}: no row has `{source}`. The columns are {columns}{guess}");
                return Err(Error::new(cause));
            }
            self.note(format!("The first rows have no `{source}` for {target}"));
        }
        Ok(())
    }

    fn column_names(&self) -> impl Iterator<Item = &str> {
        self.rules.columns.keys().map(|name| base_name(name))
    }

    fn unused_columns(&self) -> impl Iterator<Item = &str> {
        self.rules.columns.iter().filter(|(_, rule)| **rule == Rule::Unused).map(|(name, _)| base_name(name))
    }

    /// The columns, with those that are objects spelled out key by key.
    fn column_paths(&self) -> Vec<String> {
        let keys_of = |part| self.filled.iter().filter(move |place| place.part == part && place.key.is_some());
        let paths = self.column_names().flat_map(|name| match Part::named(name) {
            Some(part) if keys_of(part).next().is_some() => keys_of(part).map(Target::to_string).collect(),
            _ => vec![name.to_owned()],
        });
        let paths: Vec<String> = paths.collect();
        // A file of traces has no columns but what they give.
        if paths.is_empty() { self.filled.iter().map(Target::to_string).collect() } else { paths }
    }
}

/// The places that a row fills.
pub fn places<'r>(row: &'r Row<'_>) -> impl Iterator<Item = Target> + 'r {
    let whole = [(Part::Outputs, &row.outputs), (Part::Trace, &row.trace)];
    let whole = whole.into_iter().filter(|(_, value)| value.is_some()).map(|(part, _)| Target::new(part, None));
    let keyed = [(Part::Inputs, &row.inputs), (Part::Expectations, &row.expectations), (Part::Tags, &row.tags)];
    let keyed =
        keyed.into_iter().flat_map(|(part, fields)| fields.0.iter().map(move |(key, _)| Target::new(part, Some(key))));
    keyed.chain(whole)
}

/// Nothing for a column that has its target's name.
pub fn mapping(column: &str, target: &Target) -> Option<String> {
    let (column, target) = (base_name(column), target.to_string());
    (column != target).then(|| format!("Reading {} as {}", listed([column]), excerpt(&target, 80)))
}

pub fn unused<'a>(columns: impl IntoIterator<Item = &'a str>) -> String {
    format!("Unused columns: {} (keep one with --map tags.NAME=COLUMN)", listed(columns))
}

pub fn displaced(column: &str) -> String {
    format!("Unused in some rows, where another column has its place: {}", listed([base_name(column)]))
}
