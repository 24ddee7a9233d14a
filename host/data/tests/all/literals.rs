//! Lists and objects in cells.

use fastrand::Rng;
use scorebox_data::Options;
use serde_json::{Value, json};

use crate::{assert_refused, mapped, read, rows, rows_with};

fn sheet(column: &str, cell: &str) -> String {
    format!("output,{column}\nx,\"{}\"\n", cell.replace('"', "\"\""))
}

#[test]
fn a_list_reads_the_same_from_json_pandas_and_numpy() {
    for cell in [
        r#"["it's", "b\né"]"#,
        r#"["it's", 'b\né']"#,
        r"['it\'s', 'b\n\xe9',]",
        "[\"it's\"\n 'b\\n\\u00e9']",
        r#"[np.str_("it's"), np.str_('b\n\U000000e9')]"#,
    ] {
        let list = json!(["it's", "b\né"]);
        assert_eq!(rows("d.csv", sheet("documents", cell))[0]["documents"], list, "{cell}");
        for name in ["expected_facts", "guidelines", "expectations.expected_retrieved_context"] {
            let row = &rows("d.csv", sheet(name, cell))[0];
            assert_eq!(row["expectations"][name.trim_start_matches("expectations.")], list, "{cell}");
        }
    }
    let nested = "{'a': array([1., -2.5e-03], dtype=float32), 1: (True, None, nan), 'b': {}}";
    let expected = json!({"a": [1.0, -0.0025], "1": [true, null, null], "b": {}});
    assert_eq!(rows("d.csv", sheet("inputs", nested))[0]["inputs"], expected);
}

#[test]
fn prose_in_brackets_is_one_item_and_a_damaged_list_is_refused() {
    for text in ["[1] Paris is the capital.", "[Source: a] b", "a|b"] {
        assert_eq!(rows("d.csv", sheet("documents", text))[0]["documents"], json!([text]));
    }
    for cell in ["['a', 'b", "['a' ... 'z']", "['it's']", "[Document(page_content='a')]", "['a'] + ['b']"] {
        assert_refused("d.csv", sheet("documents", cell), "line 2: `documents` holds");
    }
    assert_refused("d.csv", sheet("documents", &"[{'a':".repeat(100_000)), "json.dumps");
}

#[test]
fn a_reference_that_looks_like_a_list_stays_text_until_the_user_says_so() {
    let content = sheet("expected", "['a', 'b']");
    let (kept, notes) = read("d.csv", &content, &Options::default()).unwrap();
    assert_eq!(json!(kept)[0]["expectations"]["expected_response"], "['a', 'b']");
    assert!(notes.contains("--map 'expectations.expected_response=expected:json'"), "{notes}");
    let parsed = rows_with("d.csv", &content, &mapped(&[("expectations.expected_response", "expected:json")]));
    assert_eq!(parsed[0]["expectations"]["expected_response"], json!(["a", "b"]));
}

fn text(random: &mut Rng) -> String {
    let pieces = ["a", "é", "😀", ",", "\"", "'", "\n", "\t", "\\", "]", "}", " ", "None", "\u{1}"];
    (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect()
}

fn value(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth < 3 { 7 } else { 5 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 => random.i64(..).into(),
        3 => (random.f64() - 0.5).into(),
        4 => text(random).into(),
        5 => (0..random.u8(..4)).map(|_| value(random, depth + 1)).collect(),
        _ => Value::Object((0..random.u8(..4)).map(|_| (text(random), value(random, depth + 1))).collect()),
    }
}

fn repr(value: &Value) -> String {
    let joined = |items: Vec<String>| items.join(", ");
    match value {
        Value::Null => "None".into(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) => {
            let quote = if text.contains('\'') && !text.contains('"') { "\"" } else { "'" };
            let text = text.replace('\\', "\\\\").replace(quote, &format!("\\{quote}"));
            format!("{quote}{}{quote}", text.replace('\n', "\\n").replace('\t', "\\t").replace('\u{1}', "\\x01"))
        }
        Value::Array(items) => format!("[{}]", joined(items.iter().map(repr).collect())),
        Value::Object(fields) => {
            let members = fields.iter().map(|(key, value)| format!("{}: {}", repr(&key.as_str().into()), repr(value)));
            format!("{{{}}}", joined(members.collect()))
        }
    }
}

#[test]
fn any_repr_reads_back_and_no_start_of_one_is_taken_for_it() {
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let list = json!([value(random, 0), value(random, 0)]);
        let written = repr(&list);
        assert_eq!(rows("d.csv", sheet("inputs.a:json", &written))[0]["inputs"]["a"], list, "{written}");
        let cut = written.floor_char_boundary(random.usize(1..written.len()));
        assert_refused("d.csv", sheet("inputs.a:json", &written[..cut]), "json.dumps");
    }
}
