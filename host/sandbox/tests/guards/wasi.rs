//! What WASI shows a guest that was granted nothing.

use scorebox_model::Outcome;
use scorebox_model::code::{DENIED, TRAP};
use scorebox_sandbox::{Entropy, Options};

use crate::guest::*;

#[test]
fn there_are_no_variables_arguments_or_folders() {
    assert!(std::env::vars_os().next().is_some());
    for list in ["$variables", "$arguments", "$folders"] {
        let length = format!("(return (call $integer (i32.load offset=4 {OUT})))");
        let code = format!("(call $put {OUT} (i32.const 1) (i32.const 1)) (call {list} {OUT}) {length}");
        assert_eq!(run(&code), Ok(Outcome::Integer(0)));
    }
}

#[test]
fn no_socket_can_be_made_and_no_name_resolved() {
    // Nothing here would leave the process even if it were allowed: no socket is bound, and the name is a literal.
    let (access_denied, resolver_failure) = (1, 20);
    for (call, error) in [
        ("$tcp (i32.const 0)", access_denied),
        ("$udp (i32.const 0)", access_denied),
        ("$resolve (call $network) '127.0.0.1'", resolver_failure),
    ] {
        let error_if_any = format!("(i32.mul (i32.load8_u {OUT}) (i32.load8_u offset=4 {OUT}))");
        let code = format!("(call {call} {OUT}) (return (call $integer {error_if_any}))");
        assert_eq!(run(&code), Ok(Outcome::Integer(error)), "{call}");
    }
}

#[test]
fn http_may_be_imported_but_not_called() {
    let unused = "(if (i32.const 0) (then (call $block (call $trailers (call $headers)))))";
    assert_eq!(run(unused), Ok(Outcome::Integer(0)));
    assert_fails(run("(drop (call $headers))"), DENIED, "`fetch`");
}

#[test]
fn randomness_follows_the_seed() {
    let plugin =
        scorer(&format!("(call $random (i64.const 4) {OUT}) (return (call $integer (i32.load (i32.load {OUT}))))"));
    let draw =
        |entropy| plugin.instantiate(&Options { entropy, ..Options::default() }).unwrap().score(&row("x")).unwrap();
    let seeded = |seed| draw(Entropy::Seeded { seed, start_ms: 0 });
    assert_eq!(seeded(1), seeded(1));
    assert_ne!(seeded(1), seeded(2));
    assert_ne!(draw(Entropy::Real), draw(Entropy::Real));
}

#[test]
fn one_draw_of_random_bytes_is_capped() {
    let draw = |bytes: u32| run(&format!("(call $random (i64.const {bytes}) {OUT})"));
    draw(1 << 20).unwrap();
    assert_fails(draw((1 << 20) + 1), TRAP, "exceeds limit");
}

#[test]
fn exiting_ends_only_the_instance() {
    assert_fails(run("(call $exit (i32.const 0))"), TRAP, "exited with status 0");
}
