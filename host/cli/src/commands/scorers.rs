use scorebox_engine::workflows::{self, EntryReport, PluginReport};
use scorebox_model::text::excerpt;
use scorebox_model::{Capabilities, Kind, Runtime, Scope};
use scorebox_suite::RunRequest;
use serde_json::Value;

use crate::exit::Exit;
use crate::{context, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in, a file or an address; with config, as a SPEC, to see what that config reads
    plugin: Option<String>,
    /// Download nothing
    #[arg(long)]
    offline: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn execute(args: Args) -> anyhow::Result<Exit> {
    let engine = context::engine()?;
    let plugins = match &args.plugin {
        Some(plugin) => vec![workflows::inspect(
            &engine,
            &plugin.parse()?,
            &RunRequest { offline: args.offline, ..RunRequest::default() },
        )?],
        None => workflows::inspect_builtins(&engine)?,
    };
    match args.plugin {
        _ if args.json => terminal::print_json(&plugins)?,
        Some(_) => terminal::print(&describe(&plugins[0]))?,
        None => terminal::print(&list(&plugins))?,
    }
    Ok(Exit::Success)
}

fn list(plugins: &[PluginReport]) -> String {
    let heading = |plugin: &PluginReport, report: &EntryReport| match report.entry.kind {
        _ if !plugin.runtime.is_contained() => "Unsandboxed, for -s or --predict",
        Kind::Adapter => "Adapters, for --predict",
        Kind::Scorer if report.entry.capabilities.llm => "Judges, which call a model",
        Kind::Scorer => "Checks",
    };
    let mut entries: Vec<_> = plugins
        .iter()
        .flat_map(|plugin| plugin.entries.iter().map(move |report| (heading(plugin, report), &report.entry)))
        .collect();
    entries.sort_by_key(|(heading, entry)| ("CJAU".find(&heading[..1]), entry.name.clone()));
    let width = entries.iter().map(|(_, entry)| entry.name.len()).max().unwrap_or(0);
    let mut lines = Vec::new();
    for group in entries.chunk_by(|left, right| left.0 == right.0) {
        lines.push(group[0].0.to_owned());
        for (_, entry) in group {
            let description = entry.description.as_deref().unwrap_or("");
            let first_sentence = description.split_inclusive(". ").next().and_then(|text| text.split("\n\n").next());
            lines.push(format!("  {:width$}  {}", entry.name, excerpt(first_sentence.unwrap_or(""), 100)));
        }
        lines.push(String::new());
    }
    lines.push("`scorebox scorers NAME` shows the config of one, and the fields that it reads.".to_owned());
    lines.join("\n")
}

/// Each of the plugin's own texts is kept to one line, so that none can pass for a line of ours.
pub fn describe(plugin: &PluginReport) -> String {
    let line = |text: &str| excerpt(text, 600);
    let labelled = |label: &str, text: &str| format!("  {label:<12} {}", line(text));
    let mut lines = vec![line(&format!("{} {}", plugin.name, plugin.version.as_deref().unwrap_or("")))];
    lines.extend(plugin.description.as_deref().map(|text| labelled("about", text)));
    if let Some(digest) = &plugin.digest {
        lines.push(labelled("licence", plugin.license.as_deref().unwrap_or("not stated")));
        lines.push(labelled("digest", &format!("sha256:{digest}")));
    }
    if plugin.runtime == Runtime::Confined {
        lines.push(labelled("runs", "as native code in a confined process"));
    }
    if !plugin.factories.is_empty() {
        lines.push(labelled("factories", &plugin.factories.join(", ")));
    }
    for report in &plugin.entries {
        let entry = &report.entry;
        let kind = match (entry.kind, report.scope) {
            _ if !plugin.runtime.is_contained() => "unsandboxed",
            (Kind::Adapter, _) => "adapter",
            (Kind::Scorer, Scope::Session) => "multi-turn scorer",
            (Kind::Scorer, Scope::Row) => "scorer",
        };
        lines.push(format!("\n{} ({kind})", line(&entry.name)));
        lines.extend(entry.description.as_deref().map(|text| labelled("about", text)));
        lines.extend(entry.builtin.as_ref().map(|builtin| labelled("runs as", &builtin.source)));
        if plugin.runtime.is_contained() {
            lines.push(format!("  {:<12} {}", "reads", excerpt(&reads(report), 100_000)));
            lines.push(format!("  {:<12} {}", "asks for", excerpt(&asks_for(&entry.capabilities), 100_000)));
        }
        lines.extend(entry.config.iter().flat_map(config_keys).map(|key| labelled("config", &key)));
    }
    lines.join("\n")
}

pub fn reads(report: &EntryReport) -> String {
    let Some(needs) = &report.needs else {
        return "it depends on the config; give that as in a SPEC to see".to_owned();
    };
    let fields = needs.iter().map(|need| format!("{}{}", need.field, if need.required { "" } else { " (if present)" }));
    or_nothing(fields.collect())
}

pub fn asks_for(asked: &Capabilities) -> String {
    let llm = match &asked.models[..] {
        [] => asked.llm.then(|| "llm".to_owned()),
        models => Some(format!("llm ({})", models.join(", "))),
    };
    let http = asked.http.iter().map(|origin| format!("http={origin}"));
    or_nothing(llm.into_iter().chain(http).chain(asked.read.then(|| "read".to_owned())).collect())
}

fn or_nothing(items: Vec<String>) -> String {
    if items.is_empty() { "nothing".to_owned() } else { items.join(", ") }
}

fn config_keys(schema: &Value) -> Vec<String> {
    let describe_key = |(key, property): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|keys| keys.contains(&key.as_str().into()));
        let default =
            Some(&property["default"]).filter(|default| !default.is_null()).map(|default| format!(" = {default}"));
        let note = if is_required { " (required)".to_owned() } else { default.unwrap_or_default() };
        format!("{key}{note}{}", property["description"].as_str().map(|text| format!(": {text}")).unwrap_or_default())
    };
    schema["properties"].as_object().into_iter().flatten().map(describe_key).collect()
}
