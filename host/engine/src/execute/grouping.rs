//! Which rows are the turns of one conversation.

use std::hash::Hash;

use anyhow::Result;
use indexmap::IndexMap;
use rayon::prelude::*;
use scorebox_data::session_of;
use scorebox_model::{Failure, code};
use scorebox_store::{Call, Chunks, StoredChunk};

/// The rows of each conversation in time order, and the rows of none. `rows` come with their conversation and start.
pub fn gather<K: Hash + Eq>(rows: impl Iterator<Item = (u32, Option<(K, i64)>)>) -> (Vec<Vec<u32>>, Vec<u32>) {
    let mut conversations = IndexMap::<K, Vec<(i64, u32)>>::new();
    let mut loose_rows = Vec::new();
    for (row, conversation) in rows {
        match conversation {
            Some((id, start)) => conversations.entry(id).or_default().push((start, row)),
            None => loose_rows.push(row),
        }
    }
    let in_time_order = |mut turns: Vec<(i64, u32)>| {
        turns.sort_unstable();
        turns.into_iter().map(|(_, row)| row).collect()
    };
    (conversations.into_values().map(in_time_order).collect(), loose_rows)
}

/// A multi-turn scorer skips a row outside any conversation, unless there are no `conversations` at all: that is a mistake.
pub fn of_loose_row(conversations: usize) -> Call {
    let message = "no row has a session: `mlflow.trace.session` in its trace, a `session` tag, or `messages`";
    let result = if conversations == 0 { Err(Failure::new(code::MISSING_FIELD, message)) } else { Ok(Vec::new()) };
    result.into()
}

/// The conversations that are put to the app a row at a time, by their first rows in the dataset.
pub fn scripted(chunks: &Chunks) -> Result<Vec<Vec<u32>>> {
    let of_chunk = |chunk: &StoredChunk| -> Result<Vec<_>> {
        let text = chunks.read(chunk)?;
        // Most datasets have no conversations, and are not parsed for that.
        if !["session", "conversation", "thread"].iter().any(|word| text.contains(word)) {
            return Ok(Vec::new());
        }
        let mut turns = Vec::new();
        for parsed in chunks.parse(chunk, &text) {
            let (place, row) = parsed?;
            turns.extend(session_of(&row).filter(|_| row.messages.is_none()).map(|found| (place as u32, Some(found))));
        }
        Ok(turns)
    };
    let found: Vec<_> = chunks.list.par_iter().map(of_chunk).collect::<Result<_>>()?;
    Ok(gather(found.into_iter().flatten()).0)
}
