//! The host side of `chat`, `embed`, `fetch`, `delegate` and `run-code`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::BoxFuture;
use indexmap::IndexMap;
use scorebox_data::{OwnedArguments, Selector, SessionView, View, complete_from_trace};
use scorebox_model::{BuiltinUse, Failure, Feedback, Json, Kind, Limits, Plan, Row, Scope, Step, code};
use scorebox_sandbox::{CodeRunner, Host, HostFunction, Options};
use serde::Deserialize;
use serde_json::json;

use super::children::{Children, SpareTests};
use super::outlet::{Outcall, Outlet};
use super::plugins::PluginFile;
use super::services::Services;
use crate::monitor::lock;

/// The calls that a plugin may make for one row unless the user allows more.
pub const DEFAULT_CALLS: u32 = 32;

/// Refuses what only the user may say about a built-in.
pub fn check_delegated(builtin: &BuiltinUse) -> Result<(), String> {
    if let Some(params) = &builtin.inference_params {
        scorebox_broker::plugin_params(params).map_err(|cause| cause.to_string())?;
    }
    match ["base_url", "extra_headers"].into_iter().find(|key| builtin.config.contains_key(*key)) {
        Some(key) => Err(format!(
            "its judge `{}` sets `{key}`, which a plugin may not choose; remove it there, and set it where you name the plugin",
            builtin.source
        )),
        None => Ok(()),
    }
}

/// Answers one instance's requests within its step's grants.
pub struct GrantedHost {
    services: Arc<Services>,
    limits: Limits,
    /// Those that it may read.
    folders: IndexMap<String, PathBuf>,
    spare_tests: Arc<SpareTests>,
    call: Mutex<Option<Arc<dyn Outlet>>>,
    /// Set when the instance is a built-in that another plugin delegated to.
    delegated: Option<BuiltinUse>,
    delegations: AtomicU32,
}

#[derive(Deserialize)]
struct Subject<'a> {
    #[serde(borrow, default)]
    row: Row<'a>,
    #[serde(borrow, default)]
    session: Vec<Json<'a>>,
}

impl GrantedHost {
    pub fn new(services: Arc<Services>, step: &Step, call: Option<Arc<dyn Outlet>>) -> Self {
        Self {
            services,
            limits: step.limits,
            folders: step.access.read.clone(),
            spare_tests: Arc::default(),
            call: Mutex::new(call),
            delegated: None,
            delegations: AtomicU32::new(0),
        }
    }

    /// What a built-in gets that this instance delegates to.
    fn options_for(&self, builtin: &BuiltinUse) -> Options {
        let host = Self {
            services: self.services.clone(),
            limits: self.limits,
            folders: self.folders.clone(),
            spare_tests: Arc::default(),
            call: Mutex::new(self.outlet()),
            delegated: Some(builtin.clone()),
            delegations: AtomicU32::new(0),
        };
        Options { limits: self.limits, host: Some(Arc::new(host)), ..Options::default() }
    }

    /// Starts over for another row of the same instance.
    pub fn connect(&self, call: Option<Arc<dyn Outlet>>) {
        *lock(&self.call) = call;
        self.delegations.store(0, Relaxed);
    }

    pub fn outlet(&self) -> Option<Arc<dyn Outlet>> {
        lock(&self.call).clone()
    }

    fn find_builtin(&self, request: &str) -> Result<(BuiltinUse, Arc<PluginFile>), Failure> {
        let builtin: BuiltinUse = serde_json::from_str(request).map_err(malformed)?;
        check_delegated(&builtin).map_err(|cause| Failure::new(code::DENIED, cause))?;
        let file = self.services.plugins.builtin(&builtin.source, &builtin.config).map_err(malformed)?;
        let is_scorer =
            |file: &Arc<PluginFile>| file.entry(&builtin.source).is_some_and(|entry| entry.kind == Kind::Scorer);
        let file = file
            .filter(is_scorer)
            .ok_or_else(|| malformed(format!("`{}` is not a built-in scorer", builtin.source)))?;
        Ok((builtin, file))
    }

