//! A run's results row by row.

pub(crate) mod detail;
mod failures;
mod line;
mod marks;
mod one;
pub(crate) mod shown;
mod spans;
mod table;

use std::collections::HashSet;
use std::io::Write;

use failures::errors_fail;
pub use line::ResultWriter;
use line::{FailingErrors, Traces};
use marks::{Mark, marks};
use rayon::prelude::*;
use scorebox_model::Failure;
use scorebox_model::text::{counted, grouped};
use scorebox_store::{Evaluation, Index, Manifest, Reader, Run, Slot};

use crate::Error;
use crate::error::require_results;
use crate::markdown::{Document, brief, brief_fields, brief_outputs, brief_value, row_title};
use crate::summary::{error_slots, failed_slots};

/// How many slots a thread renders at a time.
const BLOCK_SLOTS: usize = 500;

/// Which rows to take. With neither `failed` nor `errors`, that is all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter {
    /// Those that failed a check.
    pub failed: bool,
    /// Those that have an error.
    pub errors: bool,
    /// Only the repeats of this row.
    pub row: Option<u32>,
    /// No more than this many.
    pub limit: Option<usize>,
}

/// Some rows of a run with their results, in dataset order. Each repeat counts as a row.
pub struct Rows<'a> {
    run: &'a Run,
    manifest: &'a Manifest,
    index: Index,
    filter: Filter,
    slots: Vec<Slot>,
    /// How many there would be without the limit.
    matching: usize,
    errors_left_out: usize,
    failing_errors: FailingErrors,
    trace_id: Option<Box<TraceId>>,
}

