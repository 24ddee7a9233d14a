//! JSON Lines, a JSON list, or indented JSON objects one after another. All three stream.

use std::io::{BufRead, Read};

use super::kind::recognise;
use super::source::{Records, Source};
use super::text::{Text, count_lines, peek};
use super::values::Values;
use super::{documents, otlp_file};
use crate::MAX_ROW_BYTES;
use crate::error::{Error, Place};
use crate::mapper::Picks;
use crate::record::Record;

/// `is_document` says that the file's name lets an object span lines.
pub fn open(text: Text, is_document: bool, picks: &Picks) -> Result<Source, Error> {
    let (start, text) = peek(text, 1024)?;
    if otlp_file::starts(&start) {
        return otlp_file::open(text);
    }
    documents::unpack(records(text, is_document)?, picks)
}

/// The lines or values of `text`, whatever they hold.
pub fn records(text: Text, is_document: bool) -> Result<Records, Error> {
    let (start, text) = peek(text, 1024)?;
    match start.trim_ascii_start() {
        [] | [b'{', ..] if !is_document && !matches!(start.trim_ascii_start(), [b'{', b'\r' | b'\n', ..]) => {
            Ok(Box::new(Lines { text, line: 0 }))
        }
        [] | [b'{' | b'[', ..] => Ok(Box::new(Values::new(text, Place::Line(1)))),
        _ if let Some(advice) = recognise(&start) => Err(Error::new(advice)),
        _ => Err(Error::new(
            "this is not JSON, as it starts with neither `{` nor `[`; \
             any other format must be a file named .csv, .tsv, .xlsx, .xls, .ods, .parquet, .arrow or .yaml",
        )
        .at(Place::Line(1 + count_lines(&start[..start.len() - start.trim_ascii_start().len()])))),
    }
}

struct Lines {
    text: Text,
    line: u64,
}

impl Lines {
    fn read_line(&mut self, bytes: &mut Vec<u8>) -> std::io::Result<usize> {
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
