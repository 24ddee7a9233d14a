//! Builds test plugins from `guest.wat`, and runs them.

use std::path::Path;
use std::time::Duration;

use scorebox_model::{Arguments, Failure, Feedback, Limits, Outcome, Value};
use scorebox_sandbox::{LoadError, Options, Plugin, Sandbox, SandboxSettings};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

pub const WIT: &str = scorebox_assets::WIT;
pub const COMPILER: &str = env!("CARGO_BIN_EXE_scorebox-compile");
/// Where imports put their results.
pub const OUT: &str = "(i32.const 256)";
pub const SPIN: &str = "(loop $again (br $again))";

const MARKS: [&str; 11] =
    ["items", "start", "realloc", "load", "describe", "configure", "score", "cleanup", "predict", "total", "aggregate"];

/// Instructions that cost fuel and no time.
pub fn burn() -> String {
    "(drop (i32.const 0))".repeat(2000)
}

/// An endless loop that gets through billions of fuel in milliseconds.
pub fn burn_for_ever() -> String {
    format!("(loop $again {} (br $again))", burn())
}

/// Runs `body` `count` times.
pub fn repeat(count: u32, body: &str) -> String {
    let step = format!("(i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const {count}))");
    format!("(loop $again {body} (br_if $again {step}))")
}

/// The text of `guest.wat` with code at some marks. In that code, `'text'` is a string's address and length.
pub fn module(code: &[(&str, &str)]) -> String {
    let is_used = |import: &str| {
        let name = import.split("(func ").nth(1).unwrap().split(' ').next().unwrap();
        code.iter().any(|(_, code)| code.contains(name))
    };
    let lines = include_str!("guest.wat").lines().map(str::trim).filter(|line| !line.starts_with(";;"));
    let mut text = lines.filter(|line| !line.starts_with("(import") || is_used(line)).collect::<Vec<_>>().join("\n");
    for mark in MARKS {
        let code = code.iter().find(|(at, _)| *at == mark).map_or("", |(_, code)| code);
        text = text.replace(&format!("@{mark}"), code);
    }

    let (mut module, mut strings) = (String::new(), String::new());
    for (index, piece) in text.split('\'').enumerate() {
        if index % 2 == 0 {
            module += piece;
        } else {
            module += &format!("(i32.const {}) (i32.const {})", 1024 + strings.len(), piece.len());
            strings += piece;
        }
    }
    module.pop();
    format!("{module} (data (i32.const 1024) {strings:?}))")
}

/// Wraps a core module as a component of `world`, which is looked up in `wit` and `wasi.wit`.
pub fn wrap(module: &str, wit: &str, world: &str, encoding: StringEncoding) -> Vec<u8> {
    let mut resolve = wit_parser::Resolve::default();
    let mut package = resolve.push_str("scorebox.wit", wit).unwrap();
    if world == "guest" {
        package = resolve.push_str("wasi.wit", include_str!("wasi.wit")).unwrap();
    }
    let world = resolve.select_world(&[package], Some(world)).unwrap();
    let mut module = wat::parse_str(module).unwrap();
    embed_component_metadata(&mut module, &resolve, world, encoding).unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

pub fn component(code: &[(&str, &str)]) -> Vec<u8> {
    wrap(&module(code), WIT, "guest", StringEncoding::UTF8)
}

/// `component` followed by a payload section.
pub fn with_payload(component: &[u8], payload: &str) -> Vec<u8> {
    let holder = wat::parse_str(format!(r#"(component (@custom "scorebox-payload" {payload:?}))"#)).unwrap();
    [component, &holder[8..]].concat()
}

pub fn sandbox(cache_dir: &Path, compiler: &[&str]) -> Sandbox {
    Sandbox::new(SandboxSettings {
        cache_dir: cache_dir.into(),
        compiler: compiler.iter().map(Into::into).collect(),
        carried_code: |_| None,
    })
    .unwrap()
}

pub fn load(bytes: &[u8]) -> Result<Plugin, LoadError> {
    sandbox(tempfile::tempdir().unwrap().path(), &[COMPILER]).load_file(bytes)
}

pub fn plugin(code: &[(&str, &str)]) -> Plugin {
    load(&component(code)).unwrap()
}

/// Runs `test` on a plugin that has been instantiated often enough to have a pool.
pub fn with_pool(code: &[(&str, &str)], test: impl FnOnce(&Plugin)) {
    let cache = tempfile::tempdir().unwrap();
    let plugin = sandbox(cache.path(), &[COMPILER]).load_file(&component(code)).unwrap();
    for _ in 0..200 {
        plugin.instantiate(&Options::default()).unwrap();
    }
    test(&plugin);
}

pub fn scorer(score: &str) -> Plugin {
    plugin(&[("score", score)])
}

pub fn limited(limits: Limits) -> Options {
    Options { limits, ..Options::default() }
}

/// No fuel limit to speak of, so that only the deadline can end a loop.
pub fn timed(timeout_ms: u64) -> Options {
    limited(Limits { timeout_ms, fuel: Some(u64::MAX), ..Limits::default() })
}

/// A row that the code at `@score` runs on.
pub fn row(text: &str) -> Arguments<'_> {
    Arguments { outputs: Some(Value::Text(text)), ..Arguments::default() }
}

pub fn only(feedback: Vec<Feedback>) -> Outcome {
    let [feedback] = feedback.try_into().unwrap();
    feedback.outcome
}

/// Runs `work` on one thread, and fails rather than hangs.
pub fn on_tokio<T>(work: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(120), work).await.expect("the guest hangs") })
}

/// Scores a row on a blocking instance and on an async one, which must agree.
///
/// If the call spends its instance, that must refuse the next row, and a new instance must score it.
pub fn score(plugin: &Plugin, options: &Options) -> Result<Outcome, Failure> {
    let mut instance = plugin.instantiate(options).unwrap();
    let result = instance.score(&row("x")).map(only);
    on_tokio(async {
        let mut twin = plugin.instantiate_async(options).await.unwrap();
        let twins = twin.score(&row("x")).await.map(only);
        assert_eq!(twins.as_ref().map_err(|failure| &failure.code), result.as_ref().map_err(|failure| &failure.code));
        assert_eq!(twin.is_spent(), instance.is_spent());
    });
    if instance.is_spent() {
        assert!(instance.score(&Arguments::default()).is_err());
        let next = plugin.instantiate(options).unwrap().score(&Arguments::default());
        assert_eq!(next.map(only), Ok(Outcome::Integer(0)));
    }
    result
}

/// Scores a row with `code` under the default options.
pub fn run(code: &str) -> Result<Outcome, Failure> {
    score(&scorer(code), &Options::default())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, Failure>, code: &str, words: &str) -> Failure {
    let failure = result.err().expect("the call should fail");
    assert!(failure.code == code && failure.message.contains(words), "{failure:?}");
    failure
}

pub trait LoadFile {
    fn load_file(&self, bytes: &[u8]) -> Result<Plugin, LoadError>;
}

impl LoadFile for Sandbox {
    fn load_file(&self, bytes: &[u8]) -> Result<Plugin, LoadError> {
        let (plugin, digest) = self.load(bytes, &scorebox_model::Limits::default(), &|| ())?;
        assert_eq!(digest, scorebox_model::digest(bytes));
        Ok(plugin)
    }
}
