//! A guest that was granted a folder.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;

use scorebox_model::Outcome;
use scorebox_model::code::DENIED;
use scorebox_sandbox::Options;
use tempfile::TempDir;

use crate::guest::*;

const NOT_PERMITTED: Outcome = Outcome::Integer(31);
const READ: u32 = 1;

/// A granted folder with one file, and a secret beside it.
fn granted() -> (TempDir, Options) {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("lexicon");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("words.txt"), "apple").unwrap();
    fs::write(root.path().join("secret.txt"), "secret").unwrap();
    (root, Options { read: vec![("lexicon".into(), folder)], ..Options::default() })
}

/// Calls `function` on the granted folder, and answers with the error code if there is one.
fn on_folder(function: &str, arguments: &str, error_offset: u32) -> String {
    format!(
        "(call $folders {OUT}) (call {function} (i32.load (i32.load {OUT})) {arguments} {OUT})
         (if (i32.load8_u {OUT}) (then (return (call $integer (i32.load8_u offset={error_offset} {OUT})))))"
    )
}

/// The file's contents, or the error code of opening it.
fn open(options: &Options, path: &str, open_flags: u32, flags: u32) -> Outcome {
    let open = on_folder("$open", &format!("(i32.const 1) '{path}' (i32.const {open_flags}) (i32.const {flags})"), 4);
    let read = format!("(call $read_file (i32.load offset=4 {OUT}) (i64.const -1) (i64.const 0) {OUT})");
    score(&scorer(&format!("{open} {read} (return (call $relay))")), options).unwrap()
}

#[test]
fn files_inside_can_be_read() {
    let (root, options) = granted();
    symlink("words.txt", root.path().join("lexicon/alias")).unwrap();
    for path in ["words.txt", "alias"] {
        assert_eq!(open(&options, path, 0, READ), Outcome::Label("apple".into()));
    }
}

#[test]
fn no_path_leads_out() {
    let (root, options) = granted();
    let secret = root.path().join("secret.txt");
    symlink("../secret.txt", root.path().join("lexicon/relative")).unwrap();
    symlink(&secret, root.path().join("lexicon/absolute")).unwrap();
    for path in ["../secret.txt", secret.to_str().unwrap(), "relative", "absolute"] {
        assert_eq!(open(&options, path, 0, READ), NOT_PERMITTED, "{path}");
    }
}

#[test]
fn nothing_can_be_written() {
    let (root, options) = granted();
    let (create, truncate, write) = (1, 8, 2);
    assert_eq!(open(&options, "new.txt", create, READ), NOT_PERMITTED);
    assert_eq!(open(&options, "words.txt", truncate, READ), NOT_PERMITTED);
    assert_eq!(open(&options, "words.txt", 0, write), NOT_PERMITTED);
    assert_eq!(score(&scorer(&on_folder("$unlink", "'words.txt'", 1)), &options), Ok(NOT_PERMITTED));
    assert_eq!(fs::read_dir(root.path().join("lexicon")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(root.path().join("lexicon/words.txt")).unwrap(), "apple");
}

#[test]
fn a_fifo_is_refused_and_not_waited_on() {
    let (root, options) = granted();
    let fifo = root.path().join("lexicon/fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    symlink("fifo", root.path().join("lexicon/alias")).unwrap();
    for path in ["fifo", "alias"] {
        assert_eq!(open(&options, path, 0, READ), NOT_PERMITTED);
    }
    let options = Options { read: vec![("fifo".into(), fifo)], ..options };
    assert_fails(plugin(&[]).instantiate(&options), DENIED, "lexicon/fifo");
}
