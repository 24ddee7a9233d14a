//! Replies that look like answers and are none: the model did not see all of the prompt, or did not finish.

use scorebox_http::RetryClass;
use scorebox_model::text::{excerpt, grouped};
use scorebox_model::{Failure, code};

use crate::budget::Budget;
use crate::endpoint::{Endpoint, FailedAttempt};
use crate::prompt::{Finish, Prompt, Reply};
use crate::wire::PROMPT_TOO_LONG;

/// No server's window is smaller, so a count below this is not that of a cut prompt.
const SMALLEST_WINDOW: u64 = 1024;
/// Prose has about four bytes to a token, and other text fewer.
const MOST_BYTES_PER_TOKEN: u64 = 6;

/// The most tokens that a reply may have, by who said so.
#[derive(Clone, Copy)]
pub(crate) enum ReplyCap {
    None,
    /// The user or the plugin, who then get a reply that was cut there.
    Asked(u64),
    Own(u64),
    /// What is left of `--max-tokens`.
    Budget(u64),
}

impl ReplyCap {
    pub fn tokens(self) -> Option<u64> {
        match self {
            Self::None => None,
            Self::Asked(tokens) | Self::Own(tokens) | Self::Budget(tokens) => Some(tokens),
        }
    }
}

/// Fails if the server says that it `read` too few tokens for `prompt`.
pub(crate) fn check_prompt(
    endpoint: &Endpoint,
    prompt: &Prompt,
    read: u64,
    is_ollama: bool,
) -> Result<(), FailedAttempt> {
    if !is_cut(prompt.messages.iter().map(|message| message.content.as_str()), read, is_ollama) {
        return Ok(());
    }
    let fix = if is_ollama { "raise OLLAMA_CONTEXT_LENGTH where it runs" } else { "give it a longer context" };
    Err(too_long(endpoint, format!("read only {} tokens of the prompt, and dropped the rest; {fix}", grouped(read))))
}

/// A server that cuts a prompt says nothing of it. It keeps as many tokens as its window has, or as Ollama does, half
/// of that and a few more.
fn is_cut<'t>(texts: impl Iterator<Item = &'t str> + Clone, read: u64, is_ollama: bool) -> bool {
    let is_near_a_window = (read + 1) % 512 <= 8 || (read + 1) % 500 <= 8;
    if read < SMALLEST_WINDOW - 1 || !(is_ollama || is_near_a_window) {
        return false;
    }
    // A word takes at least a token.
    let words = texts.clone().flat_map(str::split_whitespace);
    if read < words.clone().count() as u64 * 3 / 4 {
        return true;
    }
    let fills_window = read.is_power_of_two() || (read + 1).is_power_of_two();
    let is_sparse = || words.map(|word| word.len() as u64 + 1).sum::<u64>() > read * MOST_BYTES_PER_TOKEN;
    is_ollama && (fills_window || (is_near_a_window && is_sparse()))
}

/// Fails unless `reply` came to its end, or to a cap that was asked for.
pub(crate) fn check_reply(
    endpoint: &Endpoint,
    budget: &Budget,
    reply: &Reply,
    cap: ReplyCap,
) -> Result<(), FailedAttempt> {
    let written = reply.usage.output_tokens;
    // Servers count a little differently, and some not at all.
    let has_reached = |tokens: u64| written == 0 || written + 8 + tokens / 20 >= tokens;
    match (&reply.finish_reason, cap) {
        (Finish::Stop | Finish::Filtered, _) => Ok(()),
        (Finish::Length, ReplyCap::Asked(tokens)) if has_reached(tokens) => Ok(()),
        (Finish::Length, ReplyCap::Budget(_)) => Err(budget.out_of_tokens().into()),
        (Finish::Length, ReplyCap::Own(tokens)) if has_reached(tokens) => {
            let what = format!("was cut off at {} tokens; raise `inference_params.max_tokens`", grouped(tokens));
            let failure = endpoint.failed(RetryClass::Refused, what).error;
            Err(Failure { code: code::BUDGET_EXHAUSTED.to_owned(), ..failure }.into())
        }
        (Finish::Length | Finish::ContextFull, _) => {
            let fix = "give it a longer context or a higher `inference_params.max_tokens`, or shorten the prompt";
            Err(too_long(endpoint, format!("was cut off by its own limit after {} tokens; {fix}", grouped(written))))
        }
        (Finish::Other(reason), _) => {
            let what = format!("did not finish its reply, for the reason `{}`", excerpt(reason, 60));
            Err(endpoint.failed(RetryClass::Garbled, what))
        }
    }
}

fn too_long(endpoint: &Endpoint, what: String) -> FailedAttempt {
    let mut failed = endpoint.failed(RetryClass::Refused, what);
    failed.error.details = Some(PROMPT_TOO_LONG.to_owned());
    failed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_is_told_from_a_prompt_that_merely_has_that_many_tokens() {
        let cut = |words: usize, read, is_ollama| is_cut(["some ".repeat(words).as_str()].into_iter(), read, is_ollama);
        assert!(cut(10_000, 2050, false) && cut(10_000, 3333, true) && cut(3300, 4096, true) && cut(2600, 2050, true));
        assert!(!cut(1700, 2050, true) && !cut(3300, 4096, false) && !cut(10_000, 100, true));
        // A proxy may count only the tokens that were not cached.
        assert!(!cut(10_000, 3333, false));
    }
}
