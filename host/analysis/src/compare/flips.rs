//! The rows behind a change.

use scorebox_model::Json;
use scorebox_store::{Column, Reader, Run, Slot};
use serde::Serialize;

use super::{Pairing, Pairs};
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
    pub inputs: scorebox_model::Fields<'static>,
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
        Ok(Flip { feedback: new.0.name.clone(), improved, id: row.id, inputs: row.inputs, base, candidate })
    };
    places.iter().map(flip).collect()
}

impl Answer {
    /// The values are those of all repeats, and the outputs those of the first.
    pub(crate) fn read(run: &Run, reader: &mut Reader<'_>, (column, row): (&Column, u32)) -> Result<Self, Error> {
        let step = &run.manifest().scorers[column.scorer];
        let calls = (0..run.manifest().repeat).map(|repeat| reader.call(Slot { row, repeat }, column.scorer));
        let calls = calls.collect::<Result<Vec<_>, _>>()?;
        let all = calls.iter().flatten().flat_map(|call| call.feedback());
        let feedback = all.filter(|feedback| step.feedback_name(&feedback.name) == column.name);
        let values: Vec<Option<Json<'_>>> = feedback.clone().map(|feedback| feedback.outcome.to_json()).collect();
        let rationales: Vec<&str> = feedback.filter_map(|feedback| feedback.rationale.as_deref()).collect();
        Ok(Self {
            row,
            outputs: reader.evaluation(Slot { row, repeat: 0 })?.row.outputs.map(Json::into_owned),
            value: if let [only] = &values[..] { Json::of(only) } else { Json::of(&values) },
            rationale: (!rationales.is_empty()).then(|| rationales.join("\n")),
        })
    }
}
