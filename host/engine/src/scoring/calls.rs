//! The pass for whatever waits on the outside: predictions, judges and programs. Each slot is a task, and each
//! result is stored as it arrives, so a kill costs only the calls in flight.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use scorebox_data::{OwnedArguments, View};
use scorebox_model::{Failure, Json, Row, code};
use scorebox_store::{Call, CallStatus, Prediction, Slot};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::Scoring;
use super::recorder::abandoned;
use super::streak::Streaks;
use crate::monitor::lock;

/// Predictions are made one at a time until one succeeds. After this many failures the app is taken to be broken.
const TRIAL_ROWS: u64 = 3;

/// Runs tasks that make calls, a bounded number at a time.
pub struct Tasks {
    pub caller: Arc<Caller>,
    running: JoinSet<Result<()>>,
}

/// What the tasks share.
pub struct Caller {
    scoring: Arc<Scoring>,
    adapter_turns: Semaphore,
    scorer_turns: Vec<Semaphore>,
    streaks: Vec<Mutex<Streaks>>,
}

impl Tasks {
    pub fn new(scoring: &Arc<Scoring>) -> Self {
        let pace = scoring.pace;
        // Sandboxed callers may start ahead of the broker's turn, so that it is never idle.
        let turns = |runner: &Arc<crate::runner::Runner>| match (runner.step.is_pure(), &runner.client) {
            (true, _) => Semaphore::new(pace.jobs),
            (false, None) => Semaphore::new(pace.concurrency),
            (false, Some(_)) => Semaphore::new(Semaphore::MAX_PERMITS),
        };
        let scorer_turns = scoring.runners.scorers.iter().map(turns).collect();
        let streaks = scoring.runners.scorers.iter().map(|_| Mutex::default()).collect();
        let adapter_turns = Semaphore::new(pace.concurrency);
        let caller = Caller { scoring: scoring.clone(), adapter_turns, scorer_turns, streaks };
        Self { caller: Arc::new(caller), running: JoinSet::new() }
    }

    /// Starts `task` once there is room. False if the run was stopped instead.
    pub async fn start(&mut self, task: impl Future<Output = Result<()>> + Send + 'static) -> Result<bool> {
        let pace = self.caller.scoring.pace;
        let has_room = self.wait_for((pace.concurrency * 3 / 2).max(pace.jobs) - 1).await?;
        if has_room {
            self.running.spawn(task);
        }
        Ok(has_room)
    }

    /// Waits until at most `remaining` tasks run. False if the run was stopped first.
    pub async fn wait_for(&mut self, remaining: usize) -> Result<bool> {
        let monitor = &self.caller.scoring.monitor;
        while self.running.len() > remaining && !monitor.is_stopped() {
            if let Ok(Some(ended)) = tokio::time::timeout(Duration::from_millis(50), self.running.join_next()).await {
                ended??;
            }
        }
        if monitor.is_stopped() {
            self.running.shutdown().await;
        }
        Ok(!monitor.is_stopped())
    }
}

impl Caller {
    /// `place` numbers the scorer's calls in row order.
    pub async fn call(
        &self,
        scorer: usize,
        slot: Slot,
        place: usize,
        arguments: Result<OwnedArguments, Failure>,
    ) -> Call {
        let scoring = &self.scoring;
        let attempt = scoring.attempt(scoring.todo.call_status(scorer, slot).has_error());
        match arguments {
            Err(failure) => Err(failure).into(),
            Ok(_) if lock(&self.streaks[scorer]).abandons(place) => abandoned(),
            Ok(arguments) => {
                let runner = scoring.runners.scorers[scorer].clone();
                let call = runner.score(arguments, attempt, slot, &self.scorer_turns[scorer]).await;
                if CallStatus::of(&call) == CallStatus::Limited {
                    lock(&self.streaks[scorer]).note_limited(place);
                }
                call
            }
        }
    }

    /// Stores `calls` of `scorer`, all or none.
    pub fn record(&self, scorer: usize, calls: impl IntoIterator<Item = (Slot, Call)>) -> Result<()> {
        let mut recorder = lock(&self.scoring.recorder);
        calls.into_iter().for_each(|(slot, call)| recorder.add_call(slot, scorer, call));
        Ok(recorder.flush()?)
    }

    async fn predict(&self, slot: Slot, row: &Row<'_>, broken: Option<&Failure>) -> Result<Prediction> {
        let scoring = &self.scoring;
        let adapter = scoring.runners.adapter.as_ref().expect("only a run with an adapter predicts");
        let arguments = match broken {
            Some(failure) => Err(failure.clone()),
            None => View::new(row, None).arguments(&adapter.selector).map(|arguments| OwnedArguments::from(&arguments)),
        };
        let attempt = scoring.attempt(scoring.todo.prediction_status(slot).has_error());
        let prediction = match arguments {
            Ok(arguments) => {
                adapter.predict(&arguments.borrow(), Json::of(&row.inputs), attempt, slot, &self.adapter_turns).await
            }
            Err(failure) => Prediction { answer: Err(failure), trace: String::new(), usage: None },
        };
        let mut recorder = lock(&scoring.recorder);
        recorder.add_prediction(slot, prediction.clone());
        recorder.flush()?;
        Ok(prediction)
    }

