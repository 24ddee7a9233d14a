//! The requests of `watch`. Each is tried once, as its caller starts over after a failure.

use chrono::Utc;
use reqwest::Method;
use scorebox_model::{Failure, Json, Scope, Step, code, digest};
use scorebox_store::Call;
use serde_json::json;

use super::trace::{LiveTrace, Mark};
use crate::Client;
use crate::assessment::{Assessment, SCORER_DIGEST, WATCHED};
use crate::client::{ApiRequest, segment};
use crate::error::{Error, MISSING, Result, unless};
use crate::params::scorer_digest;
use crate::traces::{BATCH, Found, SESSION, narrowed, of_conversation};
use crate::upload::{assessments_of, in_parallel, timestamp};

const OLDEST_FIRST: &str = "timestamp_ms ASC";
const PAGE: usize = 500;

/// One experiment's traces that pass a filter.
pub struct Follower {
    client: Client,
    experiment_id: String,
    filter: String,
}

/// A result that is to go on a trace.
pub struct Scored<'a> {
    /// What gave it.
    pub step: &'a Step,
    /// The result.
    pub call: &'a Call,
    /// The traces that the scorer was given.
    pub turns: &'a [LiveTrace],
    /// The one of them that gets the result.
    pub target: &'a LiveTrace,
    /// That trace with its spans, as [`Follower::rows`] gave it.
    pub row: &'a str,
}

impl Client {
    /// Follows `experiment`, or else the one that the variables name.
    pub fn follow(&self, experiment: Option<&str>, filter: &str) -> Result<Follower> {
        let client = self.without_retries();
        client.check(experiment)?;
        Ok(Follower { experiment_id: client.experiment(experiment)?, filter: filter.to_owned(), client })
    }
}

impl Follower {
    /// What tells it from any other.
    pub fn identity(&self) -> String {
        json!([self.client.settings().server, self.experiment_id, self.filter]).to_string()
    }

    /// Some hundred traces that started at `from_ms` or later, oldest first; and if there are more, where to go on.
    pub fn page(&self, from_ms: i64) -> Result<(Vec<LiveTrace>, Option<i64>)> {
        let mut traces = Vec::new();
        for trace in self.search(&format!("attributes.timestamp_ms >= {from_ms}")) {
            let trace = trace?;
            let start_ms = trace.start_ms();
            traces.push(trace);
            if traces.len() >= PAGE && start_ms > from_ms {
                return Ok((traces, Some(start_ms)));
            }
        }
        Ok((traces, None))
    }

    /// All turns of the conversation that `turn` is in.
    pub fn conversation(&self, turn: &LiveTrace) -> Result<Vec<LiveTrace>> {
        let Some(conversation) = turn.0.info.conversation() else { return Ok(Vec::new()) };
        let mut turns = self.search(&of_conversation(&conversation)).collect::<Result<Vec<_>>>()?;
        turns.retain(|other| other.conversation().as_ref() == Some(&conversation.1));
        Ok(turns)
    }

