//! A conversation in one row.

use fastrand::Rng;
use scorebox_data::{ConversationId, Options, Selector, SessionView, View, conversation_of};
use scorebox_model::Row;
use serde_json::{Value, json};

use crate::{assert_refused, context, need, read, rows};

fn loaded(lines: &[Value]) -> Vec<Row<'static>> {
    read("d.jsonl", lines.iter().map(|line| format!("{line}\n")).collect::<String>(), &Options::default()).unwrap().0
}

fn turns(rows: &[Row<'_>]) -> Vec<Value> {
    let view = SessionView::new(rows, None);
    serde_json::from_str(view.arguments(&Selector::new(&[need("turns")])).unwrap().context[0].value.as_str()).unwrap()
}

fn dialogue(rows: &[Row<'_>]) -> Value {
    turns(rows).iter().map(|turn| json!([turn["user"], turn["assistant"]])).collect()
}

/// Messages that alternate, starting with the user's.
fn chat(texts: &[&str]) -> Value {
    let roles = ["user", "assistant"].into_iter().cycle();
    roles.zip(texts).map(|(role, text)| json!({"role": role, "content": text})).collect()
}

#[test]
fn every_tool_s_conversation_gives_the_same_turns() {
    let openai_call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{\"x\":1}"}});
    let user = json!({"role": "user", "content": "q"});
    let reply = json!({"role": "assistant", "content": "a"});
    for line in [
        json!({"messages": [{"role": "developer", "content": "s"}, user,
            {"role": "assistant", "content": null, "tool_calls": [openai_call]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"}, reply]}),
        json!({"messages": [user, {"role": "assistant", "function_call": {"name": "f", "arguments": "{\"x\":1}"}},
            {"role": "function", "name": "f", "content": "ok"}, reply]}),
        json!({"messages": [user, {"type": "reasoning", "summary": []},
            {"type": "function_call", "id": "item", "call_id": "c", "name": "f", "arguments": "{\"x\":1}"},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "a"}]}]}),
        json!({"messages": [user, {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {"x": 1}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "ok"}]}]}, reply]}),
        json!({"messages": [{"role": "user", "parts": [{"text": "q"}]},
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"x": 1}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": "ok"}}]}, reply]}),
        json!({"messages": [{"type": "human", "data": {"content": "q"}},
            {"type": "ai", "data": {"content": "", "tool_calls": [{"name": "f", "args": {"x": 1}, "id": "c"}]}},
            {"type": "tool", "data": {"content": "ok", "tool_call_id": "c"}}, reply]}),
        json!({"user_input": [{"type": "human", "content": "q"},
            {"type": "ai", "content": "", "tool_calls": [{"name": "f", "args": {"x": 1}}]},
            {"type": "tool", "content": "ok"}, {"type": "ai", "content": "a"}]}),
        json!({"scenario": "s", "turns": [user,
            {"role": "assistant", "content": "a", "tools_called": [{"name": "f", "inputParameters": {"x": 1}, "output": "ok"}]}]}),
        json!({"conversation": {"messages": [user,
            {"role": "assistant", "content": [{"type": "tool_call", "tool_call": openai_call}]},
            {"role": "tool", "tool_call_id": "c", "content": [{"type": "tool_result", "tool_result": "ok"}]}, reply]}}),
        json!({"query": "q", "response": [
            {"role": "assistant", "content": [{"type": "tool_call", "tool_call_id": "c", "name": "f", "arguments": {"x": 1}}]},
            {"role": "tool", "tool_call_id": "c", "content": [{"type": "tool_result", "tool_result": "ok"}]}, reply]}),
        json!({"system": "s", "conversations": [{"from": "human", "value": "q"},
            {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"x\": 1}}"},
            {"from": "observation", "value": "ok"}, {"from": "gpt", "value": "a"}]}),
        json!({"conversations": [{"from": "human", "value": "q"},
            {"from": "gpt", "value": "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": 1}}\n</tool_call>"},
            {"from": "tool", "value": "ok"}, {"from": "gpt", "value": "a"}]}),
    ] {
        let calls = json!([{"span_id": "", "name": "f", "arguments": {"x": 1}, "result": "ok", "error": null}]);
        let rows = loaded(std::slice::from_ref(&line));
        let turn = json!({"user": "q", "assistant": "a", "tool_calls": calls, "duration_ms": null, "error": null});
        assert_eq!(turns(&rows), [turn], "{line}");
        assert_eq!(context(&rows[0], "tool_calls").unwrap(), calls, "{line}");
        assert_eq!([context(&rows[0], "input_text").unwrap(), context(&rows[0], "answer").unwrap()], ["q", "a"]);
        assert_eq!(json!(loaded(&[json!(rows[0])])), json!(rows), "a stored row reads back: {line}");
    }
}

