//! Picks the number that a text ends in, and tells from what lies around it whether it stands alone.

use common::excerpt;

use super::notation::{self, FUNCTION};
use super::numeral::{self, split_digits};
use super::quantity::Quantity;
use super::reader::{Reader, is_currency, leading_word};

const CURRENCY_CODES: [&str; 12] = ["USD", "EUR", "GBP", "JPY", "CNY", "RMB", "INR", "CHF", "CAD", "AUD", "Rs", "R"];
const FUNCTIONS: [&str; 8] = ["sqrt", "log", "ln", "exp", "sin", "cos", "tan", "root"];
/// The units of amounts such as `2 hours 30 minutes`, each smaller than the one before.
const MIXED_UNITS: [&[&str]; 5] = [
    &[
        "year years",
        "month months",
        "week weeks",
        "day days d",
        "hour hours hr hrs h",
        "minute minutes min mins m",
        "second seconds sec secs s",
    ],
    &["mile miles", "yard yards", "foot feet ft", "inch inches in"],
    &["stone", "pound pounds lb lbs", "ounce ounces oz pence"],
    &["km", "m metre metres meter meters", "cm"],
    &["dollar dollars euro euros", "cent cents"],
];

pub struct Found {
    /// Nothing, if it is only a part of something else, or has no sure value.
    pub quantity: Option<Quantity>,
    pub written: String,
}

pub fn last_number(text: &str) -> Option<Found> {
    let mut label = None;
    if let Some(content) = notation::last_box(text) {
        return last_in_line(&notation::plain(content), true, &mut label).or(label);
    }
    let lines = text.rsplit('\n').filter(|line| line.contains(char::is_numeric));
    for line in lines {
        let mut last_label = None;
        if let Some(found) = last_in_line(&notation::plain(line), false, &mut last_label) {
            return Some(found);
        }
        label = label.or(last_label);
    }
    label
}

/// A number that was read earlier in the line.
struct Earlier {
    /// Where it starts, or the expression that it ends.
    start: usize,
    end: usize,
    is_scaled: bool,
}

/// Numbers as in `COVID-19` and `[1]` count only in a text that has no other, so the last of them goes to `label`.
fn last_in_line(line: &str, is_boxed: bool, label: &mut Option<Found>) -> Option<Found> {
    let is_prose = !is_boxed && line.contains(char::is_alphabetic);
    let mut last: Option<(Earlier, Option<Quantity>)> = None;
    let mut at = 0;
    while let Some(start) = next_numeral(line, at) {
        let earlier = last.as_ref().map(|(earlier, _)| earlier);
        // What lies between the last digits and these.
        let gap = &line[at..start];
        let neighbour = earlier.filter(|earlier| earlier.end == at);
        if is_in_name(gap, neighbour.is_some()) {
            at = line.len() - split_digits(&line[start..]).1.len();
            continue;
        }
        let prefix = Prefix::of(gap, neighbour.is_some(), is_boxed);
        let mut reader = Reader::new(&line[start..]);
        let quantity = reader.quantity(prefix.is_negative, prefix.currency);
        let after = reader.rest;
        at = line.len() - after.len();

        let joined = neighbour.filter(|earlier| are_joined(earlier, gap, &line[start..at], after, is_prose));
        let mut from = start - (gap.len() - prefix.before.len());
        if let Some(earlier) = joined {
            from = earlier.start;
        } else if is_label(gap, after) {
            *label = Some(Found { quantity, written: excerpt(&line[start..at]) });
            continue;
        }
        let is_alone = joined.is_none() && !ends_in_operator(prefix.before) && !continues_expression(after);
        last = Some((Earlier { start: from, end: at, is_scaled: reader.is_scaled }, quantity.filter(|_| is_alone)));
    }
    let (Earlier { start, end, .. }, quantity) = last?;
    let written = if quantity.is_some() { &line[start..end] } else { with_whole_words(line, start, end) };
    Some(Found { quantity, written: excerpt(written.trim()) })
}

