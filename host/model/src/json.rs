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
        if memchr::memchr(b'\\', inner.as_bytes()).is_none() {
            return Some(Cow::Borrowed(inner));
        }
        Some(Cow::Owned(unescape(inner)))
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

/// Decodes the inside of a valid JSON string.
///
/// serde_json refuses half of a surrogate pair, which Python writes for text cut inside an emoji. Here it
/// becomes U+FFFD, so that such a row is still scored.
fn unescape(escaped: &str) -> String {
    let mut text = String::with_capacity(escaped.len());
    let mut rest = escaped;
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        if rest.starts_with("\\u") {
            let units = std::iter::from_fn(|| {
                let unit = u16::from_str_radix(rest.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
                rest = &rest[6..];
                Some(unit)
            });
            text.extend(char::decode_utf16(units).map(|unit| unit.unwrap_or(char::REPLACEMENT_CHARACTER)));
            continue;
        }
        text.push(match rest.as_bytes()[1] {
            b'n' => '\n',
            b't' => '\t',
            b'r' => '\r',
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            literal => char::from(literal),
        });
        rest = &rest[2..];
    }
    text.push_str(rest);
    text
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
    }

    #[test]
    fn indented_json_becomes_one_line() {
        assert_eq!(Json::parse("{\r\n  \"a b\": [\n 1.0\n ]\n}").unwrap().get(), r#"{"a b": [1.0]}"#);
    }
}
