//! The line to one model or origin: deadlines, retries, and giving up on an endpoint that is down.

use std::error::Error;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use scorebox_model::{Environment, Failure, code};
use tokio::time::{Instant, sleep, sleep_until};

use crate::address::Forbidden;
use crate::throttle::{Traffic, Window};
use crate::{Notify, SetupError, lock};

const TIMEOUT_VARIABLES: [&str; 2] = ["SCOREBOX_REQUEST_TIMEOUT", "MLFLOW_GENAI_EVAL_LLM_TIMEOUT"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: usize = 8 << 20;
const MAX_FAILED_TRIES: u32 = 3;
const MAX_BUSY_TRIES: u32 = 20;
/// A longer `Retry-After` is a quota that has run out rather than a rate.
const MAX_PAUSE: Duration = Duration::from_secs(120);
/// An endpoint is given up on after this many pauses with no answer between them,
const MAX_PAUSES: u32 = 10;
/// or after this many failed calls, unless it has answered within `OUTAGE`.
const MAX_FAILED_CALLS: u32 = 32;
const OUTAGE: Duration = Duration::from_secs(120);
const NOTICE_INTERVAL: Duration = Duration::from_secs(5);

/// The deadline of one request.
pub(crate) fn timeout(environment: &Environment) -> Result<Duration, SetupError> {
    let Some(variable) = TIMEOUT_VARIABLES.iter().find_map(|name| environment.get(name)) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let seconds = variable.value.parse().ok().filter(|seconds| (0.001..1e6).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| SetupError::invalid(variable.name, "must be a number of seconds"))
}

/// What a failed try means for the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Setback {
    /// The endpoint asks everyone to slow down, perhaps for a given time.
    Busy(Option<Duration>),
    /// It failed in a way that may pass, perhaps after a given time.
    Passing(Option<Duration>),
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The request was sent, and no whole reply came.
    Lost,
    /// Another try would fail too, and so may other requests.
    Failed,
    /// This request is at fault.
    Refused,
    /// Every request would fail, as with a wrong key.
    Fatal,
}

#[derive(Debug)]
pub(crate) struct Trouble {
    pub setback: Setback,
    pub failure: Failure,
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self { setback: Setback::Refused, failure }
    }
}

pub(crate) struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: String,
    pub duration: Duration,
}

impl Response {
    /// The wait that the server asks for: `Retry-After` in seconds or as a date, or OpenAI's finer header.
    pub fn retry_after(&self) -> Option<Duration> {
        let header = |name: &str| self.headers.get(name)?.to_str().ok();
        let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().parse().ok()?).ok();
        let date =
            |text| (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
        let precise = header("retry-after-ms").and_then(seconds).map(|millis| millis / 1000);
        precise.or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| date(text))))
    }
}

pub(crate) struct Line {
    name: String,
    timeout: Duration,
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

impl Line {
    pub fn new(name: &str, timeout: Duration, traffic: Arc<Traffic>, notify: Notify) -> Self {
        let window = Window::new(traffic.concurrency);
        Self { name: name.to_owned(), timeout, traffic, window, notify, health: Mutex::default() }
    }

    /// A failure of this endpoint. `what` continues a sentence that begins with its name.
    pub fn trouble(&self, setback: Setback, what: impl std::fmt::Display) -> Trouble {
        Trouble { setback, failure: Failure::new(code::PROVIDER_ERROR, format!("{} {what}", self.name)) }
    }

