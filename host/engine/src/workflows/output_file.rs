//! The files that commands write. None may replace an input, and none may outlive the failure of what should renew it.

use std::io::Read;
use std::path::{Path, PathBuf};

use scorebox_store::{Run, Status};
use scorebox_suite::{DataRef, RunRef, RunRequest};

use crate::engine::Engine;
use crate::error::{Result, bail};

/// Suites, scorers and the modules that they import. No result has one of these endings.
const SOURCE_ENDINGS: [&str; 8] = ["toml", "py", "js", "mjs", "cjs", "ts", "wasm", "lock"];
const LONGEST_CHAIN_OF_RUNS: usize = 100;

/// The files that a command's runs read or consist of.
#[derive(Default)]
pub struct ProtectedFiles(Vec<PathBuf>);

impl ProtectedFiles {
    /// Those of the run that `request` describes.
    pub fn of_request(engine: &Engine, request: &RunRequest) -> Self {
        let mut inputs = Self(request.input_files().into_iter().map(PathBuf::from).collect());
        let rescored = match &request.data {
            Some(DataRef::Run(run)) => Some(run),
            _ => None,
        };
        for reference in rescored.into_iter().chain(&request.baseline) {
            if let RunRef::Local(name) = reference
                && let Ok(run) = engine.store.find(name)
            {
                inputs.add_run(engine, &run);
            }
        }
        inputs
    }

    /// Those of stored runs.
    pub fn of_runs<'a>(engine: &Engine, runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let mut inputs = Self::default();
        for run in runs {
            inputs.add_run(engine, run);
            if let Some(baseline) = run.baseline() {
                inputs.add_run(engine, &baseline);
            }
        }
        inputs
    }

    /// Adds `run`, and the runs whose rows it scored again.
    fn add_run(&mut self, engine: &Engine, run: &Run) {
        let origin = |run: &Run| match run.manifest().dataset.source.parse() {
            Ok(DataRef::Run(RunRef::Local(id))) => engine.store.find(&id).ok(),
            _ => None,
        };
        for run in std::iter::successors(Some(run.clone()), origin).take(LONGEST_CHAIN_OF_RUNS) {
            let manifest = run.manifest();
            self.0.push(PathBuf::from(&manifest.dataset.source));
            self.0.extend(manifest.input_files.iter().map(PathBuf::from));
            let own_files = fs_err::read_dir(run.folder()).into_iter().flatten().flatten();
            self.0.extend(own_files.map(|entry| entry.path()));
        }
    }

    /// Readies `path` for a JUnit file. Call it before the run, so that a bad path is known before that is paid for,
    /// and not even a kill leaves an earlier verdict.
    pub fn prepare_junit(&self, path: &Path) -> Result<()> {
        self.check_output(path)?;
        check_writable(path)?;
        discard_junit(path)
    }

    /// Refuses `path` as the place for a result, if writing there would destroy one of these or any other source.
    pub fn check_output(&self, path: &Path) -> Result<()> {
        prepare_folder(path)?;
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        if let Some(input) = self.0.iter().find(|input| is_same_file(input, &real)) {
            bail!(
                "writing {} would replace {}, which the run reads; name another file",
                path.display(),
                input.display()
            );
        }
        if real.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|source| ending == *source)) {
            bail!("writing {} would replace a suite or a scorer's code; name another file", path.display());
        }
        Ok(())
    }
}

/// Readies `path` for the rows of `run`. A failed run has none, and those of an earlier run must not pass for them.
pub fn prepare_rows(engine: &Engine, run: &Run, path: &Path) -> Result<()> {
    ProtectedFiles::of_runs(engine, [run]).check_output(path)?;
    if run.manifest().status == Status::Failed {
        discard_rows(path)?;
    }
    Ok(())
}

/// Creates the folder of `path`, and refuses one that belongs to a run.
pub fn prepare_folder(path: &Path) -> Result<()> {
    let absolute = std::path::absolute(path)?;
    // Until its folders exist, `new/../data.jsonl` is not seen to be `data.jsonl`.
    let folder = absolute.parent().unwrap_or(&absolute);
    fs_err::create_dir_all(folder)?;
    let real = absolute.canonicalize().or_else(|_| folder.canonicalize())?;
    if let Some(run) = real.ancestors().find(|ancestor| is_run_folder(ancestor)) {
        bail!("{} is inside the run folder {}; name a file outside it", path.display(), run.display());
    }
    Ok(())
}

fn is_run_folder(folder: &Path) -> bool {
    folder.join("manifest.json").is_file() && folder.join("results.log").is_file()
}

/// Sees through hard links too. Neither file is opened, as one may be a pipe.
#[cfg(unix)]
fn is_same_file(left: &Path, right: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    match (left.metadata(), right.metadata()) {
        (Ok(left), Ok(right)) => left.is_file() && left.dev() == right.dev() && left.ino() == right.ino(),
        _ => false,
    }
}

#[cfg(not(unix))]
fn is_same_file(left: &Path, right: &Path) -> bool {
    left.canonicalize().is_ok_and(|left| left == right)
}

/// Fails now if `path` cannot be written, and leaves it as it is, or absent.
pub fn check_writable(path: &Path) -> Result<()> {
    let is_new = path.symlink_metadata().is_err();
    fs_err::OpenOptions::new().append(true).create(true).open(path)?;
    if is_new {
        fs_err::remove_file(path)?;
    }
    Ok(())
}

/// Removes an earlier JUnit file at `path`. Anything else may be data that was named by a slip, and stays.
pub fn discard_junit(path: &Path) -> Result<()> {
    discard_if(path, |head| head.trim_start().starts_with('<') && head.contains("<testsuite"))
}

/// The same for a report or a summary.
pub(super) fn discard_report(path: &Path) -> Result<()> {
    discard_if(path, |head| {
        head.starts_with("### Run ")
            || head.starts_with("### Ranking ")
            || head.contains("<title>scorebox report</title>")
    })
}

/// The same for exported rows, in any format. A dataset may look like them, so check the path first.
fn discard_rows(path: &Path) -> Result<()> {
    discard_if(path, |head| ["{\"row\":", "row,", "PAR1", "### "].iter().any(|start| head.starts_with(start)))
}

fn discard_if(path: &Path, is_result: impl Fn(&str) -> bool) -> Result<()> {
    const HEAD_BYTES: u64 = 1024;
    if !path.is_file() {
        return Ok(());
    }
    let mut head = Vec::new();
    fs_err::File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    if !is_result(String::from_utf8_lossy(&head).trim_start_matches('\u{feff}')) {
        return Ok(());
    }
    // A link or a mounted file must stay for the next result, so it is emptied instead.
    if path.is_symlink() || fs_err::remove_file(path).is_err() {
        fs_err::File::create(path)?;
    }
    Ok(())
}
