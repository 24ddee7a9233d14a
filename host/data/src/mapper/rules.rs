//! Decides once, from the start of a dataset, what becomes of each column.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::Picks;
use crate::columns::{EXPORT_MARK, Part, Target, base_name, is_result, same_name};

/// What becomes of a column, apart from what `--map` takes from it.
#[derive(Clone, PartialEq)]
pub enum Rule {
    /// Its values go to a target. Of rivals, the lowest rank wins.
    Fills(Target, usize),
    /// `--map` reads it, or it holds an exported run's results.
    Spent,
    /// Nothing reads it, which the user is told.
    Unused,
}

pub struct Rules {
    pub columns: IndexMap<String, Rule>,
    /// Alone, `answer` is as often the reference as the output.
    has_reference: bool,
    is_export: bool,
}

impl Rules {
    /// `layouts` are the different lists of columns that the first records have.
    pub fn new<'a>(layouts: impl Iterator<Item = &'a Vec<String>> + Clone, picks: &Picks) -> Self {
        let names = layouts.clone().flatten();
        let by_name = names.clone().filter(|name| !picks.takes(name)).filter_map(|name| Target::of_column(name));
        let mut parts = by_name.map(|(target, _)| target.part).chain(picks.0.iter().map(|pick| pick.target.part));
        let mut rules = Self {
            columns: IndexMap::new(),
            has_reference: parts.any(|part| part == Part::Expectations),
            is_export: names.clone().next().is_some_and(|first| first == EXPORT_MARK),
        };
        rules.columns = names.map(|name| (name.clone(), rules.for_name(name, picks))).collect();

        // A column that loses in one row is unused in all, so that it never stands in for a missing value.
        let mut losers = Vec::new();
        for layout in layouts {
            let mut winners = HashMap::new();
            for name in layout {
                let Rule::Fills(target, rank) = &rules.columns[name] else { continue };
                let winner = winners.entry(target).or_insert((*rank, name));
                if winner.1 != name {
                    losers.push(if *rank < winner.0 { std::mem::replace(winner, (*rank, name)).1 } else { name });
                }
            }
        }
        for name in losers {
            rules.columns[name] = if picks.reads(name) { Rule::Spent } else { Rule::Unused };
        }
        rules
    }

    /// The rule of a column from the start of the dataset, which is most likely the one at `position`.
    #[inline]
    pub fn get(&self, name: &str, position: usize) -> Option<&Rule> {
        match self.columns.get_index(position) {
            Some((column, rule)) if column == name => Some(rule),
            _ => self.columns.get(name),
        }
    }

    pub fn for_name(&self, name: &str, picks: &Picks) -> Rule {
        let is_free = !picks.takes(name) && (self.has_reference || !same_name(base_name(name), "answer"));
        match Target::of_column(name).filter(|(target, _)| is_free && !picks.fills(target)) {
            Some((target, rank)) => Rule::Fills(target, rank),
            None if picks.reads(name) || (self.is_export && is_result(name)) => Rule::Spent,
            None => Rule::Unused,
        }
    }
}
