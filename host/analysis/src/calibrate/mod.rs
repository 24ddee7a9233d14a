//! A scorer against people's labels of the same rows.

mod corrected;
mod labels;
mod text;

use indexmap::{IndexMap, IndexSet};
use scorebox_model::text::{counted, did_you_mean};
use scorebox_model::{Fields, Json, spelled};
use scorebox_store::{Column, Run, Scores, Status};
use serde::Serialize;
use serde_json::Value;

pub use corrected::Corrected;
pub use labels::field_labels;

use self::labels::Rating;
use crate::error::require_results;
use crate::markdown::quoted;
use crate::slicing::label_order;
use crate::statistics::agreement::{kappa, pearson, spearman};
use crate::statistics::interval::wilson;
use crate::{Answer, Error, GateResult, Interval, Verdict};

/// More labels than this are free text or measurements.
const MAX_LABELS: usize = 100;
/// With fewer labelled rows, a large-sample interval is too narrow.
const FEW_LABELS: usize = 50;

/// How well a scorer agrees with people. Its JSON form is what `calibrate --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Calibration {
    /// The run's id.
    pub run_id: String,
    /// The feedback's name.
    pub feedback: String,
    /// The rows that have both a label and one value.
    pub rows: u64,
    /// The rows without a label.
    pub unlabelled: u64,
    /// The labelled rows that were skipped, had an error, or have several values.
    pub unscored: u64,
    /// The share of `rows` on which both agree.
    pub agreement: Option<f64>,
    /// Its 95% interval.
    pub agreement_ci95: Option<Interval>,
    /// Cohen's kappa.
    pub kappa: Option<f64>,
    /// Its 95% interval.
    pub kappa_ci95: Option<Interval>,
    /// Pearson's correlation, of numbers.
    pub pearson: Option<f64>,
    /// Spearman's.
    pub spearman: Option<f64>,
    /// What people would say of all rows, where they labelled only some.
    pub corrected: Option<Corrected>,
    /// The number of rows by people's label, and then by the scorer's.
    pub confusion: IndexMap<String, IndexMap<String, u64>>,
    /// The first rows on which they disagree.
    pub disagreements: Vec<Disagreement>,
    /// The gate on kappa, if one was asked for.
    pub gates: Vec<GateResult>,
    /// Why there is no kappa, and what else a reader should know.
    pub notes: Vec<String>,
    /// Whether the two sides have labels that cannot be compared.
    pub label_sets_differ: bool,
}

/// A row on which a scorer and a person disagree.
#[derive(Clone, Debug, Serialize)]
pub struct Disagreement {
    /// The row's id.
    pub id: Option<Json<'static>>,
    /// The row's inputs.
    pub inputs: Fields<'static>,
    /// What the person said.
    pub human: String,
    /// What the scorer saw and said.
    #[serde(flatten)]
    pub answer: Answer,
}

/// A scorer's value, and whether it passed.
type Scored = (Rating, Option<bool>);

/// A row that both rated.
struct Rated {
    row: u32,
    human: Rating,
    scorer: Rating,
    passed: Option<bool>,
}

/// Measures the feedback `name` against `labels`, one for each row, and quotes up to `examples` disagreements.
pub fn calibrate(
    run: &Run,
    name: &str,
    labels: &[Option<Value>],
    min_kappa: Option<f64>,
    examples: usize,
) -> Result<Calibration, Error> {
    require_results(run)?;
    let scores = run.scores()?;
    let column = find_column(run, &scores, name)?;
    let mut calibration =
        Calibration { run_id: run.manifest().id.clone(), feedback: column.name.clone(), ..Calibration::default() };
    let (mut rated, unlabelled) = calibration.pair(column, scores.repeat, labels)?;
    calibration.correlate(&rated);
    let uses_verdicts = use_verdicts(&mut rated);
    calibration.tabulate(&rated);
    calibration.correct(&rated, &unlabelled, uses_verdicts);

    if calibration.agreement.is_some() {
        let index = run.index()?;
        let mut reader = index.reader()?;
        for Rated { row, human, .. } in rated.iter().filter(|rated| rated.human != rated.scorer).take(examples) {
            let answer = Answer::read(run, &mut reader, (column, *row))?;
            let row = reader.row(*row as usize)?.into_owned();
            calibration.disagreements.push(Disagreement {
                id: row.id,
                inputs: row.inputs,
                human: human.text(),
                answer,
            });
        }
    }
    calibration.gates.extend(min_kappa.map(|least| {
        let by_row = scores.scorers[column.scorer].statuses.chunks(scores.repeat as usize);
        let errors = by_row.filter(|calls| calls.iter().any(|status| status.has_error())).count() as u64;
        let shortfall = if run.manifest().status != Status::Finished {
            Err("the run has not finished".to_owned())
        } else if !run.manifest().max_errors.allows(errors, scores.rows as u64) {
            Err(format!(
                "`{name}` has errors on {}, beyond the run's `{option}`",
                counted(errors, "row"),
                option = spelled!("--max-errors", "max_errors=")
            ))
        } else {
            Ok(())
        };
        GateResult::at_least("kappa", shortfall.and(calibration.kappa.ok_or("there is no kappa".to_owned())), least)
    }));
    Ok(calibration)
}

