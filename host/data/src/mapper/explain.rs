//! Tells the user how the columns were read, and which are missing.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use scorebox_model::spelled;
use scorebox_model::text::{did_you_mean, nearest};

use super::Mapper;
use super::notes::{mapping, unused};
use super::picks::Pick;
use super::rules::Rule;
use crate::columns::{Part, Target, base_name};
use crate::error::{Error, listed};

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

    /// Why a tag or another key cannot be used for `purpose`.
    pub(super) fn missing_key(&self, wanted: &Target, purpose: &str) -> String {
        let key = wanted.key.as_deref().unwrap_or_default();
        let siblings = self.filled.iter().filter(|target| target.part == wanted.part);
        let hint = did_you_mean(key, siblings.flat_map(|target| target.key.as_deref()));
        let place = if wanted.part == Part::Tags { format!("the tag `{key}`") } else { format!("`{wanted}`") };
        format!(
            "no row has {place} {purpose} (a column becomes one with {map}){hint}",
            map = spelled!("--map {wanted}=COLUMN", "map={{\"{wanted}\": \"COLUMN\"}}")
        )
    }

    pub(super) fn missing_argument(&self, step: &str, target: &Target, has_condition: bool) -> String {
        let columns = self.column_paths();
        let likely = match target.part {
            Part::Trace => None,
            _ => self.unused_columns().find(|name| name.eq_ignore_ascii_case("answer")),
        };
        let likely =
            likely.or_else(|| nearest(target.key.as_deref().unwrap_or(target.part.name()), self.unused_columns()));
        let key = if target.part.is_object() && target.key.is_none() { ".KEY" } else { "" };
        let column = likely.unwrap_or("COLUMN");
        let mut word = format!("{target}{key}={column}");
        if word.contains(|c: char| !c.is_alphanumeric() && !"._=-".contains(c)) {
            word = format!("'{}'", word.replace('\'', "'\\''"));
        }
        let mut fix = spelled!("--map {word}", "map={{\"{target}{key}\": {column:?}}}");
        if matches!(target.part, Part::Outputs | Part::Trace) {
            fix += &spelled!(", or call your app with --predict", ", or pass your app as `predict_fn`");
        }
        let columns = listed(columns);
        let rows = if has_condition { "no row that its `when` admits" } else { "no row" };
        format!(
            "`{step}` needs `{target}`, and {rows} has it. The columns are {columns}. \
             Name the right one with {fix}"
        )
    }

    /// Refuses a `--map` whose source is certainly not there, going by the first records.
    pub(super) fn check_picks(&self) -> Result<(), Error> {
        let has_header = !self.layout.header.is_empty();
        for pick in self.unfound_picks() {
            if self.is_whole || (has_header && pick.column.is_none()) {
                return Err(self.unknown_source(pick));
            }
            self.note(format!("The first rows have no `{}` for {}", pick.source, pick.target));
        }
        Ok(())
    }

    /// The `--map`s whose source is neither a column nor in any record so far.
    pub(super) fn unfound_picks(&self) -> impl Iterator<Item = &Pick> {
        let unfound = self.picks.0.iter().zip(&self.found_picks).filter(|(_, found)| !found.load(Relaxed));
        unfound.map(|(pick, _)| pick).filter(|pick| pick.column.is_none() || !pick.path.is_empty())
    }

    pub(super) fn unknown_source(&self, pick: &Pick) -> Error {
        let Pick { target, source, .. } = pick;
        let columns = listed(self.column_names());
        let guess = did_you_mean(source, self.column_names());
        Error::new(format!(
            "{map}: no row has `{source}`. The columns are {columns}{guess}",
            map = spelled!("--map {target}={source}", "map={{\"{target}\": {source:?}}}")
        ))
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
