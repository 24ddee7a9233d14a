use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::{Result, bail};
use scorebox_analysis::{markdown_report, write_html_report};

use crate::context::engine;
use crate::output_file::{self, Inputs};
use crate::{Exit, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An id, a name, a folder or mlflow:/runs/ID
    #[arg(default_value = "latest")]
    run: String,
    /// Show the changes since this run [default: the run's own --baseline]
    #[arg(long, value_name = "RUN")]
    baseline: Option<String>,
    /// The file to write: a page (.html), or a summary for a pull request (.md)
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

pub fn execute(args: Args) -> Result<Exit> {
    if let Err(cause) = write(&args) {
        output_file::discard_report(&args.output)?;
        return Err(cause);
    }
    terminal::note(&format!("Wrote {}", args.output.display()));
    Ok(Exit::Success)
}

fn write(args: &Args) -> Result<()> {
    let engine = engine()?;
    let run = engine.find_run(&args.run.as_str().into())?;
    let baseline = match &args.baseline {
        Some(reference) => Some(engine.find_run(&reference.as_str().into())?),
        None => run.baseline(),
    };
    let path = &args.output;
    Inputs::of_runs(&engine, baseline.iter().chain([&run])).check_output(path)?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html" | "htm") => {
            write_html_report(&run, baseline.as_ref(), &mut BufWriter::new(fs_err::File::create(path)?))?
        }
        Some("md") => fs_err::write(path, markdown_report(&run, baseline.as_ref())?)?,
        _ => bail!("{}: a report's name must end in .html or .md", path.display()),
    }
    Ok(())
}
