//! What Prometheus is told. No label comes from a request, so their number is bounded.

use std::time::Duration;

use hyper::StatusCode;
use prometheus::core::Collector;
use prometheus::{
    Gauge, GaugeVec, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, Opts, Registry, Result,
    TextEncoder, exponential_buckets,
};
use scorebox_engine::Results;
use scorebox_model::Step;
use scorebox_store::Call;

/// In the order of [`outcome`].
const OUTCOMES: [&str; 5] = ["error", "skipped", "failed", "passed", "measured"];

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    seconds: HistogramVec,
    queued: IntGauge,
    scorers: Vec<ScorerMetrics>,
}

struct ScorerMetrics {
    calls: [IntCounter; OUTCOMES.len()],
    /// For each declared feedback: its name, and the sum and the number of its values.
    values: Vec<(Option<String>, Gauge, IntCounter)>,
}

impl Metrics {
    pub fn new(steps: &[Step]) -> Result<Self> {
        let registry = Registry::new_custom(Some("scorebox".into()), None)?;
        let counters = |name, help, labels| registered(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let requests = counters("requests_total", "Requests, by their reply's status", &["path", "status"])?;
        let calls = counters("calls_total", "Calls of a scorer on a row", &["scorer", "outcome"])?;
        let counts = counters("feedback_values_total", "Values that count in a mean", &["feedback"])?;
        let sums = GaugeVec::new(Opts::new("feedback_values_sum", "The sum of those values"), &["feedback"])?;
        let sums = registered(&registry, sums)?;
        let seconds = HistogramOpts::new("request_seconds", "The time from a request's head to its reply");
        let seconds = HistogramVec::new(seconds.buckets(exponential_buckets(0.000_125, 2.0, 20)?), &["path"])?;
        let queued = IntGauge::new("queued_requests", "Requests that are being scored")?;

        let of_step = |step: &Step| ScorerMetrics {
            calls: OUTCOMES.map(|outcome| calls.with_label_values(&[&step.name, outcome])),
            values: Vec::from_iter(step.plan.feedback.iter().map(|declared| {
                let label = [step.feedback_name(&declared.name)];
                (declared.name.clone(), sums.with_label_values(&label), counts.with_label_values(&label))
            })),
        };
        Ok(Self {
            scorers: steps.iter().map(of_step).collect(),
            seconds: registered(&registry, seconds)?,
            queued: registered(&registry, queued)?,
            requests,
            registry,
        })
    }

    pub fn count_request(&self, path: &str, status: StatusCode, time: Duration) {
        self.requests.with_label_values(&[path, status.as_str()]).inc();
        self.seconds.with_label_values(&[path]).observe(time.as_secs_f64());
    }

    pub fn count_results(&self, results: &Results) {
        for (metrics, call) in results.rows().flat_map(|calls| self.scorers.iter().zip(calls)) {
            metrics.calls[outcome(call)].inc();
            for feedback in call.feedback() {
                let declared = metrics.values.iter().find(|(name, ..)| *name == feedback.name);
                if let Some(((_, sum, count), number)) = declared.zip(feedback.outcome.number()) {
                    sum.add(number);
                    count.inc();
                }
            }
        }
    }

    pub fn text(&self, queued: usize) -> String {
        self.queued.set(queued as i64);
        TextEncoder::new().encode_to_string(&self.registry.gather()).unwrap_or_default()
    }
}

fn registered<C: Collector + Clone + 'static>(registry: &Registry, collector: C) -> Result<C> {
    registry.register(Box::new(collector.clone()))?;
    Ok(collector)
}

fn outcome(call: &Call) -> usize {
    match call.feedback().iter().filter_map(|feedback| feedback.passed).min() {
        _ if call.failure().is_some() => 0,
        _ if call.feedback().is_empty() => 1,
        Some(false) => 2,
        Some(true) => 3,
        None => 4,
    }
}
