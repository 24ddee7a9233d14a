//! The stages that fill a run folder. Each does only what the folder lacks, so a run and its resumption are the same
//! code.
//!
//! | Stage | Serves | On |
//! |---|---|---|
//! | [`chunks`] | Storing rows, and pure scorers | Worker threads, a chunk at a time |
//! | [`calls`] | The adapter, judges and programs | A task for each slot, or each conversation |
//! | [`sessions`] | Multi-turn scorers | Either of those, once all rows have their outputs |
//!
//! The first two run side by side: a chunk is scored as soon as its predictions have arrived.

mod app;
mod arrivals;
mod calls;
mod chunks;
mod dialogue;
mod finish;
mod folder;
mod fresh;
mod grouping;
mod owners;
mod play;
mod pure;
mod quota;
mod recorder;
mod scoring;
mod sequencer;
mod sessions;
mod stages;
mod streak;
mod tasks;
#[cfg(test)]
mod tests;
mod todo;
mod totals;
mod trial;
mod turns;

pub use finish::{Finished, execute, store_rows};
pub use folder::{create_folder, reopen_folder};
pub use grouping::{gather, of_loose_row};
pub use owners::NameOwners;
pub use quota::{StorageQuota, call_bytes};
pub use scoring::{Scoring, Way};
pub use stages::{compute_totals, score};
pub use streak::{ABANDON_AFTER, LimitStreak};
