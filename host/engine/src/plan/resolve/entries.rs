//! Which entries of a source a SPEC selects.

use anyhow::{Context, Result, bail, ensure};
use scorebox_model::text::{did_you_mean, excerpt};
use scorebox_model::{DerivedField, Entry, Kind, RowField, spelled};
use scorebox_registry::without_credentials;
use scorebox_store::MAX_SCORERS;
use scorebox_suite::Spec;

use super::offer::{Offer, python_module};
use super::resolver::Resolver;
use super::{config, meaning, names};
use crate::backend::Runner;

impl Resolver<'_> {
    /// The suite's scorers, with names that do not clash.
    pub fn scorers(&self) -> Result<Vec<Runner>> {
        let mut runners = Vec::new();
        for spec in &self.request.scorers {
            runners.extend(self.steps(spec, &self.offer(spec, Kind::Scorer)?, Kind::Scorer)?);
            ensure!(runners.len() <= MAX_SCORERS, "a run takes at most {MAX_SCORERS} scorers; split the suite");
        }
        names::separate(&mut runners)?;
        Ok(runners)
    }

    /// The one adapter that `spec` names.
    pub fn adapter(&self, spec: &Spec) -> Result<Runner> {
        let runner = self.offer(spec, Kind::Adapter).and_then(|offer| self.only_adapter(spec, &offer));
        let Some(module) = spec.source.strip_suffix(".py") else { return runner };
        runner.with_context(|| {
            let call = format!("{}:{}", python_module(module), spec.entry.as_deref().unwrap_or("FUNCTION"));
            format!("to call your app in its own Python, write 'python(call=\"{call}\")'; it cannot run as a plugin")
        })
    }

    /// The adapter that plays the user of `app`. Unlike an app, it is not on trial, and so takes the judges' model.
    pub fn user(&self, spec: &Spec, app: Option<&Runner>) -> Result<Runner> {
        let offer = self.offer(spec, Kind::Adapter)?;
        let mut spec = spec.clone();
        if offer.runtime.is_contained() {
            let default = || scorebox_broker::default_model(&self.engine.setup.environment);
            spec.model = Some(spec.model.or_else(|| self.request.model.clone()).unwrap_or_else(default));
        }
        let mut runner = self.only_adapter(&spec, &offer)?;
        if app.is_some_and(|app| app.step.name == runner.step.name) {
            runner.step.name += "_user";
        }
        Ok(runner)
    }

    fn only_adapter(&self, spec: &Spec, offer: &Offer) -> Result<Runner> {
        let mut runners = self.steps(spec, offer, Kind::Adapter)?;
        let runner = runners.remove(0);
        ensure!(runners.is_empty(), "{} has several adapters; pick one, as in {0}#{}", spec.source, runner.step.entry);
        let is_allowed = |field: &RowField| {
            matches!(field, RowField::Inputs(_) | RowField::Derived(DerivedField::Tags | DerivedField::History))
        };
        if let Some(need) = runner.step.plan.needs.iter().find(|need| !is_allowed(&need.field)) {
            bail!("the adapter {} asks for `{}`, but an adapter sees only inputs and tags", spec.label(), need.field);
        }
        Ok(runner)
    }

    /// A step for each entry of `kind` that `spec` selects from `offer`.
    pub fn steps(&self, spec: &Spec, offer: &Offer, kind: Kind) -> Result<Vec<Runner>> {
        let noun = if kind == Kind::Scorer { "scorer" } else { "adapter" };
        let is_file = offer.runtime.is_contained() && !offer.is_builtin;
        ensure!(
            is_file || spec.sha256.is_none(),
            "`sha256` pins a plugin's file, and `{}` has none; remove it",
            spec.source
        );
        let of_kind = || offer.entries.iter().filter(|(entry, _)| entry.kind == kind);
        let picked = spec.entry.as_ref().filter(|_| !offer.is_from_factory);
        let chosen: Vec<_> = of_kind().filter(|(entry, _)| picked.is_none_or(|name| entry.name == *name)).collect();
        let names = || of_kind().map(|(entry, _)| entry.name.as_str());
        let listed = || excerpt(&names().collect::<Vec<_>>().join(", "), 400);
        let left_out = if kind == Kind::Scorer && picked.is_none() { left_out_factories(spec, offer) } else { None };
        match (picked, chosen.len()) {
            (None, 0) if let Some(left_out) = left_out => bail!("{} has no scorers until {left_out}", spec.source),
            (Some(name), 0) => {
                bail!("{} has no {noun} `{name}`, only: {}{}", spec.source, listed(), did_you_mean(name, names()))
            }
            (None, 0) if offer.entries.is_empty() => bail!("{} has no {noun}s", spec.source),
            (None, 0) => bail!(
                "{} has no {noun}s; name scorers {how}",
                spec.source,
                how =
                    spelled!("with -s, and an adapter with --predict", "in `scorers`, and an adapter as `predict_fn`")
            ),
            (None, 2..) if spec.name.is_some() => {
                bail!("`name` fits one {noun}, but {} has {}; pick one with #NAME", spec.source, listed())
            }
            (None, _) if is_file => {
                self.engine.monitor.note(&format!("{}: found {}", without_credentials(&spec.source), listed()));
            }
            _ => {}
        }
        if let Some(left_out) = left_out {
            let source = without_credentials(&spec.source);
            self.engine
                .monitor
                .note(&format!("warning: {source} has further scorers, which are left out until {left_out}"));
        }
        if offer.runtime.is_contained() && !offer.is_from_factory {
            let entries: Vec<&Entry> = chosen.iter().map(|(entry, _)| entry).collect();
            config::check_keys(&spec.config, &entries).with_context(|| format!("in `{}`", spec.label()))?;
        }
        let is_selected = |entry: &Entry| {
            let name = spec.name.as_ref().unwrap_or(&entry.name);
            kind == Kind::Adapter || self.request.only.is_empty() || self.request.only.contains(name)
        };
        let selected = chosen.into_iter().filter(|(entry, _)| is_selected(entry));
        let mut runners = Vec::new();
        for (entry, plan) in selected {
            let runner = self.step(spec, offer, entry, plan.clone())?;
            meaning::check(&runner.step, kind).with_context(|| format!("in `{}`", runner.step.name))?;
            runners.push(runner);
        }
        Ok(runners)
    }
}

/// The end of a sentence that says how to run the scorers which only a function of the script makes.
fn left_out_factories(spec: &Spec, offer: &Offer) -> Option<String> {
    let factories = &offer.backend.plugin()?.description.factories;
    let names: Vec<&str> =
        factories.iter().filter(|factory| factory.is_left_out).map(|factory| &*factory.name).collect();
    let source = without_credentials(&spec.source);
    let first = excerpt(names.first()?, 100);
    Some(format!("you name the function that makes them ({}), as in {source}#{first}", excerpt(&names.join(", "), 400)))
}
