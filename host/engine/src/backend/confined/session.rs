//! One confined process: a request, the host's answers to what it asks meanwhile, and its reply.

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use scorebox_confine::{Message, Patience, Policy, Process, Stop};
use scorebox_model::text::excerpt;
use scorebox_model::{Access, Failure, Json, Limits, code};
use scorebox_sandbox::{
    Answered, CodeRunner, Host, HostFunction, Surroundings, out_of_memory, out_of_time, reported, too_much_output,
    with_printed,
};

use crate::backend::host::{GrantedHost, block_on};

/// Calls beyond the row's budget are refused one by one. A script that keeps asking is stopped after this many.
const SPARE_HOST_CALLS: u32 = 10_000;

/// What one request may use and reach.
pub struct Terms<'a> {
    pub limits: Limits,
    pub surroundings: &'a dyn Surroundings,
    /// Absent outside rows.
    pub host: Option<&'a GrantedHost>,
    pub stop: Option<&'a AtomicBool>,
}

pub struct Session {
    process: Process,
    /// The grants of the step whose rows it has seen. It serves no step with others, which could pass those rows on.
    pub served: Option<Access>,
    pub has_ended: bool,
}

impl Session {
    pub fn start(policy: &Policy) -> Result<Self, Failure> {
        let cannot_start =
            |cause| Failure::new(code::TRAP, format!("cannot start {} confined: {cause}", policy.program.display()));
        Ok(Self { process: Process::start(policy).map_err(cannot_start)?, served: None, has_ended: false })
    }

    pub fn ask(&mut self, kind: &str, text: &str, terms: &Terms<'_>) -> Result<Answered, Failure> {
        let mut code_runner = None;
        let outcome = self.converse(kind, text, terms, &mut code_runner);
        let printed = String::from_utf8_lossy(&self.process.take_printed()).trim_end().to_owned();
        self.has_ended = outcome.is_err();
        match outcome.and_then(|reply| reply) {
            Ok(replies) => Ok(Answered { replies, printed, needs_own_calls: code_runner.is_some() }),
            Err(failure) => Err(with_printed(failure, &printed)),
        }
    }

    pub fn peak_memory(&self) -> u64 {
        self.process.peak_memory()
    }

    /// After the outer error, the process cannot go on.
    fn converse(
        &mut self,
        kind: &str,
        text: &str,
        terms: &Terms<'_>,
        code_runner: &mut Option<Box<dyn CodeRunner>>,
    ) -> Result<Result<String, Failure>, Failure> {
        let limits = &terms.limits;
        let mut patience = Patience { time: limits.timeout(), output_bytes: limits.output_bytes, stop: terms.stop };
        let mut calls_left = limits.calls.unwrap_or(0).saturating_add(SPARE_HOST_CALLS);
        let mut denial = None;
        let request_bytes = text.len();
        let mut received = self.process.exchange(kind, text, &mut patience);
        loop {
            let Message { kind, text } = received.map_err(|stop| failure_of(stop, limits))?;
            let asked = Instant::now();
            let mut is_waiting = false;
            let answer = match (kind.as_str(), host_function(&kind)) {
                ("done", _) => return Ok(denial.map_or(Ok(text), Err)),
                ("failed", _) => {
                    let failure = serde_json::from_str(&text).map_err(|_| no_reply())?;
                    return Ok(Err(denial.unwrap_or_else(|| reported(failure))));
                }
                ("exhausted", _) => return Err(out_of_memory(limits.memory_bytes)),
                ("missing", _) => {
                    let checked = terms.surroundings.check_missing(&text);
                    denial = denial.or(checked.clone().err());
                    checked.map(|()| String::new())
                }
                ("run_code", _) => {
                    if code_runner.is_none() {
                        *code_runner = terms.host.and_then(|host| host.code_runner(limits.fuel_for(request_bytes)));
                    }
                    is_waiting = code_runner.as_ref().is_some_and(|runner| runner.has_time());
                    code_runner.as_mut().map_or_else(|| Err(closed(&kind)), |runner| runner.answer(&text))
                }
                (_, Some(function)) => {
                    calls_left = calls_left.checked_sub(1).ok_or_else(|| too_many_calls(&kind))?;
                    is_waiting = terms.host.is_some_and(|host| host.outlet().is_some());
                    match terms.host {
                        Some(host) if is_waiting => block_on(host.call(function, text)),
                        Some(host) => host.call_now(function, text),
                        None => Err(closed(&kind)),
                    }
                }
                _ => return Err(no_reply()),
            };
            if !is_waiting {
                patience.time =
                    patience.time.checked_sub(asked.elapsed()).ok_or_else(|| out_of_time(limits.timeout_ms))?;
            }
            received = match answer {
                Ok(reply) => self.process.exchange("done", &reply, &mut patience),
                Err(failure) => self.process.exchange("failed", Json::of(&failure).get(), &mut patience),
            };
        }
    }
}

fn host_function(name: &str) -> Option<HostFunction> {
    match name {
        "chat" => Some(HostFunction::Chat),
        "fetch" => Some(HostFunction::Fetch),
        "embed" => Some(HostFunction::Embed),
        "delegate" => Some(HostFunction::Delegate),
        _ => None,
    }
}

fn failure_of(stop: Stop, limits: &Limits) -> Failure {
    match stop {
        Stop::Time => out_of_time(limits.timeout_ms),
        Stop::Memory => out_of_memory(limits.memory_bytes),
        Stop::Output => too_much_output(limits.output_bytes),
        Stop::Holds(what) => {
            Failure::new(code::MEMORY_LIMIT, format!("the plugin holds more than {what}, which is a fixed limit"))
        }
        Stop::Ended(how) => Failure::new(code::TRAP, format!("the plugin {}", excerpt(&how, 300))),
    }
}

fn closed(function: &str) -> Failure {
    Failure::new(code::DENIED, format!("`{function}` is open only while a row is scored or predicted"))
}

fn no_reply() -> Failure {
    Failure::new(code::TRAP, "the plugin wrote something that is no reply")
}

fn too_many_calls(function: &str) -> Failure {
    let message = format!("the plugin calls `{function}` too often; raise the limit with `limits = {{ calls = … }}`");
    Failure::new(code::BUDGET_EXHAUSTED, message)
}
