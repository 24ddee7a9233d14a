//! Rewrites LaTeX and typography in one plain notation: `\frac{1}{2}` and `½` become `1/2`, and `10³` becomes `10^3`.

use common::{ascii_form, canonical};

/// Stands for any function or mark, such as a root, that makes the number after it another one.
pub const FUNCTION: char = '√';

const SUPERSCRIPTS: &str = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺";
const FRACTIONS: &str = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅐⅛⅜⅝⅞⅑⅒";
const FRACTIONS_IN_DIGITS: &str = "1/2 1/3 2/3 1/4 3/4 1/5 2/5 3/5 4/5 1/6 5/6 1/7 1/8 3/8 5/8 7/8 1/9 1/10";

/// What the last `\boxed{…}` holds. One that was cut off holds the rest of the text.
pub fn last_box(text: &str) -> Option<&str> {
    const OPENING: &str = r"\boxed{";
    let backslashes = memchr::memrchr_iter(b'\\', text.as_bytes());
    let content = backslashes.into_iter().find_map(|at| text[at..].strip_prefix(OPENING))?;
    let mut depth = 0;
    for (at, byte) in content.bytes().enumerate() {
        match byte {
            b'{' => depth += 1,
            b'}' if depth == 0 => return Some(&content[..at]),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    Some(content)
}

pub fn plain(text: &str) -> String {
    let text = canonical(text);
    let mut writer = Writer { rest: &text, out: String::with_capacity(text.len()), groups: Vec::new() };
    while let Some(character) = writer.next() {
        match character {
            '\\' => writer.command(),
            '{' => writer.groups.push(Group::Other),
            '}' => writer.close_group(),
            '~' if writer.follows_digit() => writer.space(),
            ' ' | '\t' | '\r' | '\n' => writer.space(),
            _ if character.is_ascii() => writer.out.push(character),
            _ => writer.typography(character),
        }
    }
    writer.out
}

/// What a pair of braces holds.
enum Group {
    Numerator,
    Other,
}

struct Writer<'a> {
    rest: &'a str,
    out: String,
    groups: Vec<Group>,
}

impl Writer<'_> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn follows_digit(&self) -> bool {
        self.out.ends_with(|last: char| last.is_ascii_digit())
    }

    fn space(&mut self) {
        if !self.out.ends_with(' ') {
            self.out.push(' ');
        }
    }

    fn close_group(&mut self) {
        match self.groups.pop() {
            Some(Group::Numerator) => self.out.push('/'),
            // The digits of two groups are two numbers.
            _ if self.follows_digit() && self.rest.trim_start_matches('{').starts_with(char::is_numeric) => {
                self.space()
            }
            _ => {}
        }
    }

    fn command(&mut self) {
        let (name, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_alphabetic).count());
        self.rest = rest;
        match name {
            "" => match self.next() {
                Some('!') | None => {}
                Some(symbol @ ('$' | '%')) => self.out.push(symbol),
                Some('{') => self.out.push('('),
                Some('}') => self.out.push(')'),
                Some(digit @ '0'..='9') => self.out.push(digit),
                Some(_) => self.space(),
            },
            "frac" | "dfrac" | "tfrac" | "cfrac" => self.fraction(),
            "times" | "cdot" => self.out.push('×'),
            "div" | "over" => self.out.push('/'),
            "pm" | "mp" => self.out.push('±'),
            "pi" => self.out.push('π'),
            "infty" => self.out.push('∞'),
            "approx" => self.out.push('='),
            "circ" => {
                self.out.truncate(self.out.trim_end_matches('^').len());
                self.out.push('°');
            }
            "sqrt" | "overline" | "bar" | "dot" | "binom" | "dbinom" => self.out.push(FUNCTION),
            "left" | "right" | "text" | "textbf" | "textrm" | "mathrm" | "mathbf" | "mbox" | "displaystyle" => {}
            _ => {
                self.space();
                self.out += name;
                self.space();
            }
        }
    }

    fn fraction(&mut self) {
        if self.follows_digit() {
            self.space();
        }
        self.rest = self.rest.trim_start();
        match self.next() {
            Some('{') => self.groups.push(Group::Numerator),
            Some(only) => self.out.extend([only, '/']),
            None => {}
        }
    }

    fn typography(&mut self, character: char) {
        if let Some(first) = lowered(character) {
            self.out.extend(['^', first]);
            while let Some(further) = self.rest.chars().next().and_then(lowered) {
                self.next();
                self.out.push(further);
            }
            return;
        }
        if let Some((_, fraction)) =
            FRACTIONS.chars().zip(FRACTIONS_IN_DIGITS.split(' ')).find(|(known, _)| *known == character)
        {
            if self.follows_digit() {
                self.space();
            }
            self.out += fraction;
            return;
        }
        let digits_after = || self.rest.chars().take(4).take_while(|digit| ascii_form(*digit).is_ascii_digit()).count();
        let simple = match character {
            // It ends a clause, unless a group of thousands follows.
            '，' if digits_after() != 3 => '。',
            '٫' => '.',
            '٬' | '’' => '\'',
            '⁄' | '∕' | '÷' => '/',
            '·' | '⋅' => '×',
            '∛' | '∜' => FUNCTION,
            '≈' => '=',
            '٪' => '%',
            '￥' => '¥',
            _ => ascii_form(character),
        };
        if simple == ' ' { self.space() } else { self.out.push(simple) }
    }
}

fn lowered(superscript: char) -> Option<char> {
    SUPERSCRIPTS.chars().zip("0123456789-+".chars()).find(|(known, _)| *known == superscript).map(|(_, plain)| plain)
}
