//! Which of two runs a judge prefers. Judges lean towards a position, so each pair is asked in both orders, and a run
//! wins a pair only by winning both.

mod questions;
mod text;

use std::path::PathBuf;

pub use questions::{Questions, write_questions};
use scorebox_model::text::excerpt;
use scorebox_model::{Fields, Json, Outcome, Usage, mean};
use scorebox_store::{Call, Reader, Run, Slot};
use serde::Serialize;

use crate::compare::MIN_PAIRED;
use crate::statistics::ALPHA;
use crate::statistics::interval::{Cluster, of_mean};
use crate::statistics::paired::mcnemar;
use crate::{Error, Interval, Trend};

/// What a judge made of the candidate beside the base.
#[derive(Clone, Debug, Serialize)]
pub struct Preference {
    /// The pairs that the candidate won in both orders.
    pub wins: u64,
    /// Those that the base did.
    pub losses: u64,
    /// All others that were judged.
    pub ties: u64,
    /// The ties on which the two orders disagreed.
    pub splits: u64,
    /// The ties whose answers were the same, so that no judge was asked.
    pub identical: u64,
    /// The pairs in which a run has no answer.
    pub unanswered: u64,
    /// The pairs that lack a verdict.
    pub errors: u64,
    /// Why the first of those does.
    pub first_error: Option<String>,
    /// The candidate's share of the judged pairs, with a tie as a half.
    pub win_rate: Option<f64>,
    /// Its 95% interval.
    pub ci95: Option<Interval>,
    /// Of the sign test on wins and losses.
    pub p_value: f64,
    /// What that comes to.
    pub verdict: Trend,
    /// The share of verdicts for the first answer less that for the second: 0 is fair, and 1 always the first.
    pub position_bias: Option<f64>,
    /// The judge's model calls.
    pub usage: Usage,
    /// The run that holds each verdict.
    pub folder: Option<PathBuf>,
    /// The first pairs that were won and lost.
    pub examples: Vec<JudgedPair>,
}

/// A pair that one side won.
#[derive(Clone, Debug, Serialize)]
pub struct JudgedPair {
    row: u32,
    /// Whether that was the candidate.
    won: bool,
    inputs: Fields<'static>,
    base: Option<Json<'static>>,
    candidate: Option<Json<'static>>,
    /// Of the order in which the base came first.
    rationale: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    First,
    Second,
    Tie,
}

impl Questions {
    /// Counts the `verdicts` on these questions, and quotes up to `examples` pairs that went each way.
    pub fn preference(&self, verdicts: Option<&Run>, examples: usize) -> Result<Preference, Error> {
        let mut found = Preference {
            wins: 0,
            losses: 0,
            ties: self.identical,
            splits: 0,
            identical: self.identical,
            unanswered: self.unanswered,
            errors: 0,
            first_error: None,
            win_rate: None,
            ci95: None,
            p_value: 1.0,
            verdict: Trend::Unclear,
            position_bias: None,
            usage: Usage::default(),
            folder: verdicts.map(|run| run.folder().to_owned()),
            examples: Vec::new(),
        };
        if let Some(run) = verdicts {
            if run.manifest().scorers.len() != 1 {
                return Err(Error::Mismatch("the judge has several scorers; name one, as in FILE#NAME".to_owned()));
            }
            found.count(&self.asked, &mut run.index()?.reader()?, examples as u64)?;
        }
        found.conclude();
        Ok(found)
    }
}

impl Preference {
    fn count(&mut self, rows: &[u32], reader: &mut Reader<'_>, examples: u64) -> Result<(), Error> {
        let mut leanings = Vec::new();
        for (question, &row) in (0..).step_by(2).zip(rows) {
            let base_first = reader.call(Slot { row: question, repeat: 0 }, 0)?;
            let candidate_first = reader.call(Slot { row: question + 1, repeat: 0 }, 0)?;
            for usage in base_first.iter().chain(&candidate_first).filter_map(|call| call.usage.as_deref()) {
                self.usage += *usage;
            }
            let choices = match (choice(base_first.as_ref()), choice(candidate_first.as_ref())) {
                (Ok(one), Ok(other)) => [one, other],
                (Err(cause), _) | (_, Err(cause)) => {
                    self.errors += 1;
                    self.first_error.get_or_insert(format!("row {row}: {cause}"));
                    continue;
                }
            };
            leanings
                .extend(choices.map(|choice| f64::from(choice == Choice::First) - f64::from(choice == Choice::Second)));
            let (won, count) = match choices {
                [Choice::Second, Choice::First] => (true, &mut self.wins),
                [Choice::First, Choice::Second] => (false, &mut self.losses),
                _ => {
                    self.ties += 1;
                    self.splits += u64::from(choices != [Choice::Tie; 2]);
                    continue;
                }
            };
            *count += 1;
            if *count <= examples {
                let asked = reader.row(question as usize)?.into_owned();
                let answers =
                    asked.outputs.as_ref().and_then(|outputs| outputs.to::<Fields<'_>>().ok()).unwrap_or_default();
                let [base, candidate] = ["first", "second"].map(|key| answers.get(key).cloned().map(Json::into_owned));
                let rationale = base_first.and_then(|call| call.feedback().first()?.rationale.clone());
                self.examples.push(JudgedPair { row, won, inputs: asked.inputs, base, candidate, rationale });
            }
        }
        self.position_bias = mean(leanings.into_iter());
        Ok(())
    }

    fn conclude(&mut self) {
        // A pair is two questions, of which a tie wins one.
        let pairs = |won: f64, count: u64| std::iter::repeat_n(Cluster { sum: won, count: 2 }, count as usize);
        let clusters = pairs(2.0, self.wins).chain(pairs(1.0, self.ties)).chain(pairs(0.0, self.losses));
        self.win_rate = mean(clusters.clone().map(Cluster::mean));
        self.ci95 = self.win_rate.and_then(|rate| of_mean(rate, clusters, true));
        self.p_value = mcnemar(self.wins, self.losses);
        let judged = self.wins + self.losses + self.ties;
        let is_judged_enough = judged as f64 >= MIN_PAIRED * (judged + self.errors + self.unanswered) as f64;
        self.verdict = match self.p_value {
            _ if !is_judged_enough => Trend::Unclear,
            _ if judged == self.identical => Trend::Same,
            ..ALPHA if self.wins > self.losses => Trend::Better,
            ..ALPHA => Trend::Worse,
            _ => Trend::Unclear,
        };
    }
}

fn choice(call: Option<&Call>) -> Result<Choice, String> {
    let call = call.ok_or("the judge was not asked")?;
    if let Some(failure) = call.failure() {
        return Err(failure.to_string());
    }
    let [feedback] = call.feedback() else { return Err("the judge must give one value for a pair".to_owned()) };
    let label = if let Outcome::Label(label) = &feedback.outcome { label.trim().to_lowercase() } else { String::new() };
    match label.as_str() {
        "first" => Ok(Choice::First),
        "second" => Ok(Choice::Second),
        "tie" => Ok(Choice::Tie),
        _ => {
            let given = feedback.outcome.to_json().map(|value| excerpt(value.get(), 60)).unwrap_or_default();
            Err(format!("the judge gave {given}, and must give `first`, `second` or `tie`"))
        }
    }
}
