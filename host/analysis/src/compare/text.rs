//! A comparison for people.

use scorebox_model::Direction;
use scorebox_model::text::{counted, excerpt, grouped};

use super::{Answer, Change, Comparison, Flip, Quantity, Trend};
use crate::markdown::{
    Document, NOTHING, brief, brief_fields, brief_outputs, brief_value, number, range, row_title, signed,
};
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
                let changes = self.listed(&slice.feedback).into_iter().flat_map(|(name, change)| change.titled(name));
                changes.map(move |(title, change)| change.line([excerpt(label, 60), title, grouped(change.rows)]))
            });
            document.table(&[&[tag, "Feedback", "Rows"][..], &CHANGE_HEADS].concat(), 2, lines);
            write_rest(&mut document, slices.len(), "slices");
        }
        self.write_flips(&mut document);
        if let Some(preference) = &self.preference {
            preference.write(&mut document);
        }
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
        let changes = self.listed(&self.feedback).into_iter().flat_map(|(name, change)| change.titled(name));
        let lines = changes.map(|(title, change)| change.line([title]));
        document.table(&[&["Feedback"][..], &CHANGE_HEADS].concat(), 1, lines);
        if let Some(sentence) = self.rare.sentence() {
            document.paragraph(&sentence);
        }
        document.list(self.warnings.iter().map(|warning| format!("Warning: {warning}")));
    }
}

impl Change {
    /// This change of the feedback `name`, and that of its pass rate, each with its title in a table.
    fn titled(&self, name: &str) -> Vec<(String, &Self)> {
        let title = match (self.of, self.direction) {
            (Quantity::Passes, _) => format!("{name} (pass rate)"),
            (Quantity::Values, Direction::Lower) => format!("{name} (lower is better)"),
            (Quantity::Values, Direction::Higher) => name.to_owned(),
        };
        let mut changes = vec![(title, self)];
        if let Some(passes) = &self.pass_rate {
            changes.extend(passes.titled(name));
        }
        changes
    }

    fn line(&self, labels: impl IntoIterator<Item = String>) -> Vec<String> {
        let verdict = match self.verdict {
            Trend::Better => "better",
            Trend::Worse => "worse",
            Trend::Same => "same",
            Trend::Unclear => "unclear",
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
        let mut lines = vec![title, self.base.text("base:     "), self.candidate.text("candidate:")];
        if self.reference_changed {
            let [before, after] = [&self.base, &self.candidate].map(|side| brief_fields(&side.expectations));
            lines.push(format!("The reference changed from [{before}] to [{after}]"));
        }
        lines.join("\n")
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
