//! The rows that a run has not stored yet, cut into chunks.

use std::io::{BufWriter, Seek};
use std::sync::Mutex;

use anyhow::{Result, anyhow, bail, ensure};
use scorebox_data::{Batch, Condition, Mapper, Options, Origin, Reader};
use scorebox_model::{DerivedField, Row, RowField, Scope, Shard, spelled};
use scorebox_store::{Dataset, Manifest, Run, Status, Writer};
use scorebox_suite::{DataRef, RunRef, RunRequest};

use super::earlier::EarlierPredictions;
use crate::engine::Engine;
use crate::monitor::lock;
use crate::trust::DatasetPermit;

const MAX_CHUNK_ROWS: usize = 1024;
const MAX_CHUNK_BYTES: usize = 4 << 20;

/// The most rows in the chunk that starts at `first_row`. Chunks start at one row, so that a few slow rows use every
/// core, and grow, so that instances serve many rows.
pub fn chunk_rows(first_row: usize) -> usize {
    (first_row / 4).clamp(1, MAX_CHUNK_ROWS)
}

pub struct Source {
    reader: Mutex<Reader>,
    pub mapper: Mapper,
    pub shard: Option<Shard>,
    /// The predictions that come with the rows of `run:RUN`.
    pub earlier: Option<EarlierPredictions>,
    /// The last rows that an interrupted run stored, in `earlier` and in itself. It may lack their predictions.
    last_stored: Mutex<Vec<(u32, u32)>>,
    /// Whether the rows are those of a run that held one shard.
    is_from_shard: bool,
    /// Whether it may be scored as it is read. What `resume` could not read on in is stored first.
    pub is_streamed: bool,
}

