//! The loop that finds what is new.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use scorebox_analysis::Verdict;
use scorebox_mlflow::{Follower, LiveTrace};
use scorebox_model::text::counted;
use scorebox_model::{MlflowAddress, Scope};
use scorebox_suite::{DataRef, RunRequest};

use super::assessor::Assessor;
use super::options::{WatchOptions, milliseconds, now_ms};
use super::place::Place;
use super::window::Window;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result, bail, ensure};
use crate::live::{Allowance, Live};

/// How far back each turn looks. Most traces arrive within this of their start.
const RECENT_MS: i64 = 15_000;
/// A sweep that finds nothing takes this fraction of the time, to spare the server.
const SWEEP_SHARE: u32 = 10;
/// How many traces or conversations are scored together. A kill loses their calls.
const AT_ONCE: usize = 100;

/// Scores the traces that `request` names until it is stopped, or `once`. Gives the verdict on the last of them.
pub fn watch(engine: &Engine, request: &RunRequest, options: &WatchOptions) -> Result<Verdict> {
    let Some(DataRef::Mlflow { address: MlflowAddress::Traces { filter }, .. }) = &request.data else {
        bail!("`watch` follows traces; name them as mlflow:/traces, or mlflow:/traces?filter=FILTER");
    };
    ensure!(options.sample_rate > 0.0 && options.sample_rate <= 1.0, "--sample-rate must be above 0, and at most 1");
    let client = engine.mlflow()?;
    let mut request = request.clone();
    for gate in request.gates.extract_if(.., |gate| gate.contains("no_regression")) {
        engine.monitor.note(&format!("Leaving out the gate `{gate}`, as live traces have no baseline"));
    }
    let live = Live::for_strangers(engine, &request, &options.boundary)?;

    let mut outage = Outage { engine, is_on: false };
    let follower = loop {
        match client.follow(request.settings.experiment.as_deref(), filter) {
            Err(cause) if cause.is_unreachable() && !options.once => outage.begin(&cause),
            outcome => break outcome?,
        }
        if !pause(engine, options.interval) {
            return Ok(Verdict::Passed);
        }
    };
    let mut watcher = Watcher::new(Assessor { engine, live: &live, follower: &follower }, options, &follower)?;
    let mut has_worked = false;
    loop {
        let is_behind = match watcher.turn() {
            Ok(is_behind) => {
                outage.end();
                has_worked = true;
                is_behind
            }
            // Once the settings have been seen to work, a refusal too may pass.
            Err(cause) => match cause.downcast_ref::<scorebox_mlflow::Error>() {
                _ if engine.monitor.is_stopped() && !options.once => false,
                Some(fault) if !options.once && (has_worked || fault.is_unreachable()) => {
                    outage.begin(fault);
                    false
                }
                Some(fault) if fault.is_unreachable() => return Err(Error::of_kind(ErrorKind::Io, cause)),
                _ => return Err(cause.into()),
            },
        };
        if options.once && !is_behind {
            return Ok(watcher.conclude());
        }
        if !pause(engine, if is_behind { Duration::ZERO } else { options.interval }) {
            watcher.window.log(&engine.monitor);
            return Ok(if options.once { Verdict::Incomplete } else { Verdict::Passed });
        }
    }
}

/// False if the work was stopped.
fn pause(engine: &Engine, time: Duration) -> bool {
    let end = Instant::now() + time;
    while !engine.monitor.is_stopped() && Instant::now() < end {
        std::thread::sleep(Duration::from_millis(20));
    }
    !engine.monitor.is_stopped()
}

/// Says once that the server fails, and once that it is back.
struct Outage<'a> {
    engine: &'a Engine,
    is_on: bool,
}

impl Outage<'_> {
    fn begin(&mut self, cause: &scorebox_mlflow::Error) {
        if !std::mem::replace(&mut self.is_on, true) {
            self.engine.monitor.note(&format!("warning: {cause}; trying on"));
        }
    }

    fn end(&mut self) {
        if std::mem::take(&mut self.is_on) {
            self.engine.monitor.note("MLflow answers again");
        }
    }
}

