//! Takes from a row's trace what the row itself lacks.

use std::collections::HashSet;

use indexmap::IndexMap;
use scorebox_model::{Fields, Json, Row, Trace};

use super::Picks;
use crate::Error;
use crate::columns::{Part, Target};
use crate::raw::{self, Object};
use crate::trace::{exchange, trace_of};

/// Gives a row that did not come through a [`Mapper`](super::Mapper) what it lacks and its trace has.
///
/// # Errors
///
/// If the row has nothing but a trace, and that cannot be read.
pub fn complete_from_trace(row: &mut Row<'_>) -> Result<(), Error> {
    complete(row, &Picks(Vec::new()))?;
    super::fill::tidy(row)
}

pub fn complete(row: &mut Row<'_>, picks: &Picks) -> Result<(), Error> {
    let is_open = |part, key: Option<&str>| !picks.fills(&Target::new(part, key));
    let has_expectations = |trace: &Json<'_>| memchr::memmem::find(trace.get().as_bytes(), b"expectation").is_some();
    if !row.inputs.is_empty() && row.outputs.is_some() && !row.trace.as_ref().is_some_and(has_expectations) {
        return Ok(());
    }
    // A row with content of its own can still be scored, and only those who read its trace fail.
    if let Err(cause) = trace_of(row)
        && row.inputs.is_empty()
        && row.outputs.is_none()
    {
        return Err(Error::new(cause));
    }
    let Some(Ok(trace)) = row.normalised_trace.get() else { return Ok(()) };

    let (inputs, outputs) = exchange(trace);
    if row.outputs.is_none() && is_open(Part::Outputs, None) {
        row.outputs = outputs.cloned();
    }
    let expected = expectations(trace).into_iter().filter(|(name, _)| is_open(Part::Expectations, Some(name)));
    add_missing(&mut row.expectations, expected);
    // A row with inputs of its own is identified by them, which a new trace id in every run would defeat.
    if row.inputs.is_empty() {
        row.inputs = inputs.map(named).unwrap_or_default();
        if row.id.is_none() && !trace.id.is_empty() {
            row.id = Some(Json::of(&trace.id));
        }
        let tags = trace.tags.iter().filter(|(name, _)| !name.starts_with("mlflow."));
        add_missing(&mut row.tags, tags.map(|(name, value)| (name.clone(), Json::of(value))));
    }
    Ok(())
}

fn add_missing(fields: &mut Fields<'_>, more: impl Iterator<Item = (String, Json<'static>)>) {
    let own: HashSet<String> = fields.iter().map(|(name, _)| name.to_owned()).collect();
    fields.0.extend(more.filter(|(name, _)| !own.contains(name)).map(|(name, value)| (name.into(), value)));
}

/// A span's inputs as a row's, which need names.
fn named(inputs: &Json<'static>) -> Fields<'static> {
    inputs.to().map(Fields::into_owned).unwrap_or_else(|_| {
        let name = if raw::at(inputs.get(), "0.role").is_some() { "messages" } else { "input" };
        Fields(vec![(name.into(), inputs.clone())])
    })
}

/// The expectations that have not been overridden. Of two with one name, the later counts.
fn expectations(trace: &Trace) -> IndexMap<String, Json<'static>> {
    let read = |assessment: &Json<'_>| {
        let assessment = Object::parse(assessment.get()).filter(|found| found.get("valid") != Some("false"))?;
        let expectation = assessment.get("expectation")?;
        let value = match raw::at(expectation, "serialized_value.value") {
            Some(serialised) => Json::parse(&raw::string(serialised)?).ok()?.into_owned(),
            None => Json::parse(raw::at(expectation, "value")?).ok()?.into_owned(),
        };
        Some((raw::first_string(&assessment, &["assessment_name", "name"])?.into_owned(), value))
    };
    trace.assessments.iter().filter_map(read).collect()
}
