//! Each file format as a stream of records.

mod arrow;
mod delimited;
mod documents;
mod export_file;
mod file;
mod json;
mod kind;
mod otlp_file;
mod shards;
mod sheet;
mod source;
mod span_table;
mod spill;
mod tabs;
mod text;
mod values;
mod workbook;
mod yaml;

use std::io;

pub use file::Stamp;
pub use source::{Extent, Layout, Records, Source};
use text::text;

use crate::mapper::Picks;
use crate::{Error, Origin};

pub fn open(origin: Origin, picks: &Picks) -> Result<(Source, Option<Stamp>), Error> {
    let source = match origin {
        Origin::Path(path) => match shards::find(&path)? {
            Some(files) => shards::open(files, picks)?,
            None => return file::open(&path, picks),
        },
        Origin::Stdin => json::open(text(io::stdin()), false, picks)?,
        Origin::Stream { reader, .. } => json::open(text(reader), false, picks)?,
        Origin::Arrow(batches) => arrow::open(batches),
    };
    Ok((source, None))
}
