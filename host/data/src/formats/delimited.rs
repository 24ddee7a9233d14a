//! CSV and TSV.

use std::io::{self, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::sheet::{self, Header, TOP_ROWS};
use super::{Layout, Source, Text, count_lines, peek};
use crate::MAX_ROW_BYTES;
use crate::error::{Error, Place};
use crate::mapper::Picks;

/// `usual` is the separator that the file's name suggests.
pub fn open(text: Text, usual: u8, picks: &Picks) -> Result<Source, Error> {
    let (start, text) = peek(text, 64 << 10)?;
    // Of equals, `max_by_key` takes the last.
    let readings = [b'|', b'\t', b';', b',', usual].map(|separator| {
        let rows = reader(start.as_slice(), separator).into_byte_records().flatten();
        let top: Vec<ByteRecord> = rows.filter(|row| !sheet::is_blank(row)).take(TOP_ROWS).collect();
        let (index, known) = sheet::find_header(&top, picks);
        let width = top.get(index).map_or(0, ByteRecord::len);
        let regular = top.iter().filter(|row| known == 0 && width > 1 && row.len() == width).count();
        ((known, regular, if known > 0 { width } else { 0 }), separator, index)
    });
    let (_, separator, index) = readings.into_iter().max_by_key(|reading| reading.0).unwrap_or_default();

    let strict =
        Strict { text, separator, state: State::Outside, last: Vec::new(), offset: 0, line: 1, opened: 1, unbroken: 0 };
    let mut rows = Rows { reader: reader(strict, separator), row: ByteRecord::new() };
    let mut above = Vec::new();
    let (header, layout) = loop {
        let Some(place) = rows.advance()? else { return Ok(Source::in_memory(Vec::new(), Layout::default())) };
        if above.len() == index {
            break Header::read(rows.row.clone(), &above).map_err(|error| error.at(place))?;
        }
        above.push(rows.row.clone());
    };
    let records =
        std::iter::from_fn(move || Some(rows.advance().transpose()?.and_then(|at| header.record(&rows.row, at))));
    Ok(Source::streaming(records, layout))
}

fn reader<R: Read>(bytes: R, separator: u8) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(128 << 10)
        .from_reader(bytes)
}

struct Rows {
    reader: csv::Reader<Strict>,
    row: ByteRecord,
}

impl Rows {
    /// Reads the next row that is not blank, and says where it starts.
    fn advance(&mut self) -> Result<Option<Place>, Error> {
        loop {
            self.reader.get_mut().unbroken = 0;
            match self.reader.read_byte_record(&mut self.row).map_err(csv::Error::into_kind) {
                Ok(false) => return Ok(None),
                Ok(true) if sheet::is_blank(&self.row) => {}
                Ok(true) => return Ok(Some(self.place())),
                Err(csv::ErrorKind::Io(error)) => {
                    return Err(Error::from(error).at(Place::Line(self.reader.position().line())));
                }
                Err(other) => return Err(Error::new(format!("{other:?}"))),
            }
        }
    }

    /// The reader's own position of a row is that of the blank lines before it, so count back from its end.
    fn place(&self) -> Place {
        let (end, strict) = (self.reader.position(), self.reader.get_ref());
        let ended_by_feed = strict.byte_before(end.byte()) == Some(b'\n');
        Place::Line(end.line().saturating_sub(u64::from(ended_by_feed) + count_lines(self.row.as_slice())))
    }
}

/// The text, with an error at a misplaced quote.
///
/// The `csv` crate never refuses its input: after one stray quote it reads many rows as a single cell.
struct Strict {
    text: Text,
    separator: u8,
    state: State,
    /// A copy of the last read, and where in the text it starts.
    last: Vec<u8>,
    offset: u64,
    line: u64,
    /// The line of the last opening quote.
    opened: u64,
    /// The bytes read since the current row began.
    unbroken: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Outside,
    Quoted,
    /// After a quote that closes the cell, unless another follows.
    Closing,
}

impl Strict {
    fn refusal(&self, cause: &str) -> io::Error {
        let fix = "put quotes around the whole cell, and double each quote inside it";
        io::Error::other(Error::new(format!("{cause}; {fix}")).at(Place::Line(self.opened)))
    }

    fn check(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (mut at, mut counted) = (0, 0);
        while at < bytes.len() {
            if self.state == State::Closing {
                self.state = match bytes[at] {
                    b'"' => State::Quoted,
                    byte if self.ends_cell(byte) => State::Outside,
                    _ => return Err(self.refusal("a cell that starts with a quote goes on after its closing quote")),
                };
                at += usize::from(self.state == State::Quoted);
                continue;
            }
            let Some(offset) = memchr::memchr(b'"', &bytes[at..]) else { break };
            at += offset;
            if self.state == State::Quoted {
                self.state = State::Closing;
            } else if self.ends_cell(*bytes[..at].last().or(self.last.last()).unwrap_or(&b'\n')) {
                self.line += count_lines(&bytes[std::mem::replace(&mut counted, at)..at]);
                (self.state, self.opened) = (State::Quoted, self.line);
            }
            at += 1;
        }
        self.line += count_lines(&bytes[counted..]);
        Ok(())
    }

    fn byte_before(&self, position: u64) -> Option<u8> {
        self.last.get(position.checked_sub(self.offset + 1)? as usize).copied()
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }
}

impl Read for Strict {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.text.read(buffer)?;
        self.unbroken += count;
        if self.state == State::Quoted && count == 0 {
            return Err(self.refusal("a cell starts with a quote that is never closed"));
        } else if self.unbroken > MAX_ROW_BYTES + 2 * buffer.len() {
            return Err(io::Error::other(Error::too_large()));
        }
        self.check(&buffer[..count])?;
        self.offset += self.last.len() as u64;
        buffer[..count].clone_into(&mut self.last);
        Ok(count)
    }
}
