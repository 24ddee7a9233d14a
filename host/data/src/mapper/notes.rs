//! What the user is told about single columns.

use scorebox_model::text::excerpt;
use scorebox_model::{Row, spelled};

use crate::columns::{Part, Target, base_name};
use crate::error::listed;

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
    format!(
        "Unused columns: {} (keep one with {map})",
        listed(columns),
        map = spelled!("--map tags.NAME=COLUMN", "map={{\"tags.NAME\": \"COLUMN\"}}")
    )
}

pub fn displaced(column: &str) -> String {
    format!("Unused in some rows, where another column has its place: {}", listed([base_name(column)]))
}
