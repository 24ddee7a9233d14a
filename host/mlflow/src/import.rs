//! What the server knows about a run, for `compare`, `--baseline` and `calibrate`.

use std::collections::HashMap;

use indexmap::IndexMap;
use scorebox_model::text::printable;
use scorebox_model::{
    Aggregation, Failure, Feedback, Json, MAX_REPEAT, Outcome, PromptVersion, Row, RunSettings, Step, code, spelled,
};
use scorebox_store::{
    Call, Chunk, Dataset, MAX_SCORERS, Manifest, Prediction, Records, Run, Slot, Status, Store, Writer, is_rare_name,
};
use serde_json::Value;

use crate::assessment::{Assessment, SCORER_DIGEST};
use crate::error::{Error, Result};
use crate::rows::{mlflow_id, trace_of};
use crate::traces::{BATCH, Found, TraceInfo};
use crate::upload::{LINKED_PROMPTS, LOCAL_RUN, UPLOADED, trace_id};
use crate::{Client, RemoteRun, logged_run_id, params};

/// The step that stands for whichever scorers gave the rare names of a run by `evaluate()`.
const RARE_NAMES_STEP: &str = "other_scorers";

impl Client {
    /// Copies the MLflow run `run_id`, ours or `evaluate()`'s, into a run folder that is not listed.
    pub fn import_run(&self, run_id: &str, store: &Store) -> Result<Run> {
        let run = self.run(run_id)?;
        let mut traces = self.traces_of(&run)?;
        for Found { info, .. } in &mut traces {
            restore_replaced(&mut info.assessments);
        }
        check_is_whole(&run, &traces)?;
        let (predict, steps) = params::steps(&run.params);
        let scorers = Scorers::new(steps, &run, &traces);
        let repeat = repeats(&run, &traces);
        if scorers.steps.len() > MAX_SCORERS {
            return Err(Error::Usage(format!("the MLflow run {} has more than {MAX_SCORERS} scorers", run.run_id)));
        }
        let predict = predict.or_else(|| {
            let name = run.tags.get("mlflow.genaiEvaluate.agent.function")?;
            Some(Step { name: "predict_fn".to_owned(), source: name.clone(), ..Step::default() })
        });
        let mut writer = store.create_imported(manifest(&run, predict, &scorers, repeat))?;
        for (number, batch) in traces.chunks(BATCH).enumerate() {
            let slots = (number * BATCH..).map(|position| Slot::at(position, repeat));
            write(&mut writer, &run, &scorers, slots.zip(batch).zip(self.rows_of(&run, batch)?))?;
        }
        writer.end_rows()?;
        let status = if matches!(&*run.status, "FAILED" | "KILLED") { Status::Interrupted } else { Status::Finished };
        writer.update(|manifest| manifest.status = status)?;
        Ok(writer.run().clone())
    }

    /// For each row of `run`, the latest value that a person gave its trace under `name`.
    pub fn human_labels(&self, run: &Run, name: &str) -> Result<Vec<Option<Value>>> {
        let (index, logged) = (run.index()?, logged_run_id(run));
        let mut reader = index.reader()?;
        let mut candidates = Vec::new();
        for slot in index.slots().filter(|slot| slot.repeat == 0) {
            let own = logged.as_ref().map(|run_id| trace_id(run_id, &run.manifest().id, slot));
            candidates.push([own, trace_of(&reader.evaluation(slot)?.row).map(mlflow_id)]);
        }
        let mut labels = Vec::new();
        for batch in candidates.chunks(BATCH) {
            let ids: Vec<_> = batch.iter().flatten().flatten().map(String::as_str).collect();
            let infos = self.trace_infos(&ids)?;
            labels.extend(batch.iter().map(|ids| {
                let assessments =
                    ids.iter().flatten().filter_map(|id| infos.get(id)).flat_map(|info| &info.assessments);
                human_label(assessments, name)
            }));
        }
        Ok(labels)
    }
}

/// Adds the assessments that later runs have replaced.
fn restore_replaced(assessments: &mut Vec<Assessment>) {
    for earlier in Vec::from_iter(assessments.iter().flat_map(Assessment::earlier)) {
        if !earlier.is_among(assessments) {
            assessments.push(earlier);
        }
    }
}

