//! Rewrites a pattern for Python's `re` into one that means the same to fancy-regex.
//!
//! The two look alike but differ on `$`, `\Z`, `\<`, `{,3}`, `[[]`, `[a&&b]`, octal escapes and the flags `a` and `x`.

type Result<T> = std::result::Result<T, String>;

/// The flags that are applied here. The engine applies `i` and `s`.
#[derive(Clone, Copy, Default)]
struct Flags {
    ascii: bool,
    multiline: bool,
    verbose: bool,
}

/// What an escape stands for.
enum Item {
    Literal(char),
    Syntax(String),
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    flags: Flags,
    /// The flags outside each open group.
    outer: Vec<Flags>,
    /// The name of each capturing group so far, or nothing.
    groups: Vec<&'a str>,
}

/// `dollar` is what `$` becomes outside multi-line mode.
pub fn translate(pattern: &str, dollar: &str) -> Result<String> {
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        flags: Flags::default(),
        outer: Vec::new(),
        groups: Vec::new(),
    };
    while let Some(character) = translator.next() {
        translator.step(character, dollar)?;
    }
    if translator.outer.is_empty() { Ok(translator.out) } else { Err("a `(` is never closed".to_owned()) }
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> Result<&'a str> {
        let (taken, rest) = self.rest.split_once(end).ok_or_else(|| format!("a `{end}` is missing"))?;
        self.rest = rest;
        Ok(taken)
    }

    fn push(&mut self, item: Item) {
        match item {
            Item::Literal(character) if character.is_alphanumeric() => self.out.push(character),
            Item::Literal(character) => self.out += &format!(r"\x{{{:x}}}", u32::from(character)),
            Item::Syntax(syntax) => self.out += &syntax,
        }
    }

    fn step(&mut self, character: char, dollar: &str) -> Result<()> {
        match character {
            '\\' => self.escape(false).map(|item| self.push(item))?,
            '[' => self.class()?,
            '(' => self.open_group()?,
            ')' => {
                self.flags = self.outer.pop().ok_or("a `)` closes nothing")?;
                self.out.push(')');
            }
            '{' => self.repetition(),
            '^' => self.out += if self.flags.multiline { "(?m:^)" } else { r"\A" },
            '$' => self.out += if self.flags.multiline { "(?m:$)" } else { dollar },
            '.' | '|' | '*' | '+' | '?' => self.out.push(character),
            '#' if self.flags.verbose => self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest),
            ' ' | '\t'..='\r' if self.flags.verbose => {}
            _ => self.push(Item::Literal(character)),
        }
        Ok(())
    }

    /// A brace that starts no repetition is itself.
    fn repetition(&mut self) {
        let end = self.rest.find(|character: char| !character.is_ascii_digit() && character != ',').unwrap_or(0);
        let bounds = &self.rest[..end];
        if bounds.is_empty() || bounds.matches(',').count() > 1 || !self.rest[end..].starts_with('}') {
            return self.push(Item::Literal('{'));
        }
        self.out += &format!("{{{}{bounds}}}", if bounds.starts_with(',') { "0" } else { "" });
        self.rest = &self.rest[end + 1..];
    }

    fn class(&mut self) -> Result<()> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.out += opening;
        // The first item may be a `]`.
        loop {
            let first = self.class_item()?;
            if !self.rest.starts_with("-]") && self.eat("-") {
                match (first, self.class_item()?) {
                    (Item::Literal(first), Item::Literal(last)) if first <= last => {
                        self.push(Item::Literal(first));
                        self.out.push('-');
                        self.push(Item::Literal(last));
                    }
                    _ => return Err("a range in `[…]` must go from one character to a later one".to_owned()),
                }
            } else {
                self.push(first);
            }
            if self.eat("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn class_item(&mut self) -> Result<Item> {
        match self.next().ok_or("a `[` is never closed")? {
            '\\' => self.escape(true),
            character => Ok(Item::Literal(character)),
        }
    }

    fn escape(&mut self, in_class: bool) -> Result<Item> {
        let octal_digits = self.rest.bytes().take(3).take_while(|digit| matches!(digit, b'0'..=b'7')).count();
        if octal_digits == 3 || (octal_digits > 0 && (in_class || self.rest.starts_with('0'))) {
            return self.code_point(octal_digits, 8);
        }
        let syntax = |syntax: &str| Item::Syntax(syntax.to_owned());
        Ok(match self.next().ok_or("it ends in a `\\`")? {
            'x' => self.code_point(2, 16)?,
            'u' => self.code_point(4, 16)?,
            'U' => self.code_point(8, 16)?,
            'a' => Item::Literal('\x07'),
            'b' if in_class => Item::Literal('\x08'),
            't' => Item::Literal('\t'),
            'n' => Item::Literal('\n'),
            'v' => Item::Literal('\x0b'),
            'f' => Item::Literal('\x0c'),
            'r' => Item::Literal('\r'),
            letter @ ('d' | 's' | 'w' | 'D' | 'S' | 'W') => Item::Syntax(self.shorthand(letter)),
            'A' if !in_class => syntax(r"\A"),
            'Z' | 'z' if !in_class => syntax(r"\z"),
            'b' if self.flags.ascii => syntax(&r"(?:(?<=W)(?!W)|(?<!W)(?=W))".replace('W', &self.shorthand('w'))),
            'B' if self.flags.ascii => syntax(&r"(?:(?<=W)(?=W)|(?<!W)(?!W))".replace('W', &self.shorthand('w'))),
            'b' => syntax(r"\b"),
            'B' if !in_class => syntax(r"\B"),
            first @ '1'..='9' if !in_class => {
                let second = self.rest.starts_with(|next: char| next.is_ascii_digit()).then(|| self.next()).flatten();
                let number: String = std::iter::once(first).chain(second).collect();
                Item::Syntax(format!(r"(?:\{})", self.group_number(&number)?))
            }
            other if other.is_ascii_alphanumeric() => return Err(format!("`\\{other}` is not supported")),
            other => Item::Literal(other),
        })
    }

    fn code_point(&mut self, digits: usize, radix: u32) -> Result<Item> {
        let (number, rest) = self.rest.split_at_checked(digits).unwrap_or_default();
        self.rest = rest;
        let character = u32::from_str_radix(number, radix).ok().and_then(char::from_u32);
        character.map(Item::Literal).ok_or_else(|| format!("an escape needs {digits} digits that name a character"))
    }

    fn shorthand(&self, letter: char) -> String {
        let members = match (letter.to_ascii_lowercase(), self.flags.ascii) {
            ('d', true) => "0-9",
            ('s', true) => r"\t-\r\x20",
            (_, true) => "0-9A-Za-z_",
            ('d', false) => r"\d",
            ('s', false) => r"\s\x1c-\x1f",
            (_, false) => r"\p{L}\p{N}_",
        };
        format!("[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" })
    }

    /// Names become numbers, as the engine does not allow both kinds of back-reference in one pattern.
    fn group_number(&self, name: &str) -> Result<usize> {
        let number = name.parse().ok().or_else(|| Some(self.groups.iter().position(|group| *group == name)? + 1));
        number.filter(|number| *number <= self.groups.len()).ok_or_else(|| format!("there is no group `{name}`"))
    }

    fn open_group(&mut self) -> Result<()> {
        if self.eat("?#") {
            return self.until(')').map(drop);
        }
        if self.eat("?P=") {
            let name = self.until(')')?;
            self.out += &format!(r"(?:\{})", self.group_number(name)?);
            return Ok(());
        }
        self.outer.push(self.flags);
        if let Some(kind) = ["?:", "?=", "?!", "?<=", "?<!", "?>"].into_iter().find(|kind| self.eat(kind)) {
            self.out += &format!("({kind}");
        } else if self.eat("?(") {
            let name = self.until(')')?;
            self.out += &format!("(?({})", self.group_number(name)?);
        } else if !self.rest.starts_with("?P<") && self.eat("?") {
            self.set_flags()?;
        } else {
            let name = if self.eat("?P<") { self.until('>')? } else { "" };
            self.groups.push(name);
            self.out.push('(');
        }
        Ok(())
    }

    /// Reads the rest of `(?ms)` or `(?i-x:`.
    fn set_flags(&mut self) -> Result<()> {
        let (mut on, mut passed_on) = (true, String::new());
        loop {
            match self.next().ok_or("a `(` is never closed")? {
                'a' => self.flags.ascii = on,
                'u' => self.flags.ascii = false,
                'm' => self.flags.multiline = on,
                'x' => self.flags.verbose = on,
                '-' => on = false,
                flag @ ('i' | 's') => passed_on += &format!("(?{}{flag})", if on { "" } else { "-" }),
                ':' => break self.out += &format!("(?:{passed_on}"),
                ')' => {
                    self.outer.pop();
                    break self.out += &passed_on;
                }
                '<' => return Err("a named group is written `(?P<name>…)`".to_owned()),
                other => return Err(format!("`{other}` is not a flag")),
            }
        }
        Ok(())
    }
}
