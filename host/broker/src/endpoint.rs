//! One model or origin as a run sees it: deadlines, pauses, and giving up when it is down.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use scorebox_http::{AttemptError, Backoff, BodyError, RetryClass, RetryPolicy, root_cause, watch_body};
use scorebox_model::text::counted;
use scorebox_model::{Environment, Failure, code};
use tokio::time::{Instant, sleep_until};

use crate::address::Forbidden;
use crate::lock::lock;
use crate::throttle::{Traffic, Window};
use crate::{Notify, SetupError};

const TIMEOUT_VARIABLES: [&str; 2] = ["SCOREBOX_REQUEST_TIMEOUT", "MLFLOW_GENAI_EVAL_LLM_TIMEOUT"];
const TRIES_VARIABLE: &str = "SCOREBOX_REQUEST_TRIES";
/// For a failure that takes long, may have been paid for, or most likely means a wrong address.
const FEW_TRIES: u32 = 3;
const MAX_BODY_BYTES: usize = 8 << 20;
/// A longer `Retry-After` is a quota that has run out rather than a rate.
const MAX_PAUSE: Duration = Duration::from_secs(120);
const RETRIES: RetryPolicy = RetryPolicy {
    // `Endpoint::count_try` ends them.
    max_failures: u32::MAX,
    max_throttled: 20,
    backoff: Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(32) },
    max_wait: MAX_PAUSE,
};
/// An endpoint is given up on after this many pauses with no answer between them,
const MAX_PAUSES: u32 = 10;
/// or after this many failed calls, unless it has answered within `OUTAGE`.
const MAX_FAILED_CALLS: u32 = 32;
const OUTAGE: Duration = Duration::from_secs(120);
const NOTICE_INTERVAL: Duration = Duration::from_secs(5);

/// How long an endpoint is waited for.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    /// The deadline of one request.
    timeout: Duration,
    /// How often it is tried during an outage.
    tries: u32,
}

impl Patience {
    /// Enough for a model that reasons, and for an outage of a minute.
    pub const WITH_MODELS: Self = Self { timeout: Duration::from_secs(300), tries: 8 };
    pub const WITH_SERVERS: Self = Self { timeout: Duration::from_secs(60), tries: FEW_TRIES };

    pub fn as_set_in(mut self, environment: &Environment) -> Result<Self, SetupError> {
        if let Some(variable) = TIMEOUT_VARIABLES.iter().find_map(|name| environment.get(name)) {
            let seconds = variable.value.parse().ok().filter(|seconds| (0.001..1e6).contains(seconds));
            let seconds = seconds.ok_or_else(|| SetupError::invalid(variable.name, "must be a number of seconds"))?;
            self.timeout = Duration::from_secs_f64(seconds);
        }
        if let Some(tries) = environment.value(TRIES_VARIABLE) {
            let tries = tries.parse().ok().filter(|tries| *tries > 0);
            self.tries =
                tries.ok_or_else(|| SetupError::invalid(TRIES_VARIABLE, "must be a whole number above zero"))?;
        }
        Ok(self)
    }
}

pub(crate) type FailedAttempt = AttemptError<Failure>;

pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    pub duration: Duration,
    /// For each part of the body, how many lines it ended, and when it came.
    pub arrivals: Vec<(usize, Duration)>,
}

pub(crate) struct Endpoint {
    name: String,
    patience: Patience,
    traffic: Arc<Traffic>,
    window: Window,
    notify: Notify,
    health: Mutex<Health>,
}

#[derive(Default)]
struct Health {
    answered_at: Option<Instant>,
    paused_until: Option<Instant>,
    noticed_at: Option<Instant>,
    /// Both count from the last answer.
    pauses: u32,
    failed_calls: u32,
    given_up: Option<Failure>,
}

impl Endpoint {
    pub fn new(name: &str, patience: Patience, traffic: Arc<Traffic>, notify: Notify) -> Self {
        let window = Window::new(traffic.concurrency);
        Self { name: name.to_owned(), patience, traffic, window, notify, health: Mutex::default() }
    }

    pub fn is_given_up(&self) -> bool {
        lock(&self.health).given_up.is_some()
    }

    /// Lets calls through again, if it was given up on.
    pub fn try_again(&self) {
        let mut health = lock(&self.health);
        if health.given_up.take().is_some() {
            health.pauses = 0;
        }
    }

    /// A failure of this endpoint. `what` continues a sentence that begins with its name.
    pub fn failed(&self, class: RetryClass, what: impl std::fmt::Display) -> FailedAttempt {
        FailedAttempt { class, error: Failure::new(code::PROVIDER_ERROR, format!("{} {what}", self.name)) }
    }

    /// Runs `attempt` in its turn, and again while its failure is transient.
    pub async fn retry<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, FailedAttempt>>,
    {
        let tries = AtomicU32::new(0);
        let attempt = || async { self.in_turn(attempt()).await.map_err(|failed| self.count_try(failed, &tries)) };
        let outcome = RETRIES.retry(attempt, |failure, wait| self.announce_retry(failure, wait)).await;
        outcome
            .map_err(|failed| if failed.class.is_transient() { self.count_failure(failed.error) } else { failed.error })
    }

    /// Makes `failed` final if it has used up the `tries` of its class.
    fn count_try(&self, mut failed: FailedAttempt, tries: &AtomicU32) -> FailedAttempt {
        let most = match failed.class {
            RetryClass::Unavailable(_) => self.patience.tries,
            RetryClass::Unreachable if lock(&self.health).answered_at.is_some() => self.patience.tries,
            RetryClass::Unreachable | RetryClass::NoReply | RetryClass::Garbled => self.patience.tries.min(FEW_TRIES),
            _ => return failed,
        };
        let made = tries.fetch_add(1, Relaxed) + 1;
        if made < most {
            return failed;
        }
        failed.error.message += &format!(" (tried {})", counted(made.into(), "time"));
        FailedAttempt { class: RetryClass::Permanent, error: self.count_failure(failed.error) }
    }

