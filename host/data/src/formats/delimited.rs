//! CSV and TSV.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::sheet::{self, Header, TOP_ROWS};
use super::source::{Layout, Source};
use super::tabs;
use super::text::{Text, count_lines, peek};
use crate::MAX_ROW_BYTES;
use crate::error::{Error, Place};
use crate::mapper::Picks;

/// How much of a file decides how it is read.
const START_BYTES: usize = 64 << 10;

/// `usual` is the separator that the file's name suggests.
pub fn open(text: Text, usual: u8, picks: &Picks) -> Result<Source, Error> {
    let (start, text) = peek(text, START_BYTES as u64)?;
    // Of equals, `max_by_key` takes the last.
    let readings = [b'|', b'\t', b';', b',', usual].map(|separator| {
        let rows = reader(start.as_slice(), separator, true).into_byte_records().flatten();
        let top: Vec<ByteRecord> = rows.filter(|row| !sheet::is_blank(row)).take(TOP_ROWS).collect();
        let (index, known) = sheet::find_header(&top, picks);
        let width = top.get(index).map_or(0, ByteRecord::len);
        let regular = top.iter().filter(|row| known == 0 && width > 1 && row.len() == width).count();
        ((known, regular, if known > 0 { width } else { 0 }), separator, index)
    });
    let (_, separator, index) = readings.into_iter().max_by_key(|reading| reading.0).unwrap_or_default();

    let has_quoting = separator != b'\t' || !has_plain_quotes(&start);
    let tee = Tee { text, kept: Vec::new(), claimed: 0 };
    let reader = reader(tee, separator, has_quoting);
    let mut rows = Rows { reader, separator, has_quoting, is_spaced: false, width: 0, row: ByteRecord::new() };
    let mut above = Vec::new();
    let (header, mut layout) = loop {
        let Some(place) = rows.advance()? else { return Ok(Source::in_memory(Vec::new(), Layout::default())) };
        if above.len() == index {
            break Header::read(rows.row.clone(), &above).map_err(|error| error.at(place))?;
        }
        above.push(rows.row.clone());
    };
    rows.is_spaced = header.is_spaced && has_quoting;
    rows.width = header.width();
    if !has_quoting {
        layout.notes.push("Reading quotes as part of the text, as they do not enclose cells".to_owned());
    }
    let records =
        std::iter::from_fn(move || Some(rows.advance().transpose()?.and_then(|at| header.record(&rows.row, at))));
    Ok(Source::streaming(records, layout))
}

/// Whether tab-separated text that starts like this makes a table only if its quotes are text.
fn has_plain_quotes(start: &[u8]) -> bool {
    let is_cut = start.len() >= START_BYTES;
    let lines = &start[..memchr::memrchr(b'\n', start).filter(|_| is_cut).unwrap_or(start.len())];
    let width = reader(lines, b'\t', false).into_byte_records().flatten().next().map_or(0, |header| header.len());
    // The quote that closes a cell may lie beyond the cut.
    let is_misquoted = misplaced_quote(lines, b'\t').is_some_and(|cause| !is_cut || cause != NEVER_CLOSED);
    is_misquoted && tabs::has_whole_lines(lines, width)
}

fn reader<R: Read>(bytes: R, separator: u8, has_quoting: bool) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .quoting(has_quoting)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(128 << 10)
        .from_reader(bytes)
}

struct Rows {
    reader: csv::Reader<Tee>,
    separator: u8,
    has_quoting: bool,
    is_spaced: bool,
    /// That of the header, or 0 until it is read.
    width: usize,
    row: ByteRecord,
}

impl Rows {
    /// Reads the next row that is not blank, and says where it starts.
    fn advance(&mut self) -> Result<Option<Place>, Error> {
        loop {
            let start = self.reader.position().clone();
            match self.reader.read_byte_record(&mut self.row) {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(error) => return Err(Error::new(error).at(Place::Line(start.line()))),
            }
            let length = self.reader.position().byte() - start.byte();
            let raw = self.reader.get_mut().claim(length as usize);
            // The reader counts empty lines as the start of the row after them.
            let (empty, raw) = raw.split_at(raw.iter().take_while(|byte| b"\r\n".contains(byte)).count());
            let place = Place::Line(start.line() + count_lines(empty));
            if self.has_quoting
                && let Some(cause) = misplaced_quote(raw, self.separator)
            {
                let fix = "put quotes around the whole cell, and double each quote inside it";
                return Err(Error::new(format!("{cause}; {fix}")).at(place));
            } else if self.is_spaced && raw.windows(3).any(|bytes| bytes == [self.separator, b' ', b'"']) {
                let cause =
                    "a quote after a space does not start a quoted cell; remove the spaces after the separators";
                return Err(Error::new(cause).at(place));
            } else if self.separator == b'\t' && tabs::may_be_several_rows(raw, self.width) {
                return Err(Error::new(
                    "a quote starts a cell that runs over lines which look like rows of their own; if the quote is \
                     text, put quotes around its cell and double it, and if they are one cell, save the file as CSV",
                )
                .at(place));
            }
            // With one column, `""` is how writers tell an empty cell from a blank line.
            if !sheet::is_blank(&self.row) || (self.width == 1 && raw.starts_with(b"\"")) {
                return Ok(Some(place));
            }
        }
    }
}

const NEVER_CLOSED: &str = "a cell starts with a quote that is never closed";

/// The `csv` crate never refuses its input: after one stray quote it reads many rows as a single cell.
fn misplaced_quote(row: &[u8], separator: u8) -> Option<&'static str> {
    let is_edge = |byte: Option<&u8>| byte.is_none_or(|byte| [separator, b'\r', b'\n'].contains(byte));
    let mut quotes = memchr::memchr_iter(b'"', row);
    while quotes.any(|opening| is_edge(row[..opening].last())) {
        loop {
            let Some(quote) = quotes.next() else { return Some(NEVER_CLOSED) };
            match row.get(quote + 1) {
                Some(b'"') => _ = quotes.next(),
                next if is_edge(next) => break,
                _ => return Some("a cell that starts with a quote goes on after its closing quote"),
            }
        }
    }
    None
}

/// Keeps what the reader has read until it is claimed, so that a row can be seen as it was written.
struct Tee {
    text: Text,
    kept: Vec<u8>,
    claimed: usize,
}

impl Tee {
    fn claim(&mut self, length: usize) -> &[u8] {
        self.claimed += length;
        &self.kept[self.claimed - length..self.claimed]
    }
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.kept.drain(..std::mem::take(&mut self.claimed));
        if self.kept.len() > MAX_ROW_BYTES {
            return Err(io::Error::other(format!("{}, or close a quote that it leaves open", Error::too_large())));
        }
        let count = self.text.read(buffer)?;
        self.kept.extend_from_slice(&buffer[..count]);
        Ok(count)
    }
}
