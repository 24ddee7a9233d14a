//! The stage for whatever waits on the outside: predictions, judges and programs. Each slot is a task, and so is each
//! conversation that is put to the app.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use scorebox_data::{OwnedArguments, View};
use scorebox_model::Row;
use scorebox_store::{Index, Prediction, PredictionReader, Predictions, Reader, Slot};

use super::app::App;
use super::grouping;
use super::recorder::Subject;
use super::scoring::{Scoring, Stored};
use super::tasks::{RemoteScorers, Tasks};
use super::trial::TRIAL_ROWS;
use super::turns::{self, Turns};
use crate::monitor::lock;

/// Predicts each slot if the run has an adapter, and scores it with `scorers`.
pub async fn stage(scoring: &Arc<Scoring>, stored: &Arc<Stored>, scorers: Vec<usize>) -> Result<()> {
    let scripts = match &scoring.resumed_scripts {
        Some(scripts) => scripts,
        None if scoring.runners.follows_script() => &grouping::scripted(&stored.chunks)?,
        None => &Vec::new(),
    };
    let index = (!scripts.is_empty()).then(|| scoring.run.index()).transpose()?;
    let mut dispatcher = Dispatcher {
        scoring,
        scorers,
        app: Arc::new(App::new(scoring, stored)),
        tasks: Tasks::new(scoring),
        stored_predictions: stored.predictions.as_ref().map(Predictions::reader).transpose()?,
        scripts: scripts.iter().flat_map(|turns| turns.iter().map(move |row| (*row, &turns[..]))).collect(),
        rows: index.as_ref().map(Index::reader).transpose()?,
        conversations: 0,
    };
    for chunk in &stored.chunks.list {
        let text = stored.chunks.read(chunk)?;
        for parsed in stored.chunks.parse(chunk, &text) {
            let (place, row) = parsed?;
            for repeat in 0..scoring.run.manifest().repeat {
                if stored.arrivals.has_failed() || !dispatcher.start(Subject::row(place, repeat), &row).await? {
                    return dispatcher.tasks.finish().await;
                }
            }
        }
    }
    dispatcher.tasks.finish().await
}

/// Starts the tasks in row order.
struct Dispatcher<'a> {
    scoring: &'a Scoring,
    scorers: Vec<usize>,
    app: Arc<App>,
    tasks: Tasks,
    stored_predictions: Option<PredictionReader<'a>>,
    /// For each row that is a turn, all the turns of its conversation.
    scripts: HashMap<u32, &'a [u32]>,
    rows: Option<Reader<'a>>,
    /// How many have been started.
    conversations: u64,
}

impl Dispatcher<'_> {
    /// Starts what `subject` still needs. False if the run was stopped instead.
    async fn start(&mut self, subject: Subject, row: &Row<'_>) -> Result<bool> {
        let Scoring { todo, monitor, runners, .. } = self.scoring;
        let slot = subject.slot;
        let mut needs_prediction = runners.adapter.is_some() && todo.wants_prediction(slot);
        if needs_prediction && let Some(&turns) = self.scripts.get(&slot.row) {
            let is_first = turns.iter().all(|turn| *turn >= slot.row);
            return if is_first { self.start_conversation(turns, slot.repeat).await } else { Ok(true) };
        }
        let wanted = self.tasks.scorers.wanted(&self.scorers, subject);
        let is_played = needs_prediction && self.app.plays(row);
        let is_on_trial = !is_played && !lock(&self.app.trial).is_over;

        let mut prediction = None;
        if needs_prediction && is_on_trial {
            let Some(tried) = monitor.unless_stopped(self.app.predict(slot, row)).await else { return Ok(false) };
            prediction = Some(tried?);
            needs_prediction = false;
        } else if let Some(reader) = &mut self.stored_predictions
            && !needs_prediction
            && (!wanted.is_empty() || is_on_trial)
        {
            prediction = reader.get(slot)?.map(|stored| self.scoring.answers.restored(stored));
        }
        if let Some(prediction) = &prediction
            && is_on_trial
        {
            lock(&self.app.trial).note(slot.row, &prediction.answer);
        }

        if wanted.is_empty() && !needs_prediction {
            monitor.scoring.advance(1);
            return Ok(!monitor.is_stopped());
        }
        let is_among_first = is_played && self.count_conversation(slot.repeat);
        let app = self.app.clone();
        let scorers = self.tasks.scorers.clone();
        let row = row.clone().into_owned();
        let task = async move {
            if needs_prediction {
                let made = prediction.insert(app.predict(slot, &row).await?);
                if is_played && (is_among_first || made.answer.is_ok()) {
                    lock(&app.trial).note(slot.row, &made.answer);
                }
            }
            score(&scorers, &wanted, subject, row, prediction).await
        };
        self.tasks.start(task).await
    }

    async fn start_conversation(&mut self, rows: &[u32], repeat: u32) -> Result<bool> {
        let reader = self.rows.as_mut().expect("there are conversations");
        let mut turns = Vec::new();
        for &row in rows {
            turns.push((Slot { row, repeat }, reader.row(row as usize)?.into_owned()));
        }
        let is_among_first = self.count_conversation(repeat);
        let (app, scorers, all) = (self.app.clone(), self.tasks.scorers.clone(), self.scorers.clone());
        let task = async move {
            let predictions = app.converse(&turns).await?;
            if is_among_first || predictions[0].answer.is_ok() {
                lock(&app.trial).note(turns[0].0.row, &predictions[0].answer);
            }
            for ((slot, row), prediction) in turns.into_iter().zip(predictions) {
                score(&scorers, &all, Subject::row(slot.row as usize, repeat), row, Some(prediction)).await?;
            }
            Ok(())
        };
        self.tasks.start(task).await
    }

    /// Whether it is one of those that try the app. A conversation is too long for the others to wait for it.
    fn count_conversation(&mut self, repeat: u32) -> bool {
        self.conversations += u64::from(repeat == 0);
        repeat == 0 && self.conversations <= TRIAL_ROWS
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
    let selected: Vec<(usize, Vec<_>)> = {
        let turn_rows =
            if failure.is_none() && !wanted.is_empty() { turns::of_simulated(scoring, &row) } else { Vec::new() };
        let view = View::new(&row, scoring.answer_path());
        let turns = Turns::new(&turn_rows, scoring.answer_path());
        let select = |scorer: usize| {
            let runner = &scoring.runners.scorers[scorer];
            let selected = turns.select(runner, || runner.select(&row, &view, failure.as_ref()));
            selected.into_iter().map(|one| one.map(|arguments| OwnedArguments::from(&arguments))).collect()
        };
        wanted.iter().map(|&scorer| (scorer, select(scorer))).collect()
    };
    let calls = selected.into_iter().map(|(scorer, selected)| async move {
        let each = selected.into_iter().map(|one| scorers.call(scorer, subject, one));
        let handed = turns::joined(futures::future::join_all(each).await);
        let mut recorder = lock(&scoring.recorder);
        recorder.add(subject, scorer, handed);
        recorder.flush()
    });
    futures::future::try_join_all(calls).await?;
    scoring.monitor.scoring.advance(1);
    Ok(())
}
