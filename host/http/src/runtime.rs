//! The process's one async runtime.

use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};

/// The stack of every thread that calls a plugin. Overflowing it would end the process, not the call.
pub const STACK_BYTES: usize = 8 << 20;
const STOP_POLL: Duration = Duration::from_millis(50);

/// With the process that started it, as its threads do not survive a fork.
static RUNTIME: RwLock<Option<(u32, &'static Runtime)>> = RwLock::new(None);

/// Where calls to models, servers and programs run. It starts on first use, so a run of pure scorers never pays for it.
///
/// It is never shut down: whoever spawns a task must see to its end.
pub fn runtime() -> io::Result<&'static Runtime> {
    let process = std::process::id();
    let own = |started: &Option<(u32, &'static Runtime)>| started.filter(|(owner, _)| *owner == process);
    if let Some((_, runtime)) = own(&RUNTIME.read().unwrap_or_else(PoisonError::into_inner)) {
        return Ok(runtime);
    }
    let mut started = RUNTIME.write().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = own(&started) {
        return Ok(runtime);
    }
    let built = Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime =
        built.map_err(|error| io::Error::new(error.kind(), format!("cannot start the async runtime: {error}")))?;
    Ok(started.insert((process, Box::leak(Box::new(runtime)))).1)
}

/// Runs `work` on this thread, or drops it and gives `None` soon after `stop` is set.
///
/// Unlike [`Runtime::block_on`], it may be called while the thread is already blocked on a future.
pub fn block_on_unless<T>(stop: &AtomicBool, work: impl Future<Output = T>) -> io::Result<Option<T>> {
    let _entered = runtime()?.enter();
    let waker = Waker::from(Arc::new(Unparker(std::thread::current())));
    // An outer future's budget is renewed only when it yields, which it cannot do from here.
    let mut work = pin!(tokio::task::coop::unconstrained(work));
    while !stop.load(Relaxed) {
        if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(Some(done));
        }
        std::thread::park_timeout(STOP_POLL);
    }
    Ok(None)
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocking_works_within_blocking() {
        let stop = AtomicBool::new(false);
        let sleep = async { tokio::time::sleep(Duration::from_millis(1)).await };
        let nested = async { block_on_unless(&stop, async { block_on_unless(&stop, sleep).unwrap() }).unwrap() };
        assert_eq!(runtime().unwrap().block_on(nested), Some(Some(())));
    }

    #[test]
    fn a_stop_ends_work_that_never_would() {
        let stop = AtomicBool::new(false);
        let endless = async {
            stop.store(true, Relaxed);
            std::future::pending::<()>().await
        };
        assert_eq!(block_on_unless(&stop, endless).unwrap(), None);
    }
}
