//! Bad files, payloads, the compile child and the cache.

use std::fs;
use std::path::{Path, PathBuf};

use scorebox_model::Outcome;
use scorebox_sandbox::{MAX_PLUGIN_BYTES, Options, split_payload};
use wit_component::StringEncoding;

use crate::guest::*;

/// A compiler that would fail, for loads that must not need one.
const NO_COMPILER: &[&str] = &["no-such-compiler"];

/// A component with `items`, one core instance of its own, and just enough exports to load.
pub fn setup_with(items: &str) -> Vec<u8> {
    let text = format!(
        r#"(component {items}
          (core module $stubs (memory (export "memory") 1)
            (func (export "none") (result i32) unreachable)
            (func (export "four") (param i32 i32 i32 i32) (result i32) unreachable))
          (core instance $stubs (instantiate $stubs))
          (type $failure (record (field "code" string) (field "message" string) (field "details" (option string))))
          (func $describe (result string) (canon lift (core func $stubs "none") (memory (core memory $stubs "memory"))))
          (export $named "failure" (type $failure))
          (func $configure (param "name" string) (param "config" string) (result (result string (error $named)))
            (canon lift (core func $stubs "four") (memory (core memory $stubs "memory")) (realloc (core func $stubs "four"))))
          (instance $setup (export "describe" (func $describe)) (export "configure" (func $configure)))
          (export "scorebox:eval/setup@1.0.0" (instance $setup)))"#
    );
    wat::parse_str(text).unwrap()
}

#[track_caller]
fn assert_refused(bytes: &[u8], words: &str) {
    let message = load(bytes).err().expect("the file should be refused").to_string();
    assert!(message.contains(words), "{message}");
}

