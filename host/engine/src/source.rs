//! The rows that a run has not stored yet, cut into chunks.

use std::io::{BufWriter, Seek};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use scorebox_data::{Batch, Mapper, Options, Origin, Reader};
use scorebox_model::Row;
use scorebox_store::{Chunks, Dataset, Records, Run, Shard, Writer};

use crate::monitor::lock;
use crate::{Engine, Suite};

const MAX_CHUNK_ROWS: usize = 1024;
const MAX_CHUNK_BYTES: usize = 4 << 20;

/// Whether `data` is a path.
pub fn is_file(data: &str) -> bool {
    data != "-" && !data.starts_with("run:") && !data.starts_with("mlflow:")
}

pub struct Source {
    reader: Mutex<Reader>,
    pub mapper: Mapper,
    pub shard: Option<Shard>,
    /// The run whose predictions are scored again.
    pub predicted: Option<Run>,
    /// Whether reading on after an interruption is impossible, so that it is best stored before it is scored.
    pub is_fleeting: bool,
}

impl Source {
    /// Opens the suite's data, or `given` in its place, and describes it for the manifest.
    pub fn open(engine: &Engine, suite: &Suite, given: Option<Origin>) -> Result<(Self, Dataset)> {
        let Some(data) = suite.data.as_deref() else {
            bail!("there is no data; name a dataset on the command line, or set `data` in the suite");
        };
        let mut dataset = Dataset {
            source: data.to_owned(),
            map: suite.map.clone(),
            limit: suite.limit,
            sample: suite.sample,
            shard: suite.shard,
            ..Dataset::default()
        };
        let (mut predicted, is_given) = (None, given.is_some());
        let origin = if let Some(given) = given {
            given
        } else if let Some(reference) = data.strip_prefix("run:") {
            let run = engine.find_run(reference)?;
            let manifest = run.manifest();
            ensure!(
                manifest.dataset.rows.is_some(),
                "run {} lacks some of its rows; `scorebox resume {0}` first",
                manifest.id
            );
            dataset.source = format!("run:{}", manifest.id);
            dataset.mlflow.clone_from(&manifest.dataset.mlflow);
            let reader = Box::new(fs_err::File::open(run.rows_path())?);
            predicted = (manifest.predict.is_some() && suite.predict.is_none()).then_some(run);
            Origin::Stream { name: dataset.source.clone(), reader }
        } else if data.starts_with("mlflow:") {
            let mut file = BufWriter::new(tempfile::tempfile_in(engine.store.subfolder("downloads")?)?);
            let limit = suite.limit.filter(|_| suite.sample.is_none());
            dataset.mlflow = engine.mlflow()?.download(data, suite.experiment.as_deref(), limit, &mut file)?.dataset;
            let mut file = file.into_inner()?;
            file.rewind()?;
            Origin::Stream { name: data.to_owned(), reader: Box::new(file) }
        } else if data == "-" {
            Origin::Stdin
        } else {
            dataset.source = std::path::absolute(data)?.to_string_lossy().into_owned();
            Origin::Path(data.into())
        };
        ensure!(
            predicted.is_none() || (suite.sample.is_none() && suite.shard.is_none()),
            "{data} has predictions, which are scored in their order; use --limit in place of --sample or --shard"
        );
        let is_fleeting = !is_given && !matches!(&origin, Origin::Path(path) if path.is_file());
        let source = Self::read(origin, &dataset, suite.seed.unwrap_or(0))?;
        Ok((Self { predicted, is_fleeting, ..source }, dataset))
    }

    fn read(origin: Origin, dataset: &Dataset, seed: u64) -> Result<Self> {
        let options = Options { map: dataset.map.clone(), limit: dataset.limit, sample: dataset.sample, seed };
        let (reader, mapper) = scorebox_data::open(origin, &options)?;
        Ok(Self { reader: Mutex::new(reader), mapper, shard: dataset.shard, predicted: None, is_fleeting: false })
    }

    /// Opens the file of an interrupted run after its stored rows, which must not have changed.
    pub fn reopen(run: &Run) -> Result<Self> {
        let (manifest, chunks): (_, Chunks) = (run.manifest(), run.chunks()?);
        let path = std::path::Path::new(&manifest.dataset.source);
        let source = Self::read(Origin::Path(path.into()), &manifest.dataset, manifest.seed)?;
        for chunk in &chunks.list {
            let mut text = Vec::new();
            if let Some((batch, _)) = source.next_batch(chunk.rows.start)? {
                (0..batch.len())
                    .try_for_each(|index| source.row(&batch, index).map(|row| row.write_line(&mut text)))?;
            }
            ensure!(
                text == chunks.read(chunk)?.as_bytes(),
                "{} has changed since run {} read it, in or after row {}; restore it, or start a new run",
                path.display(),
                manifest.id,
                chunk.rows.start
            );
        }
        Ok(source)
    }

    /// The chunk that starts at `first_row`, and the share of the data that has been read. Chunks start at one row,
    /// so that a few slow rows use every core, and grow, so that instances serve many rows.
    pub fn next_batch(&self, first_row: usize) -> Result<Option<(Batch, Option<f64>)>> {
        ensure!(first_row < u32::MAX as usize - MAX_CHUNK_ROWS, "a run takes at most {first_row} rows; use --shard");
        let mut reader = lock(&self.reader);
        let batch = reader.next_batch((first_row / 4).clamp(1, MAX_CHUNK_ROWS), MAX_CHUNK_BYTES)?;
        Ok(batch.map(|batch| (batch, reader.progress())))
    }

    #[inline]
    pub fn row<'a>(&'a self, batch: &'a Batch, index: usize) -> Result<Row<'a>> {
        Ok(self.mapper.row(batch, index)?)
    }

    /// Whether the dataset's row at `place` belongs to this run.
    #[inline]
    pub fn keeps(&self, place: usize) -> bool {
        self.shard.is_none_or(|shard| place % shard.count as usize == shard.index as usize - 1)
    }

    /// Completes the run's copy of the data, after its last row.
    pub fn end(&self, writer: &mut Writer) -> Result<()> {
        if let Some(run) = &self.predicted {
            copy_predictions(run, writer)?;
        }
        Ok(writer.end_rows()?)
    }
}

/// Gives the rows in `writer` the predictions that the same rows have in `run`. They cost nothing this time.
pub fn copy_predictions(run: &Run, writer: &mut Writer) -> Result<()> {
    let index = run.index()?;
    let (mut reader, mut records, rows) = (index.reader()?, Records::default(), writer.rows());
    for slot in index.slots().take_while(|slot| u64::from(slot.row) < rows) {
        let Some(prediction) = reader.prediction(slot)? else {
            bail!("run {} has no prediction for row {}; `scorebox resume {0}` first", run.manifest().id, slot.row);
        };
        records.push_prediction(slot, scorebox_store::Prediction { usage: None, ..prediction });
        writer.write_results(&mut records)?;
    }
    Ok(())
}
