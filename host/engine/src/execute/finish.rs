//! From a plan and its folder to a summary. A new run, a resumed one and a merged one all end here.

use std::sync::Arc;

use anyhow::Result;
use scorebox_analysis::{GateResult, Summary, Verdict};
use scorebox_broker::Broker;
use scorebox_mlflow::{Client, Upload, UploadOptions, Uploaded};
use scorebox_model::Spending;
use scorebox_model::secret::redacted;
use scorebox_store::{Manifest, Run, Status, Writer};

use super::scoring::Scoring;
use super::stages;
use crate::cache;
use crate::engine::Engine;
use crate::error::Error;
use crate::plan::{RunPlan, Source};
use crate::trust::DatasetPermit;

/// How a run ended.
pub struct Finished {
    /// Its folder.
    pub run: Run,
    /// Its metrics and gates, over the rows that have results.
    pub summary: Summary,
    /// Why it stopped early, unless it was asked to.
    pub interruption: Option<Error>,
    /// How its upload to MLflow ended.
    pub upload: Option<Result<Uploaded, String>>,
}

impl Finished {
    /// A stored run, with nothing done to it.
    pub fn as_it_stands(engine: &Engine, run: Run) -> crate::Result<Self> {
        Ok(Self { summary: engine.summarize(&run)?, run, interruption: None, upload: None })
    }

    /// What decides the exit code.
    pub fn verdict(&self) -> Verdict {
        if matches!(self.upload, Some(Err(_))) { Verdict::Incomplete } else { self.summary.verdict() }
    }

    /// Why the verdict is not a pass.
    pub fn shortfalls(&self) -> Vec<String> {
        let gates = self.summary.gates.iter().filter_map(GateResult::shortfall);
        let upload = self.upload.iter().filter_map(|upload| upload.clone().err());
        self.summary.incomplete.iter().cloned().chain(gates).chain(upload).collect()
    }
}

/// Does what the folder of `writer` lacks. An error means that the run failed for good; any other stop can be resumed.
pub fn execute(engine: &Engine, plan: RunPlan, writer: Writer) -> Result<Finished> {
    let RunPlan { manifest, runners, pace, source, baseline, broker, spent_elsewhere, tracker, leaves_mlflow_run_open } =
        plan;
    let is_paid = runners.iter().any(|runner| !runner.step.is_pure());
    if is_paid && let Some(broker) = &broker {
        charge_to_run(broker, &writer, spent_elsewhere)?;
    }
    if let Some(baseline) = &baseline {
        writer.keep_baseline(baseline)?;
    }
    let scoring = Scoring::new(engine, writer, runners, pace)?;
    let execution = Execution { engine, scoring, is_paid, tracker, leaves_mlflow_run_open };

    let outcome = execution.run(source.as_ref());
    // A cache that cannot be changed has not grown either.
    let _ = cache::trim(&engine.setup.cache_dir, engine.setup.max_cache_bytes);
    let permit = DatasetPermit::of(&engine.setup.cache_dir, &manifest);
    match outcome {
        Ok(Some(finished)) => {
            permit.withdraw();
            Ok(finished)
        }
        Ok(None) => execution.interrupted(None),
        Err(cause) if can_be_resumed_after(&cause) => execution.interrupted(Some(cause.into())),
        Err(cause) => {
            permit.withdraw();
            execution.record_failure(&cause)?;
            Err(cause)
        }
    }
}

/// Stores all rows of `source` in the folder of `writer`, and calls none of the steps of `plan`.
pub fn store_rows(engine: &Engine, plan: RunPlan, writer: Writer, source: &Source) -> Result<()> {
    let scoring = Scoring::new(engine, writer, plan.runners, plan.pace)?;
    let stored = stages::store_rows(&scoring, source);
    for note in source.mapper.notes() {
        engine.monitor.note(&note);
    }
    stored
}

/// Starts `broker` from what the run has paid for, and keeps the total in its folder, so that caps hold over all the
/// processes that work on it.
fn charge_to_run(broker: &Broker, writer: &Writer, elsewhere: Spending) -> Result<()> {
    let mut recorder = writer.spending_recorder();
    // A disk that refuses this also refuses the call's result, which stops the run.
    broker
        .carry_on(writer.run().spending()? + elsewhere, Box::new(move |total| _ = recorder.record(total - elsewhere)));
    Ok(())
}

fn can_be_resumed_after(cause: &anyhow::Error) -> bool {
    let is_too_large = matches!(cause.downcast_ref(), Some(scorebox_store::Error::TooLarge(_)));
    let lacks_attempts = matches!(cause.downcast_ref(), Some(scorebox_analysis::Error::Attempts(_)));
    !is_too_large && !lacks_attempts && !cause.is::<scorebox_data::Error>()
}

