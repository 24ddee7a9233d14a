//! What the user is told about single columns.

use indexmap::IndexSet;
use scorebox_model::text::excerpt;
use scorebox_model::{Row, spelled};

use crate::columns::{Part, Target, base_name};
use crate::dialects::{Form, Reading};
use crate::error::listed;

/// The places that a row fills.
pub fn places<'r>(row: &'r Row<'_>) -> impl Iterator<Item = Target> + 'r {
    let whole = [(Part::Outputs, &row.outputs), (Part::Messages, &row.messages), (Part::Trace, &row.trace)];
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

/// `filled` are the places that the first rows fill, which show what a column of several forms turned out to be.
pub fn translations(column: &str, readings: &[Reading], filled: &IndexSet<Target>) -> Vec<String> {
    let notes = readings.iter().filter(|reading| reading.form != Form::AlsoInTrace).filter_map(|reading| {
        let other = match reading.form {
            Form::Dialogue => Some(Target::new(Part::Messages, None)),
            Form::Question | Form::AgentQuery => Some(Target::new(Part::Inputs, Some("messages"))),
            _ => None,
        };
        let target = match other {
            Some(other) if !filled.contains(&reading.target) && filled.contains(&other) => other,
            Some(_) if !filled.contains(&reading.target) => Target::new(Part::Inputs, None),
            _ => reading.target.clone(),
        };
        let separator = if reading.path.is_empty() { "" } else { "." };
        mapping(&format!("{}{separator}{}", base_name(column), reading.path), &target)
    });
    notes.collect()
}

pub fn unused<'a>(columns: impl IntoIterator<Item = &'a str>) -> String {
    format!(
        "Unused columns: {} (keep one with {map})",
        listed(columns),
        map = spelled!("--map tags.NAME=COLUMN", "map={{\"tags.NAME\": \"COLUMN\"}}")
    )
}

pub fn displaced(column: &str) -> String {
    format!("Unused in some rows, where another column has its place: {}", listed([base_name(column)]))
}
