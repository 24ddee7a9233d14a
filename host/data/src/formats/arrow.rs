//! Arrow tables and Parquet files. The workers, not the reader, turn their rows into JSON.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use fs_err::File;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::source::{Extent, Layout, Source};
use crate::arrow_slice::{Slice, column_name};
use crate::error::{Error, Place};
use crate::record::{Body, Record};

/// The rows and bytes that are turned into JSON at once: few enough to stay in the CPU's cache.
const SLICE_ROWS: usize = 128;
const SLICE_BYTES: usize = 256 << 10;

pub fn open_parquet(file: File) -> Result<Source, Error> {
    let unreadable = |error| Error::new(format!("this is not a readable Parquet file ({error}); write it again"));
    let builder = ParquetRecordBatchReaderBuilder::try_new(file.into_file()).map_err(unreadable)?;
    let rows = builder.metadata().file_metadata().num_rows().unsigned_abs();
    let batches = builder.with_batch_size(SLICE_ROWS).build().map_err(unreadable)?;
    Ok(Source { extent: Extent::Rows(rows), ..open(Box::new(batches)) })
}

pub fn open(batches: Box<dyn RecordBatchReader + Send>) -> Source {
    let header = batches.schema().fields().iter().map(|field| column_name(field)).collect();
    let bodies = batches.flat_map(|batch| {
        let (bodies, error) = match batch {
            Ok(batch) => (Some(bodies(batch)), None),
            Err(error) => (None, Some(Error::new(format!("the data cannot be read ({error})")))),
        };
        bodies.into_iter().flatten().map(Ok).chain(error.map(Err))
    });
    let records = (1..).map(Place::Row).zip(bodies).map(|(place, body)| match body {
        Ok(body) => Ok(Record { place, body }),
        Err(error) => Err(error.at(place)),
    });
    Source::streaming(records, Layout { header, pads_with_null: true, notes: Vec::new() })
}

fn bodies(batch: RecordBatch) -> impl Iterator<Item = Body> {
    let bytes: usize = batch.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum();
    let bytes_per_row = (bytes / batch.num_rows().max(1)).max(1);
    let step = (SLICE_BYTES / bytes_per_row).clamp(1, SLICE_ROWS);
    (0..batch.num_rows()).step_by(step).flat_map(move |start| {
        let length = step.min(batch.num_rows() - start);
        let slice = Arc::new(Slice::new(batch.slice(start, length), bytes_per_row));
        (0..length).map(move |index| Body::Arrow(slice.clone(), index))
    })
}
