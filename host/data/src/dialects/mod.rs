//! The names that other tools give their columns.
//!
//! Such a name means nothing by itself: `context` is retrieved text to Azure and ground truth to DeepEval. So a tool's
//! table applies only to a file that has one of the tool's marks.

pub mod promptfoo;
mod reading;
mod tables;

pub use self::reading::{Form, Reading};
use self::tables::{DIALECTS, Dialect};
use crate::columns::{Target, base_name, same_name};

/// The tools whose marks a file has.
pub struct Dialects(Vec<&'static Dialect>);

impl Dialects {
    pub fn of(columns: &[&str]) -> Self {
        let has = |mark: &&str| columns.iter().any(|column| is_named(column, mark));
        let is_marked = |dialect: &&Dialect| dialect.marks.iter().any(|marks| marks.iter().all(has));
        Self(DIALECTS.iter().filter(is_marked).collect())
    }

    /// What a column gives, if the tools have a word on it. Where they disagree, it gives nothing.
    pub fn readings(&self, column: &str) -> Option<Vec<Reading>> {
        if self.disagreement(column).is_some() {
            return Some(Vec::new());
        }
        let listed = self.meanings(column).next().map(|(_, readings)| readings);
        let variable = || self.0.iter().any(|dialect| dialect.has_variables).then(|| promptfoo::variable(column))?;
        let mut readings = listed.or_else(variable)?;
        readings.retain(|reading| reading.form != Form::Unused);
        Some(readings)
    }

    /// A sentence on a column that two of the tools read differently.
    pub fn disagreement(&self, column: &str) -> Option<String> {
        let mut meanings = self.meanings(column).map(|(tool, mut readings)| (tool, readings.remove(0).target));
        let (tool, target) = meanings.next()?;
        let (other_tool, other) = meanings.find(|(_, other)| *other != target)?;
        Some(format!("`{}` is {target} to {tool} but {other} to {other_tool}, so it is unused", base_name(column)))
    }

    fn meanings(&self, column: &str) -> impl Iterator<Item = (&'static str, Vec<Reading>)> {
        let mut first_rank = 0;
        self.0.iter().filter_map(move |dialect| {
            let entries = (first_rank..).zip(dialect.columns);
            first_rank += dialect.columns.len();
            let readings = entries.filter_map(|(rank, &(source, place, form))| {
                let (name, path) = source.split_once(' ').unwrap_or((source, ""));
                is_named(column, name).then(|| Reading { path, target: Target::of_place(place), form, rank })
            });
            Some((dialect.name, Vec::from_iter(readings))).filter(|(_, readings)| !readings.is_empty())
        })
    }

    /// Whether a column of this name is read, by any rule.
    pub fn knows(&self, column: &str) -> bool {
        self.readings(column).map_or_else(|| Target::of_column(column).is_some(), |readings| !readings.is_empty())
    }
}

/// Whether some tool has a column of this name.
pub fn is_listed(column: &str) -> bool {
    let mut sources = DIALECTS.iter().flat_map(|dialect| dialect.columns).map(|(source, ..)| *source);
    sources.any(|source| is_named(column, source))
}

/// Whether a column of this name may hold a conversation.
pub fn may_be_conversation(column: &str) -> bool {
    let mut entries = DIALECTS.iter().flat_map(|dialect| dialect.columns);
    is_named(column, "messages")
        || entries.any(|&(name, place, form)| place == "messages" && form == Form::Plain && is_named(column, name))
}

/// A name that ends in `*` may go on with a number.
fn is_named(column: &str, name: &str) -> bool {
    let column = base_name(column).trim();
    match name.strip_suffix('*') {
        Some(start) => same_name(column.trim_end_matches(|last: char| last.is_ascii_digit()), start),
        None => same_name(column, name),
    }
}
