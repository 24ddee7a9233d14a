use scorebox_engine::workflows::{self, Difference, Verification};
use scorebox_model::text::{counted, excerpt, grouped, printable};
use scorebox_suite::RunRef;

use crate::exit::Exit;
use crate::{context, progress, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// An id, its start, a name or a folder
    #[arg(default_value = "latest")]
    run: RunRef,
    /// Threads for scoring [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<usize>,
    /// Accept the raised limits of a run that was started elsewhere
    #[arg(long)]
    trust: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let engine = context::engine()?;
    let run = workflows::find_local_run(&engine, &args.run)?;
    let found = progress::watch(&engine, || workflows::verify(&engine, &run, args.jobs, args.trust))?;
    if args.json {
        terminal::print_json(&found)?;
    } else {
        terminal::print(&printable(&describe(&found)))?;
    }
    Ok(if found.different == 0 { Exit::Success } else { Exit::GateFailed })
}

fn describe(found: &Verification) -> String {
    let results = format!("{} of {}", counted(found.calls, "result"), found.verified.join(", "));
    let different_calls = grouped(found.different - found.different_records);
    let mut lines = vec![match (found.different, found.different_records) {
        (0, _) => format!("Identical: {results}, and the run's metrics."),
        (_, 0) => format!("Different: {different_calls} of {results}."),
        (_, records) => format!("Different: {different_calls} of {results}, and {}.", counted(records, "other record")),
    }];
    lines.extend(found.differences.iter().map(describe_difference));
    if !found.not_verifiable.is_empty() {
        lines.push(format!(
            "Not verified, as they reach outside the sandbox or need keys: {}.",
            found.not_verifiable.join(", ")
        ));
    }
    lines.join("\n")
}

fn describe_difference(difference: &Difference) -> String {
    let place = match difference {
        Difference { row: Some(row), scorer: Some(scorer), .. } => format!("row {row}, {scorer}"),
        Difference { record, .. } => excerpt(record.as_deref().unwrap_or_default(), 120),
    };
    format!("  {place}: stored {}, now {}", excerpt(&difference.stored, 80), excerpt(&difference.now, 80))
}
