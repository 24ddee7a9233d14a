//! Unsandboxed code, spoken to in [`lines`] of JSON.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use scorebox_model::{
    Arguments, Entry, Failure, Feedback, Json, Kind, Need, Object, Plan, RowField, Runtime, Step, code,
};

use super::interface::{Backend, Invocation};
use super::lines;
use super::partner::Partner;
use super::prediction::AppReply;
use super::program_config::portable_config;

/// One request to a [`Program`].
pub struct ProgramCall {
    /// Whether it asks for feedback or for outputs.
    pub kind: Kind,
    /// A JSON object.
    pub request: String,
    /// How long the program may work on it. Waiting for a turn does not count.
    pub timeout: Duration,
    /// Set for a turn of a conversation that the program may remember.
    pub partner: Option<Partner>,
}

/// What came of a [`ProgramCall`].
pub struct Exchanged {
    /// A JSON object with `value`, `feedback`, `outputs` or `error`.
    pub reply: Result<String, Failure>,
    /// How long the program worked on it.
    pub elapsed: Duration,
}

impl From<Failure> for Exchanged {
    fn from(failure: Failure) -> Self {
        Self { reply: Err(failure), elapsed: Duration::ZERO }
    }
}

/// The user's own code, outside the sandbox: a subprocess, or callbacks of the calling program.
#[async_trait]
pub trait Program: Send + Sync {
    /// Its entries of `kind`, each with its plan. `timeout` is that of its calls.
    async fn entries(&self, kind: Kind, timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure>;

    /// Makes one call to the entry `entry`.
    async fn exchange(&self, entry: &str, call: ProgramCall) -> Exchanged;
}

/// Stands for a program whose results are stored, and which is not at hand.
pub struct Absent;

#[async_trait]
impl Program for Absent {
    async fn entries(&self, _kind: Kind, _timeout: Duration) -> Result<Vec<(Entry, Plan)>, Failure> {
        Ok(Vec::new())
    }

    async fn exchange(&self, _entry: &str, _call: ProgramCall) -> Exchanged {
        Failure::new(code::DENIED, "a run folder cannot start its programs").into()
    }
}

/// A [`Program`] as a step's backend.
pub struct Unsandboxed(pub Arc<dyn Program>);

#[async_trait]
impl Backend for Unsandboxed {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Result<Vec<Feedback>, Failure> {
        lines::read_feedback(&ask_scorer(&*self.0, call.step, lines::request(arguments)).await?)
    }

    async fn predict(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> (AppReply, Duration) {
        let step = call.step;
        let mut request = lines::request(arguments);
        // A subprocess got its config when it started. One function of the caller's serves all runs of a matrix.
        if step.runtime == Runtime::Caller {
            request.insert_str(1, &format!("\"keywords\":{},", Json::of(&portable_config(&step.config)).get()));
        }
        let partner = call.partner.clone();
        let call = ProgramCall { kind: Kind::Adapter, request, timeout: step.limits.timeout(), partner };
        let Exchanged { reply, elapsed } = self.0.exchange(&step.entry, call).await;
        let reply = match reply {
            Ok(line) => lines::read_prediction(line),
            Err(failure) => AppReply { outputs: Err(failure), extra: None },
        };
        (reply, elapsed)
    }

    async fn aggregate(&self, call: &Invocation<'_>, name: &str, values: &[f64]) -> Result<f64, Failure> {
        lines::read_number(&ask_scorer(&*self.0, call.step, lines::reduction("aggregate", name, values)).await?)
    }
}

/// What a function of the caller's needs of a row, where the keys of `config` fill some of its parameters.
pub fn needs_beside(config: &Object, plan: &Plan) -> Vec<Need> {
    let keywords = portable_config(config);
    let is_filled = |need: &&Need| matches!(&need.field, RowField::Inputs(Some(name)) if keywords.contains_key(name));
    plan.needs.iter().filter(|need| !is_filled(need)).cloned().collect()
}

async fn ask_scorer(program: &dyn Program, step: &Step, request: String) -> Result<String, Failure> {
    let call = ProgramCall { kind: Kind::Scorer, request, timeout: step.limits.timeout(), partner: None };
    program.exchange(&step.entry, call).await.reply
}
