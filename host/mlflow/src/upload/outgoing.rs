//! One evaluated row as a trace with assessments.

use std::borrow::Cow;

use chrono::{DateTime, SecondsFormat, Utc};
use indexmap::IndexMap;
use scorebox_model::{Feedback, Json, Outcome, Row, Scope, Span, Status, Step, Trace, code, digest};
use scorebox_store::{Call, CallResult, Evaluation, Manifest, Slot};
use serde_json::{Value, json};

use super::run::{LINKED_PROMPTS, Target, linked_prompts, prompts_of};
use super::shortened::Shortened;
use super::spans::{self, span_id};
use crate::assessment::{self, Assessment, Content};
use crate::params::scorer_digest;
use crate::rows::{mlflow_id, trace_of};
use crate::text::{cut, preview, python_json, python_str};
use crate::traces::{self, TraceInfo};

/// The metadata key whose value changes when a row is predicted again.
pub(super) const PREDICTION: &str = "scorebox.prediction";

/// What a server wrote about the original of a copied trace, or about the run that it belonged to.
const NOT_COPIED: [&str; 9] = [
    "mlflow.artifactLocation",
    "mlflow.trace.archiveLocation",
    "mlflow.trace.infoFinalized",
    "mlflow.trace.sizeBytes",
    "mlflow.trace.sizeStats",
    traces::SPANS_LOCATION,
    traces::ROW_ID,
    traces::SLOT,
    PREDICTION,
];

/// Everything that the server should have for one slot.
pub(super) struct Outgoing {
    pub slot: Slot,
    /// The id that the row's trace had where it came from.
    pub given_id: Option<String>,
    /// How the ids of this slot's assessments start.
    pub id_prefix: String,
    pub info: TraceInfo,
    pub spans: Vec<Value>,
    /// The prompts that the trace is linked to: the run's, and those that the app loaded.
    pub prompts: Vec<Value>,
    /// Roughly its size in bytes.
    pub size: usize,
}

/// The id of the trace that the run folder `local_id` makes for `slot` in the MLflow run `run_id`.
pub(crate) fn trace_id(run_id: &str, local_id: &str, slot: Slot) -> String {
    format!("tr-{}", &digest(format!("{run_id} {local_id} {} {}", slot.row, slot.repeat).as_bytes())[..32])
}

/// Whether the row failed a scorer or has an error.
pub(crate) fn has_failed(evaluation: &Evaluation<'_>) -> bool {
    let failed = |call: &Call| call.failure().is_some() || call.feedback().iter().any(|f| f.passed == Some(false));
    evaluation.prediction.as_ref().is_some_and(|prediction| prediction.answer.is_err())
        || evaluation.calls.iter().flatten().any(failed)
}

pub(super) struct Encoder {
    manifest: Manifest,
    scorer_digests: Vec<String>,
    run_id: String,
    experiment_id: String,
    user: String,
    is_databricks: bool,
    shortened: Shortened,
}

impl Encoder {
    pub fn new(manifest: Manifest, target: &Target) -> Self {
        Self {
            scorer_digests: manifest.scorers.iter().map(scorer_digest).collect(),
            manifest,
            run_id: target.run.run_id.clone(),
            experiment_id: target.run.experiment_id.clone(),
            user: target.client.settings().user.clone(),
            is_databricks: target.client.settings().is_databricks,
            shortened: target.shortened.clone(),
        }
    }

    pub fn encode(&self, slot: Slot, evaluation: &Evaluation<'_>) -> Outgoing {
        let row = &evaluation.row;
        let id = trace_id(&self.run_id, &self.manifest.id, slot);
        let given = trace_of(row);
        let trace = match given {
            Some(trace) if !trace.spans.is_empty() => Cow::Borrowed(trace),
            _ => Cow::Owned(self.with_root_span(given, slot, evaluation, &id)),
        };
        let id_prefix = format!("a-{}", &id[3..19]);
        let mut info = self.info(id, &trace, slot, evaluation);
        info.assessments = self.assessments(&trace, evaluation, &id_prefix);
        let size = [&row.trace, &row.outputs].into_iter().flatten().chain(row.inputs.iter().map(|(_, value)| value));
        let encode_span = if self.is_databricks { spans::encode_for_file } else { spans::encode };
        Outgoing {
            slot,
            given_id: given.filter(|_| evaluation.prediction.is_none()).map(mlflow_id),
            id_prefix,
            spans: trace.spans.iter().map(|span| encode_span(span, &info.trace_id, trace.start_ms)).collect(),
            info,
            prompts: prompts_of(
                &self.manifest,
                trace.tags.get(LINKED_PROMPTS).filter(|_| evaluation.prediction.is_some()),
            ),
            size: size.chain(&row.messages).map(|json| json.get().len()).sum(),
        }
    }

