//! What an error reply means.

use std::time::Duration;

use scorebox_http::{RetryClass, retry_after};
use serde_json::Value;

use crate::endpoint::Response;

/// The `details` of a failure by which a plugin knows to ask about less.
pub(crate) const PROMPT_TOO_LONG: &str = "prompt too long";

/// All are in lower case.
const ABOUT_LENGTH: [&str; 10] = [
    "context_length_exceeded",
    "context length",
    "context size",
    "context window",
    "exceeds the maximum number of tokens",
    "input is too long",
    "prompt is too long",
    "reduce the length of the messages",
    "request too large",
    "string too long",
];
/// OpenAI's codes come with a 429 like that of a rate limit, and Anthropic's words with a 400.
const ABOUT_CREDIT: [&str; 8] = [
    "billing_hard_limit_reached",
    "credit balance is too low",
    "credit_balance_exhausted",
    "insufficient_quota",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "you have reached your specified",
];
/// For the providers that do not answer 404.
const ABOUT_MODEL: [&str; 4] =
    ["invalid_model", "model not exist", "model_not_found", "provided model identifier is invalid"];

pub(crate) struct Refusal {
    pub class: RetryClass,
    /// The provider's words.
    pub message: String,
    pub is_about_key: bool,
    pub is_about_model: bool,
    /// The prompt is more than the model takes.
    pub is_about_length: bool,
}

impl Refusal {
    pub fn of(response: &Response) -> Self {
        let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
        // Vertex AI puts the errors of its partners' models in a list.
        let body = body.get(0).unwrap_or(&body);
        let paths = ["/error/message", "/error", "/message", "/Message", "/detail"];
        let message = paths.iter().find_map(|path| body.pointer(path)?.as_str()).unwrap_or(&response.body);
        let labels =
            ["/error/code", "/error/type", "/code", "/type"].iter().filter_map(|path| body.pointer(path)?.as_str());
        let said = labels.chain([message]).collect::<Vec<_>>().join(" ").to_lowercase();
        let says =
            |phrases: &[&str]| response.status.is_client_error() && phrases.iter().any(|known| said.contains(known));
        let details = body["error"]["details"].as_array().map_or(&[][..], Vec::as_slice);

        let status = response.status.as_u16();
        let is_about_key =
            matches!(status, 401 | 403) || details.iter().any(|detail| detail["reason"] == "API_KEY_INVALID");
        let is_about_model = status == 404 || says(&ABOUT_MODEL);
        let is_about_length = status == 413 || says(&ABOUT_LENGTH);
        let is_clouds =
            response.headers.contains_key("x-amzn-errortype") || body["error"]["status"] == "PERMISSION_DENIED";
        let class = match status {
            // Other providers also answer so to a prompt that their moderation flags.
            403 if !is_clouds => RetryClass::Permanent,
            402 => RetryClass::Fatal,
            _ if is_about_key || is_about_model || says(&ABOUT_CREDIT) => RetryClass::Fatal,
            429 if is_about_length => RetryClass::Refused,
            429 if details.iter().any(is_daily_quota) => RetryClass::Fatal,
            429 | 529 => RetryClass::Throttled(retry_after(&response.headers).or(details.iter().find_map(google_wait))),
            408 | 409 | 424 | 500.. => RetryClass::Unavailable(retry_after(&response.headers)),
            400 | 413 | 422 => RetryClass::Refused,
            _ => RetryClass::Permanent,
        };
        Self { class, message: message.to_owned(), is_about_key, is_about_model, is_about_length }
    }
}

/// Google asks for a wait of seconds even when the quota is that of a day.
fn is_daily_quota(detail: &Value) -> bool {
    let mut violations = detail["violations"].as_array().into_iter().flatten();
    violations.any(|violation| violation["quotaId"].as_str().is_some_and(|quota| quota.contains("PerDay")))
}

fn google_wait(detail: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(detail["retryDelay"].as_str()?.strip_suffix('s')?.parse().ok()?).ok()
}
