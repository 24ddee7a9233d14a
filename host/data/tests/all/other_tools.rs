//! Other tools' names for the parts of a row.

use scorebox_data::Options;
use serde_json::{Value, json};

use crate::{context, mapped, need, opened, read, rows, rows_with};

fn row(line: Value) -> Value {
    rows("d.jsonl", line.to_string())[0].take()
}

fn notes(name: &str, content: &str) -> String {
    read(name, content, &Options::default()).unwrap().1
}

fn refusal(name: &str, content: &str, fields: &[&str]) -> String {
    let (_, mut mapper, _) = opened(name, content, &Options::default()).unwrap();
    for field in fields {
        mapper.demand_field("scorer", &need(field).field, &Default::default());
    }
    mapper.check_demands().unwrap_err().to_string()
}

#[test]
fn a_rag_row_is_the_same_from_each_tool() {
    let expected = json!({"inputs": {"question": "q"}, "outputs": "a", "expectations": {"expected_response": "r"},
                          "documents": ["d", "e"]});
    for line in [
        json!({"user_input": "q", "response": "a", "retrieved_contexts": ["d", "e"], "reference": "r"}),
        json!({"question": "q", "answer": "a", "contexts": ["d", "e"], "ground_truth": "r"}),
        json!({"input": "q", "actual_output": "a", "expected_output": "r", "retrieval_context": ["d", "e"], "context": null}),
        json!({"input": "q", "actualOutput": "a", "expectedOutput": "r", "retrievalContext": "d|e"}),
        json!({"query": "q", "response": "a", "context": ["d", "e"], "ground_truth": "r"}),
        json!({"input": "q", "completion": "a", "ideal": "r", "documents": ["d", "e"]}),
        expected.clone(),
    ] {
        assert_eq!(row(line.clone()), expected, "{line}");
    }
    let sheet = "Results\n\nUser Input;Retrieved Contexts;Response;Reference;faithfulness\nq;['d', 'e'];a;r;1.0";
    assert_eq!(rows("d.csv", sheet), json!([expected]));
    assert!(notes("d.csv", sheet).contains("Reading `Retrieved Contexts` as documents"));
}

#[test]
fn documents_are_a_retrieval_unless_the_trace_has_one() {
    let retrievals =
        |line: Value| context(&read("d.jsonl", line.to_string(), &Options::default()).unwrap().0[0], "retrievals");
    let found = retrievals(json!({"question": "q", "documents": ["d", {"content": "e", "id": 7}]})).unwrap();
    assert_eq!((&found[0]["query"], &found[0]["documents"][1]["id"]), (&json!("q"), &json!("7")));
    assert_eq!(retrievals(json!({"documents": []})).unwrap()[0]["documents"], json!([]));
    assert!(retrievals(json!({"documents": [1]})).unwrap_err().message.contains("must be a text"));
    assert!(retrievals(json!({"outputs": "a"})).unwrap_err().message.contains("no `documents`"));
    let trace = json!({"spans": [{"id": "1", "name": "s", "type": "RETRIEVER", "outputs": ["traced"]}]});
    let both = retrievals(json!({"outputs": "a", "documents": ["d"], "trace": trace})).unwrap();
    assert_eq!(both[0]["documents"][0]["text"], "traced");
}

#[test]
fn a_name_that_could_mean_two_things_is_not_guessed() {
    let alone = json!({"question": "q", "output": "a", "context": "c", "reference": "r", "input": "i", "turns": 3});
    assert_eq!(row(alone.clone()), json!({"inputs": {"question": "q"}, "outputs": "a"}));
    assert!(refusal("d.jsonl", &alone.to_string(), &["retrievals"]).contains("--map documents=context"));

    let deepeval = json!({"input": "q", "actual_output": "a", "context": ["truth"]});
    assert_eq!(row(deepeval.clone())["expectations"], json!({"context": ["truth"]}));
    assert!(refusal("d.jsonl", &deepeval.to_string(), &["retrievals"]).contains("--map documents=context"));

    let mixed = json!({"query": "q", "actual_output": "a", "context": "c"});
    assert_eq!(row(mixed.clone()), json!({"inputs": {"question": "q"}, "outputs": "a"}));
    assert!(notes("d.jsonl", &mixed.to_string()).contains("to DeepEval but documents to Azure AI"));
}

#[test]
fn our_own_names_and_maps_win() {
    let sql = json!({"question": "q", "query": "SELECT 1", "output": "a"});
    assert_eq!(row(sql), json!({"inputs": {"question": "q"}, "outputs": "a"}));
    assert_eq!(row(json!({"inputs": {"a": 1}, "query": "q"})), json!({"inputs": {"a": 1}}));
    assert_eq!(row(json!({"answer": "b", "actual_output": "a", "expected_output": "r"}))["outputs"], "a");
    let line = json!({"query": "q", "context": "c", "other": "o"}).to_string();
    let map = mapped(&[("inputs.context", "context"), ("documents", "other")]);
    assert_eq!(
        rows_with("d.jsonl", line, &map),
        json!([{"inputs": {"context": "c", "question": "q"}, "documents": ["o"]}])
    );
}

