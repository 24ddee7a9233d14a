use std::path::PathBuf;

use bytesize::ByteSize;
use scorebox_engine::workflows::{self, TestReport};
use scorebox_model::text::{grouped, printable};
use scorebox_suite::{GrantFlag, RunRequest};

use crate::exit::Exit;
use crate::flags::LimitFlags;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A source file, a project folder or a .wasm file
    #[arg(default_value = ".")]
    plugin: String,
    /// JSON Lines of rows, each with `expect` or `expect_error` [default: cases.jsonl beside the plugin]
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// Grant the plugin `llm`, `http=ORIGIN` or `read=FOLDER`
    #[arg(long, value_name = "SCORER_OR_FILE:CAPABILITY")]
    allow: Vec<GrantFlag>,
    /// The model behind the `llm` grant
    #[arg(long, value_name = "URI")]
    model: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limits: LimitFlags,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let request =
        RunRequest { allow: args.allow, model: args.model, limits: args.limits.settings(), ..RunRequest::default() };
    let report = workflows::test_plugin(&context::engine()?, &args.plugin.parse()?, args.cases.as_deref(), &request)?;
    if args.json {
        terminal::print_json(&report)?;
    } else {
        terminal::print(&printable(&describe(&report)))?;
    }
    Ok(if report.checks.iter().all(|check| check.problem.is_none()) { Exit::Success } else { Exit::GateFailed })
}

fn describe(report: &TestReport) -> String {
    let mut lines = Vec::new();
    for checks in report.checks.chunk_by(|left, right| left.scorer == right.scorer) {
        lines.push(checks[0].scorer.clone());
        lines.extend(checks.iter().map(|check| match (&check.problem, &check.warning) {
            (None, None) => format!("  ok      {}", check.check),
            (None, Some(warning)) => format!("  warning {}: {warning}", check.check),
            (Some(problem), _) => format!("  FAILED  {}: {}", check.check, problem.replace('\n', "\n          ")),
        }));
        if let Some(peak) = report.usage.get(&checks[0].scorer) {
            let share = |used: u64, limit: u64| 100.0 * used as f64 / limit as f64;
            lines.push(format!(
                "  fuel    {} at most, {:.1}% of the limit",
                grouped(peak.fuel),
                share(peak.fuel, peak.fuel_limit)
            ));
            lines.push(format!(
                "  memory  {} at most, {:.1}% of the limit",
                ByteSize(peak.memory),
                share(peak.memory, peak.memory_limit)
            ));
        }
    }
    let failed = report.checks.iter().filter(|check| check.problem.is_some()).count();
    lines.push(format!("\n{} passed, {failed} failed", report.checks.len() - failed));
    lines.join("\n")
}
