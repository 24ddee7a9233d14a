//! A step's calls on confined processes.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use scorebox_model::{Access, Arguments, Description, Failure, Isolation, Json, Kind, Limits, Plan, code};
use scorebox_sandbox::{Answered, PackedRows, reported};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::launch::{Interpreter, Launch};
use super::pool::Pool;
use super::session::{Session, Terms};
use crate::backend::host::GrantedHost;
use crate::backend::interface::{Backend, Invocation, PureInstance, Scored};
use crate::backend::outlet::Outlet;
use crate::backend::outside::Outside;
use crate::backend::partner::Partner;
use crate::backend::plugins::PluginFile;
use crate::backend::prediction::AppReply;
use crate::backend::services::Services;
use crate::backend::{interpreter, lines};
use crate::monitor::lock;

/// A call that waits for a model holds a process, and each may have hundreds of megabytes.
const MAX_CALLS_AT_ONCE: usize = 16;
/// A batch takes a fraction of this, however long the timeout, so that Ctrl-C is heard soon.
const BATCH_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Confined {
    pub file: Arc<PluginFile>,
    pub interpreter: Interpreter,
    services: Arc<Services>,
    outside: Arc<Outside>,
    /// By what a process can read.
    pools: Mutex<Vec<(Access, Arc<Pool>)>>,
    turns: Semaphore,
    conversations: Arc<Semaphore>,
}

impl Confined {
    /// Starts a first process, which imports the script of `file` and describes it. `stop` ends the wait for that.
    pub fn start(
        file: Arc<PluginFile>,
        interpreter: Interpreter,
        services: Arc<Services>,
        outside: Arc<Outside>,
        access: &Access,
        limits: Limits,
        stop: &AtomicBool,
    ) -> Result<Self, Failure> {
        let turns = Semaphore::new(MAX_CALLS_AT_ONCE);
        let conversations = Arc::new(Semaphore::new(MAX_CALLS_AT_ONCE));
        let mut confined = Self { file, interpreter, services, outside, pools: Mutex::default(), turns, conversations };
        let pool = confined.pool(access, limits)?;
        let mut session = pool.launch().start(stop)?;
        let mut description: Description = parse(&session.ask("describe", "", &pool.launch().setup_terms())?)?;
        if let Some(failure) = description.error.take() {
            return Err(reported(failure));
        }
        pool.give_back(session);
        confined.file = confined.file.described(description);
        Ok(confined)
    }

    /// Whether its description was made with these surroundings.
    pub fn was_started_with(&self, outside: &Outside, access: &Access) -> bool {
        let has_same_access = lock(&self.pools).first().is_some_and(|(first, _)| *first == readable_part(access));
        has_same_access && (&self.outside.target, &self.outside.folder) == (&outside.target, &outside.folder)
    }

    fn pool(&self, access: &Access, limits: Limits) -> Result<Arc<Pool>, Failure> {
        let readable = readable_part(access);
        let mut pools = lock(&self.pools);
        let fits = |(access, pool): &&(Access, Arc<Pool>)| {
            *access == readable && pool.launch().limits.memory_bytes == limits.memory_bytes
        };
        if let Some((_, pool)) = pools.iter().find(fits) {
            return Ok(pool.clone());
        }
        let launch = Launch::new(&self.file, &self.interpreter, &self.outside, &readable, limits);
        let pool = Arc::new(Pool::new(launch.map_err(|cause| Failure::new(code::SCORER_ERROR, format!("{cause:#}")))?));
        pools.push((readable, pool.clone()));
        Ok(pool)
    }

    fn instance(&self, call: &Invocation<'_>) -> Result<Instance, Failure> {
        let step = call.step;
        Ok(Instance {
            pool: self.pool(&step.access, step.limits)?,
            choice: format!("[{},{}]", Json::of(&step.entry).get(), call.config),
            access: step.access.clone(),
            limits: step.limits,
            host: GrantedHost::new(self.services.clone(), step, call.outlet.clone()),
            is_shared: step.isolation == Isolation::Any,
            own: None,
            batch_rows: 1,
            elapsed: Duration::ZERO,
            peak_memory: 0,
        })
    }

