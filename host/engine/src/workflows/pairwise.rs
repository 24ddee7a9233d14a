//! Asking a judge which of two runs answered better. Its verdicts are an ordinary run, with a row for each order of
//! each pair, so they have a run's budgets, cache and folder.

use std::io::{BufWriter, Seek};

use scorebox_analysis::{Preference, write_questions};
use scorebox_data::Origin;
use scorebox_store::{Run, Status};
use scorebox_suite::{DataRef, RunRequest, Spec};

use super::run::start;
use crate::backend::builtin_entries;
use crate::engine::Engine;
use crate::error::{Error, Result, ensure};
use crate::plan::Caller;

/// The built-in that judges pairs.
pub const DEFAULT_JUDGE: &str = "preference";
/// Apart from the user's runs, so that no verdicts become `latest`.
pub(super) const VERDICTS: &str = "verdicts";

/// `spec` as a judge of pairs. A model alone, or `judge(instructions=…)`, stands for the built-in one.
pub fn judge_spec(spec: Spec) -> Result<Spec> {
    let source = &spec.source;
    let is_model =
        source.contains(":/") && !scorebox_registry::is_address(source) && !spec.folder.join(source).exists();
    if is_model {
        return Ok(Spec { model: Some(source.clone()), source: DEFAULT_JUDGE.to_owned(), ..spec });
    }
    if source == "judge" {
        return Ok(Spec { source: DEFAULT_JUDGE.to_owned(), ..spec });
    }
    ensure!(
        source == DEFAULT_JUDGE || builtin_entries().all(|(name, _)| name != source),
        "`{source}` scores one answer, and cannot choose between two; use {DEFAULT_JUDGE}(instructions=\"…\")"
    );
    Ok(spec)
}

pub fn judge_pairs(
    engine: &Engine,
    base: &Run,
    candidate: &Run,
    judge: &RunRequest,
    examples: usize,
    caller: Caller,
) -> Result<Preference> {
    let store_dir = engine.store.subfolder(VERDICTS)?;
    let mut file = BufWriter::new(tempfile::tempfile_in(&store_dir)?);
    let questions = write_questions(base, candidate, judge.sample, &mut file)?;
    if questions.is_empty() {
        return Ok(questions.preference(None, examples)?);
    }
    let mut file = file.into_inner().map_err(std::io::IntoInnerError::into_error)?;
    file.rewind()?;

    let name = format!("{} against {}", candidate.manifest().id, base.manifest().id);
    let mut request = judge.clone();
    request.data = Some(DataRef::File("pairs".into()));
    request.name = Some(name.clone());
    request.sample = None;
    request.settings.no_mlflow = true;
    let caller = Caller { data: Some(Origin::Stream { name, reader: Box::new(file) }), ..caller };
    let finished = start(&engine.with_store(store_dir)?, &request, caller)?;
    if finished.summary.status == Status::Interrupted {
        return Err(finished.interruption.unwrap_or_else(|| Error::stopped("while the judge was being asked")));
    }
    Ok(questions.preference(Some(&finished.run), examples)?)
}