#[test]
fn messages_are_stored_in_openai_s_form() {
    let line = json!({"conversations": [{"from": "human", "value": "q", "weight": 0},
        {"from": "function_call", "value": "{\"name\": \"f\", \"arguments\": {\"x\": 1}}"},
        {"from": "observation", "value": "ok"}], "system": "s"});
    let call = json!({"id": "call_1", "type": "function", "function": {"name": "f", "arguments": "{\"x\": 1}"}});
    let stored = json!([{"role": "system", "content": "s"}, {"role": "user", "content": "q", "weight": 0},
        {"role": "assistant", "content": null, "tool_calls": [call]}, {"role": "tool", "content": "ok", "tool_call_id": "call_1"}]);
    assert_eq!(rows("d.jsonl", line.to_string()), json!([{"messages": stored}]));
    let sheet = "conversation.messages\n\"[{'role': 'user', 'content': 'q'}]\"";
    assert_eq!(rows("d.csv", sheet), json!([{"messages": chat(&["q"])}]));
}

#[test]
fn a_scorer_of_one_answer_gets_the_last_reply_and_what_led_to_it() {
    let mut messages = chat(&["q1", "a1", "q2", "a2", "thanks"]);
    messages[1]["context"] = json!("old");
    messages[3]["context"] = json!("new");
    let rows = loaded(&[json!({"messages": messages})]);
    assert_eq!([context(&rows[0], "input_text").unwrap(), context(&rows[0], "answer").unwrap()], ["q2", "a2"]);
    assert_eq!(context(&rows[0], "retrievals").unwrap()[0]["documents"][0]["text"], "new");
    let view = View::new(&rows[0], None);
    let inputs = view.arguments(&Selector::new(&[need("inputs"), need("inputs.messages")])).unwrap().inputs;
    let history: Vec<Value> = serde_json::from_str(inputs[0].value.as_str()).unwrap();
    assert_eq!((inputs.len(), history.len()), (1, 3));

    let silent = loaded(&[json!({"messages": chat(&["q1", "a1", "q2", ""])})]);
    assert_eq!(context(&silent[0], "answer").unwrap(), "");
    assert_eq!(dialogue(&silent), json!([["q1", "a1"], ["q2", ""]]));

    let prompt = loaded(&[json!({"messages": chat(&["example", "shown", "q"]), "expected": "a"})]);
    assert!(context(&prompt[0], "answer").unwrap_err().message.contains("do not end in a reply"));
    let answered = loaded(&[json!({"messages": chat(&["q1", "a1", "q2"]), "output": "a2"})]);
    assert_eq!(dialogue(&answered), json!([["q1", "a1"], ["q2", "a2"]]));
}

#[test]
fn the_history_in_the_inputs_gives_earlier_turns_once() {
    let row = |texts: &[&str], outputs| json!({"inputs": {"messages": chat(texts)}, "outputs": outputs});
    let rows = loaded(&[row(&["q1"], "a1"), row(&["q1", "a1", "q2"], "99")]);
    let whole = json!([["q1", "a1"], ["q2", "99"]]);
    assert_eq!([dialogue(&rows[1..]), dialogue(&rows)], [whole.clone(), whole]);
    assert_eq!([conversation_of(&rows[0], 0), conversation_of(&rows[1], 1)], [None, Some((ConversationId::Row(1), 0))]);

    let log = loaded(&[json!({"messages": chat(&["q1", "a1"])}), json!({"messages": chat(&["q1", "a1", "q2", "a2"])})]);
    assert_eq!(dialogue(&log), json!([["q1", "a1"], ["q2", "a2"]]));
}

