//! A run as one file.

use std::io::{BufWriter, Write};
use std::path::Path;

use scorebox_analysis::{markdown_report, write_html_report};
use scorebox_suite::RunRef;

use super::output_file::{ProtectedFiles, discard_report};
use super::run::baseline_of;
use crate::engine::Engine;
use crate::error::{Result, bail};

/// Writes `run` as a page or as Markdown, by the ending of `path`. After an error, no earlier report is left there.
pub fn report(engine: &Engine, run: &RunRef, baseline: Option<&RunRef>, path: &Path) -> Result<()> {
    let written = write(engine, run, baseline, path);
    if written.is_err() {
        discard_report(path)?;
    }
    written
}

fn write(engine: &Engine, run: &RunRef, baseline: Option<&RunRef>, path: &Path) -> Result<()> {
    let run = engine.find_run(run)?;
    let baseline = baseline_of(engine, &run, baseline)?;
    ProtectedFiles::of_runs(engine, baseline.iter().chain([&run])).check_output(path)?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => {
            let mut page = BufWriter::new(fs_err::File::create(path)?);
            write_html_report(&run, baseline.as_ref(), &mut page)?;
            page.flush()?;
        }
        Some("md") => fs_err::write(path, markdown_report(&run, baseline.as_ref())?)?,
        _ => bail!("{}: a report's name must end in .html or .md", path.display()),
    }
    Ok(())
}
