//! From scores to metrics, by the same rules for a whole run and for a slice.

use indexmap::IndexMap;
use scorebox_model::{Aggregation, Direction, mean};
use scorebox_store::{CallStatus, Column, EntryValue, Manifest, ScoreEntry, Scores, StepResults, TagColumn};
use serde::Serialize;

use crate::attempts::{Passing, Tasks};
use crate::gate::{self, Measure};
use crate::statistics::interval::{self, Cluster};
use crate::{Gate, Interval, slicing};

/// Labels may be free text, so only the commonest become metrics.
const MAX_SHARES: usize = 50;

/// The results of some of a run's rows.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Slice {
    /// How many rows they are.
    pub rows: u64,
    /// Their metrics.
    pub metrics: IndexMap<String, f64>,
    /// What stands behind those.
    pub feedback: IndexMap<String, FeedbackSummary>,
}

/// What came of the calls behind one feedback.
#[derive(Clone, Debug, Default, Serialize)]
pub struct FeedbackSummary {
    /// The calls that gave it, less the `unaveraged`.
    pub scored: u64,
    /// The calls that gave only labels, lists or objects, where others gave what a mean is made of.
    #[serde(skip_serializing_if = "is_zero")]
    pub unaveraged: u64,
    /// The calls to which it did not apply.
    pub skipped: u64,
    /// The calls that had an error, or no prediction to score.
    pub errors: u64,
    /// The 95% interval of its mean.
    pub ci95: Option<Interval>,
    /// Those of its `pass_at_K` and `pass_all_K`, by that part of their keys.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub attempts_ci95: IndexMap<String, Interval>,
    /// The tasks that the largest k leaves out, as errors or skips left them too few attempts.
    #[serde(skip)]
    pub(crate) short_tasks: u64,
    /// Whether it is one of many names that few rows have. Tables leave it out, and so does a slice without it.
    #[serde(rename = "rare", skip_serializing_if = "std::ops::Not::not")]
    pub is_rare: bool,
    /// Its mean, whether or not that is among its metrics.
    #[serde(skip)]
    pub(crate) mean: Option<f64>,
    /// Its labels and structured values.
    #[serde(skip)]
    pub(crate) unaveraged_values: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

/// A scorer's calls in one slice, as they count for a feedback that none of them gave.
#[derive(Clone, Copy, Default)]
struct Calls {
    failed: u64,
    answered: u64,
}

impl Calls {
    fn of(results: &StepResults, slices: usize, slice_of: impl Fn(usize) -> usize) -> Vec<Self> {
        let mut calls = vec![Self::default(); slices];
        for (slot, status) in results.statuses.iter().enumerate() {
            if let Some(count) = calls[slice_of(slot)].count_of(*status) {
                *count += 1;
            }
        }
        calls
    }

    fn count_of(&mut self, status: CallStatus) -> Option<&mut u64> {
        match status {
            CallStatus::Missing | CallStatus::LaterTurn => None,
            _ if status.is_failure() => Some(&mut self.failed),
            _ => Some(&mut self.answered),
        }
    }
}

/// Computes the [`Slice`]s of one run.
pub(crate) struct Metrics<'a> {
    manifest: &'a Manifest,
    scores: &'a Scores,
    tasks: &'a Tasks,
    /// For each column: its scorer's aggregations, and what gates ask for.
    measures: Vec<Vec<Measure<'a>>>,
    /// For each column, whether it is pass or fail. A slice alone could look so by chance.
    binary: Vec<bool>,
    /// For each column, whether any of its values can be averaged.
    has_mean: Vec<bool>,
}

impl<'a> Metrics<'a> {
    pub fn new(manifest: &'a Manifest, scores: &'a Scores, tasks: &'a Tasks, gates: &'a [Gate]) -> Self {
        let measures = scores.columns.iter().map(|column| {
            let step = &manifest.scorers[column.scorer];
            let own = step.aggregations.iter().copied().map(Measure::Aggregation);
            own.chain(gate::measures(gates, step, &column.name)).collect()
        });
        let binary = scores.columns.iter().map(|column| is_binary(&column.entries)).collect();
        let has_mean = scores.columns.iter().map(|column| column.entries.iter().any(|entry| entry.number().is_some()));
        Self { manifest, scores, tasks, measures: measures.collect(), binary, has_mean: has_mean.collect() }
    }

    pub fn whole(&self) -> Slice {
        let mut whole = [Slice { rows: self.scores.rows as u64, ..Slice::default() }];
        let calls: Vec<Calls> = self.scores.scorers.iter().map(|results| Calls::of(results, 1, |_| 0)[0]).collect();
        for (position, column) in self.scores.columns.iter().enumerate() {
            self.add_feedback(&mut whole[0], position, &column.entries, calls[column.scorer]);
        }
        self.add_error_counts(&mut whole, |_| 0);
        self.add_totals(&mut whole, |slice| slice.is_none().then_some(0));
        let [whole] = whole;
        whole
    }

