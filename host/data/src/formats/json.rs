//! JSON Lines, a JSON list, or indented JSON objects one after another. All three stream.

use std::io::{self, BufRead, Read};

use serde::de::IgnoredAny;

use super::documents;
use super::source::Source;
use super::text::{Text, count_lines, peek};
use crate::MAX_ROW_BYTES;
use crate::error::{Error, Place};
use crate::mapper::Picks;
use crate::record::Record;

/// `is_document` says that the file's name lets an object span lines.
pub fn open(text: Text, is_document: bool, picks: &Picks) -> Result<Source, Error> {
    let (start, text) = peek(text, 1024)?;
    match start.trim_ascii_start() {
        [] | [b'{', ..] if !is_document && !matches!(start.trim_ascii_start(), [b'{', b'\r' | b'\n', ..]) => {
            documents::unpack(Lines { text, line: 0 }, picks)
        }
        [] | [b'{' | b'[', ..] => {
            documents::unpack(Values { text, buffer: Vec::new(), start: 0, line: 1, in_list: false }, picks)
        }
        _ => Err(Error::new(
            "this is not JSON, as it starts with neither `{` nor `[`; \
             any other format must be a file named .csv, .tsv, .xlsx, .parquet, .yaml or .gz",
        )
        .at(Place::Line(1 + count_lines(&start[..start.len() - start.trim_ascii_start().len()])))),
    }
}

struct Lines {
    text: Text,
    line: u64,
}

impl Lines {
    fn read_line(&mut self, bytes: &mut Vec<u8>) -> io::Result<usize> {
        // Nearly every line lies whole in the buffer, where this finds its end several times faster.
        let Some(end) = memchr::memchr(b'\n', self.text.buffer()) else {
            return self.text.by_ref().take(MAX_ROW_BYTES as u64 + 2).read_until(b'\n', bytes);
        };
        bytes.extend_from_slice(&self.text.buffer()[..=end]);
        self.text.consume(end + 1);
        Ok(end + 1)
    }
}

impl Iterator for Lines {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = Vec::new();
        while bytes.trim_ascii_end().is_empty() {
            bytes.clear();
            self.line += 1;
            match self.read_line(&mut bytes) {
                Ok(0) => return None,
                Ok(_) => {}
                Err(error) => return Some(Err(Error::from(error).at(Place::Line(self.line)))),
            }
            while bytes.pop_if(|last| matches!(last, b'\n' | b'\r')).is_some() {}
            if bytes.len() > MAX_ROW_BYTES {
                return Some(Err(Error::too_large().at(Place::Line(self.line))));
            }
        }
        Some(Ok(Record::json(Place::Line(self.line), bytes)))
    }
}

/// Top-level values, and the items of top-level lists.
struct Values {
    text: Text,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts, and on which line.
    start: usize,
    line: u64,
    in_list: bool,
}

impl Values {
    /// At least doubles the unread part, so that finding the end of a long value takes linear time.
    fn fill(&mut self) -> io::Result<bool> {
        self.buffer.drain(..std::mem::take(&mut self.start));
        let wanted = self.buffer.len().max(self.text.capacity());
        Ok(self.text.by_ref().take(wanted as u64).read_to_end(&mut self.buffer)? > 0)
    }

    fn advance(&mut self, bytes: usize) {
        self.line += count_lines(&self.buffer[self.start..][..bytes]);
        self.start += bytes;
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            let unread = &self.buffer[self.start..];
            self.advance(unread.len() - unread.trim_ascii_start().len());
            if self.start < self.buffer.len() || !self.fill()? {
                return Ok(self.buffer.get(self.start).copied());
            }
        }
    }

    fn record(&mut self) -> Result<Option<Record>, Error> {
        loop {
            match (self.peek()?, self.in_list) {
                (None, false) => return Ok(None),
                (None, true) => return Err(Error::new("the list of rows has no closing `]`; the file is cut short")),
                (Some(b'['), false) => self.in_list = true,
                (Some(b']'), true) => self.in_list = false,
                (Some(b','), true) => {}
                _ => return self.value().map(Some),
            }
            self.advance(1);
        }
    }

    fn value(&mut self) -> Result<Record, Error> {
        let place = Place::Line(self.line);
        let mut failed_at = None;
        loop {
            let unread = &self.buffer[self.start..];
            let mut values = serde_json::Deserializer::from_slice(unread).into_iter::<IgnoredAny>();
            let Some(Err(error)) = values.next() else {
                let length = values.byte_offset();
                if length > MAX_ROW_BYTES {
                    return Err(Error::too_large());
                }
                let record = Record::json(place, &unread[..length]);
                self.advance(length);
                return Ok(record);
            };
            if error.is_eof() && unread.len() > MAX_ROW_BYTES {
                return Err(Error::too_large());
            }
            // The end of the buffer can look like any error. A real one stays where it is when more is read.
            let position = Some((error.line(), error.column()));
            if std::mem::replace(&mut failed_at, position) == position || !self.fill()? {
                return Err(Error::syntax(&error, &self.buffer[self.start..], place));
            }
        }
    }
}

impl Iterator for Values {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.record().map_err(|error| error.at(Place::Line(self.line))).transpose()
    }
}
