//! Bringing up to a hundred rows on the server into line with the run folder.
//!
//! A trace's info goes first, with its assessments inline: that is one request a row, and several times cheaper for
//! the server than spans first. Spans and links follow in bulk, so a trace that has its spans is complete.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use scorebox_store::Slot;
use serde_json::{Value, json};

use super::outgoing::{Outgoing, PREDICTION};
use super::reassess::reassess;
use super::run::Target;
use crate::client::ApiRequest;
use crate::error::Result;
use crate::traces::{BATCH, SPANS_LOCATION, TraceInfo};

/// Enough to hide the round trip to a remote server. More only queue for the database's write lock.
const CONNECTIONS: usize = 4;
const BATCH_BYTES: usize = 4 << 20;
/// Half the server's default limit.
const SPANS_PER_REQUEST: usize = 5000;

#[derive(Default)]
pub(super) struct Batch {
    rows: Vec<BatchRow>,
    bytes: usize,
}

/// What has come of the batches so far.
#[derive(Default)]
pub(super) struct Sent {
    /// The rows whose content the server refused, which do not hold up the others.
    pub refused: BTreeMap<Slot, String>,
    pub assessed_in_place: BTreeSet<u32>,
    /// Those that any prediction used.
    pub prompts: Vec<Value>,
}

struct BatchRow {
    row: Outgoing,
    /// Whether it goes up even if it is not there yet.
    is_chosen: bool,
    /// Whether an earlier upload may have made a trace for it.
    may_exist: bool,
}

/// A row whose trace and assessments are on the server.
struct Placed<'a> {
    row: &'a Outgoing,
    trace_id: &'a str,
    lacks_spans: bool,
}

impl Batch {
    pub fn push(&mut self, row: Outgoing, is_chosen: bool, may_exist: bool) {
        self.bytes += row.size;
        self.rows.push(BatchRow { row, is_chosen, may_exist });
    }

    pub fn is_full(&self) -> bool {
        self.rows.len() >= BATCH || self.bytes >= BATCH_BYTES
    }

    pub fn send(&self, target: &Target, sent: &mut Sent) -> Result<()> {
        let own = self.rows.iter().filter(|entry| entry.may_exist).map(|entry| entry.row.info.trace_id.as_str());
        let given = self.rows.iter().filter_map(|entry| entry.row.given_id.as_deref());
        let mut existing = target.client.trace_infos(&Vec::from_iter(own.chain(given).collect::<BTreeSet<_>>()))?;
        existing.retain(|_, info| info.is_in(&target.run.experiment_id));

        let (mut placed, mut refused) = (Vec::new(), Vec::new());
        for (entry, outcome) in in_parallel(&self.rows, |entry| entry.place(target, &existing))? {
            match outcome {
                Ok(row) => placed.extend(row),
                Err(cause) => refused.push((entry.row.slot, cause)),
            }
        }

        let spanless: Vec<_> = placed.iter().filter(|placed| placed.lacks_spans).map(|placed| placed.row).collect();
        if target.client.settings().is_databricks {
            let store = |row: &&Outgoing| target.client.upload_to_storage(&row.info.trace_id, row.span_file());
            let outcomes = in_parallel(&spanless, store)?.into_iter();
            refused.extend(outcomes.filter_map(|(row, outcome)| Some((row.slot, outcome.err()?))));
        } else if tolerated(send_spans(target, &spanless))?.is_err() {
            for row in spanless {
                refused.extend(tolerated(send_spans(target, &[row]))?.err().map(|cause| (row.slot, cause)));
            }
        }
        let ids: BTreeSet<_> = placed.iter().map(|placed| placed.trace_id).collect();
        if !ids.is_empty() {
            target.post("2.0/traces/link-to-run", json!({ "trace_ids": ids }))?;
        }
        sent.refused.extend(refused);
        for Placed { row, trace_id, .. } in placed {
            sent.assessed_in_place.extend((trace_id != row.info.trace_id).then_some(row.slot.row));
            sent.prompts
                .extend(Vec::from_iter(row.prompts.iter().filter(|used| !sent.prompts.contains(used)).cloned()));
        }
        Ok(())
    }
}