/// The feedback `name`, or the only feedback of the scorer `name`.
fn find_column<'a>(run: &Run, scores: &'a Scores, name: &str) -> Result<&'a Column, Error> {
    let of_scorer = scores.columns.iter().filter(|column| run.manifest().scorers[column.scorer].name == name);
    match (scores.column(name), &Vec::from_iter(of_scorer)[..]) {
        (Some(column), _) | (None, &[column]) => Ok(column),
        _ => {
            let known = scores.columns.iter().map(|column| column.name.as_str());
            let (list, hint) = (quoted(known.clone()), did_you_mean(name, known));
            Err(Error::Calibration(format!("the run has no feedback `{name}` (known: {list}){hint}")))
        }
    }
}

/// Where people said yes or no, a scorer's 1 or 0 means the same, and so does meeting its `pass_if`. Returns
/// whether both sides are now such verdicts.
fn use_verdicts(rated: &mut [Rated]) -> bool {
    let is_verdict = |rated: &Rated| matches!(rated.human, Rating::Verdict(_)) || rated.passed.is_some();
    let both = |rated: &Rated| rated.human.verdict().zip(scorer_verdict(&rated.scorer, rated.passed));
    let verdicts: Option<Vec<_>> = rated.iter().map(both).collect();
    let Some(verdicts) = verdicts.filter(|_| rated.iter().any(is_verdict)) else { return false };
    for (rated, (human, scorer)) in rated.iter_mut().zip(verdicts) {
        rated.human = Rating::Verdict(human);
        rated.scorer = Rating::Verdict(scorer);
    }
    true
}

fn scorer_verdict(value: &Rating, passed: Option<bool>) -> Option<bool> {
    match value {
        // A scorer's yes is people's yes, also where a yes is what fails.
        Rating::Verdict(verdict) => Some(*verdict),
        _ => passed.or(value.verdict()),
    }
}

impl Calibration {
    /// What decides the exit code.
    pub fn verdict(&self) -> Verdict {
        let unscorable = self.label_sets_differ.then_some(Verdict::Incomplete);
        self.gates.iter().map(|gate| gate.verdict).chain(unscorable).max().unwrap_or(Verdict::Passed)
    }

    /// Why the verdict is not a pass.
    pub fn shortfalls(&self) -> Vec<String> {
        let unscorable = self.label_sets_differ.then(|| "the label sets differ".to_owned());
        self.gates.iter().filter_map(GateResult::shortfall).chain(unscorable).collect()
    }

    /// The rows that both rated, and the scorer's values on those without a label.
    fn pair(
        &mut self,
        column: &Column,
        repeat: u32,
        labels: &[Option<Value>],
    ) -> Result<(Vec<Rated>, Vec<Scored>), Error> {
        let calls = column.entries.chunk_by(|left, right| left.slot == right.slot);
        let mut first_calls = calls.filter(|entries| entries[0].slot.is_multiple_of(repeat)).peekable();
        let mut rated = Vec::new();
        let mut unlabelled = Vec::new();
        for (row, label) in (0..).zip(labels) {
            let value = match first_calls.next_if(|entries| entries[0].slot / repeat == row) {
                Some([entry]) => Rating::of_scorer(column, entry).map(|rating| (rating, entry.passed)),
                _ => None,
            };
            match (label.as_ref().and_then(Rating::of_person), value) {
                (Some(human), Some((scorer, passed))) => rated.push(Rated { row, human, scorer, passed }),
                (Some(_), None) => self.unscored += 1,
                (None, value) => {
                    self.unlabelled += 1;
                    unlabelled.extend(value);
                }
            }
        }
        self.rows = rated.len() as u64;
        self.notes.extend((repeat > 1).then(|| "Only the first repeat of each row is compared.".to_owned()));
        if rated.is_empty() {
            let (name, labelled) = (&column.name, counted(self.unscored, "row"));
            return Err(Error::Calibration(format!(
                "there are labels on {labelled}, and none with one value of `{name}`"
            )));
        }
        Ok((rated, unlabelled))
    }

