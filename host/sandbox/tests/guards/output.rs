//! What a guest returns and prints.

use scorebox_model::code::{HOST_ONLY, OUTPUT_LIMIT, SCORER_ERROR, TRAP};
use scorebox_model::{Limits, Outcome};
use scorebox_sandbox::Options;
use wit_component::StringEncoding;

use crate::guest::*;

fn print(stream: &str, text: &str) -> String {
    format!("(call $write (call {stream}) '{text}' {OUT})")
}

#[test]
fn a_result_may_fill_the_output_limit() {
    let plugin = scorer("(return (call $label (i32.const 2048) (i32.const 10000)))");
    let capped = |output_bytes| score(&plugin, &limited(Limits { output_bytes, ..Limits::default() }));
    capped(10_200).unwrap();
    assert_fails(capped(9_999), OUTPUT_LIMIT, "limits = { output");
}

#[test]
fn aliases_are_charged_one_by_one() {
    let feedback = "(i32.add (i32.const 65536) (i32.mul (local.get $i) (i32.const 80)))";
    let alias = format!("(memory.copy {feedback} (i32.const 64) (i32.const 80))");
    for count in [1000, 1_000_000] {
        let code = format!(
            "(drop (memory.grow (i32.const 1300))) (drop (call $label (i32.const 2048) (i32.const 60000))) {}
             (return (call $ok (i32.const 65536) (i32.const {count})))",
            repeat(count, &alias)
        );
        assert_fails(run(&code), OUTPUT_LIMIT, "4.0 MiB");
    }
}

#[test]
fn a_request_to_the_host_is_capped_too() {
    let code = format!("(drop (memory.grow (i32.const 100))) (call $chat (i32.const 65536) (i32.const 5000000) {OUT})");
    assert_fails(run(&code), OUTPUT_LIMIT, "request");
}

#[test]
fn a_malformed_result_is_a_trap() {
    let results = [
        "(i32.store (i32.const 2048) (i32.const -1)) (return (call $label (i32.const 2048) (i32.const 4)))",
        "(return (call $label (i32.const 65530) (i32.const 7)))",
        "(return (call $label (i32.const -1) (i32.const -1)))",
        "(return (call $ok (i32.const 65528) (i32.const 1)))",
        "(return (call $ok (i32.const 65) (i32.const 1)))",
        "(return (call $outcome (i32.const 6) (i32.const 0) (i32.const 0)))",
        "(i32.store (i32.const 0) (i32.const 2)) (return (i32.const 0))",
        "(return (i32.const 1))",
        "(return (i32.const -4))",
    ];
    for code in results {
        assert_fails(run(code), TRAP, "");
    }
    let wild_allocator = plugin(&[("realloc", "(return (i32.const -8))")]);
    assert_fails(wild_allocator.instantiate(&Options::default()).unwrap().score(&row("x")), TRAP, "realloc");
}

#[test]
fn utf16_is_read_only_when_well_formed() {
    let utf16 = |at: &str| {
        let code = format!("(i32.store (i32.const 2048) (i32.const 0xd800)) (return (call $label {at} (i32.const 1)))");
        let plugin = load(&wrap(&module(&[("score", &code)]), WIT, "guest", StringEncoding::UTF16)).unwrap();
        score(&plugin, &Options::default())
    };
    assert_eq!(utf16("(local.get $text)"), Ok(Outcome::Label("x".into())));
    assert_fails(utf16("(i32.const 2051)"), TRAP, "align");
    assert_fails(utf16("(i32.const 2048)"), TRAP, "");
}

#[test]
fn a_guest_cannot_claim_the_sandboxs_codes() {
    let claims = HOST_ONLY.into_iter().chain(["", " TIMEOUT\u{200b}", "Trap"]).map(|claim| (claim, SCORER_ERROR));
    let text = "(local.get $text) (local.get $length)";
    let [whole, one] = [format!("$fail {text} 'why'"), format!("$failed {text}")]
        .map(|call| scorer(&format!("(return (call {call}))")));
    for (claim, code) in claims.chain([("JUDGE_REPLY", "JUDGE_REPLY"), ("ValueError", "ValueError")]) {
        let mut instance = whole.instantiate(&Options::default()).unwrap();
        assert_fails(instance.score(&row(claim)), code, "why");
        assert!(!instance.is_spent());
        let outcome = only(one.instantiate(&Options::default()).unwrap().score(&row(claim)).unwrap());
        assert_eq!(outcome.failure().unwrap().code, code);
    }
}

#[test]
fn a_failures_texts_are_cut_between_characters() {
    let text = "(local.get $text) (local.get $length)";
    let details = format!("(i32.store (i32.const 20) (i32.const 1)) (call $put (i32.const 24) {text})");
    let plugin = scorer(&format!("{details} (return (call $fail {text} {text}))"));
    let long = format!("start{}end", "語".repeat(100_000));
    let failure = plugin.instantiate(&Options::default()).unwrap().score(&row(&long)).unwrap_err();
    assert!(failure.code.len() < 70 && failure.code.starts_with("start"));
    assert!(failure.message.len() < 2100 && failure.message.starts_with("start"));
    assert!(failure.details.is_some_and(|details| details.len() < 16_400 && details.ends_with("end")));
}

#[test]
fn prints_go_into_every_kind_of_failure() {
    let prints = print("$stdout", "out, ") + &print("$stderr", "then err");
    let endings = ["unreachable", "(call $exit (i32.const 1))", "(return (call $fail 'OOPS' ''))", &burn_for_ever()];
    for ending in endings {
        assert!(run(&format!("{prints} {ending}")).unwrap_err().details.unwrap().ends_with("out, then err"));
    }
    let outcome = run(&format!("{prints} (return (call $failed 'OOPS'))")).unwrap();
    assert!(outcome.failure().unwrap().details.as_ref().unwrap().ends_with("out, then err"));
}

#[test]
fn a_crash_quotes_the_last_line_printed() {
    let panic = format!("(call $say (call $stderr) 'working\npanic at lib.rs:3: no answer\n' {OUT}) unreachable");
    assert_fails(run(&panic), TRAP, "printing: panic at lib.rs:3: no answer");
}

#[test]
fn a_flood_of_prints_is_harmless_and_its_end_is_kept() {
    let write = format!("(call $write (global.get $kept) (i32.const 2048) (i32.const 60000) {OUT})");
    let flood = format!("(global.set $kept (call $stdout)) {} {}", repeat(1000, &write), print("$stdout", "the end"));
    run(&flood).unwrap();
    let details = run(&format!("{flood} (return (call $fail 'OOPS' ''))")).unwrap_err().details.unwrap();
    assert!(details.len() < 8300 && details.contains('…') && details.ends_with("the end"));
}

#[test]
fn one_rows_prints_do_not_show_in_the_next() {
    let text = "(local.get $text) (local.get $length)";
    let plugin = scorer(&format!("(call $write (call $stdout) {text} {OUT}) (return (call $fail 'OOPS' ''))"));
    let mut instance = plugin.instantiate(&Options::default()).unwrap();
    for text in ["first", "second"] {
        assert_eq!(instance.score(&row(text)).unwrap_err().details, Some(format!("The plugin printed:\n{text}")));
    }
}
