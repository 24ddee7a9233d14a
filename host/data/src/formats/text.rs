//! The input of the text formats.

use std::io::{self, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

pub(super) type Text = BufReader<Box<dyn Read + Send>>;

/// Honours a byte order mark. UTF-8 passes through unchecked, as the workers check it.
pub(super) fn text(bytes: impl Read + Send + 'static) -> Text {
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    BufReader::with_capacity(128 << 10, Box::new(decoded))
}

/// The first `bytes` bytes or so, and the text again from its start.
pub(super) fn peek(mut text: Text, bytes: u64) -> io::Result<(Vec<u8>, Text)> {
    let mut start = Vec::new();
    text.by_ref().take(bytes).read_to_end(&mut start)?;
    let capacity = text.capacity();
    let whole = io::Cursor::new(start.clone()).chain(text);
    Ok((start, BufReader::with_capacity(capacity, Box::new(whole))))
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
