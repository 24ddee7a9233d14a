//! The stage for multi-turn scorers: one call per conversation, stored with its first turn.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use scorebox_data::{ConversationId, OwnedArguments, SessionView, conversation_of};
use scorebox_model::{Failure, Row};
use scorebox_store::{Call, CallResult, Index, Manifest, Prediction, Reader, Slot};

use super::pure::{MAX_HELD_BYTES, PureResults, PureScorers};
use super::recorder::{Recorder, Subject};
use super::scoring::{Scoring, Way};
use super::sequencer::{self, Pieces, Turn};
use super::tasks::Tasks;
use super::{grouping, turns};
use crate::monitor::lock;
use crate::plan::chunk_rows;
use crate::trust::SealedAnswers;

pub fn stage(scoring: &Arc<Scoring>, scorers: &[usize]) -> Result<()> {
    let conversations = Conversations::group(scoring.run.index()?, scoring.run.manifest())?;
    let repeats = scoring.run.manifest().repeat;
    for repeat in 0..repeats {
        conversations.record_loose_rows(scoring, scorers, repeat)?;
    }
    let start_meter = || {
        let total = conversations.turns.len() as u64 * u64::from(repeats);
        scoring.monitor.scoring.set("Scoring conversations", 0, total);
    };
    let going = |way: Way| -> Vec<usize> {
        scorers.iter().copied().filter(|scorer| Way::of(&scoring.runners.scorers[*scorer].step) == way).collect()
    };
    let pure = going(Way::Pure);
    let remote = going(Way::Remote);
    let in_order = going(Way::InOrder);
    if !pure.is_empty() {
        start_meter();
        let pieces =
            conversations.pieces().flat_map(|places| (0..repeats).map(move |repeat| Ok((places.clone(), repeat))));
        sequencer::run(
            &PureStage { scoring, conversations: &conversations, scorers: &pure },
            pieces,
            scoring.pace.jobs,
        )?;
    }
    if !in_order.is_empty() && !scoring.monitor.is_stopped() {
        start_meter();
        let pieces = (0..repeats).flat_map(|repeat| conversations.pieces().map(move |places| Ok((places, repeat))));
        sequencer::run(&PureStage { scoring, conversations: &conversations, scorers: &in_order }, pieces, 1)?;
    }
    if !remote.is_empty() && !scoring.monitor.is_stopped() {
        start_meter();
        scorebox_http::runtime()?.block_on(call(scoring, &conversations, &remote))?;
    }
    Ok(())
}

struct Conversations {
    index: Index,
    /// The rows of each conversation, in time order.
    turns: Vec<Vec<u32>>,
    /// The rows that belong to none.
    loose_rows: Vec<u32>,
}

/// The turns of one conversation with their outputs, and the failure of the first prediction that failed.
struct Transcript {
    rows: Vec<Row<'static>>,
    failure: Option<Failure>,
}

impl Conversations {
    fn group(index: Index, manifest: &Manifest) -> Result<Self> {
        let conversation_at = |reader: &mut Reader<'_>, row: u32| -> Result<_> {
            if manifest.user.is_some() {
                return Ok(Some((ConversationId::Row(row), 0)));
            }
            if let Some(in_dataset) = conversation_of(&reader.row(row as usize)?, row) {
                return Ok(Some(in_dataset));
            }
            // The app may name the session on its trace.
            let mut predicted = Row::default();
            Prediction::replace_outputs(reader.prediction(Slot { row, repeat: 0 })?.as_ref(), &mut predicted);
            Ok(conversation_of(&predicted, row))
        };
        let rows: Vec<u32> = (0..index.rows() as u32).collect();
        let read_block = |block: &[u32]| -> Result<Vec<_>> {
            let mut reader = index.reader()?;
            block.iter().map(|row| Ok((*row, conversation_at(&mut reader, *row)?))).collect()
        };
        let blocks: Vec<_> = rows.par_chunks(256).map(read_block).collect::<Result<_>>()?;
        let (turns, loose_rows) = grouping::gather(blocks.into_iter().flatten());
        Ok(Self { index, turns, loose_rows })
    }

    fn record_loose_rows(&self, scoring: &Scoring, scorers: &[usize], repeat: u32) -> Result<()> {
        let result = grouping::of_loose_row(self.turns.len());
        let mut recorder = lock(&scoring.recorder);
        for &scorer in scorers {
            let slots = self.loose_rows.iter().map(|&row| Slot { row, repeat });
            for slot in slots.filter(|slot| scoring.todo.wants_call(scorer, *slot)) {
                recorder.add_call(slot, scorer, result.clone());
            }
            recorder.flush()?;
        }
        Ok(())
    }

    /// The conversations that share an instance, which grow as chunks of rows do.
    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.turns.len();
        let starts = std::iter::successors(Some(0), |start| Some(start + chunk_rows(*start)));
        starts.take_while(move |start| *start < count).map(move |start| start..count.min(start + chunk_rows(start)))
    }

    fn subject(&self, place: usize, repeat: u32) -> Subject {
        Subject { slot: Slot { row: self.turns[place][0], repeat }, place }
    }

    fn read(&self, reader: &mut Reader<'_>, subject: Subject, answers: &SealedAnswers) -> Result<Transcript> {
        let mut transcript = Transcript { rows: Vec::new(), failure: None };
        for &row in &self.turns[subject.place] {
            let prediction = reader.prediction(Slot { row, ..subject.slot })?;
            let mut row = reader.row(row as usize)?.into_owned();
            if let Some(stored) = prediction {
                let prediction = answers.restored(stored);
                Prediction::replace_outputs(Some(&prediction), &mut row);
                transcript.failure = transcript.failure.or(prediction.answer.err());
            }
            transcript
                .rows
                .extend(turns::of_played(&row).filter(|turns| !turns.is_empty()).unwrap_or_else(|| vec![row]));
        }
        Ok(transcript)
    }
}

