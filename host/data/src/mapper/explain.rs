//! Tells the user how the columns were read, and which are missing.

use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use scorebox_model::spelled;
use scorebox_model::text::{did_you_mean, nearest};

use super::Mapper;
use super::notes::{mapping, translations, unused};
use super::picks::Pick;
use super::rules::Rule;
use crate::columns::{Part, Target, base_name, same_name};
use crate::dialects::promptfoo;
use crate::error::{Error, listed};

/// Columns that could as well mean something else, so they are only ever suggested.
const LIKELY_COLUMNS: [(&str, &[&str]); 4] = [
    ("outputs", &["answer", "completion", "prediction"]),
    ("expectations.expected_response", &["answer", "reference", "target", "ideal"]),
    ("documents", &["context", "contexts"]),
    ("inputs.KEY", &["input", "prompt"]),
];

/// A field that a step needs and no row has.
pub(super) struct MissingArgument<'a> {
    pub step: &'a str,
    pub target: &'a Target,
    pub has_condition: bool,
}

impl Mapper {
    /// Lines for the user about renamed and unused columns. The list grows if later rows have other columns.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = self.layout.notes.clone();
        notes.extend(self.picks.0.iter().filter_map(|pick| mapping(&pick.source, &pick.target)));
        for (name, rule) in &self.rules.columns {
            match rule {
                Rule::Fills(target, _) => notes.extend(mapping(name, target)),
                Rule::Translated(readings) => notes.extend(translations(name, readings, &self.filled)),
                Rule::Unused => notes.extend(self.rules.dialects.disagreement(name)),
                Rule::Spent => {}
            }
        }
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

    pub(super) fn missing_arguments(&self, missing: &[MissingArgument<'_>]) -> String {
        let mut message = String::new();
        let mut maps = Vec::new();
        let mut suggested = Vec::new();
        for &MissingArgument { step, target, has_condition } in missing {
            let or_trace = if matches!(target.part, Part::Documents | Part::ToolCalls) { " or a `trace`" } else { "" };
            let rows = if has_condition { "no row that its `when` admits" } else { "no row" };
            message += &format!("`{step}` needs `{target}`{or_trace}, and {rows} has it. ");
            let key = if target.part.is_object() && target.key.is_none() { ".KEY" } else { "" };
            let place = format!("{target}{key}");
            let column = self.likely_column(target, &place, &suggested);
            suggested.extend(column);
            maps.push(map_entry(&place, column.unwrap_or("COLUMN")));
        }
        let flags = maps.join(" ");
        let entries = maps.join(", ");
        let mut fix = spelled!("{flags}", "map={{{entries}}}");
        let is_from_app = |part| matches!(part, Part::Outputs | Part::Trace | Part::Documents | Part::ToolCalls);
        if missing.iter().any(|missing| is_from_app(missing.target.part)) {
            fix += &spelled!(", or call your app with --predict", ", or pass your app as `predict_fn`");
        }
        let ones = if missing.len() > 1 { "ones" } else { "one" };
        message += &format!("The columns are {}. Name the right {ones} with {fix}", listed(self.column_paths()));
        if missing.iter().any(|missing| missing.target.part == Part::Expectations) {
            for note in self.notes().iter().filter(|note| note.starts_with(promptfoo::NOTE_START)) {
                message += &format!(". {note}");
            }
        }
        message
    }

    fn likely_column(&self, target: &Target, place: &str, taken: &[&str]) -> Option<&str> {
        // DeepEval's `context` is ground truth, which some use for retrieval all the same.
        let context = Target::new(Part::Expectations, Some("context"));
        let free = || {
            let unused = self.unused_columns().filter(|name| !taken.contains(name));
            unused.chain(self.filled.contains(&context).then_some("context"))
        };
        let names = LIKELY_COLUMNS.iter().filter(|(known, _)| *known == place).flat_map(|(_, names)| *names);
        let usual = names.filter_map(|name| free().find(|column| same_name(column, name))).next();
        usual.or_else(|| nearest(target.key.as_deref().unwrap_or(target.part.name()), free()))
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
        let given = self.filled.iter().filter(|place| !matches!(place.part, Part::Documents | Part::ToolCalls));
        if paths.is_empty() { given.map(Target::to_string).collect() } else { paths }
    }
}

/// One `--map`, as the front end takes it.
fn map_entry(place: &str, column: &str) -> String {
    let mut word = format!("{place}={column}");
    if word.contains(|c: char| !c.is_alphanumeric() && !"._=-".contains(c)) {
        word = format!("'{}'", word.replace('\'', "'\\''"));
    }
    spelled!("--map {word}", "\"{place}\": {column:?}")
}
