use std::io::Write;

use scorebox_data::{MAX_COLUMNS, MAX_DEPTH, MAX_ROW_BYTES, Options};
use serde_json::json;

use crate::{assert_refused, opened, read, rows, rows_with};

fn numbered(count: usize) -> String {
    (0..count).map(|number| format!("{{\"outputs\": {number}}}\n")).collect()
}

#[test]
fn json_in_any_layout_gives_the_same_rows() {
    let expected = json!([{"outputs": "a"}, {"outputs": "b"}]);
    for (name, content) in [
        ("d.jsonl", "\u{feff}{\"outputs\": \"a\"}\r\n\r\n  \n{\"outputs\": \"b\"}"),
        ("d.json", "{\"outputs\": \"a\"}\n{\"outputs\": \"b\"}\n"),
        ("d.txt", "[\n {\"outputs\": \"a\"},\n {\"outputs\": \"b\"}\n]\n"),
        ("d.jsonl", "{\n \"outputs\": \"a\"\n}\n{\n \"outputs\": \"b\"\n}"),
        ("d.json", r#"{"version": 2, "data": [{"outputs": "a"}, {"outputs": "b"}]}"#),
        ("d.yaml", "- outputs: a\n- outputs: b\n"),
        ("d.yml", "outputs: a\n---\noutputs: b\n"),
    ] {
        assert_eq!(rows(name, content), expected, "{content}");
    }
}

#[test]
fn a_list_is_cut_correctly_wherever_the_buffer_ends() {
    for padding in 0..24 {
        let items: Vec<String> = (0..7_000).map(|n| format!("{{\"outputs\":-{n}.5e+1}}")).collect();
        let content = format!("[{}{}]", " ".repeat(padding), items.join(","));
        let (mut reader, ..) = opened("d.json", content, &Options::default()).unwrap();
        assert_eq!(reader.next_batch(usize::MAX, usize::MAX).unwrap().unwrap().len(), 7_000);
    }
}

#[test]
fn yaml_words_and_codes_stay_text() {
    assert_eq!(rows("d.yaml", "- outputs: no\n  id: 007\n"), json!([{"id": "007", "outputs": "no"}]));
}

#[test]
fn a_sheet_gives_the_same_rows_however_it_was_saved() {
    let expected =
        json!([{"inputs": {"question": "a, b"}, "outputs": "1;2"}, {"inputs": {"question": "c"}, "outputs": ""}]);
    for content in [
        "question,output\n\"a, b\",1;2\nc,",
        "\u{feff}question;output\r\na, b;\"1;2\"\r\nc;\r\n",
        "Results, March\n\n Question ,OUTPUT,,\n\"a, b\",1;2,,\n,,,\nc,,,\n",
        "Output,\nquestion,output\n\"a, b\",1;2\nc,",
        "question; output\na, b;\" 1;2\"\nc; ",
        "sep=;\nquestion;output\na, b;\"1;2\"\nc;",
        "question\toutput\ra, b\t1;2\rc\t\r",
    ] {
        assert_eq!(rows("d.csv", content), expected, "{content}");
    }
}

#[test]
fn errors_name_the_line() {
    let late = numbered(1_500);
    assert_refused("d.jsonl", format!("{late}\n{{\"outputs\": NaN}}"), "line 1502: invalid JSON at column 13");
    assert_refused("d.jsonl", "{\"outputs\": 1}\n[1]", "line 2: a row must be a JSON object");
    assert_refused("d.jsonl", b"{\"outputs\": \"\xe9\"}", "line 1: the text is not UTF-8");
    assert_refused("d.json", "[\n{\"outputs\": 1},\n{\"outputs\":\n oops}]", "line 4: invalid JSON");
    assert_refused("d.json", "[{\"outputs\": 1},", "cut short");
    assert_refused("d.json", r#"{"outputs": {"0": "a", "1": "b"}}"#, "orient=\"records\"");
    assert_refused("d.yaml", "- outputs: a\n- outputs: [b\n", "line 2");
    assert_refused("d.txt", "question,output\na,b", ".csv");
    for ending in ["\n", "\r\n"] {
        let sheet = |text: &str| text.replace('\n', ending);
        assert_refused("d.csv", sheet("question,output\n\"a\nb\",c\n\nd,e,f\ng,h\n"), "line 5: the row has 3 cells");
        assert_refused("d.csv", sheet("question,output\na,b\nc"), "line 3: the row has 1 cell,");
        assert_refused("d.csv", sheet("question,output\na,b\nc,\"d\ne,f\n"), "line 3: a cell starts with a quote");
        assert_refused("d.csv", sheet("question,output\na,\"b\nc,\"d\"\n"), "line 2: a cell that starts with a quote");
        assert_refused("d.csv", sheet("question,output\na,b\nquestion,output\n"), "line 3: the header appears again");
    }
    assert_refused("d.csv", "question, output\na, \"b\"", "line 2: a quote after a space");
    assert_refused("d.csv", "output,output\na,b", "line 1: two columns are named `output`");
}

#[test]
fn an_empty_dataset_is_refused() {
    for (name, content) in [("d.jsonl", "\n\n"), ("d.json", "[]"), ("d.csv", "output\n"), ("d.csv", ""), ("d.yaml", "")]
    {
        assert_refused(name, content, "empty");
    }
}

#[test]
fn limits_hold_on_both_sides() {
    let nested = |depth| format!("{{\"outputs\": {}{}}}", "[".repeat(depth), "]".repeat(depth));
    assert!(read("d.jsonl", nested(MAX_DEPTH), &Options::default()).is_ok());
    assert_refused("d.jsonl", nested(MAX_DEPTH + 1), "100 levels");
    assert_refused("d.jsonl", nested(100_000), "100 levels");

    let wide =
        |width| vec![(0..width).map(|n| format!("c{n}")).collect::<Vec<_>>().join(","), vec!["x"; width].join(",")];
    assert!(read("d.csv", wide(MAX_COLUMNS).join("\n"), &Options::default()).is_ok());
    assert_refused("d.csv", wide(MAX_COLUMNS + 1).join("\n"), "2,000 columns");

    assert_refused(
        "d.jsonl",
        format!("{{\"outputs\": \"{}\"}}", "x".repeat(MAX_ROW_BYTES)),
        "line 1: the row is larger",
    );
}

#[test]
fn batches_are_full_until_the_bytes_or_the_rows_run_out() {
    let (mut reader, ..) = opened("d.jsonl", numbered(2_500), &Options::default()).unwrap();
    let mut length = |rows, bytes| reader.next_batch(rows, bytes).unwrap().map(|batch| batch.len());
    assert_eq!([length(1, 1), length(9, 20), length(1_024, usize::MAX)], [Some(1), Some(2), Some(1_024)]);
    assert_eq!([length(2_000, usize::MAX), length(1, 1)], [Some(1_473), None]);
    assert_eq!(reader.progress(), Some(1.0));
}

#[test]
fn a_sample_is_seeded_ordered_and_even() {
    let drawn = |rows, size, seed| -> Vec<u64> {
        let sample = rows_with("d.jsonl", numbered(rows), &Options { sample: Some(size), seed, ..Options::default() });
        sample.as_array().unwrap().iter().map(|row| row["outputs"].as_u64().unwrap()).collect()
    };
    let sample = drawn(3_000, 50, 1);
    assert!(sample.len() == 50 && sample.is_sorted() && sample[49] > 2_000);
    assert_eq!(sample, drawn(3_000, 50, 1));
    assert_ne!(sample, drawn(3_000, 50, 2));
    assert_eq!(drawn(3, 9, 1), [0, 1, 2]);
    let mut counts = [0; 5];
    (0..500).flat_map(|seed| drawn(5, 2, seed)).for_each(|row| counts[row as usize] += 1);
    assert!(counts.iter().all(|count| (160..240).contains(count)), "{counts:?}");
}

#[test]
fn a_limit_stops_before_a_later_fault() {
    let options = Options { limit: Some(2), ..Options::default() };
    assert_eq!(rows_with("d.jsonl", numbered(2) + "oops", &options), json!([{"outputs": 0}, {"outputs": 1}]));
    assert_eq!(rows_with("d.csv", "output\na\nb\n\"c\" d\n", &options), json!([{"outputs": "a"}, {"outputs": "b"}]));
}

#[test]
fn a_file_that_changes_is_an_error_at_its_end() {
    let (mut reader, _, folder) = opened("d.jsonl", numbered(1_200), &Options::default()).unwrap();
    let mut file = fs_err::OpenOptions::new().append(true).open(folder.path().join("d.jsonl")).unwrap();
    file.write_all(b"{}\n").unwrap();
    assert!(reader.next_batch(usize::MAX, usize::MAX).is_ok());
    assert!(reader.next_batch(1, 1).err().unwrap().to_string().contains("changed while"));
}
