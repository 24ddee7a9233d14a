//! From a run folder with work left in it to a summary: the part that a new run and a resumed one share.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use scorebox_analysis::{Summary, Verdict};
use scorebox_mlflow::{Client, Upload, UploadOptions, Uploaded, check_metric_name};
use scorebox_model::Step;
use scorebox_model::secret::redacted;
use scorebox_store::{Manifest, Run, Status, Writer};

use crate::Engine;
use crate::run::Settings;
use crate::scoring::{Pace, Runners, Scoring};
use crate::source::Source;
use crate::trust::DatasetPermit;

/// How a run ended.
pub struct Finished {
    /// Its folder.
    pub run: Run,
    /// Its metrics and gates, over the rows that have results.
    pub summary: Summary,
    /// Why it stopped early, unless it was asked to.
    pub interruption: Option<String>,
    /// How its upload to MLflow ended.
    pub upload: Option<Result<Uploaded, String>>,
}

impl Finished {
    /// What decides the exit code.
    pub fn verdict(&self) -> Verdict {
        if matches!(self.upload, Some(Err(_))) { Verdict::Incomplete } else { self.summary.verdict() }
    }
}

pub struct Job {
    pub writer: Writer,
    pub runners: Runners,
    pub pace: Pace,
    pub settings: Settings,
    pub tracker: Option<Client>,
    pub owns_mlflow_run: bool,
}

impl Engine {
    /// The MLflow server to log to, checked before anything is paid for. One that is down does not stop the run.
    pub(crate) fn tracker(&self, settings: &Settings, manifest: &Manifest) -> Result<Option<Client>> {
        if settings.no_mlflow {
            return Ok(None);
        }
        let Some(client) = Client::from_environment(&self.setup.environment)? else { return Ok(None) };
        for step in &manifest.scorers {
            let mut names = step.plan.feedback.iter().flat_map(|declared| &declared.name).chain([&step.name]);
            names.try_for_each(|name| check_metric_name(name)).map_err(|cause| anyhow!(cause))?;
        }
        match client.check() {
            Err(cause) if !cause.is_unreachable() => Err(cause.into()),
            _ => Ok(Some(client)),
        }
    }

    pub(crate) fn complete(&self, job: Job, mut source: Option<Source>) -> Result<Finished> {
        let Job { writer, runners, pace, settings, tracker, owns_mlflow_run } = job;
        let run = writer.run().clone();
        let manifest = run.manifest();
        let is_paid = !manifest.steps().all(Step::is_pure);
        let scoring = Scoring::new(self, writer, runners, pace)?;
        let first_notes = source.as_ref().map(|source| source.mapper.notes()).unwrap_or_default();
        let note_findings = |source: &Source| {
            let notes = source.mapper.notes();
            notes.iter().filter(|note| !first_notes.contains(note)).for_each(|note| self.monitor.note(note));
        };

        let mut upload = None;
        let mut work = || -> Result<()> {
            let must_check_first = is_paid || tracker.is_some() || manifest.predict.is_some();
            if let Some(source) =
                source.take_if(|source| must_check_first || source.is_fleeting || source.shard.is_some())
            {
                let stored = scoring.store_rows(&source);
                note_findings(&source);
                stored?;
            }
            if self.monitor.is_stopped() {
                return Ok(());
            }
            upload = tracker.as_ref().map(|tracker| self.start_upload(tracker, &run, &settings, owns_mlflow_run));
            let scored = scoring.score(self, source.as_ref());
            if let Some(source) = &source {
                note_findings(source);
            }
            scored
        };
        let (mut interruption, permit) = (None, DatasetPermit::of(&self.setup.cache_dir, manifest));
        match work().and_then(|()| self.conclude(&scoring, is_paid)) {
            Ok(Some(summary)) => {
                permit.withdraw();
                return Ok(self.finish_upload(scoring.with_writer(|writer| writer.run().clone()), summary, upload));
            }
            Ok(None) => {}
            Err(cause) if is_final(&cause) => {
                permit.withdraw();
                scoring.with_writer(|writer| {
                    writer
                        .update(|manifest| (manifest.status, manifest.error) = (Status::Failed, Some(redacted(&cause))))
                })?;
                return Err(cause);
            }
            Err(cause) => interruption = Some(redacted(format!("{cause:#}"))),
        }
        // A manifest that still says `running` reads as interrupted once we are gone, even if the disk is full.
        let run =
            scoring.with_writer(|writer| writer.run().with_manifest(|manifest| manifest.status = Status::Interrupted));
        Ok(Finished { summary: self.summarize(&run)?, run, interruption, upload: None })
    }

    /// Marks the run finished, unless it was stopped, and records its metrics.
    pub(crate) fn conclude(&self, scoring: &Arc<Scoring>, is_paid: bool) -> Result<Option<Summary>> {
        if self.monitor.is_stopped() {
            return Ok(None);
        }
        let totals = scoring.totals(self)?;
        scoring.with_writer(|writer| {
            let finished = writer.run().with_manifest(|manifest| {
                (manifest.status, manifest.totals) = (Status::Finished, totals);
                manifest.finished_ms = Some(chrono::Utc::now().timestamp_millis());
            });
            let summary = self.summarize(&finished)?;
            if is_paid {
                writer.sync()?;
            }
            writer.update(|manifest| {
                *manifest = Manifest { metrics: summary.metrics.clone(), ..finished.manifest().clone() }
            })?;
            self.monitor.scoring.set("", 0, 0);
            Ok(Some(summary))
        })
    }

    fn start_upload(&self, tracker: &Client, run: &Run, settings: &Settings, leave_open: bool) -> Upload {
        let monitor = self.monitor.clone();
        let options = UploadOptions {
            experiment: settings.experiment.clone(),
            rows: settings.mlflow_rows,
            leave_open,
            progress: Arc::new(move |progress| monitor.upload.set("Uploading", progress.done, progress.total)),
            stop: self.monitor.stop.clone(),
        };
        tracker.upload(run.folder(), options)
    }

    fn finish_upload(&self, run: Run, mut summary: Summary, upload: Option<Upload>) -> Finished {
        if upload.is_some() {
            (self.monitor.scored)(&summary);
        }
        let upload = upload.map(|upload| upload.finish().map_err(redacted));
        self.monitor.upload.set("", 0, 0);
        summary.mlflow_run_id = scorebox_mlflow::logged_run_id(&run);
        Finished { run, summary, interruption: None, upload }
    }
}

/// Whether resuming could not mend `cause`.
fn is_final(cause: &anyhow::Error) -> bool {
    let is_too_large = matches!(cause.downcast_ref(), Some(scorebox_store::Error::TooLarge(_)));
    is_too_large || cause.is::<scorebox_data::Error>()
}
