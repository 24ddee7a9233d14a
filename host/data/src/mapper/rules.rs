//! Decides once, from the start of a dataset, what becomes of each column.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::Picks;
use crate::columns::{EXPORT_MARK, Part, Target, base_name, is_result, same_name};
use crate::dialects::{Dialects, Form, Reading};

/// What becomes of a column, apart from what `--map` takes from it.
#[derive(Clone, PartialEq)]
pub enum Rule {
    /// Its values go to a target. Of rivals, the lowest rank wins.
    Fills(Target, usize),
    /// Another tool's table says what it gives.
    Translated(Vec<Reading>),
    /// `--map` reads it, or it holds an exported run's results.
    Spent,
    /// Nothing reads it, which the user is told.
    Unused,
}

pub struct Rules {
    pub columns: IndexMap<String, Rule>,
    pub dialects: Dialects,
    /// Columns whose values are not conversations, though their names may say so, such as a count of `turns`.
    misnamed: HashSet<String>,
    /// Who fills each place: a column under one of our own names, or else the reading of this rank.
    owners: HashMap<Target, Option<usize>>,
    /// Alone, `answer` is as often the reference as the output.
    has_reference: bool,
    /// Whether the file has `inputs` of its own, which a stray `query` must not add to.
    has_inputs: bool,
    is_export: bool,
}

impl Rules {
    /// `layouts` are the different lists of columns that the first records have.
    pub fn new<'a>(
        layouts: impl Iterator<Item = &'a Vec<String>> + Clone,
        misnamed: HashSet<String>,
        picks: &Picks,
    ) -> Self {
        let names: IndexSet<&str> = layouts.clone().flatten().map(String::as_str).collect();
        let is_inputs = |name: &&str| base_name(name).split('.').next().and_then(Part::named) == Some(Part::Inputs);
        let mut rules = Self {
            columns: IndexMap::new(),
            dialects: Dialects::of(&Vec::from_iter(names.iter().copied().filter(|name| !misnamed.contains(*name)))),
            misnamed,
            owners: HashMap::new(),
            has_reference: false,
            has_inputs: names.iter().any(is_inputs),
            is_export: names.first() == Some(&EXPORT_MARK),
        };
        for name in names.iter().filter(|name| !picks.takes(name)) {
            rules.claim_places(name);
        }
        let mut places = rules.owners.keys().chain(picks.0.iter().map(|pick| &pick.target));
        rules.has_reference = places.any(|place| place.part == Part::Expectations);
        rules.columns = names.iter().map(|name| ((*name).to_owned(), rules.for_name(name, picks))).collect();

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

    fn claim_places(&mut self, name: &str) {
        if self.misnamed.contains(name) {
            return;
        }
        let claims = match self.dialects.readings(name) {
            Some(readings) => readings.into_iter().map(|reading| (reading.target, Some(reading.rank))).collect(),
            None if is_answer(name) => Vec::new(),
            None => Vec::from_iter(Target::of_column(name).map(|(target, _)| (target, None))),
        };
        for (target, rank) in claims {
            self.owners.entry(target).and_modify(|owner| *owner = rank.min(*owner)).or_insert(rank);
        }
    }

    pub fn for_name(&self, name: &str, picks: &Picks) -> Rule {
        let is_free = !picks.takes(name) && !self.misnamed.contains(name);
        match is_free.then(|| self.rule_by_name(name, picks)).flatten() {
            Some(rule) => rule,
            None if picks.reads(name) || (self.is_export && is_result(name)) => Rule::Spent,
            None => Rule::Unused,
        }
    }

    fn rule_by_name(&self, name: &str, picks: &Picks) -> Option<Rule> {
        if let Some(mut readings) = self.dialects.readings(name) {
            readings.retain(|reading| !picks.fills(&reading.target) && self.has_room_for(reading));
            return (!readings.is_empty()).then_some(Rule::Translated(readings));
        }
        let (target, rank) = Target::of_column(name)?;
        let is_translated = self.owners.get(&target).is_some_and(Option::is_some);
        if picks.fills(&target) || (is_answer(name) && (is_translated || !self.has_reference)) {
            return None;
        }
        Some(Rule::Fills(target, rank))
    }

    fn has_room_for(&self, reading: &Reading) -> bool {
        match reading.form {
            // These add to what is there.
            Form::Assertions | Form::System => true,
            _ if self.has_inputs && reading.target.part == Part::Inputs && !reading.is_variable() => false,
            _ => self.owners.get(&reading.target).is_none_or(|owner| *owner == Some(reading.rank)),
        }
    }
}

fn is_answer(name: &str) -> bool {
    same_name(base_name(name), "answer")
}
