//! From what the user typed to steps that are ready to run. Whatever can be refused is refused here, before the run.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use scorebox_model::text::{did_you_mean, excerpt};
use scorebox_model::{Aggregation, BuiltinUse, Entry, FeedbackPlan, Kind, Limits, Object, Plan, Runtime, Step};
use scorebox_sandbox::{MAX_PLUGIN_BYTES, Options};
use scorebox_store::MAX_SCORERS;
use serde_json::Value;

use crate::grants::Request;
use crate::plugins::{PluginFile, builtin_entries, refusal};
use crate::runner::{Backend, Command, Program, Runner, check_delegated, check_name};
use crate::settings::keys_of;
use crate::{Engine, Spec, Suite};

/// MLflow's timeout for a scorer. The user's own program is more often slow than stuck.
const PROGRAM_TIMEOUT_MS: u64 = 300_000;
/// A built-in judge makes up to two calls for each document or turn.
const BUILTIN_CALLS: u32 = 1000;

pub struct Resolver<'a> {
    pub engine: &'a Engine,
    pub suite: &'a Suite,
    /// The caller's own programs, by the source that their specs give.
    pub programs: &'a HashMap<String, Arc<dyn Program>>,
}

/// What a source offers.
pub struct Offer {
    pub backend: Backend,
    pub runtime: Runtime,
    /// Only a program tells its plans before it is configured.
    pub entries: Vec<(Entry, Option<Plan>)>,
    pub is_builtin: bool,
}

