//! Writes rows and results as CSV or Parquet, such that [`open`](crate::open) reads the same rows back.
//!
//! The first column should be `row`, by which the reader knows an export.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Float64Array, Int64Array, LargeStringArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use scorebox_model::Json;

use crate::arrow_slice::JSON_METADATA;
use crate::columns::{JSON_SUFFIX, Part, Target};
use crate::formula_guard::guarded;

const BATCH_BYTES: usize = 1 << 20;
const ROW_GROUP_BYTES: usize = 32 << 20;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Comma-separated UTF-8.
    Csv,
    /// Parquet, compressed with Snappy.
    Parquet,
}

/// What all the values of a column are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// True or false.
    Boolean,
    /// Whole numbers of 64 bits.
    Integer,
    /// Any numbers.
    Number,
    /// Strings.
    Text,
    /// Anything, written as JSON text.
    Json,
}

impl Kind {
    /// The narrowest kind that holds `value`.
    pub fn of(value: &Json<'_>) -> Self {
        match value.get().as_bytes()[0] {
            b'"' => Self::Text,
            b't' | b'f' => Self::Boolean,
            b'-' | b'0'..=b'9' if value.to::<i64>().is_ok() => Self::Integer,
            b'-' | b'0'..=b'9' => Self::Number,
            _ => Self::Json,
        }
    }

    /// The narrowest kind that holds the values of both.
    #[must_use]
    pub fn widen(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Integer, Self::Number) | (Self::Number, Self::Integer) => Self::Number,
            _ => Self::Json,
        }
    }
}

/// One column of an export.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Such as `outputs`, `inputs.question` or `exact_match/value`.
    pub name: String,
    /// What it holds.
    pub kind: Kind,
}

impl Column {
    /// Whether it is read back, and so must keep its values' types and digits.
    fn is_data(&self) -> bool {
        Target::of_column(&self.name).is_some()
    }

    fn csv_name(&self) -> String {
        let always_json = Part::named(&self.name).is_some_and(|part| part.is_object() || part == Part::Trace);
        let is_marked = self.is_data() && self.kind != Kind::Text && !always_json;
        format!("{}{}", guarded(self.name.as_str().into()), if is_marked { JSON_SUFFIX } else { "" })
    }

    fn field(&self) -> Field {
        let data_type = match self.kind {
            Kind::Boolean => DataType::Boolean,
            Kind::Integer => DataType::Int64,
            Kind::Number => DataType::Float64,
            Kind::Text | Kind::Json => DataType::LargeUtf8,
        };
        let metadata = (self.kind == Kind::Json).then(|| (JSON_METADATA.to_owned(), "true".to_owned()));
        Field::new(&self.name, data_type, true).with_metadata(HashMap::from_iter(metadata))
    }

    fn array<'a>(&self, values: impl Iterator<Item = Option<&'a Json<'static>>>) -> ArrayRef {
        match self.kind {
            Kind::Boolean => Arc::new(BooleanArray::from_iter(values.map(|value| value?.to::<bool>().ok()))),
            Kind::Integer => Arc::new(Int64Array::from_iter(values.map(|value| value?.to::<i64>().ok()))),
            Kind::Number => Arc::new(Float64Array::from_iter(values.map(|value| value?.get().parse::<f64>().ok()))),
            Kind::Text => Arc::new(LargeStringArray::from_iter(values.map(|value| value?.as_str()))),
            Kind::Json => Arc::new(LargeStringArray::from_iter(values.map(|value| value.map(Json::get)))),
        }
    }
}

/// Writes a table row by row.
pub struct Writer<W: Write + Send> {
    columns: Vec<Column>,
    sink: Sink<W>,
}

enum Sink<W: Write + Send> {
    Csv(Box<csv::Writer<W>>),
    Parquet(Box<Batches<W>>),
}