/// Feedback counts before an expectation. A scorer's feedback never counts, whatever source it claims.
fn human_label<'a>(assessments: impl Iterator<Item = &'a Assessment>, name: &str) -> Option<Value> {
    let by_people = assessments
        .filter(|given| given.assessment_name == name && given.source.source_type == "HUMAN" && given.is_valid())
        .filter(|given| !given.metadata.contains_key(SCORER_DIGEST));
    let time = |given: &Assessment| chrono::DateTime::parse_from_rfc3339(&given.last_update_time).ok();
    let latest = by_people.max_by_key(|given| (given.feedback.is_some(), time(given)))?;
    Some(latest.feedback.as_ref().or(latest.expectation.as_ref())?.value()).filter(|value| !value.is_null())
}

/// A part of a run would give a baseline that looks worse or better than it was.
fn check_is_whole(run: &RemoteRun, traces: &[Found]) -> Result<()> {
    let id = printable(&run.run_id);
    let fault = if run.tags.contains_key(LOCAL_RUN) && run.tags.get(UPLOADED).is_none_or(|rows| rows != "all") {
        &spelled!(
            "has only a part of its rows; where it was made, run `scorebox sync --mlflow-rows all`",
            "has only a part of its rows; where it was made, call scorebox.sync(mlflow_rows=\"all\")"
        )
    } else if traces.is_empty() {
        "has no traces, so it is not an evaluation"
    } else if !run.run_id.bytes().all(|byte| byte.is_ascii_alphanumeric()) || run.run_id.is_empty() {
        "has an id that cannot name a folder"
    } else {
        return Ok(());
    };
    Err(Error::Usage(format!("the MLflow run {id} {fault}")))
}

/// The number of repeats, if every row has all of them. Otherwise each trace is a row.
fn repeats(run: &RemoteRun, traces: &[Found]) -> u32 {
    let repeat = run.params.get("repeat").and_then(|text| text.parse().ok()).unwrap_or(1).clamp(1, MAX_REPEAT);
    let is_in_place = |(position, found): (usize, &Found)| {
        found.info.slot().is_some_and(|(_, found_repeat)| found_repeat == Slot::at(position, repeat).repeat)
    };
    if traces.len().is_multiple_of(repeat as usize) && traces.iter().enumerate().all(is_in_place) { repeat } else { 1 }
}

fn manifest(run: &RemoteRun, predict: Option<Step>, scorers: &Scorers, repeat: u32) -> Manifest {
    let prompts = run.tags.get(LINKED_PROMPTS).and_then(|text| serde_json::from_str::<Vec<PromptVersion>>(text).ok());
    let is_users = |name: &str| !name.starts_with("mlflow.") && !name.starts_with("scorebox.");
    Manifest {
        id: run.run_id.clone(),
        name: Some(run.name.clone()),
        started_ms: run.started_ms,
        git_commit: run.tags.get("mlflow.source.git.commit").cloned(),
        tags: run.tags.clone().into_iter().filter(|(name, _)| is_users(name)).collect(),
        dataset: Dataset { source: format!("mlflow:/runs/{}", run.run_id), ..Dataset::default() },
        repeat,
        predict,
        prompt: prompts.filter(|prompts| prompts.len() == 1).and_then(|mut prompts| prompts.pop()),
        scorers: scorers.steps.clone(),
        settings: RunSettings {
            attempts_by: run.params.get("attempts_by").cloned(),
            k: run.params.get("k").and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(),
            ..RunSettings::default()
        },
        metrics: run.metrics.clone().into_iter().filter(|(_, value)| value.is_finite()).collect(),
        ..Manifest::default()
    }
}

/// The run's own feedback on a trace. One that a person has overridden is still what the scorer said.
fn feedback_of<'a>(info: &'a TraceInfo, run: &'a RemoteRun) -> impl Iterator<Item = &'a Assessment> {
    info.assessments.iter().filter(|given| given.feedback.is_some() && given.source_run() == Some(&run.run_id))
}

struct Scorers {
    steps: Vec<Step>,
    /// The position of the step behind each feedback name.
    by_name: HashMap<String, usize>,
}

