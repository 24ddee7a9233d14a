//! Several attempts at each task: the chance that any of k pass, and that all do.

use scorebox_model::text::{counted, excerpt, grouped};
use scorebox_model::{mean, spelled};
use scorebox_store::{Manifest, Run, ScoreEntry, TagColumn};

use crate::statistics::interval::{self, Cluster};
use crate::{Error, Interval, slicing};

/// Which of k attempts must pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Passing {
    Any,
    All,
}

impl Passing {
    pub const BOTH: [Self; 2] = [Self::Any, Self::All];

    /// The last part of its metric's key.
    pub fn suffix(self, k: u32) -> String {
        match self {
            Self::Any => format!("pass_at_{k}"),
            Self::All => format!("pass_all_{k}"),
        }
    }

    pub fn parse(suffix: &str) -> Option<(Self, u32)> {
        let k = suffix.rsplit('_').next()?.parse().ok().filter(|k| *k > 0)?;
        Self::BOTH.into_iter().find(|passing| passing.suffix(k) == suffix).map(|passing| (passing, k))
    }

    /// For k of a task's attempts, drawn without replacement. That is unbiased, unlike a power of its pass rate.
    fn chance(self, task: Cluster, k: u32) -> f64 {
        let attempts = f64::from(task.count);
        let all_among = |some: f64| -> f64 {
            (0..k).map(f64::from).map(|drawn| (some - drawn).max(0.0) / (attempts - drawn)).product()
        };
        match self {
            Self::Any => 1.0 - all_among(attempts - task.sum),
            Self::All => all_among(task.sum),
        }
    }

    /// The mean chance over the `tasks` that have k attempts, and its interval.
    pub fn estimate(self, tasks: &[Cluster], k: u32) -> Option<(f64, Option<Interval>)> {
        let chances: Vec<f64> = tasks.iter().filter(|task| task.count >= k).map(|task| self.chance(*task, k)).collect();
        let centre = mean(chances.iter().copied())?;
        let is_binary = chances.iter().all(|chance| *chance == 0.0 || *chance == 1.0);
        let ends = interval::of_mean(centre, chances.iter().map(|&sum| Cluster { sum, count: 1 }), is_binary);
        Some((centre, ends.map(|[low, high]| [low.max(0.0), high.min(1.0)])))
    }
}

/// Which task each slot is an attempt at.
pub(crate) struct Tasks {
    /// Without it, each row is a task.
    tag: Option<TagColumn>,
    repeat: u32,
}

impl Tasks {
    pub fn of(run: &Run) -> Result<Self, Error> {
        let manifest = run.manifest();
        Ok(Self { tag: run.tag_columns(manifest.settings.attempts_by.as_slice())?.pop(), repeat: manifest.repeat })
    }

    pub fn spans_rows(&self) -> bool {
        self.tag.is_some()
    }

    /// The values of each task that has any, of `values` by slot.
    pub fn clusters(&self, values: impl Iterator<Item = (u32, f64)>) -> Vec<Cluster> {
        let mut tasks = indexmap::IndexMap::<u32, Cluster>::new();
        for (slot, value) in values {
            let row = slot / self.repeat;
            tasks.entry(self.tag.as_ref().map_or(row, |tag| tag.rows[row as usize])).or_default().add(value);
        }
        tasks.into_values().collect()
    }

    /// How many attempts of each task passed. One with several verdicts passes if all do.
    pub fn passes(&self, entries: &[ScoreEntry], verdict: impl Fn(&ScoreEntry) -> Option<bool>) -> Vec<Cluster> {
        let attempts = entries.chunk_by(|left, right| left.slot == right.slot);
        self.clusters(
            attempts
                .filter_map(|attempt| Some((attempt[0].slot, f64::from(attempt.iter().filter_map(&verdict).min()?)))),
        )
    }
}

