//! Replaces known secrets in text, in JSON and in results.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{OnceLock, PoisonError, RwLock};

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};

use super::escapes::Unescaped;
use super::value::{REDACTED, Secret};
use super::{Context, find_credentials, shapes};
use crate::{Failure, Feedback, Json, Outcome, Row};

/// A span's attribute is JSON within JSON, and may quote an error that quotes an address.
const ESCAPE_LAYERS: usize = 4;
/// Messages are cut to length, and so a key may be. This much of either end gives it away.
const END_BYTES: usize = 16;
/// The base64 of anything shorter occurs by chance.
const SHORTEST_ENCODED: usize = 9;

static GLOBAL: Redactor = Redactor::new();

/// A set of secrets, and the means to take them out of text.
#[derive(Default)]
pub struct Redactor(RwLock<Spellings>);

#[derive(Default)]
struct Spellings {
    list: Vec<Vec<u8>>,
    /// Looks for both ends of each spelling. It is built on first use, as secrets are learnt one by one.
    searcher: OnceLock<AhoCorasick>,
}

impl Redactor {
    const fn new() -> Self {
        Self(RwLock::new(Spellings { list: Vec::new(), searcher: OnceLock::new() }))
    }

    /// The secrets that this process has met. There is one set, as a key of one run must not show in another's errors.
    pub fn global() -> &'static Self {
        &GLOBAL
    }

    /// Redacts `secret` from now on, unless it is a placeholder such as `ollama`, which answers may hold by chance.
    pub fn learn(&self, secret: &Secret) {
        if !shapes::is_placeholder(secret.expose()) {
            self.learn_even_placeholder(secret);
        }
    }

    /// The same without that exception, for a redactor that sees nothing but one server's error messages.
    pub fn learn_even_placeholder(&self, secret: &Secret) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        for spelling in spellings_of(secret.expose()) {
            if !spelling.is_empty() && !known.list.contains(&spelling) {
                known.list.push(spelling);
                known.searcher.take();
            }
        }
    }

    /// Where `text` holds known secrets, plain or escaped. The ranges may overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if known.list.is_empty() { Vec::new() } else { known.find(text, ESCAPE_LAYERS) }
    }

    /// Whether `text` holds a known secret.
    pub fn finds_any(&self, text: impl AsRef<[u8]>) -> bool {
        !self.find(text.as_ref()).is_empty()
    }

    /// `text` without known secrets.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        replace_ranges(text, self.find(text.as_bytes()))
    }

    /// The same in place.
    pub fn redact_string(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.redact(text) {
            *text = redacted;
        }
    }

    /// Redacts the strings of the JSON `text`, which stays valid and keeps all else as it is written.
    pub fn redact_json(&self, text: &mut String) {
        if !self.finds_any(&text) {
            return;
        }
        let mut redacted = String::with_capacity(text.len());
        let mut rest = text.as_str();
        while let Some(literal) = next_string(rest) {
            redacted.push_str(&rest[..literal.start]);
            redacted.push_str(&self.redact_literal(&rest[literal.clone()]));
            rest = &rest[literal.end..];
        }
        *text = redacted + rest;
    }

    fn redact_literal<'a>(&self, literal: &'a str) -> Cow<'a, str> {
        let Ok(parsed) = Json::parse(literal) else { return self.redact(literal) };
        match self.redact(&parsed.to_text()) {
            Cow::Borrowed(_) => Cow::Borrowed(literal),
            Cow::Owned(redacted) => Cow::Owned(Json::of(&redacted).get().to_owned()),
        }
    }

    /// Redacts an error. No score depends on its text, so what is plainly a key goes too, known or not.
    pub fn redact_failure(&self, failure: &mut Failure) {
        self.redact_string(&mut failure.code);
        for text in [&mut failure.message].into_iter().chain(&mut failure.details) {
            let mut found = self.find(text.as_bytes());
            found.extend(find_credentials(text, Context::Prose));
            if let Cow::Owned(redacted) = replace_ranges(text, found) {
                *text = redacted;
            }
        }
    }

    /// Redacts every text of `feedback`.
    #[inline]
    pub fn redact_feedback(&self, feedback: &mut Feedback) {
        match &mut feedback.outcome {
            Outcome::Label(label) => self.redact_string(label),
            Outcome::Json(value) => self.redact_json(value),
            Outcome::Failed(failure) => self.redact_failure(failure),
            Outcome::Boolean(_) | Outcome::Integer(_) | Outcome::Number(_) => {}
        }
        for text in [&mut feedback.name, &mut feedback.rationale].into_iter().flatten() {
            self.redact_string(text);
        }
        if let Some(extra) = &mut feedback.extra {
            self.redact_json(&mut extra.0);
        }
    }

    /// Redacts every value of `row`.
    pub fn redact_row(&self, row: &mut Row<'_>) {
        let fields =
            [&mut row.inputs, &mut row.expectations, &mut row.tags].into_iter().flat_map(|fields| &mut fields.0);
        let others =
            [&mut row.id, &mut row.outputs, &mut row.messages, &mut row.documents, &mut row.tool_calls, &mut row.trace]
                .into_iter()
                .flatten();
        for value in fields.map(|(_, value)| value).chain(others) {
            if self.finds_any(value.get()) {
                let mut text = value.get().to_owned();
                self.redact_json(&mut text);
                *value = Json::parse(&text).expect("redacted JSON stays valid").into_owned();
                row.normalised_trace.take();
            }
        }
    }
}

