//! What a run records beside its results. Gates and `scorebox runs` take these as they are.

use anyhow::Result;
use indexmap::IndexMap;
use scorebox_store::{Run, Total};

use super::verification::{Difference, Verification};

const NOTHING: &str = "nothing";
/// A later release may add up the same values in another order.
const TOLERANCE: f64 = 1e-9;

impl Verification {
    pub(super) fn compare_totals(&mut self, stored: &[Total], now: &[Total]) {
        let mut values: IndexMap<String, [Vec<String>; 2]> = IndexMap::new();
        for (side, totals) in [stored, now].into_iter().enumerate() {
            for total in totals {
                let value = total.value.as_ref().map_or("an error".to_owned(), f64::to_string);
                values.entry(name_of(total)).or_default()[side].push(value);
            }
        }
        for (name, [stored, now]) in values {
            if stored != now {
                self.add_record(name, listed(&stored), listed(&now));
            }
        }
    }

    /// A later release may have more metrics, so only those that were stored are compared.
    pub(super) fn compare_metrics(&mut self, stored: &IndexMap<String, f64>, now: &IndexMap<String, f64>) {
        for (name, stored) in stored {
            let now = now.get(name);
            if !now.is_some_and(|now| (now - stored).abs() <= TOLERANCE * now.abs()) {
                let now = now.map_or(NOTHING.to_owned(), f64::to_string);
                self.add_record(format!("the listed metric {name}"), stored.to_string(), now);
            }
        }
    }

    /// Slices are made from a copy of the rows' tags.
    pub(super) fn compare_slices(&mut self, stored: &Run, now: &Run) -> Result<()> {
        let tags = &stored.manifest().slices;
        for (stored, now) in stored.tag_columns(tags)?.iter().zip(now.tag_columns(tags)?) {
            let stored_labels = stored.rows.iter().map(|label| &stored.labels[*label as usize]);
            let new_labels = now.rows.iter().map(|label| &now.labels[*label as usize]);
            if let Some((row, (old, new))) =
                stored_labels.zip(new_labels).enumerate().find(|(_, (old, new))| old != new)
            {
                self.add_record(format!("the tag {} of row {row}", stored.tag), old.clone(), new.clone());
            }
        }
        Ok(())
    }

    pub(super) fn compare_rules(&mut self, run: &Run) -> Result<()> {
        for (file, run) in [("manifest.json", Some(run)), ("baseline/manifest.json", run.baseline().as_ref())] {
            if let Some(run) = run
                && run.has_changed_rules()?
            {
                let name = format!("the scorers, gates and settings in {file}");
                self.add_record(name, "as the run wrote them".to_owned(), "changed".to_owned());
            }
        }
        Ok(())
    }

    fn add_record(&mut self, name: String, stored: String, now: String) {
        self.different_records += 1;
        self.add(Difference { row: None, scorer: None, record: Some(name), stored, now });
    }
}

fn name_of(total: &Total) -> String {
    match &total.slice {
        Some((tag, label)) => format!("{} where {tag} is {label}", total.metric),
        None => total.metric.clone(),
    }
}

fn listed(values: &[String]) -> String {
    if values.is_empty() { NOTHING.to_owned() } else { values.join(" and ") }
}
