use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

/// Valid JSON text, left unparsed so that it passes through fast and with every digit intact.
///
/// It never holds a line break, so it can be written into a line of JSON Lines as it is.
#[derive(Clone)]
pub struct Json<'a>(Cow<'a, RawValue>);

impl<'a> Json<'a> {
    /// Checks `text` and borrows it.
    pub fn parse(text: &'a str) -> serde_json::Result<Self> {
        serde_json::from_str::<&RawValue>(text).map(Self::from)
    }

    /// The JSON text.
    #[inline]
    pub fn get(&self) -> &str {
        self.0.get()
    }

    /// Whether this is `null`.
    #[inline]
    pub fn is_null(&self) -> bool {
        self.get() == "null"
    }

    /// The string that this holds, if it is one. Borrows unless it has escapes.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        let inner = self.get().strip_prefix('"')?.strip_suffix('"')?;
        Some(memchr::memchr(b'\\', inner.as_bytes()).map_or(inner.into(), |first| unescape(inner, first).into()))
    }

    /// A string without its quotes, or any other value as JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str().unwrap_or(Cow::Borrowed(self.get()))
    }

    /// Parses this as a `T`.
    pub fn to<'s, T: Deserialize<'s>>(&'s self) -> serde_json::Result<T> {
        serde_json::from_str(self.get())
    }

    /// A copy that borrows from this one.
    pub fn borrowed(&self) -> Json<'_> {
        Json(Cow::Borrowed(&self.0))
    }

    /// Ends the borrow.
    pub fn into_owned(self) -> Json<'static> {
        Json(Cow::Owned(self.0.into_owned()))
    }
}

impl Json<'static> {
    /// Writes `value` as JSON.
    ///
    /// # Panics
    ///
    /// If `value` has no JSON form, as a map whose keys are not strings.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self(Cow::Owned(serde_json::value::to_raw_value(value).expect("the value has a JSON form")))
    }
}

impl Json<'_> {
    /// The value, in which half of a surrogate pair is U+FFFD. Nothing, if it nests too deep.
    pub fn to_value(&self) -> Option<serde_json::Value> {
        self.to().or_else(|_| serde_json::from_str(&with_whole_characters(self.get()))).ok()
    }
}

/// Valid JSON `text`, with U+FFFD for each escape that is half of a surrogate pair.
fn with_whole_characters(mut text: &str) -> String {
    let mut whole = String::with_capacity(text.len());
    while let Some(at) = next_backslash(text.as_bytes()) {
        let (character, length) =
            if text.as_bytes()[at + 1] == b'u' { code_point(&text.as_bytes()[at..]) } else { ('\\', 2) };
        if character == char::REPLACEMENT_CHARACTER {
            whole.extend([&text[..at], "\u{fffd}"]);
        } else {
            whole.push_str(&text[..at + length]);
        }
        text = &text[at + length..];
    }
    whole + text
}

/// Decodes the inside of a valid JSON string.
///
/// serde_json refuses half of a surrogate pair, which Python writes for text cut inside an emoji. Here it
/// becomes U+FFFD, so that such a row is still scored.
fn unescape(escaped: &str, first_escape: usize) -> String {
    let mut text = String::with_capacity(escaped.len());
    let bytes = escaped.as_bytes();
    let mut plain = 0..first_escape;
    loop {
        let mut at = plain.end;
        text.push_str(&escaped[plain]);
        while let Some([b'\\', letter, ..]) = bytes.get(at..) {
            let (character, length) = match letter {
                b'u' => code_point(&bytes[at..]),
                b'n' => ('\n', 2),
                b't' => ('\t', 2),
                b'r' => ('\r', 2),
                b'b' => ('\u{8}', 2),
                b'f' => ('\u{c}', 2),
                literal => (char::from(*literal), 2),
            };
            text.push(character);
            at += length;
        }
        if at == bytes.len() {
            return text;
        }
        plain = at..next_backslash(&bytes[at..]).map_or(bytes.len(), |distance| at + distance);
    }
}

/// Escapes come close together in embedded JSON and in other scripts, where starting a search costs the most.
#[inline]
fn next_backslash(bytes: &[u8]) -> Option<usize> {
    const NEAR: usize = 4;
    let near = bytes.iter().take(NEAR).position(|byte| *byte == b'\\');
    near.or_else(|| Some(NEAR + memchr::memchr(b'\\', bytes.get(NEAR..)?)?))
}

/// The character of the `\u` escape or surrogate pair that `escape` starts with, and its length.
#[inline]
fn code_point(escape: &[u8]) -> (char, usize) {
    // The low bits of a digit are its value, and those of a letter are its value less nine.
    let unit =
        |digits: &[u8]| digits.iter().fold(0, |unit, digit| unit << 4 | u16::from((digit & 15) + 9 * (digit >> 6)));
    let first = unit(&escape[2..6]);
    if let Some(character) = char::from_u32(first.into()) {
        return (character, 6);
    }
    let second = escape.get(6..12).and_then(|next| next.strip_prefix(b"\\u")).map_or(0, unit);
    let pair = char::decode_utf16([first, second]).next().and_then(Result::ok);
    pair.map_or((char::REPLACEMENT_CHARACTER, 6), |character| (character, 12))
}

impl From<Box<RawValue>> for Json<'static> {
    fn from(raw: Box<RawValue>) -> Self {
        match Json::from(&*raw).0 {
            Cow::Borrowed(_) => Self(Cow::Owned(raw)),
            Cow::Owned(one_line) => Self(Cow::Owned(one_line)),
        }
    }
}

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        let text = raw.get();
        // In valid JSON a line break can only be white space between the tokens of a list or an object.
        if text.starts_with(['{', '[']) && memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
            let one_line = text.lines().map(str::trim_ascii).collect::<String>().replace('\r', "");
            return Self(Cow::Owned(RawValue::from_string(one_line).expect("only white space was removed")));
        }
        Self(Cow::Borrowed(raw))
    }
}

impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get())
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

/// Borrows from the input, so it works with `serde_json::from_str` and `from_slice` only.
impl<'de: 'a, 'a> Deserialize<'de> for Json<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_decode_as_serde_json_decodes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = ['a', '"', '\\', '/', '\n', '\u{8}', '\u{c}', '\u{1}', 'é', 'u', '😀'];
        for _ in 0..2000 {
            let text: String = (0..random.usize(..12)).map(|_| random.choice(alphabet).unwrap()).collect();
            assert_eq!(Json::of(&text).as_str().unwrap(), text);
            let escaped: String = text.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
            assert_eq!(Json::parse(&format!("\"{escaped}\"")).unwrap().as_str().unwrap(), text);
        }
    }

    #[test]
    fn half_a_surrogate_pair_is_replaced() {
        assert_eq!(Json::parse(r#""a\ud83d b""#).unwrap().as_str().unwrap(), "a\u{fffd} b");
        let halves = Json::parse(r#""\uDE00\ud83d\uD83D\uDE00\ud83d\u00E9\ud83d""#).unwrap();
        assert_eq!(halves.as_str().unwrap(), "\u{fffd}\u{fffd}😀\u{fffd}é\u{fffd}");
    }

    #[test]
    fn indented_json_becomes_one_line() {
        assert_eq!(Json::parse("{\r\n  \"a b\": [\n 1.0\n ]\n}").unwrap().get(), r#"{"a b": [1.0]}"#);
    }
}
