use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, bail};
use scorebox_analysis::{Filter, Rows};
use scorebox_data::export;
use scorebox_engine::workflows::output_file;
use scorebox_model::text::counted;
use scorebox_suite::RunRef;

use crate::context::engine;
use crate::exit::Exit;
use crate::terminal;

/// How many rows a table lists unless told.
const TABLE_ROWS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// An id, a name, a folder or mlflow:/runs/ID
    #[arg(default_value = "latest")]
    run: RunRef,
    /// List the rows that failed a check
    #[arg(long)]
    failed: bool,
    /// List the rows that have an error
    #[arg(long)]
    errors: bool,
    /// Show one row in full, with its documents, tool calls and spans
    #[arg(long, value_name = "N", conflicts_with_all = ["failed", "errors", "limit"])]
    row: Option<u32>,
    /// List at most this many rows [default: 50 in a table, else all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// A table for reading, or every row's results as data
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
    /// Add each row's trace: to the data, or as a tree to the rows of a table
    #[arg(long)]
    traces: bool,
    /// Write to this file in place of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the summary as one JSON object; for rows, use --format jsonl
    #[arg(long, conflicts_with_all = ["failed", "errors", "row", "limit", "format", "traces", "output"])]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Table,
    Jsonl,
    Csv,
    Parquet,
}

pub fn execute(args: Args) -> Result<Exit> {
    let engine = engine()?;
    let run = engine.find_run(&args.run)?;
    if args.json {
        terminal::print_json(&engine.summarize(&run)?)?;
        return Ok(Exit::Success);
    }
    if let Some(path) = &args.output {
        output_file::prepare_rows(&engine, &run, path)?;
    }
    if matches!(args.format, Format::Csv | Format::Parquet) && args.output.is_none() && std::io::stdout().is_terminal()
    {
        bail!("this format holds raw text that could drive a terminal; add `-o FILE`, or a pipe");
    }
    let is_table = args.format == Format::Table;
    let is_filtered = args.failed || args.errors || args.row.is_some();
    let summary = (is_table && !is_filtered).then(|| engine.summarize(&run)).transpose()?;
    let limit = args.limit.or(is_table.then_some(TABLE_ROWS));
    let filter = Filter { failed: args.failed, errors: args.errors, row: args.row, limit };
    let lists_rows = summary.is_none() || args.limit.is_some() || args.traces;
    let rows = lists_rows.then(|| Rows::select(&run, filter)).transpose()?;

    let mut out: Box<dyn Write + Send> = match &args.output {
        Some(path) => Box::new(BufWriter::new(fs_err::File::create(path)?)),
        None => Box::new(BufWriter::new(terminal::Stream)),
    };
    let errors_left_out = rows.as_ref().map_or(0, Rows::errors_left_out) as u64;
    match (args.format, rows) {
        (Format::Jsonl, Some(rows)) => scorebox_engine::workflows::write_rows(&run, rows, args.traces, &mut out)?,
        (Format::Csv, Some(rows)) => rows.write_table(export::Format::Csv, args.traces, &mut out)?,
        (Format::Parquet, Some(rows)) => rows.write_table(export::Format::Parquet, args.traces, &mut out)?,
        (_, rows) => {
            let describe = if args.traces || args.row.is_some() { Rows::in_full } else { Rows::to_markdown };
            let parts = [summary.map(|summary| summary.to_markdown()), rows.as_ref().map(describe).transpose()?];
            out.write_all(Vec::from_iter(parts.into_iter().flatten()).join("\n").as_bytes())?;
        }
    }
    out.flush()?;
    if errors_left_out > 0 {
        terminal::note(&format!(
            "An error is not a failure: add `--errors` to list {} with errors too.",
            counted(errors_left_out, "row")
        ));
    }
    Ok(Exit::Success)
}