    /// The mean of one of the run's columns, and its interval.
    pub fn mean_of(&self, column: &Column) -> (Option<f64>, Option<Interval>) {
        let position = self.scores.columns.iter().position(|own| own.name == column.name);
        let centre = mean(column.entries.iter().filter_map(ScoreEntry::number));
        (centre, position.zip(centre).and_then(|(position, centre)| self.interval(position, &column.entries, centre)))
    }

    pub fn by(&self, tag: &TagColumn) -> IndexMap<String, Slice> {
        let row_of = |slot: usize| slot / self.scores.repeat as usize;
        let slice_of = |slot: usize| tag.rows[row_of(slot)] as usize;
        let sizes = slicing::sizes(tag, 0..self.scores.rows).into_iter();
        let mut slices: Vec<Slice> = sizes.map(|rows| Slice { rows: rows as u64, ..Slice::default() }).collect();
        let mut columns = self.scores.columns.iter().enumerate().peekable();
        for (scorer, results) in self.scores.scorers.iter().enumerate() {
            let calls = Calls::of(results, slices.len(), slice_of);
            while let Some((position, column)) = columns.next_if(|(_, column)| column.scorer == scorer) {
                let mut parts = slicing::partition(tag, &column.entries, |entry| row_of(entry.slot as usize));
                if !column.is_rare {
                    for slice in 0..slices.len() {
                        parts.entry(slice).or_default();
                    }
                }
                for (slice, entries) in parts {
                    self.add_feedback(&mut slices[slice], position, &entries, calls[slice]);
                }
            }
        }
        self.add_error_counts(&mut slices, slice_of);
        self.add_totals(&mut slices, |slice| {
            slice.filter(|(name, _)| *name == tag.tag).and_then(|(_, label)| tag.labels.get_index_of(label))
        });
        slicing::labelled(tag, slices)
    }

    /// Counts each call as scored, unaveraged, skipped or an error, by a look at only those behind `entries`.
    fn coverage(&self, position: usize, entries: &[ScoreEntry], mut other_calls: Calls) -> FeedbackSummary {
        let column = &self.scores.columns[position];
        let statuses = &self.scores.scorers[column.scorer].statuses;
        let mut coverage = FeedbackSummary { is_rare: column.is_rare, ..FeedbackSummary::default() };
        for call in entries.chunk_by(|left, right| left.slot == right.slot) {
            if let Some(count) = other_calls.count_of(statuses[call[0].slot as usize]) {
                *count -= 1;
            }
            if call.iter().any(|entry| entry.value() == EntryValue::Error) {
                coverage.errors += 1;
            } else if self.has_mean[position] && call.iter().all(|entry| entry.number().is_none()) {
                coverage.unaveraged += 1;
            } else {
                coverage.scored += 1;
            }
        }
        coverage.errors += other_calls.failed;
        coverage.skipped = other_calls.answered;
        coverage
    }

    fn add_feedback(&self, slice: &mut Slice, position: usize, entries: &[ScoreEntry], calls: Calls) {
        let mut summary = self.coverage(position, entries, calls);
        let (column, measures) = (&self.scores.columns[position], &self.measures[position]);
        let numbers = entries.iter().filter_map(ScoreEntry::number);
        summary.mean = mean(numbers.clone());
        summary.ci95 = summary.mean.and_then(|mean| self.interval(position, entries, mean));

        let mut add = |suffix: &str, value: Option<f64>| {
            slice.metrics.extend(value.map(|value| (format!("{}/{suffix}", column.name), value)));
        };
        // The mean alone, which is the rule, needs no copy of the values.
        let mut copy: Option<Vec<f64>> = None;
        for measure in measures {
            let Measure::Aggregation(aggregation) = *measure else { continue };
            let value = match aggregation {
                Aggregation::Mean => summary.mean,
                _ => aggregation.of(copy.get_or_insert_with(|| numbers.clone().collect())),
            };
            add(aggregation.name(), value);
        }
        if self.scores.repeat > 1 {
            add("pass_at_k", pass_at_k(entries, self.scores.repeat));
        }
        if let Some(&largest) = self.manifest.settings.k.last() {
            let tasks = self.passes_by_task(position, entries);
            summary.short_tasks = tasks.iter().filter(|task| task.count < largest).count() as u64;
            for passing in Passing::BOTH {
                for &k in &self.manifest.settings.k {
                    let Some((value, interval)) = passing.estimate(&tasks, k) else { continue };
                    add(&passing.suffix(k), Some(value));
                    summary.attempts_ci95.extend(interval.map(|interval| (passing.suffix(k), interval)));
                }
            }
        }

        let (mut values, mut labels) = (0, IndexMap::<usize, u64>::new());
        for value in entries.iter().map(ScoreEntry::value).filter(|value| *value != EntryValue::Error) {
            values += 1;
            summary.unaveraged_values += u64::from(matches!(value, EntryValue::Label(_) | EntryValue::Json));
            if let EntryValue::Label(label) = value {
                *labels.entry(label).or_default() += 1;
            }
        }
        labels.sort_by_cached_key(|label, count| (std::cmp::Reverse(*count), &column.labels[*label]));
        for (rank, (label, count)) in labels.into_iter().enumerate() {
            let label = &column.labels[label];
            if (rank < MAX_SHARES && !measures.is_empty()) || measures.contains(&Measure::Share(label)) {
                add(&format!("share/{label}"), Some(count as f64 / f64::from(values)));
            }
        }
        slice.feedback.insert(column.name.clone(), summary);
    }

