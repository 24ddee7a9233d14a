//! Gives some traces, or one conversation, the results that they lack.

use anyhow::Result;
use scorebox_data::Batch;
use scorebox_mlflow::{Follower, LiveTrace, Scored};
use scorebox_model::{Failure, Scope, code};
use scorebox_store::{Call, CallResult};

use crate::engine::Engine;
use crate::error::Error;
use crate::live::Live;

/// By scorer. Those of the other scope are absent.
pub type Calls = Vec<Option<Call>>;

pub struct Assessor<'a> {
    pub engine: &'a Engine,
    pub live: &'a Live,
    pub follower: &'a Follower,
}

impl Assessor<'_> {
    /// For each trace, its results; or nothing if it must be tried again. The spans of one that started before
    /// `overdue_ms` are not waited for.
    pub fn traces(&self, traces: &[LiveTrace], overdue_ms: i64) -> Result<Vec<Option<Calls>>> {
        let mut results: Vec<Option<Calls>> = Vec::new();
        let mut lacking = Vec::new();
        for (place, trace) in traces.iter().enumerate() {
            let calls = self.stored(std::slice::from_ref(trace), Scope::Row);
            if self.lacking(&calls, Scope::Row).next().is_some() {
                lacking.push(place);
            }
            results.push(Some(calls));
        }
        let fetched = self.follower.rows(&Vec::from_iter(lacking.iter().map(|place| traces[*place].clone())))?;

        // A batch for each, so that no plugin sees two people's traces.
        let mut started = Vec::new();
        for (place, row) in lacking.into_iter().zip(fetched) {
            let Some(calls) = results[place].take() else { continue };
            if row.is_some() || traces[place].start_ms() < overdue_ms {
                started.push(Started::new(
                    self,
                    std::slice::from_ref(&traces[place]),
                    vec![row],
                    calls,
                    Scope::Row,
                    place,
                ));
            }
        }
        for (place, calls) in self.finish(started)? {
            results[place] = Some(calls);
        }
        Ok(results)
    }

    /// The same for conversations, each of which is its turns.
    pub fn conversations(&self, conversations: &[Vec<LiveTrace>], overdue_ms: i64) -> Result<Vec<Option<Calls>>> {
        let mut results = vec![None; conversations.len()];
        let mut started = Vec::new();
        for (place, turns) in conversations.iter().enumerate() {
            let calls = self.stored(turns, Scope::Session);
            if turns.is_empty() || self.lacking(&calls, Scope::Session).next().is_none() {
                results[place] = Some(calls);
                continue;
            }
            let rows = self.follower.rows(turns)?;
            if turns.iter().zip(&rows).all(|(turn, row)| row.is_some() || turn.start_ms() < overdue_ms) {
                started.push(Started::new(self, turns, rows, calls, Scope::Session, place));
            }
        }
        for (place, calls) in self.finish(started)? {
            results[place] = Some(calls);
        }
        Ok(results)
    }

    fn stored(&self, turns: &[LiveTrace], scope: Scope) -> Calls {
        let stored = |step| turns.iter().find_map(|turn| turn.stored_call(step, turns.len()));
        self.live.steps().iter().map(|step| if step.plan.scope == scope { stored(step) } else { None }).collect()
    }

    fn lacking(&self, calls: &Calls, scope: Scope) -> impl Iterator<Item = usize> {
        let steps = self.live.steps();
        (0..steps.len()).filter(move |scorer| steps[*scorer].plan.scope == scope && calls[*scorer].is_none())
    }

    /// Writes the results, and gives those that are whole, each with its place.
    fn finish(&self, started: Vec<Started<'_>>) -> Result<Vec<(usize, Calls)>> {
        let all = futures::future::join_all(started.into_iter().map(Started::made));
        let mut all = scorebox_http::runtime()?
            .block_on(self.engine.monitor.unless_stopped(all))
            .ok_or_else(|| Error::stopped("while traces were being scored"))?;
        let is_refusing = self.live.broker.is_refusing();
        let mut scored = Vec::new();
        for Made { turns, rows, new, .. } in &all {
            for (scorer, turn, call) in new.iter().filter(|(.., call)| !may_pass(call, is_refusing)) {
                let row = rows[*turn].as_deref().unwrap_or_default();
                scored.push(Scored { step: &self.live.steps()[*scorer], call, turns, target: &turns[*turn], row });
            }
        }
        for refusal in self.follower.assess(&scored)? {
            self.engine.monitor.note(&format!("warning: MLflow did not take {refusal}"));
        }
        all.retain(|made| !made.new.iter().any(|(.., call)| may_pass(call, is_refusing)));
        let whole = |Made { place, mut calls, new, .. }| {
            for (scorer, _, call) in new {
                calls[scorer] = Some(call);
            }
            (place, calls)
        };
        Ok(all.into_iter().map(whole).collect())
    }
}

/// Whether `call` failed for the budget or an outage, so that it is better made again later than written.
fn may_pass(call: &Call, is_broker_refusing: bool) -> bool {
    let is_the_brokers =
        |failure: &Failure| [code::BUDGET_EXHAUSTED, code::PROVIDER_ERROR].contains(&failure.code.as_str());
    is_broker_refusing && call.failure().is_some_and(is_the_brokers)
}

struct Started<'a> {
    made: Made<'a>,
    scorers: Vec<usize>,
    pending: Result<crate::live::Pending, Failure>,
}

/// One trace or conversation.
struct Made<'a> {
    place: usize,
    turns: &'a [LiveTrace],
    rows: Vec<Option<String>>,
    /// Those that the server had.
    calls: Calls,
    /// The scorer, the turn that gets its result, and the result.
    new: Vec<(usize, usize, Call)>,
}

impl<'a> Started<'a> {
    fn new(
        assessor: &Assessor<'_>,
        turns: &'a [LiveTrace],
        rows: Vec<Option<String>>,
        calls: Calls,
        scope: Scope,
        place: usize,
    ) -> Self {
        let scorers: Vec<usize> = assessor.lacking(&calls, scope).collect();
        let start = || -> Result<_, Error> {
            let texts: Option<Vec<Vec<u8>>> = rows.iter().map(|row| row.clone().map(String::into_bytes)).collect();
            let texts = texts.ok_or_else(|| anyhow::anyhow!("the server cannot give the spans of the trace"))?;
            assessor.live.start_some(&Batch::of_rows(texts)?, &|_, scorer| scorers.contains(&scorer))
        };
        let pending = start().map_err(|cause| Failure::new(code::MISSING_FIELD, cause.to_string()));
        Self { made: Made { place, turns, rows, calls, new: Vec::new() }, scorers, pending }
    }

    async fn made(self) -> Made<'a> {
        let Self { mut made, scorers, pending } = self;
        match pending {
            Err(failure) => made.new.extend(scorers.iter().map(|scorer| (*scorer, 0, Err(failure.clone()).into()))),
            Ok(pending) => {
                let results = pending.results().await;
                for scorer in scorers {
                    let mut calls = results.rows().map(|calls| &calls[scorer]).enumerate();
                    let first = calls.find(|(_, call)| call.result != CallResult::LaterTurn);
                    made.new.extend(first.map(|(turn, call)| (scorer, turn, call.clone())));
                }
            }
        }
        made
    }
}
