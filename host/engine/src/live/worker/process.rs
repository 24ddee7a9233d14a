//! One life of the worker process, as its parent sees it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use scorebox_model::{BuiltinUse, Failure, code};
use scorebox_sandbox::Surroundings;
use scorebox_store::Call;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::{mpsc, oneshot};

use super::messages::{MAX_FRAME_BYTES, Order, Question, Report, frame};
use crate::backend::{Outlet, PluginFile, check_delegated};
use crate::monitor::lock;

const PIPE_BUFFER_BYTES: usize = 64 << 10;

pub type Done = Result<Vec<Call>, Failure>;

/// What each life starts from.
pub struct Launch {
    pub command: Vec<OsString>,
    pub briefing: Vec<u8>,
    pub plugins: Vec<PluginFile>,
    /// By the scorers' positions.
    pub surroundings: Vec<Option<Arc<dyn Surroundings>>>,
    pub notify: Arc<dyn Fn(&str) + Send + Sync>,
}

/// The process ends when this is dropped.
pub struct Process {
    frames: mpsc::UnboundedSender<Vec<u8>>,
    orders: Arc<Mutex<Orders>>,
}

#[derive(Default)]
struct Orders {
    count: u64,
    open: HashMap<u64, OpenOrder>,
    has_ended: bool,
}

struct OpenOrder {
    done: oneshot::Sender<Done>,
    outlet: Option<Arc<dyn Outlet>>,
}

impl Process {
    /// Orders may follow at once. The receiver hears when it is ready, or why it is not.
    pub fn start(launch: &Arc<Launch>, scratch: &Path) -> io::Result<(Self, oneshot::Receiver<Done>)> {
        let runtime = scorebox_http::runtime()?;
        let _entered = runtime.enter();
        let (program, arguments) = launch.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        // Some builds of Python do not start without that variable.
        let libraries = std::env::var_os("LD_LIBRARY_PATH").map(|path| ("LD_LIBRARY_PATH", path));
        command.args(arguments).current_dir(scratch).env_clear().env("TMPDIR", scratch).envs(libraries);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;

        let (frames, unsent) = mpsc::unbounded_channel();
        let process = Self { frames, orders: Arc::default() };
        let (_, ready) = process.open(None);
        runtime.spawn(write(child.stdin.take().expect("it is piped"), launch.clone(), unsent));
        let reader =
            Reader { launch: launch.clone(), orders: process.orders.clone(), frames: process.frames.downgrade() };
        runtime.spawn(reader.follow(child));
        Ok((process, ready))
    }

    pub fn has_ended(&self) -> bool {
        lock(&self.orders).has_ended
    }

    /// The receiver fails if the process ends first.
    pub fn send(&self, order: &Order, outlet: Option<Arc<dyn Outlet>>) -> oneshot::Receiver<Done> {
        let (number, finished) = self.open(outlet);
        let _ = self.frames.send(frame(number, order));
        finished
    }

    fn open(&self, outlet: Option<Arc<dyn Outlet>>) -> (u64, oneshot::Receiver<Done>) {
        let (done, finished) = oneshot::channel();
        let mut orders = lock(&self.orders);
        let number = orders.count;
        orders.count += 1;
        if !orders.has_ended {
            orders.open.insert(number, OpenOrder { done, outlet });
        }
        (number, finished)
    }
}

async fn write(input: ChildStdin, launch: Arc<Launch>, mut unsent: mpsc::UnboundedReceiver<Vec<u8>>) -> io::Result<()> {
    let mut input = BufWriter::with_capacity(PIPE_BUFFER_BYTES, input);
    for parts in [vec![&launch.briefing[..]]].into_iter().chain(launch.plugins.iter().map(PluginFile::parts)) {
        input.write_u32_le(parts.iter().map(|part| part.len() as u32).sum()).await?;
        for part in parts {
            input.write_all(part).await?;
        }
    }
    input.flush().await?;
    while let Some(frame) = unsent.recv().await {
        input.write_all(&frame).await?;
        // Requests that are ready meanwhile go into the same write.
        if unsent.is_empty() {
            tokio::task::yield_now().await;
        }
        if unsent.is_empty() {
            input.flush().await?;
        }
    }
    Ok(())
}

struct Reader {
    launch: Arc<Launch>,
    orders: Arc<Mutex<Orders>>,
    frames: mpsc::WeakUnboundedSender<Vec<u8>>,
}

impl Reader {
    async fn follow(self, mut child: Child) {
        let mut output = BufReader::with_capacity(PIPE_BUFFER_BYTES, child.stdout.take().expect("it is piped"));
        while let Some((number, report)) = read_report(&mut output).await {
            match report {
                Report::Done(done) => {
                    if let Some(order) = lock(&self.orders).open.remove(&number) {
                        let _ = order.done.send(done);
                    }
                }
                Report::Asks(question) => self.answer(number, question),
            }
        }
        *lock(&self.orders) = Orders { has_ended: true, ..Orders::default() };
        let _ = child.start_kill();
        if let Ok(status) = child.wait().await
            && self.frames.upgrade().is_some()
        {
            (self.launch.notify)(&format!("warning: the worker process ended ({status}), and is replaced"));
        }
    }

    fn answer(&self, number: u64, question: Question) {
        let Some(frames) = self.frames.upgrade() else { return };
        let reply = move |answer| drop(frames.send(frame(number, &Order::Answer(answer))));
        let denied = |cause: String| Failure::new(code::DENIED, cause);
        match question {
            Question::Lookup { scorer, lookup } => {
                let surroundings = self.launch.surroundings.get(scorer).cloned().flatten();
                tokio::task::spawn_blocking(move || {
                    let checked = surroundings.map_or(Ok(()), |surroundings| surroundings.check_missing(&lookup));
                    reply(checked.map(|()| String::new()));
                });
            }
            Question::Outcall { order, outcall, delegated } => {
                let outlet = lock(&self.orders).open.get(&order).and_then(|order| order.outlet.clone());
                let send = async move {
                    let outlet = outlet.ok_or_else(|| denied("this call has no way out".into()))?;
                    let delegated = delegated.as_deref().map(checked_builtin).transpose().map_err(denied)?;
                    outlet.send(outcall, delegated.as_ref()).await
                };
                tokio::spawn(async move { reply(send.await) });
            }
        }
    }
}

fn checked_builtin(json: &str) -> Result<BuiltinUse, String> {
    let builtin = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
    check_delegated(&builtin)?;
    Ok(builtin)
}

/// Nothing, if the process has ended or broken the protocol.
async fn read_report(output: &mut BufReader<ChildStdout>) -> Option<(u64, Report)> {
    let length = output.read_u32_le().await.ok().filter(|length| *length <= MAX_FRAME_BYTES)?;
    let mut bytes = vec![0; length as usize];
    output.read_exact(&mut bytes).await.ok()?;
    postcard::from_bytes(&bytes).ok()
}
