//! Sorting a file's spans into traces: none is lost, wherever it is and however the file is damaged.

use std::collections::BTreeMap;

use fastrand::Rng;
use scorebox_data::{Options, trace_of};
use scorebox_model::Row;
use serde_json::{Value, json};

use crate::other_traces::{observation, run};
use crate::traces::{export, span};
use crate::{assert_refused, context, read};

const FIELDS: [&str; 8] =
    ["output_text", "input_text", "trace", "retrievals", "rankings", "tool_calls", "tools", "trace_summary"];

fn read_rows(name: &str, content: impl AsRef<[u8]>) -> Vec<Row<'static>> {
    read(name, content, &Options::default()).unwrap().0
}

/// The sorted names of each trace's spans.
fn names(rows: &[Row<'_>]) -> BTreeMap<String, Vec<String>> {
    let of_row = |row| {
        let trace = trace_of(row).unwrap().unwrap();
        let mut names = Vec::from_iter(trace.spans.iter().map(|span| span.name.clone()));
        names.sort();
        (trace.id.clone(), names)
    };
    rows.iter().map(of_row).collect()
}

/// A tool's span in OTLP, or as Langfuse, LangSmith, Phoenix or JavaScript exports it.
fn record(format: usize, trace: &str, number: usize) -> Value {
    let name = format!("{number:04}");
    let attributes = json!({"gen_ai.tool.name": "f", "input.value": "{\"kwargs\": {}}", "llm.token_count.total": 5});
    let (mut record, trace_key) = match format {
        0 => (span(number + 1, 0, attributes), "traceId"),
        1 => (observation(&name, Some("0000"), "TOOL"), "traceId"),
        2 => (run(&name, Some("0000"), "tool"), "trace_id"),
        3 => {
            let documents = json!([{"document": {"content": "a", "metadata": {"source": "b"}}}]);
            let record = json!({
                "context.span_id": name, "span_kind": "RETRIEVER", "start_time": 1_767_225_600_000_i64,
                "attributes.retrieval.documents": documents, "events": [{"name": "exception", "timestamp": 1_767_225_600}],
            });
            (record, "context.trace_id")
        }
        _ => {
            let context = json!({"traceId": trace, "spanId": name});
            (json!({"spanContext": context, "startTime": [1_767_225_600, 0], "attributes": attributes}), "spare")
        }
    };
    record[trace_key] = trace.into();
    record["name"] = name.into();
    record
}

/// The records in pages of any size, as lines, as a list or indented.
fn saved(random: &mut Rng, format: usize, mut records: &[Value]) -> String {
    let mut pages = Vec::new();
    while let Some((page, rest)) = records.split_at_checked(random.usize(1..8).min(records.len().max(1))) {
        records = rest;
        if random.u8(..4) == 0 {
            pages.push(json!({}));
        }
        match (format, random.bool()) {
            (0, _) => pages.push(serde_json::from_str(&export(page.to_vec())).unwrap()),
            (_, true) => pages.push(json!({"data": page})),
            (_, false) => pages.extend_from_slice(page),
        }
    }
    match random.u8(..3) {
        0 => pages.iter().map(|page| format!("{page}\n")).collect(),
        1 => pages.iter().map(|page| format!("{page:#}\r\n")).collect(),
        _ => json!(pages).to_string(),
    }
}

#[test]
fn every_span_reaches_its_trace_in_any_order() {
    for seed in 0..200 {
        let (random, format) = (&mut Rng::with_seed(seed), seed as usize % 5);
        let (mut records, mut expected) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for number in 0..random.usize(1..30) {
            let trace = format!("a{}", random.u8(..5));
            // Some are sent twice.
            records.extend(vec![record(format, &trace, number); random.usize(1..3)]);
            expected.entry(trace).or_default().push(format!("{number:04}"));
        }
        random.shuffle(&mut records);
        let rows = read_rows("d.json", saved(random, format, &records));
        assert_eq!((rows.len(), names(&rows)), (expected.len(), expected), "seed {seed}");
    }
}

/// Replaces one value, at any depth, by one of another type.
fn mutate(random: &mut Rng, value: &mut Value) {
    let inner: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    match random.choice(inner) {
        Some(inner) if random.u8(..8) > 0 => mutate(random, inner),
        _ => {
            let others = [
                json!(null),
                json!(""),
                json!("é"),
                json!("[{}]"),
                json!(-1),
                json!(1e300),
                json!([]),
                json!([[1]]),
                json!({}),
            ];
            *value = random.choice(others).unwrap();
        }
    }
}

#[test]
fn a_mutated_record_is_refused_or_kept() {
    let mut refused = 0;
    for seed in 0..1500 {
        let (random, format) = (&mut Rng::with_seed(seed), seed as usize % 5);
        let mut records = Vec::from_iter((0..3).map(|number| record(format, "ab", number)));
        let members = records[2].as_object_mut().unwrap();
        let member = random.choice(Vec::from_iter(members.values_mut())).unwrap();
        mutate(random, member);
        let Ok((rows, _)) = read("d.json", saved(random, format, &records), &Options::default()) else {
            refused += 1;
            continue;
        };
        assert_eq!(names(&rows).values().map(Vec::len).sum::<usize>(), 3, "seed {seed}: {}", records[2]);
        for failure in rows.iter().flat_map(|row| FIELDS.map(|field| context(row, field).err())).flatten() {
            assert_eq!(failure.code, "MISSING_FIELD");
        }
    }
    assert!((100..1000).contains(&refused), "{refused} refused");
}

#[test]
fn damaged_bytes_cause_no_panic_and_a_file_cut_short_is_refused() {
    for seed in 0..1500 {
        let (random, format) = (&mut Rng::with_seed(seed), seed as usize % 5);
        let records = Vec::from_iter((0..3).map(|number| record(format, "ab", number)));
        let mut bytes = saved(random, format, &records).into_bytes();
        let at = random.usize(1..bytes.len());
        if bytes[0] == b'[' {
            assert!(read("d.json", &bytes[..at], &Options::default()).is_err(), "seed {seed}");
        }
        bytes[at] = *random.choice(b"\"{}[],:n9\n\\\xff").unwrap();
        let (rows, _) = read("d.json", bytes, &Options::default()).unwrap_or_default();
        for failure in rows.iter().flat_map(|row| FIELDS.map(|field| context(row, field).err())).flatten() {
            assert_eq!(failure.code, "MISSING_FIELD");
        }
    }
}

#[test]
fn one_otlp_document_may_be_larger_than_a_row() {
    let padded = |trace: usize, step: usize| {
        let span =
            format!(r#"{{"traceId": "{:x}", "spanId": "{step}", "name": "{step}", "traceState": "PAD"}}"#, trace + 1);
        span.replace("PAD", &"x".repeat(1 << 20))
    };
    let spans = Vec::from_iter((1..=2).flat_map(|step| (0..33).map(move |trace| padded(trace, step))));
    let document = format!(r#"{{"resourceSpans": [{{"scopeSpans": [{{"spans": [{}]}}]}}]}}"#, spans.join(","));
    assert!(document.len() > scorebox_data::MAX_ROW_BYTES);
    let found = names(&read_rows("d.json", document));
    assert_eq!(Vec::from_iter(found.into_values()), vec![["1", "2"]; 33]);
}

#[test]
fn a_resource_counts_before_or_after_its_spans() {
    let resource = |name: &str| json!({"attributes": [{"key": "service.name", "value": {"stringValue": name}}]});
    let scopes = |trace| json!([{"spans": [record(0, trace, 0)]}]);
    let (first, second) = (resource("first"), resource("second"));
    let (ab, cd) = (scopes("ab"), scopes("cd"));
    let document = format!(
        r#"{{"resourceSpans": [{{"scopeSpans": {ab}, "resource": {first}}}, {{"resource": {second}, "scopeSpans": {cd}}}]}}"#
    );
    let rows = read_rows("d.json", document);
    let services = rows.iter().map(|row| context(row, "trace").unwrap()["metadata"]["service.name"].take());
    assert_eq!(Vec::from_iter(services), ["first", "second"]);
}

#[test]
fn lines_without_spans_are_passed_over_and_foreign_lines_are_not() {
    let spans = export([span(1, 0, json!({}))]);
    let log = r#"{"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "cd", "spanId": "01", "eventName": "gen_ai.choice"}]}]}]}"#;
    let idle =
        ["{}", "{ }", r#"{"resourceSpans": []}"#, r#"{"resourceSpans": null}"#, r#"{"resourceMetrics": [{}]}"#, log];
    for line in idle.map(String::from).into_iter().chain(["{}\n".repeat(1000)]) {
        assert_eq!(read_rows("d.jsonl", format!("{line}\n{spans}\n{line}")).len(), 1, "{line}");
    }
    assert_refused("d.jsonl", log, "this OTLP file has no spans");
    assert_refused(
        "d.jsonl",
        format!("{spans}\n\n{{\"outputs\": 1}}"),
        "line 3: this is not an OTLP export like the first",
    );
    assert_refused("d.jsonl", format!("{spans}\n{{\"resourceSpans\": [\n"), "cut short");
    assert_refused(
        "d.jsonl",
        format!("{spans}\n{{\"resourceSpans\": 5}}"),
        "line 2: where `[` should be, there is `5`",
    );
}
