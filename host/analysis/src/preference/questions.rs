//! The rows that a judge of pairs is given: each pair of answers, once in each order.

use std::io::Write;

use scorebox_data::{Role, answer_text, read_messages};
use scorebox_model::{Fields, Json, Row};
use scorebox_store::{Run, Slot};
use sha2::{Digest, Sha256};

use crate::Error;
use crate::compare::Pairing;
use crate::error::require_results;

/// Which pairs a judge is asked about, and what became of the others.
#[derive(Debug, Default)]
pub struct Questions {
    /// The candidate's row of each pair. Its questions are two rows in a row, with the base first in the first.
    pub(super) asked: Vec<u32>,
    pub(super) identical: u64,
    pub(super) unanswered: u64,
}

impl Questions {
    /// Whether there is nothing to ask.
    pub fn is_empty(&self) -> bool {
        self.asked.is_empty()
    }
}

/// Writes them as JSON Lines, for all paired rows or for a `sample` of so many. Of repeats, the first is taken.
pub fn write_questions(
    base: &Run,
    candidate: &Run,
    sample: Option<u64>,
    out: &mut dyn Write,
) -> Result<Questions, Error> {
    require_results(base)?;
    require_results(candidate)?;
    let pairing = Pairing::new(&base.row_keys()?, &candidate.row_keys()?);
    let mut pairs: Vec<(u32, u32)> =
        (0..).zip(&pairing.partners).filter_map(|(row, partner)| Some((row, (*partner)?))).collect();
    if pairs.is_empty() {
        return Err(Error::Mismatch("the runs have no row in common, so there is nothing to judge".to_owned()));
    }
    if let Some(size) = sample {
        pairs.sort_by_cached_key(|(row, _)| Sha256::digest(row.to_le_bytes()));
        pairs.truncate(usize::try_from(size).unwrap_or(usize::MAX));
        pairs.sort_unstable();
    }

    let (base_index, candidate_index) = (base.index()?, candidate.index()?);
    let (mut base_reader, mut candidate_reader) = (base_index.reader()?, candidate_index.reader()?);
    let mut questions = Questions::default();
    let mut lines = Vec::new();
    for (row, partner) in pairs {
        let before = base_reader.evaluation(Slot { row: partner, repeat: 0 })?.row;
        let after = candidate_reader.evaluation(Slot { row, repeat: 0 })?.row;
        match response(base, &before).zip(response(candidate, &after)) {
            None => questions.unanswered += 1,
            Some((old, new)) if old == new => questions.identical += 1,
            Some((old, new)) => {
                lines.clear();
                question(&after, row, "base", [&old, &new]).write_line(&mut lines);
                question(&after, row, "candidate", [&new, &old]).write_line(&mut lines);
                out.write_all(&lines)?;
                questions.asked.push(row);
            }
        }
    }
    Ok(questions)
}

/// What the app said: a whole conversation, its answer's text, or else its outputs.
fn response(run: &Run, row: &Row<'_>) -> Option<Json<'static>> {
    if row.outputs.is_none() && run.manifest().predict.is_some() {
        return None;
    }
    let is_played = row.outputs.is_none() || run.manifest().predict.is_some();
    if let Some(messages) = row.messages.as_ref().filter(|_| is_played) {
        return Some(without_instructions(messages));
    }
    let outputs = row.outputs.as_ref()?;
    let text = answer_text(outputs, run.manifest().answer.as_deref());
    Some(text.map_or_else(|| outputs.clone().into_owned(), |text| Json::of(&text)))
}

/// The judge must not be able to tell the apps apart by anything but their answers.
fn without_instructions(messages: &Json<'_>) -> Json<'static> {
    let messages = read_messages(messages.get()).unwrap_or_default();
    Json::of(&Vec::from_iter(messages.iter().filter(|message| message.role != Role::System)))
}

fn question<'a>(row: &Row<'a>, place: u32, first: &str, [one, other]: [&Json<'_>; 2]) -> Row<'a> {
    let mut inputs = row.inputs.clone();
    if let (true, Some(messages)) = (inputs.is_empty(), &row.messages) {
        let messages = read_messages(messages.get()).unwrap_or_default();
        inputs.set("messages", Json::of(&Vec::from_iter(messages.iter().filter(|message| message.role == Role::User))));
    }
    let mut tags = Fields::default();
    tags.set("row", Json::of(&place));
    tags.set("first", Json::of(first));
    let outputs = Fields(vec![("first".into(), one.borrowed()), ("second".into(), other.borrowed())]);
    Row {
        id: Some(Json::of(&format!("{place}-{first}-first"))),
        inputs,
        outputs: Some(Json::of(&outputs)),
        expectations: row.expectations.clone(),
        tags,
        ..Row::default()
    }
}
