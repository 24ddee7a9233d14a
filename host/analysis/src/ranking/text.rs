//! A ranking for people.

use scorebox_model::Direction;
use scorebox_model::text::{counted, excerpt, grouped};

use super::Ranking;
use super::app::RankedRun;
use super::order::{Place, Standing};
use crate::markdown::{Document, NOTHING, number, range};
use crate::summary::{LISTED, write_rest};
use crate::{GateResult, Quantity, Summary};

type AppColumn = (&'static str, fn(&RankedRun) -> Option<String>);

const APP_COLUMNS: [AppColumn; 3] = [
    ("Cost", |run| run.cost.map(number)),
    ("Tokens", |run| run.tokens.map(grouped)),
    ("Median latency", |run| run.latency_ms.map(milliseconds)),
];

impl Ranking {
    /// The ranking as Markdown, aligned to read well in a terminal too.
    pub fn to_markdown(&self) -> String {
        self.to_markdown_with(&[])
    }

    /// The same, with the errors and unmet gates in the `summaries` of its runs.
    pub fn to_markdown_with(&self, summaries: &[&Summary]) -> String {
        let mut document = Document::default();
        document.heading(&format!("Ranking of {}", counted(self.runs.len() as u64, "run")));
        for (name, places) in &self.feedback {
            self.write_places(&mut document, name, places);
        }
        self.write_slices(&mut document);
        for (run, summary) in self.runs.iter().zip(summaries) {
            write_faults(&mut document, run, summary);
        }
        let remarks: indexmap::IndexSet<String> = summaries.iter().flat_map(|summary| summary.remarks()).collect();
        document.list(remarks.into_iter().chain(self.warnings.iter().map(|warning| format!("Warning: {warning}"))));
        document.paragraph(&self.conclusion);
        document.finish()
    }

    fn write_places(&self, document: &mut Document, name: &str, places: &[Place]) {
        let app_columns = APP_COLUMNS.iter().filter(|(_, cell)| self.runs.iter().any(|run| cell(run).is_some()));
        let title = match (places[0].of, places[0].direction) {
            (Quantity::Passes, _) => format!("{name} (pass rate)"),
            (Quantity::Values, Direction::Lower) => format!("{name} (lower is better)"),
            (Quantity::Values, Direction::Higher) => name.to_owned(),
        };
        let mut heads = vec![&*title, "Run", "Standing", "Mean", "95% interval", "p", "Rows"];
        heads.extend(app_columns.clone().map(|(head, _)| *head));
        let line = |place: &Place| {
            let run = &self.runs[place.run];
            let mut cells = vec![
                run.label.clone(),
                run.run_id.clone(),
                place.standing.words().to_owned(),
                number(place.mean),
                range(place.ci95, number),
                place.p_value.map_or(NOTHING.to_owned(), number),
                grouped(place.rows),
            ];
            cells.extend(app_columns.clone().map(|(_, cell)| cell(run).unwrap_or(NOTHING.to_owned())));
            cells
        };
        document.table(&heads, 3, places.iter().map(line));
    }

    /// A table for each tag and feedback, with a column for each run.
    fn write_slices(&self, document: &mut Document) {
        for (tag, slices) in &self.slices {
            for (name, places) in &self.feedback {
                let title = format!("{name} by {tag}");
                let heads =
                    Vec::from_iter([&title].into_iter().chain(places.iter().map(|at| &at.run_id)).map(|head| &**head));
                let lines = slices.iter().take(LISTED).filter_map(|(value, means)| {
                    let means = means.get(name)?;
                    let mean = |place: &Place| means.iter().find(|found| found.run_id == place.run_id);
                    let cells = places.iter().map(|place| mean(place).map_or(NOTHING.to_owned(), |at| number(at.mean)));
                    Some([excerpt(value, 60)].into_iter().chain(cells).collect())
                });
                document.table(&heads, 1, lines);
            }
            write_rest(document, slices.len(), "slices");
        }
    }
}

fn write_faults(document: &mut Document, run: &RankedRun, summary: &Summary) {
    let errors = summary.errors.iter().take(3).map(|error| {
        let (code, calls, message) = (&error.failure.code, counted(error.count, "call"), &error.failure.message);
        format!("Error {code} in `{}` on {calls}, first on row {}: {}", error.step, error.row, excerpt(message, 300))
    });
    let gates = summary.gates.iter().filter(|gate| gate.shortfall().is_some()).map(GateResult::sentence);
    let faults: Vec<String> = errors.chain(gates).chain(summary.incomplete.clone()).collect();
    if !faults.is_empty() {
        document.paragraph(&format!("Run {} (`{}`): {}", run.run_id, run.label, summary.outcome()));
        document.list(faults);
    }
}

impl Standing {
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Best => "best",
            Self::Tied => "cannot be told from the best",
            Self::Behind => "behind",
            Self::TooFewRows => "too few rows",
        }
    }
}

fn milliseconds(value: f64) -> String {
    if value < 10.0 { format!("{value:.2} ms") } else { format!("{} ms", grouped(value.round() as u64)) }
}