struct Watcher<'a> {
    assessor: Assessor<'a>,
    options: &'a WatchOptions,
    has_session_scorer: bool,
    place: Place,
    allowance: Allowance,
    window: Window,
    /// The traces that need nothing more, with their starts.
    settled: HashMap<String, i64>,
    /// The newest turn of each conversation that has yet to be scored.
    conversations: HashMap<String, LiveTrace>,
    /// Where the next look at recent traces starts.
    recent_ms: i64,
    sweep: Sweep,
    has_swept: bool,
    /// How many traces the last sweep had to leave for later.
    postponed: usize,
}

struct Sweep {
    began_ms: i64,
    next_ms: i64,
    /// The start of the oldest trace that it had to leave for later.
    held_ms: i64,
    postponed: usize,
    due: Instant,
}

impl Sweep {
    fn from(next_ms: i64) -> Self {
        Self { began_ms: now_ms(), next_ms, held_ms: i64::MAX, postponed: 0, due: Instant::now() }
    }
}

impl<'a> Watcher<'a> {
    fn new(assessor: Assessor<'a>, options: &'a WatchOptions, follower: &Follower) -> anyhow::Result<Self> {
        let Assessor { engine, live, .. } = assessor;
        let mut names: Vec<&str> = live.steps().iter().map(|step| step.name.as_str()).collect();
        names.sort_unstable();
        let identity = format!("{} {names:?}", follower.identity());
        let place = Place::open(&engine.store, &identity, now_ms() - milliseconds(options.lookback))?;
        if !options.once {
            engine.monitor.note(&format!("Watching for traces, with {}", names.join(", ")));
        }
        Ok(Self {
            has_session_scorer: live.steps().iter().any(|step| step.plan.scope == Scope::Session),
            allowance: Allowance::new(live, options.budget_period, Some(place.spending_file())),
            window: Window::new(&live.manifest, options.lookback),
            settled: HashMap::new(),
            conversations: HashMap::new(),
            recent_ms: place.done_before_ms.max(now_ms() - RECENT_MS),
            sweep: Sweep::from(place.done_before_ms),
            has_swept: false,
            postponed: 0,
            assessor,
            options,
            place,
        })
    }

    fn window_start_ms(&self) -> i64 {
        now_ms() - milliseconds(self.options.lookback)
    }

    /// Does the next piece of work, and says whether more is waiting.
    fn turn(&mut self) -> anyhow::Result<bool> {
        self.allowance.renew();
        let mut is_behind = false;
        if !self.options.once {
            let began_ms = now_ms();
            let (traces, next_ms) = self.assessor.follower.page(self.recent_ms)?;
            self.take(traces)?;
            self.recent_ms = next_ms.unwrap_or(self.recent_ms.max(began_ms - RECENT_MS));
            is_behind = next_ms.is_some();
        }
        if self.sweep.due <= Instant::now() {
            is_behind |= self.sweep_on()?;
        }
        // Before that, later turns and earlier results are still missing.
        if self.has_swept {
            self.score_quiet_conversations()?;
            self.window.report(self.window_start_ms(), &self.assessor.engine.monitor)?;
        }
        Ok(is_behind)
    }

    /// Takes the sweep's next page, and says whether the one after it should follow at once.
    fn sweep_on(&mut self) -> anyhow::Result<bool> {
        let began = Instant::now();
        let (traces, next_ms) = self.assessor.follower.page(self.sweep.next_ms)?;
        let search_time = began.elapsed();
        let settled_before = self.settled.len();
        for start_ms in self.take(traces)? {
            self.sweep.held_ms = self.sweep.held_ms.min(start_ms);
            self.sweep.postponed += 1;
        }
        let has_found_work = self.settled.len() > settled_before;
        let is_behind = next_ms.is_some() && (!self.has_swept || has_found_work);
        let spent_in_vain = if has_found_work { search_time } else { began.elapsed() };
        match next_ms {
            Some(next_ms) => self.sweep.next_ms = next_ms,
            None => self.end_sweep()?,
        }
        self.sweep.due = Instant::now() + if is_behind { Duration::ZERO } else { spent_in_vain * SWEEP_SHARE };
        Ok(is_behind)
    }