type TraceId = dyn Fn(Slot, &Evaluation<'_>) -> Option<String> + Sync;

impl<'a> Rows<'a> {
    /// Finds the rows of `run` that `filter` takes.
    pub fn select(run: &'a Run, filter: Filter) -> Result<Self, Error> {
        require_results(run)?;
        let manifest = run.manifest();
        let is_filtered = filter.failed || filter.errors;
        let needs_scores = is_filtered || manifest.scorers.iter().any(errors_fail);
        let (index, scores) = rayon::join(|| run.index(), || needs_scores.then(|| run.scores()));
        let index = index?;
        let scores = scores.transpose()?;
        let failing_errors = scores.as_ref().map(|scores| FailingErrors::of(manifest, scores)).unwrap_or_default();
        let mut errors_left_out = 0;
        let mut slots: Vec<Slot> = match scores {
            Some(scores) if is_filtered => {
                let failed = filter.failed.then(|| failed_slots(&scores)).into_iter().flatten();
                let errors = filter.errors.then(|| error_slots(&scores)).into_iter().flatten();
                let mut is_taken = vec![false; scores.rows * scores.repeat as usize];
                failed.chain(errors).for_each(|slot| is_taken[slot] = true);
                errors_left_out =
                    HashSet::<usize>::from_iter(error_slots(&scores).filter(|slot| !is_taken[*slot])).len();
                index.slots().zip(is_taken).filter_map(|(slot, is_taken)| is_taken.then_some(slot)).collect()
            }
            _ => index.slots().collect(),
        };
        if let Some(row) = filter.row {
            if row as usize >= index.rows() {
                let rows = counted(index.rows() as u64, "row");
                return Err(Error::Mismatch(format!(
                    "run {} has {rows}, counted from 0, and no row {row}",
                    manifest.id
                )));
            }
            slots.retain(|slot| slot.row == row);
        }
        let matching = slots.len();
        slots.truncate(filter.limit.unwrap_or(matching));
        Ok(Self { run, manifest, index, filter, slots, matching, errors_left_out, failing_errors, trace_id: None })
    }

    /// Gives each line of JSON the `trace_id` that its row has on a server.
    pub fn with_trace_ids(self, trace_id: impl Fn(Slot, &Evaluation<'_>) -> Option<String> + Sync + 'static) -> Self {
        Self { trace_id: Some(Box::new(trace_id)), ..self }
    }

    /// Writes a line of JSON for each row, as `docs/concepts/results.md` describes it; with `traces`, its trace too.
    pub fn write_jsonl(&self, traces: bool, out: &mut dyn Write) -> Result<(), Error> {
        self.each_block(traces, |lines| Ok(out.write_all(lines)?))?;
        Ok(out.flush()?)
    }

    fn each_block(&self, traces: bool, mut visit: impl FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error> {
        let render = |reader: &mut Reader<'_>, slots: &[Slot]| {
            let mut lines = Vec::new();
            for &slot in slots {
                let evaluation = reader.evaluation(slot)?;
                let id = self.trace_id.as_ref().and_then(|trace_id| trace_id(slot, &evaluation));
                line::write(
                    self.manifest,
                    &self.failing_errors,
                    slot,
                    &evaluation,
                    Traces { id, are_written: traces },
                    &mut lines,
                );
            }
            Ok(lines)
        };
        in_blocks(&self.index, &self.slots, &render).try_for_each(|lines| visit(&lines?))
    }

    /// How many rows have an error but were not taken, as only those that failed were asked for.
    pub fn errors_left_out(&self) -> usize {
        self.errors_left_out
    }

    /// The rows in brief, as Markdown that reads well in a terminal too.
    pub fn to_markdown(&self) -> Result<String, Error> {
        let mut document = Document::default();
        document.heading(&self.title());
        let mut reader = self.index.reader()?;
        for &slot in &self.slots {
            document.verbatim(&self.describe(slot, &reader.evaluation(slot)?));
        }
        Ok(document.finish())
    }

    /// The same in full, with their documents, tool calls and spans.
    pub fn in_full(&self) -> Result<String, Error> {
        let mut document = Document::default();
        if self.filter.row.is_none() {
            document.heading(&self.title());
        }
        let mut reader = self.index.reader()?;
        for &slot in &self.slots {
            one::write(&mut document, self.manifest, slot, &reader.evaluation(slot)?);
        }
        Ok(document.finish())
    }

    fn title(&self) -> String {
        let title = match (self.filter.failed, self.filter.errors) {
            (true, true) => "Failed, or with errors",
            (true, false) => "Failed",
            (false, true) => "With errors",
            (false, false) => "Results",
        };
        let part = if self.slots.len() < self.matching {
            format!("the first {} of ", grouped(self.slots.len() as u64))
        } else {
            String::new()
        };
        format!("{title}: {part}{}", counted(self.matching as u64, "row"))
    }

    fn describe(&self, slot: Slot, evaluation: &Evaluation<'_>) -> String {
        let row = scorebox_data::with_exchange(&evaluation.row);
        let place = if self.manifest.repeat > 1 {
            format!("{}, repeat {}", slot.row, slot.repeat)
        } else {
            slot.row.to_string()
        };
        let mut lines = vec![row_title(place, row.id.as_ref(), &row.inputs)];
        lines.extend(row.outputs.as_ref().map(|outputs| format!("output:   {}", brief_outputs(outputs))));
        let expected = row.expectations.get("expected_response").map(|expected| brief(&expected.to_text()));
        let expected = expected.or_else(|| (!row.expectations.is_empty()).then(|| brief_fields(&row.expectations)));
        lines.extend(expected.map(|expected| format!("expected: {expected}")));

        let is_filtered = self.filter.failed || self.filter.errors;
        lines.extend(marks(self.manifest, evaluation).filter_map(|Mark { name, value, passed, rationale }| {
            let why = rationale.map(|rationale| format!(": {}", brief(rationale))).unwrap_or_default();
            let value = value.map(|outcome| outcome.to_json().unwrap_or(scorebox_model::Json::of(&())));
            Some(match (value, passed) {
                (Err(Failure { code, message, .. }), Some(false)) => {
                    format!("error:    {name} {code}, counted as failed: {}", brief(message))
                }
                (Err(Failure { code, message, .. }), _) => format!("error:    {name} {code}: {}", brief(message)),
                (Ok(value), Some(false)) => format!("failed:   {name} = {}{why}", brief_value(&value)),
                (Ok(_), _) if is_filtered => return None,
                (Ok(value), _) => format!("scored:   {name} = {}{why}", brief_value(&value)),
            })
        }));
        lines.join("\n")
    }
}

/// What `render` makes of each block of `slots`, in order. All cores work on it, a few blocks ahead.
pub(crate) fn in_blocks<T: Send>(
    index: &Index,
    slots: &[Slot],
    render: &(impl Fn(&mut Reader<'_>, &[Slot]) -> Result<T, Error> + Sync),
) -> impl Iterator<Item = Result<T, Error>> {
    slots.chunks(BLOCK_SLOTS * 4 * rayon::current_num_threads()).flat_map(move |ahead| {
        ahead.par_chunks(BLOCK_SLOTS).map(|block| render(&mut index.reader()?, block)).collect::<Vec<_>>()
    })
}
