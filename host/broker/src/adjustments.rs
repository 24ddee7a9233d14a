//! Asking again in other words, when a model refuses a feature or a setting.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

use crate::prompt::Prompt;
use crate::wire::Wire;

const EFFORT: &str = "reasoning_effort";
/// What providers call each setting that a plugin may have, in lower case and without underscores.
const SETTING_NAMES: [(&str, &[&str]); 8] = [
    ("temperature", &["temperature"]),
    ("top_p", &["topp"]),
    ("top_k", &["topk"]),
    ("stop", &["stop", "stopsequences"]),
    ("seed", &["seed"]),
    ("presence_penalty", &["presencepenalty", "penalty"]),
    ("frequency_penalty", &["frequencypenalty", "penalty"]),
    (EFFORT, &["reasoningeffort", "effort", "thinking", "thinkinglevel", "thinkingbudget"]),
];
const SCHEMA_WORDS: [&str; 5] = ["schema", "response_format", "output_config", "outputconfig", "structured output"];
const GATEWAY_ONLY_DECIDES: &str = "system one models only support";

/// How one model's requests differ from what plugins ask.
#[derive(Clone, Default)]
pub(crate) struct Adjustments {
    /// It takes the other of OpenAI's two names for the length of a reply.
    renames_length: bool,
    /// Those that it cannot enforce.
    schemas_in_words: HashSet<Value>,
    tools_exclude_reasoning: bool,
    dropped_settings: BTreeSet<&'static str>,
    /// It is a decision model behind a gateway.
    pub only_decides: bool,
}

impl Adjustments {
    pub fn wire(&self, wire: Wire) -> Wire {
        match wire {
            Wire::OpenAi { max_completion_tokens } => {
                Wire::OpenAi { max_completion_tokens: max_completion_tokens != self.renames_length }
            }
            other => other,
        }
    }

    pub fn prompt<'p>(&self, prompt: &'p Prompt) -> Cow<'p, Prompt> {
        let mut adjusted = Cow::Borrowed(prompt);
        if prompt.schema.as_ref().is_some_and(|schema| self.schemas_in_words.contains(schema)) {
            adjusted.to_mut().put_schema_in_words();
        }
        for key in self.dropped_settings.iter().filter(|key| prompt.has_plugin_setting(key)) {
            adjusted.to_mut().params.shift_remove(*key);
        }
        if self.tools_exclude_reasoning && may_stop_reasoning(&adjusted) {
            adjusted.to_mut().params.insert(EFFORT.into(), "none".into());
        }
        adjusted
    }

    /// Learns from what the model `said`, in lower case, when it was `sent` a prompt. False if there is nothing to try.
    pub fn learn(&mut self, wire: Wire, sent: &Prompt, said: &str) -> bool {
        let is_openai = matches!(wire, Wire::OpenAi { .. });
        if said.contains(GATEWAY_ONLY_DECIDES) {
            !std::mem::replace(&mut self.only_decides, true)
        } else if is_openai && !self.renames_length && said.contains("max_completion_tokens") {
            self.renames_length = true;
            true
        } else if is_openai && may_stop_reasoning(sent) && said.contains(EFFORT) {
            !std::mem::replace(&mut self.tools_exclude_reasoning, true)
        } else if let Some(key) = named_settings(said).find(|key| sent.has_plugin_setting(key)) {
            self.dropped_settings.insert(key)
        } else if let Some(schema) = &sent.schema
            && SCHEMA_WORDS.iter().any(|word| said.contains(word))
        {
            self.schemas_in_words.insert(schema.clone())
        } else {
            false
        }
    }

    /// Takes over what `other` has had success with, and returns the settings that are dropped from now on.
    pub fn adopt(&mut self, other: Self) -> Vec<&'static str> {
        self.renames_length |= other.renames_length;
        self.tools_exclude_reasoning |= other.tools_exclude_reasoning;
        self.only_decides |= other.only_decides;
        self.schemas_in_words.extend(other.schemas_in_words);
        other.dropped_settings.into_iter().filter(|key| self.dropped_settings.insert(key)).collect()
    }
}

fn may_stop_reasoning(prompt: &Prompt) -> bool {
    !prompt.tools.is_empty() && !prompt.params.contains_key(EFFORT)
}

/// The settings that a refusal names.
pub(crate) fn named_settings(said: &str) -> impl Iterator<Item = &'static str> {
    let said = said.replace('_', "");
    let is_said = move |name: &&str| said.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == *name);
    SETTING_NAMES.into_iter().filter(move |(_, names)| names.iter().any(&is_said)).map(|(key, _)| key)
}

/// Whether a refusal says that the reply's length, added to the prompt's, is more than the model or the plan allows.
pub(crate) fn blames_reply_length(said: &str) -> bool {
    const LENGTHS: [&str; 6] =
        ["max_tokens", "maxtokens", "max_completion_tokens", "in the completion", "output tokens", "tokens per minute"];
    const EXCESSES: [&str; 5] = ["too large", "exceed", "maximum", "less than", "at most"];
    LENGTHS.iter().any(|word| said.contains(word)) && EXCESSES.iter().any(|word| said.contains(word))
}
