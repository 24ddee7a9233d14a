//! Markdown that also reads well in a terminal. Whatever text goes in stays text in both.

use scorebox_data::{View, chat_input};
use scorebox_model::text::{excerpt, printable};
use scorebox_model::{DerivedField, Fields, Json, Row};
use unicode_width::UnicodeWidthStr;

use crate::Interval;

/// What stands where there is no value.
pub const NOTHING: &str = "–";

const LINE_CHARS: usize = 1000;
const BLOCK_LINES: usize = 20;

/// Blocks with a blank line between them.
#[derive(Default)]
pub struct Document(String);

impl Document {
    fn block(&mut self, lines: impl IntoIterator<Item = String>) {
        let lines: String = lines.into_iter().map(|line| line + "\n").collect();
        if !self.0.is_empty() && !lines.is_empty() {
            self.0.push('\n');
        }
        self.0.push_str(&lines);
    }

    /// Adds a heading.
    pub fn heading(&mut self, text: &str) {
        self.block([format!("### {}", inert(text))]);
    }

    /// Adds a paragraph. It must start with our words, as the start of a line has meanings of its own.
    pub fn paragraph(&mut self, text: &str) {
        self.block([inert(text)]);
    }

    /// Adds a bullet for each of `items`.
    pub fn list(&mut self, items: impl IntoIterator<Item = impl AsRef<str>>) {
        self.block(items.into_iter().map(|item| format!("- {}", inert(item.as_ref()))));
    }

    /// Quotes the two ends of `text`, as a traceback has its point at the end. An indent, unlike a fence, cannot be
    /// closed from within.
    pub fn verbatim(&mut self, text: &str) {
        let mut lines: Vec<&str> = text.trim_end().lines().collect();
        if lines.len() > BLOCK_LINES {
            lines.splice(BLOCK_LINES / 2..=lines.len() - BLOCK_LINES / 2, ["…"]);
        }
        self.block(lines.into_iter().map(|line| quoted_line(&shortened(line, LINE_CHARS))));
    }

    /// Quotes all of `text`.
    pub(crate) fn verbatim_whole(&mut self, text: &str) {
        self.block(text.lines().map(quoted_line));
    }

    /// A table whose first `text_columns` are aligned left, and the rest right. Nothing is written of no rows.
    pub fn table(&mut self, heads: &[&str], text_columns: usize, rows: impl IntoIterator<Item = Vec<String>>) {
        let cell = |text: &str| inert(text).replace('|', "\\|");
        let mut lines = vec![heads.iter().map(|head| cell(head)).collect::<Vec<_>>()];
        lines.extend(rows.into_iter().map(|row| row.iter().map(|text| cell(text)).collect()));
        if lines.len() == 1 {
            return;
        }
        let width = |column: usize| lines.iter().filter_map(|line| line.get(column)).map(|cell| cell.width()).max();
        let widths: Vec<usize> = (0..heads.len()).map(|column| width(column).unwrap_or(0).max(3)).collect();
        let rule =
            |(column, width): (usize, &usize)| "-".repeat(width - 1) + if column < text_columns { "-" } else { ":" };
        lines.insert(1, widths.iter().enumerate().map(rule).collect());
        self.block(lines.iter().map(|line| {
            let padded = widths.iter().enumerate().map(|(column, width)| {
                let text = line.get(column).map_or("", String::as_str);
                let gap = " ".repeat(width - text.width());
                if column < text_columns { format!(" {text}{gap} |") } else { format!(" {gap}{text} |") }
            });
            format!("|{}", padded.collect::<String>())
        }));
    }

    /// The text.
    pub fn finish(self) -> String {
        self.0
    }
}

fn quoted_line(line: &str) -> String {
    format!(">     {}", printable(line))
}

/// `text` as one line, in which back-quoted parts stay code and any word that could be markup becomes code.
fn inert(text: &str) -> String {
    let mut line = String::new();
    let mut push = |piece: &str, is_code: bool| match piece {
        _ if !is_code => line.push_str(piece),
        // The harmless words on either side must not join.
        "" => line.push(' '),
        // Two spans side by side would make one double back-quote.
        _ => line.extend([if line.ends_with('`') { " `" } else { "`" }, piece, "`"]),
    };
    for (position, part) in excerpt(text, LINE_CHARS).split('`').enumerate() {
        if position % 2 == 1 {
            push(part, true);
            continue;
        }
        for spaced in part.split_inclusive(' ') {
            let word = spaced.trim_end_matches(' ');
            push(word, could_be_markup(word));
            push(&spaced[word.len()..], false);
        }
    }
    line
}

