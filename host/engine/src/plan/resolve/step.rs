//! Settling one entry: its config, plan, limits and grants.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexSet;
use scorebox_data::Condition;
use scorebox_model::text::excerpt;
use scorebox_model::{
    Access, Aggregation, BuiltinUse, Entry, FeedbackPlan, Isolation, Kind, Limits, Object, Plan, Runtime, Step,
};
use scorebox_suite::Spec;

use super::config;
use super::level::default_limits;
use super::offer::Offer;
use super::resolver::{Resolver, RowsFrom};
use crate::backend::{
    Backend, Runner, check_delegated, check_name, needs_beside, portable_config, program_config, refusal,
};
use crate::plan::grants::AccessRequest;

/// A built-in judge makes up to two calls for each document or turn.
const BUILTIN_CALLS: u32 = 1000;
const MAX_WARNINGS: usize = 5;

/// What really runs for an entry. It differs from what the user named where the entry stands for a built-in.
struct Target {
    spec: Spec,
    entry: Entry,
    backend: Arc<dyn Backend>,
    is_builtin: bool,
    runtime: Runtime,
    /// What it may read while it is configured.
    access: Access,
}

impl Resolver<'_> {
    /// The step for `entry` of the source that the user `named`.
    pub(super) fn step(&self, named: &Spec, offer: &Offer, entry: &Entry, plan: Option<Plan>) -> Result<Runner> {
        let name = named.name.clone().unwrap_or_else(|| entry.name.clone());
        let source = &named.source;
        let place = || if name == *source { format!("in `{name}`") } else { format!("in `{name}` of {source}") };
        let without_arguments = offer.is_from_factory.then(|| Spec { config: Object::new(), ..named.clone() });
        let named = without_arguments.as_ref().unwrap_or(named);
        let target = match &entry.builtin {
            Some(builtin) => self.delegate(named, builtin, offer.runtime).with_context(place)?,
            None => Target {
                spec: named.clone(),
                entry: entry.clone(),
                backend: offer.backend.clone(),
                is_builtin: offer.is_builtin,
                runtime: offer.runtime,
                access: offer.access.clone(),
            },
        };
        let mut step = self.plan(name.clone(), &target, plan).with_context(place)?;

        let asked = step.plan.capabilities.take().unwrap_or(target.entry.capabilities);
        if let Some(language) = asked.runs {
            self.engine.services(self.request.offline)?.runtime(language).with_context(place)?;
        }
        let is_isolation_open = target.spec.isolation.is_none();
        let judge_model = || {
            // One that names a model for each of its judges does not need the default one's credentials.
            let named_model = self.request.model.as_ref().or(asked.models.first().filter(|_| !asked.llm)).cloned();
            named_model.unwrap_or_else(|| scorebox_broker::default_model(&self.engine.setup.environment))
        };
        let models_of = |entry: &'_ Entry| {
            let own = entry.builtin.as_ref().and_then(|builtin| builtin.model.clone());
            entry.capabilities.models.clone().into_iter().chain(own)
        };
        let plugin_models: IndexSet<String> =
            offer.entries.iter().flat_map(|(entry, _)| models_of(entry)).chain(asked.models.clone()).collect();
        let request = AccessRequest {
            name: &name,
            model: target
                .spec
                .model
                .clone()
                .or_else(|| (entry.kind == Kind::Scorer && !asked.embeds).then(judge_model)),
            spec: &Spec { source: named.source.clone(), ..target.spec },
            asked: &asked,
            plugin_models: plugin_models.into_iter().collect(),
            // A judge that the user's own program declares is as good as named by the user.
            is_trusted: offer.is_builtin || !offer.runtime.is_contained(),
        };
        step.access = request.settle(self.request)?;
        // Both would otherwise keep something between calls that a row's author can write to.
        let keeps_a_process = step.runtime == Runtime::Confined && step.access.calls_out();
        if self.rows_from == RowsFrom::Strangers && is_isolation_open && (asked.runs.is_some() || keeps_a_process) {
            step.isolation = Isolation::Row;
        }
        if entry.kind == Kind::Adapter {
            ensure!(step.when.is_empty(), "the adapter `{name}` predicts every row; set `when` on the scorers");
            if step.access.model.is_some() {
                // The app is what is being tested, so a reply from an earlier run or row says nothing about it.
                step.access.cache = step.access.cache.or(Some(self.request.caches_app));
            }
        }
        Runner::new(step, target.backend).with_context(place)
    }

    /// The built-in that an entry stands for, such as a `Correctness()` in a Python file.
    fn delegate(&self, named: &Spec, builtin: &BuiltinUse, runtime: Runtime) -> Result<Target> {
        if runtime.is_contained() {
            check_delegated(builtin).map_err(|cause| anyhow!(cause))?;
        }
        let BuiltinUse { source, mut config, model, inference_params, aggregations } = builtin.clone();
        let base_url: Option<String> = serde_json::from_value(config.remove("base_url").unwrap_or_default())?;
        let headers: Option<HashMap<String, String>> =
            serde_json::from_value(config.remove("extra_headers").unwrap_or_default())?;
        let unknown = || format!("`{source}` is not a built-in scorer");
        let file = self.engine.plugins()?.builtin(&source, &config)?.with_context(unknown)?;
        let entry = file.entry(&source).filter(|entry| entry.kind == Kind::Scorer).with_context(unknown)?.clone();
        config::check_keys(&config, &[&entry])?;
        let user = named.clone();
        let spec = Spec {
            source,
            config,
            model: model.or(user.model),
            base_url: base_url.or(user.base_url),
            extra_headers: headers.into_iter().flatten().chain(user.extra_headers).collect(),
            inference_params: inference_params.into_iter().flatten().chain(user.inference_params).collect(),
            aggregations: user.aggregations.or(aggregations),
            ..user
        };
        let backend = self.builtin_backend(file)?;
        Ok(Target { spec, entry, backend, is_builtin: true, runtime: Runtime::Sandbox, access: Access::default() })
    }

    /// The step without its access. `told` is the plan of a program.
    fn plan(&self, name: String, target: &Target, told: Option<Plan>) -> Result<Step> {
        let Target { spec, entry, .. } = target;
        let mut step = Step {
            name: name.clone(),
            source: spec.source.clone(),
            entry: entry.name.clone(),
            pass_if: spec.pass_if,
            direction: spec.direction,
            when: Condition::flatten(&spec.when)?,
            on_error: spec.on_error,
            runtime: target.runtime,
            isolation: self.isolation(&name, target)?,
            ..Step::default()
        };
        match target.backend.plugin() {
            Some(file) => {
                let calls = target.is_builtin.then_some(BUILTIN_CALLS);
                step.limits = self.limits(spec, Limits { calls, ..default_limits(target.runtime) });
                step.config = config::of_entry(entry, spec.config.clone());
                let unsettled = Step { access: target.access.clone(), ..step.clone() };
                step.plan = Runner::new(unsettled, target.backend.clone())?.configure(entry.kind).map_err(refusal)?;
                step.digest = Some(file.digest.clone());
            }
            None => {
                step.limits = self.program_limits(spec);
                step.config = program_config(spec)?;
                step.plan = told.unwrap_or_default();
                if step.runtime == Runtime::Caller && entry.kind == Kind::Adapter {
                    config::check_keys(&portable_config(&step.config), &[entry])?;
                    step.plan.needs = needs_beside(&step.config, &step.plan);
                }
            }
        }
        let plan = &mut step.plan;
        for declared in &mut plan.feedback {
            declared.name.take_if(|declared| *declared == entry.name || *declared == step.name);
        }
        if plan.feedback.is_empty() && !plan.dynamic {
            plan.feedback.push(FeedbackPlan::default());
        }
        let names = plan.feedback.iter().flat_map(|declared| &declared.name).chain(&plan.custom_aggregations);
        names.chain([&step.name]).try_for_each(|name| check_name(name)).map_err(|cause| anyhow!(cause))?;
        for warning in std::mem::take(&mut plan.warnings).iter().take(MAX_WARNINGS) {
            self.engine.monitor.note(&format!("warning: {}: {}", step.name, excerpt(warning, 400)));
        }
        step.aggregations = spec.aggregations.clone().or(plan.aggregations.take()).unwrap_or(vec![Aggregation::Mean]);
        Ok(step)
    }

    /// The user's choice, or else one instance for the run if the scorer keeps state.
    fn isolation(&self, name: &str, target: &Target) -> Result<Isolation> {
        let is_plugins_scorer = target.entry.kind == Kind::Scorer && target.runtime.is_contained();
        let is_for_strangers = self.rows_from == RowsFrom::Strangers;
        let isolation = match (target.spec.isolation, &target.entry.state) {
            (Some(chosen), _) => chosen,
            (None, _) if target.is_builtin && self.rows_from != RowsFrom::Run => Isolation::Any,
            (None, Some(state)) if is_plugins_scorer => {
                let state = excerpt(state, 100);
                ensure!(
                    !is_for_strangers,
                    "it keeps state in `{state}`, which must not pass from one request or trace to the next; to have it \
                     start over each time, set isolation=\"chunk\""
                );
                self.engine
                    .monitor
                    .note(&format!("{name} keeps state in `{state}`, so one instance scores all rows in order"));
                Isolation::Run
            }
            // That is only the plugin's own word.
            (None, _) if target.entry.stateless && !is_for_strangers => Isolation::Any,
            (None, _) => Isolation::Chunk,
        };
        if isolation == Isolation::Run {
            ensure!(is_plugins_scorer, "`isolation = \"run\"` is for a plugin's scorers; remove it");
            ensure!(!is_for_strangers, "requests and live traces come in no order; remove `isolation = \"run\"`");
            ensure!(
                self.request.shard.is_none(),
                "it must see all rows in order, which a shard does not have; run it unsharded, or if its state is only a \
                 cache, set isolation=\"any\""
            );
        }
        Ok(isolation)
    }
}
