//! Server-sent events, from text that arrived in pieces.

use serde_json::Value;

const FIELDS: [&str; 5] = ["data:", "event:", "id:", "retry:", ":"];
const LAST_DATA: &str = "[DONE]";

pub struct Event {
    /// Empty, if it has none.
    pub kind: String,
    pub data: Value,
    /// The piece that brought the end of its data.
    pub piece: usize,
}

#[derive(Default)]
struct Draft<'a> {
    kind: &'a str,
    lines: Vec<&'a str>,
    end: usize,
}

/// The events in `pieces`, unless they are other text.
pub fn parse(pieces: &[&str]) -> Option<Vec<Event>> {
    let text = pieces.concat();
    let drafts = drafts(&text)?;
    let mut piece_ends = Vec::new();
    for piece in pieces {
        piece_ends.push(piece_ends.last().unwrap_or(&0) + piece.len());
    }
    let mut read = Vec::new();
    for draft in &drafts {
        let data = draft.lines.join("\n");
        if data != LAST_DATA {
            read.push((draft, serde_json::from_str::<Value>(&data).ok(), data));
        }
    }
    // Among bare tokens, one in quotes or brackets is text too.
    let has_bare_tokens = read.iter().any(|(draft, json, data)| {
        let is_json = json.is_some() && data.starts_with(['"', '{', '[']);
        draft.kind.is_empty() && !is_json
    });
    let events = read.into_iter().map(|(draft, json, data)| {
        let parsed = json.filter(|json| match json {
            Value::Object(fields) => !has_bare_tokens || !fields.is_empty(),
            Value::String(_) | Value::Array(_) => !has_bare_tokens,
            _ => false,
        });
        let piece = piece_ends.partition_point(|end| *end < draft.end);
        Event { kind: draft.kind.to_owned(), data: parsed.unwrap_or(data.into()), piece }
    });
    Some(events.collect())
}

fn drafts(text: &str) -> Option<Vec<Draft<'_>>> {
    let mut drafts = vec![Draft::default()];
    let mut end = 0;
    for whole_line in text.split_inclusive('\n') {
        end += whole_line.len();
        let line = whole_line.trim_end_matches(['\r', '\n']).trim_start_matches('\u{feff}');
        if line.is_empty() {
            drafts.push(Draft::default());
            continue;
        }
        let (field, value) = FIELDS.iter().find_map(|field| Some((*field, line.strip_prefix(field)?)))?;
        let value = value.strip_prefix(' ').unwrap_or(value);
        // Some servers leave out the blank line between events that are JSON.
        let is_whole = |line: &&str| line.starts_with('{') && serde_json::from_str::<Value>(line).is_ok();
        if drafts.last()?.lines.first().is_some_and(is_whole) && field == "data:" {
            drafts.push(Draft::default());
        }
        let draft = drafts.last_mut()?;
        match field {
            "data:" => {
                draft.lines.push(value);
                draft.end = end;
            }
            "event:" => draft.kind = value.trim(),
            _ => {}
        }
    }
    drafts.retain(|draft| !draft.lines.is_empty());
    // One line such as "data: 42" is an answer.
    (!drafts.is_empty() && text.contains('\n')).then_some(drafts)
}
