//! One row in full, for a terminal.

use scorebox_store::{Evaluation, Manifest, Slot};

use super::detail::{Attempt, Case, Said, Score, ScoreKind, ToolUse};
use super::shown::Texts;
use super::spans::SpanDetail;
use crate::markdown::{Document, brief};

const MAX_INDENT: usize = 12;

/// Adds a row with its documents, tool calls and spans.
pub(super) fn write(document: &mut Document, manifest: &Manifest, slot: Slot, evaluation: &Evaluation<'_>) {
    let case = Case::new(manifest, slot, &evaluation.row);
    let id = case.id.as_ref().map(|id| format!(" (id {id})")).unwrap_or_default();
    let repeat = case.repeat.map(|repeat| format!(", repeat {repeat}")).unwrap_or_default();
    document.heading(&format!("Row {}{id}{repeat} of run {}", slot.row, manifest.id));
    for (title, lines) in sections(&case, &Attempt::new(manifest, evaluation)) {
        if !lines.is_empty() {
            document.paragraph(&format!("{title}:"));
            document.verbatim_whole(&lines.join("\n"));
        }
    }
}

fn sections(case: &Case, attempt: &Attempt) -> [(&'static str, Vec<String>); 10] {
    let session = case.session.iter().map(|(id, _)| ("session".to_owned(), id.clone()));
    let tags: Texts = case.tags.iter().filter(|(tag, _)| tag != "session").cloned().chain(session).collect();
    [
        ("Inputs", named(&case.inputs)),
        ("Messages", case.chat.iter().chain(&attempt.chat).map(said).collect()),
        ("Expectations", named(&case.expectations)),
        ("Output", attempt.output.iter().cloned().collect()),
        ("Answer text", attempt.answer.iter().cloned().collect()),
        ("Scores", attempt.scores.iter().map(score).collect()),
        ("Documents", named(&attempt.documents)),
        ("Tool calls", attempt.calls.iter().map(tool_use).collect()),
        ("Trace", attempt.spans.iter().map(span).collect()),
        ("Tags", named(&tags)),
    ]
}

fn indented(text: &str) -> String {
    text.trim_end().replace('\n', "\n    ")
}

fn named(texts: &Texts) -> Vec<String> {
    texts.iter().map(|(name, text)| indented(&format!("{name}: {text}"))).collect()
}

fn said(message: &Said) -> String {
    let text = [message.text.clone()].into_iter().filter(|text| !text.is_empty());
    let parts = Vec::from_iter(text.chain(message.calls.iter().map(tool_use)));
    indented(&format!("{}: {}", format!("{:?}", message.role).to_lowercase(), parts.join("\n")))
}

fn score(score: &Score) -> String {
    let word = match (score.kind, score.passed) {
        (ScoreKind::Error, _) => "error ",
        (_, Some(true)) => "passed",
        (_, Some(false)) => "failed",
        (_, None) => "scored",
    };
    let line = format!("{word} {} = {}", score.name, score.value);
    indented(
        &Vec::from_iter([Some(line), score.rationale.clone(), score.details.clone()].into_iter().flatten()).join("\n"),
    )
}

fn tool_use(call: &ToolUse) -> String {
    let result = call.result.as_ref().map(|result| format!("\nreturned: {result}")).unwrap_or_default();
    let error = call.error.as_ref().map(|error| format!("\nfailed: {error}")).unwrap_or_default();
    indented(&format!("{}({}){result}{error}", call.name, call.arguments.as_deref().unwrap_or_default()))
}

fn span(span: &SpanDetail) -> String {
    let margin = "│ ".repeat(span.depth.min(MAX_INDENT));
    let failed = if span.error.is_some() { ", failed" } else { "" };
    let mut lines =
        vec![format!("{margin}{} ({}, {:.1} ms{failed})", brief(&span.name), span.kind, span.end - span.start)];
    let exchanged = span.parts.iter().filter(|(part, _)| part == "inputs" || part == "outputs");
    lines.extend(exchanged.map(|(part, text)| format!("{margin}│   {part}: {}", brief(text))));
    lines.extend(span.error.iter().flat_map(|error| error.lines()).map(|line| format!("{margin}│   {line}")));
    lines.join("\n")
}
