//! `--limit` and `--sample`. Both take a conversation whole or not at all, as a fragment would be scored as if it
//! were all that was said.

use std::collections::{BTreeMap, HashMap, HashSet};

use rayon::prelude::*;
use scorebox_model::Row;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::formats::Records;
use crate::record::{Record, take};
use crate::{Error, Mapper, session_of};

const BLOCK_ROWS: usize = 4096;
const BLOCK_BYTES: usize = 4 << 20;

/// The first rows, and the later turns of the conversations among them.
pub struct FirstRows {
    records: Records,
    mapper: Mapper,
    /// How many of the first rows are still to be read.
    remaining: usize,
    sessions: HashSet<String>,
    ready: std::vec::IntoIter<Record>,
}

impl FirstRows {
    pub fn new(records: Records, mapper: Mapper, limit: usize) -> Self {
        Self { records, mapper, remaining: limit, sessions: HashSet::new(), ready: Vec::new().into_iter() }
    }

    /// The chosen records among the next ones, or nothing after the last.
    fn next_block(&mut self) -> Result<Option<Vec<Record>>, Error> {
        let is_past_limit = self.remaining == 0;
        if is_past_limit && self.sessions.is_empty() {
            return Ok(None);
        }
        let most = if is_past_limit { BLOCK_ROWS } else { self.remaining.min(BLOCK_ROWS) };
        let block = take(&mut self.records, most, BLOCK_BYTES)?;
        if block.is_empty() {
            return Ok(None);
        }
        let sessions = each_row(&self.mapper, &block, session_id)?;
        if is_past_limit {
            let is_begun = |session: &Option<String>| session.as_ref().is_some_and(|id| self.sessions.contains(id));
            let later_turns = block.into_iter().zip(sessions).filter(|(_, session)| is_begun(session));
            return Ok(Some(later_turns.map(|(record, _)| record).collect()));
        }
        self.remaining -= block.len();
        self.sessions.extend(sessions.into_iter().flatten());
        Ok(Some(block))
    }
}

impl Iterator for FirstRows {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.len() == 0 {
            match self.next_block().transpose()? {
                Ok(block) => self.ready = block.into_iter(),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next().map(Ok)
    }
}

/// At least `size` records, in dataset order.
///
/// Each row or conversation draws a ticket from the seed and its identity, and the lowest tickets win. So a row that
/// is added or removed changes the sample by itself at most, and the samples of two runs still pair.
pub fn sample(
    mut records: impl Iterator<Item = Result<Record, Error>>,
    mapper: &Mapper,
    size: usize,
    seed: u64,
) -> Result<Vec<Record>, Error> {
    let mut draw = Draw { size, held: BTreeMap::new(), held_rows: 0, lowest_losing: None };
    let mut occurrences: HashMap<u64, u32> = HashMap::new();
    let mut place = 0;
    while let block = take(&mut records, BLOCK_ROWS, BLOCK_BYTES)?
        && !block.is_empty()
    {
        let identities = each_row(mapper, &block, identity)?;
        for (record, identity) in block.into_iter().zip(identities) {
            let ticket = match identity {
                Identity::Conversation(id) => xxh3_64_with_seed(id.as_bytes(), seed),
                Identity::Row(hash) => {
                    let occurrence = *occurrences.entry(hash).and_modify(|count| *count += 1).or_default();
                    xxh3_64_with_seed([hash, occurrence.into()].map(u64::to_le_bytes).as_flattened(), seed)
                }
            };
            draw.enter(ticket, place, record)?;
            place += 1;
        }
    }
    let mut winners: Vec<(u64, Record)> = draw.held.into_values().flatten().collect();
    winners.sort_unstable_by_key(|(place, _)| *place);
    Ok(winners.into_iter().map(|(_, record)| record).collect())
}

enum Identity {
    Conversation(String),
    /// What `compare` pairs rows by.
    Row(u64),
}

fn identity(row: &Row<'_>) -> Identity {
    match session_id(row) {
        Some(id) => Identity::Conversation(id),
        None => Identity::Row(row.id_hash().unwrap_or_else(|| row.inputs_hash())),
    }
}

fn session_id(row: &Row<'_>) -> Option<String> {
    session_of(row).map(|(id, _)| id)
}

/// The records with the lowest tickets so far, and no more of them than the sample needs.
struct Draw {
    size: usize,
    held: BTreeMap<u64, Vec<(u64, Record)>>,
    held_rows: usize,
    /// Keeps out the later turns of a conversation that has lost.
    lowest_losing: Option<u64>,
}

impl Draw {
    fn enter(&mut self, ticket: u64, place: u64, record: Record) -> Result<(), Error> {
        if self.lowest_losing.is_some_and(|losing| ticket >= losing) {
            return Ok(());
        }
        self.held.entry(ticket).or_default().push((place, record.detached()?));
        self.held_rows += 1;
        while let Some(highest) = self.held.last_entry()
            && self.held_rows - highest.get().len() >= self.size
        {
            self.lowest_losing = Some(*highest.key());
            self.held_rows -= highest.remove().len();
        }
        Ok(())
    }
}

/// Applies `look` to the row of each record, on every core. Of several errors, the first in the file is given.
fn each_row<T: Send>(mapper: &Mapper, records: &[Record], look: fn(&Row<'_>) -> T) -> Result<Vec<T>, Error> {
    let found: Vec<_> = records.par_iter().map(|record| Ok(look(&mapper.row_of(record)?))).collect();
    found.into_iter().collect()
}
