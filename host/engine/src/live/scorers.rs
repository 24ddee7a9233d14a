//! Scorers that stay loaded, and the way of a batch to them.

use std::ffi::OsString;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use scorebox_broker::Broker;
use scorebox_data::{Batch, Mapper, Mappers, SessionView, View, conversation_of};
use scorebox_model::{Arguments, Failure, Isolation, Row, Runtime, Scope, Step, code};
use scorebox_store::{Call, CallResult, Manifest};
use scorebox_suite::RunRequest;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::{JoinError, JoinSet};

use super::job::{Lane, within};
use super::pending::{Pending, Running};
use super::worker::Worker;
use crate::backend::{ReusedInstance, Runner};
use crate::engine::Engine;
use crate::error::Result;
use crate::execute::{StorageQuota, Way, gather, of_loose_row};
use crate::monitor::lock;
use crate::plan::{self, Caller, RowsFrom, ScorerPlan};

/// Where the sandbox is, when the rows are other people's.
#[derive(Clone)]
pub enum Boundary {
    /// In a confined process. This is the command that runs [`work_main`](crate::work_main).
    Worker(Vec<OsString>),
    /// In this process, beside its keys.
    InProcess,
}

/// Scorers that are ready for any number of batches, from any thread.
pub struct Live {
    pub(crate) manifest: Manifest,
    pub(crate) broker: Broker,
    steps: Arc<[Step]>,
    scorers: Arc<[Scorer]>,
    worker: Option<Arc<Worker>>,
    mappers: Mappers,
    /// How many parts a batch is cut into, each for a thread.
    pieces: usize,
    /// Bounds the threads that each hold a confined process.
    processes: Arc<Semaphore>,
    rows_begun: AtomicU32,
    runtime: Handle,
}

struct Scorer {
    runner: Runner,
    /// Bounds its calls that wait on the outside.
    turns: Semaphore,
    /// Used if it keeps state.
    only_instance: Mutex<ReusedInstance>,
}

/// A lane, with the places of its results.
struct Placed {
    lane: Lane,
    places: Vec<usize>,
}

impl Live {
    /// The scorers of `request`, for the calling program's own rows. Their instances may outlast a batch.
    pub fn for_caller(engine: &Engine, request: &RunRequest, caller: Caller) -> Result<Self> {
        let plan = plan::only_scorers(engine, request, caller, RowsFrom::Caller)?;
        Self::new(request, plan, None)
    }

    /// The same for rows of different people. No plugin can carry anything from one batch to another.
    pub fn for_strangers(engine: &Engine, request: &RunRequest, boundary: &Boundary) -> Result<Self> {
        let mut plan = plan::only_scorers(engine, request, Caller::default(), RowsFrom::Strangers)?;
        for Runner { step, .. } in &plan.runners {
            if step.runtime == Runtime::Confined && step.isolation != Isolation::Any {
                engine.monitor.note(&format!(
                    "{} gets a new process each time, which is slow. If you trust it to remember nothing, set isolation=\"any\"",
                    step.name
                ));
            }
        }
        let worker = match boundary {
            Boundary::Worker(command) => Worker::take_over(engine, command, &mut plan.runners)?,
            Boundary::InProcess => None,
        };
        Self::new(request, plan, worker)
    }

    fn new(request: &RunRequest, plan: ScorerPlan, worker: Option<Arc<Worker>>) -> Result<Self> {
        let ScorerPlan { manifest, runners, pace, broker } = plan;
        let scorer = |runner: Runner| {
            // Sandboxed callers may start ahead of the broker's turn, so that it is never idle.
            let turns = if runner.client.is_some() { pace.concurrency * 3 / 2 } else { pace.concurrency };
            Scorer { runner, turns: Semaphore::new(turns), only_instance: Mutex::default() }
        };
        Ok(Self {
            steps: manifest.scorers.clone().into(),
            scorers: runners.into_iter().map(scorer).collect(),
            manifest,
            broker,
            worker,
            mappers: Mappers::new(&request.map)?,
            // More than the threads asked for, so that the first are scored while the last are read.
            pieces: 2 * pace.jobs - 1,
            processes: Arc::new(Semaphore::new(pace.concurrency)),
            rows_begun: AtomicU32::new(0),
            runtime: scorebox_http::runtime()?.handle().clone(),
        })
    }

    /// What each scorer is called, reads and gives.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Reads `batch` on this thread, and starts to score it on others. If a row is malformed, nothing is paid for.
    pub fn start(&self, batch: &Batch) -> Result<Pending> {
        self.start_some(batch, &|_, _| true)
    }

