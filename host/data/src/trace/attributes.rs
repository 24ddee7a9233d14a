//! Reads values out of a span's attributes, which can hold neither objects nor lists of them.

use std::collections::BTreeMap;

use scorebox_model::{Fields, Json};

use crate::raw;

/// Removes an attribute, and returns it unless it is null.
pub fn take(attributes: &mut Fields<'static>, key: &str) -> Option<Json<'static>> {
    let index = attributes.0.iter().position(|(name, _)| name == key)?;
    Some(attributes.0.remove(index).1).filter(|value| !value.is_null())
}

/// The first of `keys` that is there, [`unpacked`].
pub fn first(attributes: &Fields<'_>, keys: &[&str]) -> Option<Json<'static>> {
    keys.iter().find_map(|key| attributes.get(key).filter(|value| !value.is_null())).map(unpacked)
}

/// The list or object that `value` holds as JSON text, else `value`.
pub fn unpacked(value: &Json<'_>) -> Json<'static> {
    value.as_str().and_then(|text| raw::embedded(&text)).unwrap_or_else(|| value.clone().into_owned())
}

/// The value at `path` in `json`, unless it is null.
pub fn part(json: &Json<'_>, path: &str) -> Option<Json<'static>> {
    Json::parse(raw::at(json.get(), path)?).ok().map(Json::into_owned)
}

/// An object with one member.
pub fn named(name: &str, value: impl serde::Serialize) -> Json<'static> {
    Json::of(&BTreeMap::from([(name, value)]))
}

/// The list that was flattened into attributes named `{prefix}{index}.{inner}{key}`, in numeric order.
pub fn numbered<'a>(attributes: &'a Fields<'_>, prefix: &str, inner: &str) -> Vec<Fields<'a>> {
    let mut items = BTreeMap::<u64, Fields>::new();
    for (name, value) in attributes.iter() {
        if let Some((index, key)) = name.strip_prefix(prefix).and_then(|rest| rest.split_once('.'))
            && let (Ok(index), Some(key)) = (index.parse(), key.strip_prefix(inner))
        {
            items.entry(index).or_default().0.push((key.into(), value.borrowed()));
        }
    }
    items.into_values().collect()
}