    async fn answer(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Result<(Answered, Duration), Failure> {
        let _turn = self.turns.acquire().await;
        let mut instance = Instance { is_shared: call.step.isolation != Isolation::Row, ..self.instance(call)? };
        let request = lines::request(arguments);
        blocking(move || Ok((instance.answer_row(&request)?, instance.elapsed))).await
    }

    async fn answer_turn(
        &self,
        call: &Invocation<'_>,
        arguments: &Arguments<'_>,
        partner: Partner,
    ) -> Result<(Answered, Duration), Failure> {
        let mut held = match partner.take::<Held>() {
            Some(held) => held,
            None => {
                let _place = self.conversations.clone().acquire_owned().await.ok();
                Held { instance: Instance { is_shared: false, ..self.instance(call)? }, _place }
            }
        };
        held.instance.connect(call.outlet.clone());
        let request = lines::request(arguments);
        blocking(move || {
            let instance = &mut held.instance;
            if instance.own.is_none() {
                instance.own = Some(instance.pool.take(&instance.access)?);
            }
            let answered = (instance.answer_row(&request)?, instance.elapsed);
            partner.keep(held);
            Ok(answered)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Failure> + Send + 'static) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Failure::new(code::SCORER_ERROR, cause.to_string()))?
}

/// A process of the pool, for as long as one conversation lasts.
struct Held {
    instance: Instance,
    _place: Option<OwnedSemaphorePermit>,
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(session) = self.instance.own.take() {
            self.instance.pool.give_back(session);
        }
    }
}

#[async_trait]
impl Backend for Confined {
    async fn score(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> Scored {
        interpreter::scored(&self.answer(call, arguments).await?.0)
    }

    async fn predict(&self, call: &Invocation<'_>, arguments: &Arguments<'_>) -> (AppReply, Duration) {
        let answered = match call.partner.clone() {
            Some(partner) => self.answer_turn(call, arguments, partner).await,
            None => self.answer(call, arguments).await,
        };
        let elapsed = answered.as_ref().map_or(Duration::ZERO, |(_, elapsed)| *elapsed);
        (interpreter::predicted(answered.map(|(answered, _)| answered)), elapsed)
    }

    async fn aggregate(&self, call: &Invocation<'_>, name: &str, values: &[f64]) -> Result<f64, Failure> {
        let mut instance = Instance { is_shared: true, ..self.instance(call)? };
        interpreter::reduced(&instance.answer_row(&lines::reduction("aggregate", name, values))?)
    }

    fn configure(&self, call: &Invocation<'_>, _kind: Kind) -> Result<Plan, Failure> {
        let Instance { pool, choice, access, .. } = self.instance(call)?;
        let mut session = pool.take(&access)?;
        let answered = session.ask("configure", &choice, &pool.launch().setup_terms());
        pool.give_back(session);
        parse(&answered?)
    }

    fn open(&self, call: &Invocation<'_>) -> Result<Box<dyn PureInstance>, Failure> {
        Ok(Box::new(self.instance(call)?))
    }

    fn plugin(&self) -> Option<&PluginFile> {
        Some(&self.file)
    }
}

fn readable_part(access: &Access) -> Access {
    Access { read: access.read.clone(), env: access.env.clone(), ..Access::default() }
}

fn parse<T: DeserializeOwned>(answered: &Answered) -> Result<T, Failure> {
    serde_json::from_str(&answered.replies)
        .map_err(|cause| Failure::new(code::SCORER_ERROR, format!("the plugin's reply cannot be read: {cause}")))
}

/// One step's use of the pool.
struct Instance {
    pool: Arc<Pool>,
    /// The entry's name and its config, as a JSON list.
    choice: String,
    access: Access,
    limits: Limits,
    host: GrantedHost,
    /// Whether each call borrows a process. If not, it has one of its `own`, which serves nobody else.
    is_shared: bool,
    own: Option<Session>,
    batch_rows: usize,
    /// How long its last call took.
    elapsed: Duration,
    peak_memory: u64,
}

impl Instance {
    fn answer_row(&mut self, request: &str) -> Result<Answered, Failure> {
        let mut session = self.session()?;
        let is_worn = self.is_shared && session.served.is_some();
        let mut answered = self.ask(&mut session, request, 1);
        // Earlier rows may have used up the memory, which is not this row's fault.
        if is_worn && answered.as_ref().is_err_and(|failure| failure.code == code::MEMORY_LIMIT) {
            session = self.pool.take_fresh()?;
            answered = self.ask(&mut session, request, 1);
        }
        self.release(session);
        answered
    }

    fn session(&mut self) -> Result<Session, Failure> {
        match self.own.take() {
            Some(session) => Ok(session),
            None if self.is_shared => self.pool.take(&self.access),
            None => self.pool.take_fresh(),
        }
    }

    fn release(&mut self, session: Session) {
        if self.is_shared {
            self.pool.give_back(session);
        } else {
            self.own = Some(session).filter(|session| !session.has_ended);
        }
    }

    fn ask(&mut self, session: &mut Session, requests: &str, rows: usize) -> Result<Answered, Failure> {
        let terms = Terms { limits: self.limits, host: Some(&self.host), ..self.pool.launch().setup_terms() };
        session.served.get_or_insert_with(|| self.access.clone());
        let started = Instant::now();
        let answered = session.ask("answer", &format!("{}\n{requests}", self.choice), &terms);
        self.elapsed = started.elapsed();
        self.peak_memory = self.peak_memory.max(session.peak_memory());
        let [used, may_use] =
            [self.elapsed, self.limits.timeout().min(BATCH_TIMEOUT)].map(|time| time.as_nanos() as u64);
        self.batch_rows = match &answered {
            Ok(answered) => interpreter::next_batch_rows(answered, rows, used, may_use, &self.limits),
            Err(_) => 1,
        };
        answered
    }
}

impl PureInstance for Instance {
    fn score(&mut self, _seed: u64, arguments: &Arguments<'_>) -> Scored {
        interpreter::scored(&self.answer_row(&lines::request(arguments))?)
    }

    fn batch_rows(&self) -> usize {
        self.batch_rows
    }

    fn score_batch(&mut self, rows: &PackedRows) -> Option<Vec<Scored>> {
        let requests = lines::requests(rows.iter());
        let mut session = self.session().ok()?;
        let answered = self.ask(&mut session, &requests, rows.count());
        self.release(session);
        interpreter::scored_batch(&answered.ok()?, rows.count())
    }

    fn connect(&mut self, outlet: Option<Arc<dyn Outlet>>) {
        self.host.connect(outlet);
    }

    /// It tries a fresh process by itself.
    fn is_worn_by_use(&self) -> bool {
        false
    }

    fn total(&mut self, _name: &str, _sums: &[f64]) -> Result<f64, Failure> {
        Err(Failure::new(code::SCORER_ERROR, "Python scorers have no corpus metrics"))
    }

    fn is_spent(&self) -> bool {
        !self.is_shared && self.own.is_none()
    }

    fn usage(&self) -> (u64, u64) {
        (0, self.peak_memory)
    }
}
