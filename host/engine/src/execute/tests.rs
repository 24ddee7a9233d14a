use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use scorebox_model::{Arguments, Failure, Feedback, Outcome, Runtime, Step, code};
use scorebox_store::{Run, Status, Writer};
use scorebox_suite::SuiteKeys;

use super::*;
use crate::backend::{AppReply, Backend, Invocation, PureInstance, Runner};
use crate::plan::{self, RunPlan};
use crate::testing::Workbench;

/// What a pure scorer does on a row, given its outputs (for a conversation, 0) and how many calls its instance has had.
type Behaviour = Arc<dyn Fn(u32, i32) -> Result<i32, Failure> + Send + Sync>;

struct Fake {
    behaviour: Behaviour,
    calls: i32,
}

#[async_trait]
impl Backend for Fake {
    async fn score(&self, _: &Invocation<'_>, _: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        panic!("a pure scorer must get an instance for many rows")
    }

    async fn predict(&self, _: &Invocation<'_>, _: &Arguments<'_>) -> (AppReply, Duration) {
        panic!("it is no adapter")
    }

    async fn aggregate(&self, _: &Invocation<'_>, _: &str, _: &[f64]) -> Result<f64, Failure> {
        panic!("it has no aggregations")
    }

    fn open(&self, _: &Invocation<'_>) -> Result<Box<dyn PureInstance>, Failure> {
        Ok(Box::new(Self { behaviour: self.behaviour.clone(), calls: 0 }))
    }
}

impl PureInstance for Fake {
    fn score(&mut self, _seed: u64, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        self.calls += 1;
        let outputs = arguments.outputs.map_or(0, |outputs| outputs.as_str().parse().unwrap());
        let result = (self.behaviour)(outputs, self.calls);
        if result.is_err() {
            self.calls = -1;
        }
        Ok(vec![Feedback::new(Outcome::Integer(result?))])
    }

    fn total(&mut self, _: &str, _: &[f64]) -> Result<f64, Failure> {
        panic!("it has no corpus metric")
    }

    fn is_spent(&self) -> bool {
        self.calls < 0
    }

    fn usage(&self) -> (u64, u64) {
        (0, 0)
    }
}

const ROWS: usize = 200;

/// A run of one scorer, which is made pure and given `behaviour`.
fn plan(bench: &Workbench, predicts: bool, scorer: &str, jobs: usize, behaviour: Behaviour) -> RunPlan {
    let request = bench.request(
        predicts.then_some("echo#app"),
        &[scorer],
        SuiteKeys { jobs: Some(jobs), ..SuiteKeys::default() },
    );
    let mut plan = plan::from_request(&bench.engine, &request, bench.caller(ROWS)).unwrap();
    let step = Step { runtime: Runtime::Sandbox, ..plan.manifest.scorers[0].clone() };
    plan.manifest.scorers = vec![step.clone()];
    plan.runners.scorers = vec![Arc::new(Runner::new(step, Arc::new(Fake { behaviour, calls: 0 })).unwrap())];
    plan
}

fn run(bench: &Workbench, plan: RunPlan) -> Finished {
    let writer = create_folder(&bench.engine, &plan).unwrap();
    execute(&bench.engine, plan, writer).unwrap()
}

/// Each row's value or error code.
fn results(run: &Run) -> Vec<String> {
    let index = run.index().unwrap();
    let mut reader = index.reader().unwrap();
    let describe = |slot| {
        let call = reader.call(slot, 0).unwrap().unwrap();
        let value = call.feedback().first().and_then(|feedback| feedback.outcome.number());
        call.failure().map(|failure| failure.code.clone()).or(value.map(|value| value.to_string())).unwrap_or_default()
    };
    index.slots().map(describe).collect()
}

/// The results, which must be the same with one worker and with four, and with and without an adapter.
fn results_every_way(
    scorer: &str,
    behaviour: impl Fn(u32, i32) -> Result<i32, Failure> + Send + Sync + 'static,
) -> Vec<String> {
    let behaviour: Behaviour = Arc::new(behaviour);
    let mut all = Vec::new();
    for (predicts, jobs) in [(false, 1), (false, 4), (true, 1), (true, 4)] {
        let bench = Workbench::new();
        all.push(results(&run(&bench, plan(&bench, predicts, scorer, jobs, behaviour.clone())).run));
    }
    all.dedup();
    assert_eq!(all.len(), 1);
    all.remove(0)
}

fn out_of_fuel() -> Result<i32, Failure> {
    Err(Failure::new(code::FUEL_EXHAUSTED, "it ran out"))
}

#[test]
fn an_instance_serves_a_growing_chunk_of_rows_or_conversations() {
    let by_row = results_every_way("echo#answers", |_, calls| Ok(calls));
    assert_eq!(by_row[6..16], ["1", "1", "1", "2", "1", "2", "1", "2", "3", "1"]);
    let by_conversation = results_every_way("echo#chats", |_, calls| Ok(calls));
    assert!(by_conversation.iter().step_by(4).eq(&by_row[..ROWS / 4]));
    assert_eq!(by_conversation.iter().filter(|result| result.is_empty()).count(), ROWS / 4 * 3);
}

#[test]
fn a_row_that_hits_a_limit_on_a_used_instance_gets_a_fresh_one() {
    let results = results_every_way("echo#answers", |_, calls| if calls > 2 { out_of_fuel() } else { Ok(calls) });
    assert!(results.iter().all(|result| result == "1" || result == "2"));
}

#[test]
fn a_scorer_is_abandoned_after_twenty_limit_errors_in_row_order() {
    let is_stuck = |row| (10..29).contains(&row) || (90..110).contains(&row);
    let results = results_every_way("echo#answers", move |row, _| if is_stuck(row) { out_of_fuel() } else { Ok(1) });
    let expected = |row| match row {
        110.. => code::ABANDONED,
        _ if is_stuck(row) => code::FUEL_EXHAUSTED,
        _ => "1",
    };
    assert_eq!(results, (0..ROWS as u32).map(expected).collect::<Vec<_>>());
}

#[test]
fn a_panic_in_a_pure_scorer_interrupts_the_run_and_resuming_pays_for_no_prediction_twice() {
    let bench = Workbench::new();
    let panics: Behaviour = Arc::new(|row, calls| if row == 77 { panic!("a fault in the host") } else { Ok(calls) });
    let stopped = run(&bench, plan(&bench, true, "echo#answers", 4, panics));
    assert_eq!(stopped.summary.status, Status::Interrupted);
    assert!(stopped.interruption.unwrap().to_string().contains("a worker crashed"));

    let mended = RunPlan { source: None, ..plan(&bench, true, "echo#answers", 2, Arc::new(|_, calls| Ok(calls))) };
    let finished = execute(&bench.engine, mended, Writer::reopen(&stopped.run).unwrap()).unwrap();
    assert_eq!(results(&finished.run), results_every_way("echo#answers", |_, calls| Ok(calls)));
    assert_eq!(bench.program.predictions.load(Relaxed), ROWS);
}