/// Marks the turns after the first as scored with it, where they are not yet.
fn add_later_turns(scoring: &Scoring, recorder: &mut Recorder, scorer: usize, turns: &[u32], repeat: u32) {
    let slots = turns[1..].iter().map(|&row| Slot { row, repeat });
    for slot in slots.filter(|slot| scoring.todo.wants_call(scorer, *slot)) {
        recorder.add_call(slot, scorer, Call { result: CallResult::LaterTurn, usage: None });
    }
}

struct PureStage<'a> {
    scoring: &'a Scoring,
    conversations: &'a Conversations,
    scorers: &'a [usize],
}

/// The results of some conversations of one repeat.
struct Piece {
    places: Range<usize>,
    repeat: u32,
    results: PureResults,
}

impl Pieces for PureStage<'_> {
    type Input = (Range<usize>, u32);
    type Output = Piece;

    fn make(&self, (places, repeat): Self::Input, turn: &Turn<'_, Piece>) -> Result<Option<Piece>> {
        let Self { scoring, conversations, .. } = *self;
        let subjects = places.clone().map(|place| conversations.subject(place, repeat));
        let mut scorers = PureScorers::new(scoring, self.scorers, subjects.clone());
        let is_wanted = scorers.is_wanted();
        let mut reader = conversations.index.reader()?;
        let mut uncommitted = places.start;
        for subject in subjects {
            if scoring.monitor.is_stopped() {
                return Ok(None);
            }
            if is_wanted {
                let Transcript { rows, failure } = conversations.read(&mut reader, subject, &scoring.answers)?;
                let view = SessionView::new(&rows, scoring.answer_path());
                scorers.score(subject, |runner| runner.select_session(&rows, &view, failure.as_ref()));
            } else {
                scorers.pass_over(subject);
            }
            scoring.monitor.scoring.advance(1);
            if scorers.held_bytes() > MAX_HELD_BYTES {
                if !turn.wait() {
                    return Ok(None);
                }
                let places = std::mem::replace(&mut uncommitted, subject.place + 1)..subject.place + 1;
                self.commit(Piece { places, repeat, results: scorers.take_results() })?;
            }
        }
        Ok(Some(Piece { places: uncommitted..places.end, repeat, results: scorers.take_results() }))
    }

    fn commit(&self, piece: Piece) -> Result<()> {
        let mut recorder = lock(&self.scoring.recorder);
        for turns in &self.conversations.turns[piece.places] {
            for &scorer in self.scorers {
                add_later_turns(self.scoring, &mut recorder, scorer, turns, piece.repeat);
            }
        }
        piece.results.add_to(&mut recorder);
        Ok(recorder.flush()?)
    }
}

/// Starts a task for each conversation and each of `scorers`, which are judges or programs.
async fn call(scoring: &Arc<Scoring>, conversations: &Conversations, scorers: &[usize]) -> Result<()> {
    let mut reader = conversations.index.reader()?;
    let mut tasks = Tasks::new(scoring);
    for repeat in 0..scoring.run.manifest().repeat {
        for (place, turns) in conversations.turns.iter().enumerate() {
            scoring.monitor.scoring.advance(1);
            let subject = conversations.subject(place, repeat);
            let wanted = tasks.scorers.wanted(scorers, subject);
            if wanted.is_empty() {
                continue;
            }
            let Transcript { rows, failure } = conversations.read(&mut reader, subject, &scoring.answers)?;
            let view = SessionView::new(&rows, scoring.answer_path());
            for scorer in wanted {
                let selected = scoring.runners.scorers[scorer].select_session(&rows, &view, failure.as_ref());
                let selected = selected.map(|arguments| OwnedArguments::from(&arguments));
                let remote = tasks.scorers.clone();
                let turns = turns.clone();
                let task = async move {
                    let handed = remote.call(scorer, subject, selected).await;
                    let mut recorder = lock(&remote.scoring.recorder);
                    add_later_turns(&remote.scoring, &mut recorder, scorer, &turns, repeat);
                    recorder.add(subject, scorer, handed);
                    Ok(recorder.flush()?)
                };
                if !tasks.start(task).await? {
                    return Ok(());
                }
            }
        }
    }
    tasks.finish().await
}
