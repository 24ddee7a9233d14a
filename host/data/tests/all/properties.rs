use fastrand::Rng;
use scorebox_data::Options;
use scorebox_data::export::{Column, Format, Kind, Writer};
use scorebox_model::Json;
use serde_json::{Value, json};

use crate::traces::{export, span};
use crate::{context, mapped, read};

fn text(random: &mut Rng) -> String {
    let pieces =
        ["a", "é", "😀", ",", ";", "\t", "\"", "'", "\n", "\r\n", "=", "-", "@", " ", "{", "[", "\\", "1", "null", "|"];
    (0..random.usize(..5)).map(|_| random.choice(pieces).unwrap()).collect()
}

fn value(random: &mut Rng, kind: u8) -> Value {
    let any = |random: &mut Rng| {
        let kind = random.u8(..5);
        value(random, kind)
    };
    match kind {
        0 => random.bool().into(),
        1 => random.i64(..).into(),
        2 if random.bool() => (random.f64() - 0.5).into(),
        2 => random.u8(..).into(),
        3 | 4 => text(random).into(),
        5 => json!([any(random), null]),
        6 => json!({text(random): any(random)}),
        _ => any(random),
    }
}

fn exported(format: Format, names: &[&str], table: &[Vec<Option<Json<'_>>>]) -> Vec<u8> {
    let column = |(index, name): (usize, &&str)| {
        let kind = table.iter().filter_map(|row| row[index].as_ref()).map(Kind::of).reduce(Kind::widen);
        Column { name: (*name).to_owned(), kind: kind.unwrap_or(Kind::Text) }
    };
    let mut bytes = Vec::new();
    let mut writer = Writer::new(format, names.iter().enumerate().map(column).collect(), &mut bytes).unwrap();
    table.iter().for_each(|row| writer.write(row).unwrap());
    writer.finish().unwrap();
    bytes
}

#[test]
fn export_then_import_loses_nothing() {
    let names = ["row", "id", "inputs", "outputs", "expectations.list", "tags.t", "=s/value", "=s/rationale"];
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let kinds = [(); 4].map(|()| random.u8(..8));
        let (mut table, mut expected) = (Vec::new(), Vec::new());
        for number in 0..random.usize(1..6) {
            let [id, outputs, tag, score] = kinds.map(|kind| (random.u8(..5) > 0).then(|| value(random, kind)));
            let inputs = json!({text(random): value(random, 7), "none": null});
            let list = value(random, 5);
            let mut row = json!({"id": id, "inputs": inputs, "outputs": outputs, "expectations": {"list": list}});
            row["tags"] = json!(tag.as_ref().map(|tag| json!({"t": tag})));
            row.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            expected.push(row);
            let cells =
                [Some(number.into()), id, Some(inputs), outputs, Some(list), tag, score, Some(text(random).into())];
            table.push(cells.iter().map(|cell| cell.as_ref().map(Json::of)).collect());
        }
        for (format, name) in [(Format::Csv, "d.csv"), (Format::Parquet, "d.parquet")] {
            let bytes = exported(format, &names, &table);
            let (rows, notes) = read(name, &bytes, &Options::default()).unwrap();
            assert_eq!((json!(rows), notes.as_str()), (json!(expected), ""), "seed {seed}, {name}");
            if format == Format::Csv {
                let rows = csv::ReaderBuilder::new().has_headers(false).from_reader(&bytes[..]).into_records();
                let is_formula =
                    |cell: &str| cell.trim_start().starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
                assert!(!rows.flatten().any(|row| row.iter().any(is_formula)), "seed {seed}");
            }
        }
    }
}

fn damaged(random: &mut Rng, sample: &[u8]) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes[at] = random.u8(..),
            1 => bytes[at] = *random.choice(b"\"{}[],.:-9\n\\").unwrap(),
            2 => drop(bytes.drain(at + 1..bytes.len().min(at + random.usize(1..20)))),
            _ => drop(bytes.splice(at..at, *b"99999999999999999")),
        }
    }
    bytes
}

#[test]
fn no_reader_panics_on_damaged_input() {
    let retriever = json!({"mlflow.spanType": "RETRIEVER", "mlflow.spanOutputs": "[{\"text\": \"a\"}]", "llm.token_count.total": 5});
    let otlp = export([span(1, 0, json!({"input.value": "q"})), span(2, 1, retriever)]);
    let mlflow = r#"{"info": {"request_time": "2026-01-01T00:00:00Z", "execution_duration": "1s"}, "data": {"spans": [{"span_id":
        "z+d5Up1+Ze4=", "start_time_unix_nano": 5, "end_time_unix_nano": 9, "attributes": {"mlflow.spanOutputs": "{\"a\": 1}"}}]}}"#;
    let jaeger = r#"{"data": [{"traceID": "a", "spans": [{"spanID": "b", "operationName": "c", "startTime": 5, "duration": 9}]}]}"#;
    let table = [vec![Some(Json::of(&1)), Some(Json::of("text")), Some(Json::of(&[1]))]];
    let samples: [(&str, &[u8]); 9] = [
        (
            "d.jsonl",
            r#"{"inputs": {"q": "é\n"}, "outputs": {"a": ["\ud83d", 1]}, "expected_facts": "[\"x\"]"}"#.as_bytes(),
        ),
        ("d.json", br#"[{"inputs.a.b": 1, "outputs": -1.5e3}, {"outputs": {"messages": [{"role": "ai"}]}}]"#),
        ("d.csv", "title\nrow,inputs,outputs\n0,\"{\"\"a\"\": 1}\",'=é\r\n1,,\"b\nc\"\n".as_bytes()),
        ("d.yaml", b"- &a {outputs: [1, 2]}\n- <<: *a\n  inputs:\n    q: |\n      text\n"),
        ("d.json", otlp.as_bytes()),
        ("d.json", mlflow.as_bytes()),
        ("d.json", jaeger.as_bytes()),
        ("d.parquet", &exported(Format::Parquet, &["row", "outputs", "tags.t"], &table)),
        ("d.xlsx", include_bytes!("sample.xlsx")),
    ];
    let random = &mut Rng::with_seed(1);
    for (name, sample) in samples {
        assert!(read(name, sample, &Options::default()).is_ok(), "{name}");
        let mut refused = 0;
        for round in 0..600 {
            let options = if round % 4 == 0 { mapped(&[("inputs.x.y", "outputs.a[0]")]) } else { Options::default() };
            let Ok((rows, _)) = read(name, damaged(random, sample), &options) else {
                refused += 1;
                continue;
            };
            for field in ["output_text", "input_text", "trace", "retrievals", "tool_calls", "tools", "trace_summary"] {
                let failures = rows.iter().filter_map(|row| context(row, field).err());
                failures.for_each(|failure| assert_eq!(failure.code, "MISSING_FIELD"));
            }
        }
        assert!((1..600).contains(&refused), "{name}: {refused} refused");
    }
}
