//! Several runs of the same rows, from best to worst.

mod app;
mod order;
mod text;
mod winner;

use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use scorebox_model::text::{counted, grouped};
use scorebox_store::{Run, Scores, Status};
use serde::Serialize;

pub(crate) use self::app::{RankedRun, shared_matrix};
use self::order::Pairings;
pub(crate) use self::order::Place;
use crate::attempts::Tasks;
use crate::compare::{Side, differences, references};
use crate::error::require_results;
use crate::summary::Metrics;
use crate::{Error, Interval, slicing};

const MAX_RUNS: usize = 100;

/// Which run is best at what. Its JSON form is what `compare --json` prints for over two runs.
#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    /// The runs, as they were given.
    pub(crate) runs: Vec<RankedRun>,
    /// By feedback, the runs that have it, best first.
    #[serde(rename = "ranking")]
    pub(crate) feedback: IndexMap<String, Vec<Place>>,
    /// The id of the run that beats all others on some feedback, and is behind on none.
    pub winner: Option<String>,
    /// That in a sentence, or why there is none.
    pub conclusion: String,
    /// By tag, value and feedback, the mean of each run that has one there.
    pub(crate) slices: SliceMeans,
    /// What makes the ranking less than like for like.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct SliceMean {
    pub run_id: String,
    pub mean: f64,
    pub ci95: Option<Interval>,
}

/// Ranks `runs` on each feedback, and gives their means by their own slices and by `slices`.
pub fn rank(runs: &[Run], slices: &[String]) -> Result<Ranking, Error> {
    let scores = read_scores(runs)?;
    Ranking::new(&sides(runs, &scores), slices)
}

pub(crate) fn read_scores(runs: &[Run]) -> Result<Vec<Scores>, Error> {
    if runs.len() > MAX_RUNS {
        return Err(Error::Mismatch(format!("at most {MAX_RUNS} runs are ranked, and these are {}", runs.len())));
    }
    let mut ids = IndexSet::new();
    if let Some(run) = runs.iter().find(|run| !ids.insert(&run.manifest().id)) {
        return Err(Error::Mismatch(format!("run {} is named twice; name each once", run.manifest().id)));
    }
    runs.iter().try_for_each(require_results)?;
    runs.par_iter().map(|run| Ok(run.scores()?)).collect()
}

pub(crate) fn sides<'a>(runs: &'a [Run], scores: &'a [Scores]) -> Vec<Side<'a>> {
    runs.iter().zip(scores).map(|(run, scores)| Side { run, scores }).collect()
}

impl Ranking {
    pub(crate) fn new(sides: &[Side<'_>], slices: &[String]) -> Result<Self, Error> {
        let runs = RankedRun::of_all(sides);
        let pairings = Pairings::new(sides);
        let mut warnings = about_runs(sides, &runs, &pairings)?;
        let columns = sides.iter().flat_map(|side| &side.scores.columns);
        let names: IndexSet<&str> =
            columns.clone().filter(|column| !column.is_rare).map(|column| &*column.name).collect();
        if columns.clone().any(|column| column.is_rare) {
            warnings.insert("Rare feedback names are not ranked.".to_owned());
        }

        let mut feedback = IndexMap::new();
        for name in names {
            let places = order::places(name, sides, &pairings)?;
            if places.is_empty() {
                warnings.insert(format!("`{name}` is not ranked: it has no number or verdict."));
                continue;
            }
            warnings.extend(about_feedback(name, &places, sides, &runs));
            feedback.insert(name.to_owned(), places);
        }
        let is_finished = sides.iter().all(|side| side.run.manifest().status == Status::Finished);
        let (winner, conclusion) = winner::find(&feedback, &runs, is_finished);
        let slices = slice_means(sides, slices, &mut warnings)?;
        Ok(Self { runs, feedback, winner, conclusion, slices, warnings: warnings.into_iter().collect() })
    }
}

fn about_runs(sides: &[Side<'_>], runs: &[RankedRun], pairings: &Pairings<'_>) -> Result<IndexSet<String>, Error> {
    let mut warnings = IndexSet::new();
    if let Some(matrix) = shared_matrix(sides).filter(|matrix| matrix.runs > sides.len()) {
        warnings.insert(format!("These are {} of the {} runs of their matrix.", sides.len(), matrix.runs));
    }
    for (place, (side, RankedRun { label, .. })) in sides.iter().zip(runs).enumerate() {
        let manifest = side.run.manifest();
        if manifest.status != Status::Finished {
            warnings.insert(format!("`{label}` has not finished."));
        }
        if place == 0 {
            continue;
        }
        let pairing = pairings.of(0, place)?;
        let paired = pairing.paired_rows().count();
        let first = &runs[0].label;
        if paired < side.scores.rows.max(sides[0].scores.rows) {
            let [own, firsts] = [side, &sides[0]].map(|side| grouped(side.scores.rows as u64));
            let shared = counted(paired as u64, "row");
            warnings.insert(format!("`{label}` and `{first}` share {shared}, of their {own} and {firsts}."));
        }
        if pairing.by_order > 0 {
            warnings.insert("Order alone paired rows whose identity is not unique; give each row its own `id`.".into());
        }
        let changed = references::changed(sides[0], *side, &pairing)?.len() as u64;
        if changed > 0 {
            warnings.insert(format!("`{label}` and `{first}` differ in the reference of {}.", counted(changed, "row")));
        }
    }
    Ok(warnings)
}

fn about_feedback(name: &str, places: &[Place], sides: &[Side<'_>], runs: &[RankedRun]) -> Vec<String> {
    let steps: Vec<_> = sides.iter().filter_map(|side| Some(side.step(side.scores.column(name)?))).collect();
    let mut warnings: Vec<String> = steps.iter().filter_map(|step| differences(steps[0], step)).collect();
    for run in runs.iter().filter(|run| places.iter().all(|place| place.run_id != run.run_id)) {
        warnings.push(format!("`{}` has no value of `{name}`.", run.label));
    }
    warnings
}

type SliceMeans = IndexMap<String, IndexMap<String, IndexMap<String, Vec<SliceMean>>>>;

fn slice_means(sides: &[Side<'_>], asked: &[String], warnings: &mut IndexSet<String>) -> Result<SliceMeans, Error> {
    let own = sides.iter().flat_map(|side| &side.run.manifest().slices);
    let tags = Vec::from_iter(own.chain(asked).cloned().collect::<IndexSet<_>>());
    let mut found = SliceMeans::new();
    for Side { run, scores } in sides.iter().filter(|_| !tags.is_empty()) {
        let mut notes = Vec::new();
        let tasks = Tasks::of(run)?;
        let metrics = Metrics::new(run.manifest(), scores, &tasks, &[]);
        for tag in slicing::read_tags(run, &tags, &mut notes)? {
            for (value, slice) in metrics.by(&tag) {
                let means = found.entry(tag.tag.clone()).or_default().entry(value).or_default();
                for (name, summary) in slice.feedback.into_iter().filter(|(_, summary)| !summary.is_rare) {
                    let Some(mean) = summary.mean else { continue };
                    let run_id = run.manifest().id.clone();
                    means.entry(name).or_default().push(SliceMean { run_id, mean, ci95: summary.ci95 });
                }
            }
        }
        warnings.extend(notes);
    }
    Ok(found)
}
