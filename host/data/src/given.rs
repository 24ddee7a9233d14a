//! Rows that a caller hands over a few at a time, such as those of one request.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::error::{Error, Place};
use crate::formats::Layout;
use crate::mapper::{Mapper, Picks};
use crate::reader::HEAD_ROWS;
use crate::record::Record;
use crate::{Batch, MAX_ROW_BYTES};

const NAME: &str = "the rows";
const STANDARD_ROW: &str = r#"{"id": "", "inputs": {}, "outputs": "", "expectations": {}, "tags": {}}"#;

/// Finds the [`Mapper`] for each batch, by the rules for a dataset.
pub struct Mappers {
    picks: Picks,
    standard: Mapper,
}

impl Mappers {
    /// `map` is that of [`Options`](crate::Options).
    ///
    /// # Errors
    ///
    /// If it names a place that rows do not have.
    pub fn new(map: &IndexMap<String, String>) -> Result<Self, Error> {
        let head = [Record::json(Place::Row(1), STANDARD_ROW)];
        let standard = Mapper::new(NAME, Layout::default(), Picks::new(&IndexMap::new())?, &head, false)?;
        Ok(Self { picks: Picks::new(map)?, standard: standard.refusing_other_columns() })
    }

    /// One that is ready, as working out the rules takes longer than scoring a row. It refuses any row that has more
    /// than the standard keys, for which [`Mappers::for_batch`] is needed.
    pub fn standard(&self) -> Option<&Mapper> {
        self.picks.0.is_empty().then_some(&self.standard)
    }

    /// The one that a dataset of these rows would get.
    ///
    /// # Errors
    ///
    /// If a row near the start is malformed.
    pub fn for_batch(&self, batch: &Batch) -> Result<Mapper, Error> {
        let head = &batch.0[..batch.len().min(HEAD_ROWS)];
        Mapper::new(NAME, Layout::default(), self.picks.clone(), head, head.len() == batch.len())
            .map_err(|error| error.in_file(NAME))
    }
}

impl Batch {
    /// The rows whose JSON texts these are.
    ///
    /// # Errors
    ///
    /// If one is too large.
    pub fn of_rows(rows: impl IntoIterator<Item = Vec<u8>>) -> Result<Self, Error> {
        let record = |(row, number): (Vec<u8>, u64)| {
            if row.len() > MAX_ROW_BYTES {
                return Err(Error::too_large().at(Place::Row(number)).in_file(NAME));
            }
            Ok(Record::json(Place::Row(number), row))
        };
        rows.into_iter().zip(1..).map(record).collect::<Result<_, _>>().map(Self)
    }

    /// The rows of a JSON list.
    ///
    /// # Errors
    ///
    /// If it is malformed.
    pub fn of_list(json: &[u8]) -> Result<Self, Error> {
        let rows: Vec<&RawValue> = serde_json::from_slice(json)
            .map_err(|cause| Error::new(format!("not a JSON list: {cause}")).in_file(NAME))?;
        Self::of_rows(rows.into_iter().map(|row| row.get().into()))
    }
}