/// Emphasis, HTML, a link, a mention, maths or an escape.
fn could_be_markup(word: &str) -> bool {
    let is_within_word = |(at, _): (usize, &str)| {
        word[..at].ends_with(char::is_alphanumeric) && word[at + 1..].starts_with(char::is_alphanumeric)
    };
    (word.contains(['*', '<', '[', ']', '\\', '&', '@', '#', '~', '$']) && !["<", "<="].contains(&word))
        || word.contains("://")
        || word.to_lowercase().contains("www.")
        || !word.match_indices('_').all(is_within_word)
}

/// `text`, cut to at most `chars` characters and a mark.
pub fn shortened(text: &str, chars: usize) -> String {
    text.char_indices().nth(chars).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

/// The two ends of `text` on one line, as an answer often has its point at the end.
pub fn brief(text: &str) -> String {
    const HALF: usize = 50;
    let line: Vec<char> =
        text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).collect();
    if line.len() <= 2 * HALF + 3 {
        return String::from_iter(line);
    }
    format!("{} … {}", String::from_iter(&line[..HALF]), String::from_iter(&line[line.len() - HALF..]))
}

/// The answer within `outputs`, such as a chat reply's text, or else all of them.
pub fn brief_outputs(outputs: &Json<'_>) -> String {
    brief(&scorebox_data::answer_text(outputs, None).unwrap_or_else(|| outputs.to_text()))
}

/// A feedback's value, rounded if it is a fraction.
pub fn brief_value(value: &Json<'_>) -> String {
    let fraction = value.get().parse().ok().filter(|value: &f64| value.fract() != 0.0);
    fraction.map_or_else(|| brief(&value.to_text()), number)
}

/// The only value of `fields`, or each with its name.
pub fn brief_fields(fields: &Fields<'_>) -> String {
    match &fields.0[..] {
        [(_, only)] => brief(&only.to_text()),
        all => brief(&all.iter().map(|(name, value)| format!("{name}={} ", value.to_text())).collect::<String>()),
    }
}

/// The line that opens a quoted row.
pub fn row_title(place: impl std::fmt::Display, id: Option<&Json<'_>>, inputs: &Fields<'_>) -> String {
    let id = id.map(|id| format!(" (id {})", brief(&id.to_text()))).unwrap_or_default();
    let row = Row { inputs: inputs.clone(), ..Row::default() };
    // A list of messages starts with a system prompt, which is the same on every row.
    let view = chat_input(&row).map(|_| View::new(&row, None));
    let question = view.as_ref().and_then(|view| view.derived(DerivedField::InputText)).map(brief);
    format!("row {place}{id}: {}", question.unwrap_or_else(|| brief_fields(inputs)))
}

/// A value to four decimals, or fewer if it is large.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 | 0.001..100.0 => format!("{:.4}", value + 0.0),
        100.0..1e12 => format!("{value:.1}"),
        _ => format!("{value:.2e}"),
    }
}

/// A change, with its sign.
pub fn signed(value: f64) -> String {
    format!("{}{}", if value > 0.0 { "+" } else { "" }, number(value))
}

/// `low to high`.
pub fn range(interval: Option<Interval>, format: fn(f64) -> String) -> String {
    interval.map_or(NOTHING.to_owned(), |ends| ends.map(format).join(" to "))
}

/// `` `a`, `b` and 3 more ``.
pub fn quoted(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter();
    let first: Vec<String> = names.by_ref().take(20).map(|name| format!("`{}`", excerpt(name.as_ref(), 80))).collect();
    match names.count() {
        _ if first.is_empty() => "none".to_owned(),
        0 => first.join(", "),
        rest => format!("{} and {rest} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_is_left_alone_and_markup_becomes_code() {
        assert_eq!(inert("exact_match/mean <= 2 (see `a b`)"), "exact_match/mean <= 2 (see `a b`)");
        assert_eq!(inert("<b>hi</b> @you _x_\n![a](http://b)"), "`<b>hi</b>` `@you` `_x_` `![a](http://b)`");
    }

    #[test]
    fn no_text_gets_markup_outside_a_code_span() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..9))
                .map(|_| random.choice("``\\<*a \n\x1b".as_bytes()).map(|byte| *byte as char).unwrap())
                .collect();
            let line = inert(&text);
            let outside: String = line.split('`').step_by(2).collect::<Vec<_>>().join(" ");
            assert!(!line.contains("``") && line.matches('`').count().is_multiple_of(2), "{line}");
            assert!(
                !line.contains(['\n', '\x1b']) && !outside.contains(['\\', '*']) && !line.starts_with("<a"),
                "{line}"
            );
        }
    }

    #[test]
    fn wide_characters_line_up() {
        let mut document = Document::default();
        document.table(&["tag", "n"], 1, [vec!["今天".to_owned(), "1".to_owned()], vec!["a|b".to_owned()]]);
        assert_eq!(document.finish(), "| tag  |   n |\n| ---- | --: |\n| 今天 |   1 |\n| a\\|b |     |\n");
    }
}
