//! The data behind the top of the page. `page/src/data.ts` has the same types.

use indexmap::IndexMap;
use scorebox_model::text::counted;
use scorebox_store::{Column, EntryValue, Manifest, Run, TagColumn};
use serde::Serialize;
use serde_json::{Value, json};

use super::cards::card;
use crate::compare::Side;
use crate::ranking::shared_matrix;
use crate::{Error, FirstError, GateResult, Interval, Ranking, Summary, Trend, Verdict, summarize};

#[derive(Default, Serialize)]
pub struct Overview {
    title: String,
    verdict: Badge,
    facts: Vec<(String, String)>,
    pub notes: Vec<String>,
    gates: Vec<Value>,
    /// What each side of a row is called.
    runs: Vec<String>,
    feedback: Vec<Value>,
    cards: Vec<Value>,
    changes: Option<Value>,
    slices: Vec<SliceTable>,
    errors: Vec<RunError>,
    ranking: Option<Ranking>,
    pub history: Option<Value>,
    untagged: &'static str,
}

/// A word and its tone.
type Badge = (String, &'static str);

#[derive(Serialize)]
struct RunError {
    /// The run's place among the sides.
    run: usize,
    #[serde(flatten)]
    error: FirstError,
}

#[derive(Serialize)]
struct SliceTable {
    tag: String,
    /// The feedback of the whole table, where its columns are runs.
    of: Option<String>,
    columns: Vec<String>,
    /// The value, its rows, and a cell for each column.
    slices: Vec<(String, Option<u64>, Vec<SliceCell>)>,
}

/// The mean, its interval, the errors and the change. There may be a million, so they have no keys and few digits.
#[derive(Serialize)]
struct SliceCell(Option<f32>, Option<[f32; 2]>, u64, Option<(f32, Trend)>);

impl SliceCell {
    fn new(mean: Option<f64>, ci95: Option<Interval>, errors: u64, change: Option<(f64, Trend)>) -> Self {
        let change = change.map(|(delta, trend)| (delta as f32, trend));
        Self(mean.map(|mean| mean as f32), ci95.map(|ends| ends.map(|end| end as f32)), errors, change)
    }
}

impl Overview {
    pub fn of_run(manifest: &Manifest, columns: &[Column], baseline: Option<&Run>, summary: &Summary) -> Self {
        let comparison = summary.baseline.as_ref();
        let mut notes = Vec::from_iter(summary.incomplete.clone());
        notes.extend(summary.remarks());
        notes.extend(comparison.and_then(|comparison| comparison.rare.sentence()));
        notes.extend(comparison.into_iter().flat_map(|comparison| comparison.warnings.clone()));
        let is_listed = |column: &&Column| !column.is_rare && summary.feedback.contains_key(&column.name);
        let columns: Vec<&Column> = columns.iter().filter(is_listed).collect();

        let mut facts = vec![("Run".to_owned(), manifest.id.clone())];
        facts.extend(shared_facts(manifest));
        let app = manifest.predict.as_ref().map(|step| step.access.model.as_ref().unwrap_or(&step.name));
        facts.extend(app.map(|app| ("App".to_owned(), app.clone())));
        facts.push(("Results".to_owned(), summary.row_counts()));
        if let Some((base, comparison)) = baseline.zip(comparison) {
            facts.push(("Baseline".to_owned(), format!("{}, {}", name_of(base.manifest()), comparison.pairing())));
        }
        facts.extend(manifest.tags.clone());
        Self {
            title: name_of(manifest).to_owned(),
            verdict: badge(summary.outcome(), summary.verdict()),
            facts,
            notes,
            gates: summary.gates.iter().map(|result| gate(result, None)).collect(),
            runs: ["This run"].into_iter().chain(baseline.map(|_| "Baseline")).map(String::from).collect(),
            feedback: columns.iter().map(|column| feedback(manifest, column)).collect(),
            cards: columns.iter().map(|column| card(summary, column, &manifest.scorers[column.scorer].name)).collect(),
            changes: comparison.map(|comparison| json!(comparison.listed(&comparison.feedback))),
            slices: slices_of_run(summary, &columns),
            errors: summary.errors.iter().map(|error| RunError { run: 0, error: error.clone() }).collect(),
            untagged: TagColumn::UNTAGGED,
            ..Self::default()
        }
    }

    pub fn of_ranking(sides: &[Side<'_>], mut ranking: Ranking) -> Result<Self, Error> {
        let first = sides[0].run.manifest();
        let matrix = shared_matrix(sides);
        let runs = counted(sides.len() as u64, "run");
        let mut facts = Vec::from_iter(matrix.map(|matrix| ("Matrix".to_owned(), matrix.id.clone())));
        facts.extend(
            shared_facts(first)
                .filter(|fact| sides.iter().all(|side| shared_facts(side.run.manifest()).any(|its| its == *fact))),
        );
        facts.push(("Results".to_owned(), format!("{runs} of {}", counted(sides[0].scores.rows as u64, "row"))));
        let mut described = IndexMap::new();
        let mut overview = Self {
            title: matrix.and_then(|matrix| matrix.name.clone()).unwrap_or_else(|| format!("Ranking of {runs}")),
            verdict: if ranking.winner.is_some() { ("has a winner".into(), "good") } else { ("no winner".into(), "") },
            facts,
            notes: ranking.warnings.clone(),
            runs: ranking.runs.iter().map(|run| run.label.clone()).collect(),
            slices: slices_of_ranking(&ranking),
            untagged: TagColumn::UNTAGGED,
            ..Self::default()
        };
        for (place, side) in sides.iter().enumerate() {
            for column in side.scores.columns.iter().filter(|column| !column.is_rare) {
                described.entry(&column.name).or_insert_with(|| feedback(side.run.manifest(), column));
            }
            let summary = summarize(side.run, side.run.baseline().as_ref())?;
            overview.gates.extend(summary.gates.iter().map(|result| gate(result, Some(place))));
            overview.errors.extend(summary.errors.into_iter().map(|error| RunError { run: place, error }));
        }
        ranking.slices.clear();
        Ok(Self { feedback: described.into_values().collect(), ranking: Some(ranking), ..overview })
    }
}

fn name_of(manifest: &Manifest) -> &str {
    manifest.name.as_ref().unwrap_or(&manifest.id)
}

pub fn short_commit(manifest: &Manifest) -> Option<String> {
    manifest.git_commit.as_ref().map(|commit| commit.chars().take(10).collect())
}

pub fn data_name(manifest: &Manifest) -> &str {
    manifest.dataset.source.rsplit(['/', '\\']).next().unwrap_or_default()
}

/// Those that several runs may have in common.
fn shared_facts(manifest: &Manifest) -> impl Iterator<Item = (String, String)> {
    let started = chrono::DateTime::from_timestamp_millis(manifest.started_ms);
    let facts = [
        ("Started", started.map(|time| time.format("%Y-%m-%d %H:%M UTC").to_string())),
        ("Commit", short_commit(manifest)),
        ("Data", Some(data_name(manifest).to_owned())),
    ];
    facts.into_iter().filter_map(|(term, text)| Some((term.to_owned(), text?)))
}

fn badge(word: &str, verdict: Verdict) -> Badge {
    let tone = match verdict {
        Verdict::Passed => "good",
        Verdict::GateFailed => "bad",
        Verdict::Incomplete => "error",
    };
    (word.to_lowercase(), tone)
}

fn gate(result: &GateResult, run: Option<usize>) -> Value {
    let verdict = badge(result.verdict.word(), result.verdict);
    json!({ "gate": result.gate, "verdict": verdict, "reason": result.reason, "run": run })
}

fn feedback(manifest: &Manifest, column: &Column) -> Value {
    let step = &manifest.scorers[column.scorer];
    json!({
        "name": column.name,
        "scorer": step.name,
        "unit": step.declared(&column.name).and_then(|declared| declared.unit.as_ref()),
        "isCheck": column.entries.iter().any(|entry| entry.passed.is_some()),
        "hasNumbers": column.entries.iter().any(|entry| matches!(entry.value(), EntryValue::Number(_))),
    })
}

fn slices_of_run(summary: &Summary, columns: &[&Column]) -> Vec<SliceTable> {
    let averaged = columns.iter().map(|column| &column.name).filter(|name| summary.feedback[*name].mean.is_some());
    let names: Vec<String> = averaged.cloned().collect();
    let tables = summary.slices.iter().map(|(tag, slices)| {
        let slices = slices.iter().map(|(value, slice)| {
            let changes = summary.baseline.as_ref().map(|comparison| &comparison.slices[tag][value].feedback);
            let cells = names.iter().map(|name| {
                let own = &slice.feedback[name];
                let change = changes.and_then(|changes| changes.get(name)).map(|change| (change.delta, change.verdict));
                SliceCell::new(own.mean, own.ci95, own.errors, change)
            });
            (value.clone(), Some(slice.rows), cells.collect())
        });
        SliceTable { tag: tag.clone(), of: None, columns: names.clone(), slices: slices.collect() }
    });
    tables.collect()
}

fn slices_of_ranking(ranking: &Ranking) -> Vec<SliceTable> {
    let mut tables = Vec::new();
    for (tag, slices) in &ranking.slices {
        for (name, places) in &ranking.feedback {
            let slices = slices.iter().map(|(value, means)| {
                let cells = places.iter().map(|place| {
                    let found = means.get(name).and_then(|means| means.iter().find(|mean| mean.run_id == place.run_id));
                    SliceCell::new(found.map(|found| found.mean), found.and_then(|found| found.ci95), 0, None)
                });
                (value.clone(), None, cells.collect())
            });
            let columns = places.iter().map(|place| ranking.runs[place.run].label.clone()).collect();
            tables.push(SliceTable { tag: tag.clone(), of: Some(name.clone()), columns, slices: slices.collect() });
        }
    }
    tables
}
