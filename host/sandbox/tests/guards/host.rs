//! Calls from a guest to the host.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use scorebox_model::code::{BUDGET_EXHAUSTED, DENIED, TIMEOUT};
use scorebox_model::{Failure, Limits, Outcome};
use scorebox_sandbox::{Host, HostFunction, Options, Plugin};
use tokio::sync::Barrier;

use crate::guest::*;

enum Mock {
    /// Answers with the function and the request.
    Echo,
    /// Echoes after a while.
    Slow(Duration),
    /// Echoes once all the others have called too.
    Together(Barrier),
    /// Answers with what another plugin's label is.
    Nested(Plugin),
}

impl Host for Mock {
    fn call<'a>(
        &'a self,
        function: HostFunction,
        request: String,
    ) -> Pin<Box<dyn Future<Output = Result<String, Failure>> + Send + 'a>> {
        Box::pin(async move {
            match self {
                Self::Slow(delay) => tokio::time::sleep(*delay).await,
                Self::Together(barrier) => _ = barrier.wait().await,
                Self::Echo | Self::Nested(_) => {}
            }
            self.call_now(function, request)
        })
    }

    fn call_now(&self, function: HostFunction, request: String) -> Result<String, Failure> {
        match self {
            Self::Nested(plugin) => {
                Ok(format!("{:?}", only(plugin.instantiate(&Options::default())?.score(&row(&request))?)))
            }
            _ => Ok(format!("{function:?} {request}")),
        }
    }
}

fn with(host: Mock, options: Options) -> Options {
    Options { host: Some(Arc::new(host)), ..options }
}

fn ask(function: &str) -> String {
    format!("(call ${function} 'hello' {OUT}) (return (call $relay))")
}

#[test]
fn each_function_reaches_the_host_or_is_denied() {
    // A guest that imports WASI is linked in another way.
    for wasi in ["", "(drop (call $now))"] {
        for function in ["Chat", "Fetch", "Delegate"] {
            let plugin = scorer(&format!("{wasi} {}", ask(&function.to_lowercase())));
            let reply = score(&plugin, &with(Mock::Echo, Options::default()));
            assert_eq!(reply, Ok(Outcome::Label(format!("{function} hello"))));
            assert_fails(score(&plugin, &Options::default()), DENIED, "grant it with `allow`");
        }
    }
}

#[test]
fn the_host_is_closed_outside_rows() {
    let (code, options) = (ask("chat"), with(Mock::Echo, Options::default()));
    let loader = load(&with_payload(&component(&[("load", &code)]), "program")).unwrap();
    assert_fails(loader.instantiate(&options), DENIED, "only while a row");

    let mut instance = plugin(&[("configure", &code)]).instantiate(&options).unwrap();
    instance.score(&row("x")).unwrap();
    assert_fails(instance.configure("any", "{}"), DENIED, "only while a row");
}

#[test]
fn waiting_for_the_host_is_free_but_the_deadline_holds_after_it() {
    let options = with(Mock::Slow(Duration::from_millis(400)), timed(300));
    let wait = format!("(call $chat '' {OUT})").repeat(2);
    score(&scorer(&(wait.clone() + &repeat(1000, ""))), &options).unwrap();
    assert_fails(score(&scorer(&(wait + SPIN)), &options), TIMEOUT, "");
}

#[test]
fn asking_whether_a_timer_rang_does_not_turn_a_wait_into_a_sleep() {
    let code = format!("(drop (call $ready (call $after (i64.const -1)))) {}", ask("chat"));
    score(&scorer(&code), &with(Mock::Slow(Duration::from_millis(5)), Options::default())).unwrap();
}

#[test]
fn a_flood_of_requests_is_cut_off() {
    let flood = |count, calls| {
        let plugin = scorer(&repeat(count, &format!("(global.set $heap (i32.const 32768)) (call $chat '' {OUT})")));
        score(&plugin, &with(Mock::Echo, limited(Limits { calls, ..Limits::default() })))
    };
    flood(10_000, None).unwrap();
    assert_fails(flood(10_001, None), BUDGET_EXHAUSTED, "limits = { calls");
    flood(10_001, Some(10_001)).unwrap();
}

#[test]
fn the_host_may_run_another_plugin_meanwhile() {
    let inner = scorer("(drop (call $now)) (return (call $integer (local.get $length)))");
    let reply = score(&scorer(&ask("delegate")), &with(Mock::Nested(inner), Options::default()));
    assert_eq!(reply, Ok(Outcome::Label("Integer(5)".into())));
}

#[test]
fn a_thousand_instances_can_wait_at_once() {
    let options = with(Mock::Together(Barrier::new(1000)), Options::default());
    // That is more than a pool holds.
    with_pool(&[("score", &ask("chat"))], |plugin| {
        let one = || async { plugin.instantiate_async(&options).await?.score(&row("x")).await };
        assert_eq!(on_tokio(futures::future::try_join_all((0..1000).map(|_| one()))).unwrap().len(), 1000);
    });
}
