//! Material that is too long for the model, as numbered items that it looks through with tools.

use scorebox_sdk::host::ToolRequest;
use serde_json::{Value, json};

const PREVIEW_BYTES: usize = 200;
const BYTES_BEFORE_MATCH: usize = 80;

pub struct Shelf {
    pub items: Vec<String>,
    /// The most that one look-up returns.
    pub page_bytes: usize,
}

pub fn tools() -> Vec<Value> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let parameters = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": description, "parameters": parameters })
    };
    let number = |description: &str| json!({ "type": "integer", "description": description });
    let first = number("The item to start with; by default 1.");
    vec![
        tool("list_items", "Shows the size and the beginning of each item.", json!({ "first": first }), &[]),
        tool(
            "read_item",
            "Shows one item, or as much of it as fits.",
            json!({ "item": number("Its number."), "offset": number("The byte to start at; by default 0.") }),
            &["item"],
        ),
        tool(
            "search_items",
            "Finds a text in all items, in any letter case.",
            json!({ "text": { "type": "string" }, "first": first }),
            &["text"],
        ),
    ]
}

impl Shelf {
    /// What `call` returns. A wrong call is told so, for the model to correct.
    pub fn answer(&self, call: &ToolRequest) -> String {
        let number = |key: &str| {
            let value = &call.arguments[key];
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).and_then(|number| usize::try_from(number).ok())
        };
        let first = number("first").unwrap_or(1);
        match (call.name.as_str(), call.arguments["text"].as_str().filter(|text| !text.is_empty())) {
            ("list_items", _) => self.list(first),
            ("read_item", _) => self.read(number("item").unwrap_or(0), number("offset").unwrap_or(0)),
            ("search_items", Some(text)) => self.search(text, first),
            _ => "Call `list_items`, `read_item` with an `item`, or `search_items` with a `text`.".to_owned(),
        }
    }

    fn list(&self, first: usize) -> String {
        self.page(first, |item| Some(format!("({} bytes) {}", item.len(), part(item, 0, PREVIEW_BYTES))))
    }

    fn search(&self, text: &str, first: usize) -> String {
        let wanted = text.to_ascii_lowercase();
        self.page(first, |item| {
            let folded = item.to_ascii_lowercase();
            let offset = folded.find(&wanted)?;
            let around = part(item, offset.saturating_sub(BYTES_BEFORE_MATCH), PREVIEW_BYTES);
            Some(format!("({} matches, the first at offset {offset}) {around}", folded.matches(&wanted).count()))
        })
    }

    /// A line for each item from `first` on that `describe` has one for, as far as they fit.
    fn page(&self, first: usize, describe: impl Fn(&str) -> Option<String>) -> String {
        let mut page = String::new();
        for (item, number) in self.items.iter().zip(1..).skip(first.saturating_sub(1)) {
            if page.len() > self.page_bytes {
                return format!("{page}There is more: go on with first={number}.");
            }
            page.extend(describe(item).map(|line| format!("Item {number} {line}\n")));
        }
        if page.is_empty() { "Nothing was found.".to_owned() } else { page + "That is all." }
    }

    fn read(&self, number: usize, offset: usize) -> String {
        let Some(item) = number.checked_sub(1).and_then(|place| self.items.get(place)) else {
            return format!("The items are numbered from 1 to {}.", self.items.len());
        };
        let shown = part(item, offset, self.page_bytes);
        match item.floor_char_boundary(offset) + shown.len() {
            end if end < item.len() => format!("{shown}\nThere is more: go on with offset={end}, of {}.", item.len()),
            _ => format!("{shown}\nThat is the end of item {number}."),
        }
    }
}

fn part(text: &str, offset: usize, bytes: usize) -> &str {
    let rest = &text[text.floor_char_boundary(offset)..];
    &rest[..rest.floor_char_boundary(bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_on_shows_every_byte_once() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..200 {
            let item: String = (0..random.usize(1..60)).map(|_| random.choice(["a", "é", "😀"]).unwrap()).collect();
            let shelf = Shelf { items: vec![item.clone()], page_bytes: random.usize(4..30) };
            let mut seen = String::new();
            while seen.len() < item.len() {
                let page = shelf.read(1, seen.len());
                let (text, last_line) = page.split_once('\n').unwrap();
                seen += text;
                assert_eq!(last_line.contains(&format!("offset={}", seen.len())), seen.len() < item.len());
            }
            assert_eq!(seen, item);
        }
    }
}
