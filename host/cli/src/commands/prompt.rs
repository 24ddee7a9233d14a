use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use scorebox_analysis::{Document, Promotion, Verdict};
use scorebox_engine::{Engine, workflows};
use scorebox_mlflow::{Prompt, PromptSummary};
use scorebox_model::text::printable;
use scorebox_suite::{PromptAddress, RunRef};
use serde_json::{Value, json};

use crate::context;
use crate::exit::Exit;
use crate::terminal::{note, print, print_json};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// Print the result as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a version, and print its address
    Register {
        /// The prompt's name
        name: String,
        /// Text, a .json list of {role, content} for a chat prompt, or `-` for text on standard input
        #[arg(required_unless_present = "template")]
        file: Option<PathBuf>,
        /// The text itself, in place of a file
        #[arg(long, conflicts_with = "file", value_name = "TEXT")]
        template: Option<String>,
        /// The commit message
        #[arg(short, long)]
        message: Option<String>,
        /// Point this alias at the new version
        #[arg(long)]
        alias: Vec<String>,
    },
    /// Point an alias at a version
    Alias {
        /// The prompt's name
        name: String,
        /// Such as `production`
        alias: String,
        /// A number, or `latest`
        version: String,
    },
    /// Move an alias, if a run of the version passes its gates and is no worse than the baseline
    Promote(Promote),
    /// Print a version's template
    Show {
        /// prompts:/NAME/2, prompts:/NAME@ALIAS, or NAME for the latest version
        prompt: PromptAddress,
    },
    /// List prompts with their aliases
    List,
}

#[derive(clap::Args)]
struct Promote {
    /// The candidate: prompts:/NAME/3 or prompts:/NAME@ALIAS
    prompt: PromptAddress,
    /// The alias to move
    #[arg(long)]
    alias: String,
    /// The run that evaluated the candidate
    #[arg(long, default_value = "latest")]
    run: RunRef,
    /// The run of the version that has the alias now [default: the candidate run's own baseline]
    #[arg(long, value_name = "RUN")]
    baseline: Option<RunRef>,
}

pub fn execute(Args { action, json }: Args) -> Result<Exit> {
    let engine = context::engine()?;
    let client = engine.mlflow()?;
    match action {
        Action::Register { name, file, template, message, alias } => {
            let template = file.map_or(Ok(template.into()), |file| read_template(&file))?;
            let prompt = workflows::register_prompt(&engine, &name, &template, message.as_deref(), alias)?;
            if json { print_json(&prompt)? } else { print(&printable(&prompt.uri()))? }
        }
        Action::Alias { name, alias, version } => {
            client.set_alias(&name, &alias, &version)?;
            let address = PromptAddress::of_alias(&name, &alias);
            let prompt = client.prompt(address.as_str())?;
            if json { print_json(&prompt)? } else { note(&format!("{address} is now {}.", prompt.uri())) }
        }
        Action::Promote(promote) => return promote.execute(&engine, json),
        Action::Show { prompt } => show(&client.prompt(prompt.as_str())?, json)?,
        Action::List => list(&client.prompts()?, json)?,
    }
    Ok(Exit::Success)
}

impl Promote {
    fn execute(self, engine: &Engine, json: bool) -> Result<Exit> {
        let (prompt, Promotion { verdict, reasons }) =
            workflows::promote_prompt(engine, &self.prompt, &self.alias, &self.run, self.baseline.as_ref())?;
        let wanted = prompt.uri();
        let target = PromptAddress::of_alias(&prompt.name, &self.alias);
        let promoted = verdict == Verdict::Passed;
        if json {
            print_json(&json!({ "promoted": promoted, "prompt": wanted, "alias": self.alias, "reasons": reasons }))?;
        } else if promoted {
            note(&format!("{target} is now {wanted}."));
        } else {
            note(&format!("{target} was not moved.\n{}", reasons.join("\n")));
        }
        Ok(verdict.into())
    }
}

fn read_template(file: &Path) -> Result<Value> {
    if file == Path::new("-") {
        return Ok(std::io::read_to_string(std::io::stdin())?.into());
    }
    let text = fs_err::read_to_string(file)?;
    if file.extension().is_some_and(|extension| extension == "json") {
        return serde_json::from_str(&text).with_context(|| format!("{} is not JSON", file.display()));
    }
    Ok(text.into())
}

fn show(prompt: &Prompt, json: bool) -> Result<()> {
    if json {
        return print_json(prompt);
    }
    let aliases: String = prompt.aliases.iter().map(|alias| format!(" @{alias}")).collect();
    let message = prompt.message.as_ref().map(|message| format!(": {message}"));
    note(&format!("{}{aliases}{}", prompt.uri(), message.unwrap_or_default()));
    match &prompt.template {
        Value::String(text) => Ok(print(&printable(text))?),
        messages => print_json(messages),
    }
}

fn list(prompts: &[PromptSummary], json: bool) -> Result<()> {
    if json {
        return print_json(&prompts);
    }
    if prompts.is_empty() {
        note("MLflow has no prompts; add one with `scorebox prompt register`.");
        return Ok(());
    }
    let row = |prompt: &PromptSummary| {
        let aliases: Vec<_> = prompt.aliases.iter().map(|(alias, version)| format!("{alias}={version}")).collect();
        vec![prompt.name.clone(), aliases.join(", "), prompt.latest.clone().unwrap_or_default()]
    };
    let mut document = Document::default();
    document.table(&["prompt", "aliases", "latest"], 2, prompts.iter().map(row));
    Ok(print(&document.finish())?)
}
