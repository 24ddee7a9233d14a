//! Two runs of the same rows, side by side.

mod change;
mod flips;
mod pairing;
mod pairs;
mod rare;
pub(crate) mod references;
mod side;
mod text;

use std::collections::HashMap;

pub(crate) use change::MIN_PAIRED;
pub use change::{Change, Quantity, Trend};
pub use flips::{Answer, Flip};
use indexmap::{IndexMap, IndexSet};
pub(crate) use pairing::Pairing;
pub(crate) use pairs::{Pairs, Standard};
use rare::{Gap, RareChanges, RareWarnings};
use scorebox_model::Step;
use scorebox_model::text::counted;
use scorebox_store::{Column, Run, Status, TagColumn};
use serde::Serialize;
pub(crate) use side::Side;

use crate::error::require_results;
use crate::{Error, Preference, slicing};

/// How a candidate run differs from a base. Its JSON form is what `compare --json` prints.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Comparison {
    /// The base's id.
    pub base_run_id: String,
    /// The candidate's id.
    pub candidate_run_id: String,
    /// The rows that both have.
    pub paired: u64,
    /// The rows that only the base has.
    pub only_base: u64,
    /// The rows that only the candidate has.
    pub only_candidate: u64,
    /// The first few of those, by their places in the `base` and in the `candidate`.
    pub unpaired: IndexMap<&'static str, Vec<u32>>,
    /// The paired rows that differ in an expectation which a scorer reads.
    pub changed_references: u64,
    /// The change in each feedback that both have numbers for.
    pub feedback: IndexMap<String, Change>,
    /// The same by the candidate's tags and their values.
    pub slices: IndexMap<String, IndexMap<String, SliceChanges>>,
    /// The rows that changed most, for each feedback and either way.
    pub flipped: Vec<Flip>,
    /// What a judge of pairs made of the two, if one was asked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preference: Option<Preference>,
    /// What makes the comparison less than like for like.
    pub warnings: Vec<String>,
    /// By feedback and tag, the slices that have values in the base and no row in the candidate.
    #[serde(skip)]
    pub(crate) lost_slices: IndexMap<(String, String), IndexSet<String>>,
    /// The part of `feedback` that tables leave out.
    #[serde(skip)]
    pub(crate) rare: RareChanges,
    /// The warnings about rare names, until they join the others.
    #[serde(skip)]
    rare_warnings: RareWarnings,
}

/// The changes within one slice.
#[derive(Clone, Debug, Serialize)]
pub struct SliceChanges {
    /// Its paired rows.
    pub rows: u64,
    /// The change in each feedback.
    pub feedback: IndexMap<String, Change>,
}

/// Compares two runs, sliced by their own tags and by `slices`, and quotes up to `examples` rows of each kind.
pub fn compare(base: &Run, candidate: &Run, slices: &[String], examples: usize) -> Result<Comparison, Error> {
    require_results(base)?;
    require_results(candidate)?;
    let (before, after) = rayon::join(|| base.scores(), || candidate.scores());
    let tags: IndexSet<&String> =
        candidate.manifest().slices.iter().chain(&base.manifest().slices).chain(slices).collect();
    let mut notes = Vec::new();
    let tags = slicing::read_tags(candidate, &Vec::from_iter(tags.into_iter().cloned()), &mut notes)?;
    let mut comparison = Comparison::new(
        Side { run: base, scores: &before? },
        Side { run: candidate, scores: &after? },
        &tags,
        examples,
    )?;
    comparison.warnings.extend(notes);
    Ok(comparison)
}

/// Pairs the rows that the scores cover: a run that is still going may have stored more since.
pub(crate) fn pair_rows(base: Side<'_>, candidate: Side<'_>) -> Result<Pairing, Error> {
    let keys = |side: Side<'_>| {
        let mut keys = side.run.row_keys()?;
        keys.ids.truncate(side.scores.rows);
        Ok::<_, Error>(keys)
    };
    let (before, after) = rayon::join(|| keys(base), || keys(candidate));
    Ok(Pairing::new(&before?, &after?))
}

