//! Rows of results as CSV or Parquet.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;

use indexmap::IndexMap;
use scorebox_data::export::{Column, Format, Kind, Writer};
use scorebox_model::{Fields, Json};

use super::Rows;
use crate::Error;

/// The parts of a row whose keys get a column each, which is what a spreadsheet needs.
const OBJECTS: [&str; 3] = ["inputs", "expectations", "tags"];
/// With more keys than this, or odd ones, such a part stays one column of JSON.
const MAX_KEYS: usize = 100;
/// With more columns than this, the rare feedback names of a scorer share one, or the table would be rows × rows.
const MAX_COLUMNS: usize = 2000;

/// What has been seen under one key of the JSON lines.
#[derive(Default)]
struct Seen {
    kind: Option<Kind>,
    /// The keys within, while they can be columns.
    keys: Option<IndexMap<String, Kind>>,
}

impl Rows<'_> {
    /// Writes what [`Rows::write_jsonl`] does as a table: one pass learns the columns, and one fills them.
    pub fn write_table(&self, format: Format, traces: bool, out: impl Write + Send) -> Result<(), Error> {
        let first = [
            "row",
            "repeat",
            "id",
            "inputs",
            "outputs",
            "expectations",
            "tags",
            "messages",
            "documents",
            "tool_calls",
            "trace",
        ];
        let unseen =
            |key: &str| (key.to_owned(), Seen { kind: None, keys: OBJECTS.contains(&key).then(IndexMap::new) });
        let mut seen: IndexMap<String, Seen> = first.map(unseen).into();
        seen["row"].kind = Some(Kind::Integer);
        self.each_line(traces, |line| {
            cells(line).for_each(|(key, value)| seen.entry(key.to_owned()).or_default().note(value));
            Ok(())
        })?;
        let shared = self.share_columns(&mut seen)?;
        // The columns of one feedback stay together, whichever row first had an error or a rationale.
        let owner = |key: &str| key.rsplit_once('/').map_or(key, |(name, _)| name).to_owned();
        let owners: indexmap::IndexSet<String> = seen.keys().map(|key| owner(key)).collect();
        seen.sort_by_cached_key(|key, _| (owners.get_index_of(&owner(key)), !key.ends_with("/value")));

        let columns: IndexMap<String, Kind> = seen.iter().flat_map(|(key, seen)| seen.columns(key)).collect();
        let heads = columns.iter().map(|(name, kind)| Column { name: name.clone(), kind: *kind });
        let mut writer = Writer::new(format, heads.collect(), out)?;
        self.each_line(traces, |line| {
            let mut values = vec![None; columns.len()];
            let mut objects = IndexMap::<&str, IndexMap<&str, &Json<'_>>>::new();
            for (key, value) in cells(line) {
                if let Some(column) = shared.get(key) {
                    objects.entry(column.as_str()).or_default().insert(key, value);
                    continue;
                }
                match columns.get_index_of(key) {
                    Some(place) => values[place] = Some(value.borrowed()),
                    None => inner(value).for_each(|(name, value)| {
                        values[columns.get_index_of(&format!("{key}.{name}")).expect("the first pass saw it")] =
                            Some(value);
                    }),
                }
            }
            for (column, object) in objects {
                values[columns.get_index_of(column).expect("it was added to those seen")] = Some(Json::of(&object));
            }
            Ok(writer.write(&values)?)
        })?;
        Ok(writer.finish()?)
    }

    /// If `seen` has too many keys, replaces those of rare names. It returns the column that holds each replaced key.
    fn share_columns(&self, seen: &mut IndexMap<String, Seen>) -> Result<HashMap<String, String>, Error> {
        let mut shared = HashMap::new();
        if seen.len() <= MAX_COLUMNS {
            return Ok(shared);
        }
        let scores = self.run.scores()?;
        let by_name = scores.columns_by_name();
        for (key, kinds) in std::mem::take(seen) {
            let feedback = key.rsplit_once('/').and_then(|(name, _)| by_name.get(name));
            if let Some(rare) = feedback.filter(|feedback| feedback.is_rare) {
                let column = format!("{}/rare_names/value", self.manifest.scorers[rare.scorer].name);
                seen.insert(column.clone(), Seen { kind: Some(Kind::Json), keys: None });
                shared.insert(key, column);
            } else {
                seen.insert(key, kinds);
            }
        }
        Ok(shared)
    }

    fn each_line(&self, traces: bool, mut visit: impl FnMut(&Fields<'_>) -> Result<(), Error>) -> Result<(), Error> {
        self.each_block(traces, |block| {
            let mut lines = serde_json::Deserializer::from_slice(block).into_iter::<Fields<'_>>();
            lines.try_for_each(|line| visit(&line.map_err(std::io::Error::from)?))
        })
    }
}

fn cells<'a>(line: &'a Fields<'a>) -> impl Iterator<Item = (&'a str, &'a Json<'a>)> {
    line.iter().filter(|(_, value)| !value.is_null())
}

fn inner<'a>(object: &'a Json<'_>) -> impl Iterator<Item = (Cow<'a, str>, Json<'a>)> {
    object.to::<Fields<'_>>().unwrap_or_default().0.into_iter()
}

impl Seen {
    fn note(&mut self, value: &Json<'_>) {
        self.kind = Some(self.kind.map_or(Kind::of(value), |kind| kind.widen(Kind::of(value))));
        let Some(keys) = &mut self.keys else { return };
        let is_plain = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        let fits = inner(value).all(|(name, value)| {
            let kind = Kind::of(&value);
            keys.entry(name.to_string()).and_modify(|known| *known = known.widen(kind)).or_insert(kind);
            is_plain(&name) && keys.len() <= MAX_KEYS
        });
        if !fits {
            self.keys = None;
        }
    }

    fn columns(&self, key: &str) -> Vec<(String, Kind)> {
        match &self.keys {
            Some(keys) => keys.iter().map(|(name, kind)| (format!("{key}.{name}"), *kind)).collect(),
            None => Vec::from_iter(self.kind.map(|kind| (key.to_owned(), kind))),
        }
    }
}