impl Source {
    /// Opens the request's data, or `given` in its place, and describes it for the manifest.
    pub fn open(engine: &Engine, request: &RunRequest, given: Option<Origin>) -> Result<(Self, Dataset)> {
        let Some(data) = &request.data else {
            bail!(spelled!(
                "there is no data; name a dataset on the command line, or set `data` in the suite",
                "there is no data; pass it as `data` and the suite as `suite`, or set `data` in the suite"
            ));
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
                // Only a run of this store can be found again by its id.
                let is_in_store =
                    engine.store.find(&run.manifest().id).is_ok_and(|found| found.folder() == run.folder());
                let source = Self::of_run(run, &dataset, request.seed, request.predict.is_none())?;
                Self { is_streamed: is_in_store && request.shard.is_none(), ..source }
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

    fn of_run(run: Run, dataset: &Dataset, seed: u64, wants_predictions: bool) -> Result<Self> {
        let manifest = run.manifest();
        let id = &manifest.id;
        if manifest.dataset.rows.is_none() {
            ensure!(
                manifest.status != Status::Failed,
                "run {id} failed before it had its rows; name another, {how}",
                how = spelled!("by its id in `scorebox runs`", "by its id or its name")
            );
            bail!(
                "run {id} lacks some of its rows; `{resume}` first",
                resume = spelled!("scorebox resume {id}", "scorebox.resume(\"{id}\")")
            );
        }
        let origin = Origin::Stream { name: dataset.source.clone(), reader: Box::new(run.open_rows()?) };
        let source = Self::read(origin, dataset, seed)?;
        let is_from_shard = manifest.dataset.shard.is_some();
        let keeps_predictions = wants_predictions && manifest.predict.is_some();
        let earlier = keeps_predictions.then(|| EarlierPredictions::open(run)).transpose()?;
        Ok(Self { earlier, is_from_shard, ..source })
    }

    fn read(origin: Origin, dataset: &Dataset, seed: u64) -> Result<Self> {
        let options = Options { map: dataset.map.clone(), limit: dataset.limit, sample: dataset.sample, seed };
        let (reader, mapper) = scorebox_data::open(origin, &options)?;
        Ok(Self {
            reader: Mutex::new(reader),
            mapper,
            shard: dataset.shard,
            earlier: None,
            last_stored: Mutex::default(),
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
                self.mapper.demand_slice(tag);
            }
        }
        let predicts = manifest.predict.is_some();
        let adapter = manifest.predict.iter().filter(|_| self.earlier.is_none());
        for step in adapter.chain(&manifest.scorers) {
            ensure!(
                step.plan.scope == Scope::Row || !(self.is_from_shard || self.shard.is_some()),
                "a shard splits the conversations that `{}` scores; run it on the whole dataset with {option}",
                step.name,
                option = spelled!("--only", "only=[…]")
            );
            let condition = Condition::new(&step.when)?;
            let condition = if predicts { condition.without_outputs() } else { condition };
            if is_whole_dataset {
                self.mapper.demand_condition(&step.name, &condition);
            }
            // In a conversation, one turn may have what `when` asks for and another what the scorer needs.
            if step.plan.scope == Scope::Session && !step.when.is_empty() {
                continue;
            }
            for need in step.plan.needs.iter().filter(|need| need.required) {
                if predicts && comes_from_app(&need.field) {
                    continue;
                }
                self.mapper.demand_field(&step.name, &need.field, &condition);
            }
        }
        Ok(self.mapper.check_demands()?)
    }

    /// Opens the dataset of an interrupted run after its stored rows, which must not have changed.
    pub fn reopen(engine: &Engine, run: &Run, is_vouched_for: bool) -> Result<Self> {
        let manifest = run.manifest();
        let mut source = Self { is_streamed: true, ..Self::open_again(engine, manifest, is_vouched_for)? };
        source.demand(manifest)?;
        let chunks = run.chunks()?;
        for chunk in &chunks.list {
            let mut text = Vec::new();
            if let Some((batch, _)) = source.next_batch(chunk.rows.start)? {
                for index in 0..batch.len() {
                    source.row(&batch, index)?.write_line(&mut text);
                }
                *lock(&source.last_stored) =
                    EarlierPredictions::rows_of(&batch).zip(chunk.rows.start as u32..).collect();
            }
            ensure!(
                text == chunks.read(chunk)?.as_bytes(),
                "{} has changed since run {} read it, in or after row {}; restore it, or start a new run",
                manifest.dataset.source,
                manifest.id,
                chunk.rows.start
            );
        }
        Ok(source)
    }

    fn open_again(engine: &Engine, manifest: &Manifest, is_vouched_for: bool) -> Result<Self> {
        let Manifest { id, dataset, seed, settings, .. } = manifest;
        let name = &dataset.source;
        let gone = || {
            anyhow!(
                "run {id} stopped before it had stored all of {name}, which cannot be read on from there; run it again"
            )
        };
        ensure!(dataset.shard.is_none(), gone());
        // A folder from elsewhere could name any of the user's files or runs.
        let check_permit = || {
            ensure!(
                is_vouched_for || DatasetPermit::of(&engine.setup.cache_dir, manifest).is_issued(),
                "run {id} was not started with this cache folder, and would copy {name} into its own folder. If that is \
                 its dataset, add {option}",
                option = spelled!("--trust", "trust=True")
            );
            Ok(())
        };
        match name.parse() {
            Ok(DataRef::File(path)) if path.is_absolute() && path.is_file() => {
                check_permit()?;
                Self::read(Origin::Path(path), dataset, *seed)
            }
            Ok(DataRef::Run(RunRef::Local(earlier))) => {
                let earlier = engine.store.find(&earlier).map_err(|_| gone())?;
                check_permit()?;
                Self::of_run(earlier, dataset, *seed, settings.has_copied_predictions)
            }
            _ => Err(gone()),
        }
    }

    /// Stores what a kill between a chunk and its copied predictions left out.
    pub fn catch_up(&self, writer: &mut Writer) -> Result<()> {
        let rows = std::mem::take(&mut *lock(&self.last_stored));
        self.earlier.as_ref().map_or(Ok(()), |earlier| earlier.copy(rows.into_iter(), writer))
    }

    /// The chunk that starts at `first_row`, and the share of the data that has been read.
    pub fn next_batch(&self, first_row: usize) -> Result<Option<(Batch, Option<f64>)>> {
        let rows = chunk_rows(first_row);
        ensure!(
            first_row + rows < u32::MAX as usize,
            "a run takes at most {first_row} rows; use {option}",
            option = spelled!("--shard", "shard=")
        );
        let mut reader = lock(&self.reader);
        let batch = reader.next_batch(rows, MAX_CHUNK_BYTES)?;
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
        Ok(writer.end_rows()?)
    }
}

/// Whether a prediction supplies `field`, so that the dataset need not.
fn comes_from_app(field: &RowField) -> bool {
    !matches!(
        field,
        RowField::Inputs(_)
            | RowField::Expectations(_)
            | RowField::Derived(DerivedField::Tags | DerivedField::InputText)
    )
}
