//! A judge's preference for people.

use scorebox_model::spelled;
use scorebox_model::text::{counted, grouped};

use super::{JudgedPair, Preference};
use crate::Trend;
use crate::markdown::{Document, NOTHING, brief, number, range, row_title, signed};

/// A judge that leans further than this decides a fifth of the pairs by position alone.
const STRONG_BIAS: f64 = 0.2;

impl Preference {
    pub(crate) fn write(&self, document: &mut Document) {
        document.heading(match self.verdict {
            Trend::Better => "The judge prefers the candidate",
            Trend::Worse => "The judge prefers the base",
            Trend::Same => "The answers are the same",
            Trend::Unclear => "The judge shows no clear preference",
        });
        let heads = ["Wins", "Losses", "Ties", "Win rate", "95% interval", "p", "Position bias"];
        let line = vec![
            grouped(self.wins),
            grouped(self.losses),
            grouped(self.ties),
            self.win_rate.map_or(NOTHING.to_owned(), number),
            range(self.ci95, number),
            number(self.p_value),
            self.position_bias.map_or(NOTHING.to_owned(), signed),
        ];
        document.table(&heads, 0, [line]);
        document.list(self.remarks());
        for (won, title) in [(false, "The base won"), (true, "The candidate won")] {
            let pairs: Vec<&JudgedPair> = self.examples.iter().filter(|pair| pair.won == won).collect();
            if !pairs.is_empty() {
                let all = counted(if won { self.wins } else { self.losses }, "pair");
                document.heading(&format!("{title}: {} of {all}", pairs.len()));
            }
            for pair in pairs {
                document.verbatim(&pair.text());
            }
        }
    }

    fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if self.ties > 0 {
            let (splits, identical) = (grouped(self.splits), grouped(self.identical));
            remarks
                .push(format!("Of the ties, {splits} changed with the order, and {identical} have the same answer."));
        }
        if let Some(bias) = self.position_bias.filter(|bias| bias.abs() > STRONG_BIAS) {
            let position = if bias > 0.0 { "first" } else { "second" };
            remarks.push(format!("Warning: the judge leans to the {position} answer, whichever that is."));
        }
        if self.unanswered > 0 {
            remarks.push(format!("Left out: {} in which a run has no answer.", counted(self.unanswered, "pair")));
        }
        if let Some(cause) = &self.first_error {
            remarks.push(format!("Left out: {} without a verdict, first {cause}", counted(self.errors, "pair")));
        }
        if self.usage.calls > 0 {
            let cost = self.usage.cost.map(|cost| format!(", for {}", number(cost))).unwrap_or_default();
            let (calls, cached) = (counted(self.usage.calls, "call"), grouped(self.usage.cached_calls));
            remarks.push(format!("The judge made {calls}, {cached} from the cache{cost}."));
        }
        if let Some(folder) = self.folder.as_ref().map(|folder| folder.display()) {
            let command = spelled!("scorebox show {folder} --format jsonl", "scorebox.load_run(\"{folder}\").rows()");
            remarks.push(format!("Each verdict is in `{command}`."));
        }
        remarks
    }
}

impl JudgedPair {
    fn text(&self) -> String {
        let [base, candidate] = [&self.base, &self.candidate]
            .map(|answer| answer.as_ref().map(|answer| brief(&answer.to_text())).unwrap_or_default());
        let why = self.rationale.as_ref().map(|why| format!("\nwhy:       {}", brief(why))).unwrap_or_default();
        format!(
            "{}\nfirst:     {base} (base)\nsecond:    {candidate} (candidate){why}",
            row_title(self.row, None, &self.inputs)
        )
    }
}