fn with_whole_words(line: &str, start: usize, end: usize) -> &str {
    let start = line[..start].rfind(' ').unwrap_or(0);
    let end = line[end..].find(' ').map_or(line.len(), |space| end + space);
    line[start..end].trim_end_matches(['.', ','])
}

fn next_numeral(line: &str, from: usize) -> Option<usize> {
    let digit = from + line.as_bytes()[from..].iter().position(u8::is_ascii_digit)?;
    // The point of `.5` is part of it, and that of `No.5` and `so...5` is not.
    let has_point = line[from..digit].strip_suffix('.').is_some_and(|before| {
        let before = &line[..from + before.len()];
        !before.ends_with(|last: char| last.is_ascii_alphanumeric() || matches!(last, '.' | ')'))
    });
    Some(digit - usize::from(has_point))
}

fn trailing_word(text: &str) -> &str {
    &text[text.trim_end_matches(|character: char| character.is_ascii_alphabetic()).len()..]
}

/// As the digits of `CO2`, `x_1`, `cm^2` and `s^-1`.
fn is_in_name(gap: &str, follows_number: bool) -> bool {
    if let Some(base) = ["^", "^-", "^−", "_"].iter().find_map(|mark| gap.strip_suffix(mark)) {
        let word = trailing_word(base);
        return !word.is_empty() && !is_variable(word) && !FUNCTIONS.contains(&word);
    }
    let word = trailing_word(gap);
    // In `3x4` and `1h30` the letter joins two numbers.
    let is_between_numbers = follows_number && word == gap;
    !word.is_empty() && !is_between_numbers && !CURRENCY_CODES.contains(&word) && !FUNCTIONS.contains(&word)
}

fn is_variable(word: &str) -> bool {
    matches!(word, "a" | "b" | "c" | "e" | "i" | "k" | "n" | "p" | "q" | "r" | "t" | "x" | "y" | "z")
}

fn is_label(gap: &str, after: &str) -> bool {
    let is_hyphenated = gap.strip_suffix('-').is_some_and(|name| {
        let word = trailing_word(name);
        word.len() > 1 && !CURRENCY_CODES.contains(&word)
    });
    let is_citation = gap.strip_suffix('[').is_some_and(|before| !before.ends_with(FUNCTION)) && after.starts_with(']');
    is_hyphenated || is_citation
}

/// The sign and the currency before a number.
struct Prefix<'a> {
    is_negative: bool,
    currency: Option<char>,
    /// What precedes them.
    before: &'a str,
}

impl<'a> Prefix<'a> {
    fn of(gap: &'a str, follows_number: bool, is_boxed: bool) -> Self {
        let (currency, before) = strip_currency(gap);
        let Some(unsigned) = strip_minus(before, follows_number, is_boxed) else {
            return Self { is_negative: false, currency, before };
        };
        let (outer_currency, before) = strip_currency(unsigned);
        Self { is_negative: true, currency: currency.or(outer_currency), before }
    }
}

fn strip_currency(text: &str) -> (Option<char>, &str) {
    let unspaced = text.strip_suffix(' ').unwrap_or(text);
    match unspaced.strip_suffix(is_currency) {
        Some(before) => (unspaced[before.len()..].chars().next(), before),
        None => (None, text),
    }
}

/// What precedes the minus sign that `text` ends in, if it ends in one. A dash may also be a bullet or join words.
fn strip_minus(text: &str, follows_number: bool, is_boxed: bool) -> Option<&str> {
    if let Some(before) = text.strip_suffix(['-', '−', '—']) {
        let follows_operand = (follows_number && before.is_empty())
            || before.ends_with(|last: char| last.is_ascii_alphabetic() || matches!(last, ')' | '%' | '°' | 'π'));
        let is_dash = !text.ends_with('−') && before.ends_with(['-', '—']);
        let is_sign = CURRENCY_CODES.contains(&trailing_word(before)) || !(follows_operand || is_dash);
        return is_sign.then_some(before);
    }
    if let Some(before) = text.strip_suffix("− ") {
        return Some(before);
    }
    if let Some(before) = text.strip_suffix("- ") {
        return (is_boxed || before.trim_end().ends_with(['=', ':', '$', '('])).then_some(before);
    }
    if let Some(before) = text.strip_suffix(['负', '負']) {
        return Some(before);
    }
    let spaced = text.strip_suffix(' ')?;
    let word = trailing_word(spaced);
    let is_sign = word.eq_ignore_ascii_case("minus") || word.eq_ignore_ascii_case("negative");
    is_sign.then(|| &spaced[..spaced.len() - word.len()])
}

