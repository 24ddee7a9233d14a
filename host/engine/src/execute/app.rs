//! The run's adapter, as the tasks share it: one row at a time, or a conversation's turns in order.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use scorebox_data::{OwnedArguments, View};
use scorebox_model::{Failure, Json, Row, code};
use scorebox_store::{Prediction, Slot};
use tokio::sync::Semaphore;

use super::dialogue::{Dialogue, Given};
use super::play::{Play, SoFar};
use super::scoring::{Scoring, Stored};
use super::trial::Trial;
use crate::backend::{Attempt, Partner, Question, Runner};
use crate::monitor::lock;

pub struct App {
    scoring: Arc<Scoring>,
    stored: Arc<Stored>,
    /// A conversation holds one from its first turn to its last.
    places: Semaphore,
    pub trial: Mutex<Trial>,
}

/// A prediction that is yet to be stored, and the size of what the app was given for it.
type Made = (Prediction, usize);

impl App {
    pub fn new(scoring: &Arc<Scoring>, stored: &Arc<Stored>) -> Self {
        let mut trial = Trial::new(scoring.run.manifest().max_errors, stored.chunks.rows());
        trial.is_over = scoring.runners.adapter.is_none() || scoring.pace.retry_errors || scoring.todo.has_predicted();
        let places = Semaphore::new(scoring.pace.concurrency);
        Self { scoring: scoring.clone(), stored: stored.clone(), places, trial: Mutex::new(trial) }
    }

    /// Whether the prediction of `row` is a whole conversation.
    pub fn plays(&self, row: &Row<'_>) -> bool {
        self.scoring.runners.user.is_some()
            || (row.messages.is_some() && Dialogue::can_be_told(self.adapter(), &row.inputs))
    }

    /// Makes and stores the prediction of a slot.
    pub async fn predict(&self, slot: Slot, row: &Row<'_>) -> Result<Prediction> {
        let _place = self.places.acquire().await;
        let broken = lock(&self.trial).broken.clone();
        let made = match broken {
            Some(failure) => unmade(failure),
            None if self.plays(row) => self.play(slot, row).await,
            None => {
                let arguments =
                    View::new(row, None).arguments(&self.adapter().selector).map(|all| OwnedArguments::from(&all));
                let given = arguments.map(|arguments| Given { arguments, inputs: Json::of(&row.inputs) });
                self.ask(slot, given, None).await
            }
        };
        Ok(self.store(vec![(slot, made)], false)?.remove(0))
    }

    /// The same for the `turns` of one conversation. They are stored together, so none is ever continued.
    pub async fn converse(&self, turns: &[(Slot, Row<'_>)]) -> Result<Vec<Prediction>> {
        let _place = self.places.acquire().await;
        let mut dialogue = self.dialogue(turns[0].0, &turns[0].1);
        let mut broken = lock(&self.trial).broken.clone();
        let mut all = Vec::new();
        for (slot, row) in turns {
            let made = match &broken {
                Some(failure) => unmade(failure.clone()),
                None => self.ask(*slot, dialogue.ask_row(row), dialogue.partner()).await,
            };
            match &made.0.answer {
                Ok(outputs) => dialogue.hear(outputs),
                Err(_) if broken.is_some() => {}
                Err(failure) => {
                    let message =
                        format!("not tried, as row {} of its conversation failed: {}", slot.row, failure.message);
                    broken = Some(Failure::new(code::PREDICT_ERROR, message));
                }
            }
            all.push((*slot, made));
        }
        self.store(all, self.scoring.is_resumed)
    }

    async fn play(&self, slot: Slot, row: &Row<'_>) -> Made {
        let settings = &self.scoring.run.manifest().settings;
        let mut play = Play {
            adapter: self.adapter(),
            dialogue: self.dialogue(slot, row),
            prices: &settings.prices,
            attempt: self.attempt(slot),
            slot,
            so_far: SoFar::default(),
        };
        let prediction = match (&self.scoring.runners.user, &row.messages) {
            (Some(user), _) => play.simulate(row, user, settings.max_turns).await,
            (None, recorded) => play.replay(row, recorded.as_ref().expect("the row is played")).await,
        };
        (prediction, play.so_far.argument_bytes)
    }

    async fn ask(&self, slot: Slot, given: Result<Given, Failure>, partner: Option<Partner>) -> Made {
        let Given { arguments, inputs } = match given {
            Ok(given) => given,
            Err(failure) => return unmade(failure),
        };
        let argument_bytes = arguments.size();
        let question = Question { arguments, inputs, partner, prices: &self.scoring.run.manifest().settings.prices };
        (self.adapter().predict(question, self.attempt(slot), slot).await, argument_bytes)
    }

    /// Stores `all` or none. Where they `replace` earlier predictions, the scores of those go in the same write.
    fn store(&self, all: Vec<(Slot, Made)>, replace: bool) -> Result<Vec<Prediction>> {
        let rows = Vec::from_iter(all.iter().map(|(slot, _)| slot.row as usize));
        let mut recorder = lock(&self.scoring.recorder);
        let mut stored = Vec::new();
        for (slot, (prediction, argument_bytes)) in all {
            for scorer in (0..self.scoring.runners.scorers.len()).filter(|_| replace) {
                let outdated =
                    Failure::new(code::PREDICT_ERROR, "its conversation was played again, and is yet to be scored");
                recorder.add_call(slot, scorer, Err(outdated).into());
            }
            stored.push(recorder.add_prediction(slot, prediction, argument_bytes));
        }
        recorder.flush()?;
        for row in rows {
            self.stored.arrivals.arrive(self.stored.chunks.list.partition_point(|chunk| chunk.rows.end <= row));
        }
        Ok(stored)
    }

    fn dialogue(&self, slot: Slot, first: &Row<'_>) -> Dialogue<'_> {
        let is_first_play = slot.repeat == 0 && !self.scoring.is_resumed;
        Dialogue::new(self.adapter(), self.scoring.answer_path(), first, is_first_play)
    }

    fn adapter(&self) -> &Runner {
        self.scoring.runners.adapter.as_ref().expect("only a run with an adapter predicts")
    }

    fn attempt(&self, slot: Slot) -> Attempt {
        self.scoring.attempt(self.scoring.todo.prediction_status(slot).has_error())
    }
}

fn unmade(failure: Failure) -> Made {
    (Prediction { answer: Err(failure), trace: String::new(), usage: None }, 0)
}