    /// Runs `attempt` in its turn, and again while its trouble may pass.
    pub async fn persist<T, F>(&self, mut attempt: impl FnMut() -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<T, Trouble>>,
    {
        let (mut busy_tries, mut failed_tries) = (0, 0);
        loop {
            let place = self.window.enter().await;
            self.sit_out_pause().await?;
            let slot = self.traffic.slot().await;
            let started = Instant::now();
            let Trouble { setback, mut failure } = match attempt().await {
                Ok(answer) => {
                    self.count_answer();
                    return Ok(answer);
                }
                Err(trouble) => trouble,
            };
            let asked_wait = match setback {
                Setback::Refused => return Err(failure),
                Setback::Fatal => return Err(self.give_up(failure)),
                Setback::Failed => return Err(self.count_failure(failure)),
                Setback::Busy(wait) => {
                    busy_tries += 1;
                    self.pause(started, wait, &failure)?;
                    if busy_tries == MAX_BUSY_TRIES {
                        return Err(self.count_failure(failure));
                    }
                    continue;
                }
                Setback::Passing(wait) => wait,
                Setback::Unreachable | Setback::Lost => None,
            };
            // A server that answers others meanwhile is queueing, as local ones do.
            if setback == Setback::Lost && lock(&self.health).answered_at > Some(started) {
                self.window.narrow(started);
            }
            failed_tries += 1;
            if failed_tries == MAX_FAILED_TRIES {
                failure.message += &format!(" (tried {MAX_FAILED_TRIES} times)");
                return Err(self.count_failure(failure));
            }
            drop((slot, place));
            let wait = asked_wait.map_or_else(|| backoff(failed_tries), |wait| wait.min(MAX_PAUSE));
            self.announce_retry(&failure, wait);
            sleep(wait).await;
        }
    }

    /// Sends one request under the rate limit and the deadline, and reads the whole reply.
    pub async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<Response, Trouble> {
        self.traffic.pace().await;
        let started = Instant::now();
        let mut response = request.timeout(self.timeout).send().await.map_err(|error| self.broken(&error))?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(&error))? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_BODY_BYTES {
                return Err(self.trouble(Setback::Failed, format!("sent more than {} MiB", MAX_BODY_BYTES >> 20)));
            }
        }
        let (headers, body) = (std::mem::take(response.headers_mut()), String::from_utf8_lossy(&body).into_owned());
        Ok(Response { status: response.status(), headers, body, duration: started.elapsed() })
    }

    /// Explains a transport error by its root cause, as the outer ones repeat the URL and its query.
    pub fn broken(&self, error: &reqwest::Error) -> Trouble {
        let outer: &(dyn Error + 'static) = error;
        let cause = std::iter::successors(Some(outer), |&error| error.source()).last().unwrap_or(outer);
        if cause.is::<Forbidden>() {
            Failure::new(code::DENIED, cause.to_string()).into()
        } else if error.is_builder() {
            self.trouble(Setback::Refused, format!("cannot be called: {cause}"))
        } else if error.is_connect() {
            self.trouble(Setback::Unreachable, format!("cannot be reached: {cause}"))
        } else if error.is_timeout() {
            let (seconds, variable) = (self.timeout.as_secs_f64(), TIMEOUT_VARIABLES[0]);
            self.trouble(Setback::Lost, format!("did not answer in {seconds} s, which {variable} raises"))
        } else {
            self.trouble(Setback::Lost, format!("broke off its reply: {cause}"))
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
        let wait = asked_wait.unwrap_or_else(|| backoff(health.pauses));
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
        (health.answered_at, health.pauses, health.failed_calls) = (Some(Instant::now()), 0, 0);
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

/// About half a second after the first try, doubling up to half a minute.
fn backoff(tries: u32) -> Duration {
    Duration::from_millis(250 << tries.min(7)).mul_f64(0.75 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(name: &'static str, value: &str) -> Option<Duration> {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        Response { status: StatusCode::OK, headers, body: String::new(), duration: Duration::ZERO }.retry_after()
    }

    #[test]
    fn retry_after_is_read_in_each_form() {
        assert_eq!(wait("retry-after", "2"), Some(Duration::from_secs(2)));
        assert_eq!(wait("retry-after-ms", "250"), Some(Duration::from_millis(250)));
        let in_an_hour = (chrono::Utc::now() + Duration::from_secs(3600)).format("%a, %d %b %Y %T GMT").to_string();
        assert!((3500..=3600).contains(&wait("retry-after", &in_an_hour).unwrap().as_secs()));
        for nonsense in ["-1", "NaN", "1e99", "soon"] {
            assert_eq!(wait("retry-after", nonsense), None);
        }
    }
}
