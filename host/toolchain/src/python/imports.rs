//! Finds the imports of a Python module without running it.
//!
//! `import` is a reserved word, so a lexer is enough. Unlike the host's Python, it takes any version's syntax, and it
//! leaves syntax errors to the guest, which reports them with their place.

/// A module that may be imported, such as `pkg.helpers`, after `level` leading dots.
#[derive(Debug, PartialEq)]
pub(super) struct Import {
    pub(super) level: usize,
    pub(super) module: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token<'a> {
    /// A keyword, a number, or a name with its dots.
    Word(&'a str),
    /// What a string literal holds.
    Text(&'a str),
    Symbol(char),
}
use Token::{Symbol, Text, Word};

/// The imports at any depth, less those in blocks that never run in the sandbox.
pub(super) fn scan(source: &str) -> Vec<Import> {
    let mut imports = Vec::new();
    let mut skipped_indent = None;
    for (indent, line) in logical_lines(source.trim_start_matches('\u{feff}')) {
        if skipped_indent.is_some_and(|skipped| indent > skipped) {
            continue;
        }
        skipped_indent = never_runs(&line).then_some(indent);
        if skipped_indent.is_none() {
            // A colon may end the head of a one-line block, and is never part of an import.
            line.split(|token| matches!(token, Symbol(';' | ':'))).for_each(|statement| read(statement, &mut imports));
        }
    }
    imports
}

fn never_runs(line: &[Token<'_>]) -> bool {
    matches!(
        line,
        [Word("if"), Word("__name__"), Symbol('='), Symbol('='), Text("__main__"), Symbol(':'), ..]
            | [Word("if"), Word("TYPE_CHECKING" | "typing.TYPE_CHECKING"), Symbol(':'), ..]
    )
}

fn read(statement: &[Token<'_>], imports: &mut Vec<Import>) {
    let mut add = |name: &str| {
        let module = name.trim_start_matches('.');
        imports.push(Import { level: name.len() - module.len(), module: module.to_owned() });
    };
    match statement {
        [Word("import"), names @ ..] => first_words(names).for_each(add),
        [Word("from"), Word(package), Word("import"), names @ ..] => {
            add(package);
            // Each name may be a submodule.
            let dot = if package.ends_with('.') { "" } else { "." };
            first_words(names).for_each(|name| add(&format!("{package}{dot}{name}")));
        }
        _ => {
            for call in statement.windows(3) {
                if let [Word("importlib.import_module" | "import_module" | "__import__"), Symbol('('), Text(name)] =
                    call
                    && name.chars().all(is_word_character)
                {
                    add(name);
                }
            }
        }
    }
}

/// The `a` and `c` of `(a as b, c)`.
fn first_words<'a>(list: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    list.split(|token| *token == Symbol(',')).filter_map(|item| {
        item.iter().find_map(|token| match token {
            Word(word) => Some(*word),
            _ => None,
        })
    })
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '.')
}

/// The indent and tokens of each statement line, with its continuation lines.
fn logical_lines(source: &str) -> Vec<(usize, Vec<Token<'_>>)> {
    let mut lines: Vec<(usize, Vec<Token<'_>>)> = Vec::new();
    let (mut rest, mut depth) = (source, 0_usize);
    // The indent so far, while no token has started the next line.
    let mut indent = Some(0);
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        let token = match first {
            '\n' => {
                indent = (depth == 0).then_some(0);
                None
            }
            '#' => {
                length = rest.find('\n').unwrap_or(rest.len());
                None
            }
            '\\' => {
                length = rest.find('\n').map_or(rest.len(), |end| end + 1);
                None
            }
            '"' | '\'' => {
                let text;
                (text, length) = string_literal(rest);
                Some(Text(text))
            }
            _ if first.is_whitespace() => {
                indent = indent.map(|indent| indent + 1);
                None
            }
            _ if is_word_character(first) => {
                length = rest.find(|character| !is_word_character(character)).unwrap_or(rest.len());
                Some(Word(&rest[..length]))
            }
            _ => {
                depth = (depth + usize::from("([{".contains(first))).saturating_sub(usize::from(")]}".contains(first)));
                Some(Symbol(first))
            }
        };
        rest = &rest[length..];
        match (token, lines.last_mut()) {
            (Some(token), Some((_, line))) if indent.is_none() => line.push(token),
            (Some(token), _) => lines.push((indent.take().unwrap_or(0), vec![token])),
            (None, _) => {}
        }
    }
    lines
}

/// The contents and the whole length of the literal that `source` starts with.
fn string_literal(source: &str) -> (&str, usize) {
    let triple = source.starts_with("\"\"\"") || source.starts_with("'''");
    let (quote, body) = source.split_at(if triple { 3 } else { 1 });
    let mut characters = body.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            // A backslash may also join two lines that end in CRLF.
            characters.nth(usize::from(body[at..].starts_with("\\\r\n")));
        } else if body[at..].starts_with(quote) {
            return (&body[..at], at + 2 * quote.len());
        } else if character == '\n' && !triple {
            return (&body[..at], at + 1);
        }
    }
    (body, source.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(source: &str) -> Vec<String> {
        scan(source).into_iter().map(|import| ".".repeat(import.level) + &import.module).collect()
    }

    #[test]
    fn finds_every_form_of_import() {
        assert_eq!(names("\u{feff}import a.b as c, d; import e"), ["a.b", "d", "e"]);
        assert_eq!(names("from p import (\n  x as y,  # import no\n  z,\n)"), ["p", "p.x", "p.z"]);
        assert_eq!(names("from . import a\r\nfrom ..q import \\\r\n  *"), [".", ".a", "..q"]);
        assert_eq!(names("def f():\n    try: import lazy\n    finally: import_module('named')"), ["lazy", "named"]);
    }

    #[test]
    fn passes_over_strings_comments_and_blocks_that_never_run() {
        let source = "'''\nimport a\n'''\nx = \"\\\"; import b\" # import c\nif __name__ == '__main__':\n  import d\n\n  \
                      import e\nelse:\n  import f\nif TYPE_CHECKING: import g\nimport h";
        assert_eq!(names(source), ["f", "h"]);
    }

    #[test]
    fn any_text_can_be_scanned() {
        let pieces = ["import ", "from ", "'", "'''", "\"", "\\", "\r\n", "\n", " ", "(", ")", ".", "é", "#", ",", "a"];
        let mut seed = 1_u64;
        for _ in 0..2000 {
            let source: String = std::iter::repeat_with(|| {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                pieces[(seed >> 60) as usize]
            })
            .take(30)
            .collect();
            assert!(scan(&source).iter().all(|import| import.module.chars().all(is_word_character)), "{source:?}");
        }
    }
}