impl Resolver<'_> {
    /// The suite's scorers, with names that do not clash.
    pub fn scorers(&self) -> Result<Vec<Runner>> {
        let mut runners = Vec::new();
        for spec in &self.suite.scorers {
            runners.extend(self.steps(spec, Kind::Scorer)?);
            ensure!(runners.len() <= MAX_SCORERS, "a run takes at most {MAX_SCORERS} scorers; split the suite");
        }
        separate_names(&mut runners)?;
        Ok(runners)
    }

    /// The one adapter that `spec` names.
    pub fn adapter(&self, spec: &Spec) -> Result<Runner> {
        let mut runners = self.steps(spec, Kind::Adapter)?;
        let runner = runners.remove(0);
        ensure!(runners.is_empty(), "{} has several adapters; pick one, as in {0}#{}", spec.source, runner.step.entry);
        let is_allowed = |field: &str| field == "tags" || field.split('.').next() == Some("inputs");
        if let Some(need) = runner.step.plan.needs.iter().find(|need| !is_allowed(&need.field)) {
            bail!("the adapter {} asks for `{}`, but an adapter sees only inputs and tags", spec.label(), need.field);
        }
        Ok(runner)
    }

    /// A step for each entry of `kind` that `spec` selects.
    pub fn steps(&self, spec: &Spec, kind: Kind) -> Result<Vec<Runner>> {
        let offer = self.offer(spec, kind)?;
        let noun = if kind == Kind::Scorer { "scorer" } else { "adapter" };
        let of_kind = || offer.entries.iter().filter(|(entry, _)| entry.kind == kind);
        let chosen: Vec<_> =
            of_kind().filter(|(entry, _)| spec.entry.as_ref().is_none_or(|name| entry.name == *name)).collect();
        let names = || of_kind().map(|(entry, _)| entry.name.as_str());
        let listed = || excerpt(&names().collect::<Vec<_>>().join(", "), 400);
        match (&spec.entry, chosen.len()) {
            (Some(name), 0) => {
                bail!("{} has no {noun} `{name}`, only: {}{}", spec.source, listed(), did_you_mean(name, names()))
            }
            (None, 0) if offer.entries.is_empty() => bail!("{} has no {noun}s", spec.source),
            (None, 0) => bail!("{} has no {noun}s; name scorers with -s, and an adapter with --predict", spec.source),
            (None, 2..) if spec.name.is_some() => {
                bail!("`name` fits one {noun}, but {} has {}; pick one with #NAME", spec.source, listed())
            }
            (None, _) if !offer.is_builtin && spec.source != Command::NAME => {
                self.engine.monitor.note(&format!("{}: found {}", spec.source, listed()));
            }
            _ => {}
        }
        let entries: Vec<&Entry> = chosen.iter().map(|(entry, _)| entry).collect();
        if offer.runtime == Runtime::Sandbox {
            check_config_keys(&spec.config, &entries).with_context(|| format!("in `{}`", spec.label()))?;
        }
        let is_selected = |entry: &Entry| {
            let name = spec.name.as_ref().unwrap_or(&entry.name);
            kind == Kind::Adapter || self.suite.only.is_empty() || self.suite.only.contains(name)
        };
        let step = |(entry, plan): &&(Entry, Option<Plan>)| match &entry.builtin {
            Some(builtin) => self.delegated_step(spec, &offer, entry, builtin),
            None => self.step(spec, spec, &offer, entry, plan.clone()),
        };
        chosen.iter().filter(|(entry, _)| is_selected(entry)).map(step).collect()
    }

    pub fn offer(&self, spec: &Spec, kind: Kind) -> Result<Offer> {
        if let Some((program, runtime)) = self.program(&spec.source, &program_config(spec)?)? {
            let entries = self.engine.runtime()?.block_on(program.entries(kind)).map_err(refusal);
            let entries = entries.with_context(|| spec.label())?.into_iter().map(|(entry, plan)| (entry, Some(plan)));
            return Ok(Offer {
                backend: Backend::Program(program),
                runtime,
                entries: entries.collect(),
                is_builtin: false,
            });
        }
        let builtin = self.engine.plugins()?.builtin(&spec.source, &spec.config)?;
        let is_builtin = builtin.is_some();
        let file = builtin.map_or_else(|| self.load(spec), Ok)?;
        let offered = file.description.entries.iter().filter(|entry| !is_builtin || entry.name == spec.source);
        let entries = offered.map(|entry| (entry.clone(), None)).collect();
        Ok(Offer { backend: Backend::Sandbox(file), runtime: Runtime::Sandbox, entries, is_builtin })
    }

    /// The unsandboxed program that `source` names, if it names one.
    pub fn program(&self, source: &str, config: &Object) -> Result<Option<(Arc<dyn Program>, Runtime)>> {
        Ok(match source {
            Command::NAME => Some((Arc::new(Command::new(config.clone()).context("in `command`")?), Runtime::Command)),
            _ => self.programs.get(source).map(|program| (program.clone(), Runtime::Caller)),
        })
    }

    fn load(&self, spec: &Spec) -> Result<Arc<PluginFile>> {
        let bytes = self.plugin_bytes(spec)?;
        if let Some(pinned) = &spec.sha256 {
            let actual = scorebox_model::digest(&bytes);
            ensure!(
                pinned.trim_start_matches("sha256:").eq_ignore_ascii_case(&actual),
                "{} has the digest {actual}, not the pinned {pinned}; if you expected it to change, update `sha256`",
                spec.source
            );
        }
        let compiling = || self.engine.monitor.note(&format!("Compiling {}, which happens once", spec.source));
        let file = self.engine.plugins()?.load(bytes, &self.limits(spec, Limits::default()), compiling);
        file.with_context(|| format!("cannot load {}", spec.source))
    }

    fn plugin_bytes(&self, spec: &Spec) -> Result<Vec<u8>> {
        let path = spec.folder.join(&spec.source);
        if !path.exists() && !spec.source.contains(['.', '/', '\\']) {
            let names = builtin_entries().map(|(name, _)| name).chain([Command::NAME]);
            let hint = did_you_mean(&spec.source, names);
            bail!("`{}` is neither a built-in (`scorebox scorers` lists them) nor a file{hint}", spec.source);
        }
        if path.is_dir() || scorebox_toolchain::is_source(&path) {
            let notify = self.engine.monitor.notify.clone();
            let options = scorebox_toolchain::Options {
                cache_dir: self.engine.setup.cache_dir.clone(),
                include: Vec::new(),
                offline: self.suite.offline,
                notify: Box::new(move |message| notify(message)),
            };
            return Ok(scorebox_toolchain::build(&path, &options)?);
        }
        let mut bytes = Vec::new();
        // One byte past the limit is enough for the sandbox to refuse it.
        fs_err::File::open(path)?.take(MAX_PLUGIN_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn limits(&self, spec: &Spec, defaults: Limits) -> Limits {
        spec.limits.or(&self.suite.limits).over(defaults)
    }

    /// The step for an entry that stands for a built-in, such as a `Correctness()` in a Python file.
    fn delegated_step(&self, named: &Spec, offer: &Offer, entry: &Entry, builtin: &BuiltinUse) -> Result<Runner> {
        let place = || format!("in `{}` of {}", entry.name, named.source);
        if offer.runtime == Runtime::Sandbox {
            check_delegated(builtin).map_err(|cause| anyhow!(cause)).with_context(place)?;
        }
        let mut spec = Spec {
            source: builtin.source.clone(),
            name: Some(named.name.clone().unwrap_or_else(|| entry.name.clone())),
            config: builtin.config.clone(),
            model: builtin.model.clone().or(named.model.clone()),
            aggregations: named.aggregations.clone().or(builtin.aggregations.clone()),
            ..named.clone()
        };
        spec.inference_params = builtin
            .inference_params
            .iter()
            .flatten()
            .chain(&named.inference_params)
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        if let Some(Value::String(url)) = spec.config.remove("base_url") {
            spec.base_url = Some(url);
        }
        spec.extra_headers.extend(
            spec.config
                .remove("extra_headers")
                .map(serde_json::from_value::<HashMap<_, _>>)
                .transpose()?
                .into_iter()
                .flatten(),
        );

        let file = self.engine.plugins()?.builtin(&spec.source, &spec.config)?;
        let target =
            file.as_ref().and_then(|file| file.entry(&spec.source)).filter(|target| target.kind == Kind::Scorer);
        let mut target =
            target.with_context(|| format!("`{}` is not a built-in scorer", spec.source)).with_context(place)?.clone();
        if target.capabilities.llm && offer.runtime == Runtime::Sandbox {
            // One grant covers the whole file, so its refusal lists the models of all the file's judges.
            let own_models = offer.entries.iter().flat_map(|(entry, _)| {
                entry.builtin.iter().flat_map(|builtin| &builtin.model).chain(&entry.capabilities.models)
            });
            target.capabilities.models = own_models.cloned().collect::<indexmap::IndexSet<_>>().into_iter().collect();
        }
        let backend = Backend::Sandbox(file.expect("it has the entry"));
        let builtin_offer = Offer {
            backend,
            runtime: Runtime::Sandbox,
            entries: Vec::new(),
            is_builtin: offer.runtime != Runtime::Sandbox,
        };
        let mut runner = self.step(&spec, named, &builtin_offer, &target, None).with_context(place)?;
        runner.step.access.approved_models.clear();
        runner.step.limits.calls.get_or_insert(BUILTIN_CALLS);
        Ok(runner)
    }

    /// `spec` says how to run `entry`, and `named` is what the user wrote, which the grants refer to.
    fn step(&self, spec: &Spec, named: &Spec, offer: &Offer, entry: &Entry, plan: Option<Plan>) -> Result<Runner> {
        let name = spec.name.clone().unwrap_or_else(|| entry.name.clone());
        check_name(&name).map_err(|cause| anyhow!("{}: {cause}", named.label()))?;
        let (limits, config, digest, mut plan) = match &offer.backend {
            Backend::Sandbox(file) => {
                let limits =
                    self.limits(spec, Limits { calls: offer.is_builtin.then_some(BUILTIN_CALLS), ..Limits::default() });
                let config = config_of(entry, &spec.config, std::ptr::eq(spec, named));
                let plan =
                    configure(file, entry, &config, limits).with_context(|| format!("cannot configure `{name}`"))?;
                (limits, config, Some(file.digest.clone()), plan)
            }
            Backend::Program(_) => {
                let limits = self.limits(spec, Limits { timeout_ms: PROGRAM_TIMEOUT_MS, ..Limits::default() });
                (limits, program_config(spec)?, None, plan.unwrap_or_default())
            }
        };
        for declared in &mut plan.feedback {
            declared.name.take_if(|declared| *declared == entry.name || *declared == name);
        }
        if plan.feedback.is_empty() && !plan.dynamic {
            plan.feedback.push(FeedbackPlan::default());
        }
        let mut plugin_names =
            plan.feedback.iter().flat_map(|declared| &declared.name).chain(&plan.custom_aggregations);
        plugin_names.try_for_each(|name| check_name(name)).map_err(|cause| anyhow!("{}: {cause}", named.label()))?;
        for warning in std::mem::take(&mut plan.warnings).iter().take(5) {
            self.engine.monitor.note(&format!("warning: {name}: {}", excerpt(warning, 400)));
        }

        let mut asked = plan.capabilities.take().unwrap_or_else(|| entry.capabilities.clone());
        asked.models.extend(
            entry.capabilities.models.iter().filter(|model| !asked.models.contains(model)).cloned().collect::<Vec<_>>(),
        );
        let judge_model = || {
            let fallback = || scorebox_broker::default_model(&self.engine.setup.environment);
            self.suite
                .model
                .clone()
                .or(asked.models.first().filter(|_| std::ptr::eq(spec, named)).cloned())
                .unwrap_or_else(fallback)
        };
        let model = spec.model.clone().or_else(|| (entry.kind == Kind::Scorer).then(judge_model));
        let grants = Spec { source: named.source.clone(), entry: named.entry.clone(), ..spec.clone() };
        let request = Request { name: &name, spec: &grants, asked: &asked, is_trusted: offer.is_builtin, model };
        let step = Step {
            access: request.settle(&self.suite.allow)?,
            aggregations: spec.aggregations.clone().or(plan.aggregations.take()).unwrap_or(vec![Aggregation::Mean]),
            source: spec.source.clone(),
            entry: entry.name.clone(),
            runtime: offer.runtime,
            prefixed: false,
            pass_if: spec.pass_if,
            isolation: spec.isolation,
            name,
            digest,
            config,
            plan,
            limits,
        };
        Runner::new(step, offer.backend.clone(), self.engine.plugins()?.clone()).with_context(|| named.label())
    }
}

/// The plan of `entry` with `config`, from an instance that is granted nothing.
pub fn configure(file: &PluginFile, entry: &Entry, config: &Object, limits: Limits) -> Result<Plan> {
    let can_run = if entry.kind == Kind::Scorer { file.plugin.can_score() } else { file.plugin.can_predict() };
    ensure!(can_run, "the plugin describes it but does not export its interface; build it for the `plugin` world");
    let mut instance = file.plugin.instantiate(&Options { limits, ..Options::default() }).map_err(refusal)?;
    instance.configure(&entry.name, &serde_json::to_string(config)?).map_err(refusal)
}

/// A program's config, with the folder that it runs in settled, so that `resume` works from anywhere.
fn program_config(spec: &Spec) -> Result<Object> {
    let mut config = spec.config.clone();
    let folder = Path::new(".").join(&spec.folder).join(config.get("cwd").and_then(Value::as_str).unwrap_or(""));
    config.insert("cwd".into(), std::path::absolute(folder)?.to_string_lossy().into());
    Ok(config)
}

/// The keys that `entry` takes, unless it takes any.
fn config_keys(entry: &Entry) -> Option<&Object> {
    let schema = entry.config.as_ref()?;
    let is_closed = schema.get("additionalProperties").is_none_or(|more| *more == false);
    schema.get("properties")?.as_object().filter(|_| is_closed)
}

/// The part of `config` that is for `entry`. Where a plugin's entries share one config, each gets the keys that it knows.
fn config_of(entry: &Entry, config: &Object, is_shared: bool) -> Object {
    let is_known = |key: &String| config_keys(entry).is_none_or(|keys| keys.contains_key(key));
    let is_for_entry = |key: &String| is_known(key) || (!is_shared && key != "description");
    config.iter().filter(|(key, _)| is_for_entry(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn check_config_keys(config: &Object, entries: &[&Entry]) -> Result<()> {
    let Some(known) = entries.iter().map(|entry| config_keys(entry)).collect::<Option<Vec<_>>>() else { return Ok(()) };
    let known: Vec<&str> = known.into_iter().flat_map(Object::keys).map(String::as_str).collect();
    // MLflow's scorers all take a description, which changes no result.
    let Some(unknown) = config.keys().find(|key| !known.contains(&key.as_str()) && *key != "description") else {
        return Ok(());
    };
    let host_keys = keys_of::<Spec>();
    let hint = did_you_mean(unknown, known.iter().copied().chain(host_keys.iter().map(String::as_str)));
    let takes = if known.is_empty() { "it has no config".to_owned() } else { format!("it takes {}", known.join(", ")) };
    bail!("unknown key `{unknown}` ({takes}){hint}")
}

/// Refuses two steps of one name, and moves feedback that several declare behind the name of each renamed one.
fn separate_names(runners: &mut [Runner]) -> Result<()> {
    let names_of = |step: &Step| -> Vec<String> {
        step.plan.feedback.iter().filter_map(|declared| declared.name.clone()).chain([step.name.clone()]).collect()
    };
    let all_names: Vec<String> = runners.iter().flat_map(|runner| names_of(&runner.step)).collect();
    let is_shared = |name: &String| all_names.iter().filter(|other| *other == name).count() > 1;
    let mut owners: HashMap<String, String> = HashMap::new();
    for Runner { step, .. } in runners {
        step.prefixed =
            step.name != step.entry && step.plan.feedback.iter().flat_map(|declared| &declared.name).any(is_shared);
        for name in step.plan.feedback.iter_mut().flat_map(|declared| &mut declared.name).filter(|_| step.prefixed) {
            *name = format!("{}/{name}", step.name);
        }
        let label =
            if step.source == step.entry { step.source.clone() } else { format!("{}#{}", step.source, step.entry) };
        for name in names_of(step) {
            if let Some(owner) = owners.insert(name.clone(), label.clone()) {
                bail!(
                    "{owner} and {label} both give the feedback `{name}`; rename one, as in '{label}(name=\"{name}_2\")'"
                );
            }
        }
    }
    Ok(())
}
