//! Divides text into words without losing what it says: `-5`, `27.5` and `C++` stay whole, and `$` and `<` are words.
//!
//! Each function appends the words with exactly one space on either side, so a search for them finds whole words.

use common::{ascii_form, canonical};

use super::case::folded;
use super::characters::{is_space, push};
use super::spell::{is_unspaced, is_word_part};

/// For finding one text in another. Punctuation divides words, so `Paris's` and `Paris-based` hold `Paris`.
pub fn for_search(text: &str, case_sensitive: bool, out: &mut Vec<u8>) {
    let text = if case_sensitive { canonical(text) } else { folded(text).into() };
    divide(&text, false, out);
}

/// For counting shared words. As in SQuAD, `U.S.` is `US` and English articles are dropped.
pub fn for_counting(text: &str, out: &mut Vec<u8>) {
    divide(&folded(text), true, out);
}

/// What a character does to the word that is being written.
enum Role {
    /// It continues the word.
    Part(char),
    /// It is a word by itself.
    Word(char),
    /// It ends the word.
    Break,
    /// It is passed over.
    Silent,
}

fn divide(text: &str, is_counting: bool, out: &mut Vec<u8>) {
    let characters = simplified(text);
    end_word(out);
    let mut at = 0;
    while at < characters.len() {
        let (before, rest) = characters.split_at(at);
        let starts_word = out.last() == Some(&b' ');
        if is_counting
            && starts_word
            && let Some(length) = article_length(rest)
        {
            at += length;
            continue;
        }
        // Most of a text is plain words and the spaces between them.
        let plain = rest.iter().take_while(|character| character.is_ascii_alphanumeric()).count();
        if plain > 0 {
            out.extend(rest[..plain].iter().map(|&character| character as u8));
            at += plain;
            if rest.get(plain) == Some(&' ') {
                out.push(b' ');
                at += 1;
            }
            continue;
        }
        match role(before, rest[0], &rest[1..], is_counting) {
            Role::Part(character) => push(character, out),
            Role::Word(character) => {
                end_word(out);
                push(character, out);
                end_word(out);
            }
            Role::Break => end_word(out),
            Role::Silent => {}
        }
        at += 1;
    }
    end_word(out);
}

fn end_word(out: &mut Vec<u8>) {
    if out.last() != Some(&b' ') {
        out.push(b' ');
    }
}

/// One character for each of the things that are written in several ways.
fn simplified(text: &str) -> Vec<char> {
    let mut characters = Vec::with_capacity(text.len());
    for character in text.chars() {
        if matches!(character, 'a'..='z' | '0'..='9' | ' ') {
            characters.push(character);
            continue;
        }
        // A full-width comma ends a clause, even between digits.
        let character = if character == '，' { ';' } else { ascii_form(character) };
        match (characters.last_mut(), character) {
            (Some(last @ '<'), '=') => *last = '≤',
            (Some(last @ '>'), '=') => *last = '≥',
            (Some(last @ '!'), '=') => *last = '≠',
            // The sign belongs to the number: `-$5` is `$-5`.
            (Some(last @ '-'), '$' | '£' | '¥' | '₠'..='₿') => {
                *last = character;
                characters.push('-');
            }
            (_, '−') => characters.push('-'),
            (_, '’') => characters.push('\''),
            _ => characters.push(if is_space(character) { ' ' } else { character }),
        }
    }
    characters
}

/// An article comes before a word. Elsewhere, as in `Plan A` and `A) Paris`, it is a name.
fn article_length(rest: &[char]) -> Option<usize> {
    let (['a', ' ', after @ ..] | ['a', 'n', ' ', after @ ..] | ['t', 'h', 'e', ' ', after @ ..]) = rest else {
        return None;
    };
    let next = after.iter().find(|character| !matches!(character, ' ' | '"' | '“' | '\'' | '*' | '$'))?;
    is_word_part(*next).then_some(rest.len() - after.len())
}

fn role(before: &[char], character: char, after: &[char], joins_letters: bool) -> Role {
    if is_word_part(character) {
        return if is_unspaced(character) { Role::Word(character) } else { Role::Part(character) };
    }
    let previous = before.last().copied().unwrap_or(' ');
    let next = after.first().copied().unwrap_or(' ');
    let follows_word = is_word_part(previous) && !is_unspaced(previous);
    let is_within_number = previous.is_ascii_digit() && next.is_ascii_digit();
    match character {
        ',' if is_within_number && separates_thousands(before, after) => Role::Silent,
        '.' | ',' | ':' | '/' if is_within_number => Role::Part(character),
        '.' if next.is_ascii_digit() && !follows_word && previous != '.' => Role::Part(character),
        '-' if starts_number(after) && !follows_word && !matches!(previous, '-' | '%' | ')') => Role::Part(character),
        '+' | '#' if !next.is_alphanumeric() && (previous.is_ascii_alphabetic() || previous == '+') => {
            Role::Part(character)
        }
        '*' if is_within_number => Role::Word('×'),
        // `can't` does not hold `can`.
        '\'' if previous == 'n' && next == 't' => Role::Silent,
        '\'' | '.' | '-' | '_' if joins_letters && previous.is_alphabetic() && next.is_alphabetic() => Role::Silent,
        _ if is_symbol(character) => Role::Word(character),
        _ => Role::Break,
    }
}

fn starts_number(text: &[char]) -> bool {
    matches!(text, ['0'..='9', ..] | ['.', '0'..='9', ..])
}

fn separates_thousands(before: &[char], after: &[char]) -> bool {
    let digits_after = after.iter().take(4).take_while(|digit| digit.is_ascii_digit()).count();
    let digits_before = before.iter().rev().take(4).take_while(|digit| digit.is_ascii_digit()).count();
    digits_after == 3 && digits_before <= 3 && before[before.len() - digits_before..] != ['0']
}

/// Whether a character that is no part of a word has a meaning of its own, as punctuation and markup have not.
fn is_symbol(character: char) -> bool {
    matches!(character,
        '$' | '%' | '+' | '<' | '=' | '>' | '^' | '¢'..='¥' | '¬' | '°' | '±' | '×' | '÷' | '֏' | '؋' | '฿' | '‰'
        | '₠'..='₿' // currencies
        | '℃' | '℉'
        | '←'..='⏿' // arrows and mathematics
        | '☀'..='➿' // ticks, crosses and chess pieces
        | '⟀'..='⯿' // more mathematics
        | '\u{1f000}'..='\u{1faff}' // emoji
    )
}