impl Spellings {
    fn find(&self, text: &[u8], layers: usize) -> Vec<Range<usize>> {
        let searcher = self.searcher.get_or_init(|| {
            AhoCorasick::new(self.list.iter().flat_map(|spelling| ends_of(spelling))).expect("the patterns are short")
        });
        let mut found = Vec::new();
        // This search skips ahead, which the one for overlapping matches cannot.
        if searcher.is_match(text) {
            for end in searcher.find_overlapping_iter(text) {
                let spelling = &self.list[end.pattern().as_usize() / 2];
                let is_head = end.pattern().as_usize().is_multiple_of(2);
                found.extend(extend_match(text, end.range(), spelling, is_head));
            }
        }
        if layers > 0
            && let Some(unescaped) = Unescaped::of(text)
        {
            for range in self.find(&unescaped.bytes, layers - 1) {
                found.push(unescaped.original(range.start)..unescaped.original(range.end));
            }
        }
        found
    }
}

fn ends_of(spelling: &[u8]) -> [&[u8]; 2] {
    let length = spelling.len().min(END_BYTES);
    [&spelling[..length], &spelling[spelling.len() - length..]]
}

/// Grows the match of one `end` of `spelling` for as long as `text` agrees with it.
fn extend_match(text: &[u8], end: Range<usize>, spelling: &[u8], is_head: bool) -> Option<Range<usize>> {
    let range = if is_head {
        let agreeing = text[end.start..].iter().zip(spelling).take_while(|(left, right)| left == right);
        end.start..end.start + agreeing.count()
    } else {
        let backwards = text[..end.end].iter().rev().zip(spelling.iter().rev());
        end.end - backwards.take_while(|(left, right)| left == right).count()..end.end
    };
    // A passphrase or a JSON file of credentials may well start with ordinary words.
    let is_telling =
        range.len() == spelling.len() || shapes::could_be_key(&String::from_utf8_lossy(&text[range.clone()]));
    is_telling.then_some(range)
}

