//! What a process writes: the lines of its standard output, and the end of its log.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::sync::mpsc;

use crate::monitor::lock;

pub const MAX_LINE_BYTES: usize = 64 << 20;
const KEPT_LOG_BYTES: usize = 8 << 10;
const QUEUED_LINES: usize = 16;

pub enum Output {
    Line {
        text: String,
        at: Instant,
    },
    /// A line passed [`MAX_LINE_BYTES`], and nothing more is read.
    TooLong,
}

pub fn read_lines(stdout: ChildStdout) -> mpsc::Receiver<Output> {
    let (sender, lines) = mpsc::channel(QUEUED_LINES);
    tokio::spawn(async move {
        let mut stdout = BufReader::new(stdout);
        loop {
            let mut bytes = Vec::new();
            let read = (&mut stdout).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut bytes).await;
            if !matches!(read, Ok(1..)) {
                break;
            }
            bytes.pop_if(|last| *last == b'\n');
            if bytes.len() > MAX_LINE_BYTES {
                let _ = sender.send(Output::TooLong).await;
                break;
            }
            let text = String::from_utf8(bytes).unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into());
            // .NET begins its output with a byte order mark.
            let text = if let Some(rest) = text.strip_prefix('\u{feff}') { rest.to_owned() } else { text };
            if sender.send(Output::Line { text, at: Instant::now() }).await.is_err() {
                break;
            }
        }
    });
    lines
}

/// The end of standard error, and of the lines of standard output that were no replies.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    pub async fn follow(self, mut stderr: ChildStderr) {
        let mut block = [0; 4096];
        while let Ok(length @ 1..) = stderr.read(&mut block).await {
            self.append(&block[..length]);
        }
    }

    pub fn append(&self, bytes: &[u8]) {
        let mut tail = lock(&self.0);
        tail.extend_from_slice(&bytes[bytes.len().saturating_sub(KEPT_LOG_BYTES)..]);
        let excess = tail.len().saturating_sub(KEPT_LOG_BYTES);
        tail.drain(..excess);
    }

    pub fn clear(&self) {
        lock(&self.0).clear();
    }

    pub fn text(&self) -> Option<String> {
        let tail = lock(&self.0);
        (!tail.is_empty()).then(|| String::from_utf8_lossy(&tail).into_owned())
    }
}