    /// A reward that is always 0 or 1 counts as a verdict too.
    fn passes_by_task(&self, position: usize, entries: &[ScoreEntry]) -> Vec<Cluster> {
        let column = &self.scores.columns[position];
        let direction = self.manifest.scorers[column.scorer].stated_direction(&column.name);
        let is_reward = self.binary[position] && direction != Some(Direction::Lower);
        self.tasks.passes(entries, |entry| {
            let rewarded = if is_reward { entry.number().map(|reward| reward == 1.0) } else { None };
            entry.passed.or(rewarded)
        })
    }

    /// The interval, cut to the range that the scorer declared.
    fn interval(&self, position: usize, entries: &[ScoreEntry], mean: f64) -> Option<Interval> {
        let column = &self.scores.columns[position];
        let [low, high] = if self.tasks.spans_rows() {
            let tasks = self.tasks.clusters(entries.iter().filter_map(|entry| Some((entry.slot, entry.number()?))));
            interval::of_mean(mean, tasks.into_iter(), self.binary[position])?
        } else {
            interval::of_mean(mean, clusters(entries, self.scores.repeat), self.binary[position])?
        };
        let [least, most] = self.manifest.scorers[column.scorer].range(&column.name);
        Some([low.max(least), high.min(most)])
    }

    fn add_error_counts(&self, slices: &mut [Slice], slice_of: impl Fn(usize) -> usize) {
        let keys = self.manifest.scorers.iter().map(|step| format!("{}/error_count", step.name));
        let predictions = self.scores.predictions.iter().map(|results| (gate::PREDICT_ERRORS.to_owned(), results));
        for (key, results) in keys.zip(&self.scores.scorers).chain(predictions) {
            let mut counts = vec![0u32; slices.len()];
            for (slot, status) in results.statuses.iter().enumerate() {
                if status.has_error() && *status != CallStatus::Unpredicted {
                    counts[slice_of(slot)] += 1;
                }
            }
            for (slice, count) in slices.iter_mut().zip(counts).filter(|(_, count)| *count > 0) {
                slice.metrics.insert(key.clone(), f64::from(count));
            }
        }
    }

    fn add_totals(&self, slices: &mut [Slice], place: impl Fn(Option<&(String, String)>) -> Option<usize>) {
        for total in &self.manifest.totals {
            if let (Some(slice), Ok(value)) = (place(total.slice.as_ref()), &total.value) {
                slices[slice].metrics.insert(total.metric.clone(), *value);
            }
        }
    }
}

/// Whether every number among `entries` is 0 or 1.
pub(crate) fn is_binary(entries: &[ScoreEntry]) -> bool {
    entries.iter().filter_map(ScoreEntry::number).all(|value| value == 0.0 || value == 1.0)
}

fn by_row(entries: &[ScoreEntry], repeat: u32) -> impl Iterator<Item = &[ScoreEntry]> + Clone {
    entries.chunk_by(move |left, right| left.slot / repeat == right.slot / repeat)
}

/// The numbers of each row that has any among `entries`.
fn clusters(entries: &[ScoreEntry], repeat: u32) -> impl Iterator<Item = Cluster> + Clone {
    by_row(entries, repeat).filter_map(|row| {
        let mut cluster = Cluster::default();
        for number in row.iter().filter_map(ScoreEntry::number) {
            cluster.add(number);
        }
        (cluster.count > 0).then_some(cluster)
    })
}

/// The share of rows with a repeat that passed, among those that passed or failed at all.
fn pass_at_k(entries: &[ScoreEntry], repeat: u32) -> Option<f64> {
    mean(by_row(entries, repeat).filter_map(|row| {
        let tries = row.chunk_by(|left, right| left.slot == right.slot);
        tries.filter_map(|entries| entries.iter().filter_map(|entry| entry.passed).min()).max().map(f64::from)
    }))
}
