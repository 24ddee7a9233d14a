//! Joining the shards of one evaluation into the run that one machine would have made.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::{Access, Limits, Step};
use scorebox_store::{Chunk, Dataset, Manifest, Part, Records, Run, Slot, Status, Writer};

use crate::finish::Job;
use crate::run::Settings;
use crate::runner::{Backend, Runner, Stored};
use crate::scoring::Runners;
use crate::{Caller, Engine, Finished, Suite};

const FRAME_BYTES: usize = 1 << 20;

impl Engine {
    /// Makes one run of `shards`, which must be all the shards of one evaluation, each once.
    pub fn merge(&self, mut shards: Vec<Run>, name: Option<String>, no_mlflow: bool) -> Result<Finished> {
        shards.sort_by_key(|run| run.manifest().dataset.shard.map(|shard| shard.index));
        check(&shards)?;
        let first = shards[0].manifest();
        let dataset =
            Dataset { rows: None, digest: None, shard: None, unsharded_digest: None, ..first.dataset.clone() };
        let Manifest { id, started_ms, .. } = Manifest::starting_now();
        let manifest = Manifest { id, started_ms, name, status: Status::Running, dataset, ..first.clone() };
        let settings = Settings { no_mlflow, ..serde_json::from_value(first.settings.clone().into())? };
        let rows = shards.iter().filter_map(|run| run.manifest().dataset.rows).sum::<u64>() as usize;
        let places = (0..rows).map(|row| (row % shards.len(), row / shards.len()));
        self.combine(&shards, places, manifest, shards[0].baseline(), settings, Caller::default())
    }

    /// Makes one run of `parts`, which ran `suite` on consecutive parts of a dataset, without its gates.
    pub fn concatenate(&self, parts: &[Run], suite: &Suite, caller: Caller) -> Result<Finished> {
        let first = parts.first().context("the dataset is empty; it needs at least one row")?.manifest().clone();
        let Manifest { scorers, predict, prompt, plugins, left_out, .. } = first;
        ensure!(
            parts.iter().all(|part| part
                .manifest()
                .scorers
                .iter()
                .map(|step| &step.name)
                .eq(scorers.iter().map(|step| &step.name))),
            "the parts ran different scorers; give every machine the same credentials"
        );
        let (dataset, settings) = (Dataset { rows: None, digest: None, ..first.dataset }, Settings::of(suite)?);
        let baseline = self.find_baseline(suite)?;
        let mut manifest = Manifest {
            dataset,
            scorers,
            predict,
            prompt,
            plugins,
            left_out,
            ..self.start_manifest(suite, baseline.as_ref())?
        };
        manifest.settings = settings.to_object()?;
        scorebox_analysis::check_gates(&mut manifest)?;
        let rows = |part: usize| 0..parts[part].manifest().dataset.rows.unwrap_or(0) as usize;
        let places = (0..parts.len()).flat_map(|part| rows(part).map(move |row| (part, row)));
        self.combine(parts, places, manifest, baseline, settings, caller)
    }

    /// `places` gives, for each row of the whole, the shard that has it and its row there.
    fn combine(
        &self,
        shards: &[Run],
        places: impl Iterator<Item = (usize, usize)> + Clone,
        mut manifest: Manifest,
        baseline: Option<Run>,
        settings: Settings,
        caller: Caller,
    ) -> Result<Finished> {
        let first = shards[0].manifest();
        manifest.dataset.parts = shards.iter().map(|run| part_of(run.manifest())).collect();
        let tracker = self.tracker(&settings, &manifest)?;

        // The scorers are needed for corpus metrics only, so nothing that a shard says about grants is acted on.
        let runner = |step: &Step| match step.digest {
            Some(_) => {
                let limits = Limits { memory_bytes: step.limits.memory_bytes, ..Limits::default() };
                self.stored_runner(&shards[0], &Step { access: Access::default(), limits, ..step.clone() })
            }
            None => {
                let program = caller.programs.get(&step.source).cloned().unwrap_or_else(|| Arc::new(Stored));
                Runner::new(step.clone(), Backend::Program(program), self.plugins()?.clone())
            }
        };
        let scorers = first.scorers.iter().map(|step| runner(step).map(Arc::new)).collect::<Result<_>>()?;
        let plugins = first
            .plugins
            .keys()
            .map(|digest| Ok((digest.as_str(), shards[0].plugin(digest)?)))
            .collect::<Result<Vec<_>>>()?;
        let parts: Vec<_> = plugins.iter().map(|(digest, bytes)| (*digest, crate::plugins::parts_of(bytes))).collect();
        let mut writer = self.store.create(manifest, &parts)?;
        if let Err(cause) = copy(shards, places, &mut writer) {
            let folder = writer.run().folder().to_owned();
            drop(writer);
            fs_err::remove_dir_all(folder)?;
            return Err(cause);
        }
        crate::trust::inherit(&self.setup.cache_dir, &shards[0], writer.run())?;
        if let Some(baseline) = &baseline {
            writer.keep_baseline(baseline)?;
        }
        let (runners, pace) = (Runners { adapter: None, scorers }, settings.pace(None, false)?);
        self.complete(Job { writer, runners, pace, settings, tracker, owns_mlflow_run: caller.owns_mlflow_run }, None)
    }
}

