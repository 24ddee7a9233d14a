//! A calibration for people.

use scorebox_model::text::{counted, excerpt, grouped};

use super::{Calibration, Disagreement};
use crate::GateResult;
use crate::markdown::{Document, number, range, row_title};

impl Calibration {
    /// The calibration as Markdown, aligned to read well in a terminal too.
    pub fn to_markdown(&self) -> String {
        let mut document = Document::default();
        document.heading(&format!("Run {}: `{}` against human labels", self.run_id, self.feedback));
        let (unlabelled, unscored) = (grouped(self.unlabelled), grouped(self.unscored));
        document.paragraph(&format!(
            "{} compared, {unlabelled} without a label, {unscored} without a score",
            counted(self.rows, "row")
        ));
        let measures = [
            ("Agreement", self.agreement, self.agreement_ci95),
            ("Cohen's kappa", self.kappa, self.kappa_ci95),
            ("Pearson's r", self.pearson, None),
            ("Spearman's rho", self.spearman, None),
        ];
        let lines = measures
            .into_iter()
            .filter_map(|(name, value, ends)| Some(vec![name.to_owned(), number(value?), range(ends, number)]));
        document.table(&["Measure", "Value", "95% interval"], 1, lines);

        if let Some(found) = &self.corrected {
            let rates = [
                ("Corrected by the labels", found.rows, found.rate, found.ci95),
                ("By the scorer alone", found.rows, found.scorer_rate, None),
                ("By the labels alone", self.rows, found.labels_rate, found.labels_ci95),
            ];
            let lines = rates.map(|(name, rows, rate, ends)| {
                vec![name.to_owned(), grouped(rows), number(rate), range(ends, number)]
            });
            document.table(&["The run's rate", "Rows", "Value", "95% interval"], 1, lines);
        }

        let heads: Vec<String> = self.confusion.keys().map(|label| format!("Scorer: {}", excerpt(label, 30))).collect();
        let lines = self.confusion.iter().map(|(label, counts)| {
            [excerpt(label, 30)].into_iter().chain(counts.values().copied().map(grouped)).collect()
        });
        document.table(&Vec::from_iter(["Human"].into_iter().chain(heads.iter().map(String::as_str))), 1, lines);

        if !self.disagreements.is_empty() {
            let agreeing: u64 = self.confusion.iter().map(|(label, counts)| counts[label]).sum();
            document.heading(&format!(
                "Disagreements: {} of {}",
                self.disagreements.len(),
                counted(self.rows - agreeing, "row")
            ));
        }
        for Disagreement { id, inputs, human, answer } in &self.disagreements {
            let title = row_title(answer.row, id.as_ref(), inputs);
            document.verbatim(&format!("{title}\nhuman:  [{}]\n{}", excerpt(human, 60), answer.text("scorer:")));
        }
        document.list(self.notes.iter().cloned().chain(self.gates.iter().map(GateResult::sentence)));
        document.finish()
    }
}
