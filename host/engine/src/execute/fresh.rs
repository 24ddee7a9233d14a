//! Parses a chunk's rows one by one, so that each is scored while it is still in the processor's cache.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::Result;
use scorebox_data::Batch;
use scorebox_model::Row;
use scorebox_store::Chunk;

use crate::plan::Source;

/// What is stored of a chunk's rows.
pub struct RowsToStore {
    pub chunk: Chunk,
    /// The rows of all shards, to be hashed.
    pub unsharded: Vec<u8>,
}

pub struct FreshRows<'a> {
    source: &'a Source,
    batch: &'a Batch,
    first_row: usize,
    may_split_turns: bool,
    unparsed: Range<usize>,
    parsed_ahead: VecDeque<(usize, Row<'a>)>,
    to_store: Option<RowsToStore>,
}

impl<'a> FreshRows<'a> {
    /// `chunk` is empty.
    pub fn new(source: &'a Source, batch: &'a Batch, first_row: usize, may_split_turns: bool, chunk: Chunk) -> Self {
        let to_store = Some(RowsToStore { chunk, unsharded: Vec::new() });
        let unparsed = 0..batch.len();
        Self { source, batch, first_row, may_split_turns, unparsed, parsed_ahead: VecDeque::new(), to_store }
    }

    /// The next row that belongs to this run, with its index in the batch.
    #[inline]
    pub fn next_row(&mut self) -> Result<Option<(usize, Row<'a>)>> {
        if self.to_store.is_some() { self.parse_next() } else { Ok(self.parsed_ahead.pop_front()) }
    }

    /// All rows, the first time that it is called: a chunk is stored whole, before any of its results.
    pub fn take_to_store(&mut self) -> Result<Option<RowsToStore>> {
        while let Some(row) = self.parse_next()? {
            self.parsed_ahead.push_back(row);
        }
        Ok(self.to_store.take())
    }

    #[inline]
    fn parse_next(&mut self) -> Result<Option<(usize, Row<'a>)>> {
        let Some(RowsToStore { chunk, unsharded }) = &mut self.to_store else { return Ok(None) };
        for index in &mut self.unparsed {
            let row = self.source.row(self.batch, index)?;
            if self.may_split_turns {
                self.source.check_shardable(&row)?;
            }
            if self.source.shard.is_some() {
                row.write_line(unsharded);
            }
            if self.source.keeps(self.first_row + index) {
                chunk.push(&row);
                return Ok(Some((index, row)));
            }
        }
        Ok(None)
    }
}
