//! What CSV files and workbooks share: finding the header, and holding the rows to it.

use std::collections::HashSet;

use csv::ByteRecord;
use scorebox_model::text::{counted, excerpt};

use super::source::Layout;
use crate::columns::{EXPORT_MARK, Target};
use crate::error::{Error, Place};
use crate::formula_guard::unguarded;
use crate::mapper::Picks;
use crate::record::{Body, Record};
use crate::{MAX_COLUMNS, MAX_ROW_BYTES, dialects};

/// The header is among this many rows that are not blank.
pub const TOP_ROWS: usize = 20;

pub fn is_blank(row: &ByteRecord) -> bool {
    row.as_slice().trim_ascii_start().is_empty()
}

fn filled(row: &ByteRecord) -> usize {
    row.iter().filter(|cell| !cell.trim_ascii().is_empty()).count()
}

/// The index of the header among a sheet's first rows, and how many of its names mean something.
pub fn find_header(top: &[ByteRecord], picks: &Picks) -> (usize, usize) {
    let is_known =
        |name: &&str| Target::of_column(name).is_some() || dialects::is_listed(name) || picks.reads(name.trim());
    let known = |row: &ByteRecord| row.iter().filter_map(|cell| str::from_utf8(cell).ok()).filter(is_known).count();
    let mut best = (top.iter().position(|row| filled(row) > 1).unwrap_or(0), 0);
    for (index, row) in top.iter().enumerate() {
        // One familiar word may be a cell of data, unless all that is above it is narrower, as a title is.
        let is_plausible = known(row) > 1 || top[..index].iter().all(|above| filled(above) < filled(row).max(2));
        if known(row) > best.1 && is_plausible {
            best = (index, known(row));
        }
    }
    best
}

/// A sheet's header row.
pub struct Header {
    row: ByteRecord,
    width: usize,
    /// Whether a space follows each separator, as in a file typed by hand.
    pub is_spaced: bool,
}

impl Header {
    /// `above` are the rows that come before it.
    pub fn read(row: ByteRecord, above: &[ByteRecord]) -> Result<(Self, Layout), Error> {
        let mut names = Vec::new();
        for cell in &row {
            let name = str::from_utf8(cell).map_err(|_| Error::not_utf8())?.trim();
            let is_export = names.first().is_some_and(|first| first == EXPORT_MARK);
            names.push(unguarded(name).filter(|_| is_export).unwrap_or(name).to_owned());
        }
        while names.pop_if(|name| name.is_empty()).is_some() {}
        if names.len() > MAX_COLUMNS {
            return Err(Error::too_wide());
        }
        for (index, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
            *name = format!("column {}", index + 1);
        }
        let mut seen = HashSet::new();
        // Phoenix's table of spans has this column as its index too.
        if let Some(twice) = names.iter().find(|name| !seen.insert(*name) && *name != "context.span_id") {
            return Err(Error::new(format!("two columns are named `{}`; rename one", excerpt(twice, 60))));
        }
        let skipped = |row: &ByteRecord| {
            let cells: Vec<_> = row.iter().map(String::from_utf8_lossy).collect();
            format!("Skipped above the header: {}", excerpt(&cells.join(" "), 60))
        };
        let is_spaced = names.len() > 1 && row.iter().take(names.len()).skip(1).all(|cell| cell.starts_with(b" "));
        let header = Self { row, width: names.len(), is_spaced };
        Ok((header, Layout { header: names, notes: above.iter().map(skipped).collect(), ..Layout::default() }))
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// A row below the header as a record.
    pub fn record(&self, row: &ByteRecord, place: Place) -> Result<Record, Error> {
        let fix = if row.len() < self.width {
            "add the missing cells, even if they are empty, and put quotes around a cell that has a line break"
        } else if row.iter().skip(self.width).any(|cell| !cell.trim_ascii().is_empty()) {
            "name every column, and put quotes around a cell that holds the separator"
        } else if *row == self.row {
            return Err(Error::new("the header appears again; remove this copy").at(place));
        } else if row.as_slice().len() > MAX_ROW_BYTES {
            return Err(Error::too_large().at(place));
        } else {
            let mut bytes = Vec::with_capacity(row.as_slice().len());
            let ends = row.iter().take(self.width).enumerate().map(|(index, cell)| {
                bytes
                    .extend_from_slice(cell.strip_prefix(b" ").filter(|_| self.is_spaced && index > 0).unwrap_or(cell));
                bytes.len()
            });
            return Ok(Record { place, body: Body::Cells { ends: ends.collect(), bytes } });
        };
        let cells = counted(row.len() as u64, "cell");
        Err(Error::new(format!("the row has {cells}, but the header has {}; {fix}", self.width)).at(place))
    }
}
