//! Runs as one file.

use std::io::{BufWriter, Write};
use std::path::Path;

use scorebox_analysis::{Subject, markdown_report, write_html_report};
use scorebox_store::{Manifest, Status};
use scorebox_suite::RunRef;

use super::output_file::{ProtectedFiles, discard_report};
use super::run::{baseline_of, find_runs_or_latest};
use crate::engine::Engine;
use crate::error::{Result, bail, ensure};

const HISTORY_RUNS: usize = 200;

/// What a report holds beside its runs.
#[derive(Default)]
pub struct ReportOptions {
    /// The run to show the changes since, in place of the run's own baseline.
    pub baseline: Option<RunRef>,
    /// Each metric over the stored runs too.
    pub history: bool,
    /// What those runs must be tagged with.
    pub tags: Vec<(String, String)>,
}

/// Writes `runs` as a page or as Markdown, by the ending of `path`. After an error, no earlier report is left there.
pub fn report(engine: &Engine, runs: &[RunRef], options: &ReportOptions, path: &Path) -> Result<()> {
    let written = write(engine, runs, options, path);
    if written.is_err() {
        discard_report(path)?;
    }
    written
}

fn write(engine: &Engine, references: &[RunRef], options: &ReportOptions, path: &Path) -> Result<()> {
    let runs = find_runs_or_latest(engine, references)?;
    ensure!(runs.len() == 1 || options.baseline.is_none(), "a baseline is for one run; list it among the others");
    ensure!(options.history || options.tags.is_empty(), "tags choose the runs of the history; ask for that too");
    let baseline = match &runs[..] {
        [run] => baseline_of(engine, run, options.baseline.as_ref())?,
        _ => None,
    };
    let subject = match &runs[..] {
        [run] => Subject::Run(run, baseline.as_ref()),
        several => Subject::Ranking(several),
    };
    ProtectedFiles::of_runs(engine, baseline.iter().chain(&runs)).check_output(path)?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => {
            let history = if options.history { history(engine, &options.tags)? } else { Vec::new() };
            let mut page = BufWriter::new(fs_err::File::create(path)?);
            write_html_report(subject, &history, &mut page)?;
            page.flush()?;
        }
        Some("md") if options.history => bail!("{}: only a page has a history; name an .html file", path.display()),
        Some("md") => fs_err::write(path, markdown_report(subject)?)?,
        _ => bail!("{}: a report's name must end in .html or .md", path.display()),
    }
    Ok(())
}

/// The latest finished runs with `tags`, oldest first.
fn history(engine: &Engine, tags: &[(String, String)]) -> Result<Vec<Manifest>> {
    let (runs, unreadable) = engine.store.list()?;
    for cause in unreadable {
        engine.monitor.note(&format!("warning: the history lacks a run: {cause}"));
    }
    let manifests = runs.iter().map(scorebox_store::Run::manifest);
    let mut chosen: Vec<Manifest> =
        manifests.filter(|run| run.status == Status::Finished && run.has_tags(tags)).cloned().collect();
    ensure!(!chosen.is_empty(), "no finished run here has those tags, so there is no history");
    if chosen.len() > HISTORY_RUNS {
        engine.monitor.note(&format!("The history has the latest {HISTORY_RUNS} of {} runs.", chosen.len()));
        chosen.truncate(HISTORY_RUNS);
    }
    chosen.reverse();
    Ok(chosen)
}
