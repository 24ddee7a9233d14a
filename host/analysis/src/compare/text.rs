//! A comparison for people.

use scorebox_model::Direction;
use scorebox_model::text::{counted, excerpt, grouped};

use super::{Answer, Change, Comparison, Flip};
use crate::markdown::{Document, NOTHING, brief, brief_outputs, brief_value, number, range, row_title, signed};
use crate::statistics::ALPHA;
use crate::summary::{LISTED, write_rest};

const CHANGE_HEADS: [&str; 8] =
    ["Base", "Candidate", "Change", "95% interval", "p", "Improved", "Regressed", "Verdict"];

impl Comparison {
    /// The comparison as Markdown, aligned to read well in a terminal too.
    pub fn to_markdown(&self) -> String {
        let mut document = Document::default();
        document.heading(&format!("From run {} to run {}", self.base_run_id, self.candidate_run_id));
        document.paragraph(&self.pairing());
        self.write_changes(&mut document);
        for (tag, slices) in &self.slices {
            let lines = slices.iter().take(LISTED).flat_map(|(label, slice)| {
                slice
                    .feedback
                    .iter()
                    .map(move |(name, change)| change.line([excerpt(label, 60), name.clone(), grouped(change.rows)]))
            });
            document.table(&[&[tag, "Feedback", "Rows"][..], &CHANGE_HEADS].concat(), 2, lines);
            write_rest(&mut document, slices.len(), "slices");
        }
        self.write_flips(&mut document);
        document.finish()
    }

    pub(crate) fn write_flips(&self, document: &mut Document) {
        for flips in
            self.flipped.chunk_by(|left, right| (&left.feedback, left.improved) == (&right.feedback, right.improved))
        {
            let Flip { feedback, improved, .. } = &flips[0];
            let change = &self.feedback[feedback];
            let (way, all) = if *improved { ("Improved", change.improved) } else { ("Regressed", change.regressed) };
            document.heading(&format!("{way} on `{feedback}`: {} of {}", flips.len(), counted(all, "row")));
            flips.iter().for_each(|flip| document.verbatim(&flip.text()));
        }
    }

    pub(crate) fn pairing(&self) -> String {
        let unpaired = [("base", self.only_base), ("candidate", self.only_candidate)].map(|(side, count)| {
            let mut rows: Vec<String> = self.unpaired[side].iter().take(LISTED).map(u32::to_string).collect();
            rows.extend((count > rows.len() as u64 && !rows.is_empty()).then(|| "…".to_owned()));
            let places = if rows.is_empty() { String::new() } else { format!(" (at {})", rows.join(", ")) };
            if count == 0 { String::new() } else { format!(", {} only in the {side}{places}", grouped(count)) }
        });
        format!("{} paired{}", counted(self.paired, "row"), unpaired.concat())
    }

    pub(crate) fn write_changes(&self, document: &mut Document) {
        let lines = self.feedback.iter().map(|(name, change)| match change.direction {
            Direction::Higher => change.line([name.clone()]),
            Direction::Lower => change.line([format!("{name} (lower is better)")]),
        });
        document.table(&[&["Feedback"][..], &CHANGE_HEADS].concat(), 1, lines);
        document.list(self.warnings.iter().map(|warning| format!("Warning: {warning}")));
    }
}

impl Change {
    fn line(&self, labels: impl IntoIterator<Item = String>) -> Vec<String> {
        let verdict = match self.p_value {
            _ if self.improved + self.regressed == 0 && self.delta == 0.0 => "same",
            Some(..ALPHA) if self.loss() > 0.0 => "worse",
            Some(..ALPHA) => "better",
            _ => "unclear",
        };
        let cells = [
            number(self.base),
            number(self.candidate),
            signed(self.delta),
            range(self.ci95, signed),
            self.p_value.map_or(NOTHING.to_owned(), number),
            grouped(self.improved),
            grouped(self.regressed),
            verdict.to_owned(),
        ];
        labels.into_iter().chain(cells).collect()
    }
}

impl Flip {
    fn text(&self) -> String {
        let title = row_title(self.candidate.row, self.id.as_ref(), &self.inputs);
        [title, self.base.text("base:     "), self.candidate.text("candidate:")].join("\n")
    }
}

impl Answer {
    /// The value, the outputs and the rationale, after `label`.
    pub(crate) fn text(&self, label: &str) -> String {
        let outputs = self.outputs.as_ref().map_or("(no output)".to_owned(), brief_outputs);
        let why = self.rationale.as_ref().map(|why| format!("\n{:1$} why: {2}", "", label.len(), brief(why)));
        format!("{label} [{}] {outputs}{}", brief_value(&self.value), why.unwrap_or_default())
    }
}
