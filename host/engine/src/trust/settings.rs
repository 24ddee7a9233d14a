//! Keys among the user's variables and settings. Whatever is taken out of a manifest as a key is also taught to the
//! redactor, as a scorer or an app may repeat it.

use std::borrow::Cow;
use std::ops::Range;

use scorebox_model::secret::{
    Context, REDACTED, find_credentials, find_in_argument, find_in_setting, learn_keys_in, learn_ranges, replace_ranges,
};
use scorebox_model::{Access, Environment, Object, Redactor, Runtime, Secret, Step};
use scorebox_registry::without_credentials;
use scorebox_store::Manifest;
use scorebox_suite::Spec;
use serde_json::Value;

use crate::backend::{Subprocess, builtin_entries, working_folder};
use crate::setup::{learn_variables, read_dotenv};

/// A smaller number under a name with `token` in it is a count.
const SMALLEST_NUMERIC_KEY: u64 = 10_000_000;

/// Learns the keys that `spec` holds or names, before anything that could repeat them in an error has seen it.
pub fn learn_keys_of(spec: &Spec, environment: &Environment) {
    let access = Access {
        base_url: spec.base_url.clone(),
        extra_headers: spec.extra_headers.clone(),
        inference_params: spec.inference_params.clone(),
        secrets: spec.secrets.clone(),
        model: spec.model.clone(),
        ..Access::default()
    };
    let mut step = Step { source: spec.source.clone(), config: spec.config.clone(), access, ..Step::default() };
    if Subprocess::named(&spec.source).is_some()
        && let Ok(config) = crate::backend::program_config(spec)
    {
        step.config = config;
        step.runtime = Runtime::Command;
    }
    learn_keys_of_step(&step);
    learn_variables_of(&step, environment);
}

/// The same for the steps of a run that is resumed.
pub fn learn_keys_of_steps(manifest: &Manifest, environment: &Environment) {
    for step in manifest.steps() {
        learn_keys_of_step(step);
        learn_variables_of(step, environment);
    }
}

pub(super) fn learn_keys_of_step(step: &Step) {
    redact_step(&mut step.clone());
}

fn learn_variables_of(step: &Step, environment: &Environment) {
    for header in &step.access.secrets {
        if let Some(value) = environment.value(&header.env) {
            Redactor::global().learn(&Secret::new(value));
        }
    }
    // A program often loads the `.env` of its own folder, which need not be ours.
    if step.runtime == Runtime::Command
        && let Some(folder) = working_folder(&step.config)
        && let Ok(variables) = read_dotenv(&folder.join(".env"))
    {
        learn_variables(&Environment::new(Default::default(), variables));
    }
}

/// `manifest` as it may be stored and uploaded.
pub fn without_secrets(mut manifest: Manifest) -> Manifest {
    // A key that one step names as such may stand bare in an earlier one.
    for step in manifest.steps() {
        learn_keys_of_step(step);
    }
    for step in manifest.predict.iter_mut().chain(&mut manifest.scorers).chain(&mut manifest.user) {
        redact_step(step);
    }
    for (name, value) in &mut manifest.tags {
        // Tags are where commits and build ids go, so their looks are no evidence.
        let keys = find_in_setting(name, value, Context::Prose);
        redact(value, keys);
    }
    let reasons = manifest.left_out.iter_mut().map(|scorer| &mut scorer.reason);
    let matrix_name = manifest.matrix.iter_mut().flat_map(|matrix| &mut matrix.name);
    for text in reasons.chain(&mut manifest.name).chain(matrix_name) {
        Redactor::global().redact_string(text);
    }
    manifest
}

fn redact_step(step: &mut Step) {
    let whole = step.clone();
    learn_keys_in(&step.source);
    step.source = without_credentials(&step.source);

    let is_builtin = builtin_entries().any(|(name, _)| name == step.source);
    // The settings of a built-in check or judge are about answers, where an id that looks random is ordinary.
    let is_about_answers = is_builtin && !step.config.contains_key("url");
    redact_table(&mut step.config, if is_about_answers { Context::Prose } else { Context::Setting });
    redact_table(&mut step.access.inference_params, Context::Setting);
    for (name, value) in &mut step.access.extra_headers {
        learn_ranges(value, &find_in_setting(name, value, Context::Setting));
        *value = REDACTED.into();
    }
    if let Some(address) = &mut step.access.base_url {
        let keys = find_credentials(address, Context::Setting);
        redact(address, keys);
        *address = without_credentials(address);
    }
    if !step.is_pure() {
        redact_request(&mut step.config);
    }
    step.is_redacted |= step.config != whole.config || step.access != whole.access;
}

/// Headers and queries are where servers take keys, so all their values go, however they look.
fn redact_request(config: &mut Object) {
    if let Some(Value::Object(headers)) = config.get_mut("headers") {
        for value in headers.values_mut() {
            *value = REDACTED.into();
        }
    }
    if let Some(Value::String(address)) = config.get_mut("url") {
        *address = without_credentials(address);
    }
}

fn redact_table(table: &mut Object, context: Context) {
    for (name, value) in table {
        redact_setting(name, value, context);
    }
}

fn redact_setting(name: &str, value: &mut Value, context: Context) {
    let context = if name == "prompt" { Context::Prose } else { context };
    match value {
        Value::String(text) => {
            let keys = find_in_setting(name, text, context_of(text, context));
            redact(text, keys);
        }
        Value::Object(table) => {
            // In `api_keys = { openai = "…" }`, it is the table's name that tells.
            for inner in table.values_mut() {
                if let Value::String(text) = inner {
                    let keys = find_in_setting(name, text, Context::Prose);
                    redact(text, keys);
                }
            }
            redact_table(table, context);
        }
        Value::Number(number) if is_numeric_key(name, number) => {
            Redactor::global().learn(&Secret::new(&number.to_string()));
            *value = REDACTED.into();
        }
        Value::Array(items) => redact_list(name, items, context),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

fn is_numeric_key(name: &str, number: &serde_json::Number) -> bool {
    let is_long = number.as_u64().is_some_and(|number| number >= SMALLEST_NUMERIC_KEY);
    is_long && !find_in_setting(name, &number.to_string(), Context::Prose).is_empty()
}

/// A list of texts may be a command line.
fn redact_list(name: &str, items: &mut [Value], context: Context) {
    let mut previous = String::new();
    for item in items {
        match item {
            Value::String(argument) if context == Context::Setting => {
                let mut keys = find_in_setting(name, argument, Context::Prose);
                if name == "run" || context_of(argument, context) == Context::Setting {
                    keys.extend(find_in_argument(&previous, argument));
                }
                previous.clone_from(argument);
                redact(argument, keys);
            }
            _ => redact_setting(name, item, context),
        }
    }
}

/// Sentences are prose under any name, unless they have the flags or assignments of a command.
fn context_of(text: &str, context: Context) -> Context {
    const MOST_WORDS: usize = 3;
    let is_sentence = text.split_whitespace().nth(MOST_WORDS).is_some() && !text.contains(" -") && !text.contains('=');
    if is_sentence { Context::Prose } else { context }
}

/// Takes `keys`, and any secret that is known already, out of `text`.
fn redact(text: &mut String, mut keys: Vec<Range<usize>>) {
    learn_ranges(text, &keys);
    keys.extend(Redactor::global().find(text.as_bytes()));
    if let Cow::Owned(redacted) = replace_ranges(text, keys) {
        *text = redacted;
    }
}