impl Comparison {
    pub(crate) fn new(base: Side<'_>, candidate: Side<'_>, tags: &[TagColumn], examples: usize) -> Result<Self, Error> {
        let pairing = pair_rows(base, candidate)?;
        let mut comparison = Self::of_rows(base, candidate, &pairing, examples);
        comparison.add_changed_references(&references::changed(base, candidate, &pairing)?);
        let base_tags = slicing::slice_columns(base.run, &Vec::from_iter(tags.iter().map(|tag| tag.tag.clone())))?;
        let empty = |rows: usize| SliceChanges { rows: rows as u64, feedback: IndexMap::new() };
        let empty_slices = |tag| slicing::sizes(tag, pairing.paired_rows()).into_iter().map(empty).collect();
        let mut slices: Vec<Vec<SliceChanges>> = tags.iter().map(empty_slices).collect();
        let mut flipped = Vec::new();
        let mut rare_flipped = Vec::new();

        let mut base_columns = base.scores.columns_by_name();
        for after in &candidate.scores.columns {
            let name = &after.name;
            let Some(before) = base_columns.remove(name.as_str()) else {
                comparison.warn(after, Gap::OnlyInCandidate, format!("Only the candidate has `{name}`."));
                continue;
            };
            comparison.warnings.extend(differences(base.step(before), candidate.step(after)));
            let pairs = Pairs::new([(base, before), (candidate, after)], &pairing);
            comparison.add_change(after, &pairs, &pairing);
            for ((tag, base_tag), slices) in tags.iter().zip(&base_tags).zip(&mut slices) {
                let lost = comparison.count_lost_rows(name, &pairs.lost_rows, base_tag, tag);
                let parts = slicing::partition(tag, &pairs.rows, |pair| pair.row as usize);
                for (slice, rows) in parts {
                    let change = pairs.change(&rows, lost.get(&slice).copied().unwrap_or(0));
                    slices[slice].feedback.extend(change.map(|change| (name.clone(), change)));
                }
            }
            if comparison.feedback.contains_key(name) {
                let list = if after.is_rare { &mut rare_flipped } else { &mut flipped };
                list.extend(flips::largest(&pairs, [before, after], &pairing, examples));
            }
        }
        flipped.extend(flips::first_each_way(rare_flipped, examples));
        for dropped in base.scores.columns.iter().filter(|column| base_columns.contains_key(column.name.as_str())) {
            comparison.warn(dropped, Gap::OnlyInBase, format!("Only the base has `{}`.", dropped.name));
        }
        comparison.warnings.extend(std::mem::take(&mut comparison.rare_warnings).into_sentences());
        comparison.warnings = Vec::from_iter(IndexSet::<String>::from_iter(comparison.warnings));
        comparison.slices =
            tags.iter().zip(slices).map(|(tag, slices)| (tag.tag.clone(), slicing::labelled(tag, slices))).collect();
        comparison.flipped = flips::read(base.run, candidate.run, &flipped)?;
        Ok(comparison)
    }

    fn of_rows(base: Side<'_>, candidate: Side<'_>, pairing: &Pairing, examples: usize) -> Self {
        let mut warnings = Vec::new();
        for manifest in [base, candidate].map(|side| side.run.manifest()) {
            if manifest.status != Status::Finished {
                warnings.push(format!("Run {} has not finished.", manifest.id));
            }
        }
        if base.run.manifest().id == candidate.run.manifest().id {
            warnings.push("The base and the candidate are the same run.".to_owned());
        }
        if pairing.by_order > 0 {
            let rows = counted(pairing.by_order, "row");
            warnings
                .push(format!("Order alone paired {rows} whose identity is not unique; give each row its own `id`."));
        }
        if pairing.edited > 0 {
            warnings.push(format!("The inputs differ on {} with the same id.", counted(pairing.edited, "row")));
        }

        let only_candidate = (0..).zip(&pairing.partners).filter(|(_, partner)| partner.is_none()).map(|(row, _)| row);
        let paired = pairing.paired_rows().count() as u64;
        Self {
            base_run_id: base.run.manifest().id.clone(),
            candidate_run_id: candidate.run.manifest().id.clone(),
            paired,
            only_base: base.scores.rows as u64 - paired,
            only_candidate: candidate.scores.rows as u64 - paired,
            unpaired: IndexMap::from([
                ("base", pairing.only_base.iter().copied().take(examples).collect()),
                ("candidate", only_candidate.take(examples).collect()),
            ]),
            warnings,
            ..Self::default()
        }
    }

