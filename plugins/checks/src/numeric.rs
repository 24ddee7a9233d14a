//! Compares the last numbers of two texts.

use std::convert::identity;

use scorebox_sdk::{Failure, Feedback, Result, Scorer, config, scorer};

use crate::reference::Reference;
use crate::text::excerpt;

#[config]
#[derive(Default)]
#[serde(default)]
pub struct NumericConfig {
    reference: Reference,
    /// How far the two numbers may be apart.
    tolerance: f64,
    /// The same, as a share of the reference.
    relative_tolerance: f64,
}

/// True when the last number in the answer equals the last number in the reference.
///
/// A number may have a sign, thousands separators, a decimal point and an exponent, so `-$1,250.50` is `-1250.5`.
/// A hyphen after a word or a number is no sign: `10-5` ends in 5. Nor is `%` or `/` read: `50%` is 50 and `1/2` is 2.
/// An answer without a number fails; a reference without one is an error.
#[scorer]
pub fn numeric_match(config: NumericConfig) -> Result<impl Scorer> {
    let NumericConfig { reference, tolerance, relative_tolerance } = config;
    if tolerance < 0.0 || relative_tolerance < 0.0 {
        return Err(Failure::new("a tolerance must not be negative"));
    }
    let is_close = move |found: &Number, expected: &Number| {
        if tolerance == 0.0 && relative_tolerance == 0.0 {
            return false;
        }
        let (found, expected) = (found.to_f64(), expected.to_f64());
        // Without the slack, 1.1 would not be within 0.1 of 1.
        let slack = 4.0 * f64::EPSILON * expected.abs();
        (found - expected).abs() <= tolerance.max(relative_tolerance * expected.abs()) + slack && expected.is_finite()
    };
    let (mut found, mut expected) = (Number::default(), Number::default());
    Ok(reference.scorer(identity, move |answer, references| {
        let has_number = found.read_last(answer);
        let (mut comparable, mut matched) = (false, false);
        for reference in references {
            if expected.read_last(reference) {
                comparable = true;
                matched |= has_number && (found.value() == expected.value() || is_close(&found, &expected));
            }
        }
        match (comparable, has_number, matched) {
            (false, ..) => Err(Failure::new("the reference holds no number")),
            (_, _, true) => Ok(Feedback::new(true)),
            (_, false, _) => Ok(Feedback::new(false).rationale("The answer holds no number.")),
            _ => Ok(Feedback::new(false).rationale(["The last number is ", &found.written(), "."].concat())),
        }
    }))
}

/// A decimal number, kept exactly: as floats, long integers would equal their neighbours.
#[derive(Default)]
struct Number {
    /// The stretch of text around it, in ASCII.
    stretch: String,
    /// Its place in `stretch`.
    place: std::ops::Range<usize>,
    negative: bool,
    /// Without zeros at either end.
    digits: String,
    /// The power of ten that `digits` is multiplied by.
    exponent: i64,
}

impl Number {
    /// Becomes the last number of `text`, if there is one.
    fn read_last(&mut self, text: &str) -> bool {
        let through_digit =
            text.trim_end_matches(|character| !symbol(character).is_some_and(|ascii| ascii.is_ascii_digit()));
        let before = through_digit.trim_end_matches(|character| symbol(character).is_some());
        self.stretch.clear();
        // What comes before decides whether a hyphen is a sign, and whether a point is a decimal point.
        self.stretch.push(if before.ends_with(|last: char| last.is_ascii_alphabetic() || last == ')') {
            'a'
        } else {
            ' '
        });
        self.stretch.extend(through_digit[before.len()..].chars().filter_map(symbol));
        let mut start = 1;
        while start < self.stretch.len() {
            start = self.read_at(start).unwrap_or(start + 1);
        }
        !through_digit.is_empty()
    }

    /// Becomes the number that begins at `start`, if one does, and returns its end.
    fn read_at(&mut self, start: usize) -> Option<usize> {
        let bytes = self.stretch.as_bytes();
        let byte = |at: usize| bytes.get(at).copied().unwrap_or(b' ');
        let digits_end = |at: usize| at + bytes[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let has_fraction = |at: usize| byte(at) == b'.' && byte(at + 1).is_ascii_digit();
        let is_attached = byte(start - 1).is_ascii_alphanumeric();

        let negative = byte(start) == b'-' && !is_attached && byte(start - 1) != b'-';
        let first = start + usize::from(negative) + usize::from(negative && byte(start + 1) == b'$');
        let mut end = digits_end(first);
        if end == first && (!has_fraction(first) || is_attached || byte(start - 1) == b'.') {
            return None;
        }
        if (1..=3).contains(&(end - first)) {
            while byte(end) == b',' && digits_end(end + 1) == end + 4 {
                end += 4;
            }
        }
        let point = end;
        if has_fraction(point) {
            end = digits_end(point + 1);
        }

        let mantissa = self.stretch[first..end].trim_start_matches(['0', ',', '.']);
        self.digits.clear();
        self.digits.extend(mantissa.chars().filter(char::is_ascii_digit));
        let significant = self.digits.trim_end_matches('0').len();
        self.exponent = (self.digits.len() - significant) as i64 - (end - point).saturating_sub(1) as i64;
        self.digits.truncate(significant);

        let power_start = end + 1 + usize::from(matches!(byte(end + 1), b'+' | b'-'));
        if byte(end) == b'e'
            && byte(power_start).is_ascii_digit()
            && let Ok(power) = self.stretch[end + 1..digits_end(power_start)].parse::<i32>()
        {
            self.exponent += i64::from(power);
            end = digits_end(power_start);
        }
        (self.negative, self.place) = (negative, start..end);
        Some(end)
    }

    /// What is equal in equal numbers.
    fn value(&self) -> Option<(bool, &str, i64)> {
        (!self.digits.is_empty()).then_some((self.negative, &self.digits, self.exponent))
    }

    fn written(&self) -> String {
        excerpt(&self.stretch[self.place.clone()])
    }

    fn to_f64(&self) -> f64 {
        let sign = if self.negative { "-" } else { "" };
        format!("{sign}0{}e{}", self.digits, self.exponent).parse().expect("digits and an exponent")
    }
}

/// The ASCII form of a character that can be part of a number.
fn symbol(character: char) -> Option<char> {
    // Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
    const ZEROS: [char; 6] = ['٠', '۰', '०', '০', '๐', '０'];
    match character {
        '0'..='9' | '.' | ',' | '+' | '-' | '$' => Some(character),
        'e' | 'E' => Some('e'),
        '\0'..='\x7f' => None,
        '−' | '－' => Some('-'),
        '．' | '٫' => Some('.'),
        '٬' => Some(','),
        '€' | '£' | '¥' | '₹' => Some('$'),
        _ => ZEROS.iter().find_map(|&zero| char::from_digit(u32::from(character).wrapping_sub(zero.into()), 10)),
    }
}