#[test]
fn a_refusal_lists_every_missing_field() {
    let fields = ["answer", "retrievals", "expectations.expected_response", "outputs"];
    let message =
        refusal("d.csv", &format!("question,prediction,context,target\n{}", "q,a,c,t\n".repeat(2_000)), &fields);
    let fix = "--map outputs=prediction --map documents=context --map expectations.expected_response=target";
    assert!(message.contains(fix) && message.matches("needs `outputs`").count() == 1, "{message}");
}

#[test]
fn a_chat_prompt_is_an_input_and_several_ideals_are_alternatives() {
    let prompt = json!([{"role": "system", "content": "s"}, {"role": "user", "content": "q"}]);
    let expected = json!({"inputs": {"messages": prompt}, "expectations": {"expected_response": ["a", "b"]}});
    assert_eq!(row(json!({"input": prompt, "ideal": ["a", "b"]})), expected);
    let sheet = "input;ideal\n[{'role': 'system', 'content': 's'}, {'role': 'user', 'content': 'q'}];['a', 'b']";
    assert_eq!(rows("d.csv", sheet), json!([expected]));
    assert_eq!(row(json!({"input": {"a": 1}, "expected_output": "r"}))["inputs"], json!({"a": 1}));
}

#[test]
fn tool_calls_come_in_one_shape() {
    let calls = json!([{"name": "f", "inputParameters": {"x": 1}, "output": "ok"}, {"name": "g"}]);
    let expected = json!([{"name": "f", "arguments": {"x": 1}}, {"name": "g"}]);
    let line = json!({"input": "q", "actual_output": "a", "tools_called": calls, "expected_tools": calls});
    let (rows, _) = read("d.jsonl", line.to_string(), &Options::default()).unwrap();
    assert_eq!(json!(rows[0].expectations)["expected_tool_calls"], expected);
    let made = context(&rows[0], "tool_calls").unwrap();
    assert_eq!(json!([made[0]["arguments"], made[0]["result"], made[1]["name"]]), json!([{"x": 1}, "ok", "g"]));
    let ragas = json!({"user_input": "q", "reference_tool_calls": [{"name": "f", "args": {"x": 1}}, {"name": "g"}]});
    assert_eq!(row(ragas)["expectations"]["expected_tool_calls"], expected);
}

#[test]
fn an_assertion_is_never_a_reference() {
    let sheet = "city,__expected1,__expected2,__metadata:kind\n\
                 Japan,icontains: tokyo,icontains:japan,geo\nPeru,Lima,\"not-contains-any: a, b\",\n\
                 Chad,llm-rubric: Be brief,is-json,\nMali,Note: none,,";
    assert_eq!(
        rows("d.csv", sheet),
        json!([
            {"inputs": {"city": "Japan"}, "expectations": {"icontains": "tokyo", "icontains_2": "japan"},
             "tags": {"assert": ["icontains", "icontains_2"], "kind": "geo"}},
            {"inputs": {"city": "Peru"}, "expectations": {"expected_response": "Lima", "not_contains_any": ["a", "b"]},
             "tags": {"assert": ["equals", "not_contains_any"]}},
            {"inputs": {"city": "Chad"}, "expectations": {"guidelines": ["Be brief"], "is_json": true},
             "tags": {"assert": ["llm_rubric", "is_json"]}},
            {"inputs": {"city": "Mali"}, "expectations": {"expected_response": "Note: none"}, "tags": {"assert": ["equals"]}},
        ])
    );
    assert!(notes("d.csv", sheet).contains("`is_json` has no built-in scorer"));
    let one = "city,output,__expected\nJapan,Tokyo,icontains: tokyo";
    assert!(refusal("d.csv", one, &["expectations.expected_response"]).contains("reference=\"icontains\""));
    let forced = read("d.csv", one, &mapped(&[("expected_response", "__expected")])).unwrap_err().to_string();
    assert!(forced.contains("line 2") && forced.contains("an assertion of promptfoo's"), "{forced}");
}

#[test]
fn promptfoo_results_are_a_row_each() {
    let result = json!({"id": "new-each-run", "vars": {"city": "Japan"}, "success": true, "score": 1,
        "response": {"output": "Tokyo", "cached": true}, "provider": {"id": "echo"}, "prompt": {"raw": "r", "label": "l"},
        "testCase": {"assert": [{"type": "equals", "value": "Tokyo"}]}});
    let failed = json!({"vars": {"city": "Peru"}, "success": false, "score": 0, "response": {"error": "timeout"}});
    let file = json!({"evalId": "e", "results": {"version": 3, "results": [result, failed]}, "config": {}});
    let first = json!({"inputs": {"city": "Japan", "rendered_prompt": "r"}, "outputs": "Tokyo",
                       "expectations": {"expected_response": "Tokyo"},
                       "tags": {"assert": ["equals"], "provider": "echo", "prompt": "l"}});
    assert_eq!(rows("output.json", format!("{file:#}")), json!([first, {"inputs": {"city": "Peru"}}]));
    let tests = "tests:\n- vars: {city: Japan}\n  assert:\n  - {type: contains, value: Tokyo}\n";
    assert_eq!(rows("promptfooconfig.yaml", tests)[0]["expectations"], json!({"contains": "Tokyo"}));
}
