//! Guests that hoard.

use scorebox_model::code::{MEMORY_LIMIT, TRAP};
use scorebox_model::{Limits, Outcome};
use scorebox_sandbox::{LoadError, Options};

use crate::guest::*;
use crate::loading::setup_with;

const PAGE: u64 = 64 << 10;

fn pages(count: u64) -> Options {
    limited(Limits { memory_bytes: count * PAGE, ..Limits::default() })
}

#[test]
fn memory_grows_up_to_the_limit() {
    let plugin = scorer("(drop (memory.grow (i32.const 15)))");
    let mut instance = plugin.instantiate(&pages(16)).unwrap();
    instance.score(&row("x")).unwrap();
    assert_eq!(instance.peak_memory(), 16 * PAGE);
    assert_fails(score(&plugin, &pages(15)), MEMORY_LIMIT, "--memory");
}

#[test]
fn endless_and_absurd_growth_meet_the_default_limit() {
    assert_fails(run("(loop $again (drop (memory.grow (i32.const 100))) (br $again))"), MEMORY_LIMIT, "256.0 MiB");
    assert_fails(run("(drop (memory.grow (i32.const -1)))"), MEMORY_LIMIT, "");
}

#[test]
fn all_memories_share_the_limit() {
    let plugin = plugin(&[("items", &"(memory 5)".repeat(3))]);
    plugin.instantiate(&pages(16)).unwrap();
    assert_fails(plugin.instantiate(&pages(15)), MEMORY_LIMIT, "--memory");
}

#[test]
fn growth_past_a_memorys_own_maximum_just_fails() {
    let grow = "(return (call $integer (memory.grow $small (i32.const 100))))";
    let plugin = plugin(&[("items", "(memory $small 1 2)"), ("score", grow)]);
    assert_eq!(score(&plugin, &pages(200)), Ok(Outcome::Integer(-1)));
}

#[test]
fn a_row_too_large_for_the_memory_is_a_limit_error() {
    let mut instance = plugin(&[]).instantiate(&pages(4)).unwrap();
    assert_fails(instance.score(&row(&"x".repeat(1 << 20))), MEMORY_LIMIT, "--memory");
}

#[test]
fn memories_tables_and_core_instances_are_counted() {
    for (item, allowed) in [("(memory 0)", 7), ("(table 0 funcref)", 32)] {
        load(&component(&[("items", &item.repeat(allowed))])).unwrap().instantiate(&Options::default()).unwrap();
        assert!(matches!(load(&component(&[("items", &item.repeat(allowed + 1))])), Err(LoadError::TooMany { .. })));
    }
    let start = |count| {
        let instances = format!("(core module $empty) {}", "(core instance (instantiate $empty))".repeat(count));
        load(&setup_with(&instances)).unwrap().instantiate(&Options::default())
    };
    start(99).unwrap();
    assert_fails(start(100), TRAP, "instance count");
}

#[test]
fn a_module_cannot_hoard_outside_its_memory() {
    let hoard = |elements| {
        let items = "(global (mut i32) (i32.const 0))".repeat(999) + "(func) (elem func" + &" 0".repeat(elements) + ")";
        load(&setup_with(&format!("(core module {items})")))
    };
    hoard(99_000).unwrap();
    assert!(hoard(99_001).is_err_and(|error| error.to_string().contains("100,000 imports, exports, globals")));
}

#[test]
fn all_tables_share_a_limit() {
    let grow = |count: i32| {
        let code = format!("(drop (table.grow $second (ref.null func) (i32.const {count})))");
        let tables = "(table 60000 funcref) (table $second 0 funcref)";
        score(&plugin(&[("items", tables), ("score", &code)]), &Options::default())
    };
    grow(40_000).unwrap();
    assert_fails(grow(40_001), MEMORY_LIMIT, "table elements");
    assert_fails(grow(i32::MAX), MEMORY_LIMIT, "table elements");
    let huge = plugin(&[("items", "(table 10000000 funcref)")]);
    assert_fails(huge.instantiate(&Options::default()), MEMORY_LIMIT, "table elements");
}

#[test]
fn handles_are_capped() {
    let hold = |count| run(&repeat(count, "(drop (call $stdout))"));
    hold(128).unwrap();
    assert_fails(hold(129), MEMORY_LIMIT, "handles");

    let make = |count| {
        let component = setup_with(&format!(
            r#"(type $thing (resource (rep i32)))
               (core func $new (canon resource.new $thing))
               (core module $user (import "" "new" (func $new (param i32) (result i32)))
                 (func $start (local $i i32) {}) (start $start))
               (core instance (instantiate $user (with "" (instance (export "new" (func $new))))))"#,
            repeat(count, "(drop (call $new (i32.const 1)))")
        ));
        load(&component).unwrap().instantiate(&Options::default())
    };
    make(1000).unwrap();
    assert_fails(make(1001), TRAP, "handle");
}

#[test]
fn an_access_out_of_bounds_traps() {
    run("(drop (i32.load (i32.const 65532)))").unwrap();
    for access in ["(i32.load (i32.const 65533))", "(i32.load offset=4294967295 (i32.const -1))"] {
        assert_fails(run(&format!("(drop {access})")), TRAP, "out of bounds");
    }
}
