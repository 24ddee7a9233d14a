//! Putting one prompt to a model.

use scorebox_http::RetryClass;
use scorebox_model::{Failure, code};

use crate::adjustments::{blames_reply_length, named_settings};
use crate::cache::CacheEntry;
use crate::cuts::{self, ReplyCap};
use crate::endpoint::FailedAttempt;
use crate::lock::lock;
use crate::model::{Model, Paid};
use crate::prompt::{DEFAULT_REPLY_TOKENS, Prompt, Reply};
use crate::shared::Shared;
use crate::wire::Wire;

/// A cap of ours that a model finds too high is halved down to this.
const SMALLEST_REPLY_TOKENS: u64 = 512;
/// A decision has no text, but some providers count a few tokens for it.
const DECISION_TOKENS: u64 = 32;

impl Model {
    /// Asks once, or again at once in other words if the server does not know a feature.
    pub async fn ask(&self, shared: &Shared, prompt: &Prompt, prompt_bytes: u64) -> Result<CacheEntry, FailedAttempt> {
        let mut adjustments = lock(&self.adjustments).clone();
        let mut own_cap = DEFAULT_REPLY_TOKENS;
        let wants_decision = prompt.decision.as_ref().is_some_and(|decision| decision.required);
        let entry = loop {
            let Some(wire) = self.wire.filter(|_| !wants_decision && !adjustments.only_decides) else {
                break self.decide(shared, prompt, prompt_bytes).await?;
            };
            // Servers take a cap from their context or their rate limit, so there is none unless there must be.
            let needs_own_cap = wire.needs_reply_cap() || shared.settings.max_tokens.is_some();
            let cap = match prompt.max_tokens {
                Some(tokens) => ReplyCap::Asked(tokens),
                None if needs_own_cap => ReplyCap::Own(own_cap),
                None => ReplyCap::None,
            };
            let sent = adjustments.prompt(prompt);
            let mut failed = match self.ask_as(shared, adjustments.wire(wire), &sent, prompt_bytes, cap).await {
                Ok(entry) => break entry,
                Err(failed) => failed,
            };
            let Some(said) = refusal_words(&failed) else { return Err(failed) };
            if matches!(cap, ReplyCap::Own(tokens) if tokens > SMALLEST_REPLY_TOKENS) && blames_reply_length(&said) {
                own_cap /= 2;
            } else if failed.error.details.is_some() || !adjustments.learn(wire, &sent, &said) {
                if let Some(key) = named_settings(&said).find(|key| prompt.has_user_setting(key)) {
                    failed.error.message += &format!("; change or remove `inference_params.{key}`");
                }
                return Err(failed);
            }
        };
        for key in lock(&self.adjustments).adopt(adjustments) {
            (shared.settings.notify)(&format!(
                "{} refuses the `{key}` that a plugin sets, so it is left out",
                self.uri
            ));
        }
        Ok(entry)
    }

    async fn ask_as(
        &self,
        shared: &Shared,
        wire: Wire,
        prompt: &Prompt,
        prompt_bytes: u64,
        cap: ReplyCap,
    ) -> Result<CacheEntry, FailedAttempt> {
        let wanted = cap.tokens().unwrap_or(DEFAULT_REPLY_TOKENS);
        let reservation = shared.budget.reserve(prompt_bytes, wanted).await?;
        let cap = if reservation.reply_tokens < wanted { ReplyCap::Budget(reservation.reply_tokens) } else { cap };
        let request = wire.request(&self.name, prompt, cap.tokens());
        let Paid { body, response, reservation } = self.post(shared, &self.url, &request, reservation).await?;
        let reply = wire.reply(&body).ok_or_else(|| self.garbled(shared, "a chat reply", &response))?;
        let calls = reply.tool_calls.iter().map(|call| call.arguments.to_string().len());
        reservation.settle_reported(reply.usage, (reply.content.len() + calls.sum::<usize>()) as u64);

        let is_ollama = self.uri.starts_with("ollama:") || body["system_fingerprint"] == "fp_ollama";
        cuts::check_prompt(&self.endpoint, prompt, reply.usage.input_tokens, is_ollama)?;
        cuts::check_reply(&self.endpoint, &shared.budget, &reply, cap)?;
        Ok(CacheEntry { reply: redacted(shared, &reply), duration: response.duration })
    }

    async fn decide(&self, shared: &Shared, prompt: &Prompt, prompt_bytes: u64) -> Result<CacheEntry, FailedAttempt> {
        let Some((wire, url)) = &self.decisions else {
            let fix = "use a model of openai, gemini, typesafe, gateway or Unity Catalog, or remove `model_api`";
            return Err(self.endpoint.failed(RetryClass::Refused, format!("has no decisions API; {fix}")));
        };
        let has_images = prompt.messages.iter().any(|message| !message.images.is_empty());
        let (Some(decision), Some(material), false) = (&prompt.decision, prompt.messages.last(), has_images) else {
            let problem = "only chooses among given verdicts on a text; give this step a chat model";
            return Err(Failure::new(code::PROVIDER_ERROR, format!("{} {problem}", self.uri)).into());
        };
        let reservation = shared.budget.reserve(prompt_bytes, DECISION_TOKENS).await?;
        let request = wire.request(&self.name, decision, &material.content);
        let Paid { body, response, reservation } = self.post(shared, url, &request, reservation).await?;
        let reply = wire.reply(&body, decision).ok_or_else(|| self.garbled(shared, "a decision", &response))?;
        reservation.settle_reported(reply.usage, 0);
        Ok(CacheEntry { reply: redacted(shared, &reply), duration: response.duration })
    }
}

/// What the provider said, in lower case, if it turned this request away.
fn refusal_words(failed: &FailedAttempt) -> Option<String> {
    let is_refusal = failed.class == RetryClass::Refused && failed.error.code == code::PROVIDER_ERROR;
    let (_, said) = failed.error.message.split_once(" answered ").filter(|_| is_refusal)?;
    Some(said.to_lowercase())
}

fn redacted(shared: &Shared, reply: &Reply) -> String {
    let mut reply = serde_json::to_string(reply).expect("a reply has a JSON form");
    shared.redactor.redact_json(&mut reply);
    reply
}
