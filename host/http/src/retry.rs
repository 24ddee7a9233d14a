//! Which failures are tried again, and after how long.

use std::time::Duration;

use reqwest::header::HeaderMap;

/// What a failed attempt means for the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RetryClass {
    /// The endpoint asks all its callers to slow down, perhaps for a given time. Only the caller knows who they are,
    /// so the pause is the caller's to make, at the start of each attempt.
    Throttled(Option<Duration>),
    /// The endpoint failed in a way that may pass, perhaps after a given time.
    Unavailable(Option<Duration>),
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The request was sent, and no whole reply came.
    NoReply,
    /// A reply came that is of no use, and may have been paid for.
    Garbled,
    /// Another attempt would fail too, and so may other requests.
    Permanent,
    /// This request is at fault.
    Refused,
    /// Every request would fail, as with a wrong key.
    Fatal,
}

impl RetryClass {
    /// Whether another attempt may succeed.
    pub fn is_transient(self) -> bool {
        !matches!(self, Self::Permanent | Self::Refused | Self::Fatal)
    }
}

/// The caller's own error, with its class.
#[derive(Debug)]
pub struct AttemptError<E> {
    /// Whether and when to try again.
    pub class: RetryClass,
    /// What to report if this attempt is the last.
    pub error: E,
}

/// An error that nobody classed is not retried.
impl<E> From<E> for AttemptError<E> {
    fn from(error: E) -> Self {
        Self { class: RetryClass::Refused, error }
    }
}

/// Waits that double with each failure.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The wait after one failure.
    pub first: Duration,
    /// Where the doubling ends.
    pub longest: Duration,
}

impl Backoff {
    /// The wait after so many `failures`, give or take a quarter so that callers who failed together spread out.
    pub fn after(self, failures: u32) -> Duration {
        let doubled = (self.first / 2).saturating_mul(2u32.saturating_pow(failures));
        doubled.min(self.longest).mul_f64(0.75 + fastrand::f64() / 2.0)
    }
}

/// How long one request keeps trying.
#[derive(Clone, Copy, Debug)]
pub struct RetryPolicy {
    /// The transient failures after which it ends, not counting throttled ones.
    pub max_failures: u32,
    /// The throttled attempts after which it ends.
    pub max_throttled: u32,
    /// The waits, unless the server names one.
    pub backoff: Backoff,
    /// No wait is longer, whatever the server asks for.
    pub max_wait: Duration,
}

impl RetryPolicy {
    /// Runs `attempt` until it succeeds, or returns its last error. If that is transient, the attempts ran out.
    pub async fn retry<T, E, F>(
        &self,
        mut attempt: impl FnMut() -> F,
        before_wait: impl Fn(&E, Duration),
    ) -> Result<T, AttemptError<E>>
    where
        F: Future<Output = Result<T, AttemptError<E>>>,
    {
        let mut throttled = 0;
        let mut failures = 0;
        loop {
            let failed = match attempt().await {
                Err(failed) if failed.class.is_transient() => failed,
                settled => return settled,
            };
            if let RetryClass::Throttled(_) = failed.class {
                throttled += 1;
                if throttled >= self.max_throttled {
                    return Err(failed);
                }
                continue;
            }
            failures += 1;
            if failures >= self.max_failures {
                return Err(failed);
            }
            let wait = match failed.class {
                RetryClass::Unavailable(Some(asked)) => asked,
                _ => self.backoff.after(failures),
            };
            let wait = wait.min(self.max_wait);
            before_wait(&failed.error, wait);
            tokio::time::sleep(wait).await;
        }
    }
}

/// The wait that a server asks for: `Retry-After` in seconds or as a date, or OpenAI's finer header.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    if let Some(thousandfold) = header("retry-after-ms").and_then(seconds) {
        return Some(thousandfold / 1000);
    }
    let text = header("retry-after")?;
    seconds(text).or_else(|| time_until(text))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

fn time_until(date: &str) -> Option<Duration> {
    let date = chrono::DateTime::parse_from_rfc2822(date).ok()?;
    (date.to_utc() - chrono::Utc::now()).to_std().ok()
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::RetryClass::*;
    use super::*;

    const MAX_WAIT: Duration = Duration::from_millis(2);

    /// Fails with each of `classes` and then succeeds. Gives the outcome, and the waits on the way.
    async fn retried(classes: &[RetryClass]) -> (Result<(), RetryClass>, Vec<Duration>) {
        let backoff = Backoff { first: Duration::ZERO, longest: Duration::ZERO };
        let policy = RetryPolicy { max_failures: 3, max_throttled: 2, backoff, max_wait: MAX_WAIT };
        let mut classes = classes.iter();
        let attempt =
            || std::future::ready(classes.next().map_or(Ok(()), |&class| Err(AttemptError { class, error: () })));
        let waits = RefCell::new(Vec::new());
        let outcome = policy.retry(attempt, |(), wait| waits.borrow_mut().push(wait)).await;
        (outcome.map_err(|failed| failed.class), waits.take())
    }

    #[tokio::test]
    async fn only_transient_failures_are_retried() {
        for class in [Throttled(None), Unavailable(None), Unreachable, NoReply] {
            assert_eq!(retried(&[class]).await.0, Ok(()));
        }
        for class in [Permanent, Refused, Fatal] {
            assert_eq!(retried(&[class]).await, (Err(class), vec![]));
        }
    }

    #[tokio::test]
    async fn failures_and_throttled_attempts_run_out_apart() {
        assert_eq!(retried(&[NoReply, Throttled(None), NoReply]).await.0, Ok(()));
        assert_eq!(retried(&[NoReply, NoReply, Unreachable]).await.0, Err(Unreachable));
        assert_eq!(retried(&[Throttled(None); 2]).await, (Err(Throttled(None)), vec![]));
    }

    #[tokio::test]
    async fn a_server_chooses_the_wait_up_to_the_cap() {
        let asked = [MAX_WAIT / 2, Duration::MAX].map(|wait| Unavailable(Some(wait)));
        assert_eq!(retried(&asked).await.1, [MAX_WAIT / 2, MAX_WAIT]);
    }

    #[test]
    fn the_backoff_doubles_up_to_its_longest() {
        let backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(30) };
        for (failures, seconds) in [(1, 1.0), (2, 2.0), (5, 16.0), (6, 30.0), (u32::MAX, 30.0)] {
            assert!((0.75..=1.25).contains(&(backoff.after(failures).as_secs_f64() / seconds)));
        }
    }

    fn wait(name: &'static str, value: &str) -> Option<Duration> {
        let mut headers = HeaderMap::new();
        headers.insert(name, value.parse().unwrap());
        retry_after(&headers)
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