fn spellings_of(secret: &str) -> Vec<Vec<u8>> {
    let in_form = secret.replace(' ', "+");
    let in_html = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    let mut spellings = vec![secret.into(), in_form.into_bytes(), in_html.into_bytes()];
    // Undoing the escapes of a text also undoes what looks like one in the secret.
    let mut layer = secret.as_bytes().to_vec();
    while let Some(unescaped) = Unescaped::of(&layer) {
        layer = unescaped.bytes;
        spellings.push(layer.clone());
    }
    // Basic authentication puts a user before it, so the secret may start at any byte of a group of three.
    for skipped in 0..3 {
        let rest = secret.as_bytes().get(skipped..).unwrap_or_default();
        if rest.len() >= SHORTEST_ENCODED {
            spellings.push(BASE64_STANDARD_NO_PAD.encode(&rest[..rest.len() / 3 * 3]).into_bytes());
        }
    }
    spellings
}

/// The first string in the JSON `text`, with its quotes.
fn next_string(text: &str) -> Option<Range<usize>> {
    let start = text.find('"')?;
    let mut position = start + 1;
    loop {
        position += memchr::memchr2(b'"', b'\\', text.as_bytes().get(position..)?)?;
        if text.as_bytes()[position] == b'"' {
            return Some(start..position + 1);
        }
        position += 2;
    }
}

/// `text` with one marker for each group of overlapping `ranges`.
pub fn replace_ranges(text: &str, mut ranges: Vec<Range<usize>>) -> Cow<'_, str> {
    if ranges.is_empty() {
        return Cow::Borrowed(text);
    }
    ranges.sort_unstable_by_key(|range| range.start);
    let mut redacted = String::with_capacity(text.len());
    let mut copied = 0;
    for range in ranges {
        let start = text.floor_char_boundary(range.start);
        if start > copied || redacted.is_empty() {
            redacted.push_str(&text[copied..start]);
            redacted.push_str(REDACTED);
        }
        copied = copied.max(text.ceil_char_boundary(range.end));
    }
    Cow::Owned(redacted + &text[copied..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(secrets: &[&str]) -> Redactor {
        let redactor = Redactor::default();
        for secret in secrets {
            redactor.learn(&Secret::new(secret));
        }
        redactor
    }

    #[test]
    fn a_key_goes_in_each_spelling_and_a_placeholder_stays() {
        let redactor = knowing(&["ab/cd+12", "ab/cd+12-and-more", "test", "ollama"]);
        let echoed = r"ab/cd+12 ab\/cd+12 ab%2fcd%2B12 \u0061b\\/cd+12 ab%252Fcd%252B12 ab/cd+12-and-more ollama test";
        assert_eq!(redactor.redact(echoed).replace(REDACTED, "#"), "# # # # # # ollama test");
    }

    #[test]
    fn a_key_goes_when_it_is_cut_or_in_basic_authentication() {
        let key = "Zk3p9Qw7Lm2xV8tBn4Rd6Yh1Jc5Fs0Ga";
        let redactor = knowing(&[key]);
        assert_eq!(redactor.redact(&format!("{}… …{}", &key[..20], &key[9..])), "[redacted]… …[redacted]");
        for user in ["a", "ab", "abc"] {
            let header = BASE64_STANDARD_NO_PAD.encode(format!("{user}:{key}"));
            assert!(redactor.redact(&header).len() < 24, "{header}");
        }
    }

    #[test]
    fn json_stays_valid_and_loses_only_the_secret() {
        let mut random = fastrand::Rng::with_seed(6);
        let alphabet = ['n', '7', '"', '\\', '/', '%', '4', '1', 'é', ' ', '\n', 'u', ','];
        for _ in 0..2000 {
            let inner: String = (0..random.usize(6..30)).map(|_| random.choice(alphabet).unwrap()).collect();
            let secret = format!("n0{inner}Z");
            let nested = Json::of(&format!("é\n{secret}!")).get().to_owned();
            let mut text = format!(r#"[1.50, "\u00e9", {nested}, {}]"#, Json::of(&nested).get());
            knowing(&[&secret]).redact_json(&mut text);
            assert_eq!(text, r#"[1.50, "\u00e9", "é\n[redacted]!", "\"é\\n[redacted]!\""]"#, "{secret:?}");
        }
    }
}
