use std::path::{Path, PathBuf};

use anyhow::Result;
use scorebox_analysis::{Document, number};
use scorebox_engine::workflows::output_file::{self, ProtectedFiles};
use scorebox_engine::workflows::{self, Gain, Goal, Optimization};
use scorebox_model::text::counted;
use serde_json::Value;

use crate::exit::Exit;
use crate::flags::SuiteFlags;
use crate::{context, progress, terminal};

const DEFAULT_BUDGET: u64 = 2000;

#[derive(clap::Args)]
#[command(
    after_help = "--max-calls [default: 2000] and --max-tokens cap the whole search: predictions, judges and rewrites"
)]
pub struct Args {
    /// The feedback whose mean should improve [default: the first]
    #[arg(long, value_name = "NAME")]
    metric: Option<String>,
    /// The model that writes the prompts [default: the judges']
    #[arg(long, value_name = "URI")]
    writer: Option<String>,
    /// The most rewrites to try
    #[arg(long, value_name = "N", default_value_t = 5)]
    trials: u32,
    /// The share of the rows that only the winner is judged on
    #[arg(long, value_name = "SHARE", default_value_t = 0.5)]
    held_out: f64,
    /// Write the winner here [default: a new file in this folder, unless it is registered]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Register the winner in MLflow as a new version of this prompt
    #[arg(long, value_name = "NAME")]
    register: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    suite: SuiteFlags,
}

pub fn execute(args: Args) -> Result<Exit> {
    let engine = context::engine()?;
    let request = args.suite.into_request()?;
    if let Some(path) = &args.output {
        ProtectedFiles::of_request(&engine, &request).check_output(path)?;
        output_file::check_writable(path)?;
    }
    let budget = request.settings.max_calls.unwrap_or(DEFAULT_BUDGET);
    let goal = Goal { metric: args.metric, model: args.writer, trials: args.trials, budget, held_out: args.held_out };
    let registry = args.register.map(|name| anyhow::Ok((name, engine.mlflow()?))).transpose()?;
    let found = progress::watch(&engine, || workflows::optimize(&engine, &request, &goal))?;
    if args.json {
        terminal::print_json(&found)?;
    } else {
        terminal::print(&describe(&found))?;
    }
    let Some(prompt) = &found.prompt else { return Ok(Exit::Success) };
    let ending = if prompt.is_string() { "txt" } else { "json" };
    let new_file = || PathBuf::from(format!("prompt-{}.{ending}", found.held_out_runs[1]));
    if let Some(path) = args.output.or_else(|| registry.is_none().then(new_file)) {
        write_prompt(&path, prompt)?;
        terminal::note(&format!("Wrote the winner to {}", path.display()));
    }
    if let Some((name, mlflow)) = registry {
        let message = format!("scorebox optimize: {}", conclusion(&found));
        terminal::note(&format!(
            "Registered the winner as {}",
            mlflow.register_prompt(&name, prompt, Some(&message))?.uri()
        ));
    }
    Ok(Exit::Success)
}

fn write_prompt(path: &Path, prompt: &Value) -> Result<()> {
    let text = prompt.as_str().map_or_else(|| format!("{prompt:#}"), str::to_owned);
    Ok(fs_err::write(path, text + "\n")?)
}

fn describe(found: &Optimization) -> String {
    let mut document = Document::default();
    let paid = format!("{}, {}", counted(found.calls, "call"), counted(found.tokens, "token"));
    document.heading(&format!("Optimising `{}`: {paid}", found.metric));
    let line = |trial: &workflows::Trial| {
        let name = if trial.number == 0 { "original".to_owned() } else { format!("rewrite {}", trial.number) };
        let score = trial.problem.clone().or(trial.score.map(number));
        vec![name, trial.run_id.clone().unwrap_or_default(), score.unwrap_or_default()]
    };
    document.table(&["Prompt", "Run", "On the selection rows"], 2, found.trials.iter().map(line));
    document.paragraph(&conclusion(found));
    if let [original, winner] = &found.held_out_runs[..] {
        document.paragraph(&format!("See the rows with `scorebox compare {original} {winner}`."));
    }
    document.finish()
}

fn conclusion(found: &Optimization) -> String {
    let Some(change) = &found.held_out else {
        return "No gain: no rewrite did better than the original, so keep that.".to_owned();
    };
    let verdict = match found.gain {
        Gain::Significant => "A gain",
        Gain::Unproven => "A gain that may be chance",
        Gain::None => "No gain, so keep the original",
    };
    let test = change.p_value.map(|p| format!(", p = {}", number(p))).unwrap_or_default();
    let (rows, before, after) = (counted(change.rows, "held-out row"), number(change.base), number(change.candidate));
    format!(
        "{verdict}: from {before} to {after} on {rows} ({} improved, {} regressed{test}).",
        change.improved, change.regressed
    )
}
