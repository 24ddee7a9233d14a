//! Digits and their separators: `1,234.5`, `1.234,5`, `1 234`, `1'234` and `12,34,567`.

use common::Decimal;

/// Divides `text` after its leading digits.
pub fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Whether a numeral starts here.
pub fn starts(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..])
}

/// The numeral that `text` starts with, and what follows. It has no value if its separators fit no style.
pub fn read(text: &str) -> (Option<Decimal>, &str) {
    let (first, mut rest) = split_digits(text);
    let mut groups: Vec<Group> = Vec::new();
    while let Some(&separator) = rest.as_bytes().first()
        && matches!(separator, b'.' | b',' | b' ' | b'\'' | b'_')
    {
        let (digits, after) = split_digits(&rest[1..]);
        let group = Group { separator, digits };
        if !continues(first, &groups, group) {
            break;
        }
        groups.push(group);
        rest = after;
    }
    (value(first, &groups), rest)
}

#[derive(Clone, Copy)]
struct Group<'a> {
    /// What comes before the digits.
    separator: u8,
    digits: &'a str,
}

fn continues(first: &str, groups: &[Group], next: Group) -> bool {
    if next.digits.is_empty() {
        return false;
    }
    if next.separator != b' ' {
        return true;
    }
    // A space also lies between two numbers, so it joins only what is well grouped.
    match groups.last() {
        None => next.digits.len() == 3 && can_lead(first),
        Some(last) if last.digits.len() != 3 => false,
        Some(last) if last.separator == b',' => false,
        Some(_) => next.digits.len() <= 3,
    }
}

/// Whether thousands can follow these digits.
fn can_lead(digits: &str) -> bool {
    (1..=3).contains(&digits.len()) && !digits.starts_with('0')
}

fn value(first: &str, groups: &[Group]) -> Option<Decimal> {
    let (thousands, decimals) = groups.split_at(decimal_mark(first, groups).unwrap_or(groups.len()));
    if !are_thousands(first, thousands) || decimals.iter().skip(1).any(|group| group.separator != b' ') {
        return None;
    }
    let whole: String = std::iter::once(first).chain(thousands.iter().map(|group| group.digits)).collect();
    let fraction: String = decimals.iter().map(|group| group.digits).collect();
    Some(Decimal::new(&whole, &fraction))
}

/// Which group the decimal point or comma comes before. It is the last of them, if there is no other like it.
fn decimal_mark(first: &str, groups: &[Group]) -> Option<usize> {
    let last = groups.iter().rposition(|group| matches!(group.separator, b'.' | b','))?;
    let mark = groups[last];
    let is_repeated = groups[..last].iter().any(|group| group.separator == mark.separator);
    let is_thousands_comma = last == 0 && mark.separator == b',' && mark.digits.len() == 3 && can_lead(first);
    (!is_repeated && !is_thousands_comma).then_some(last)
}

fn are_thousands(first: &str, groups: &[Group]) -> bool {
    let Some((last, middle)) = groups.split_last() else { return true };
    let all_have =
        |length| middle.iter().all(|group| group.separator == last.separator && group.digits.len() == length);
    let is_indian = last.separator == b',' && first.len() <= 2 && all_have(2);
    can_lead(first) && last.digits.len() == 3 && (all_have(3) || is_indian)
}