    async fn score(
        &self,
        slot: Slot,
        mut row: Row<'_>,
        prediction: Option<Prediction>,
        scorers: &[usize],
    ) -> Result<()> {
        let scoring = &self.scoring;
        if prediction.is_some() {
            Prediction::replace_outputs(prediction.as_ref(), &mut row);
        }
        let unpredicted =
            prediction.and_then(|prediction| prediction.answer.err()).map(|failure| unpredicted(&failure));
        let selected: Vec<_> = {
            let view = View::new(&row, scoring.run.manifest().answer.as_deref());
            let select = |scorer: usize| match &unpredicted {
                Some(failure) => Err(failure.clone()),
                None => view
                    .arguments(&scoring.runners.scorers[scorer].selector)
                    .map(|arguments| OwnedArguments::from(&arguments)),
            };
            scorers.iter().map(|&scorer| (scorer, select(scorer))).collect()
        };
        let calls = selected.into_iter().map(|(scorer, arguments)| async move {
            let call = self.call(scorer, slot, slot.position(scoring.run.manifest().repeat), arguments).await;
            self.record(scorer, [(slot, call)])
        });
        futures::future::try_join_all(calls).await?;
        scoring.monitor.scoring.advance(1);
        Ok(())
    }
}

/// A scorer's result on a row whose prediction failed.
pub fn unpredicted(failure: &Failure) -> Failure {
    let message = if failure.code == code::PREDICT_ERROR { failure.message.clone() } else { failure.to_string() };
    Failure::new(code::PREDICT_ERROR, message)
}

/// Predicts each slot if the run has an adapter, and scores it with `scorers`.
pub async fn pass(scoring: &Arc<Scoring>, scorers: Vec<usize>) -> Result<()> {
    let Scoring { todo, monitor, runners, run, pace, .. } = scoring.as_ref();
    let index = run.index()?;
    let mut reader = index.reader()?;
    let mut tasks = Tasks::new(scoring);
    let has_worked = index.slots().any(|slot| todo.prediction_status(slot) == CallStatus::Scored);
    let mut trial = Trial { is_over: has_worked || pace.retry_errors, failures: 0, broken: None };
    monitor.scoring.set(
        if runners.adapter.is_some() { "Predicting" } else { "Scoring" },
        0,
        index.slots().len() as u64,
    );

    for slot in index.slots() {
        let wanted: Vec<usize> = scorers.iter().copied().filter(|scorer| todo.wants_call(*scorer, slot)).collect();
        let mut predicts = runners.adapter.is_some() && todo.wants_prediction(slot);
        if wanted.is_empty() && !predicts {
            monitor.scoring.advance(1);
            continue;
        }
        let mut prediction = if predicts { None } else { reader.prediction(slot)? };
        let (row, caller) = (reader.row(slot.row as usize)?.into_owned(), tasks.caller.clone());
        if predicts && !trial.is_over {
            let tried = monitor.unless_stopped(caller.predict(slot, &row, trial.broken.as_ref())).await;
            let Some(tried) = tried.transpose()? else { break };
            trial.note(&tried, |failures| run.manifest().max_errors.allows(failures, index.rows() as u64));
            (prediction, predicts) = (Some(tried), false);
        }
        let task = async move {
            let prediction = if predicts { Some(caller.predict(slot, &row, None).await?) } else { prediction };
            caller.score(slot, row, prediction, &wanted).await
        };
        if !tasks.start(task).await? {
            break;
        }
    }
    tasks.wait_for(0).await.map(drop)
}

/// The first predictions, which show whether the app works before the rest is paid for.
struct Trial {
    is_over: bool,
    failures: u64,
    /// The result of the remaining rows, once the app is taken to be broken.
    broken: Option<Failure>,
}

impl Trial {
    fn note(&mut self, tried: &Prediction, is_allowed: impl Fn(u64) -> bool) {
        match &tried.answer {
            Ok(_) => self.is_over = true,
            // That says something about the row, not about the app.
            Err(failure) if failure.code == code::MISSING_FIELD || self.broken.is_some() => {}
            Err(failure) => {
                self.failures += 1;
                self.is_over = self.failures >= TRIAL_ROWS && is_allowed(self.failures);
                if self.failures >= TRIAL_ROWS && !self.is_over {
                    let message =
                        format!("not tried, as the first {TRIAL_ROWS} predictions failed: {}", failure.message);
                    self.broken = Some(Failure::new(code::PREDICT_ERROR, message));
                }
            }
        }
    }
}
