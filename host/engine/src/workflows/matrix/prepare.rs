//! Making the folders of a matrix.

use std::path::PathBuf;

use scorebox_store::{Manifest, MatrixPlace, Run, Writer, new_id};
use scorebox_suite::{Combination, RunRequest};

use super::finish::{FinishedMatrix, resume_matrix};
use super::labels::labels;
use crate::engine::Engine;
use crate::error::{Error, Result, ensure};
use crate::execute::{create_folder, store_rows};
use crate::plan::{self, Caller, Resumption, Source};
use crate::trust;
use crate::workflows::run::noting_refusal;

const MODEL_KEYS: [&str; 4] = ["model", "base_url", "extra_headers", "inference_params"];

/// Runs each combination of the matrix of `request`, and ranks the runs. If one is refused, none is made.
pub fn run_matrix(engine: &Engine, request: &RunRequest, mut caller: Caller) -> Result<FinishedMatrix> {
    engine.monitor.repeat_no_note();
    let runs = noting_refusal(engine, request, || {
        let mut folders = Vec::new();
        let prepared = prepare(engine, request, &mut caller, &mut folders);
        if prepared.is_err() {
            folders.iter().try_for_each(fs_err::remove_dir_all)?;
        }
        prepared
    })?;
    resume_matrix(engine, runs, &Resumption { jobs: request.jobs, trust: true, ..Resumption::default() }, &caller)
}

/// The data is read once, as it may be a stream. `folders` gets each one that is made.
fn prepare(engine: &Engine, request: &RunRequest, caller: &mut Caller, folders: &mut Vec<PathBuf>) -> Result<Vec<Run>> {
    for spec in request.specs() {
        trust::learn_keys_of(spec, &engine.setup.environment);
    }
    let requests: Vec<RunRequest> = request.matrix.iter().map(|combination| named(request, combination)).collect();
    let baseline = plan::find_baseline(engine, request)?;
    let (mut source, dataset) = Source::open(engine, &requests[0], caller.data.take())?;
    let matrix = MatrixPlace { id: new_id(), name: request.name.clone(), place: 0, runs: requests.len() };

    let mut writers: Vec<Writer> = Vec::new();
    for (place, (request, combination)) in requests.iter().zip(&request.matrix).enumerate() {
        let planned = plan::on_source(engine, request, caller, &mut source, dataset.clone(), baseline.clone());
        let mut plan = planned.map_err(|cause| cause.context(format!("in run {} of the matrix", place + 1)))?;
        check_is_varied(&plan.manifest, combination)?;
        plan.manifest.matrix = Some(MatrixPlace { place, ..matrix.clone() });
        let writer = create_folder(engine, &plan)?;
        folders.push(writer.run().folder().to_owned());
        if let Some(baseline) = &baseline {
            writer.keep_baseline(baseline)?;
        }
        // By the last one, the source knows what all of them need of its rows.
        if place + 1 == requests.len() {
            store_rows(engine, plan, writer, &source)?;
        } else {
            writers.push(writer);
        }
        if engine.monitor.is_stopped() {
            return Err(Error::stopped("before the matrix began"));
        }
    }
    let last = Run::open(&folders[writers.len()])?;
    scorebox_analysis::check_attempts(&last)?;
    for mut writer in writers {
        writer.copy_rows(&last)?;
    }
    folders.iter().map(|folder| Ok(Run::open(folder)?)).collect()
}

/// Refuses a key of a model for a plugin that calls none, as the runs would differ in their names alone.
fn check_is_varied(manifest: &Manifest, combination: &Combination) -> Result<()> {
    let Some(adapter) = manifest.predict.as_ref().filter(|step| step.runtime.is_contained()) else { return Ok(()) };
    let varies_adapter = combination.choices.iter().any(|choice| choice.key == "use");
    for choice in &combination.choices {
        let is_of_model = MODEL_KEYS.iter().any(|key| choice.key.split('.').next() == Some(key));
        ensure!(
            !is_of_model || varies_adapter || adapter.access.model.is_some(),
            "`matrix.{}` would change nothing, as `{}` calls no model through scorebox; vary one of its own keys",
            choice.key,
            adapter.name
        );
    }
    Ok(())
}

/// The request of one run, named and tagged after its values.
fn named(matrix: &RunRequest, combination: &Combination) -> RunRequest {
    let labels = labels(combination, &matrix.matrix);
    let values = Vec::from_iter(labels.iter().map(|(key, label)| format!("{key}={label}"))).join(", ");
    let mut request = matrix.of_combination(combination);
    request.name = Some(matrix.name.as_ref().map_or_else(|| values.clone(), |name| format!("{name}: {values}")));
    request.tags.extend(labels.into_iter().map(|(key, label)| (format!("{}{key}", MatrixPlace::TAG_PREFIX), label)));
    request
}
