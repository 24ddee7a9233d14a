//! A row as the reader cut it from the file, and as a worker splits it into cells.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use scorebox_model::text::excerpt;
use scorebox_model::{Fields, Json};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::arrow_slice::Slice;
use crate::columns::EXPORT_MARK;
use crate::error::{Error, Place};
use crate::formula_guard::unguarded;
use crate::raw::{self, Key};
use crate::{MAX_COLUMNS, literal};

/// One unparsed row.
pub struct Record {
    pub place: Place,
    pub body: Body,
}

pub enum Body {
    /// What should be a JSON object, not yet checked to be UTF-8.
    Json(Vec<u8>),
    /// The cells of a sheet's row, end to end, and where each ends.
    Cells { bytes: Vec<u8>, ends: Vec<usize> },
    /// One row of an Arrow table.
    Arrow(Arc<Slice>, usize),
}

/// What a record holds under one column.
#[derive(Clone)]
pub enum Cell<'a> {
    /// From a sheet, where everything is text.
    Text(&'a str),
    Json(Json<'a>),
    /// `inputs`, `expectations` or `tags`, split in the same pass as the record.
    Object(Fields<'a>),
}

pub type Cells<'a> = Vec<(Cow<'a, str>, Cell<'a>)>;

impl Record {
    pub fn json(place: Place, json: impl Into<Vec<u8>>) -> Self {
        Self { place, body: Body::Json(json.into()) }
    }

    /// Roughly its bytes.
    pub fn size(&self) -> usize {
        match &self.body {
            Body::Json(bytes) | Body::Cells { bytes, .. } => bytes.len(),
            Body::Arrow(slice, _) => slice.bytes_per_row,
        }
    }

    /// The same record, no longer keeping its neighbours in memory.
    pub fn detached(self) -> Result<Self, Error> {
        match &self.body {
            Body::Arrow(slice, index) => Ok(Self::json(self.place, slice.json(*index)?)),
            _ => Ok(self),
        }
    }

    /// Its JSON text, or for a sheet its cells end to end.
    pub fn text(&self) -> Result<&str, Error> {
        let bytes = match &self.body {
            Body::Json(bytes) | Body::Cells { bytes, .. } => bytes,
            Body::Arrow(slice, index) => slice.json(*index)?,
        };
        simdutf8::basic::from_utf8(bytes).map_err(|_| Error::not_utf8().at(self.place))
    }

    /// Splits [`Record::text`] into cells. Those of a sheet are named by `header`.
    pub fn cells<'a>(&self, text: &'a str, header: &'a [String]) -> Result<Cells<'a>, Error> {
        let Body::Cells { ends, .. } = &self.body else {
            return self.json_cells(text);
        };
        let is_export = header.first().is_some_and(|name| name == EXPORT_MARK);
        let (mut cells, mut start) = (Vec::with_capacity(header.len()), 0);
        for (name, &end) in header.iter().zip(ends) {
            let cell = text.get(start..end).ok_or_else(|| Error::not_utf8().at(self.place))?;
            let cell = match is_export.then(|| unguarded(cell)) {
                // An export writes a gap as nothing at all, so its blank text is a value.
                Some(Some(text)) if text.trim().is_empty() => Cell::Json(Json::of(text)),
                Some(Some(text)) => Cell::Text(text),
                Some(None) => Cell::Json(RawValue::NULL.into()),
                None => Cell::Text(cell),
            };
            cells.push((Cow::Borrowed(name.as_str()), cell));
            start = end;
        }
        Ok(cells)
    }

    fn json_cells<'a>(&self, text: &'a str) -> Result<Cells<'a>, Error> {
        let split = |objects| {
            let mut deserializer = serde_json::Deserializer::from_str(text);
            let cells = deserializer.deserialize_map(Splitter { objects })?;
            deserializer.end().map(|()| cells)
        };
        match split(true).or_else(|_| split(false)) {
            Ok(cells) if cells.len() > MAX_COLUMNS => Err(Error::too_wide().at(self.place)),
            Ok(cells) => Ok(cells),
            Err(error) if error.is_data() => {
                let cause =
                    format!("a row must be a JSON object such as {{\"outputs\": …}}, not {}", excerpt(text, 40));
                Err(Error::new(cause).at(self.place))
            }
            Err(_) if text.contains("}\r{") => {
                Err(Error::new("its lines end in a carriage return alone; save it with LF or CRLF").at(self.place))
            }
            Err(error) => Err(Error::syntax(&error, text.as_bytes(), self.place)),
        }
    }
}

/// At least one record, unless there are none.
pub fn take(
    records: &mut impl Iterator<Item = Result<Record, Error>>,
    max_rows: usize,
    max_bytes: usize,
) -> Result<Vec<Record>, Error> {
    let (mut taken, mut bytes) = (Vec::with_capacity(max_rows.min(2048)), 0);
    for record in records {
        let record = record?;
        bytes += record.size();
        taken.push(record);
        if taken.len() >= max_rows || bytes >= max_bytes {
            break;
        }
    }
    Ok(taken)
}

impl Cell<'_> {
    /// The list or object that this is, or that its text spells.
    pub fn structure(&self) -> Option<Json<'_>> {
        match (self, self.as_str()) {
            (_, Some(text)) => literal::parse(&text),
            (Self::Object(fields), _) => Some(Json::of(fields)),
            (Self::Json(json), _) if json.get().starts_with(['[', '{']) => Some(json.borrowed()),
            _ => None,
        }
    }

    /// What is at `path`, which may be empty.
    pub fn within(&self, path: &str) -> Option<Self> {
        if path.is_empty() {
            return Some(self.clone());
        }
        let whole = self.structure()?;
        Some(Self::Json(Json::parse(raw::at(whole.get(), path)?).ok()?.into_owned()))
    }

    /// The text of a sheet's cell or of a JSON string.
    pub fn as_str(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            Self::Json(json) => json.as_str(),
            Self::Object(_) => None,
        }
    }
}

struct Splitter {
    /// Whether to count on the parts that should be objects being so.
    objects: bool,
}

impl<'de> Visitor<'de> for Splitter {
    type Value = Cells<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Cells<'de>, M::Error> {
        let mut cells = Vec::with_capacity(6);
        while let Some(Key(name)) = map.next_key()? {
            let cell = if self.objects && matches!(name.as_ref(), "inputs" | "expectations" | "tags") {
                Cell::Object(map.next_value::<Option<Fields>>()?.unwrap_or_default())
            } else {
                Cell::Json(map.next_value()?)
            };
            cells.push((name, cell));
        }
        Ok(cells)
    }
}
