//! Reads one number in plain notation, from its first digit to its unit.

use common::Decimal;

use super::numeral::{self, split_digits};
use super::quantity::{Amount, Fraction, Quantity};

/// Words that multiply the number before them by a power of ten.
const SCALES: [(&str, i32); 8] = [
    ("hundred", 2),
    ("thousand thousands k tausend тыс", 3),
    ("lakh lakhs", 5),
    ("million millions mn mln mio millionen millón millones milione milioni milhão milhões млн", 6),
    ("crore crores", 7),
    ("billion billions bn mrd milliard milliards milliarde milliarden miliardi bilhões млрд", 9),
    ("trillion trillions tn", 12),
    ("quadrillion", 15),
];
const CJK_SCALES: [(char, i32); 9] =
    [('百', 2), ('千', 3), ('천', 3), ('万', 4), ('萬', 4), ('만', 4), ('亿', 8), ('億', 8), ('억', 8)];

pub fn is_currency(character: char) -> bool {
    matches!(character, '$' | '¢'..='¥' | '₠'..='₿')
}

pub struct Reader<'a> {
    pub rest: &'a str,
    /// Whether the number had a word such as `million`.
    pub is_scaled: bool,
}

impl<'a> Reader<'a> {
    /// `text` starts with a numeral.
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, is_scaled: false }
    }

    /// The number, unless it has no sure value. Either way, at least its first numeral is consumed.
    pub fn quantity(&mut self, is_negative: bool, currency: Option<char>) -> Option<Quantity> {
        let signed = |size: Decimal| if is_negative { size.negated() } else { size };
        let amount = if self.has_parts() {
            Amount::Parts(self.parts()?.into_iter().map(signed).collect())
        } else {
            let size = self.fraction()?;
            let numerator = self.scaled(size.numerator, currency.is_some());
            Amount::Fraction(Fraction { numerator: signed(numerator), denominator: size.denominator })
        };
        Some(Quantity { amount, unit: self.unit().or(currency) })
    }

    /// Consumes the first of `symbols` that comes next with a numeral, or a signed one, after it.
    fn eat_operator(&mut self, symbols: &[&str]) -> bool {
        for symbol in symbols {
            if let Some(operand) = self.rest.strip_prefix(symbol)
                && numeral::starts(operand.strip_prefix(['-', '−', '+']).unwrap_or(operand))
            {
                self.rest = operand;
                return true;
            }
        }
        false
    }

    fn eat_minus(&mut self) -> bool {
        let is_negative = self.rest.starts_with(['-', '−']);
        self.rest = self.rest.strip_prefix(['-', '−', '+']).unwrap_or(self.rest);
        is_negative
    }

    fn numeral(&mut self) -> Option<Decimal> {
        let (value, rest) = numeral::read(self.rest);
        self.rest = rest;
        value
    }

    fn has_parts(&self) -> bool {
        let (hours, rest) = split_digits(self.rest);
        !hours.is_empty() && matches!(rest.as_bytes(), [b':', b'0'..=b'9', ..])
    }

    fn parts(&mut self) -> Option<Vec<Decimal>> {
        let mut parts = vec![self.numeral()?];
        while let [b':', b'0'..=b'9', ..] = self.rest.as_bytes() {
            self.rest = &self.rest[1..];
            parts.push(self.numeral()?);
        }
        Some(parts)
    }

    fn fraction(&mut self) -> Option<Fraction> {
        if let Some(mixed) = self.mixed_number() {
            return Some(mixed);
        }
        let value = self.with_exponent()?;
        if !self.eat_operator(&["/", " / ", "/ ", " /", " out of "]) {
            return Some(value);
        }
        let is_negative = self.eat_minus();
        let (divisor, power) = self.numeral()?.to_integer_and_power()?;
        let numerator = value.numerator.shifted(power.checked_neg()?);
        let numerator = if is_negative { numerator.negated() } else { numerator };
        Some(Fraction { numerator, denominator: value.denominator.checked_mul(divisor)? })
    }

    /// As in `2 1/2`. Nothing is consumed unless there is one.
    fn mixed_number(&mut self) -> Option<Fraction> {
        let (whole, rest) = split_digits(self.rest);
        let (above, rest) = split_digits(rest.strip_prefix(" and ").or(rest.strip_prefix(' '))?);
        let (below, rest) = split_digits(rest.strip_prefix('/')?);
        let (above, denominator) = (above.parse::<u64>().ok()?, below.parse::<u64>().ok()?);
        if above >= denominator {
            return None;
        }
        let numerator = whole.parse::<u64>().ok()?.checked_mul(denominator)?.checked_add(above)?;
        self.rest = rest;
        Some(Fraction { numerator: Decimal::new(&numerator.to_string(), ""), denominator })
    }

    fn with_exponent(&mut self) -> Option<Fraction> {
        const TIMES_TEN_TO: [&str; 12] =
            ["e", "E", "×10^", " × 10^", "× 10^", " ×10^", "x10^", " x 10^", "*10^", " * 10^", "*10**", " * 10**"];
        let base = self.numeral()?;
        if self.eat_operator(&TIMES_TEN_TO) {
            return Some(Fraction::whole(base.shifted(self.exponent()?)));
        }
        if self.eat_operator(&["^", "**"]) {
            return power(&base, self.exponent()?);
        }
        Some(Fraction::whole(base))
    }

    fn exponent(&mut self) -> Option<i32> {
        let is_negative = self.eat_minus();
        let (digits, rest) = split_digits(self.rest);
        self.rest = rest;
        let size: i32 = digits.parse().ok()?;
        Some(if is_negative { -size } else { size })
    }

    fn scaled(&mut self, mut value: Decimal, is_money: bool) -> Decimal {
        loop {
            let next = self.rest.strip_prefix(' ').unwrap_or(self.rest);
            let word = leading_word(next);
            if let Some((scale, power)) = CJK_SCALES.iter().find(|(scale, _)| next.starts_with(*scale))
                // `千米` and `千克` are kilometres and kilograms.
                && !next[scale.len_utf8()..].starts_with(['米', '克', '瓦', '卡'])
            {
                value = value.shifted(*power);
                self.rest = &next[scale.len_utf8()..];
            } else if let Some(power) = scale_of(word, next.len() == self.rest.len(), is_money) {
                value = value.shifted(power);
                self.rest = &next[word.len()..];
            } else if word == "dozen" {
                value = value.times(12);
                self.rest = &next[word.len()..];
            } else {
                return value;
            }
            self.is_scaled = true;
        }
    }

    fn unit(&self) -> Option<char> {
        let next = self.rest.strip_prefix(' ').unwrap_or(self.rest);
        let starts_with = |word: &str| {
            let Some((start, after)) = next.split_at_checked(word.len()) else { return false };
            start.eq_ignore_ascii_case(word) && !after.starts_with(char::is_alphabetic)
        };
        match next.chars().next()? {
            // A dollar sign after a number closes LaTeX's mathematics.
            '$' => None,
            symbol if is_currency(symbol) || matches!(symbol, '%' | '‰') => Some(symbol),
            _ if starts_with("am") || starts_with("a.m") => Some('a'),
            _ if starts_with("pm") || starts_with("p.m") => Some('p'),
            _ => None,
        }
    }
}

