//! `5` and `5.0` are one reference: pandas turns a column of integers into floats as soon as it has a gap.

/// The integer that `text` is, if it is nothing else: `5` for `5`, `5.0` and `5.00`.
#[inline]
pub fn integer_of(text: &str) -> Option<&str> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let digits = unsigned.bytes().take_while(u8::is_ascii_digit).count();
    if digits == 0 {
        return None;
    }
    let (integer, rest) = text.split_at(text.len() - unsigned.len() + digits);
    let has_zeros_only = |zeros: &str| !zeros.is_empty() && zeros.bytes().all(|digit| digit == b'0');
    (rest.is_empty() || rest.strip_prefix('.').is_some_and(has_zeros_only)).then_some(integer)
}

/// How `answer` spells the whole number `reference`, if it has it in another spelling only.
#[inline]
pub fn spelling_in<'a>(answer: &'a str, reference: &str) -> Option<&'a str> {
    let integer = integer_of(reference)?;
    let mut spelling = None;
    for run in answer.split(|character: char| !character.is_ascii_digit() && !matches!(character, '.' | ',' | '-')) {
        let number = run.trim_end_matches(['.', ',']);
        if number == reference {
            return None;
        }
        if integer_of(number) == Some(integer) {
            spelling = Some(number);
        }
    }
    spelling
}
