//! Makes demands of a dataset, and refuses it when one cannot be met.

use std::sync::atomic::Ordering::Relaxed;

use scorebox_model::RowField;

use super::Mapper;
use super::demands::{Demand, Purpose};
use super::rules::Rule;
use crate::columns::{Part, Target};
use crate::view::source_of;
use crate::{Condition, Error};

impl Mapper {
    /// Demands `field` for `step`, from the rows that its condition admits.
    ///
    /// # Errors
    ///
    /// If it is already certain that no row has it. The same goes for the other demands.
    pub fn demand_field(&mut self, step: &str, field: &RowField, among: &Condition) -> Result<(), Error> {
        let Some(target) = source_of(field) else { return Ok(()) };
        self.demand(target, Purpose::Argument { step: step.to_owned() }, among.clone())
    }

    /// Demands the fields that a condition of `step` looks at, as a misspelt one would skip every row.
    pub fn demand_condition(&mut self, step: &str, condition: &Condition) -> Result<(), Error> {
        for target in condition.targets() {
            self.demand(target.clone(), Purpose::Condition { step: step.to_owned() }, Condition::default())?;
        }
        Ok(())
    }

    /// Demands a tag to slice by.
    pub fn demand_slice(&mut self, tag: &str) -> Result<(), Error> {
        self.demand(Target::new(Part::Tags, Some(tag)), Purpose::Slice, Condition::default())
    }

    fn demand(&mut self, target: Target, purpose: Purpose, among: Condition) -> Result<(), Error> {
        let demand = Demand { target, purpose, among, applies: false.into(), is_met: false.into() };
        if demand.among.is_empty() && self.is_certainly_absent(&demand.target) {
            return Err(self.refusal(&demand));
        }
        self.demands.push(demand);
        Ok(())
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
        match self.demands.iter().find(|demand| demand.applies.load(Relaxed) && !demand.is_met.load(Relaxed)) {
            Some(unmet) => Err(self.refusal(unmet)),
            None => Ok(()),
        }
    }

    fn refusal(&self, demand: &Demand) -> Error {
        let cause = match &demand.purpose {
            Purpose::Argument { step } => self.missing_argument(step, &demand.target, !demand.among.is_empty()),
            Purpose::Condition { step } => self.missing_key(&demand.target, &format!("for the `when` of `{step}`")),
            Purpose::Slice => self.missing_key(&demand.target, "to slice by"),
        };
        Error::new(cause).in_file(&self.name)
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
        let by_name = self.rules.columns.values().filter_map(|rule| match rule {
            Rule::Fills(target, _) => Some(target),
            _ => None,
        });
        let mut columns = by_name.chain(self.picks.0.iter().map(|pick| &pick.target));
        let has_header = !self.layout.header.is_empty();
        has_header && !columns.any(|target| gives(target) || target.part == Part::Trace)
    }
}

fn first_key(target: &Target) -> Option<&str> {
    Some(scorebox_syntax::path::split_first(target.key.as_ref()?).0)
}
