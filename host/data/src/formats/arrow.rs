//! Arrow tables and Parquet files. The workers, not the reader, turn their rows into JSON.

use std::io::{BufRead, BufReader};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use fs_err::File;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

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
    let widest = builder.metadata().row_groups().iter().map(bytes_per_row).max().unwrap_or(1);
    let batches = builder.with_batch_size((SLICE_BYTES / widest).clamp(1, SLICE_ROWS)).build().map_err(unreadable)?;
    Ok(Source { extent: Extent::Rows(rows), ..open(Box::new(batches)) })
}

/// At least 1. A dictionary hides the size of repeated texts, unless the writer has recorded it.
fn bytes_per_row(group: &RowGroupMetaData) -> usize {
    let size = |column: &ColumnChunkMetaData| {
        column.uncompressed_size().max(column.unencoded_byte_array_data_bytes().unwrap_or(0))
    };
    let bytes = group.columns().iter().map(size).fold(0, i64::saturating_add);
    usize::try_from(bytes / group.num_rows().max(1)).unwrap_or(1).max(1)
}

/// Arrow's file format, which is also Feather's, or its stream format, in which Hugging Face keeps datasets.
pub fn open_ipc(file: File) -> Result<Source, Error> {
    let unreadable = |error| Error::new(format!("this is not a readable Arrow file ({error}); write it again"));
    let mut bytes = BufReader::new(file);
    match bytes.fill_buf()? {
        [b'A', b'R', b'R', b'O', b'W', b'1', ..] => {
            Ok(open(Box::new(FileReader::try_new(bytes, None).map_err(unreadable)?)))
        }
        [0xff, 0xff, 0xff, 0xff, ..] => Ok(open(Box::new(StreamReader::try_new(bytes, None).map_err(unreadable)?))),
        _ => Err(Error::new("this is not an Arrow file; write it again, or end its name in its format's extension")),
    }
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
    Source::streaming(records, Layout { header, pads_with_null: true, ..Layout::default() })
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