    /// The trace of a row that has no spans of its own.
    fn with_root_span(&self, given: Option<&Trace>, slot: Slot, evaluation: &Evaluation<'_>, id: &str) -> Trace {
        let failure = evaluation.prediction.as_ref().and_then(|prediction| prediction.answer.as_ref().err());
        let row = scorebox_data::with_exchange(&evaluation.row);
        let root = Span {
            id: id[19..].to_owned(),
            name: "root_span".to_owned(),
            kind: "CHAIN".to_owned(),
            status: if failure.is_some() { Status::Error } else { Status::Ok },
            status_message: failure.map(ToString::to_string).unwrap_or_default(),
            inputs: Some(Json::of(&row.inputs)),
            outputs: row.outputs.clone().map(Json::into_owned),
            ..Span::default()
        };
        let trace = given.cloned().unwrap_or_else(|| Trace {
            // A millisecond apart, so that sorting by time gives the dataset's order.
            start_ms: self.manifest.started_ms.saturating_add(slot.position(self.manifest.repeat) as i64),
            state: if failure.is_some() { "ERROR" } else { "OK" }.to_owned(),
            ..Trace::default()
        });
        Trace { spans: vec![root], ..trace }
    }

    fn info(&self, trace_id: String, trace: &Trace, slot: Slot, evaluation: &Evaluation<'_>) -> TraceInfo {
        let row = &evaluation.row;
        let root = trace.root().unwrap_or(&trace.spans[0]);
        let inputs = python_json(&root.inputs.clone().unwrap_or_else(|| Json::of(&row.inputs)));
        let outputs = root.outputs.as_ref().or(row.outputs.as_ref()).map(python_json);
        let is_out_of_order = evaluation.prediction.is_some() || self.manifest.repeat > 1;
        let metadata = [
            (traces::SOURCE_RUN, Some(self.run_id.clone())),
            ("mlflow.trace_schema.version", Some("3".to_owned())),
            ("mlflow.traceInputs", Some(cut(&inputs, 250))),
            ("mlflow.traceOutputs", outputs.as_ref().map(|outputs| cut(outputs, 250))),
            (traces::SESSION, session_of(row)),
            (traces::SLOT, is_out_of_order.then(|| format!("{}/{}", slot.row, slot.repeat))),
            (PREDICTION, evaluation.prediction.as_ref().map(|made| digest(made.trace.as_bytes())[..16].to_owned())),
        ];
        let ours = [
            ("mlflow.traceName", Some(cut(&root.name, 250))),
            (traces::ROW_ID, row.id.as_ref().map(|id| id.to_text().into_owned())),
            (LINKED_PROMPTS, linked_prompts(&self.manifest, trace.tags.get(LINKED_PROMPTS))),
        ];
        let row_tags = row.tags.iter().filter(|(_, value)| !value.is_null());
        let tags = row_tags.map(|(name, value)| (name, Some(python_str(value)))).chain(ours);
        TraceInfo {
            trace_id,
            trace_location: traces::location(&self.experiment_id),
            request_time: timestamp(DateTime::from_timestamp_millis(trace.start_ms).unwrap_or_default()),
            execution_duration: Some(format!("{:.3}s", trace.duration_ms.unwrap_or(0.0) / 1000.0)),
            state: if ["ERROR", "IN_PROGRESS"].contains(&trace.state.as_str()) { &trace.state } else { "OK" }
                .to_owned(),
            client_request_id: trace.info.get("client_request_id").and_then(Json::as_str).map(Cow::into_owned),
            request_preview: Some(preview(&inputs, "user")),
            response_preview: outputs.map(|outputs| preview(&outputs, "assistant")),
            trace_metadata: merged(&trace.metadata, metadata, &self.shortened),
            tags: merged(&trace.tags, tags, &self.shortened),
            assessments: Vec::new(),
        }
    }

    /// An assessment's id ends in a hash of its content, so a changed result has a new id.
    fn assessments(&self, trace: &Trace, evaluation: &Evaluation<'_>, id_prefix: &str) -> Vec<Assessment> {
        let calls = evaluation.calls.iter().enumerate().filter_map(|(scorer, call)| Some((scorer, call.as_ref()?)));
        let mut assessments: Vec<_> = self.expectations(&evaluation.row).collect();
        assessments.extend(calls.flat_map(|(scorer, call)| self.feedback(scorer, call, &evaluation.row, trace)));

        let root = span_id(&trace.root().unwrap_or(&trace.spans[0]).id);
        let now = timestamp(Utc::now());
        let mut occurrences = std::collections::HashMap::new();
        for assessment in &mut assessments {
            assessment.span_id.get_or_insert_with(|| root.clone());
            assessment.metadata.insert(assessment::SOURCE_RUN.to_owned(), self.run_id.clone());
            // Who uploads is no part of an expectation.
            let source = assessment.feedback.as_ref().map(|_| &assessment.source);
            let Assessment { assessment_name, feedback, expectation, rationale, metadata, .. } = &*assessment;
            let content = json!([assessment_name, source, feedback, expectation, rationale, metadata]).to_string();
            let occurrence = occurrences.entry(content.clone()).and_modify(|count| *count += 1).or_insert(0u32);
            let hash = digest(format!("{occurrence} {content}").as_bytes());
            assessment.assessment_id = format!("{id_prefix}{}", &hash[..16]);
            let origin = format!("{} {}", self.manifest.id, assessment.assessment_id);
            assessment.metadata.insert(assessment::ORIGIN.to_owned(), origin);
            assessment.create_time.clone_from(&now);
            assessment.last_update_time.clone_from(&now);
        }
        assessments
    }

