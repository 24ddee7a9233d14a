//! Freeing runs and the cache.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use scorebox_broker::{cached_reply_bytes, forget_replies};
use scorebox_store::{Run, Status, Store};
use serde::Serialize;

use super::pairwise::VERDICTS;
use crate::cache;
use crate::engine::Engine;
use crate::error::Result;
use crate::trust::Vault;

/// What to free. By default that is nothing.
#[derive(Default)]
pub struct CleanOptions {
    /// The runs that started, and what the cache last used, longer ago than this.
    pub older_than: Option<Duration>,
    /// All runs but so many of the newest. With `older_than`, a run must meet both.
    pub keep: Option<usize>,
    /// What the cache has built or downloaded. Beside it, `older_than` takes no run unless `keep` is given.
    pub cache: bool,
    /// The cached replies of models.
    pub replies: bool,
    /// Only find out what would go.
    pub dry_run: bool,
}

/// What went, and what is left.
#[derive(Default, Serialize)]
pub struct Cleaned {
    /// The ids of the runs that were removed.
    pub removed_runs: Vec<String>,
    /// How many are left.
    pub kept_runs: usize,
    /// What the cache lost.
    pub freed_cache_bytes: u64,
    /// What it still has of things that can be built or downloaded again.
    pub cache_bytes: u64,
    /// And of replies.
    pub reply_bytes: u64,
}

/// Removes what `options` name, but nothing that is in use.
pub fn clean(engine: &Engine, options: &CleanOptions) -> Result<Cleaned> {
    let mut cleaned = Cleaned::default();
    let (runs, unreadable) = engine.store.list()?;
    for cause in unreadable {
        engine.monitor.note(&format!("warning: a run that cannot be read is left as it is: {cause}"));
    }
    let unwanted = unwanted(&runs, options);
    cleaned.removed_runs = unwanted.iter().map(|run| run.manifest().id.clone()).collect();
    cleaned.kept_runs = runs.len() - unwanted.len();
    if options.takes_runs() && !options.dry_run {
        remove(engine, &engine.store, unwanted)?;
        remove_derived_runs(engine, options)?;
    }

    let cache_dir = &engine.setup.cache_dir;
    let takes_cache = options.cache || options.older_than.is_some();
    for item in cache::items(cache_dir) {
        if takes_cache && options.is_old(item.used) && (options.dry_run || item.evict()?) {
            cleaned.freed_cache_bytes += item.bytes;
        } else {
            cleaned.cache_bytes += item.bytes;
        }
    }
    cleaned.reply_bytes = cached_reply_bytes(cache_dir);
    if options.replies && cleaned.reply_bytes > 0 {
        cleaned.freed_cache_bytes += std::mem::take(&mut cleaned.reply_bytes);
        if !options.dry_run {
            forget_replies(cache_dir, 0)?;
        }
    }
    Ok(cleaned)
}

impl CleanOptions {
    fn takes_runs(&self) -> bool {
        self.keep.is_some() || (self.older_than.is_some() && !self.cache)
    }

    fn is_old(&self, time: SystemTime) -> bool {
        self.older_than.is_none_or(|age| time.elapsed().is_ok_and(|elapsed| elapsed >= age))
    }
}

fn started(run: &Run) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(run.manifest().started_ms.try_into().unwrap_or(0))
}

/// `runs` are newest first. A matrix stays whole, and so does a run that another has no copy of as its baseline.
fn unwanted<'a>(runs: &'a [Run], options: &CleanOptions) -> Vec<&'a Run> {
    let is_kept = |(place, run): &(usize, &Run)| {
        let is_chosen = options.takes_runs() && *place >= options.keep.unwrap_or(0) && options.is_old(started(run));
        !is_chosen || run.manifest().status == Status::Running
    };
    let mut needed = HashSet::new();
    for (_, run) in runs.iter().enumerate().filter(is_kept) {
        let manifest = run.manifest();
        needed.insert(manifest.id.clone());
        needed.extend(manifest.matrix.as_ref().map(|matrix| matrix.id.clone()));
        let baseline = run.baseline().filter(|baseline| !baseline.folder().starts_with(run.folder()));
        needed.extend(baseline.map(|baseline| baseline.manifest().id.clone()));
    }
    let is_needed = |run: &Run| {
        let manifest = run.manifest();
        needed.contains(&manifest.id) || manifest.matrix.as_ref().is_some_and(|matrix| needed.contains(&matrix.id))
    };
    runs.iter().filter(|run| !is_needed(run)).collect()
}

fn remove<'a>(engine: &Engine, store: &Store, runs: impl IntoIterator<Item = &'a Run>) -> Result<()> {
    for run in runs {
        Vault::of(&engine.setup.cache_dir, run).forget();
        store.remove(run)?;
    }
    Ok(store.remove_unused()?)
}

/// The verdicts on pairs, and the copies of MLflow's runs, go by the same rule as the user's own.
fn remove_derived_runs(engine: &Engine, options: &CleanOptions) -> Result<()> {
    let verdicts = Store::new(engine.setup.store_dir.join(VERDICTS));
    remove(engine, &verdicts, unwanted(&verdicts.list()?.0, options))?;
    let baselines: HashSet<String> =
        engine.store.list()?.0.iter().filter_map(|run| Some(run.baseline()?.manifest().id.clone())).collect();
    let imported = engine.store.imported()?;
    let unused = unwanted(&imported, options).into_iter().filter(|run| !baselines.contains(&run.manifest().id));
    remove(engine, &engine.store, unused)
}