/// A cache that holds one plugin, its bytes, and its entry.
fn warm_cache() -> (tempfile::TempDir, Vec<u8>, PathBuf) {
    let (cache, bytes) = (tempfile::tempdir().unwrap(), component(&[]));
    sandbox(cache.path(), &[COMPILER]).load_file(&bytes).unwrap();
    let [entry] = entries(cache.path()).try_into().unwrap();
    (cache, bytes, entry)
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    fs::read_dir(cache.join("compiled-v1")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn other_kinds_of_file_are_named() {
    assert_refused(b"", "not a WebAssembly file");
    assert_refused(b"(component)", "not a WebAssembly file");
    assert_refused(&wat::parse_str("(module)").unwrap(), "core WebAssembly module");
    assert_refused(&fs::read(&warm_cache().2).unwrap(), ".cwasm");
    assert_refused(&wat::parse_str("(component)").unwrap(), "it exports nothing");
    assert_refused(b"\0asm\x0d\0\x01\0\x01\x02\xff\xff", "not a component that scorebox can run");
}

#[test]
fn a_file_may_fill_the_size_limit() {
    let padded = |size: usize| {
        let mut bytes = component(&[]);
        let length = size - bytes.len() - 5;
        bytes.extend([
            0,
            length as u8 | 128,
            (length >> 7) as u8 | 128,
            (length >> 14) as u8 | 128,
            (length >> 21) as u8,
        ]);
        bytes.resize(size, 0);
        bytes
    };
    load(&padded(MAX_PLUGIN_BYTES)).unwrap();
    assert_refused(&padded(MAX_PLUGIN_BYTES + 1), "128 MiB");
}

#[test]
fn a_damaged_file_gives_an_error_or_a_plugin_that_is_still_confined() {
    let (whole, mut random) = (component(&[]), fastrand::Rng::with_seed(2));
    assert_refused(&whole[..whole.len() / 2], "cut short");
    assert_refused(&whole[..6], "cut short");
    let refused = (0..40).filter(|_| {
        let mut bytes = whole.clone();
        bytes[random.usize(..whole.len())] = random.u8(..);
        let (component, payload) = split_payload(&bytes);
        assert_eq!([component, payload].concat(), bytes);
        load(&bytes).map(|plugin| plugin.instantiate(&timed(100)).map(|mut it| it.score(&row("x")))).is_err()
    });
    assert!((1..40).contains(&refused.count()));
}

#[test]
fn another_interface_is_refused_and_a_later_minor_version_is_not() {
    let build = |from: &str, to: &str| {
        let module = module(&[("score", &format!("(call $chat '' {OUT})"))]).replace(from, to);
        wrap(&module, &WIT.replace(from, to), "plugin", StringEncoding::UTF8)
    };
    assert!(load(&build("@1.1.0", "@1.4.0")).unwrap().can_score());
    assert_refused(&build("@1.1.0", "@2.0.0"), "`scorebox:eval/setup@2.0.0`");
    assert_refused(&build("integer(s32)", "integer(u32)"), "`score` has another type");
    assert_refused(&build("aggregate", "combine"), "no function `aggregate`");
    assert_refused(&build("chat", "talk"), "`talk`");
}

#[test]
fn an_unknown_import_is_named_with_a_way_out() {
    for (name, words) in [("wasi:cli/stdout@0.3.0", "WASI 0.2"), ("acme:db/query", "it imports `acme:db/query`")] {
        assert_refused(&setup_with(&format!(r#"(import "{name}" (instance (export "run" (func))))"#)), words);
    }
}

#[test]
fn shared_and_64_bit_memories_are_refused() {
    for memory in ["(memory 1 1 shared)", r#"(import "a" "b" (memory 1 1 shared))"#, "(memory i64 1)"] {
        assert_refused(&setup_with(&format!("(core module {memory})")), "not a component that scorebox can run");
    }
}

#[test]
fn deep_nesting_is_refused() {
    let mut bytes = wat::parse_str("(component)").unwrap();
    let header = bytes.clone();
    for _ in 0..5000 {
        let length = bytes.len();
        bytes =
            [&header[..], &[4, length as u8 | 128, (length >> 7) as u8 | 128, (length >> 14) as u8], &bytes].concat();
    }
    assert!(load(&bytes).is_err());
}

/// A small file in which each component instantiates the one before it twice.
#[cfg(unix)]
fn compiler_bomb() -> Vec<u8> {
    let levels = (1..40).map(|level| {
        let twice = "(instance (instantiate $inner))".repeat(2);
        format!("(component $c{level} (alias outer 1 $c{} (component $inner)) {twice})", level - 1)
    });
    let seed = "(component $c0 (core module $m) (core instance (instantiate $m)))";
    setup_with(&format!("{seed} {} (instance (instantiate $c39))", levels.collect::<String>()))
}

#[cfg(unix)]
#[test]
fn the_compiler_is_capped() {
    let mut caps = vec![("SCOREBOX_COMPILE_TIMEOUT", "300ms", "1m")];
    if cfg!(target_os = "linux") {
        caps.push(("SCOREBOX_COMPILE_MEMORY", "200MiB", "200MiB"));
    }
    for (variable, tight, enough) in caps {
        let load = |value: &str, bytes: &[u8]| {
            let command = ["env", "RAYON_NUM_THREADS=2", &format!("{variable}={value}"), COMPILER];
            sandbox(tempfile::tempdir().unwrap().path(), &command).load_file(bytes).map(drop).map_err(|e| e.to_string())
        };
        load(enough, &component(&[])).unwrap();
        let message = load(tight, &compiler_bomb()).unwrap_err();
        assert!(message.contains(&format!("if you trust the plugin, raise {variable}")), "{message}");
        assert!(load("plenty", &component(&[])).unwrap_err().contains(&format!("{variable} needs a value")));
    }
}

#[test]
fn payloads_share_one_compilation() {
    let keep = "(memory.copy (i32.const 2048) (local.get $payload) (local.get $length)) (global.set $kept (local.get $length))";
    let runtime = component(&[("load", keep), ("score", "(return (call $label (i32.const 2048) (global.get $kept)))")]);
    assert_eq!(split_payload(&runtime), (&runtime[..], &[][..]));
    let cache = tempfile::tempdir().unwrap();
    for (payload, compiler) in [("first", &[COMPILER][..]), ("second", NO_COMPILER)] {
        let file = with_payload(&runtime, payload);
        assert_eq!(split_payload(&file), file.split_at(runtime.len()));
        let plugin = sandbox(cache.path(), compiler).load_file(&file).unwrap();
        assert_eq!(score(&plugin, &Options::default()), Ok(Outcome::Label(payload.into())));
    }
    assert_refused(&with_payload(&setup_with(""), "program"), "`loading`");
}

#[test]
fn only_a_cold_load_needs_the_compiler() {
    let (cache, bytes, _) = warm_cache();
    let (sandbox, other) = (sandbox(cache.path(), NO_COMPILER), component(&[("score", "nop")]));
    sandbox.load_file(&bytes).unwrap();
    assert!(sandbox.load_file(&other).err().unwrap().to_string().contains("cannot run no-such-compiler"));
    sandbox.load_builtin(other.leak(), "recorded").unwrap();
    assert_eq!(entries(cache.path()).len(), 2);
}

#[test]
fn a_damaged_entry_is_replaced() {
    let (cache, bytes, entry) = warm_cache();
    let whole = fs::read(&entry).unwrap();
    for length in [0, whole.len() / 2] {
        fs::write(&entry, &whole[..length]).unwrap();
        sandbox(cache.path(), &[COMPILER]).load_file(&bytes).unwrap();
        assert_eq!(fs::read(&entry).unwrap().len(), whole.len());
    }
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let plugin = sandbox(&file.path().join("cache"), &[COMPILER]).load_file(&component(&[])).unwrap();
    assert_eq!(score(&plugin, &Options::default()), Ok(Outcome::Integer(0)));
}

#[cfg(unix)]
#[test]
fn code_that_others_could_have_written_is_not_loaded() {
    use std::os::unix::fs::PermissionsExt;

    let (cache, bytes, entry) = warm_cache();
    for path in [entry.parent().unwrap(), &entry] {
        let private = fs::metadata(path).unwrap().permissions();
        assert_eq!(private.mode() & 0o077, 0);
        fs::set_permissions(path, PermissionsExt::from_mode(0o770)).unwrap();
        assert!(sandbox(cache.path(), NO_COMPILER).load_file(&bytes).is_err());
        fs::set_permissions(path, private).unwrap();
        sandbox(cache.path(), NO_COMPILER).load_file(&bytes).unwrap();
    }
}

#[test]
fn racing_loads_leave_one_whole_entry() {
    let (cache, bytes) = (tempfile::tempdir().unwrap(), component(&[]));
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                score(&sandbox(cache.path(), &[COMPILER]).load_file(&bytes).unwrap(), &Options::default()).unwrap()
            });
        }
    });
    assert_eq!(entries(cache.path()).len(), 1);
    sandbox(cache.path(), NO_COMPILER).load_file(&bytes).unwrap();
}