impl<W: Write + Send> Writer<W> {
    /// Starts a table with these columns.
    pub fn new(format: Format, mut columns: Vec<Column>, out: W) -> io::Result<Self> {
        // As floats, the `1` beside a `1.5` would come back as `1.0`.
        for column in columns.iter_mut().filter(|column| column.kind == Kind::Number && column.is_data()) {
            column.kind = Kind::Json;
        }
        let sink = match format {
            Format::Csv => {
                let mut writer = csv::Writer::from_writer(out);
                writer.write_record(columns.iter().map(Column::csv_name)).map_err(csv_cause)?;
                Sink::Csv(Box::new(writer))
            }
            Format::Parquet => {
                let schema = Arc::new(Schema::new(columns.iter().map(Column::field).collect::<Vec<_>>()));
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
                let writer = ArrowWriter::try_new(out, schema.clone(), Some(properties)).map_err(parquet_cause)?;
                Sink::Parquet(Box::new(Batches { writer, schema, values: Vec::new(), bytes: 0 }))
            }
        };
        Ok(Self { columns, sink })
    }

    /// Adds a row, which has one value or gap for each column.
    ///
    /// # Errors
    ///
    /// If writing fails, or if the values do not fit the columns.
    pub fn write(&mut self, values: &[Option<Json<'_>>]) -> io::Result<()> {
        let fits = |(column, value): (&Column, &Option<Json<'_>>)| {
            value.as_ref().is_none_or(|value| column.kind.widen(Kind::of(value)) == column.kind)
        };
        if values.len() != self.columns.len() || !self.columns.iter().zip(values).all(fits) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a row does not fit the columns of the export"));
        }
        match &mut self.sink {
            Sink::Csv(writer) => {
                for (column, value) in self.columns.iter().zip(values) {
                    let cell = match value {
                        None => Cow::Borrowed(""),
                        Some(value) if column.kind != Kind::Text => Cow::Borrowed(value.get()),
                        Some(value) if value.get() == "\"\"" && !column.is_data() => Cow::Borrowed(""),
                        Some(value) => guarded(value.to_text()),
                    };
                    writer.write_field(cell.as_bytes()).map_err(csv_cause)?;
                }
                writer.write_record(None::<&[u8]>).map_err(csv_cause)
            }
            Sink::Parquet(batches) => batches.push(&self.columns, values).map_err(parquet_cause),
        }
    }

    /// Ends the table. Without this, a Parquet file cannot be read.
    pub fn finish(self) -> io::Result<()> {
        match self.sink {
            Sink::Csv(mut writer) => writer.flush(),
            Sink::Parquet(mut batches) => {
                batches.flush(&self.columns).map_err(parquet_cause)?;
                batches.writer.into_inner().map_err(parquet_cause)?.flush()
            }
        }
    }
}

/// Collects rows until there are enough for a batch of columns.
struct Batches<W: Write + Send> {
    writer: ArrowWriter<W>,
    schema: SchemaRef,
    /// Row after row.
    values: Vec<Option<Json<'static>>>,
    bytes: usize,
}

impl<W: Write + Send> Batches<W> {
    fn push(&mut self, columns: &[Column], values: &[Option<Json<'_>>]) -> Result<(), ParquetError> {
        self.bytes += size_of_val(values) + values.iter().flatten().map(|value| value.get().len()).sum::<usize>();
        self.values.extend(values.iter().map(|value| value.clone().map(Json::into_owned)));
        if self.bytes >= BATCH_BYTES { self.flush(columns) } else { Ok(()) }
    }

    fn flush(&mut self, columns: &[Column]) -> Result<(), ParquetError> {
        let array = |(index, column): (usize, &Column)| {
            column.array(self.values.chunks(columns.len()).map(|row| row[index].as_ref()))
        };
        let batch = RecordBatch::try_new(self.schema.clone(), columns.iter().enumerate().map(array).collect())?;
        self.writer.write(&batch)?;
        self.values.clear();
        self.bytes = 0;
        if self.writer.memory_size() >= ROW_GROUP_BYTES { self.writer.flush() } else { Ok(()) }
    }
}

/// Keeps the kind of an I/O error, by which the caller knows a closed pipe.
fn csv_cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    }
}

fn parquet_cause(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        other => io::Error::other(other),
    }
}
