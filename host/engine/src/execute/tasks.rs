//! Calls that wait on the outside, a bounded number at a time. Each result is stored as it arrives, so a kill costs
//! only the calls in flight.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::Result;
use scorebox_data::OwnedArguments;
use scorebox_store::Call;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::recorder::{Handed, Subject};
use super::scoring::Scoring;
use super::streak::abandoned;
use crate::backend::Runner;
use crate::monitor::{Monitor, lock};

pub struct Tasks {
    pub scorers: Arc<RemoteScorers>,
    running: JoinSet<Result<()>>,
}

/// The judges and programs of a run, as its tasks share them.
pub struct RemoteScorers {
    pub scoring: Arc<Scoring>,
    turns: Vec<Semaphore>,
}

impl Tasks {
    pub fn new(scoring: &Arc<Scoring>) -> Self {
        let turns = |runner: &Arc<Runner>| match runner.client {
            // Sandboxed callers may start ahead of the broker's turn, so that it is never idle.
            Some(_) => Semaphore::new(Semaphore::MAX_PERMITS),
            None => Semaphore::new(scoring.pace.concurrency),
        };
        let turns = scoring.runners.scorers.iter().map(turns).collect();
        Self { scorers: Arc::new(RemoteScorers { scoring: scoring.clone(), turns }), running: JoinSet::new() }
    }

    /// Starts `task` once there is room. False if the run was stopped instead.
    pub async fn start(&mut self, task: impl Future<Output = Result<()>> + Send + 'static) -> Result<bool> {
        let pace = self.scorers.scoring.pace;
        let has_room = self.wait_for((pace.concurrency * 3 / 2).max(pace.jobs) - 1).await?;
        if has_room {
            let scoring = self.scorers.scoring.clone();
            self.running.spawn(async move { until_stopped(&scoring.monitor, task).await });
        }
        Ok(has_room)
    }

    /// Waits for all tasks, unless the run is stopped first.
    pub async fn finish(mut self) -> Result<()> {
        self.wait_for(0).await.map(drop)
    }

    /// Waits until at most `remaining` tasks run. False if the run was stopped first.
    async fn wait_for(&mut self, remaining: usize) -> Result<bool> {
        let monitor = &self.scorers.scoring.monitor;
        while self.running.len() > remaining && !monitor.is_stopped() {
            if let Ok(Some(ended)) = tokio::time::timeout(Duration::from_millis(50), self.running.join_next()).await {
                ended??;
            }
        }
        if monitor.is_stopped() {
            self.running.shutdown().await;
        }
        Ok(!monitor.is_stopped())
    }
}

/// Tasks are aborted one by one, and each frees a turn. A task that took it would send a request only to drop it.
async fn until_stopped(monitor: &Monitor, task: impl Future<Output = Result<()>>) -> Result<()> {
    let mut task = pin!(task);
    poll_fn(|context| if monitor.is_stopped() { Poll::Ready(Ok(())) } else { task.as_mut().poll(context) }).await
}

impl RemoteScorers {
    /// Of `scorers`, those that lack a result for `subject`. The recorder hears of the others.
    pub fn wanted(&self, scorers: &[usize], subject: Subject) -> Vec<usize> {
        let Scoring { todo, recorder, .. } = &*self.scoring;
        let (wanted, stored): (Vec<usize>, _) =
            scorers.iter().partition(|scorer| todo.wants_call(**scorer, subject.slot));
        for scorer in stored {
            lock(recorder).add(subject, scorer, Handed::Stored(todo.call_status(scorer, subject.slot)));
        }
        wanted
    }

    /// Calls `scorer` with the arguments that were `selected`, unless its result was settled without it.
    pub async fn call(&self, scorer: usize, subject: Subject, selected: Result<OwnedArguments, Call>) -> Handed {
        let Scoring { todo, recorder, runners, .. } = &*self.scoring;
        let arguments = match selected {
            Ok(arguments) => arguments,
            Err(call) => return Handed::Uncalled(call),
        };
        if lock(recorder).has_abandoned(scorer, subject.slot.repeat) {
            return Handed::Uncalled(abandoned());
        }
        let attempt = self.scoring.attempt(todo.call_status(scorer, subject.slot).has_error());
        let argument_bytes = arguments.size();
        let call = runners.scorers[scorer].score(arguments, attempt, subject.slot, &self.turns[scorer]).await;
        Handed::Called { call, argument_bytes }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use futures::FutureExt;

    use super::*;

    #[test]
    fn a_task_that_gets_its_turn_after_the_stop_does_not_use_it() {
        let (monitor, turns) = (Monitor::new(|_| ()), Semaphore::new(0));
        let mut task = pin!(until_stopped(&monitor, async {
            let _turn = turns.acquire().await?;
            anyhow::bail!("the request was sent")
        }));
        assert!(task.as_mut().now_or_never().is_none());
        monitor.stop.store(true, Relaxed);
        turns.add_permits(1);
        task.now_or_never().unwrap().unwrap();
    }
}
