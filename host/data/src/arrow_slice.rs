//! The rows of an Arrow table as JSON.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::{
    ArrowTimestampType, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType,
};
use arrow_array::{Array, PrimitiveArray, RecordBatch};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, TimeUnit};
use scorebox_model::Json;

use crate::MAX_ROW_BYTES;
use crate::columns::JSON_SUFFIX;
use crate::error::Error;

/// The key of a text column's metadata that says its cells hold JSON.
pub const JSON_METADATA: &str = "scorebox:json";

pub(crate) fn column_name(field: &Field) -> String {
    let is_json = field.metadata().contains_key(JSON_METADATA) || field.extension_type_name() == Some("arrow.json");
    format!("{}{}", field.name(), if is_json { JSON_SUFFIX } else { "" })
}

/// Some rows of a table, which the first worker to need one turns into JSON.
pub struct Slice {
    rows: RecordBatch,
    pub bytes_per_row: usize,
    encoded: OnceLock<Result<Encoded, Error>>,
}

/// Rows end to end, and the bounds between them.
type Encoded = (Vec<u8>, Vec<usize>);

impl Slice {
    pub fn new(rows: RecordBatch, bytes_per_row: usize) -> Self {
        Self { rows, bytes_per_row, encoded: OnceLock::new() }
    }

    /// One row as a JSON object.
    pub fn json(&self, index: usize) -> Result<&[u8], Error> {
        let (bytes, bounds) = self.encoded.get_or_init(|| self.encode()).as_ref().map_err(Error::clone)?;
        Some(&bytes[bounds[index]..bounds[index + 1]])
            .filter(|row| row.len() <= MAX_ROW_BYTES)
            .ok_or_else(Error::too_large)
    }

    fn encode(&self) -> Result<Encoded, Error> {
        let options = EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Instants));
        let mut columns = Vec::new();
        for (field, array) in self.rows.schema_ref().fields().iter().zip(self.rows.columns()) {
            let encoder = make_encoder(field, array, &options).map_err(|error| {
                Error::new(format!("the column `{}` has no JSON form ({error}); cast it to text", field.name()))
            })?;
            let separator = if columns.is_empty() { "" } else { "," };
            columns.push((format!("{separator}{}:", Json::of(&column_name(field)).get()), encoder));
        }
        let mut bytes = Vec::with_capacity(self.rows.num_rows() * (self.bytes_per_row + 256));
        let mut bounds = vec![0];
        for row in 0..self.rows.num_rows() {
            bytes.push(b'{');
            for (key, encoder) in &mut columns {
                bytes.extend(key.as_bytes());
                if encoder.is_null(row) { bytes.extend(b"null") } else { encoder.encode(row, &mut bytes) }
            }
            bytes.push(b'}');
            bounds.push(bytes.len());
        }
        Ok((bytes, bounds))
    }
}

/// Writes timestamps that have a time zone in UTC. Arrow's own encoder needs a database of zones for them.
#[derive(Debug)]
struct Instants;

impl EncoderFactory for Instants {
    fn make_default_encoder<'a>(
        &self,
        _: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let DataType::Timestamp(unit, Some(_)) = array.data_type() else { return Ok(None) };
        let encoder: Box<dyn Encoder> = match unit {
            TimeUnit::Second => Box::new(Utc::<TimestampSecondType>(array.as_primitive())),
            TimeUnit::Millisecond => Box::new(Utc::<TimestampMillisecondType>(array.as_primitive())),
            TimeUnit::Microsecond => Box::new(Utc::<TimestampMicrosecondType>(array.as_primitive())),
            TimeUnit::Nanosecond => Box::new(Utc::<TimestampNanosecondType>(array.as_primitive())),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

struct Utc<'a, T: ArrowTimestampType>(&'a PrimitiveArray<T>);

impl<T: ArrowTimestampType> Encoder for Utc<'_, T> {
    fn encode(&mut self, index: usize, out: &mut Vec<u8>) {
        out.extend(Json::of(&self.0.value_as_datetime(index).map(|time| time.and_utc())).get().as_bytes());
    }
}
