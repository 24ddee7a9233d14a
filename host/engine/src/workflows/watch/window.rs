//! The recent results, with their metrics and gates.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use scorebox_analysis::{Summary, Verdict, number};
use scorebox_mlflow::LiveTrace;
use scorebox_model::text::counted;
use scorebox_model::{Feedback, Json, Outcome, Row};
use scorebox_store::{Call, CallResult, Chunk, Manifest, Records, Run, Slot, Status, Store};

use super::assessor::Calls;
use crate::monitor::Monitor;
use crate::trust;

/// Beyond this, only the newest count.
const MAX_ROWS: usize = 100_000;
const MAX_METRICS_SHOWN: usize = 20;
const LOG_EVERY: Duration = Duration::from_secs(60);

pub struct Window {
    manifest: Manifest,
    length: Duration,
    /// By the id of the trace that a result is about, or of a conversation's first turn.
    entries: HashMap<String, WindowEntry>,
    has_changed: bool,
    /// The line that has yet to be logged.
    unlogged: Option<String>,
    logged: Option<Instant>,
    /// For each gate.
    is_failing: Vec<bool>,
    verdict: Verdict,
}

struct WindowEntry {
    time_ms: i64,
    /// Those that metrics are sliced by.
    tags: Vec<(String, Json<'static>)>,
    calls: Calls,
}

impl Window {
    pub fn new(manifest: &Manifest, length: Duration) -> Self {
        Self {
            manifest: trust::without_secrets(manifest.clone()),
            length,
            entries: HashMap::new(),
            has_changed: false,
            unlogged: None,
            logged: None,
            is_failing: vec![false; manifest.gates.len()],
            verdict: Verdict::Passed,
        }
    }

    /// Adds results of `trace`, which count as being of `time_ms`.
    pub fn add(&mut self, trace: &LiveTrace, time_ms: i64, calls: Calls) {
        let entry = self.entries.entry(trace.id().to_owned()).or_insert_with(|| {
            let tags =
                self.manifest.slices.iter().filter_map(|tag| Some((tag.clone(), Json::of(trace.tags().get(tag)?))));
            WindowEntry { time_ms, tags: tags.collect(), calls: vec![None; calls.len()] }
        });
        entry.time_ms = entry.time_ms.max(time_ms);
        for (kept, call) in entry.calls.iter_mut().zip(calls) {
            if let Some(call) = call {
                *kept = Some(without_texts(call));
            }
        }
        self.has_changed = true;
    }

    /// The worst of the gates. With no traces there is nothing to fail.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// Drops what is older than `start_ms`, says which gates have changed, and now and then logs the metrics.
    pub fn report(&mut self, start_ms: i64, monitor: &Monitor) -> Result<()> {
        self.drop_before(start_ms);
        if std::mem::take(&mut self.has_changed) {
            let summary = self.summary()?;
            self.unlogged = Some(self.describe(summary.as_ref()));
            self.judge(summary.as_ref(), monitor);
        }
        if self.logged.is_none_or(|logged| logged.elapsed() > LOG_EVERY) {
            self.log(monitor);
        }
        Ok(())
    }

    pub fn log(&mut self, monitor: &Monitor) {
        if let Some(line) = self.unlogged.take() {
            monitor.note(&line);
            self.logged = Some(Instant::now());
        }
    }

    fn drop_before(&mut self, mut start_ms: i64) {
        let count = self.entries.len();
        if count > MAX_ROWS {
            let mut times: Vec<i64> = self.entries.values().map(|entry| entry.time_ms).collect();
            start_ms = start_ms.max(*times.select_nth_unstable(count - MAX_ROWS).1);
        }
        self.entries.retain(|_, entry| entry.time_ms >= start_ms);
        self.has_changed |= self.entries.len() < count;
    }

    fn judge(&mut self, summary: Option<&Summary>, monitor: &Monitor) {
        self.verdict = summary.map_or(Verdict::Passed, Summary::verdict);
        // An empty window says nothing about a gate.
        let gates = summary.iter().flat_map(|summary| &summary.gates);
        for (gate, is_failing) in gates.zip(&mut self.is_failing) {
            match (std::mem::replace(is_failing, !gate.passed), gate.shortfall()) {
                (false, Some(shortfall)) => monitor.note(&format!("Gate starts failing: {shortfall}")),
                (true, None) => monitor.note(&format!("Gate stops failing: {}", gate.gate)),
                _ => {}
            }
        }
    }

    fn describe(&self, summary: Option<&Summary>) -> String {
        let rows = counted(self.entries.len() as u64, "trace");
        let metrics = summary.iter().flat_map(|summary| &summary.metrics).take(MAX_METRICS_SHOWN);
        let metrics: String = metrics.map(|(name, value)| format!(", {name} {}", number(*value))).collect();
        format!("Last {}: {rows}{metrics}", humantime::format_duration(self.length))
    }

    /// By way of a passing run folder, so that metrics and gates mean what they do in a run.
    fn summary(&self) -> Result<Option<Summary>> {
        if self.entries.is_empty() {
            return Ok(None);
        }
        let folder = tempfile::tempdir()?;
        let mut writer = Store::new(folder.path().to_owned()).create(self.manifest.clone(), &[])?;
        let mut chunk = Chunk::with_capacity(0);
        let mut records = Records::default();
        for (row, entry) in (0..).zip(self.entries.values()) {
            let mut stored = Row::default();
            for (name, value) in &entry.tags {
                stored.tags.0.push((name.into(), value.borrowed()));
            }
            chunk.push(&stored);
            for (scorer, call) in entry.calls.iter().enumerate() {
                records.push_call(Slot { row, repeat: 0 }, scorer, call.clone().unwrap_or(Ok(Vec::new()).into()));
            }
        }
        writer.write_rows(chunk)?;
        writer.end_rows()?;
        writer.write_results(&mut records)?;
        writer.update(|manifest| manifest.status = Status::Finished)?;
        let run_folder = writer.run().folder().to_owned();
        drop(writer);
        Ok(Some(scorebox_analysis::summarize(&Run::open(&run_folder)?, None)?))
    }
}

fn without_texts(mut call: Call) -> Call {
    match &mut call.result {
        CallResult::Feedback(all) => {
            for Feedback { outcome, rationale, extra, .. } in all {
                if let Outcome::Json(text) = outcome {
                    *text = "null".into();
                }
                *rationale = None;
                *extra = None;
            }
        }
        CallResult::Failed(failure) => failure.details = None,
        CallResult::LaterTurn => {}
    }
    call
}
