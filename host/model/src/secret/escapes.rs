//! Undoes backslash and percent escapes. A secret is then found however much of it an encoder chose to escape.

/// Text with one layer of escapes undone.
pub(super) struct Unescaped {
    pub bytes: Vec<u8>,
    /// For each escape, where it ends in `bytes` and in the escaped text.
    escape_ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// Nothing, if `text` has no escapes.
    pub fn of(text: &[u8]) -> Option<Self> {
        let mut unescaped = Self { bytes: Vec::new(), escape_ends: Vec::new() };
        let mut copied = 0;
        for start in memchr::memchr2_iter(b'\\', b'%', text) {
            if start < copied {
                continue;
            }
            let Some((unit, length)) = escape_at(&text[start..]) else { continue };
            unescaped.bytes.extend(&text[copied..start]);
            match unit {
                Unit::Byte(byte) => unescaped.bytes.push(byte),
                Unit::Character(character) => unescaped.bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
            }
            copied = start + length;
            unescaped.escape_ends.push((unescaped.bytes.len(), copied));
        }
        if copied == 0 {
            return None;
        }
        unescaped.bytes.extend(&text[copied..]);
        Some(unescaped)
    }

    /// Where the `offset` in `bytes` lies in the escaped text.
    pub fn original(&self, offset: usize) -> usize {
        let before = self.escape_ends.partition_point(|(end, _)| *end <= offset);
        let (end, original_end) = self.escape_ends[..before].last().copied().unwrap_or_default();
        original_end + (offset - end)
    }
}

enum Unit {
    Byte(u8),
    Character(char),
}

/// What the escape at the start of `text` stands for, and its length.
fn escape_at(text: &[u8]) -> Option<(Unit, usize)> {
    let hexadecimal = |start: usize, digits: usize| {
        text.get(start..start + digits)?
            .iter()
            .try_fold(0, |sum, digit| Some(sum * 16 + char::from(*digit).to_digit(16)?))
    };
    Some(match text {
        [b'%', ..] => (Unit::Byte(hexadecimal(1, 2)? as u8), 3),
        [_, b'x', ..] => (Unit::Byte(hexadecimal(2, 2)? as u8), 4),
        [_, b'u', ..] => (Unit::Character(char::from_u32(hexadecimal(2, 4)?)?), 6),
        [_, b'n', ..] => (Unit::Byte(b'\n'), 2),
        [_, b'r', ..] => (Unit::Byte(b'\r'), 2),
        [_, b't', ..] => (Unit::Byte(b'\t'), 2),
        [_, literal @ (b'"' | b'\'' | b'/' | b'\\'), ..] => (Unit::Byte(*literal), 2),
        _ => return None,
    })
}
