//! What paths and templates mean.

use scorebox_syntax::path::find;
use scorebox_syntax::template::{placeholders, variables};

#[test]
fn every_spelling_of_a_path_leads_to_the_value() {
    let json = r#" {"a": [{"b": 1}, {"b": 2.50}]} "#;
    for path in ["a.1.b", "a[1].b", "a[-1].b", "a.-1.b", "a[1][b]", "$.a[1].b", "$[a][1].b", "$a.1.b", ".a.1.b"] {
        assert_eq!(find(json, path).unwrap(), "2.50", "{path}");
    }
    assert_eq!(find("[1, 2]", "$[-2]").unwrap(), "1");
    assert_eq!(find("[1, 2]", "$").unwrap(), "[1, 2]");
    assert_eq!(find(r#"{"a": null}"#, "a").unwrap(), "null");
}

#[test]
fn a_key_may_hold_dots_brackets_or_a_dollar() {
    let json = r#"{"x.y": 1, "x": {"y": 2, "z": 3}, "p.q": {"r": 4}, "cost[usd]": {"net": 5}, "$ref": 6, "ref": 7}"#;
    for (path, value) in [("x.y", "1"), ("x[y]", "2"), ("x.z", "3"), ("p.q.r", "4"), ("cost[usd].net", "5")] {
        assert_eq!(find(json, path).unwrap(), value, "{path}");
    }
    assert_eq!(find(json, "$ref").unwrap(), "6");
    assert_eq!(find(json, "$.ref").unwrap(), "7");
}

#[test]
fn a_miss_says_what_was_there() {
    let reason = |path| find(r#"{"a": [{"b": 1}], "c": "text"}"#, path).unwrap_err().to_string();
    assert_eq!(reason("$.answer"), "there is no `answer` among the keys [a, c]");
    assert_eq!(reason("a[0].c"), "there is no `c` among the keys [b]");
    assert_eq!(reason("a[-2]"), "a list of 1 has no item `-2`");
    assert_eq!(reason("c.0"), "`0` is sought in a value that is neither an object nor a list");
}

#[test]
fn only_a_path_between_braces_is_a_variable() {
    let template = r#"}} {{{é}}} {{ a.b-c[-1] }} {{ $.d }} {{"a": {{e}}}} {{ f | upper }} {{[1]}} {{ $g }} {{}} {{ h"#;
    let found: Vec<&str> = variables(template).map(|variable| &template[variable.span]).collect();
    assert_eq!(found, ["{{é}}", "{{ a.b-c[-1] }}", "{{ $.d }}", "{{e}}"]);
    let names: Vec<&str> = placeholders(template).map(|placeholder| placeholder.name).collect();
    assert_eq!(names, ["é", "a.b-c[-1]", "$.d", "e", "f | upper", "[1]", "$g", ""]);
}
