use std::collections::BTreeSet;
use std::path::Path;

use scorebox_engine::workflows::{self, EntryReport, PluginReport, Update};
use scorebox_model::text::excerpt;
use scorebox_suite::{RunRequest, SuiteFile};

use super::scorers::{asks_for, reads};
use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A suite, addresses, or both [default: all that the scorebox.lock in this folder pins]
    #[arg(value_name = "SUITE|ADDRESS")]
    targets: Vec<String>,
    /// Show what would change, and move no pin
    #[arg(long)]
    dry_run: bool,
    /// Print the plugins before and after as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let (suites, addresses): (Vec<String>, Vec<String>) =
        args.targets.into_iter().partition(|target| SuiteFile::is_meant(target));
    anyhow::ensure!(suites.len() <= 1, "name one suite at a time");
    let file = suites.first().map(|path| SuiteFile::read(Path::new(path))).transpose()?;
    let request = RunRequest::new(file, Default::default())?;
    let updates = workflows::update(&context::engine()?, &request, &addresses, args.dry_run)?;
    if args.json {
        terminal::print_json(&updates)?;
    } else {
        let lines = updates
            .iter()
            .flat_map(describe)
            .map(|(indent, line)| format!("{:indent$}{}", "", excerpt(&line, 100_000)));
        terminal::print(&lines.collect::<Vec<_>>().join("\n"))?;
    }
    Ok(Exit::Success)
}

/// Lines with their indents.
fn describe(update: &Update) -> Vec<(usize, String)> {
    let Update { address, pinned, before, after } = update;
    if *pinned == after.digest {
        return vec![(0, format!("{address}: unchanged"))];
    }
    let nothing = PluginReport::default();
    let before = before.as_ref().unwrap_or(&nothing);
    let mut lines = vec![(0, format!("{address}: {}", if pinned.is_some() { "changed" } else { "new" }))];
    let facts = [
        ("digest", pinned, &after.digest),
        ("version", &before.version, &after.version),
        ("licence", &before.license, &after.license),
    ];
    for (what, old, new) in facts.into_iter().filter(|(_, old, new)| old != new) {
        lines
            .push((2, format!("{what}: {} -> {}", old.as_deref().unwrap_or("none"), new.as_deref().unwrap_or("none"))));
    }

    let names: BTreeSet<&String> =
        before.entries.iter().chain(&after.entries).map(|report| &report.entry.name).collect();
    let facts_of =
        |report: &EntryReport| [("reads", reads(report)), ("asks for", asks_for(&report.entry.capabilities))];
    for name in names {
        let [old, new] = [before, after].map(|plugin| plugin.entries.iter().find(|report| report.entry.name == *name));
        let (state, details): (_, Vec<String>) = match (old, new) {
            (Some(old), Some(new)) => {
                let changed = facts_of(old).into_iter().zip(facts_of(new)).filter(|(old, new)| old != new);
                let mut details: Vec<_> =
                    changed.map(|((what, old), (_, new))| format!("{what}: {old} -> {new}")).collect();
                details.extend((old.entry.config != new.entry.config).then(|| "its config has changed".to_owned()));
                (if details.is_empty() { "reads and asks for the same" } else { "CHANGED" }, details)
            }
            (None, Some(new)) => ("ADDED", facts_of(new).map(|(what, text)| format!("{what}: {text}")).into()),
            _ => ("REMOVED", Vec::new()),
        };
        lines.push((2, format!("{name}: {state}")));
        lines.extend(details.into_iter().map(|detail| (4, detail)));
    }
    lines
}
