//! Cuts JSON values out of a text, holding no more of it than the value in hand.

use std::io::{self, Read};

use serde::de::IgnoredAny;

use super::text::{Text, count_lines};
use crate::error::{Error, Place};
use crate::record::Record;
use crate::{MAX_ROW_BYTES, raw};

/// Top-level values, and the items of top-level lists.
pub struct Values {
    text: Text,
    origin: Place,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts, and on which line.
    start: usize,
    line: u64,
    in_list: bool,
}

impl Values {
    /// `origin` is the line that `text` starts on.
    pub fn new(text: Text, origin: Place) -> Self {
        Self { text, origin, buffer: Vec::new(), start: 0, line: origin.number(), in_list: false }
    }

    pub fn place(&self) -> Place {
        match self.origin {
            Place::InShard { shard, .. } => Place::Line(self.line).in_shard(shard as usize),
            _ => Place::Line(self.line),
        }
    }

    /// Calls `read` at each item of the list that comes next. It must take the item.
    pub fn items(&mut self, read: impl FnMut(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        self.enclosed(b'[', b']', read)
    }

    /// Calls `read` with the key of each member of the object that comes next. It must take the value.
    pub fn members(&mut self, mut read: impl FnMut(&mut Self, &str) -> Result<(), Error>) -> Result<(), Error> {
        self.enclosed(b'{', b'}', |values| {
            if values.peek()? != Some(b'"') {
                return Err(values.unexpected("a key in double quotes")?);
            }
            let key = values.value()?;
            values.expect(b':')?;
            read(values, &raw::string(key.text()?).unwrap_or_default())
        })
    }

    /// Calls `read` at each item of the lists that the next object has under `keys`, and passes over the rest.
    pub fn items_under(
        &mut self,
        keys: &[&str],
        mut read: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.members(|values, key| if keys.contains(&key) { values.items(&mut read) } else { values.value().map(drop) })
    }

    /// A null counts as empty.
    fn enclosed(
        &mut self,
        open: u8,
        close: u8,
        mut read: impl FnMut(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.peek()? == Some(b'n') {
            return self.value().map(drop);
        }
        self.expect(open)?;
        let mut has_more = self.peek()? != Some(close);
        while has_more {
            read(self)?;
            has_more = self.peek()? == Some(b',');
            self.advance(usize::from(has_more));
        }
        self.expect(close)
    }

    fn expect(&mut self, byte: u8) -> Result<(), Error> {
        if self.peek()? != Some(byte) {
            return Err(self.unexpected(&format!("`{}`", char::from(byte)))?);
        }
        self.advance(1);
        Ok(())
    }

    fn unexpected(&mut self, wanted: &str) -> io::Result<Error> {
        let cause = match self.peek()? {
            None => "the file ends; it is cut short".to_owned(),
            Some(found) => format!("there is `{}`; give the file as it was exported", found.escape_ascii()),
        };
        Ok(Error::new(format!("where {wanted} should be, {cause}")).at(self.place()))
    }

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
    pub fn peek(&mut self) -> io::Result<Option<u8>> {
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

    /// Takes the value that comes next.
    pub fn value(&mut self) -> Result<Record, Error> {
        if self.peek()?.is_none() {
            return Err(self.unexpected("a value")?);
        }
        let place = self.place();
        let mut failed_at = None;
        loop {
            let unread = &self.buffer[self.start..];
            let mut values = serde_json::Deserializer::from_slice(unread).into_iter::<IgnoredAny>();
            let Some(Err(error)) = values.next() else {
                let length = values.byte_offset();
                if length > MAX_ROW_BYTES {
                    return Err(Error::too_large());
                }
                // A number may go on beyond the buffer.
                if length == unread.len() && unread.last().is_some_and(u8::is_ascii_digit) && self.fill()? {
                    continue;
                }
                let record = Record::json(place, &self.buffer[self.start..][..length]);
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
        self.record().map_err(|error| error.at(self.place())).transpose()
    }
}
