//! A run as one file to send to someone.

mod overview;
mod rows;

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scorebox_store::{Run, Status};
use sha2::{Digest, Sha256};

use crate::compare::Side;
use crate::error::require_results;
use crate::markdown::Document;
use crate::{Error, Filter, Rows, compare, summarize};

const MARKUP: &str = include_str!("page/markup.html");
const STYLE: &str = include_str!("page/style.css");
/// Each after those that it imports from.
const MODULES: [&str; 4] = [
    include_str!("page/elements.js"),
    include_str!("page/row.js"),
    include_str!("page/rows.js"),
    include_str!("page/overview.js"),
];

/// How many rows of each kind a Markdown report quotes, so that it fits in a pull request's comment.
const EXAMPLES: usize = 3;

/// The summary of `run`, and then a few rows: those that changed since `baseline`, or else those that failed.
pub fn markdown_report(run: &Run, baseline: Option<&Run>) -> Result<String, Error> {
    if run.manifest().status == Status::Failed {
        return Ok(summarize(run, None)?.to_markdown());
    }
    let rows = match baseline {
        Some(baseline) => {
            let mut document = Document::default();
            compare(baseline, run, &[], EXAMPLES)?.write_flips(&mut document);
            document.finish()
        }
        None => Rows::select(run, Filter { failed: true, errors: false, limit: Some(EXAMPLES) })?.to_markdown()?,
    };
    Ok(format!("{}\n{rows}", summarize(run, baseline)?.to_markdown()))
}

/// Writes a page that holds all of `run`, beside `baseline` if there is one, and that can reach no network.
pub fn write_html_report(run: &Run, baseline: Option<&Run>, out: &mut dyn Write) -> Result<(), Error> {
    let summary = summarize(run, baseline)?;
    // The page of a failed run has its cause and nothing else.
    let scores = (run.manifest().status != Status::Failed).then(|| run.scores()).transpose()?;
    let mut base_scores = None;
    if let (Some(baseline), Some(_)) = (baseline, &scores) {
        require_results(baseline)?;
        base_scores = Some(baseline.scores()?);
    }
    let base = baseline.zip(base_scores.as_ref()).map(|(run, scores)| Side { run, scores });

    // Without their imports, which are a line each, the modules run as one.
    let lines = MODULES.iter().flat_map(|module| module.lines()).filter(|line| !line.starts_with("import "));
    let script = Vec::from_iter(lines).join("\n");
    let own = format!("style-src '{}'; script-src '{}'", hash(STYLE), hash(&script));
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; connect-src data:; {own}">
<title>scorebox report</title>
<style>{STYLE}</style>
{MARKUP}"#
    )?;
    let mut omission = None;
    if let Some(scores) = &scores {
        let changed_references = summary.baseline.as_ref().map(|changes| &changes.rows_with_changed_references[..]);
        omission = rows::write(Side { run, scores }, base, changed_references.unwrap_or_default(), out)?;
    }
    let columns = scores.as_ref().map(|scores| &scores.columns[..]).unwrap_or_default();
    let overview = overview::build(run.manifest(), columns, baseline, &summary, omission);
    // With no `<`, the data cannot end its element.
    let data = overview.to_string().replace('<', "\\u003c");
    writeln!(out, r#"<script id="report" type="application/json">{data}</script>"#)?;
    writeln!(out, r#"<script type="module">{script}</script></html>"#)?;
    Ok(out.flush()?)
}

/// What a content security policy calls `source`. Browsers drop the carriage returns of a Windows checkout.
fn hash(source: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source.replace('\r', ""))))
}