    fn add_changed_references(&mut self, rows: &[u32]) {
        self.changed_references = rows.len() as u64;
        if let Some(first) = rows.first() {
            self.warnings.push(format!(
                "The reference changed on {}, first on row {first}: a change in score there may not be the app's.",
                counted(self.changed_references, "paired row")
            ));
        }
    }

    /// How many of the base's `lost` rows belong in each slice of the candidate's `tag`. It notes those that fit none.
    fn count_lost_rows(
        &mut self,
        feedback: &str,
        lost: &[u32],
        base_tag: &TagColumn,
        tag: &TagColumn,
    ) -> HashMap<usize, usize> {
        let mut counts = HashMap::new();
        if base_tag.labels.iter().eq([TagColumn::UNTAGGED]) {
            return counts;
        }
        for row in lost {
            let label = &base_tag.labels[base_tag.rows[*row as usize] as usize];
            if let Some(slice) = tag.labels.get_index_of(label) {
                *counts.entry(slice).or_default() += 1;
            } else {
                self.lost_slices.entry((feedback.to_owned(), tag.tag.clone())).or_default().insert(label.clone());
            }
        }
        counts
    }

    fn add_change(&mut self, column: &Column, pairs: &Pairs, pairing: &Pairing) {
        let name = &column.name;
        let Some(change) = pairs.whole_change() else {
            let warning = format!("`{name}` is not compared: no paired row has a number or verdict in both runs.");
            return self.warn(column, Gap::NoPairedValue, warning);
        };
        let with_partner =
            pairs.rows.iter().filter(|pair| pairing.partners[pair.row as usize].is_some()).count() as u64;
        if with_partner > change.rows {
            let rows = counted(with_partner - change.rows, "paired row");
            let warning = format!("`{name}` leaves out {rows} with a value in one run only.");
            self.warn(column, Gap::SomeUnpairedValues, warning);
        }
        if column.is_rare {
            self.rare.add(name, &change);
        }
        self.feedback.insert(name.clone(), change);
    }

    fn warn(&mut self, column: &Column, gap: Gap, warning: String) {
        if column.is_rare {
            self.rare_warnings.add(gap, warning);
        } else {
            self.warnings.push(warning);
        }
    }

    /// Those of `changes` that a table lists.
    pub(crate) fn listed<'a>(&self, changes: &'a IndexMap<String, Change>) -> Vec<(&'a String, &'a Change)> {
        changes.iter().filter(|(name, _)| !self.rare.contains(name)).collect()
    }
}

/// Says so when a change may be the scorer's rather than the app's.
pub(crate) fn differences(base: &Step, candidate: &Step) -> Option<String> {
    let judge = |step: &Step| (step.access.model.clone(), step.access.inference_params.clone());
    let parts = [
        ("plugin bytes", base.digest != candidate.digest),
        ("config", base.entry != candidate.entry || base.config != candidate.config),
        ("judge model", judge(base) != judge(candidate)),
        ("`pass_if`", base.pass_if != candidate.pass_if),
        ("`direction`", base.direction != candidate.direction),
        ("`on_error`", base.on_error != candidate.on_error),
    ];
    let changed: Vec<&str> = parts.into_iter().filter_map(|(part, differs)| differs.then_some(part)).collect();
    let (name, parts) = (&candidate.name, changed.join(" and "));
    (!changed.is_empty()).then(|| format!("The scorer `{name}` differs between the runs in its {parts}."))
}
