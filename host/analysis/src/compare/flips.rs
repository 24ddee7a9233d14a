//! The rows behind a change.

use scorebox_model::{Failure, Fields, Json, Outcome};
use scorebox_store::{CallResult, Column, Reader, Run, Slot};
use serde::Serialize;

use super::{Pairing, Pairs, references};
use crate::Error;

/// A row on which one feedback changed.
#[derive(Clone, Debug, Serialize)]
pub struct Flip {
    /// The feedback's name.
    pub feedback: String,
    /// Whether it got better.
    pub improved: bool,
    /// The row's id.
    pub id: Option<Json<'static>>,
    /// The row's inputs.
    pub inputs: Fields<'static>,
    /// Whether the runs hold the row to different expectations.
    pub reference_changed: bool,
    /// The row in the base.
    pub base: Answer,
    /// The row in the candidate.
    pub candidate: Answer,
}

/// What one run answered on a row, and what one feedback made of it.
#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    /// The row's place in that run.
    pub row: u32,
    /// The app's outputs.
    pub outputs: Option<Json<'static>>,
    /// The row's expectations in that run, of those that the scorer reads.
    pub expectations: Fields<'static>,
    /// The feedback's value, or the list of them.
    pub value: Json<'static>,
    /// The feedback's reasons.
    pub rationale: Option<String>,
}

/// A flip that has not been read yet: the column and the slot in each run.
pub struct Place<'a> {
    improved: bool,
    sides: [(&'a Column, u32); 2],
}

/// Up to `most` rows that got worse and as many that got better, the largest changes first.
pub fn largest<'a>(pairs: &Pairs, columns: [&'a Column; 2], pairing: &Pairing, most: usize) -> Vec<Place<'a>> {
    let mut places = Vec::new();
    for improved in [false, true].into_iter().filter(|_| most > 0) {
        let mut rows: Vec<(u32, f64)> = pairs.changed_rows().filter(|(_, gain)| (*gain > 0.0) == improved).collect();
        rows.sort_by(|left, right| right.1.abs().total_cmp(&left.1.abs()));
        places.extend(rows.into_iter().take(most).filter_map(|(row, _)| {
            Some(Place { improved, sides: [(columns[0], pairing.partners[row as usize]?), (columns[1], row)] })
        }));
    }
    places
}

/// The first `most` of `places` that got worse, and as many that got better.
pub fn first_each_way(places: Vec<Place<'_>>, most: usize) -> impl Iterator<Item = Place<'_>> {
    let (better, worse): (Vec<_>, Vec<_>) = places.into_iter().partition(|place| place.improved);
    worse.into_iter().take(most).chain(better.into_iter().take(most))
}

pub fn read(base: &Run, candidate: &Run, places: &[Place<'_>]) -> Result<Vec<Flip>, Error> {
    if places.is_empty() {
        return Ok(Vec::new());
    }
    let (before, after) = rayon::join(|| base.index(), || candidate.index());
    let (before, after) = (before?, after?);
    let (mut before, mut after) = (before.reader()?, after.reader()?);
    let flip = |&Place { improved, sides: [old, new] }: &Place<'_>| {
        let (base, candidate) = (Answer::read(base, &mut before, old)?, Answer::read(candidate, &mut after, new)?);
        let row = after.row(candidate.row as usize)?.into_owned();
        let reference_changed = base.expectations.content_hash() != candidate.expectations.content_hash();
        let feedback = new.0.name.clone();
        Ok(Flip { feedback, improved, id: row.id, inputs: row.inputs, reference_changed, base, candidate })
    };
    places.iter().map(flip).collect()
}

impl Answer {
    /// The values are those of all repeats, and the outputs those of the first.
    pub(crate) fn read(run: &Run, reader: &mut Reader<'_>, (column, row): (&Column, u32)) -> Result<Self, Error> {
        let step = &run.manifest().scorers[column.scorer];
        let calls = (0..run.manifest().repeat).map(|repeat| reader.call(Slot { row, repeat }, column.scorer));
        let calls = calls.collect::<Result<Vec<_>, _>>()?;
        let worst = column.worst.as_ref().and_then(|worst| worst.value.to_json());
        let mut values = Vec::new();
        let mut rationales = Vec::new();
        for call in calls.iter().flatten() {
            if let (CallResult::Failed(failure), Some(_)) = (&call.result, &worst)
                && !column.is_rare
            {
                values.push(worst.clone());
                rationales.push(error_text(failure));
            }
            for feedback in call.feedback().iter().filter(|feedback| step.feedback_name(&feedback.name) == column.name)
            {
                values.push(feedback.outcome.to_json().or(worst.clone()));
                match &feedback.outcome {
                    Outcome::Failed(failure) => rationales.push(error_text(failure)),
                    _ => rationales.extend(feedback.rationale.clone()),
                }
            }
        }
        let scored = reader.evaluation(Slot { row, repeat: 0 })?.row;
        Ok(Self {
            row,
            outputs: scored.outputs.map(Json::into_owned),
            expectations: references::read_by(std::slice::from_ref(step), scored.expectations).into_owned(),
            value: if let [only] = &values[..] { Json::of(only) } else { Json::of(&values) },
            rationale: (!rationales.is_empty()).then(|| rationales.join("\n")),
        })
    }
}

fn error_text(failure: &Failure) -> String {
    format!("error {failure}")
}
