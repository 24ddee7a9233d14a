//! Blanks out what only looks like personal data: sums, decimals, times, ids, versions and file names.
//!
//! The rules that find personal data stay broad, so a thing is left out only where it is known to be something else.

use std::ops::Range;

/// How much text on either side of a word is looked at.
const CONTEXT_BYTES: usize = 32;

const PHONE_WORDS: [&str; 9] = ["phone", "telephone", "tel", "call", "mobile", "cell", "fax", "whatsapp", "contact"];
/// None of them is a top-level domain.
const FILE_ENDINGS: [&str; 14] =
    ["png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "ico", "pdf", "css", "js", "json", "tgz", "service"];

/// A run of letters, digits and points, with the text around it.
struct Word<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
}

/// `text` is ASCII.
pub fn without_lookalikes(text: &str) -> Vec<u8> {
    let mut kept = text.as_bytes().to_vec();
    for place in words(text) {
        let word = Word {
            before: &text[place.start.saturating_sub(CONTEXT_BYTES)..place.start],
            text: &text[place.clone()],
            after: &text[place.end..],
        };
        if word.before.ends_with('@') && !is_mail_domain(word.before, &text[place.start..]) {
            kept[place.start - 1] = b'|';
        }
        if word.before.ends_with('+') && !is_international(word.before, &text[place.start..]) {
            // An email address may have either.
            kept[place.start - 1] = b'%';
        }
        if let Some(length) = uuid_length(&text[place.start..]) {
            blank(&mut kept, place.start..place.start + length);
        } else if word.is_harmless() {
            blank(&mut kept, place);
        }
    }
    kept
}

/// Digits become letters, which can still be part of an email address.
fn blank(text: &mut [u8], place: Range<usize>) {
    for byte in &mut text[place] {
        if byte.is_ascii_digit() {
            *byte = b'x';
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at + text[at..].bytes().position(|byte| byte.is_ascii_alphanumeric())?;
        at = start + text[start..].bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'.').count();
        Some(start..start + text[start..at].trim_end_matches('.').len())
    })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn uuid_length(text: &str) -> Option<usize> {
    const SHAPE: &[u8] = b"xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    let start = text.as_bytes().get(..SHAPE.len())?;
    let fits = |(byte, shape): (&u8, &u8)| if *shape == b'x' { byte.is_ascii_hexdigit() } else { byte == shape };
    start.iter().zip(SHAPE).all(fits).then_some(SHAPE.len())
}

/// Whether `rest`, after an `@`, is no file's name, as in `logo@2x.png`, no version, and no Git server.
fn is_mail_domain(before: &str, rest: &str) -> bool {
    // No domain is longer.
    let rest = &rest[..rest.len().min(255)];
    let end = rest.find(|next: char| !next.is_ascii_alphanumeric() && !matches!(next, '.' | '-')).unwrap_or(rest.len());
    let labels: Vec<&str> = rest[..end].trim_end_matches('.').split('.').collect();
    let is_file = matches!(labels[..], [_, ending] if FILE_ENDINGS.contains(&&*ending.to_ascii_lowercase()));
    let is_version =
        matches!(labels[..], [major, minor, ..] if is_digits(major.trim_start_matches('v')) && is_digits(minor));
    let user = before.trim_end_matches('@').rsplit([' ', '/', '`', '"', '|', '\n']).next();
    let is_git = user == Some("git") && rest[end..].starts_with([':', '/']);
    !is_file && !is_version && !is_git
}

/// Whether the digits after a `+` are enough for a country and a number in it, and are no sum or change.
fn is_international(before: &str, rest: &str) -> bool {
    if before.trim_end_matches('+').ends_with(|last: char| last.is_ascii_digit()) {
        return false;
    }
    let rest = &rest[..rest.len().min(CONTEXT_BYTES)];
    let end = rest.find(|next: char| !next.is_ascii_digit() && !" -.()/".contains(next)).unwrap_or(rest.len());
    let number = &rest[..end];
    let digits: String = number.chars().filter(char::is_ascii_digit).collect();
    let is_round = digits.ends_with("000000");
    // A number that is grouped by points has no other separator, and with only one point it is long.
    let number = number.trim_end_matches(|last: char| !last.is_ascii_digit());
    let points = number.matches('.').count();
    let has_inner_point = number.split('.').skip(1).any(|part| part.starts_with(|first: char| first.is_ascii_digit()));
    let is_decimal = has_inner_point && (number.contains(['-', '/', ')']) || (points == 1 && digits.len() < 10));
    digits.len() >= 7 && !is_round && !is_decimal && !rest[end..].starts_with(['%', '='])
}

