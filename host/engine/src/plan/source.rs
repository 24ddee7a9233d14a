//! The rows that a run has not stored yet, cut into chunks.

use std::io::{BufWriter, Seek};
use std::sync::Mutex;

use anyhow::{Result, bail, ensure};
use scorebox_data::{Batch, Condition, Mapper, Options, Origin, Reader};
use scorebox_model::{Need, Row, Scope, Shard};
use scorebox_store::{Chunks, Dataset, Manifest, Predictions, Records, Run, Slot, Status, Writer};
use scorebox_suite::{DataRef, RunRequest};

use crate::engine::Engine;
use crate::monitor::lock;

const MAX_CHUNK_ROWS: usize = 1024;
const MAX_CHUNK_BYTES: usize = 4 << 20;
const COPIED_FRAME_BYTES: usize = 256 << 10;

/// The most rows in the chunk that starts at `first_row`. Chunks start at one row, so that a few slow rows use every
/// core, and grow, so that instances serve many rows.
pub fn chunk_rows(first_row: usize) -> usize {
    (first_row / 4).clamp(1, MAX_CHUNK_ROWS)
}

pub struct Source {
    reader: Mutex<Reader>,
    pub mapper: Mapper,
    pub shard: Option<Shard>,
    /// The run whose predictions are scored again.
    pub predicted: Option<Run>,
    /// For each row so far, its place in `predicted`.
    predicted_rows: Mutex<Vec<u32>>,
    /// Whether the rows are those of a run that held one shard.
    is_from_shard: bool,
    /// Whether it may be scored as it is read. What `resume` could not read on in is stored first.
    pub is_streamed: bool,
}

impl Source {
    /// Opens the request's data, or `given` in its place, and describes it for the manifest.
    pub fn open(engine: &Engine, request: &RunRequest, given: Option<Origin>) -> Result<(Self, Dataset)> {
        let Some(data) = &request.data else {
            bail!("there is no data; name a dataset on the command line, or set `data` in the suite");
        };
        let mut dataset = Dataset {
            source: data.to_string(),
            map: request.map.clone(),
            limit: request.limit,
            sample: request.sample,
            shard: request.shard,
            ..Dataset::default()
        };
        let source = match (given, data) {
            // The caller's rows are not stored first, as that would take a second pass over them.
            (Some(given), _) => {
                Self { is_streamed: request.shard.is_none(), ..Self::read(given, &dataset, request.seed)? }
            }
            (None, DataRef::File(path)) => {
                dataset.source = std::path::absolute(path)?.to_string_lossy().into_owned();
                let source = Self::read(Origin::Path(path.clone()), &dataset, request.seed)?;
                Self { is_streamed: path.is_file() && request.shard.is_none(), ..source }
            }
            (None, DataRef::Stdin) => Self::read(Origin::Stdin, &dataset, request.seed)?,
            (None, DataRef::Run(reference)) => {
                let run = engine.find_run(reference)?;
                dataset.source = DataRef::Run(run.manifest().id.as_str().into()).to_string();
                dataset.mlflow.clone_from(&run.manifest().dataset.mlflow);
                Self::of_run(run, request, &dataset)?
            }
            (None, DataRef::Mlflow { address, text }) => {
                let mut file = BufWriter::new(tempfile::tempfile_in(engine.store.subfolder("downloads")?)?);
                let limit = if request.sample.is_some() { None } else { request.limit };
                let experiment = request.settings.experiment.as_deref();
                dataset.mlflow = engine.mlflow()?.download(address, experiment, limit, &mut file)?.dataset;
                let mut file = file.into_inner()?;
                file.rewind()?;
                Self::read(Origin::Stream { name: text.clone(), reader: Box::new(file) }, &dataset, request.seed)?
            }
        };
        Ok((source, dataset))
    }

    fn of_run(run: Run, request: &RunRequest, dataset: &Dataset) -> Result<Self> {
        let manifest = run.manifest();
        let id = &manifest.id;
        if manifest.dataset.rows.is_none() {
            ensure!(
                manifest.status != Status::Failed,
                "run {id} failed before it had its rows; name another, by its id in `scorebox runs`"
            );
            bail!("run {id} lacks some of its rows; `scorebox resume {id}` first");
        }
        let origin = Origin::Stream { name: dataset.source.clone(), reader: Box::new(run.open_rows()?) };
        let source = Self::read(origin, dataset, request.seed)?;
        let is_from_shard = manifest.dataset.shard.is_some();
        let keeps_predictions = manifest.predict.is_some() && request.predict.is_none();
        Ok(Self { predicted: keeps_predictions.then_some(run), is_from_shard, ..source })
    }

    fn read(origin: Origin, dataset: &Dataset, seed: u64) -> Result<Self> {
        let options = Options { map: dataset.map.clone(), limit: dataset.limit, sample: dataset.sample, seed };
        let (reader, mapper) = scorebox_data::open(origin, &options)?;
        Ok(Self {
            reader: Mutex::new(reader),
            mapper,
            shard: dataset.shard,
            predicted: None,
            predicted_rows: Mutex::default(),
            is_from_shard: false,
            is_streamed: false,
        })
    }

