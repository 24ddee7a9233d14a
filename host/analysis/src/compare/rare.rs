//! Rare feedback names are compared like any other, but there are too many to give each a line.

use std::collections::HashSet;

use indexmap::IndexMap;
use scorebox_model::spelled;
use scorebox_model::text::{counted, grouped};

use super::Change;

/// The rare names that were compared, and their changes in sum.
#[derive(Clone, Debug, Default)]
pub(crate) struct RareChanges {
    names: HashSet<String>,
    improved: u64,
    regressed: u64,
}

impl RareChanges {
    pub fn add(&mut self, name: &str, change: &Change) {
        self.names.insert(name.to_owned());
        self.improved += change.improved;
        self.regressed += change.regressed;
    }

    pub fn contains(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// What stands in for their lines, if there are any.
    pub fn sentence(&self) -> Option<String> {
        if self.names.is_empty() {
            return None;
        }
        Some(format!(
            "Not listed: {}, on which {} improved and {} regressed. {whole} has each.",
            counted(self.names.len() as u64, "rare feedback name"),
            counted(self.improved, "value"),
            grouped(self.regressed),
            whole = spelled!("`--json`", "The comparison's data")
        ))
    }
}

/// Why a feedback is not compared in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Gap {
    OnlyInBase,
    OnlyInCandidate,
    NoPairedValue,
    SomeUnpairedValues,
}

/// The first warning of each kind about a rare name, and how many more there were.
#[derive(Clone, Debug, Default)]
pub(super) struct RareWarnings(IndexMap<Gap, (String, u64)>);

impl RareWarnings {
    pub fn add(&mut self, gap: Gap, warning: String) {
        self.0.entry(gap).and_modify(|(_, more)| *more += 1).or_insert((warning, 0));
    }

    pub fn into_sentences(self) -> impl Iterator<Item = String> {
        self.0.into_values().map(|(first, more)| match more {
            0 => first,
            _ => format!("{first} The same goes for {}.", counted(more, "other rare name")),
        })
    }
}