    fn expectations(&self, row: &Row<'_>) -> impl Iterator<Item = Assessment> {
        // MLflow has no null expectation.
        row.expectations.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| Assessment {
            expectation: Some(Content::of_expectation(value)),
            ..Assessment::new(name, "HUMAN", &self.user)
        })
    }

    fn feedback(&self, scorer: usize, call: &Call, row: &Row<'_>, trace: &Trace) -> Vec<Assessment> {
        let step = &self.manifest.scorers[scorer];
        let mut assessments = assessments_of(step, call, trace);
        for name in call.feedback().iter().map(|feedback| step.feedback_name(&feedback.name)) {
            self.shortened.fit("feedback name", name, name, assessment::LONGEST_NAME);
        }
        for Assessment { metadata, .. } in &mut assessments {
            metadata.insert(assessment::SCORER_DIGEST.to_owned(), self.scorer_digests[scorer].clone());
            if step.plan.scope == Scope::Session {
                metadata.extend(session_of(row).map(|session| (traces::SESSION.to_owned(), session)));
            }
        }
        assessments
    }
}

/// What `call` comes to on `trace`, without ids or times.
pub(crate) fn assessments_of(step: &Step, call: &Call, trace: &Trace) -> Vec<Assessment> {
    match &call.result {
        CallResult::Feedback(list) => list.iter().map(|feedback| assess(step, feedback, trace)).collect(),
        CallResult::Failed(failure) if failure.code != code::PREDICT_ERROR => {
            vec![assess(step, &Feedback::new(Outcome::Failed(failure.clone())), trace)]
        }
        _ => Vec::new(),
    }
}

fn assess(step: &Step, feedback: &Feedback, trace: &Trace) -> Assessment {
    let extra = feedback.decode_extra().unwrap_or_default();
    let name = step.feedback_name(&feedback.name);
    let stated = extra.source.filter(|source| ["CODE", "LLM_JUDGE", "HUMAN"].contains(&source.kind.as_str()));
    let mut assessment = match (stated, &step.access.model) {
        (Some(source), _) => Assessment::new(name, &source.kind, &source.id),
        (None, Some(model)) => Assessment::new(name, "LLM_JUDGE", model),
        (None, None) => Assessment::new(name, "CODE", &step.name),
    };
    assessment.feedback = Some(Content::of_outcome(&feedback.outcome));
    assessment.rationale.clone_from(&feedback.rationale);
    assessment.span_id =
        extra.span_id.filter(|id| trace.spans.iter().any(|span| span.id == *id)).map(|id| span_id(&id));
    let notes = extra
        .metadata
        .iter()
        .flatten()
        .filter(|(key, _)| ![assessment::PASSED, assessment::WATCHED].contains(&key.as_str()));
    assessment.metadata = notes.map(|(key, value)| (key.clone(), python_str(&Json::of(value)))).collect();
    if let Some(passed) = feedback.passed.filter(|&passed| Some(passed) != feedback.outcome.verdict()) {
        assessment.metadata.insert(assessment::PASSED.to_owned(), passed.to_string());
    }
    assessment
}

/// A given trace's tags or metadata, with `ours` over them.
fn merged<'a>(
    given: &IndexMap<String, String>,
    ours: impl IntoIterator<Item = (&'a str, Option<String>)>,
    shortened: &Shortened,
) -> IndexMap<String, String> {
    let mut all = given.clone();
    all.retain(|key, _| !NOT_COPIED.contains(&key.as_str()));
    let fit = |key: &str, text: &str, limit| shortened.fit("row tag", key, text, limit);
    all.extend(ours.into_iter().filter_map(|(key, value)| Some((fit(key, key, 250), fit(key, &value?, 4096)))));
    all
}

fn session_of(row: &Row<'_>) -> Option<String> {
    scorebox_data::session_of(row).map(|(id, _)| cut(&id, 250))
}

pub(crate) fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}