impl BatchRow {
    fn place<'a>(&'a self, target: &Target, existing: &'a HashMap<String, TraceInfo>) -> Result<Option<Placed<'a>>> {
        let row = &self.row;
        let own = existing.get(&row.info.trace_id);
        let given = row.given_id.as_ref().and_then(|id| existing.get(id));
        let lacks_spans = match (own, given) {
            (Some(own), _) if own.trace_metadata.get(PREDICTION) == row.info.trace_metadata.get(PREDICTION) => {
                reassess(target, row, own)?;
                !own.tags.contains_key(SPANS_LOCATION)
            }
            (Some(outdated), _) => {
                // Spans cannot be taken out of a trace.
                target.reopen()?;
                let delete = json!({ "experiment_id": target.run.experiment_id, "request_ids": [outdated.trace_id] });
                target.client.send(&ApiRequest::post("2.0/traces/delete-traces", &delete))?;
                create_trace(target, row)?;
                true
            }
            (None, Some(given)) if self.is_chosen || given.assessments.iter().any(|other| row.owns(other)) => {
                reassess(target, row, given)?;
                return Ok(Some(Placed { row, trace_id: &given.trace_id, lacks_spans: false }));
            }
            (None, None) if self.is_chosen => {
                create_trace(target, row)?;
                true
            }
            (None, _) => return Ok(None),
        };
        if lacks_spans && !row.prompts.is_empty() && !target.client.settings().is_databricks {
            let link = json!({ "trace_id": row.info.trace_id, "prompt_versions": row.prompts });
            target.client.send(&ApiRequest::post("2.0/traces/link-prompts", &link))?;
        }
        Ok(Some(Placed { row, trace_id: &row.info.trace_id, lacks_spans }))
    }
}

impl Outgoing {
    fn span_file(&self) -> Vec<u8> {
        json!({ "spans": self.spans }).to_string().into()
    }
}

fn create_trace(target: &Target, row: &Outgoing) -> Result<()> {
    target.reopen()?;
    target.client.send(&ApiRequest::post("3.0/traces", &json!({ "trace": { "trace_info": row.info } })))
}

fn send_spans(target: &Target, rows: &[&Outgoing]) -> Result<()> {
    let spans: Vec<&Value> = rows.iter().flat_map(|row| &row.spans).collect();
    spans.chunks(SPANS_PER_REQUEST).try_for_each(|spans| {
        let export = json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] });
        target.client.send(&ApiRequest::post("/v1/traces", &export).in_experiment(&target.run.experiment_id))
    })
}

/// Moves a refusal of one request's content inside, and leaves outside what ends the upload.
fn tolerated<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Err(error) if error.is_about_content() => Ok(Err(error.to_string())),
        other => other.map(Ok),
    }
}

/// Applies `work` to each entry on [`CONNECTIONS`] threads, in no fixed order.
pub(crate) fn in_parallel<'a, E: Sync, T: Send>(
    entries: &'a [E],
    work: impl Fn(&'a E) -> Result<T> + Sync,
) -> Result<Vec<(&'a E, Result<T, String>)>> {
    let queue = Mutex::new(entries.iter());
    let queue = || queue.lock().expect("nothing panics under the lock");
    let worker = || {
        let outcomes = std::iter::from_fn(|| queue().next()).map(|entry| Ok((entry, tolerated(work(entry))?)));
        outcomes.collect::<Result<Vec<_>>>().inspect_err(|_| *queue() = [].iter())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..CONNECTIONS.min(entries.len())).map(|_| scope.spawn(worker)).collect();
        let outcomes = threads.into_iter().map(|thread| thread.join().expect("a worker does not panic"));
        Ok(outcomes.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
