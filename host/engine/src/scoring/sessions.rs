//! The pass for multi-turn scorers: one call per conversation, stored with its first turn.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use rayon::prelude::*;
use scorebox_data::{OwnedArguments, SessionView, session_of};
use scorebox_model::{Failure, code};
use scorebox_store::{Call, CallResult, Index, Slot};

use super::Scoring;
use super::calls::{Tasks, unpredicted};

pub async fn pass(scoring: &Arc<Scoring>, scorers: &[usize]) -> Result<()> {
    let Scoring { todo, monitor, runners, run, .. } = scoring.as_ref();
    let index = run.index()?;
    let (sessions, loose_rows) = group(&index)?;
    let (mut reader, mut tasks) = (index.reader()?, Tasks::new(scoring));
    let repeats = run.manifest().repeat;
    monitor.scoring.set("Scoring conversations", 0, index.slots().len() as u64);

    for repeat in 0..repeats {
        let slot = |row: &u32| Slot { row: *row, repeat };
        // Rows outside any conversation are skipped, unless there is no conversation at all: that is a mistake.
        let loose_call = || match sessions.is_empty() {
            true => Err(Failure::new(
                code::MISSING_FIELD,
                "no row has a session: `mlflow.trace.session` in its trace, or a `session` tag",
            )),
            false => Ok(Vec::new()),
        };
        for &scorer in scorers {
            let wanted = loose_rows.iter().map(slot).filter(|slot| todo.wants_call(scorer, *slot));
            tasks.caller.record(scorer, wanted.map(|slot| (slot, loose_call().into())))?;
        }
        monitor.scoring.advance(loose_rows.len());

        for (place, session) in (repeat as usize * sessions.len()..).zip(&sessions) {
            let slots: Vec<Slot> = session.iter().map(slot).collect();
            let wanted: Vec<usize> =
                scorers.iter().copied().filter(|scorer| todo.wants_call(*scorer, slots[0])).collect();
            let (mut turns, mut failure) = (Vec::new(), None);
            for slot in slots.iter().filter(|_| !wanted.is_empty()) {
                let evaluation = reader.evaluation(*slot)?;
                failure = failure.or(evaluation.prediction.and_then(|prediction| prediction.answer.err()));
                turns.push(evaluation.row.into_owned());
            }
            let view = SessionView::new(&turns, run.manifest().answer.as_deref());
            for scorer in wanted {
                let arguments = match &failure {
                    Some(failure) => Err(unpredicted(failure)),
                    None => view
                        .arguments(&runners.scorers[scorer].selector)
                        .map(|arguments| OwnedArguments::from(&arguments)),
                };
                let (caller, slots) = (tasks.caller.clone(), slots.clone());
                let task = async move {
                    let call = caller.call(scorer, slots[0], place, arguments).await;
                    let later_turns =
                        slots[1..].iter().map(|slot| (*slot, Call { result: CallResult::LaterTurn, usage: None }));
                    caller.record(scorer, later_turns.chain([(slots[0], call)]))
                };
                if !tasks.start(task).await? {
                    return Ok(());
                }
            }
            monitor.scoring.advance(slots.len());
        }
    }
    tasks.wait_for(0).await.map(drop)
}

/// The rows of each conversation in time order, and the rows that belong to none.
fn group(index: &Index) -> Result<(Vec<Vec<u32>>, Vec<u32>)> {
    let rows: Vec<u32> = (0..index.rows() as u32).collect();
    let read_block = |block: &[u32]| -> Result<Vec<_>> {
        let mut reader = index.reader()?;
        block.iter().map(|row| Ok((*row, session_of(&reader.row(*row as usize)?)))).collect()
    };
    let blocks: Vec<_> = rows.par_chunks(256).map(read_block).collect::<Result<_>>()?;
    let (mut sessions, mut loose_rows) = (IndexMap::<String, Vec<(i64, u32)>>::new(), Vec::new());
    for (row, session) in blocks.into_iter().flatten() {
        match session {
            Some((id, start)) => sessions.entry(id).or_default().push((start, row)),
            None => loose_rows.push(row),
        }
    }
    let in_time_order = |mut turns: Vec<(i64, u32)>| {
        turns.sort_unstable();
        turns.into_iter().map(|(_, row)| row).collect()
    };
    Ok((sessions.into_values().map(in_time_order).collect(), loose_rows))
}
