//! Settling one entry: its config, plan, limits and grants.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexSet;
use scorebox_data::Condition;
use scorebox_model::text::excerpt;
use scorebox_model::{Aggregation, BuiltinUse, Entry, FeedbackPlan, Kind, Limits, Object, Plan, Runtime, Step};
use scorebox_sandbox::Options;
use scorebox_suite::Spec;

use super::config;
use super::offer::Offer;
use super::resolver::Resolver;
use crate::backend::{Backend, PluginFile, Runner, check_delegated, check_name, program_config, refusal};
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
}

impl Resolver<'_> {
    /// The step for `entry` of the source that the user `named`.
    pub(super) fn step(&self, named: &Spec, offer: &Offer, entry: &Entry, plan: Option<Plan>) -> Result<Runner> {
        let name = named.name.clone().unwrap_or_else(|| entry.name.clone());
        let place =
            || if name == named.source { format!("in `{name}`") } else { format!("in `{name}` of {}", named.source) };
        let target = match &entry.builtin {
            Some(builtin) => self.delegate(named, builtin, offer.runtime).with_context(place)?,
            None => Target {
                spec: named.clone(),
                entry: entry.clone(),
                backend: offer.backend.clone(),
                is_builtin: offer.is_builtin,
            },
        };
        let mut step = self.plan(name.clone(), &target, offer.runtime, plan).with_context(place)?;

        let asked = step.plan.capabilities.take().unwrap_or(target.entry.capabilities);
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
            model: target.spec.model.clone().or_else(|| (entry.kind == Kind::Scorer).then(judge_model)),
            spec: &Spec { source: named.source.clone(), ..target.spec },
            asked: &asked,
            plugin_models: plugin_models.into_iter().collect(),
            // A judge that the user's own program declares is as good as named by the user.
            is_trusted: offer.is_builtin || offer.runtime != Runtime::Sandbox,
        };
        step.access = request.settle(self.request)?;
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
        if runtime == Runtime::Sandbox {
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
        Ok(Target { spec, entry, backend: self.sandboxed(file)?, is_builtin: true })
    }

    /// The step without its access. `told` is the plan of a program.
    fn plan(&self, name: String, target: &Target, runtime: Runtime, told: Option<Plan>) -> Result<Step> {
        let Target { spec, entry, .. } = target;
        let mut step = Step {
            name,
            source: spec.source.clone(),
            entry: entry.name.clone(),
            pass_if: spec.pass_if,
            direction: spec.direction,
            when: Condition::flatten(&spec.when)?,
            on_error: spec.on_error,
            isolation: spec.isolation,
            ..Step::default()
        };
        match target.backend.plugin() {
            Some(file) => {
                step.limits = self
                    .limits(spec, Limits { calls: target.is_builtin.then_some(BUILTIN_CALLS), ..Limits::default() });
                step.config = config::of_entry(entry, spec.config.clone());
                step.plan = configure(file, entry, &step.config, step.limits)?;
                step.digest = Some(file.digest.clone());
            }
            None => {
                step.limits = self.program_limits(spec);
                step.config = program_config(spec)?;
                step.plan = told.unwrap_or_default();
                step.runtime = runtime;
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
}

/// The plan of `entry` with `config`, from an instance that is granted nothing.
pub fn configure(file: &PluginFile, entry: &Entry, config: &Object, limits: Limits) -> Result<Plan> {
    let can_run = if entry.kind == Kind::Scorer { file.plugin.can_score() } else { file.plugin.can_predict() };
    ensure!(can_run, "the plugin describes it but does not export its interface; build it for the `plugin` world");
    let mut instance = file.plugin.instantiate(&Options { limits, ..Options::default() }).map_err(refusal)?;
    instance.configure(&entry.name, &serde_json::to_string(config)?).map_err(refusal)
}