    /// Waits for a turn, and notes the outcome before the turn ends, so that the next request already heeds it.
    async fn in_turn<T>(&self, attempt: impl Future<Output = Result<T, FailedAttempt>>) -> Result<T, FailedAttempt> {
        let _place = self.window.enter().await;
        self.sit_out_pause().await?;
        let _slot = self.traffic.slot().await;
        let started = Instant::now();
        let FailedAttempt { class, mut error } = match attempt.await {
            Ok(answer) => {
                self.count_answer();
                return Ok(answer);
            }
            Err(failed) => failed,
        };
        match class {
            RetryClass::Fatal => error = self.give_up(error),
            RetryClass::Permanent => error = self.count_failure(error),
            RetryClass::Throttled(wait) => self.pause(started, wait, &error)?,
            // A server that answers others meanwhile is queueing, as local ones do.
            RetryClass::NoReply if lock(&self.health).answered_at > Some(started) => _ = self.window.narrow(started),
            _ => {}
        }
        Err(FailedAttempt { class, error })
    }

    /// Sends one request under the rate limit and the deadline, and reads the whole reply.
    pub async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<Response, FailedAttempt> {
        self.traffic.pace().await;
        let started = Instant::now();
        let mut response =
            request.timeout(self.patience.timeout).send().await.map_err(|error| self.transport_failure(&error))?;
        let mut arrivals = Vec::new();
        let note = |part: &[u8]| match part.iter().filter(|byte| **byte == b'\n').count() {
            0 => {}
            lines => arrivals.push((lines, started.elapsed())),
        };
        let body = watch_body(&mut response, MAX_BODY_BYTES, note).await.map_err(|error| match error {
            BodyError::TooLarge => {
                self.failed(RetryClass::Permanent, format!("sent more than {} MiB", MAX_BODY_BYTES >> 20))
            }
            BodyError::Transport(error) => self.transport_failure(&error),
        })?;
        let body = String::from_utf8_lossy(&body).into_owned();
        let headers = std::mem::take(response.headers_mut());
        Ok(Response { status: response.status(), headers, body, duration: started.elapsed(), arrivals })
    }

    pub fn transport_failure(&self, error: &reqwest::Error) -> FailedAttempt {
        let cause = root_cause(error);
        if cause.is::<Forbidden>() {
            Failure::new(code::DENIED, cause.to_string()).into()
        } else if error.is_builder() {
            self.failed(RetryClass::Refused, format!("cannot be called: {cause}"))
        } else if error.is_connect() {
            self.failed(RetryClass::Unreachable, format!("cannot be reached: {cause}"))
        } else if error.is_timeout() {
            let seconds = self.patience.timeout.as_secs_f64();
            let variable = TIMEOUT_VARIABLES[0];
            self.failed(RetryClass::NoReply, format!("did not answer in {seconds} s, which {variable} raises"))
        } else {
            self.failed(RetryClass::NoReply, format!("broke off its reply: {cause}"))
        }
    }

    async fn sit_out_pause(&self) -> Result<(), Failure> {
        loop {
            let until = match &*lock(&self.health) {
                Health { given_up: Some(failure), .. } => return Err(failure.clone()),
                Health { paused_until: Some(until), .. } if *until > Instant::now() => *until,
                _ => return Ok(()),
            };
            sleep_until(until).await;
        }
    }

    fn pause(&self, started: Instant, asked_wait: Option<Duration>, failure: &Failure) -> Result<(), Failure> {
        let mut health = lock(&self.health);
        health.pauses += u32::from(self.window.narrow(started));
        let wait = asked_wait.unwrap_or_else(|| RETRIES.backoff.after(health.pauses));
        if health.pauses > MAX_PAUSES || wait > MAX_PAUSE {
            drop(health);
            let why = if wait > MAX_PAUSE {
                format!("it asks for a wait of {} s", wait.as_secs())
            } else {
                "waiting did not help".into()
            };
            return Err(self.give_up(Failure::new(&failure.code, format!("{} ({why})", failure.message))));
        }
        health.paused_until = health.paused_until.max(Some(Instant::now() + wait));
        drop(health);
        self.announce_retry(failure, wait);
        Ok(())
    }

    fn count_answer(&self) {
        self.window.widen();
        let mut health = lock(&self.health);
        health.answered_at = Some(Instant::now());
        health.pauses = 0;
        health.failed_calls = 0;
    }

    fn count_failure(&self, failure: Failure) -> Failure {
        let mut health = lock(&self.health);
        health.failed_calls += 1;
        let is_down =
            health.failed_calls >= MAX_FAILED_CALLS && health.answered_at.is_none_or(|at| at.elapsed() > OUTAGE);
        drop(health);
        if is_down { self.give_up(failure) } else { failure }
    }

    fn give_up(&self, failure: Failure) -> Failure {
        if lock(&self.health).given_up.replace(failure.clone()).is_none() {
            (self.notify)(&format!("{}; it is not called again in this run", failure.message));
        }
        failure
    }

    fn announce_retry(&self, failure: &Failure, wait: Duration) {
        let mut health = lock(&self.health);
        if health.noticed_at.is_none_or(|at| at.elapsed() > NOTICE_INTERVAL) {
            health.noticed_at = Some(Instant::now());
            drop(health);
            (self.notify)(&format!("{}; retrying in {:.1} s", failure.message, wait.as_secs_f64()));
        }
    }
}