impl Word<'_> {
    fn is_harmless(&self) -> bool {
        // The shortest thing that a rule finds within one word is an address such as 1.1.1.1.
        if self.text.len() < 7 {
            return is_digits(self.text) && self.ends_sum();
        }
        if self.is_version() || self.is_hash() {
            return true;
        }
        let is_number = self.is_decimal() || self.is_unix_time() || self.is_amount() || self.is_isbn();
        is_number && !self.is_named_a_phone()
    }

    fn words_before(&self) -> impl Iterator<Item = &str> {
        self.before.rsplit(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
    }

    fn is_named_a_phone(&self) -> bool {
        let is_phone_word = |word: &str| PHONE_WORDS.iter().any(|known| known.eq_ignore_ascii_case(word));
        let could_be_one = !self.text.starts_with("0.") && self.text.len() <= 15;
        could_be_one && self.words_before().take(3).any(is_phone_word)
    }

    fn is_version(&self) -> bool {
        let is_named = self.words_before().next().is_some_and(|word| word.eq_ignore_ascii_case("version"));
        let is_pinned = self.before.ends_with("==") && !self.before.ends_with(" ==");
        (is_named || is_pinned) && self.text.contains('.')
    }

    /// An IBAN such as `DE89…` has letters at its start only.
    fn is_hash(&self) -> bool {
        let hex = self.text.strip_prefix("0x").unwrap_or(self.text);
        let has_later_letters = hex.bytes().skip(4).filter(u8::is_ascii_alphabetic).count() >= 2;
        hex.len() >= 16 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) && has_later_letters
    }

    /// `5550102345.0` is a number that a table turned into a float, and `1.555` may start the item `1.555-010-2345`.
    fn is_decimal(&self) -> bool {
        let number = self.text.trim_end_matches(|last: char| last.is_ascii_alphabetic());
        let number = number.split_once(['e', 'E']).map_or(number, |(mantissa, _)| mantissa);
        let Some((whole, fraction)) = number.split_once('.') else { return false };
        let has_fraction = fraction.bytes().any(|digit| digit != b'0');
        is_digits(whole) && is_digits(fraction) && has_fraction && number.len() > 10
    }

    /// From 2014 to 2033, in seconds, milliseconds, microseconds or nanoseconds.
    fn is_unix_time(&self) -> bool {
        let whole = self.text.strip_suffix(".0").unwrap_or(self.text);
        let is_recent = matches!(self.text.as_bytes(), [b'1', b'4'..=b'9', ..]);
        let has_country_code = self.before.ends_with('+');
        is_digits(whole) && is_recent && matches!(whole.len(), 10 | 13 | 16 | 19) && !has_country_code
    }

    /// A price, or a term or the result of a calculation.
    fn is_amount(&self) -> bool {
        let is_operand = |character: char| character.is_ascii_digit() || matches!(character, ')' | '!');
        let before = self.before.trim_end().strip_suffix(['=', '*', '^']);
        let after = self.after.trim_start_matches(' ').strip_prefix(['=', '*', '^']);
        let follows_operand = before.is_some_and(|before| before.trim_end().ends_with(is_operand));
        let precedes_operand = after.is_some_and(|after| after.trim_start_matches(' ').starts_with(is_operand));
        // In `phone1=5550102345` the digit belongs to a name.
        let follows_name = self.words_before().next().is_some_and(|word| !is_digits(word));
        is_digits(self.text) && (self.before.ends_with('$') || (follows_operand && !follows_name) || precedes_operand)
    }

    /// As `400000` in `409500-400000=9500`.
    fn ends_sum(&self) -> bool {
        let result = self.after.trim_start_matches(' ').strip_prefix('=');
        result.is_some_and(|result| {
            result.trim_start_matches([' ', '$', '-']).starts_with(|first: char| first.is_ascii_digit())
        })
    }

    fn is_isbn(&self) -> bool {
        is_digits(self.text) && self.words_before().take(2).any(|word| word.eq_ignore_ascii_case("isbn"))
    }
}