/// Whether two numbers with `gap` between them are parts of one range, expression, list or amount.
fn are_joined(earlier: &Earlier, gap: &str, later: &str, after: &str, is_prose: bool) -> bool {
    let link = gap.trim_matches(|edge| matches!(edge, ' ' | '(' | ')' | '%' | '°') || is_currency(edge));
    let link = link.strip_prefix(is_algebraic).unwrap_or(link).trim_start();
    match link {
        "" if earlier.is_scaled || !gap.contains([' ', '(']) => true,
        // `12345 678` may be one number that is badly grouped.
        "" => gap == " " && !is_prose && split_digits(later).0.len() >= 3,
        "," | ";" | ", -" | ",-" | "and" | "or" => earlier.is_scaled || !is_prose || after.starts_with([')', ']']),
        // Markdown's emphasis has a space on one side only.
        "*" | "**" => gap.starts_with(' ') == gap.ends_with(' '),
        "x" | "'" | "]" | "h" | "minus" | "plus" | "times" => true,
        ":" => !is_prose,
        _ if link.chars().all(|symbol| " +-−×*/^±(".contains(symbol)) => true,
        _ => are_mixed_units(leading_word(link), link, leading_word(after.trim_start())),
    }
}

fn are_mixed_units(larger: &str, link: &str, smaller: &str) -> bool {
    if !matches!(link[larger.len()..].trim_start_matches(['.', ',', ' ']), "" | "and") {
        return false;
    }
    MIXED_UNITS.iter().any(|units| {
        let rank = |unit: &str| units.iter().position(|names| names.split(' ').any(|name| name == unit));
        rank(larger).zip(rank(smaller)).is_some_and(|(larger, smaller)| larger < smaller)
    })
}

fn is_algebraic(character: char) -> bool {
    matches!(character, 'π' | 'θ' | '∞')
}

/// Whether what precedes a number makes it an operand, as in `√2`, `x + 2`, `π/2` and `-(2)`.
fn ends_in_operator(before: &str) -> bool {
    if before.ends_with("-(") {
        return true;
    }
    let before = before.trim_end_matches([' ', '(', '[']);
    if before.ends_with([FUNCTION, '±', '^']) || FUNCTIONS.contains(&trailing_word(before.trim_end_matches('_'))) {
        return true;
    }
    let Some(operand) = before.strip_suffix(['+', '-', '−', '×', '/']) else { return false };
    let operand = operand.trim_end();
    let is_after_bracket = operand.ends_with(')') && !before.ends_with('-');
    is_after_bracket || operand.ends_with(is_algebraic) || is_variable(trailing_word(operand))
}

/// Whether what follows a number makes it an operand, as in `7π`, `2√x`, `2^n` and `2 + x`.
fn continues_expression(after: &str) -> bool {
    let next = after.trim_start();
    if next.starts_with([FUNCTION, '^']) || next.starts_with(is_algebraic) || leading_word(next) == "pi" {
        return true;
    }
    // A repeating decimal, as in `0.\overline{3}`, or the rest of an exponent that is no integer.
    if after.strip_prefix('.').is_some_and(|rest| rest.starts_with(FUNCTION)) || numeral::starts(after) {
        return true;
    }
    let Some(operand) = next.strip_prefix(['+', '-', '−', '×', '/']) else { return false };
    let operand = operand.trim_start();
    let word = leading_word(operand);
    let is_article = word == "a" && operand[1..].starts_with(' ');
    operand.starts_with(FUNCTION) || operand.starts_with(is_algebraic) || (is_variable(word) && !is_article)
}