impl Scorers {
    /// Gives each feedback name to one of the logged `steps`, or to a step of its own. Rare names share one, as each
    /// step has a call on every row.
    fn new(mut steps: Vec<Step>, run: &RemoteRun, traces: &[Found]) -> Self {
        let digests: Vec<_> = steps.iter().map(params::scorer_digest).collect();
        let mut by_name = HashMap::new();
        let mut unclaimed = IndexMap::<&str, usize>::new();
        for given in traces.iter().flat_map(|found| feedback_of(&found.info, run)) {
            let name = &given.assessment_name;
            if by_name.contains_key(name) {
                continue;
            }
            if let Some(uses) = unclaimed.get_mut(name.as_str()) {
                *uses += 1;
                continue;
            }
            let by_digest = digests.iter().position(|digest| given.metadata.get(SCORER_DIGEST) == Some(digest));
            let named = || steps.iter().position(|step| step.name == *name || step.declared(name).is_some());
            if let Some(step) = by_digest.or_else(named) {
                by_name.insert(name.clone(), step);
            } else {
                unclaimed.insert(name, 1);
            }
        }

        let mut rare = Vec::new();
        for (&name, &uses) in &unclaimed {
            if is_rare_name(unclaimed.len(), uses, traces.len()) {
                rare.push(name);
            } else {
                by_name.insert(name.to_owned(), steps.len());
                steps.push(dynamic_step(name, aggregations(name, run)));
            }
        }
        if let Some(first) = rare.first() {
            by_name.extend(rare.iter().map(|name| ((*name).to_owned(), steps.len())));
            steps.push(dynamic_step(RARE_NAMES_STEP, aggregations(first, run)));
        }
        Self { steps, by_name }
    }

    fn calls(&self, info: &TraceInfo, run: &RemoteRun) -> Vec<Call> {
        let mut lists = vec![Vec::new(); self.steps.len()];
        for given in feedback_of(info, run) {
            lists[self.by_name[&given.assessment_name]].extend(given.to_feedback());
        }
        let call = |(step, list): (&Step, Vec<Feedback>)| match &list[..] {
            [Feedback { name: Some(name), outcome: Outcome::Failed(failure), .. }] if *name == step.name => {
                Call::from(Err(*failure.clone()))
            }
            _ => Call::from(Ok(list)),
        };
        self.steps.iter().zip(lists).map(call).collect()
    }
}

fn dynamic_step(name: &str, aggregations: Vec<Aggregation>) -> Step {
    let mut step = Step { name: name.to_owned(), aggregations, ..Step::default() };
    step.plan.dynamic = true;
    step
}

/// Those that the run has metrics of, for the feedback `name`.
fn aggregations(name: &str, run: &RemoteRun) -> Vec<Aggregation> {
    let kinds = run.metrics.keys().filter_map(|key| key.strip_prefix(name)?.strip_prefix('/'));
    let known: Vec<_> = kinds.filter_map(|kind| serde_json::from_value(kind.into()).ok()).collect();
    if known.is_empty() { vec![Aggregation::Mean] } else { known }
}

fn write<'a>(
    writer: &mut Writer,
    run: &RemoteRun,
    scorers: &Scorers,
    traces: impl Iterator<Item = ((Slot, &'a Found), Row<'static>)>,
) -> Result<()> {
    let (mut chunk, mut records) = (Chunk::default(), Records::default());
    for ((slot, Found { info, .. }), mut row) in traces {
        let mut calls = scorers.calls(info, run);
        if writer.run().manifest().predict.is_some() {
            let prediction = prediction(info, run, &row);
            if let Err(failure) = &prediction.answer {
                calls.fill(Call::from(Err(failure.clone())));
            }
            records.push_prediction(slot, prediction);
            (row.outputs, row.trace) = (None, None);
        }
        if slot.repeat == 0 {
            chunk.push(&row);
        }
        calls.into_iter().enumerate().for_each(|(scorer, call)| records.push_call(slot, scorer, call));
    }
    writer.write_rows(chunk)?;
    Ok(writer.write_results(&mut records)?)
}

fn prediction(info: &TraceInfo, run: &RemoteRun, row: &Row<'_>) -> Prediction {
    let answer = if info.state == "ERROR" && feedback_of(info, run).next().is_none() {
        let message = trace_of(row).and_then(|trace| trace.root()).map(|root| root.status_message.clone());
        Err(Failure::new(code::PREDICT_ERROR, message.unwrap_or_default()))
    } else {
        Ok(row.outputs.as_ref().map_or("null", Json::get).to_owned())
    };
    Prediction { answer, trace: Json::of(&trace_of(row)).get().to_owned(), usage: None }
}