    async fn delegate(&self, request: &str) -> Result<String, Failure> {
        // Time in the host does not count against the caller's timeout, so this is what bounds it.
        let most = self.limits.calls.unwrap_or(DEFAULT_CALLS);
        if self.delegations.fetch_add(1, Relaxed) >= most {
            let message = format!("it called more than {most} built-ins for one row; raise `limits.calls`");
            return Err(Failure::new(code::BUDGET_EXHAUSTED, message));
        }
        let (builtin, file) = self.find_builtin(request)?;
        let mut instance = file.plugin.instantiate_async(&self.options_for(&builtin)).await?;
        let plan = instance.configure(&builtin.source, Json::of(&builtin.config).get()).await?;
        let arguments = select(request, &plan)?;
        Ok(feedback_json(&builtin.source, &instance.score(&arguments.borrow()).await?))
    }

    fn delegate_now(&self, request: &str) -> Result<String, Failure> {
        let (builtin, file) = self.find_builtin(request)?;
        let mut instance = file.plugin.instantiate(&self.options_for(&builtin))?;
        let plan = instance.configure(&builtin.source, Json::of(&builtin.config).get())?;
        let arguments = select(request, &plan)?;
        Ok(feedback_json(&builtin.source, &instance.score(&arguments.borrow())?))
    }
}

impl Host for GrantedHost {
    fn call(&self, function: HostFunction, request: String) -> BoxFuture<'_, Result<String, Failure>> {
        async move {
            let outcall = match (function, &self.delegated) {
                (HostFunction::Delegate, None) => return self.delegate(&request).await,
                (HostFunction::Fetch, None) => Outcall::Fetch(request),
                (HostFunction::Chat, _) => Outcall::Chat(request),
                (HostFunction::Embed, _) => Outcall::Embed(request),
                (HostFunction::Delegate | HostFunction::Fetch, Some(_)) => return Err(denied(function)),
            };
            let outlet = self.outlet().ok_or_else(|| denied(function))?;
            outlet.send(outcall, self.delegated.as_ref()).await
        }
        .boxed()
    }

    fn call_now(&self, function: HostFunction, request: String) -> Result<String, Failure> {
        match function {
            HostFunction::Delegate if self.delegated.is_none() => self.delegate_now(&request),
            _ => Err(denied(function)),
        }
    }

    fn code_runner(&self, fuel: u64) -> Option<Box<dyn CodeRunner>> {
        Some(Box::new(Children::new(
            self.services.clone(),
            self.limits,
            self.folders.clone(),
            self.spare_tests.clone(),
            fuel,
        )))
    }
}

/// Waits for a call that may go out, on a thread that is not the runtime's.
pub fn block_on<T>(call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    scorebox_http::runtime().map_err(|cause| Failure::new(code::SCORER_ERROR, cause.to_string()))?.block_on(call)
}

fn denied(function: HostFunction) -> Failure {
    let (deed, capability) =
        if matches!(function, HostFunction::Fetch) { ("send a request", "http") } else { ("call a model", "llm") };
    let message = format!(
        "it tried to {deed}, which needs the capability `{capability}`: declared by it, and granted with `allow`"
    );
    Failure::new(code::DENIED, message)
}

fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(code::SCORER_ERROR, format!("cannot delegate: {cause}"))
}

/// The arguments for `plan` from the `{"row", "session"}` in `request`.
fn select(request: &str, plan: &Plan) -> Result<OwnedArguments, Failure> {
    let Subject { row, session } = serde_json::from_str(request).map_err(malformed)?;
    let selector = Selector::new(&plan.needs);
    let turn = |trace| Row { trace: Some(trace), expectations: row.expectations.clone(), ..Row::default() };
    let mut rows: Vec<Row<'_>> = match plan.scope {
        Scope::Session => session.into_iter().map(turn).collect(),
        Scope::Row => vec![row],
    };
    rows.iter_mut().try_for_each(complete_from_trace).map_err(malformed)?;
    Ok(match plan.scope {
        Scope::Session => OwnedArguments::from(&SessionView::new(&rows, None).arguments(&selector)?),
        Scope::Row => OwnedArguments::from(&View::new(&rows[0], None).arguments(&selector)?),
    })
}

/// The `feedback` of the scorer `name` as a JSON list, which is how `delegate` replies.
pub fn feedback_json(name: &str, feedback: &[Feedback]) -> String {
    let describe = |feedback: &Feedback| {
        json!({
            "name": feedback.name.as_deref().unwrap_or(name),
            "value": feedback.outcome.to_json(),
            "rationale": feedback.rationale,
            "error": feedback.outcome.failure(),
            "metadata": feedback.decode_extra().unwrap_or_default().metadata,
        })
    };
    feedback.iter().map(describe).collect::<serde_json::Value>().to_string()
}