struct Execution<'a> {
    engine: &'a Engine,
    scoring: Arc<Scoring>,
    is_paid: bool,
    tracker: Option<Client>,
    leaves_mlflow_run_open: bool,
}

impl Execution<'_> {
    /// Nothing, if it was stopped.
    fn run(&self, mut source: Option<&Source>) -> Result<Option<Finished>> {
        let Self { engine, scoring, .. } = self;
        // Bad data should show before anything is paid for or uploaded.
        let has_tasks = scoring.run.manifest().settings.attempts_by.is_some();
        let checks_data_first = self.is_paid || self.tracker.is_some() || has_tasks;
        if let Some(source) = source.take_if(|source| checks_data_first || !source.is_streamed) {
            self.noting_findings(Some(source), || stages::store_rows(scoring, source))?;
        }
        if engine.monitor.is_stopped() {
            return Ok(None);
        }
        scorebox_analysis::check_attempts(&scoring.run)?;
        let upload = self.tracker.as_ref().map(|tracker| self.start_upload(tracker));
        self.noting_findings(source, || stages::score(scoring, source))?;
        if engine.monitor.is_stopped() {
            return Ok(None);
        }
        let (run, summary) = self.conclude()?;
        Ok(Some(self.finish_upload(run, summary, upload)))
    }

    /// Does `work`, and passes on what it brought to light about the columns of `source`.
    fn noting_findings(&self, source: Option<&Source>, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(source) = source else { return work() };
        let known = source.mapper.notes();
        let outcome = work();
        for note in source.mapper.notes() {
            if !known.contains(&note) {
                self.engine.monitor.note(&note);
            }
        }
        outcome
    }

    /// Marks the run finished, and records its metrics.
    fn conclude(&self) -> Result<(Run, Summary)> {
        let totals = stages::compute_totals(&self.scoring)?;
        self.scoring.with_writer(|writer| {
            let finished = writer.run().with_manifest(|manifest| {
                manifest.status = Status::Finished;
                manifest.totals = totals;
                manifest.finished_ms = Some(chrono::Utc::now().timestamp_millis());
            });
            let summary = self.engine.summarize(&finished)?;
            if self.is_paid {
                writer.sync()?;
            }
            writer.update(|manifest| {
                *manifest = Manifest {
                    metrics: summary.metrics.clone(),
                    intervals: summary.intervals(),
                    ..finished.manifest().clone()
                }
            })?;
            self.engine.monitor.scoring.set("", 0, 0);
            Ok((writer.run().clone(), summary))
        })
    }

    fn start_upload(&self, tracker: &Client) -> Upload {
        let settings = &self.scoring.run.manifest().settings;
        let monitor = self.engine.monitor.clone();
        let options = UploadOptions {
            experiment: settings.experiment.clone(),
            rows: settings.mlflow_rows,
            leave_open: self.leaves_mlflow_run_open,
            stop: monitor.stop.clone(),
            note: Arc::new({
                let monitor = monitor.clone();
                move |note| monitor.note(note)
            }),
            progress: Arc::new(move |progress| monitor.upload.set("Uploading", progress.done, progress.total)),
        };
        tracker.upload(self.scoring.run.folder(), options)
    }

    fn finish_upload(&self, run: Run, mut summary: Summary, upload: Option<Upload>) -> Finished {
        let monitor = &self.engine.monitor;
        if upload.is_some() {
            (monitor.scored)(&summary);
        }
        let upload = upload.map(|upload| upload.finish().map_err(redacted));
        monitor.upload.set("", 0, 0);
        summary.mlflow_run_id = scorebox_mlflow::logged_run_id(&run);
        Finished { run, summary, interruption: None, upload }
    }

    /// Nothing is written: a manifest that still says `running` reads as interrupted once we are gone, even if the disk
    /// is full.
    fn interrupted(&self, interruption: Option<Error>) -> Result<Finished> {
        let run = self
            .scoring
            .with_writer(|writer| writer.run().with_manifest(|manifest| manifest.status = Status::Interrupted));
        Ok(Finished { summary: self.engine.summarize(&run)?, run, interruption, upload: None })
    }

    fn record_failure(&self, cause: &anyhow::Error) -> Result<()> {
        Ok(self.scoring.with_writer(|writer| {
            writer.update(|manifest| {
                manifest.status = Status::Failed;
                manifest.error = Some(redacted(cause));
            })
        })?)
    }
}
