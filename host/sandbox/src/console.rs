//! A guest's stdout and stderr. wasmtime's own pipe fails once it is full, and cannot be emptied between rows.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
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
#[derive(Clone)]
pub(crate) struct Console(Arc<Printed>);

#[derive(Default)]
struct Printed {
    kept_bytes: usize,
    /// How many bytes were written. It spares a silent call the lock.
    count: AtomicUsize,
    tail: Mutex<VecDeque<u8>>,
}

impl Default for Console {
    fn default() -> Self {
        Self::keeping(KEPT_BYTES)
    }
}

impl Console {
    pub fn keeping(kept_bytes: usize) -> Self {
        Self(Arc::new(Printed { kept_bytes, ..Printed::default() }))
    }

    /// Empties it. Nothing, if more was printed than it keeps.
    pub fn take_whole(&self) -> Option<String> {
        let is_whole = self.0.count.load(Relaxed) <= self.0.kept_bytes;
        let text = is_whole.then(|| String::from_utf8_lossy(self.tail().make_contiguous()).into_owned());
        self.clear();
        text
    }

    pub fn append(&self, bytes: &[u8]) {
        self.0.count.fetch_add(bytes.len(), Relaxed);
        let mut tail = self.tail();
        tail.extend(&bytes[bytes.len().saturating_sub(self.0.kept_bytes)..]);
        let excess = tail.len().saturating_sub(self.0.kept_bytes);
        tail.drain(..excess);
    }

    #[inline]
    pub fn clear(&self) {
        if self.0.count.load(Relaxed) > 0 {
            self.0.count.store(0, Relaxed);
            self.tail().clear();
        }
    }

    pub fn text(&self) -> String {
        let mark = if self.0.count.load(Relaxed) > self.0.kept_bytes { "…" } else { "" };
        format!("{mark}{}", String::from_utf8_lossy(self.tail().make_contiguous()).trim_end())
    }

    fn tail(&self) -> MutexGuard<'_, VecDeque<u8>> {
        self.0.tail.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OutputStream for Console {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        // Unbuffered writers drop what one write does not take, and a child's output must be whole.
        Ok(MAX_WRITE_BYTES.max(self.0.kept_bytes + 1))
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
