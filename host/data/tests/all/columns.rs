use scorebox_data::Options;
use serde_json::json;

use crate::{assert_refused, mapped, need, opened, read, rows, rows_with};

fn notes(name: &str, content: &str) -> String {
    read(name, content, &Options::default()).unwrap().1
}

#[test]
fn a_canonical_file_has_no_notes_and_keeps_its_digits() {
    let line = r#"{"id":1,"inputs":{"n":1.0,"none":null},"outputs":12345678901234567890123,"tags":{"a":"b"}}"#;
    let (rows, notes) = read("d.jsonl", line, &Options::default()).unwrap();
    assert_eq!((serde_json::to_string(&rows[0]).unwrap().as_str(), notes.as_str()), (line, ""));
}

#[test]
fn flat_and_dotted_names_find_their_places() {
    let sheet = "ID,Question,inputs.user.name,inputs.user.age,outputs.a,Ground Truth,expected_facts,tags.a.b,extra\n\
                 7,q,Ann,30,x,t,one fact,v,e\n8,q,,,y, ,\"[\"\"a\"\", \"\"b\"\"]\",,\n";
    assert_eq!(
        rows("d.csv", sheet),
        json!([
            {"id": "7", "inputs": {"user": {"name": "Ann", "age": "30"}, "question": "q"}, "outputs": {"a": "x"},
             "expectations": {"expected_facts": ["one fact"], "expected_response": "t"}, "tags": {"a.b": "v"}},
            {"id": "8", "inputs": {"user": {"name": "", "age": ""}, "question": "q"}, "outputs": {"a": "y"},
             "expectations": {"expected_facts": ["a", "b"]}},
        ])
    );
    let notes = notes("d.csv", sheet);
    assert!(
        notes.contains("`Ground Truth` as expectations.expected_response") && notes.contains("Unused columns: `extra`")
    );
}

#[test]
fn answer_is_the_output_only_beside_a_reference() {
    assert_eq!(rows("d.csv", "question,answer\nq,a"), json!([{"inputs": {"question": "q"}}]));
    assert_eq!(
        rows("d.jsonl", "{\"answer\": \"a\"}\n{\"answer\": \"b\", \"expected\": \"c\"}")[0],
        json!({"outputs": "a"})
    );
    let as_reference = rows_with("d.csv", "question,answer\nq,a", &mapped(&[("expected_response", "answer")]));
    assert_eq!(as_reference, json!([{"inputs": {"question": "q"}, "expectations": {"expected_response": "a"}}]));
}

#[test]
fn a_rival_column_never_stands_in() {
    let lines = "{\"output\": \"a\", \"response\": \"b\"}\n{\"response\": \"c\"}";
    assert_eq!(rows("d.jsonl", lines), json!([{"outputs": "a"}, {}]));
    assert!(notes("d.jsonl", lines).contains("Unused columns: `response`"));
    assert_eq!(
        rows("d.jsonl", "{\"output\": \"a\"}\n{\"response\": \"c\"}"),
        json!([{"outputs": "a"}, {"outputs": "c"}])
    );
}

#[test]
fn what_a_late_row_loses_is_reported() {
    let late = r#"{"outputs": 1, "response": 2, "remark": 3, "question": "q", "expected": 4, "expectations": {"expected_response": 5}}"#;
    let (rows, notes) = read("d.jsonl", "{\"outputs\": 0}\n".repeat(1_100) + late, &Options::default()).unwrap();
    assert_eq!(
        json!(rows[1_100]),
        json!({"inputs": {"question": "q"}, "outputs": 1, "expectations": {"expected_response": 5}})
    );
    for column in ["response", "remark", "expected"] {
        assert!(
            notes.lines().any(|note| note.starts_with("Unused") && note.contains(&format!("`{column}`"))),
            "{notes}"
        );
    }
}

#[test]
fn a_map_reads_paths_and_json_and_overrides_names() {
    let map = mapped(&[("outputs", "reply.choices[0].text"), ("inputs.docs", "Docs:json"), ("tags.q", "question")]);
    let expected = json!([{"inputs": {"docs": [1], "question": "q"}, "outputs": "a", "tags": {"q": "q"}}]);
    let line = r#"{"question": "q", "output": "no", "docs": "[1]", "reply": {"choices": [{"text": "a"}]}}"#;
    assert_eq!(rows_with("d.jsonl", line, &map), expected);
    let sheet = "question,output,docs,reply\nq,no,[1],\"{\"\"choices\"\": [{\"\"text\"\": \"\"a\"\"}]}\"";
    assert_eq!(rows_with("d.csv", sheet, &map), expected);

    let lines =
        "{\"expectations\": {\"expected_response\": 1, \"alt\": 2}}\n{\"expectations\": {\"expected_response\": 1}}";
    let swapped = rows_with("d.jsonl", lines, &mapped(&[("expected_response", "expectations.alt")]));
    assert_eq!(swapped, json!([{"expectations": {"alt": 2, "expected_response": 2}}, {}]));
}

#[test]
fn a_wrong_map_is_refused() {
    let refusal = |map| read("d.csv", "Reply,n\na,b", &mapped(&[map])).err().unwrap().to_string();
    assert!(refusal(("outputs", "Replys")).contains("did you mean `Reply`"));
    assert!(refusal(("outpts", "Reply")).contains("did you mean `outputs`"));
    assert!(refusal(("outputs", "Reply:json")).contains("line 2: `Reply` holds `a`, which is not JSON"));
}

#[test]
fn parts_that_must_be_objects_say_so() {
    assert_eq!(rows("d.jsonl", r#"{"inputs": "{\"a\": 1}", "tags": null}"#), json!([{"inputs": {"a": 1}}]));
    assert_eq!(rows("d.csv", "inputs,outputs\nq,a"), json!([{"inputs": {"question": "q"}, "outputs": "a"}]));
    assert_refused("d.jsonl", r#"{"inputs": "q"}"#, "--map 'inputs.question=inputs'");
    assert_refused("d.csv", "inputs,outputs\n{q: 1},a", "json.dumps");
    assert_refused("d.csv", "expected_facts,outputs\n['a,a", "json.dumps");
    let map = mapped(&[("inputs.question", "inputs"), ("tags.all", "tags")]);
    let mended = rows_with("d.jsonl", r#"{"inputs": "q", "tags": ["a"]}"#, &map);
    assert_eq!(mended, json!([{"inputs": {"question": "q"}, "tags": {"all": ["a"]}}]));
}

#[test]
fn a_missing_column_is_refused_as_soon_as_that_is_certain() {
    let check = |name: &str, content: String, field: &str| {
        let (_, mut mapper, _) = opened(name, content, &Options::default()).unwrap();
        mapper.demand_field("scorer", &need(field).field, &Default::default());
        mapper.check_demands().map_err(|error| error.to_string())
    };
    let refusal = check("d.csv", "question,answer\n".to_owned() + &"q,a\n".repeat(2_000), "answer").unwrap_err();
    assert!(refusal.contains("`question`, `answer`") && refusal.contains("--map outputs=answer"), "{refusal}");
    let line = "{\"outputs\": 1, \"expectations\": {\"gold\": 1}}\n";
    assert!(
        check("d.jsonl", line.into(), "expectations.expected_response").unwrap_err().contains("`expectations.gold`")
    );
    assert!(check("d.jsonl", line.repeat(2_000), "expectations.expected_response").is_ok());
    assert!(check("d.jsonl", format!("{line}{{\"outputs\": 1, \"trace\": {{\"spans\": []}}}}"), "tool_calls").is_ok());
}