    fn search(&self, condition: &str) -> impl Iterator<Item = Result<LiveTrace>> + use<'_> {
        let found =
            self.client.search_traces(&self.experiment_id, &narrowed(&self.filter, condition), OLDEST_FIRST, None);
        found.map(|found| found.map(LiveTrace))
    }

    /// Each of `traces` with its spans, as a row; or nothing where the server cannot give those yet.
    pub fn rows(&self, traces: &[LiveTrace]) -> Result<Vec<Option<String>>> {
        let mut rows = Vec::new();
        for batch in traces.chunks(BATCH) {
            match self.rows_at_once(batch) {
                Ok(fetched) => rows.extend(fetched),
                Err(Error::Stopped) => return Err(Error::Stopped),
                // One trace that the server chokes on must not hold up the others for good.
                Err(_) => {
                    for trace in batch {
                        self.client.trace_infos(&[trace.id()])?;
                        rows.push(self.rows_at_once(std::slice::from_ref(trace)).ok().and_then(|mut rows| rows.pop()?));
                    }
                }
            }
        }
        Ok(rows)
    }

    fn rows_at_once(&self, traces: &[LiveTrace]) -> Result<Vec<Option<String>>> {
        let found: Vec<Found> = traces.iter().map(|trace| trace.0.clone()).collect();
        let lines = self.client.with_spans(&found)?;
        let with_spans = |line: &str| {
            let has_none = scorebox_data::parse_trace(line).is_ok_and(|trace| trace.spans.is_empty());
            (!has_none).then(|| line.to_owned())
        };
        Ok(String::from_utf8_lossy(&lines).lines().map(with_spans).collect())
    }

    /// Puts each result on its trace, and gives the reasons for those that the server refused.
    pub fn assess(&self, results: &[Scored<'_>]) -> Result<Vec<String>> {
        let outcomes = in_parallel(results, |scored| match self.assess_one(scored) {
            Err(refusal) if refusal.is_about_content() => {
                let failure =
                    Failure::new(code::INVALID_SCORER_VALUE, format!("its result cannot be stored: {refusal}"));
                self.assess_one(&Scored { call: &Err(failure).into(), ..*scored })
            }
            outcome => outcome,
        })?;
        let refusal = |(scored, outcome): (&Scored<'_>, Result<(), String>)| {
            Some(format!("the result of `{}` for {}: {}", scored.step.name, scored.target.id(), outcome.err()?))
        };
        Ok(outcomes.into_iter().filter_map(refusal).collect())
    }

    fn assess_one(&self, scored: &Scored<'_>) -> Result<()> {
        let Scored { step, turns, target, .. } = *scored;
        for assessment in assessments(scored) {
            if !has(&target.0.info.assessments, &assessment) {
                self.add(target, &assessment)?;
            }
        }
        // A conversation that has gone on keeps only its newest result.
        let is_outdated = |mark: Mark| mark.scorer == step.name && mark.turns != turns.len();
        for turn in turns {
            for outdated in turn.0.info.assessments.iter().filter(|one| Mark::on(one).is_some_and(is_outdated)) {
                let path = format!("{}/{}", assessments_path(turn), segment(&outdated.assessment_id));
                unless(MISSING, self.client.send(&ApiRequest::new(Method::DELETE, &path)))?;
            }
        }
        Ok(())
    }

    fn add(&self, trace: &LiveTrace, assessment: &Assessment) -> Result<()> {
        let mut body = json!({ "assessment": assessment });
        body["assessment"]["trace_id"] = json!(trace.id());
        let Err(refusal) = self.client.send(&ApiRequest::post(&assessments_path(trace), &body)) else { return Ok(()) };
        // A process that was killed may have sent it too, and the trace may have been deleted.
        let now = self.client.trace_infos(&[trace.id()])?;
        if now.values().all(|now| has(&now.assessments, assessment)) { Ok(()) } else { Err(refusal) }
    }
}

fn assessments_path(trace: &LiveTrace) -> String {
    format!("3.0/traces/{}/assessments", segment(trace.id()))
}

fn has(present: &[Assessment], ours: &Assessment) -> bool {
    present.iter().any(|other| other.assessment_id == ours.assessment_id)
}

/// An id depends on neither the value nor the time, so the server refuses a second assessment for the same place.
fn assessments(scored: &Scored<'_>) -> Vec<Assessment> {
    let Scored { step, call, turns, target, row } = *scored;
    let mut assessments = assessments_of(step, call, &scorebox_data::parse_trace(row).unwrap_or_default());
    let mark = Json::of(&Mark { scorer: step.name.clone(), turns: turns.len(), of: assessments.len() });
    let now = timestamp(Utc::now());
    let mut occurrences = std::collections::HashMap::new();
    for assessment in &mut assessments {
        let name = &assessment.assessment_name;
        let occurrence = *occurrences.entry(name.clone()).and_modify(|count| *count += 1).or_insert(0_u32);
        let place = json!([target.id(), step.name, turns.len(), name, occurrence]).to_string();
        assessment.assessment_id = format!("a-{}", &digest(place.as_bytes())[..32]);
        assessment.metadata.insert(WATCHED.to_owned(), mark.get().to_owned());
        assessment.metadata.insert(SCORER_DIGEST.to_owned(), scorer_digest(step));
        if step.plan.scope == Scope::Session {
            assessment.metadata.extend(target.conversation().map(|id| (SESSION.to_owned(), id)));
        }
        assessment.create_time.clone_from(&now);
        assessment.last_update_time.clone_from(&now);
    }
    assessments
}