    fn end_sweep(&mut self) -> anyhow::Result<()> {
        let unscored = self.conversations.values().map(LiveTrace::start_ms);
        let latest_ms = self.sweep.began_ms - milliseconds(self.options.lookback);
        let done_before_ms = unscored.fold(latest_ms.min(self.sweep.held_ms), i64::min).max(self.place.done_before_ms);
        self.place.move_to(done_before_ms)?;
        self.settled.retain(|_, start_ms| *start_ms >= done_before_ms);
        let is_refusing = self.assessor.live.broker.is_refusing();
        let postponed = if is_refusing { self.sweep.postponed } else { 0 };
        if std::mem::replace(&mut self.postponed, postponed) == 0 && postponed > 0 {
            let traces = counted(postponed as u64, "trace");
            self.assessor
                .engine
                .monitor
                .note(&format!("warning: {traces} must wait for the next budget, or for a model"));
        }
        self.sweep = Sweep::from(done_before_ms);
        self.has_swept = true;
        Ok(())
    }

    /// Scores those of `traces` that are new, and gives the starts of those that must wait.
    fn take(&mut self, traces: Vec<LiveTrace>) -> anyhow::Result<Vec<i64>> {
        let now_ms = now_ms();
        let mut chosen = Vec::new();
        for trace in traces {
            if self.settled.contains_key(trace.id()) || !trace.is_complete(now_ms) {
                continue;
            }
            let conversation = trace.conversation().filter(|_| self.has_session_scorer);
            if self.options.samples(conversation.as_deref().unwrap_or(trace.id())) {
                chosen.push(trace);
            }
        }
        let mut waiting = Vec::new();
        for traces in chosen.chunks(AT_ONCE) {
            for (trace, calls) in traces.iter().zip(self.assessor.traces(traces, self.window_start_ms())?) {
                let Some(calls) = calls else {
                    waiting.push(trace.start_ms());
                    continue;
                };
                self.settled.insert(trace.id().to_owned(), trace.start_ms());
                self.window.add(trace, trace.start_ms(), calls);
                self.note_turn(trace);
            }
        }
        Ok(waiting)
    }

    fn note_turn(&mut self, turn: &LiveTrace) {
        if let Some(id) = turn.conversation().filter(|_| self.has_session_scorer) {
            let newest = self.conversations.entry(id).or_insert_with(|| turn.clone());
            if turn.end_ms() > newest.end_ms() {
                newest.clone_from(turn);
            }
        }
    }

    fn score_quiet_conversations(&mut self) -> anyhow::Result<()> {
        let now_ms = now_ms();
        let quiet_since_ms = now_ms - milliseconds(self.options.quiet);
        let overdue_ms = self.window_start_ms();
        let is_quiet = |turn: &LiveTrace| {
            turn.end_ms() <= quiet_since_ms && (turn.is_complete(now_ms) || turn.start_ms() < overdue_ms)
        };
        let due = self.conversations.iter().filter(|(_, newest)| is_quiet(newest)).map(|(id, _)| id.clone());
        let due: Vec<String> = due.collect();
        for ids in due.chunks(AT_ONCE) {
            let mut quiet_ids = Vec::new();
            let mut quiet = Vec::new();
            for id in ids {
                let turns = self.assessor.follower.conversation(&self.conversations[id])?;
                if turns.iter().all(is_quiet) {
                    quiet_ids.push(id);
                    quiet.push(turns);
                }
            }
            let results = self.assessor.conversations(&quiet, overdue_ms)?;
            let is_refused = results.iter().any(Option::is_none) && self.assessor.live.broker.is_refusing();
            for ((id, turns), calls) in quiet_ids.into_iter().zip(&quiet).zip(results) {
                let Some(calls) = calls else { continue };
                self.conversations.remove(id);
                if let Some((first, last)) = turns.first().zip(turns.last()) {
                    self.window.add(first, last.start_ms(), calls);
                }
            }
            // The rest would be fetched in vain.
            if is_refused {
                self.postponed = self.postponed.max(1);
                break;
            }
        }
        Ok(())
    }

    fn conclude(mut self) -> Verdict {
        let monitor = &self.assessor.engine.monitor;
        self.window.log(monitor);
        if self.settled.is_empty() && self.postponed == 0 {
            monitor.note("There are no traces to score");
        }
        let lacks_results = if self.postponed > 0 { Verdict::Incomplete } else { Verdict::Passed };
        self.window.verdict().max(lacks_results)
    }
}
