//! A process's standard input, and how far the process has read it. That tells its work from its start-up and its queue.

use std::io::{self, PipeReader};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::sync::mpsc;

use crate::monitor::lock;

/// How often to look whether something has been read. A latency can be too long by about this much.
pub const READ_POLL: Duration = Duration::from_millis(1);

pub struct Input {
    queue: Option<mpsc::UnboundedSender<String>>,
    queued_bytes: u64,
    /// Locked during a write, as the process may read those bytes and answer before they are counted.
    written_bytes: Arc<Mutex<u64>>,
    /// The process's end of the pipe, where the system can say how much waits in it.
    pub pipe: Option<PipeReader>,
}

impl Input {
    /// Starts `command` with a new input.
    #[cfg(unix)]
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let (reader, writer) = io::pipe()?;
        let writer = tokio::net::unix::pipe::Sender::from_owned_fd(writer.into())?;
        let child = command.stdin(reader.try_clone()?).spawn()?;
        Ok((child, Self::new(writer, Some(reader))))
    }

    /// Starts `command` with a new input.
    #[cfg(not(unix))]
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let mut child = command.stdin(std::process::Stdio::piped()).spawn()?;
        let writer = child.stdin.take().expect("it is piped");
        Ok((child, Self::new(writer, None)))
    }

    fn new(writer: impl AsyncWrite + Unpin + Send + 'static, pipe: Option<PipeReader>) -> Self {
        let (queue, texts) = mpsc::unbounded_channel();
        let written_bytes = Arc::<Mutex<u64>>::default();
        tokio::spawn(write_all(writer, texts, written_bytes.clone()));
        Self { queue: Some(queue), queued_bytes: 0, written_bytes, pipe }
    }

    /// Queues `text`, and returns the position of its first byte.
    pub fn send(&mut self, text: String) -> u64 {
        let position = self.queued_bytes;
        self.queued_bytes += text.len() as u64;
        if let Some(queue) = &self.queue {
            // If the process has gone, its exit says so.
            let _ = queue.send(text);
        }
        position
    }

    pub fn close(&mut self) {
        self.queue = None;
    }

    pub fn bytes_read(&self) -> u64 {
        let written = lock(&self.written_bytes);
        written.saturating_sub(self.pipe.as_ref().map_or(0, bytes_in))
    }

    /// Whether the process goes on reading. It is offered spaces, which JSON allows before the next request.
    pub async fn is_being_read(&mut self, patience: Duration) -> bool {
        let deadline = Instant::now() + patience;
        // A read that was already waiting takes the first, even if the process is otherwise frozen.
        for _ in 0..2 {
            let position = self.send(" ".to_owned());
            while self.bytes_read() <= position {
                if Instant::now() >= deadline {
                    return false;
                }
                tokio::time::sleep(READ_POLL).await;
            }
        }
        true
    }
}

async fn write_all(
    mut writer: impl AsyncWrite + Unpin,
    mut texts: mpsc::UnboundedReceiver<String>,
    written_bytes: Arc<Mutex<u64>>,
) -> io::Result<()> {
    while let Some(text) = texts.recv().await {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            let length = std::future::poll_fn(|context| {
                let mut written = lock(&written_bytes);
                Pin::new(&mut writer).poll_write(context, rest).map_ok(|length| {
                    *written += length as u64;
                    length
                })
            })
            .await?;
            rest = &rest[length..];
        }
        writer.flush().await?;
    }
    Ok(())
}

#[cfg(unix)]
fn bytes_in(pipe: &PipeReader) -> u64 {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0)
}

#[cfg(not(unix))]
fn bytes_in(_pipe: &PipeReader) -> u64 {
    0
}
