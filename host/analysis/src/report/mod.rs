//! Runs as one file to send to someone.

mod cards;
mod history;
mod overview;
mod rows;

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use scorebox_store::{Manifest, Run, Status};
use sha2::{Digest, Sha256};

use self::overview::Overview;
use crate::compare::Side;
use crate::error::require_results;
use crate::markdown::Document;
use crate::ranking::{read_scores, sides};
use crate::{Error, Filter, Ranking, Rows, compare, rank, summarize};

const STYLE: &str = include_str!("../../page/style.css");
/// What `npm run page` makes of `page/src`.
const SCRIPT: &str = include_str!("../../page/bundle.js");

/// How many rows of each kind a Markdown report quotes, so that it fits in a pull request's comment.
const EXAMPLES: usize = 3;

/// What a report is about.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    /// A run, beside its baseline if it has one.
    Run(&'a Run, Option<&'a Run>),
    /// Several runs.
    Ranking(&'a [Run]),
}

/// A ranking; or a run's summary and a few rows: those that changed since its baseline, or else those that failed.
pub fn markdown_report(subject: Subject<'_>) -> Result<String, Error> {
    let (run, baseline) = match subject {
        Subject::Run(run, baseline) => (run, baseline),
        Subject::Ranking(runs) => return Ok(rank(runs, &[])?.to_markdown()),
    };
    if run.manifest().status == Status::Failed {
        return Ok(summarize(run, None)?.to_markdown());
    }
    let rows = match baseline {
        Some(baseline) => {
            let mut document = Document::default();
            compare(baseline, run, &[], EXAMPLES)?.write_flips(&mut document);
            document.finish()
        }
        None => {
            Rows::select(run, Filter { failed: true, limit: Some(EXAMPLES), ..Filter::default() })?.to_markdown()?
        }
    };
    Ok(format!("{}\n{rows}", summarize(run, baseline)?.to_markdown()))
}

/// Writes a page that holds all of `subject`, and the metrics of the runs in `history`. It can reach no network.
pub fn write_html_report(subject: Subject<'_>, history: &[Manifest], out: &mut dyn Write) -> Result<(), Error> {
    let own = format!("style-src '{}'; script-src '{}'", hash(STYLE), hash(SCRIPT));
    write!(
        out,
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; base-uri 'none'; connect-src data:; {own}">
<title>scorebox report</title>
<style>{STYLE}</style>
<div id="page"><noscript>This report needs JavaScript. It makes no network request.</noscript></div>
"#
    )?;
    let mut overview = match subject {
        Subject::Run(run, baseline) => write_run(run, baseline, out)?,
        Subject::Ranking(runs) => write_ranking(runs, out)?,
    };
    overview.history = history::of(history);
    // With no `<`, the data cannot end its element.
    let data = serde_json::to_string(&overview).map_err(std::io::Error::from)?.replace('<', "\\u003c");
    writeln!(out, r#"<script id="report" type="application/json">{data}</script>"#)?;
    writeln!(out, r#"<script type="module">{SCRIPT}</script></html>"#)?;
    Ok(out.flush()?)
}

fn write_run(run: &Run, baseline: Option<&Run>, out: &mut dyn Write) -> Result<Overview, Error> {
    let summary = summarize(run, baseline)?;
    // The page of a failed run has its cause and nothing else.
    if run.manifest().status == Status::Failed {
        return Ok(Overview::of_run(run.manifest(), &[], None, &summary));
    }
    baseline.map(require_results).transpose()?;
    let scores = run.scores()?;
    let base_scores = baseline.map(Run::scores).transpose()?;
    let mut sides = vec![Side { run, scores: &scores }];
    sides.extend(baseline.zip(base_scores.as_ref()).map(|(run, scores)| Side { run, scores }));

    let mut overview = Overview::of_run(run.manifest(), &scores.columns, baseline, &summary);
    drop(summary);
    overview.notes.extend(rows::write(&sides, baseline.is_some(), out)?);
    Ok(overview)
}

fn write_ranking(runs: &[Run], out: &mut dyn Write) -> Result<Overview, Error> {
    let scores = read_scores(runs)?;
    let sides = sides(runs, &scores);
    let mut overview = Overview::of_ranking(&sides, Ranking::new(&sides, &[])?)?;
    overview.notes.extend(rows::write(&sides, false, out)?);
    Ok(overview)
}

/// What a content security policy calls `source`. Browsers drop the carriage returns of a Windows checkout.
fn hash(source: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source.replace('\r', ""))))
}
