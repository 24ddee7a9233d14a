//! YAML: a list of rows, or one row per document. It is read whole, as an alias may point anywhere.

use std::io::Read;

use serde_json::Value;

use super::documents;
use super::source::Source;
use super::text::Text;
use crate::error::{Error, Place};
use crate::mapper::Picks;
use crate::record::Record;
use crate::{MAX_DEPTH, MAX_ROW_BYTES};

pub fn open(text: Text, picks: &Picks) -> Result<Source, Error> {
    let mut bytes = Vec::new();
    if text.take(MAX_ROW_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_ROW_BYTES {
        let limit = MAX_ROW_BYTES >> 20;
        return Err(Error::new(format!("the file is larger than YAML's limit of {limit} MiB; use JSON Lines")));
    }
    let yaml = String::from_utf8(bytes).map_err(|_| Error::not_utf8())?;
    // What aliases expand to may be large, but only in step with the file.
    let nodes = yaml.len() + 1_000_000;
    let options = serde_saphyr::options! {
        // `no` and `007` are answers, not a boolean and a number.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        with_snippet: false,
        budget: serde_saphyr::budget! {
            max_events: nodes * 2,
            max_nodes: nodes,
            max_documents: nodes,
            max_aliases: nodes,
            max_merge_keys: nodes,
            max_depth: MAX_DEPTH,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&yaml, options)
        .map_err(|error| Error::new(format!("invalid YAML: {error}")))?;
    let rows = documents.into_iter().flat_map(|document| match document {
        Value::Array(rows) => rows,
        row => vec![row],
    });
    documents::unpack((1..).zip(rows).map(|(number, row)| Ok(Record::json(Place::Row(number), row.to_string()))), picks)
}
