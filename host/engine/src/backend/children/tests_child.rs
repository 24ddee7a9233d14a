//! The child that holds tests. All that it can reach is the child that it tests.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use scorebox_model::{Failure, Json, code};
use scorebox_sandbox::{CodeRunner, Host, HostFunction, Options, Plugin};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::child::{Child, Outcome};
use crate::monitor::lock;

/// Starting an interpreter takes longer than most tests do. So an instance of a scorer keeps that of its last tests,
/// which no answer has run in.
#[derive(Default)]
pub struct SpareTests(Mutex<Option<(Child, Arc<Link>)>>);

impl SpareTests {
    /// What came of the tests in `request`, and the fuel that they and the `tested` child took.
    pub(super) fn run(
        &self,
        tested: Arc<Mutex<Child>>,
        runtime: &Plugin,
        options: Options,
        time_left: Duration,
        request: &str,
    ) -> (Outcome, u64) {
        let language = lock(&tested).language;
        let is_plain = options.read.is_empty() && options.child_stdin.as_deref() == Some("");
        let spare = lock(&self.0).take().filter(|(child, _)| is_plain && child.language == language);
        let spare = spare.and_then(|(child, link)| Some((child.renew(&options, time_left)?, link)));
        let (mut child, link) = spare.unwrap_or_else(|| {
            let link = Arc::new(Link::default());
            (Child::start(language, runtime, &Options { host: Some(link.clone()), ..options }, time_left), link)
        });

        *lock(&link.0) = Some(tested.clone());
        let mut outcome = child.run(request);
        *lock(&link.0) = None;
        let tested_fuel = lock(&tested).take_fuel_used();
        let fuel = child.take_fuel_used() + tested_fuel;
        outcome.blame_tests_unless(lock(&tested).was_called);
        if outcome.is_reusable && is_plain {
            *lock(&self.0) = Some((child, link));
        }
        (outcome, fuel)
    }
}

#[derive(Default)]
struct Link(Mutex<Option<Arc<Mutex<Child>>>>);

impl Host for Link {
    fn call(&self, function: HostFunction, request: String) -> BoxFuture<'_, Result<String, Failure>> {
        std::future::ready(self.call_now(function, request)).boxed()
    }

    fn call_now(&self, _function: HostFunction, _request: String) -> Result<String, Failure> {
        Err(Failure::new(code::DENIED, "tests can only call the code that they test"))
    }

    fn code_runner(&self, _fuel: u64) -> Option<Box<dyn CodeRunner>> {
        Some(Box::new(Tested(lock(&self.0).clone()?)))
    }
}

struct Tested(Arc<Mutex<Child>>);

impl CodeRunner for Tested {
    fn answer(&mut self, request: &str) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Request {
            get: Option<IgnoredAny>,
        }
        let mut child = lock(&self.0);
        child.was_called |= serde_json::from_str(request).is_ok_and(|Request { get }| get.is_none());
        Ok(Json::of(&child.run(request)).get().to_owned())
    }

    fn has_time(&self) -> bool {
        lock(&self.0).has_time()
    }
}