    /// Refuses, now or after the last row, data that lacks what the steps of `manifest` need from it.
    pub fn demand(&mut self, manifest: &Manifest) -> Result<()> {
        // A few rows of a dataset may well lack a tag that the rest has.
        let is_whole_dataset = manifest.dataset.limit.is_none() && manifest.dataset.sample.is_none();
        if is_whole_dataset {
            for tag in &manifest.slices {
                self.mapper.demand_slice(tag)?;
            }
        }
        let predicts = manifest.predict.is_some();
        let is_predicted = |need: &Need| {
            let part = need.field.split('.').next();
            predicts && !matches!(part, Some("inputs" | "expectations" | "tags" | "input_text"))
        };
        let adapter = manifest.predict.iter().filter(|_| self.predicted.is_none());
        for step in adapter.chain(&manifest.scorers) {
            ensure!(
                step.plan.scope == Scope::Row || !(self.is_from_shard || self.shard.is_some()),
                "a shard splits the conversations that `{}` scores; run it on the whole dataset with --only",
                step.name
            );
            let condition = Condition::new(&step.when)?;
            let condition = if predicts { condition.without_outputs() } else { condition };
            if is_whole_dataset {
                self.mapper.demand_condition(&step.name, &condition)?;
            }
            // In a conversation, one turn may have what `when` asks for and another what the scorer needs.
            if step.plan.scope == Scope::Session && !step.when.is_empty() {
                continue;
            }
            for need in step.plan.needs.iter().filter(|need| need.required && !is_predicted(need)) {
                self.mapper.demand_field(&step.name, &need.field, &condition)?;
            }
        }
        Ok(())
    }

    /// Opens the file of an interrupted run after its stored rows, which must not have changed.
    pub fn reopen(run: &Run) -> Result<Self> {
        let (manifest, chunks): (_, Chunks) = (run.manifest(), run.chunks()?);
        let path = std::path::Path::new(&manifest.dataset.source);
        let mut source = Self::read(Origin::Path(path.into()), &manifest.dataset, manifest.seed)?;
        source.is_streamed = true;
        source.demand(manifest)?;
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

    /// The chunk that starts at `first_row`, and the share of the data that has been read.
    pub fn next_batch(&self, first_row: usize) -> Result<Option<(Batch, Option<f64>)>> {
        let rows = chunk_rows(first_row);
        ensure!(first_row + rows < u32::MAX as usize, "a run takes at most {first_row} rows; use --shard");
        let mut reader = lock(&self.reader);
        let batch = reader.next_batch(rows, MAX_CHUNK_BYTES)?;
        if let (Some(batch), Some(_)) = (&batch, &self.predicted) {
            // A run stores each row on a line of its own.
            let kept = (first_row..).zip(batch.places()).filter(|(place, _)| self.keeps(*place));
            lock(&self.predicted_rows).extend(kept.map(|(_, line)| line as u32 - 1));
        }
        Ok(batch.map(|batch| (batch, reader.progress())))
    }

    #[inline]
    pub fn row<'a>(&'a self, batch: &'a Batch, index: usize) -> Result<Row<'a>> {
        Ok(self.mapper.row(batch, index)?)
    }

    /// Whether the dataset's row at `place` belongs to this run.
    #[inline]
    pub fn keeps(&self, place: usize) -> bool {
        self.shard.is_none_or(|shard| shard.has(place))
    }

    /// Completes the run's copy of the data, after its last row.
    pub fn end(&self, writer: &mut Writer, unsharded_digest: Option<String>) -> Result<()> {
        self.mapper.check_all_read()?;
        if unsharded_digest.is_some() {
            writer.update(|manifest| manifest.dataset.unsharded_digest = unsharded_digest)?;
        }
        if let Some(run) = &self.predicted {
            copy_predictions(run, lock(&self.predicted_rows).iter().copied(), writer)?;
        }
        Ok(writer.end_rows()?)
    }
}

/// Gives the rows in `writer` the predictions that `rows` have in `run`. They cost nothing this time.
pub fn copy_predictions(run: &Run, rows: impl Iterator<Item = u32>, writer: &mut Writer) -> Result<()> {
    let Manifest { id, dataset, repeat: repeats, .. } = run.manifest();
    let predictions = Predictions::open(run, dataset.rows.unwrap_or(0) as usize)?;
    let mut reader = predictions.reader()?;
    let mut records = Records::default();
    for (own_row, row) in (0..).zip(rows) {
        for repeat in 0..*repeats {
            let Some(prediction) = reader.get(Slot { row, repeat })? else {
                bail!("run {id} has no prediction for row {row}; `scorebox resume {id}` first");
            };
            records.push_prediction(
                Slot { row: own_row, repeat },
                scorebox_store::Prediction { usage: None, ..prediction },
            );
            if records.size() > COPIED_FRAME_BYTES {
                writer.write_results(&mut records)?;
            }
        }
    }
    Ok(writer.write_results(&mut records)?)
}