    /// The same for those calls that are `wanted`, by row and scorer. The others count as skipped.
    pub fn start_some(&self, batch: &Batch, wanted: &dyn Fn(usize, usize) -> bool) -> Result<Pending> {
        if batch.is_empty() {
            return Ok(Pending::new(self.steps.clone(), 0));
        }
        if let Some(Ok(pending)) = self.mappers.standard().map(|mapper| self.start_with(mapper, batch, wanted)) {
            return Ok(pending);
        }
        self.start_with(&self.mappers.for_batch(batch)?, batch, wanted)
    }

    fn start_with(&self, mapper: &Mapper, batch: &Batch, wanted: &dyn Fn(usize, usize) -> bool) -> Result<Pending> {
        let mut pending = Pending::new(self.steps.clone(), batch.len());
        let first_number = self.rows_begun.fetch_add(batch.len() as u32, Relaxed);
        let start_ms = chrono::Utc::now().timestamp_millis();
        let empty_lane = |scorer: usize, first_row: usize| {
            let first_number = first_number.wrapping_add(first_row as u32);
            let lane = Lane { scorer, seed: self.manifest.seed, start_ms, first_number, arguments: Vec::new() };
            Placed { lane, places: Vec::new() }
        };
        let mut lanes: Vec<Placed> = (0..self.steps.len()).map(|scorer| empty_lane(scorer, 0)).collect();
        let has_session_scorer = self.steps.iter().any(|step| step.plan.scope == Scope::Session);
        let mut turns = Vec::new();

        for piece in pieces(batch.len(), self.pieces) {
            for place in piece.clone() {
                let row = mapper.row(batch, place)?;
                self.select_row(&row, place, wanted, &mut lanes, &mut pending);
                if has_session_scorer {
                    turns.push(row);
                }
            }
            let ready = lanes.iter_mut().filter(|placed| self.way(placed) == Way::Pure && !placed.places.is_empty());
            let ready = ready.map(|placed| std::mem::replace(placed, empty_lane(placed.lane.scorer, piece.end)));
            self.start_pure(ready.collect(), &mut pending);
        }
        if has_session_scorer {
            self.select_conversations(turns, wanted, &mut lanes, &mut pending);
        }
        // These have effects, or need every row, so they have waited until all were found sound.
        for placed in lanes.into_iter().filter(|placed| !placed.places.is_empty()) {
            match self.way(&placed) {
                Way::Pure => self.start_pure(vec![placed], &mut pending),
                Way::InOrder => self.start_in_order(placed, &mut pending),
                Way::Remote => pending.running.push((placed.places, self.start_remote(placed.lane))),
            }
        }
        Ok(pending)
    }

    fn way(&self, placed: &Placed) -> Way {
        Way::of(&self.steps[placed.lane.scorer])
    }

    fn with_scope(&self, scope: Scope) -> impl Iterator<Item = (usize, &Runner)> {
        let runners = self.scorers.iter().map(|scorer| &scorer.runner).enumerate();
        runners.filter(move |(_, runner)| runner.step.plan.scope == scope)
    }

    fn select_row(
        &self,
        row: &Row<'_>,
        place: usize,
        wanted: &dyn Fn(usize, usize) -> bool,
        lanes: &mut [Placed],
        pending: &mut Pending,
    ) {
        let view = View::new(row, self.manifest.answer.as_deref());
        for (scorer, runner) in self.with_scope(Scope::Row).filter(|(scorer, _)| wanted(place, *scorer)) {
            lanes[scorer].add(place * self.steps.len() + scorer, runner.select(row, &view, None), pending);
        }
    }

    /// As in a run, a conversation's result goes with its first turn.
    fn select_conversations(
        &self,
        mut rows: Vec<Row<'_>>,
        wanted: &dyn Fn(usize, usize) -> bool,
        lanes: &mut [Placed],
        pending: &mut Pending,
    ) {
        let (conversations, loose_rows) =
            gather((0..).zip(&rows).map(|(place, row)| (place, conversation_of(row, place))));
        let position = |place: u32, scorer: usize| place as usize * self.steps.len() + scorer;
        for (scorer, _) in self.with_scope(Scope::Session) {
            for &place in loose_rows.iter().filter(|place| wanted(**place as usize, scorer)) {
                pending.calls[position(place, scorer)] = of_loose_row(conversations.len());
            }
        }
        for places in &conversations {
            let turns: Vec<Row<'_>> = places.iter().map(|place| std::mem::take(&mut rows[*place as usize])).collect();
            let view = SessionView::new(&turns, self.manifest.answer.as_deref());
            for (scorer, runner) in self.with_scope(Scope::Session) {
                if wanted(places[0] as usize, scorer) {
                    lanes[scorer].add(position(places[0], scorer), runner.select_session(&turns, &view, None), pending);
                    for &later in &places[1..] {
                        pending.calls[position(later, scorer)].result = CallResult::LaterTurn;
                    }
                }
            }
        }
    }