    fn correct(&mut self, rated: &[Rated], unlabelled: &[Scored], uses_verdicts: bool) {
        let number = |(value, passed): &Scored| match uses_verdicts {
            true => scorer_verdict(value, *passed).map(f64::from),
            false => value.number(),
        };
        let pairs: Option<Vec<_>> = rated.iter().map(|rated| rated.human.number().zip(rated.scorer.number())).collect();
        let values: Option<Vec<f64>> = unlabelled.iter().map(number).collect();
        let Some((pairs, values)) = pairs.zip(values) else { return };
        let is_yes_or_no = rated.iter().all(|rated| rated.human.verdict().is_some());
        self.corrected = Corrected::new(&pairs, &values, is_yes_or_no);
        if self.corrected.is_some() {
            let rough = if rated.len() < FEW_LABELS { " With so few, its interval is rough." } else { "" };
            self.note(format!("The corrected rate holds if the labelled rows were picked at random.{rough}"));
        }
    }

    fn correlate(&mut self, rated: &[Rated]) {
        let is_number =
            |rated: &Rated| [&rated.human, &rated.scorer].iter().any(|side| matches!(side, Rating::Number(_)));
        let numbers = rated.iter().map(|rated| rated.human.number().zip(rated.scorer.number()));
        if let Some((human, scorer)) =
            numbers.collect::<Option<(Vec<_>, Vec<_>)>>().filter(|_| rated.iter().any(is_number))
        {
            (self.pearson, self.spearman) = (pearson(&human, &scorer), spearman(&human, &scorer));
        }
    }

    /// Fills in the confusion matrix, and agreement and kappa if the two sides have one set of labels.
    fn tabulate(&mut self, rated: &[Rated]) {
        let sorted = |labels: IndexSet<String>| labels.sorted_by(|left, right| label_order(left, right)).collect();
        let humans: IndexSet<String> = sorted(rated.iter().map(|rated| rated.human.text()).collect());
        let scorers: IndexSet<String> = sorted(rated.iter().map(|rated| rated.scorer.text()).collect());
        let labels: IndexSet<String> = sorted(&humans | &scorers);
        let all = |test: fn(&Rating) -> bool| rated.iter().all(|rated| test(&rated.human) && test(&rated.scorer));
        // A scorer may shun a label, and people a point on a scale. Anything else is a different set.
        let is_one_set = scorers.is_subset(&humans)
            || all(|rating| matches!(rating, Rating::Verdict(_)))
            || (humans.is_subset(&scorers) && all(|rating| matches!(rating, Rating::Number(_)) && rating.is_whole()));
        let are_too_many = labels.len() > MAX_LABELS;
        if self.pearson.is_some() && (are_too_many || !(is_one_set || all(Rating::is_whole))) {
            return self.note("Measurements have no kappa. For one, give the scorer a `pass_if` and label yes or no.");
        }

        self.label_sets_differ = !is_one_set || are_too_many;
        if humans != scorers {
            let lead =
                if is_one_set { "Some labels are unused" } else { "The label sets differ, so there is no kappa" };
            self.note(format!("{lead}. People gave {}; the scorer gave {}.", quoted(&humans), quoted(&scorers)));
        }
        if are_too_many {
            return self.note(format!("Kappa takes at most {MAX_LABELS} labels, and these are {}.", labels.len()));
        }
        let mut counts = vec![vec![0; labels.len()]; labels.len()];
        let place = |rating: &Rating| labels.get_index_of(&rating.text()).expect("every label was collected");
        rated.iter().for_each(|rated| counts[place(&rated.human)][place(&rated.scorer)] += 1);
        let line = |counts: &Vec<u64>| labels.iter().cloned().zip(counts.iter().copied()).collect();
        self.confusion = labels.iter().cloned().zip(counts.iter().map(line)).collect();
        if is_one_set {
            self.measure_agreement(&counts);
        }
    }

    fn measure_agreement(&mut self, counts: &[Vec<u64>]) {
        let agreement = (0..counts.len()).map(|label| counts[label][label]).sum::<u64>() as f64 / self.rows as f64;
        (self.agreement, self.agreement_ci95) = (Some(agreement), Some(wilson(agreement, self.rows as f64)));
        (self.kappa, self.kappa_ci95) = kappa(counts).unzip();
        if self.kappa.is_none() {
            self.note("There is no kappa when every row has the same label.");
        }
    }

    fn note(&mut self, sentence: impl Into<String>) {
        self.notes.push(sentence.into());
    }
}
