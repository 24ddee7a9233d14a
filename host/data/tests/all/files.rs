//! Quoting, compression, and datasets in several files.

use scorebox_data::{Error, Options, Origin, open};
use serde_json::{Value, json};

use crate::{assert_refused, rows};

fn outputs(name: &str, content: impl AsRef<[u8]>) -> Value {
    rows(name, content).as_array().unwrap().iter().map(|row| row["outputs"].clone()).collect()
}

#[test]
fn an_empty_answer_in_a_sheet_of_one_column_is_a_row() {
    assert_eq!(outputs("d.csv", "output\r\na\r\n\"\"\r\n\r\nb\r\n\" \"\r\n"), json!(["a", "", "b", " "]));
}

#[test]
fn a_quote_in_tab_separated_text_never_swallows_rows() {
    let plain = "question\toutput\n1\t\"Hi,\" she said\n2\tb\n3\t\"open\n4\td\n";
    assert_eq!(outputs("d.tsv", plain), json!(["\"Hi,\" she said", "b", "\"open", "d"]));
    assert_eq!(outputs("d.tsv", "question\toutput\n1\t\"open\n2\tb\n"), json!(["\"open", "b"]));
    assert_refused("d.tsv", "question\toutput\n1\t\"a\n2\tb\n3\t5\"\n4\td\n", "line 2: a quote starts a cell");
    let quoted = "question\toutput\n1\t\"a\nb\"\n2\t\"if x:\n\ty\"\n3\t\"say \"\"hi\"\"\"\n";
    assert_eq!(outputs("d.tsv", quoted), json!(["a\nb", "if x:\n\ty", "say \"hi\""]));
}

#[test]
fn zstandard_is_read_whole_or_refused() {
    let frames =
        ["{\"outputs\": 1}\n", "{\"outputs\": 2}\n"].map(|line| zstd::encode_all(line.as_bytes(), 0).unwrap()).concat();
    assert_eq!(outputs("d.v2.JSONL.zst", &frames), json!([1, 2]));
    assert_refused("d.jsonl.zst", &frames[..frames.len() - 3], "incomplete");
    assert_refused("d.jsonl", &frames, "end its name in .zst");
    assert_refused("d.jsonl", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull");
}

/// The outputs of the rows that `path` gives within a folder of these files.
fn of_folder(files: &[(&str, &str)], path: &str) -> Result<String, Error> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let file = folder.path().join(name);
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::write(file, content).unwrap();
    }
    let (mut reader, mapper) = open(Origin::Path(folder.path().join(path)), &Options::default())?;
    let mut outputs = String::new();
    while let Some(batch) = reader.next_batch(100, 1 << 20)? {
        for index in 0..batch.len() {
            outputs += &mapper.row(&batch, index)?.outputs.unwrap().to_text();
        }
    }
    Ok(outputs)
}

#[test]
fn shards_are_read_in_the_order_of_their_numbers() {
    let files =
        [("p-10.csv", "output\nc"), ("p-2.csv", "output\na\nb"), ("p-1.csv", ""), ("_SUCCESS", ""), ("README.md", "#")];
    assert_eq!(of_folder(&files, "").unwrap(), "abc");
    assert_eq!(of_folder(&files, "p-1*").unwrap(), "c");
    assert_eq!(of_folder(&[("a/x.csv", "output\na"), ("b/c/x.csv", "output\nb")], "**/*.csv").unwrap(), "ab");
    assert_eq!(of_folder(&[("d[1].csv", "output\na"), ("d1.csv", "output\nb")], "d[1].csv").unwrap(), "a");
}

#[test]
fn a_folder_that_is_not_one_dataset_is_refused_and_a_fault_names_its_shard() {
    let refusal = |files: &[(&str, &str)], path| of_folder(files, path).unwrap_err().to_string();
    let line = "{\"outputs\": 1}\n";
    let many = line.repeat(1_500);
    for (files, cause) in [
        ([("a.jsonl", line), ("b.csv", "output\na")], "several formats"),
        ([("train-00000-of-00001.jsonl", line), ("test-00000-of-00001.jsonl", line)], "several splits"),
        ([("train.jsonl", line), ("test.jsonl", line)], "several splits"),
        ([("a.jsonl", line), ("more/b.jsonl", line)], "has folders in it"),
        ([("a.csv", "output,id\na,1"), ("b.csv", "id,output\n2,b")], "b.csv: its columns are `id`, `output`"),
        ([("a.csv", "output\na"), ("b.csv", "output\nb,c")], "b.csv, line 2: the row has 2 cells"),
        ([("a.jsonl", line), ("b.jsonl", "\n{\"outputs\": oops}")], "b.jsonl, line 2: invalid JSON"),
        ([("a.jsonl", &many), ("b.jsonl", "{\"outputs\": 1}\n{oops}")], "b.jsonl, line 2: invalid JSON"),
    ] {
        assert!(refusal(&files, "").contains(cause), "{}", refusal(&files, ""));
    }
    assert!(refusal(&[], "*.csv").contains("no file has this name or matches it"));
}

#[test]
fn older_and_open_workbooks_fill_merged_cells() {
    let row = |question, outputs| json!({"inputs": {"question": question}, "outputs": outputs, "expectations": {"expected_response": "é"}});
    for (name, content) in [("d.xls", &include_bytes!("sample.xls")[..]), ("d.ods", include_bytes!("sample.ods"))] {
        let (rows, notes) = crate::read(name, content, &Options::default()).unwrap();
        assert_eq!(json!(rows), json!([row("a", "7"), row("b", "2026-01-02")]), "{name}");
        assert!(notes.contains("as under `output`, are read without their formats"), "{notes}");
        assert_refused(name, "output\na", "not a readable workbook");
    }
}
