//! A plugin that is instantiated often reuses memories. Nothing else about it may change.

use scorebox_model::Outcome;
use scorebox_model::code::{MEMORY_LIMIT, TIMEOUT, TRAP};
use scorebox_sandbox::{Options, Plugin};

use crate::guest::*;

#[test]
fn a_new_instance_finds_nothing_of_the_last() {
    // Each counts what it finds in a table and all over 6 MB of memory, and then soils both.
    let byte = "(i32.load8_u offset=40000 (i32.mul (local.get $i) (i32.const 1000)))";
    let code = format!(
        "(drop (memory.grow (i32.const 100)))
         (global.set $kept (i32.eqz (ref.is_null (table.get $slots (i32.const 0))))) {}
         (memory.fill (i32.const 40000) (i32.const 7) (i32.const 6000000))
         (table.set $slots (i32.const 0) (ref.func $integer))
         (return (call $integer (global.get $kept)))",
        repeat(6000, &format!("(global.set $kept (i32.add (global.get $kept) {byte}))"))
    );
    let code = [("items", "(table $slots 1 funcref) (elem declare func $integer)"), ("score", &code)];
    let test = |plugin: &Plugin| {
        for _ in 0..5 {
            assert_eq!(score(plugin, &Options::default()), Ok(Outcome::Integer(0)));
        }
    };
    test(&plugin(&code));
    with_pool(&code, test);
}

#[test]
fn what_the_last_instance_grew_is_out_of_bounds() {
    let code = "(if (local.get $length) (then (drop (memory.grow (i32.const 1))))) (i32.store (i32.const 70000) (i32.const 1))";
    with_pool(&[("score", code)], |plugin| {
        let score = |text| plugin.instantiate(&Options::default()).unwrap().score(&row(text));
        score("grow").unwrap();
        assert_fails(score(""), TRAP, "out of bounds");
    });
}

#[test]
fn limits_hold() {
    for (code, failure) in [
        (SPIN, TIMEOUT),
        ("(drop (memory.grow (i32.const 5000)))", MEMORY_LIMIT),
        ("(drop (table.grow $slots (ref.null func) (i32.const 100000)))", MEMORY_LIMIT),
    ] {
        with_pool(&[("items", "(table $slots 1 funcref)"), ("score", code)], |plugin| {
            assert_fails(score(plugin, &timed(50)), failure, "");
        });
    }
}
