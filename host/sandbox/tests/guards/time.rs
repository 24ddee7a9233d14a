//! Deadlines, sleeps and clocks.

use std::time::{Duration, Instant, SystemTime};

use scorebox_model::code::{TIMEOUT, TRAP};
use scorebox_model::{Arguments, Outcome};
use scorebox_sandbox::{Entropy, Options};

use crate::guest::*;

const HOUR_MS: u64 = 3_600_000;
const ENTROPIES: [Entropy; 2] = [Entropy::Seeded { seed: 0, start_ms: 0 }, Entropy::Real];
/// Answers with the milliseconds on the guest's monotonic clock.
const TELL_TIME: &str = "(return (call $integer (i32.wrap_i64 (i64.div_u (call $now) (i64.const 1000000)))))";

fn timer(milliseconds: u64) -> String {
    format!("(call $after (i64.const {}))", milliseconds * 1_000_000)
}

fn sleep(milliseconds: u64) -> String {
    format!("(call $block (local.tee $i {})) (call $drop_timer (local.get $i))", timer(milliseconds))
}

#[test]
fn the_deadline_stops_what_fuel_does_not() {
    let costly_host_calls = format!(
        "(loop $again (global.set $heap (i32.const 32768)) (call $random (i64.const 30000) {OUT}) (br $again))"
    );
    let watching_a_timer = format!(
        "(local.set $i {}) (loop $again (br_if $again (i32.eqz (call $ready (local.get $i)))))",
        timer(HOUR_MS)
    );
    for code in [SPIN, &costly_host_calls, &watching_a_timer] {
        assert_fails(score(&scorer(code), &timed(50)), TIMEOUT, "--timeout");
    }
}

#[test]
fn each_call_has_its_own_deadline() {
    let mut instance = scorer(&sleep(HOUR_MS)).instantiate(&timed(HOUR_MS * 3 / 2)).unwrap();
    for _ in 0..3 {
        instance.score(&row("x")).unwrap();
    }
}

#[test]
fn time_between_calls_does_not_count() {
    let mut instance = scorer(&sleep(1)).instantiate(&timed(500)).unwrap();
    instance.score(&row("x")).unwrap();
    std::thread::sleep(Duration::from_millis(600));
    instance.score(&row("x")).unwrap();
}

#[test]
fn a_sleep_past_the_deadline_fails_without_being_slept() {
    let for_ever = ["(call $block (call $after (i64.const -1)))", "(call $block (call $until (i64.const -1)))"];
    for code in [&sleep(2 * HOUR_MS), for_ever[0], for_ever[1]] {
        for entropy in ENTROPIES {
            assert_fails(score(&scorer(code), &Options { entropy, ..timed(HOUR_MS) }), TIMEOUT, "1h");
        }
    }
}

#[test]
fn short_sleeps_add_up() {
    for entropy in ENTROPIES {
        let plugin = scorer(&format!("(loop $again {} (br $again))", sleep(10)));
        assert_fails(score(&plugin, &Options { entropy, ..timed(100) }), TIMEOUT, "");
    }
}

#[test]
fn a_seeded_sleep_moves_the_clock_to_the_earliest_timer() {
    assert_eq!(score(&scorer(&(sleep(HOUR_MS) + TELL_TIME)), &timed(2 * HOUR_MS)), Ok(Outcome::Integer(3_600_000)));
    let either = format!("(call $put {OUT} {} {}) (call $poll {OUT} (i32.const 2) {OUT})", timer(HOUR_MS), timer(700));
    assert_eq!(run(&(either + TELL_TIME)), Ok(Outcome::Integer(700)));
}

#[test]
fn a_real_sleep_takes_real_time() {
    let (plugin, options) = (scorer(&sleep(50)), Options { entropy: Entropy::Real, ..Options::default() });
    let start = Instant::now();
    score(&plugin, &options).unwrap();
    assert!(start.elapsed() >= Duration::from_millis(2 * 50));
}

#[test]
fn a_seeded_guest_sees_the_date_that_it_is_given() {
    let plugin = scorer(&format!("(call $date {OUT}) (return (call $integer (i32.load {OUT})))"));
    let date = |entropy| {
        let mut instance = plugin.instantiate(&Options { entropy, ..Options::default() }).unwrap();
        only(instance.score(&row("x")).unwrap()).number().unwrap()
    };
    assert_eq!(date(Entropy::Seeded { seed: 1, start_ms: 86_400_000 }), 86_400.0);
    assert!((date(Entropy::Real) - SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()).abs() < 600.0);
}

#[test]
fn a_busy_async_guest_lets_others_run_and_can_be_cancelled() {
    let plugin = scorer(SPIN);
    on_tokio(async {
        let mut instance = plugin.instantiate_async(&timed(HOUR_MS)).await.unwrap();
        assert!(tokio::time::timeout(Duration::from_millis(30), instance.score(&row("x"))).await.is_err());
        assert!(instance.is_spent());
        assert_fails(instance.score(&Arguments::default()).await, TRAP, "earlier call");
        plugin.instantiate_async(&timed(HOUR_MS)).await.unwrap().score(&Arguments::default()).await.unwrap();
    });
}
