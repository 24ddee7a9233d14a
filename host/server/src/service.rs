//! What each path does.

use std::time::Instant;

use anyhow::Result;
use bytes::Bytes;
use hyper::body::Incoming;
use hyper::header::ALLOW;
use hyper::{Method, Request, StatusCode};
use scorebox_analysis::ResultWriter;
use scorebox_data::Batch;
use scorebox_engine::{Live, Results};
use scorebox_model::Step;
use scorebox_model::text::grouped;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::body::Bodies;
use crate::door::Door;
use crate::guardrail::{self, GuardrailRequest};
use crate::metrics::Metrics;
use crate::options::ServeOptions;
use crate::reply::{self, Refusal, Response};

const SCORE: &str = "/score";
const GUARDRAIL: &str = "/beta/litellm_basic_guardrail_api";
const HEALTH: &str = "/health";
const SCORERS: &str = "/scorers";
const METRICS: &str = "/metrics";
const OPENAPI: &str = "/openapi.json";
const PATHS: [&str; 6] = [SCORE, GUARDRAIL, HEALTH, SCORERS, METRICS, OPENAPI];

/// Reading more than this would keep other connections waiting, so their tasks are first moved to another thread.
const QUICK_BYTES: usize = 64 << 10;

pub struct Service {
    live: Live,
    door: Door,
    bodies: Bodies,
    queue: Semaphore,
    max_queue: usize,
    max_body_bytes: usize,
    max_batch_rows: usize,
    writer: ResultWriter,
    metrics: Metrics,
    descriptions: Bytes,
    openapi: Bytes,
}

impl Service {
    pub fn new(live: Live, door: Door, options: &ServeOptions) -> Result<Self> {
        let mut openapi: Value = serde_json::from_str(include_str!("openapi.json"))?;
        openapi["info"]["version"] = env!("CARGO_PKG_VERSION").into();
        Ok(Self {
            door,
            bodies: Bodies::new(options.max_body_bytes),
            queue: Semaphore::new(options.max_queue),
            max_queue: options.max_queue,
            max_body_bytes: options.max_body_bytes,
            max_batch_rows: options.max_batch_rows,
            writer: ResultWriter::new(live.steps().to_vec()),
            metrics: Metrics::new(live.steps())?,
            descriptions: live.steps().iter().map(describe).collect::<Value>().to_string().into(),
            openapi: openapi.to_string().into(),
            live,
        })
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Response {
        let began = Instant::now();
        let path = PATHS.into_iter().find(|path| *path == request.uri().path());
        let response = self.route(path, request).await.unwrap_or_else(Refusal::into_response);
        self.metrics.count_request(path.unwrap_or("other"), response.status(), began.elapsed());
        response
    }

    async fn route(&self, path: Option<&str>, request: Request<Incoming>) -> Result<Response, Refusal> {
        self.door.admit(request.headers())?;
        // A load balancer's probe has no token.
        if path != Some(HEALTH) {
            self.door.check_token(request.headers())?;
        }
        let wrong_method = |allowed| {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format!("this path takes {allowed}")).with(ALLOW, allowed)
        };
        match (path, request.method()) {
            (None, _) => Err(Refusal::new(StatusCode::NOT_FOUND, format!("the paths are {}", PATHS.join(", ")))),
            (Some(SCORE), &Method::POST) => self.score(request).await,
            (Some(GUARDRAIL), &Method::POST) => self.guard(request).await,
            (Some(SCORE | GUARDRAIL), _) => Err(wrong_method("POST")),
            (Some(HEALTH), &Method::GET | &Method::HEAD) => Ok(reply::json(r#"{"status":"ok"}"#)),
            (Some(SCORERS), &Method::GET | &Method::HEAD) => Ok(reply::json(self.descriptions.clone())),
            (Some(OPENAPI), &Method::GET | &Method::HEAD) => Ok(reply::json(self.openapi.clone())),
            (Some(METRICS), &Method::GET | &Method::HEAD) => {
                let queued = self.max_queue - self.queue.available_permits();
                Ok(reply::typed(prometheus::TEXT_FORMAT, self.metrics.text(queued)))
            }
            _ => Err(wrong_method("GET, HEAD")),
        }
    }

    async fn score(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let mut body = self.bodies.read(request).await?;
        let bytes = std::mem::take(&mut body.bytes);
        let is_list = bytes.trim_ascii_start().starts_with(b"[");
        let size = bytes.len();
        let cut = || if is_list { Batch::of_list(&bytes) } else { Batch::of_rows([bytes]) }.map_err(Refusal::malformed);
        let results = self.results(size, cut).await?;
        let mut out = Vec::with_capacity(256);
        match results.rows().next() {
            Some(calls) if !is_list => self.writer.write_row(calls, &mut out),
            _ => self.writer.write_rows(results.rows(), &mut out),
        }
        Ok(reply::json(out))
    }

    async fn guard(&self, request: Request<Incoming>) -> Result<Response, Refusal> {
        let body = self.bodies.read(request).await?;
        let cut = || {
            let asked: GuardrailRequest<'_> = serde_json::from_slice(&body.bytes).map_err(Refusal::malformed)?;
            let parts = asked.parts();
            self.check_rows(parts.len())?;
            if parts.len().saturating_mul(asked.shared_bytes()) > self.max_body_bytes.saturating_mul(4) {
                let message = "its messages are too long to go with each of its texts; raise --max-body";
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
            }
            Batch::of_rows(parts.into_iter().map(|part| asked.row(part))).map_err(Refusal::malformed)
        };
        let results = self.results(body.bytes.len(), cut).await?;
        Ok(reply::json(guardrail::decision(self.live.steps(), &results)))
    }

    /// Scores the rows that `cut` finds in a body of `size` bytes.
    async fn results(&self, size: usize, cut: impl FnOnce() -> Result<Batch, Refusal>) -> Result<Results, Refusal> {
        let _place = self
            .queue
            .try_acquire()
            .map_err(|_| Refusal::busy("the queue is full; try again, or raise --max-queue"))?;
        let start = || {
            let batch = cut()?;
            self.check_rows(batch.len())?;
            self.live.start(&batch).map_err(Refusal::malformed)
        };
        let pending = if size > QUICK_BYTES { tokio::task::block_in_place(start) } else { start() }?;
        let results = pending.results().await;
        self.metrics.count_results(&results);
        Ok(results)
    }

    fn check_rows(&self, rows: usize) -> Result<(), Refusal> {
        if rows <= self.max_batch_rows {
            return Ok(());
        }
        let most = grouped(self.max_batch_rows as u64);
        Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("it has over {most} rows; send fewer, or raise --max-batch"),
        ))
    }
}

/// Without its source, config and access, which may hold paths and keys.
fn describe(step: &Step) -> Value {
    let feedback = step.plan.feedback.iter().map(|declared| {
        let name = step.feedback_name(&declared.name);
        json!({ "name": name, "min": declared.min, "max": declared.max, "direction": step.stated_direction(name) })
    });
    json!({
        "name": step.name,
        "entry": step.entry,
        "digest": step.digest,
        "runtime": step.runtime,
        "scope": step.plan.scope,
        "needs": step.plan.needs,
        "feedback": feedback.collect::<Value>(),
        "pass_if": step.pass_if,
    })
}
