//! A run's results, row by row.

use std::io::Write;

use anyhow::Result;
use scorebox_analysis::Rows;
use scorebox_mlflow::TraceIds;
use scorebox_store::Run;

/// Writes `rows` of `run` as JSON Lines. Those of a logged run have the ids of their traces in MLflow.
pub fn write_rows(run: &Run, rows: Rows<'_>, traces: bool, out: &mut dyn Write) -> Result<()> {
    let rows = match TraceIds::of(run) {
        Some(ids) => rows.with_trace_ids(move |slot, evaluation| ids.get(slot, evaluation)),
        None => rows,
    };
    Ok(rows.write_jsonl(traces, out)?)
}