pub fn leading_word(text: &str) -> &str {
    &text[..text.find(|character: char| !character.is_alphabetic()).unwrap_or(text.len())]
}

/// A letter is a scale only where it is unlikely to be a unit: `300 K` and `5m` are kelvins and metres.
fn scale_of(word: &str, is_attached: bool, is_money: bool) -> Option<i32> {
    match word {
        "" => None,
        "K" if !is_attached && !is_money => None,
        "M" => Some(6),
        "m" | "MM" | "mm" if is_money => Some(6),
        "B" => Some(9),
        "b" if is_attached || is_money => Some(9),
        "T" if is_attached || is_money => Some(12),
        "t" if is_money => Some(12),
        // These are newtons.
        "mN" | "MN" => None,
        _ => SCALES
            .iter()
            .find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(word)))
            .map(|(_, power)| *power),
    }
}

fn power(base: &Decimal, exponent: i32) -> Option<Fraction> {
    let (integer, tens) = base.to_integer_and_power()?;
    let raised = integer.checked_pow(exponent.unsigned_abs())?;
    let (numerator, denominator) = if exponent < 0 { (1, raised) } else { (raised, 1) };
    let numerator = Decimal::new(&numerator.to_string(), "").shifted(tens.checked_mul(exponent)?);
    Some(Fraction { numerator, denominator })
}
