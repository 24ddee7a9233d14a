//! The summary for people.

use indexmap::IndexMap;
use scorebox_model::spelled;
use scorebox_model::text::{counted, excerpt, grouped};

use super::{FirstError, Slice, Summary};
use crate::GateResult;
use crate::markdown::{Document, NOTHING, number, range};

/// The most slices of a tag or kinds of error that are listed.
pub(crate) const LISTED: usize = 50;

impl Summary {
    /// The summary as Markdown for a pull request, aligned to read well in a terminal too.
    pub fn to_markdown(&self) -> String {
        let mut document = Document::default();
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        document.heading(&format!("Run {}{name}: {}", self.run_id, self.outcome()));
        if !self.feedback.is_empty() || self.rows > 0 {
            document.paragraph(&self.row_counts());
        }
        let mut heads = vec!["Metric", "Value", "95% interval", "Scored", "Skipped", "Errors"];
        if self.feedback.values().any(|feedback| feedback.unaveraged > 0) {
            heads.push("Not averaged");
        }
        document.table(&heads, 1, self.listed_names().flat_map(|name| self.metric_lines(name)));
        for (tag, slices) in &self.slices {
            self.write_slices(&mut document, tag, slices);
        }
        if let Some(baseline) = &self.baseline {
            document.paragraph(&format!("Against the baseline {}: {}", baseline.base_run_id, baseline.pairing()));
            baseline.write_changes(&mut document);
        }
        self.write_usage(&mut document);
        for FirstError { step, count, row, failure } in self.errors.iter().take(LISTED) {
            let (code, calls) = (&failure.code, counted(*count, "call"));
            document.paragraph(&format!("Error {code} in `{step}` on {calls}, first on row {row}:"));
            document.verbatim(&format!("{}\n{}", failure.message, failure.details.as_deref().unwrap_or_default()));
        }
        write_rest(&mut document, self.errors.len(), "kinds of error");
        document.list(self.remarks());
        document.list(self.gates.iter().map(GateResult::sentence));
        self.incomplete.iter().for_each(|reason| document.paragraph(reason));
        document.finish()
    }

    pub(crate) fn row_counts(&self) -> String {
        let parts = [(self.failed_rows, "failed a check"), (self.error_rows, "with errors")];
        let parts =
            parts.iter().filter(|(rows, _)| *rows > 0).map(|(rows, what)| format!(", {} {what}", grouped(*rows)));
        format!("{}{}", counted(self.rows, "row"), parts.collect::<String>())
    }

    /// The notes, and what did not run in the sandbox or at all.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let unsandboxed = self.unsandboxed.iter().map(|name| format!("`{name}` ran unsandboxed."));
        let confined = self.confined.iter().map(|name| format!("`{name}` ran confined."));
        let skipped = self.skipped_scorers.iter().map(|(name, reason)| format!("`{name}` was skipped: {reason}"));
        unsandboxed.chain(confined).chain(skipped).chain(self.notes.iter().cloned()).collect()
    }

    /// The metrics of the feedback `name`, by the last part of their keys.
    pub(crate) fn metrics_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, f64)> {
        self.metrics.iter().filter_map(move |(key, value)| {
            let suffix = key.strip_prefix(name)?.strip_prefix('/')?;
            // `a/b/mean` is not a metric of `a` when `a/b` is a feedback too.
            let is_anothers =
                suffix.match_indices('/').any(|(at, _)| self.feedback.contains_key(&key[..name.len() + 1 + at]));
            (suffix != "error_count" && !is_anothers).then_some((suffix, *value))
        })
    }

    /// The feedback that the tables list. A note speaks for the rare names.
    fn listed_names(&self) -> impl Iterator<Item = &str> {
        self.feedback.iter().filter(|(_, feedback)| !feedback.is_rare).map(|(name, _)| name.as_str())
    }

    fn metric_lines(&self, name: &str) -> Vec<Vec<String>> {
        let feedback = &self.feedback[name];
        let line = |(suffix, value): (&str, f64)| {
            let interval = match feedback.attempts_ci95.get(suffix) {
                Some(ends) => range(Some(*ends), number),
                None if suffix == "mean" => range(feedback.ci95, number),
                None => String::new(),
            };
            vec![format!("{name}/{}", excerpt(suffix, 60)), number(value), interval]
        };
        let mut lines: Vec<Vec<String>> = self.metrics_of(name).map(line).collect();
        if lines.is_empty() {
            lines.push(vec![name.to_owned(), NOTHING.to_owned(), NOTHING.to_owned()]);
        }
        lines[0].extend([feedback.scored, feedback.skipped, feedback.errors, feedback.unaveraged].map(grouped));
        lines
    }

    /// A column for the first metric of each feedback.
    fn write_slices(&self, document: &mut Document, tag: &str, slices: &IndexMap<String, Slice>) {
        let first_metric = |name| Some((name, format!("{name}/{}", self.metrics_of(name).next()?.0)));
        let columns: Vec<(&str, String)> = self.listed_names().filter_map(first_metric).collect();
        let heads: Vec<&str> = [tag, "Rows"].into_iter().chain(columns.iter().map(|(_, key)| key.as_str())).collect();
        let line = |(label, slice): (&String, &Slice)| {
            let cells = columns.iter().map(|(name, key)| slice.cell(name, key));
            [excerpt(label, 60), grouped(slice.rows)].into_iter().chain(cells).collect()
        };
        document.table(&heads, 1, slices.iter().take(LISTED).map(line));
        write_rest(document, slices.len(), "slices");
    }

    fn write_usage(&self, document: &mut Document) {
        let lines = self.usage.iter().map(|(step, usage)| {
            let counts = [usage.calls, usage.cached_calls, usage.input_tokens, usage.output_tokens].map(grouped);
            [&[step.clone()][..], &counts, &[usage.cost.map_or(NOTHING.to_owned(), number)]].concat()
        });
        document.table(&["Model use", "Calls", "Cached", "Tokens in", "Tokens out", "Cost"], 1, lines);
    }
}

impl Slice {
    /// A metric, with its interval if it is the mean, and the calls that it leaves out.
    fn cell(&self, name: &str, key: &str) -> String {
        let feedback = &self.feedback[name];
        let interval = feedback.ci95.filter(|_| key.ends_with("/mean")).map(|ends| range(Some(ends), number));
        let skipped = (feedback.skipped > 0).then(|| format!("{} skipped", grouped(feedback.skipped)));
        let errors = (feedback.errors > 0).then(|| counted(feedback.errors, "error"));
        let unaveraged = (feedback.unaveraged > 0).then(|| format!("{} not averaged", grouped(feedback.unaveraged)));
        let asides: Vec<String> = [interval, skipped, errors, unaveraged].into_iter().flatten().collect();
        let value = self.metrics.get(key).map_or(NOTHING.to_owned(), |value| number(*value));
        if asides.is_empty() { value } else { format!("{value} ({})", asides.join(", ")) }
    }
}

/// Says so when `all` is more than was listed.
pub(crate) fn write_rest(document: &mut Document, all: usize, what: &str) {
    if all > LISTED {
        document.paragraph(&format!(
            "These are {LISTED} of {} {what}; `{whole}` has them all.",
            grouped(all as u64),
            whole = spelled!("--json", ".summary")
        ));
    }
}
