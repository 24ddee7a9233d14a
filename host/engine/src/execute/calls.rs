//! The stage for whatever waits on the outside: predictions, judges and programs. Each slot is a task.

use std::sync::Arc;

use anyhow::Result;
use scorebox_data::{OwnedArguments, View};
use scorebox_model::{Failure, Json, Row};
use scorebox_store::{Prediction, PredictionReader, Predictions, Slot};
use tokio::sync::Semaphore;

use super::recorder::Subject;
use super::scoring::{Scoring, Stored};
use super::tasks::{RemoteScorers, Tasks};
use super::trial::Trial;
use crate::monitor::lock;

/// Predicts each slot if the run has an adapter, and scores it with `scorers`.
pub async fn stage(scoring: &Arc<Scoring>, stored: &Arc<Stored>, scorers: Vec<usize>) -> Result<()> {
    let manifest = scoring.run.manifest();
    let mut trial = Trial::new(manifest.max_errors, stored.chunks.rows());
    trial.is_over = scoring.runners.adapter.is_none() || scoring.pace.retry_errors || scoring.todo.has_predicted();
    let app = App { scoring: scoring.clone(), stored: stored.clone(), turns: Semaphore::new(scoring.pace.concurrency) };
    let mut dispatcher = Dispatcher {
        scoring,
        scorers,
        app: Arc::new(app),
        tasks: Tasks::new(scoring),
        stored_predictions: stored.predictions.as_ref().map(Predictions::reader).transpose()?,
        trial,
    };
    for (number, chunk) in stored.chunks.list.iter().enumerate() {
        let text = stored.chunks.read(chunk)?;
        for parsed in stored.chunks.parse(chunk, &text) {
            let (place, row) = parsed?;
            for repeat in 0..manifest.repeat {
                if stored.arrivals.has_failed() || !dispatcher.start(number, Subject::row(place, repeat), &row).await? {
                    return dispatcher.tasks.finish().await;
                }
            }
        }
    }
    dispatcher.tasks.finish().await
}

/// Starts the slots' tasks in row order.
struct Dispatcher<'a> {
    scoring: &'a Scoring,
    scorers: Vec<usize>,
    app: Arc<App>,
    tasks: Tasks,
    stored_predictions: Option<PredictionReader<'a>>,
    trial: Trial,
}

impl Dispatcher<'_> {
    /// Starts what `subject`, a row of `chunk`, still needs. False if the run was stopped instead.
    async fn start(&mut self, chunk: usize, subject: Subject, row: &Row<'_>) -> Result<bool> {
        let Scoring { todo, monitor, runners, .. } = self.scoring;
        let slot = subject.slot;
        let wanted = self.tasks.scorers.wanted(&self.scorers, subject);
        let mut needs_prediction = runners.adapter.is_some() && todo.wants_prediction(slot);

        let mut prediction = None;
        if needs_prediction && !self.trial.is_over {
            let tried = monitor.unless_stopped(self.app.predict(chunk, slot, row, self.trial.broken.as_ref())).await;
            let Some(tried) = tried else { return Ok(false) };
            prediction = Some(tried?);
            needs_prediction = false;
        } else if let Some(reader) = &mut self.stored_predictions
            && !needs_prediction
            && (!wanted.is_empty() || !self.trial.is_over)
        {
            prediction = reader.get(slot)?.map(|stored| self.scoring.answers.restored(stored));
        }
        if let Some(prediction) = &prediction
            && !self.trial.is_over
        {
            self.trial.note(slot.row, &prediction.answer);
        }

        if wanted.is_empty() && !needs_prediction {
            monitor.scoring.advance(1);
            return Ok(!monitor.is_stopped());
        }
        let app = self.app.clone();
        let scorers = self.tasks.scorers.clone();
        let row = row.clone().into_owned();
        let task = async move {
            if needs_prediction {
                prediction = Some(app.predict(chunk, slot, &row, None).await?);
            }
            score(&scorers, &wanted, subject, row, prediction).await
        };
        self.tasks.start(task).await
    }
}

/// The run's adapter, as the tasks share it.
struct App {
    scoring: Arc<Scoring>,
    stored: Arc<Stored>,
    turns: Semaphore,
}

impl App {
    /// Makes and stores the prediction of a slot of `chunk`. An app that is `broken` is not asked.
    async fn predict(&self, chunk: usize, slot: Slot, row: &Row<'_>, broken: Option<&Failure>) -> Result<Prediction> {
        let Scoring { runners, todo, recorder, .. } = &*self.scoring;
        let adapter = runners.adapter.as_ref().expect("only a run with an adapter predicts");
        let arguments = match broken {
            Some(failure) => Err(failure.clone()),
            None => View::new(row, None).arguments(&adapter.selector).map(|arguments| OwnedArguments::from(&arguments)),
        };
        let attempt = self.scoring.attempt(todo.prediction_status(slot).has_error());
        let argument_bytes = arguments.as_ref().map_or(0, OwnedArguments::size);
        let prediction = match arguments {
            Ok(arguments) => {
                adapter.predict(&arguments.borrow(), Json::of(&row.inputs), attempt, slot, &self.turns).await
            }
            Err(failure) => Prediction { answer: Err(failure), trace: String::new(), usage: None },
        };
        let mut recorder = lock(recorder);
        let prediction = recorder.add_prediction(slot, prediction, argument_bytes);
        recorder.flush()?;
        self.stored.arrivals.arrive(chunk);
        Ok(prediction)
    }
}

/// Calls the `wanted` scorers side by side.
async fn score(
    scorers: &RemoteScorers,
    wanted: &[usize],
    subject: Subject,
    mut row: Row<'_>,
    prediction: Option<Prediction>,
) -> Result<()> {
    let scoring = &*scorers.scoring;
    if prediction.is_some() && !wanted.is_empty() {
        Prediction::replace_outputs(prediction.as_ref(), &mut row);
    }
    let failure = prediction.and_then(|prediction| prediction.answer.err());
    let selected: Vec<_> = {
        let view = View::new(&row, scoring.answer_path());
        let select = |scorer: usize| scoring.runners.scorers[scorer].select(&row, &view, failure.as_ref());
        wanted
            .iter()
            .map(|&scorer| (scorer, select(scorer).map(|arguments| OwnedArguments::from(&arguments))))
            .collect()
    };
    let calls = selected.into_iter().map(|(scorer, selected)| async move {
        let handed = scorers.call(scorer, subject, selected).await;
        let mut recorder = lock(&scoring.recorder);
        recorder.add(subject, scorer, handed);
        recorder.flush()
    });
    futures::future::try_join_all(calls).await?;
    scoring.monitor.scoring.advance(1);
    Ok(())
}
