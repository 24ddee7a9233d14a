//! A guest's stdout and stderr. wasmtime's own pipe fails once it is full, and cannot be emptied between rows.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

/// The end is what is kept, because a traceback comes last.
const KEPT_BYTES: usize = 8 << 10;
/// Bounds what one `write-zeroes` allocates.
const MAX_WRITE_BYTES: usize = 64 << 10;

/// The end of what the current call printed. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Console(Arc<Mutex<Tail>>);

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    is_cut: bool,
}

impl Console {
    pub fn clear(&self) {
        let mut tail = self.tail();
        tail.bytes.clear();
        tail.is_cut = false;
    }

    pub fn text(&self) -> String {
        let mut tail = self.tail();
        let mark = if tail.is_cut { "…" } else { "" };
        format!("{mark}{}", String::from_utf8_lossy(tail.bytes.make_contiguous()).trim_end())
    }

    fn tail(&self) -> MutexGuard<'_, Tail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OutputStream for Console {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut tail = self.tail();
        tail.is_cut |= tail.bytes.len() + bytes.len() > KEPT_BYTES;
        tail.bytes.extend(&bytes[bytes.len().saturating_sub(KEPT_BYTES)..]);
        let excess = tail.bytes.len().saturating_sub(KEPT_BYTES);
        tail.bytes.drain(..excess);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Console {
    async fn ready(&mut self) {}
}

impl IsTerminal for Console {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Console {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