    fn start_pure(&self, mut here: Vec<Placed>, pending: &mut Pending) {
        if let Some(worker) = &self.worker {
            let is_sandboxed = |placed: &mut Placed| self.steps[placed.lane.scorer].runtime == Runtime::Sandbox;
            let (lanes, places) = unzipped(here.extract_if(.., is_sandboxed));
            if !lanes.is_empty() {
                pending.running.push((places, worker.score(lanes).boxed()));
            }
        }
        let (lanes, places) = unzipped(here);
        if lanes.is_empty() {
            return;
        }
        let is_confined = lanes.iter().any(|lane| self.steps[lane.scorer].runtime == Runtime::Confined);
        let start = self.thread(pending, move |scorers, is_wanted| {
            lanes.iter().flat_map(|lane| lane.score(&scorers[lane.scorer].runner, is_wanted)).collect()
        });
        if !is_confined {
            return pending.running.push((places, start()));
        }
        let processes = self.processes.clone();
        let in_turn = async move {
            let _turn = processes.acquire().await;
            start().await
        };
        pending.running.push((places, in_turn.boxed()));
    }

    fn start_in_order(&self, Placed { lane, places }: Placed, pending: &mut Pending) {
        let start = self.thread(pending, move |scorers, is_wanted| {
            let Scorer { runner, only_instance, .. } = &scorers[lane.scorer];
            lane.score_on(runner, &mut lock(only_instance), is_wanted)
        });
        pending.running.push((places, start()));
    }

    /// What starts `work` on a thread of its own, so that one that loops holds up no other.
    fn thread<W>(&self, pending: &Pending, work: W) -> impl FnOnce() -> Running + Send + use<W>
    where
        W: FnOnce(&[Scorer], &dyn Fn() -> bool) -> Vec<Call> + Send + 'static,
    {
        let scorers = self.scorers.clone();
        let interest = Arc::downgrade(&pending.interest);
        let runtime = self.runtime.clone();
        move || {
            let thread = runtime.spawn_blocking(move || work(&scorers, &|| interest.strong_count() > 0));
            thread.map(|ended| ended.map_err(crashed)).boxed()
        }
    }

    fn start_remote(&self, mut lane: Lane) -> Running {
        let mut tasks = JoinSet::new();
        for (place, arguments) in std::mem::take(&mut lane.arguments).into_iter().enumerate() {
            let scorers = self.scorers.clone();
            let (scorer, attempt, slot) = (lane.scorer, lane.attempt(), lane.slot(place));
            let task = async move {
                let Scorer { runner, turns, .. } = &scorers[scorer];
                let argument_bytes = arguments.size();
                (place, runner.score(arguments, attempt, slot, turns).await, argument_bytes)
            };
            tasks.spawn_on(task, &self.runtime);
        }
        let mut quota = StorageQuota::of_scorer(&self.steps[lane.scorer]);
        async move {
            let mut calls: Vec<Call> = vec![Ok(Vec::new()).into(); tasks.len()];
            while let Some(ended) = tasks.join_next().await {
                let (place, call, argument_bytes) = ended.map_err(crashed)?;
                calls[place] = within(&mut quota, call, argument_bytes);
            }
            Ok(calls)
        }
        .boxed()
    }
}

impl Placed {
    fn add(&mut self, position: usize, selected: std::result::Result<Arguments<'_>, Call>, pending: &mut Pending) {
        match selected {
            Ok(arguments) => {
                self.lane.arguments.push((&arguments).into());
                self.places.push(position);
            }
            Err(call) => pending.calls[position] = call,
        }
    }
}

fn unzipped(all: impl IntoIterator<Item = Placed>) -> (Vec<Lane>, Vec<usize>) {
    let mut lanes = Vec::new();
    let mut places = Vec::new();
    for placed in all {
        lanes.push(placed.lane);
        places.extend(placed.places);
    }
    (lanes, places)
}

fn pieces(rows: usize, count: usize) -> impl Iterator<Item = Range<usize>> {
    let size = rows.div_ceil(count);
    (0..rows).step_by(size).map(move |start| start..rows.min(start + size))
}

fn crashed(cause: JoinError) -> Failure {
    Failure::new(code::TRAP, format!("the call crashed, which is a fault in scorebox; please report it: {cause}"))
}