fn check(shards: &[Run]) -> Result<()> {
    let first = shards.first().context("name the shards to merge")?.manifest();
    let identity = |step: &Step| {
        let mut config = step.config.clone();
        // Each machine has the checkout in a folder of its own.
        config.remove("cwd");
        (
            step.name.clone(),
            step.digest.clone(),
            config,
            step.access.model.clone(),
            step.access.inference_params.clone(),
            (step.pass_if, step.direction, step.when.clone(), step.on_error),
            step.aggregations.clone(),
        )
    };
    let mut seen: Vec<(u32, &str)> = Vec::new();
    for manifest in shards.iter().map(Run::manifest) {
        let id = &manifest.id;
        let shard = manifest
            .dataset
            .shard
            .with_context(|| format!("run {id} is not a shard; make shards with `scorebox run --shard I/N`"))?;
        ensure!(
            manifest.status == Status::Finished,
            "shard {} (run {id}) is {}; finish it first",
            String::from(shard),
            manifest.status
        );
        let differences = [
            ("number of shards", Some(shard.count) != first.dataset.shard.map(|shard| shard.count)),
            ("data", manifest.dataset.unsharded_digest != first.dataset.unsharded_digest),
            ("scorers or adapter", !manifest.steps().map(identity).eq(first.steps().map(identity))),
            (
                "--repeat, --seed or --answer",
                (manifest.repeat, manifest.seed, &manifest.answer) != (first.repeat, first.seed, &first.answer),
            ),
        ];
        if let Some((what, _)) = differences.iter().find(|(_, differs)| *differs) {
            bail!("runs {} and {id} differ in their {what}, so they are not shards of one evaluation", first.id);
        }
        if let Some((_, twin)) = seen.last().filter(|(index, _)| *index == shard.index) {
            bail!("shard {} is given twice, as runs {twin} and {id}; leave one out", String::from(shard));
        }
        seen.push((shard.index, id));
    }
    let count = first.dataset.shard.map_or(0, |shard| shard.count);
    match (1..=count).find(|index| seen.get(*index as usize - 1).is_none_or(|(seen, _)| seen != index)) {
        Some(missing) => bail!("shard {missing}/{count} is missing; name all {count} runs"),
        None => Ok(()),
    }
}

fn part_of(manifest: &Manifest) -> Part {
    let Manifest { dataset, seed, started_ms, .. } = manifest;
    Part { rows: dataset.rows.unwrap_or(0), shard: dataset.shard, seed: *seed, started_ms: *started_ms }
}

fn copy(shards: &[Run], places: impl Iterator<Item = (usize, usize)> + Clone, writer: &mut Writer) -> Result<()> {
    let indexes = shards.iter().map(Run::index).collect::<Result<Vec<_>, _>>()?;
    let mut readers = indexes.iter().map(scorebox_store::Index::reader).collect::<Result<Vec<_>, _>>()?;
    let first = shards[0].manifest();
    let incomplete =
        |shard: usize| format!("run {} lacks rows or results; run that shard again", shards[shard].manifest().id);

    // Each shard's chunks are kept whole, so that `verify` can give its scorers the instances that they had.
    let chunks = shards.iter().map(Run::chunks).collect::<Result<Vec<_>, _>>()?;
    let starts_own_chunk = |(shard, own_row): (usize, usize)| {
        chunks[shard].list.binary_search_by_key(&own_row, |chunk| chunk.rows.start).is_ok()
    };
    let interleaved = first.dataset.shard.map_or(1, |shard| shard.count as usize);
    let mut chunk = Chunk::default();
    let mut ahead = places.clone();
    for (shard, own_row) in places.clone() {
        ensure!(own_row < indexes[shard].rows(), incomplete(shard));
        if ahead.clone().take(interleaved).all(starts_own_chunk) {
            chunk = writer.write_rows(chunk)?;
        }
        chunk.push(&readers[shard].row(own_row)?);
        ahead.next();
    }
    writer.write_rows(chunk)?;

    let mut records = Records::default();
    for (row, (shard, own_row)) in (0..).zip(places) {
        let reader = &mut readers[shard];
        for repeat in 0..first.repeat {
            let slot = Slot { row, repeat };
            let own_slot = Slot { row: own_row as u32, repeat };
            if first.predict.is_some() {
                records.push_prediction(slot, reader.prediction(own_slot)?.with_context(|| incomplete(shard))?);
            }
            for scorer in 0..first.scorers.len() {
                records.push_call(slot, scorer, reader.call(own_slot, scorer)?.with_context(|| incomplete(shard))?);
            }
            if records.size() > FRAME_BYTES {
                writer.write_results(&mut records)?;
            }
        }
    }
    writer.write_results(&mut records)?;
    writer.end_rows()?;
    let is_whole =
        first.dataset.shard.is_none() || writer.run().manifest().dataset.digest == first.dataset.unsharded_digest;
    ensure!(is_whole, "the shards' rows do not add up to their dataset; one was changed after it ran");
    Ok(())
}