/// Refuses a k that is more than the repeats, where rows are not joined into tasks.
pub(crate) fn check_repeats(manifest: &Manifest) -> Result<(), Error> {
    match manifest.settings.k.last() {
        Some(&k) if k > manifest.repeat && manifest.settings.attempts_by.is_none() => Err(Error::Attempts(format!(
            "k = {k} needs {k} attempts at each task, but each row has {}; add {}",
            manifest.repeat,
            spelled!(
                "--repeat {k}, or --attempts-by TAG if rows that share a tag are attempts at one task",
                "repeat={k}, or attempts_by=TAG if rows that share a tag are attempts at one task"
            )
        ))),
        _ => Ok(()),
    }
}

/// Refuses a run, once its rows are stored, in which a row has no task or a task has fewer than k attempts.
pub fn check_attempts(run: &Run) -> Result<(), Error> {
    let manifest = run.manifest();
    // The other shards have the rest, and `merge` checks them together.
    if manifest.dataset.shard.is_some() {
        return Ok(());
    }
    let (Some(tag), Some(&k)) = (Tasks::of(run)?.tag, manifest.settings.k.last()) else { return Ok(()) };
    let sizes = slicing::sizes(&tag, 0..tag.rows.len());
    let name = &tag.tag;
    if let Some(untagged) = tag.labels.get_index_of(TagColumn::UNTAGGED) {
        let first = tag.rows.iter().position(|label| *label as usize == untagged).unwrap_or(0);
        return Err(Error::Attempts(format!(
            "{}: the tag `{name}`, which says what task a row is an attempt at, is missing on {}, first on row {first}; \
             a column becomes that tag with `{}`",
            manifest.dataset.source,
            counted(sizes[untagged] as u64, "row"),
            spelled!("--map tags.{name}=COLUMN", "map={{\"tags.{name}\": \"COLUMN\"}}")
        )));
    }
    let attempts = sizes.iter().map(|rows| *rows as u64 * u64::from(manifest.repeat));
    let short: Vec<_> = attempts.zip(&tag.labels).filter(|(attempts, _)| *attempts < u64::from(k)).collect();
    let Some((fewest, label)) = short.iter().min() else { return Ok(()) };
    Err(Error::Attempts(format!(
        "{}: k = {k} needs {k} attempts at each task, but {} of {} have fewer, and `{name}={}` has {fewest}; \
         lower k, or add attempts",
        manifest.dataset.source,
        grouped(short.len() as u64),
        counted(sizes.len() as u64, "task"),
        excerpt(label, 60),
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chances_are_those_of_counting_every_draw() {
        for (attempts, passed, k) in (1..8u32).flat_map(|n| (0..=n).flat_map(move |c| (1..=n).map(move |k| (n, c, k))))
        {
            let draws: Vec<u32> = (0..1u32 << attempts).filter(|draw| draw.count_ones() == k).collect();
            let share = |holds: &dyn Fn(u32) -> bool| {
                let holding = draws.iter().filter(|draw| holds((**draw % (1 << passed)).count_ones()));
                holding.count() as f64 / draws.len() as f64
            };
            let task = Cluster { sum: passed.into(), count: attempts };
            assert!((Passing::Any.chance(task, k) - share(&|passes| passes > 0)).abs() < 1e-12);
            assert!((Passing::All.chance(task, k) - share(&|passes| passes == k)).abs() < 1e-12);
        }
    }

    #[test]
    fn intervals_cover_the_truth_about_95_times_in_100() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut task = || {
            let chance = random.f64();
            Cluster { sum: (0..8).map(|_| f64::from(random.f64() < chance)).sum(), count: 8 }
        };
        // Where a task's chance is uniform, all of three attempts pass a quarter of the time.
        let intervals = (0..2000).map(|_| Passing::All.estimate(&[(); 100].map(|()| task()), 3).unwrap().1.unwrap());
        let covered = intervals.filter(|[low, high]| (low..high).contains(&&0.25)).count();
        assert!((1860..1940).contains(&covered), "{covered}");
    }
}
