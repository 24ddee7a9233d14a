//! Paths into JSON: `choices.0.text`, `choices[0].text` and `$.choices[-1].text` are all the same kind of thing.
//!
//! There is no quoting. A key may itself hold dots or brackets, as MLflow's do, so the data decides where a key ends.

use std::fmt;

use crate::json::{Object, items};

const SEPARATORS: [char; 3] = ['.', '[', ']'];
const SHOWN_KEYS: usize = 20;

/// Where a path left the data. It prints as the reason, with the keys that were there.
#[derive(Debug)]
pub struct Miss<'a> {
    step: &'a str,
    within: &'a str,
}

/// The JSON text at `path` in `json`, which may be `null`. An empty path gives the whole.
pub fn find<'j: 'm, 'm>(json: &'j str, path: &'m str) -> Result<&'j str, Miss<'m>> {
    let json = json.trim_ascii();
    // A key may itself start with `$`, as in a JSON Schema.
    match (descend(json, path), path.strip_prefix('$')) {
        (Err(_), Some(from_root)) => descend(json, from_root),
        (found, _) => found,
    }
}

/// `path` without the `$.` that may stand for its root.
pub fn without_root(path: &str) -> &str {
    path.strip_prefix("$.").unwrap_or(path)
}

/// The first step of `path`, and the path from there on.
pub fn split_first(path: &str) -> (&str, &str) {
    path.split_at(path.find(SEPARATORS).unwrap_or(path.len()))
}

/// Each way to read `path` as one key and a path within its value, from the shortest key to the whole.
pub fn splits(path: &str) -> impl DoubleEndedIterator<Item = (&str, &str)> {
    let cuts = path.match_indices(SEPARATORS).map(|(cut, _)| cut);
    cuts.chain([path.len()]).map(|cut| path.split_at(cut))
}

fn descend<'j: 'm, 'm>(json: &'j str, path: &'m str) -> Result<&'j str, Miss<'m>> {
    let path = path.trim_start_matches(SEPARATORS);
    if path.is_empty() {
        return Ok(json);
    }
    let (step, rest) = split_first(path);
    let miss = Miss { step, within: json };
    let Some(object) = Object::parse(json) else {
        return descend(item(json, step).ok_or(miss)?, rest);
    };
    if let Some(whole) = object.get(path) {
        return Ok(whole);
    }
    let mut first_miss = None;
    for (key, rest) in splits(path) {
        let Some(member) = object.member(key) else { continue };
        match descend(member.get(), rest) {
            Ok(found) => return Ok(found),
            Err(deeper) => first_miss = first_miss.or(Some(deeper)),
        }
    }
    Err(first_miss.unwrap_or(miss))
}

/// A negative `index` counts from the end.
fn item<'a>(list: &'a str, index: &str) -> Option<&'a str> {
    let index = index.parse::<isize>().ok()?;
    let items = items(list)?;
    let start = if index < 0 { items.len() } else { 0 };
    Some(items.get(start.checked_add_signed(index)?)?.get())
}

impl fmt::Display for Miss<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let step = self.step;
        if let Some(object) = Object::parse(self.within) {
            let keys: Vec<&str> = object.keys().take(SHOWN_KEYS).collect();
            write!(formatter, "there is no `{step}` among the keys [{}]", keys.join(", "))
        } else if let Some(items) = items(self.within) {
            write!(formatter, "a list of {} has no item `{step}`", items.len())
        } else {
            write!(formatter, "`{step}` is sought in a value that is neither an object nor a list")
        }
    }
}