#[test]
fn a_conversation_is_known_by_what_its_user_says() {
    let rows =
        loaded(&[["q", "a", "r"], ["q", "b", "r"], ["r", "a", "q"]].map(|texts| json!({"messages": chat(&texts)})));
    assert_eq!(rows[0].inputs_hash(), rows[1].inputs_hash());
    assert_ne!(rows[0].inputs_hash(), rows[2].inputs_hash());
}

#[test]
fn a_faulty_conversation_is_refused_and_another_kind_of_column_is_unused() {
    let good = json!({"messages": chat(&["q"])});
    for (messages, cause) in [
        (json!([{"role": "narrator", "content": "x"}]), "message 1 has the role `narrator`"),
        (json!([{"role": "user", "content": "q"}, {"content": "x"}]), "message 2 has no `role`"),
        (json!([{"role": "user", "body": "q"}]), "message 1 has no `content`"),
        (json!([{"role": "assistant", "tool_calls": [{"id": "c"}]}]), "message 1 has a tool call without a `name`"),
        (json!(["q"]), "`[\"q\"]` is not a list of messages"),
    ] {
        assert_refused(
            "d.jsonl",
            format!("{good}\n{}", json!({"messages": messages})),
            &format!("line 2: in the conversation, {cause}"),
        );
    }
    let counts = json!({"output": "a", "messages": 4, "turns": ["q1", "q2"], "conversation": "c-17"}).to_string();
    let (rows, notes) = read("d.jsonl", counts, &Options::default()).unwrap();
    assert_eq!(json!(rows), json!([{"outputs": "a"}]));
    assert!(notes.contains("Unused columns: `messages`, `turns`, `conversation`"), "{notes}");
}

#[test]
fn no_message_or_call_is_lost_and_each_result_finds_its_call() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let mut messages = vec![json!({"role": "user", "content": "first"})];
        let mut calls = 0;
        for _ in 0..random.usize(..12) {
            match random.u8(..3) {
                0 => messages.push(json!({"role": "user", "content": "q"})),
                1 => messages.push(json!({"role": "assistant", "content": "a"})),
                _ => {
                    let numbers = calls..calls + random.usize(1..4);
                    calls = numbers.end;
                    // Ids are absent, or used again in later messages.
                    let has_ids = random.bool();
                    let id = |number: usize| has_ids.then(|| format!("c{}", number % 3));
                    let made = numbers.clone().map(|n| json!({"id": id(n), "name": "f", "args": {"n": n}}));
                    messages.push(json!({"role": "assistant", "tool_calls": Vec::from_iter(made)}));
                    let mut order = Vec::from_iter(numbers);
                    if has_ids {
                        random.shuffle(&mut order);
                    }
                    messages.extend(
                        order.into_iter().map(|n| json!({"role": "tool", "tool_call_id": id(n), "content": n})),
                    );
                }
            }
        }
        let turns = turns(&loaded(&[json!({"messages": messages})]));
        assert_eq!(turns.len(), messages.iter().filter(|message| message["role"] == "user").count());
        let made = Vec::from_iter(turns.iter().flat_map(|turn| turn["tool_calls"].as_array().unwrap()));
        assert_eq!(made.len(), calls);
        assert!(made.iter().enumerate().all(|(n, call)| call["arguments"]["n"] == n && call["result"] == n), "{seed}");
    }
}

#[test]
fn a_role_may_be_in_any_case_but_an_unknown_one_is_named() {
    let line = |from| json!({"conversations": [{"from": from, "value": "q"}]}).to_string();
    assert_eq!(rows("d.jsonl", line(" Human ")), json!([{"messages": chat(&["q"])}]));
    assert_refused("d.jsonl", line("customer"), "message 1 has the role `customer`");
}
