//! Guests that compute without end.

use scorebox_model::code::{FUEL_EXHAUSTED, TRAP};
use scorebox_model::{Arguments, Limits, Outcome};
use scorebox_sandbox::Options;

use crate::guest::*;

fn fuelled(fuel: u64) -> Options {
    limited(Limits { fuel: Some(fuel), ..Limits::default() })
}

#[test]
fn a_call_passes_with_the_fuel_that_it_needs_and_fails_with_less() {
    let plugin = scorer(&repeat(10_000, ""));
    let mut instance = plugin.instantiate(&Options::default()).unwrap();
    instance.score(&row("x")).unwrap();
    let needed = instance.fuel_used();
    assert!((50_000..200_000).contains(&needed), "{needed}");

    let mut instance = plugin.instantiate(&fuelled(needed + 1)).unwrap();
    for _ in 0..3 {
        instance.score(&row("x")).unwrap();
        assert_eq!(instance.fuel_used(), needed);
    }
    assert_fails(score(&plugin, &fuelled(needed - 100)), FUEL_EXHAUSTED, "--fuel");
}

#[test]
fn default_fuel_grows_with_the_row() {
    let plugin = scorer(&repeat(3_000_000, &burn()));
    assert_fails(score(&plugin, &Options::default()), FUEL_EXHAUSTED, "5,000,010,000");
    plugin.instantiate(&Options::default()).unwrap().score(&row(&"x".repeat(1 << 20))).unwrap();
}

#[test]
fn a_loop_is_stopped_wherever_it_hides() {
    let every_call = |mark| {
        let plugin = load(&with_payload(&component(&[(mark, &burn_for_ever())]), "program")).unwrap();
        plugin.describe(&Options::default())?;
        let mut instance = plugin.instantiate(&Options::default())?;
        instance.configure("any", "{}")?;
        instance.total("any", &[1.0])?;
        instance.aggregate("any", &[1.0])?;
        instance.score(&row("x"))?;
        on_tokio(async { plugin.instantiate_async(&Options::default()).await?.predict(&Arguments::default()).await })
    };
    every_call("nowhere").unwrap();
    for mark in
        ["start", "realloc", "load", "describe", "configure", "total", "aggregate", "score", "cleanup", "predict"]
    {
        assert_fails(every_call(mark), FUEL_EXHAUSTED, "--fuel");
    }
}

#[test]
fn a_loop_in_a_destructor_is_stopped() {
    // Our interface has no resources, so a destructor can only run inside another call: here, a start function.
    let plugin = load(&crate::loading::setup_with(&format!(
        r#"(core module $owner (func (export "destroy") (param i32) {}))
           (core instance $owner (instantiate $owner))
           (type $thing (resource (rep i32) (dtor (func $owner "destroy"))))
           (core func $new (canon resource.new $thing))
           (core func $drop (canon resource.drop $thing))
           (core module $user
             (import "" "new" (func $new (param i32) (result i32))) (import "" "drop" (func $drop (param i32)))
             (func $start (call $drop (call $new (i32.const 1)))) (start $start))
           (core instance (instantiate $user (with "" (instance (export "new" (func $new)) (export "drop" (func $drop))))))"#,
        burn_for_ever()
    )));
    assert_fails(plugin.unwrap().instantiate(&Options::default()), FUEL_EXHAUSTED, "--fuel");
}

#[test]
fn fuel_is_counted_across_call_ref_and_tail_calls() {
    let items = format!(
        "(type $plain (func)) (elem declare func $work) (func $work {}) (func $tail (return_call $tail))",
        burn()
    );
    for code in [&repeat(1000, "(call_ref $plain (ref.func $work))"), "(call $tail)"] {
        assert_fails(score(&plugin(&[("items", &items), ("score", code)]), &fuelled(1_000_000)), FUEL_EXHAUSTED, "");
    }
}

#[test]
fn bulk_operations_pay_for_each_byte() {
    for operation in ["memory.fill", "memory.copy"] {
        let plugin = scorer(&format!("({operation} (i32.const 2048) (i32.const 0) (i32.const 60000))"));
        assert_eq!(score(&plugin, &fuelled(70_000)), Ok(Outcome::Integer(0)));
        assert_fails(score(&plugin, &fuelled(50_000)), FUEL_EXHAUSTED, "");
    }
}

#[test]
fn little_fuel_does_not_stop_a_plugin_from_starting() {
    let work = burn() + "(loop)";
    let code = ["start", "load", "describe", "configure", "score"].map(|mark| (mark, work.as_str()));
    let plugin = load(&with_payload(&component(&code), "program")).unwrap();
    plugin.describe(&fuelled(1000)).unwrap();
    let mut instance = plugin.instantiate(&fuelled(1000)).unwrap();
    instance.configure("any", "{}").unwrap();
    assert_fails(instance.score(&row("x")), FUEL_EXHAUSTED, "1,000");
}

#[test]
fn recursion_overflows_the_guests_stack_and_not_ours() {
    let items = "(func $dive (param i32) (if (local.get 0) (then (call $dive (i32.sub (local.get 0) (i32.const 1))))))";
    let dive = |depth: i32| {
        score(
            &plugin(&[("items", items), ("score", &format!("(call $dive (i32.const {depth}))"))]),
            &Options::default(),
        )
    };
    dive(5000).unwrap();
    let failure = assert_fails(dive(-1), TRAP, "stack");
    assert!(failure.details.unwrap().contains("dive"));
}
