//! Reads bodies, so that neither a large nor a slow one costs other requests anything.

use std::time::Duration;

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE};
use hyper::{Request, StatusCode};
use scorebox_model::text::grouped;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::reply::Refusal;

/// For a request's head, and again for its body.
pub const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// How many bodies of the largest size may be in memory.
const LARGEST_HELD: usize = 64;

pub struct Bodies {
    max_bytes: usize,
    /// Counts the bytes that have arrived, so a client that sends little holds little.
    room: Semaphore,
}

/// It takes up room until it is dropped.
pub struct HeldBody<'a> {
    pub bytes: Vec<u8>,
    _room: Option<SemaphorePermit<'a>>,
}

impl Bodies {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, room: Semaphore::new(max_bytes.saturating_mul(LARGEST_HELD).min(Semaphore::MAX_PERMITS)) }
    }

    pub async fn read(&self, request: Request<Incoming>) -> Result<HeldBody<'_>, Refusal> {
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
        let media_type = header(CONTENT_TYPE).and_then(|value| value.split(';').next()).unwrap_or_default();
        if !media_type.trim().eq_ignore_ascii_case("application/json") || header(CONTENT_ENCODING).is_some() {
            let message = "send uncompressed JSON, with `Content-Type: application/json`";
            return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let too_slow = |_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
        tokio::time::timeout(READ_TIMEOUT, self.collect(request.into_body())).await.map_err(too_slow)?
    }

    async fn collect(&self, mut body: Incoming) -> Result<HeldBody<'_>, Refusal> {
        let mut bytes = Vec::new();
        let mut room: Option<SemaphorePermit<'_>> = None;
        self.check_size(body.size_hint().lower())?;
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(Refusal::malformed)?.into_data() else { continue };
            self.check_size((bytes.len() + data.len()) as u64)?;
            let more = self.room.try_acquire_many(data.len() as u32);
            let more = more.map_err(|_| Refusal::busy("too many large requests are in memory; try again"))?;
            match &mut room {
                Some(room) => room.merge(more),
                None => room = Some(more),
            }
            bytes.extend_from_slice(&data);
        }
        // Some Windows tools start their text with one.
        if bytes.starts_with("\u{feff}".as_bytes()) {
            bytes.drain(..3);
        }
        Ok(HeldBody { bytes, _room: room })
    }

    fn check_size(&self, bytes: u64) -> Result<(), Refusal> {
        if bytes <= self.max_bytes as u64 {
            return Ok(());
        }
        let most = grouped(self.max_bytes as u64);
        Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body has over {most} bytes; send less, or raise --max-body"),
        ))
    }
}
