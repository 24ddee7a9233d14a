//! A list or an object within a cell: as JSON, or as pandas writes one, which is Python's `repr`.

use scorebox_model::Json;

use crate::{MAX_DEPTH, raw};

/// The list or object that `text` spells in either way.
pub fn parse(text: &str) -> Option<Json<'static>> {
    raw::embedded(text).or_else(|| from_python(text))
}

/// Whether `text` starts as a list of strings or objects does, and prose such as `[1] Paris` does not.
pub fn starts_as_list(text: &str) -> bool {
    let Some(items) = text.trim_start().strip_prefix('[').map(str::trim_start) else { return false };
    let is_repr = ["np.", "array(", "Document("].iter().any(|start| items.starts_with(start));
    is_repr || items.starts_with(['\'', '"', '{']) || items.trim_end() == "]"
}

fn from_python(text: &str) -> Option<Json<'static>> {
    let mut parser = Parser { rest: text.trim(), json: String::with_capacity(text.len()) };
    if !parser.rest.starts_with(['[', '{']) {
        return None;
    }
    parser.value(0)?;
    if parser.rest.is_empty() { raw::embedded(&parser.json) } else { None }
}

/// Copies `rest` into `json`, respelling it on the way.
struct Parser<'a> {
    rest: &'a str,
    json: String,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, mark: char) -> bool {
        let after = self.rest.trim_start().strip_prefix(mark);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    fn value(&mut self, depth: usize) -> Option<()> {
        if depth > MAX_DEPTH {
            None
        } else if self.eat('[') {
            self.list(']', depth)
        } else if self.eat('(') {
            self.list(')', depth)
        } else if self.eat('{') {
            self.object(depth)
        } else if self.rest.trim_start().starts_with(['\'', '"']) {
            self.string()
        } else {
            self.atom(depth)
        }
    }

    fn list(&mut self, closing: char, depth: usize) -> Option<()> {
        self.json.push('[');
        while !self.eat(closing) {
            self.value(depth + 1)?;
            self.json.push(',');
            // numpy puts only white space between the items of an array.
            let is_separated = self.eat(',') || self.rest.starts_with(char::is_whitespace);
            if !is_separated && !self.rest.starts_with(closing) {
                return None;
            }
        }
        self.close(']');
        Some(())
    }

    fn object(&mut self, depth: usize) -> Option<()> {
        self.json.push('{');
        while !self.eat('}') {
            if self.rest.trim_start().starts_with(['\'', '"']) {
                self.string()?;
            } else {
                let key: i64 = self.word().parse().ok()?;
                self.json += &format!("\"{key}\"");
            }
            self.eat(':').then_some(())?;
            self.json.push(':');
            self.value(depth + 1)?;
            self.json.push(',');
            if !self.eat(',') && !self.rest.trim_start().starts_with('}') {
                return None;
            }
        }
        self.close('}');
        Some(())
    }

    fn close(&mut self, mark: char) {
        if self.json.ends_with(',') {
            self.json.pop();
        }
        self.json.push(mark);
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"._+-".contains(c)).unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    /// A constant, a number, or a value in one of numpy's wrappers, such as `array([1], dtype=object)`.
    fn atom(&mut self, depth: usize) -> Option<()> {
        match self.word() {
            "True" | "np.True_" => self.json += "true",
            "False" | "np.False_" => self.json += "false",
            "None" | "nan" => self.json += "null",
            wrapper if wrapper == "array" || wrapper.starts_with("np.") => {
                self.eat('(').then_some(())?;
                self.value(depth + 1)?;
                if self.eat(',') {
                    self.rest = &self.rest[self.rest.find(')')?..];
                }
                self.eat(')').then_some(())?;
            }
            number => {
                // This also refuses the `...` of an array that numpy has shortened.
                number.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit()).then_some(())?;
                self.json += number;
                if number.ends_with('.') {
                    self.json.push('0');
                }
            }
        }
        Some(())
    }

    fn string(&mut self) -> Option<()> {
        let mut characters = self.rest.trim_start().chars();
        let quote = characters.next()?;
        let mut text = String::new();
        loop {
            match characters.next()? {
                character if character == quote => break,
                '\\' => text.push(escaped(&mut characters)?),
                character => text.push(character),
            }
        }
        self.rest = characters.as_str();
        self.json += Json::of(&text).get();
        Some(())
    }
}

/// The character that follows a backslash, of those that `repr` writes.
fn escaped(characters: &mut std::str::Chars<'_>) -> Option<char> {
    let digits = match characters.next()? {
        'n' => return Some('\n'),
        'r' => return Some('\r'),
        't' => return Some('\t'),
        same @ ('\\' | '\'' | '"') => return Some(same),
        'x' => 2,
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let code = (0..digits).try_fold(0, |code, _| Some(code << 4 | characters.next()?.to_digit(16)?))?;
    Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
}
