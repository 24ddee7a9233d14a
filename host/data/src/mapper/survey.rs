//! What the values of the first records say about their columns, where a name does not say enough.

use std::collections::HashSet;

use indexmap::IndexMap;
use scorebox_model::spelled;

use super::rules::{Rule, Rules};
use crate::columns::{JSON_SUFFIX, Part, Target};
use crate::dialects::{Form, may_be_conversation};
use crate::literal;
use crate::record::{Cell, Cells};
use crate::transcript::is_conversation;

#[derive(Default)]
pub struct Survey(IndexMap<String, Seen>);

#[derive(Default)]
struct Seen {
    may_be_conversation: bool,
    conversation: bool,
    other_value: bool,
    list_as_text: bool,
}

impl Survey {
    pub fn add(&mut self, cells: &Cells<'_>) {
        for (name, cell) in cells {
            let index = self.0.get_index_of(name.as_ref()).unwrap_or_else(|| {
                let seen = Seen { may_be_conversation: may_be_conversation(name), ..Seen::default() };
                self.0.insert_full(name.to_string(), seen).0
            });
            self.0[index].add(cell);
        }
    }

    /// The columns that have the name of a conversation, and values of another kind only.
    pub fn misnamed(&self) -> HashSet<String> {
        let misnamed = self.0.iter().filter(|(_, seen)| seen.other_value && !seen.conversation);
        misnamed.map(|(name, _)| name.clone()).collect()
    }

    /// A note on each input or reference whose cells look like lists, but could as well be meant as text.
    pub fn lists_kept_as_text(&self, rules: &Rules) -> Vec<String> {
        let columns = self.0.iter().filter(|(name, seen)| seen.list_as_text && !name.ends_with(JSON_SUFFIX));
        let notes = columns.filter_map(|(name, _)| {
            let target = match rules.columns.get(name)? {
                Rule::Fills(target, _) => target,
                Rule::Translated(readings) if readings[0].form == Form::Plain => &readings[0].target,
                _ => return None,
            };
            let map = spelled!("--map '{target}={name}:json'", "map={{\"{target}\": \"{name}:json\"}}");
            keeps_text(target).then(|| format!("`{name}` is read as text; if its cells are lists, add {map}"))
        });
        notes.collect()
    }
}

fn keeps_text(target: &Target) -> bool {
    match (target.part, target.key.as_deref()) {
        (Part::Expectations, Some(key)) => !super::fill::LISTS.contains(&key),
        (part, key) => part == Part::Inputs && key.is_some(),
    }
}

impl Seen {
    fn add(&mut self, cell: &Cell<'_>) {
        if let Cell::Text(text) = cell {
            self.list_as_text |= literal::starts_as_list(text);
        }
        if !self.may_be_conversation || self.conversation {
            return;
        }
        let is_blank = match cell {
            Cell::Json(json) => matches!(json.get(), "null" | "[]" | "\"\""),
            Cell::Text(text) => matches!(text.trim(), "" | "[]"),
            Cell::Object(_) => false,
        };
        self.conversation = match cell.structure() {
            Some(json) => is_conversation(json.get()),
            // A list that is cut short is an error, not a column to pass over.
            None => cell.as_str().is_some_and(|text| text.starts_with("[{")),
        };
        self.other_value |= !is_blank;
    }
}
