//! Makes demands of a dataset, and refuses it when one cannot be met.

use std::sync::atomic::Ordering::Relaxed;

use indexmap::{IndexMap, IndexSet};
use scorebox_model::RowField;

use super::Mapper;
use super::demands::{Demand, Purpose};
use super::explain::MissingArgument;
use super::rules::Rule;
use crate::columns::{Part, Target};
use crate::view::source_of;
use crate::{Condition, Error};

impl Mapper {
    /// Demands `field` for `step`, from the rows that its condition admits.
    pub fn demand_field(&mut self, step: &str, field: &RowField, among: &Condition) {
        if let Some(target) = source_of(field) {
            self.demand(target, Purpose::Argument { step: step.to_owned() }, among.clone());
        }
    }

    /// Demands the fields that a condition of `step` looks at, as a misspelt one would skip every row.
    pub fn demand_condition(&mut self, step: &str, condition: &Condition) {
        for target in condition.targets() {
            self.demand(target.clone(), Purpose::Condition { step: step.to_owned() }, Condition::default());
        }
    }

    /// Demands a tag to slice by.
    pub fn demand_slice(&mut self, tag: &str) {
        self.demand(Target::new(Part::Tags, Some(tag)), Purpose::Slice, Condition::default());
    }

    fn demand(&mut self, target: Target, purpose: Purpose, among: Condition) {
        self.demands.push(Demand { target, purpose, among, applies: false.into(), is_met: false.into() });
    }

    /// To be called after the last demand.
    ///
    /// # Errors
    ///
    /// With every demand that no row can meet, as far as that is already certain.
    pub fn check_demands(&self) -> Result<(), Error> {
        self.refuse(|demand| {
            demand.among.is_empty() && !demand.is_for_sessions() && self.is_certainly_absent(&demand.target)
        })
    }

    /// To be called once every row has been through [`Mapper::row`].
    ///
    /// # Errors
    ///
    /// If no row met a demand, or had the source of a `--map`.
    pub fn check_all_read(&self) -> Result<(), Error> {
        if let Some(pick) = self.unfound_picks().next() {
            return Err(self.unknown_source(pick).in_file(&self.name));
        }
        self.refuse(|demand| demand.applies.load(Relaxed) && !demand.is_met.load(Relaxed))
    }

    fn refuse(&self, is_unmet: impl Fn(&Demand) -> bool) -> Result<(), Error> {
        let mut arguments = IndexMap::new();
        let mut causes = IndexSet::new();
        for demand in self.demands.iter().filter(|demand| is_unmet(demand)) {
            match &demand.purpose {
                Purpose::Argument { step } => {
                    let missing =
                        MissingArgument { step, target: &demand.target, has_condition: !demand.among.is_empty() };
                    arguments.entry(&demand.target).or_insert(missing);
                }
                Purpose::Condition { step } => {
                    causes.insert(self.missing_key(&demand.target, &format!("for the `when` of `{step}`")));
                }
                Purpose::Slice => _ = causes.insert(self.missing_key(&demand.target, "to slice by")),
            }
        }
        if !arguments.is_empty() {
            causes.insert(self.missing_arguments(&Vec::from_iter(arguments.into_values())));
        }
        if causes.is_empty() {
            return Ok(());
        }
        if self.rules.columns.contains_key("scorers") {
            causes.insert("`scorers` is a key of suites, and a suite is written in TOML, as NAME.toml".to_owned());
        }
        Err(Error::new(Vec::from_iter(causes).join(". Also, ")).in_file(&self.name))
    }

    fn is_certainly_absent(&self, wanted: &Target) -> bool {
        let gives = |target: &Target| {
            target.part == wanted.part
                && (wanted.key.is_none() || target.key.is_none() || first_key(target) == first_key(wanted))
        };
        if self.filled.iter().any(gives) {
            return false;
        }
        if self.is_whole {
            return true;
        }
        let could_give = |target: &Target| {
            let stands_in = matches!(wanted.part, Part::Inputs | Part::Outputs | Part::Documents | Part::ToolCalls);
            gives(target) || target.part == Part::Trace || (target.part == Part::Messages && stands_in)
        };
        let is_open = |rule: &Rule| match rule {
            Rule::Fills(target, _) => could_give(target),
            Rule::Translated(readings) => readings.iter().any(|reading| {
                could_give(&reading.target)
                    || reading.other_parts().iter().any(|part| could_give(&Target::new(*part, None)))
            }),
            Rule::Spent | Rule::Unused => false,
        };
        let has_header = !self.layout.header.is_empty();
        has_header
            && !self.rules.columns.values().any(is_open)
            && !self.picks.0.iter().any(|pick| could_give(&pick.target))
    }
}

fn first_key(target: &Target) -> Option<&str> {
    Some(scorebox_syntax::path::split_first(target.key.as_ref()?).0)
}
