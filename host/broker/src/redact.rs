//! Keeps keys out of whatever a server sends back.

use std::sync::Mutex;

use crate::lock;

/// Every credential of the run, in each spelling that a server is likely to echo.
#[derive(Default)]
pub(crate) struct Redactor(Mutex<Vec<String>>);

impl Redactor {
    /// Hides `secret` from now on.
    pub fn learn(&self, secret: &str) {
        // Local servers are given placeholders such as `x` or `ollama`, and hiding those would corrupt answers.
        if secret.len() < 6 || (secret.len() < 12 && secret.chars().all(char::is_alphabetic)) {
            return;
        }
        let quoted = serde_json::Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let mut known = lock(&self.0);
        for spelling in [secret.to_owned(), in_json.to_owned(), in_json.replace('/', "\\/"), in_url] {
            if !known.contains(&spelling) {
                known.push(spelling);
            }
        }
        // One secret may hold another.
        known.sort_by_key(|spelling| std::cmp::Reverse(spelling.len()));
    }

    /// `text` without any secret.
    pub fn clean(&self, text: String) -> String {
        let hide = |text: String, secret: &String| match text.contains(secret) {
            true => text.replace(secret, "[redacted]"),
            false => text,
        };
        lock(&self.0).iter().fold(text, hide)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_hidden_in_each_spelling_and_a_placeholder_is_not() {
        let redactor = Redactor::default();
        for secret in ["ab/cd+12", "ab/cd+12-and-more", "test", "ollama"] {
            redactor.learn(secret);
        }
        let echoed = r"ab/cd+12 ab\/cd+12 ab%2Fcd%2B12 ab/cd+12-and-more ollama test";
        assert_eq!(redactor.clean(echoed.into()), "[redacted] [redacted] [redacted] [redacted] ollama test");
    }
}
