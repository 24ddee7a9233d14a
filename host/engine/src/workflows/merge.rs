//! Joining the shards of one evaluation into the run that one machine would have made.

use std::sync::Arc;

use anyhow::Context;
use scorebox_model::{Isolation, Kind, Limits, RunSettings, Scope, Step};
use scorebox_store::{Chunk, Dataset, Manifest, Part, Records, Run, Slot, Status, Writer};
use scorebox_suite::RunRequest;

use crate::backend::{Runner, Unsandboxed, parts_of, portable_config};
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};
use crate::execute::{Finished, execute};
use crate::plan::{self, Caller, Pace, Resolver, RunPlan, Runners};
use crate::trust;

const FRAME_BYTES: usize = 1 << 20;

/// Makes one run of `shards`, which must be all the shards of one evaluation, each once. `gates` add to their own.
pub fn merge(
    engine: &Engine,
    mut shards: Vec<Run>,
    name: Option<String>,
    gates: &[String],
    no_mlflow: bool,
) -> Result<Finished> {
    shards.sort_by_key(|run| run.manifest().dataset.shard.map(|shard| shard.index));
    check(&shards)?;
    let first = shards[0].manifest();
    let Manifest { id, started_ms, .. } = Manifest::starting_now();
    let mut manifest = Manifest {
        id,
        started_ms,
        name,
        status: Status::Running,
        dataset: joined_dataset(&shards),
        gates: [&first.gates, gates].concat(),
        settings: RunSettings { no_mlflow, ..first.settings.clone() },
        ..first.clone()
    };
    scorebox_analysis::check_gates(&mut manifest)?;
    let plan = plan(engine, &shards[0], manifest, shards[0].baseline(), &Caller::default())?;
    let rows = shards.iter().filter_map(|run| run.manifest().dataset.rows).sum::<u64>() as usize;
    join(engine, plan, &shards, (0..rows).map(|row| (row % shards.len(), row / shards.len())))
}

/// Makes one run of `parts`, which ran `request` on consecutive parts of a dataset, without its gates.
pub fn concatenate(engine: &Engine, parts: &[Run], request: &RunRequest, caller: Caller) -> Result<Finished> {
    let first = parts.first().context("the dataset is empty; it needs at least one row")?;
    let names = |run: &Run| run.manifest().scorers.iter().map(|step| step.name.clone()).collect::<Vec<_>>();
    ensure!(
        parts.iter().all(|part| names(part) == names(first)),
        "the parts ran different scorers; give every machine the same credentials"
    );
    let baseline = plan::find_baseline(engine, request)?;
    let work =
        Manifest { dataset: joined_dataset(parts), settings: request.settings.clone(), ..first.manifest().clone() };
    let manifest = plan::checked_manifest(request, baseline.as_ref(), work)?;
    let plan = plan(engine, first, manifest, baseline, &caller)?;
    let rows = |part: usize| 0..parts[part].manifest().dataset.rows.unwrap_or(0) as usize;
    join(engine, plan, parts, (0..parts.len()).flat_map(|part| rows(part).map(move |row| (part, row))))
}

/// Checks that `request` can score parts of a dataset apart, and gives the source and bytes of each of its plugins,
/// which are then compiled. Processes that share a cache take turns, so that only the first compiles.
pub fn plugins_for_parts(engine: &Engine, request: &RunRequest, caller: Caller) -> Result<Vec<(String, Vec<u8>)>> {
    scorebox_store::private::create_dir_all(&engine.setup.cache_dir)?;
    let turn = fs_err::File::create(engine.setup.cache_dir.join("parts.lock"))?.into_file();
    turn.lock()?;
    let resolver = Resolver { programs: caller.programs, ..Resolver::new(engine, request) };
    let mut plugins = Vec::new();
    let scorers = request.scorers.iter().map(|spec| (spec, Kind::Scorer));
    for (spec, kind) in scorers.chain(request.predict.iter().chain(&request.user).map(|spec| (spec, Kind::Adapter))) {
        let offer = resolver.offer(spec, kind)?;
        let runners = if kind == Kind::Scorer { resolver.steps(spec, &offer, kind)? } else { Vec::new() };
        if let Some(runner) = runners.iter().find(|runner| runner.step.plan.scope == Scope::Session) {
            bail!("partitions would split the conversations that `{}` scores; run it locally", runner.step.name);
        }
        if let Some(runner) = runners.iter().find(|runner| runner.step.isolation == Isolation::Run) {
            bail!("partitions would split the rows that `{}` must see in order; run it locally", runner.step.name);
        }
        if let Some(file) = offer.backend.plugin()
            && !offer.is_builtin
        {
            plugins.push((spec.source.clone(), file.parts().concat()));
        }
    }
    Ok(plugins)
}

/// All that is left to do on the joined results is to compute their totals.
fn plan(engine: &Engine, first: &Run, manifest: Manifest, baseline: Option<Run>, caller: &Caller) -> Result<RunPlan> {
    let mut scorers = Vec::new();
    for step in &manifest.scorers {
        let limits = Limits { memory_bytes: step.limits.memory_bytes, ..Limits::default() };
        scorers.push(Arc::new(match caller.programs.get(&step.source) {
            Some(program) if step.digest.is_none() => {
                Runner::new(step.clone(), Arc::new(Unsandboxed(program.clone())))?
            }
            _ => plan::totalling_runner(engine, first, step, limits)?,
        }));
    }
    Ok(RunPlan {
        runners: Runners { adapter: None, scorers, user: None },
        pace: Pace::new(None, &manifest.settings)?,
        source: None,
        baseline,
        broker: None,
        spent_elsewhere: scorebox_model::Spending::default(),
        tracker: plan::tracker(engine, &manifest)?,
        leaves_mlflow_run_open: caller.owns_mlflow_run,
        manifest,
    })
}

/// `places` gives, for each row of the whole, the part that has it and its row there.
fn join(
    engine: &Engine,
    plan: RunPlan,
    parts: &[Run],
    places: impl Iterator<Item = (usize, usize)> + Clone,
) -> Result<Finished> {
    let mut plugins = Vec::new();
    for digest in plan.manifest.plugins.keys() {
        plugins.push((digest.as_str(), parts[0].plugin(digest)?));
    }
    let files: Vec<_> = plugins.iter().map(|(digest, bytes)| (*digest, parts_of(bytes))).collect();
    let mut writer = engine.store.create(plan.manifest.clone(), &files)?;
    if let Err(cause) = copy(parts, places, &mut writer) {
        let folder = writer.run().folder().to_owned();
        drop(writer);
        fs_err::remove_dir_all(folder)?;
        return Err(cause);
    }
    trust::inherit(&engine.setup.cache_dir, &parts[0], writer.run())?;
    Ok(execute(engine, plan, writer)?)
}

fn joined_dataset(parts: &[Run]) -> Dataset {
    Dataset {
        rows: None,
        digest: None,
        shard: None,
        unsharded_digest: None,
        parts: parts.iter().map(|run| part_of(run.manifest())).collect(),
        ..parts[0].manifest().dataset.clone()
    }
}

fn check(shards: &[Run]) -> Result<()> {
    let first = shards.first().context("name the shards to merge")?.manifest();
    let identity = |step: &Step| {
        (
            step.name.clone(),
            step.digest.clone(),
            portable_config(&step.config),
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
        ensure!(own_row < indexes[shard].rows(), "{}", incomplete(shard));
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
