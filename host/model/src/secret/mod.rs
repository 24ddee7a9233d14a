//! Credentials: how to recognise them, and how to keep them out of what is stored or shown.

mod escapes;
mod learning;
mod names;
mod redactor;
mod search;
mod shapes;
mod value;

use std::fmt;

pub use learning::{learn_keys_in, learn_ranges};
pub use redactor::{Redactor, replace_ranges};
pub use search::{Context, find_credentials, find_in_argument, find_in_setting};
pub use value::{REDACTED, Secret};

/// `message` without the secrets that this process knows, for storing. What is shown goes through `text::printable`.
pub fn redacted(message: impl fmt::Display) -> String {
    Redactor::global().redact(&message.to_string()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: &str = "Zk3p9Qw7Lm2xV8tB";

    fn shown(name: &str, value: &str, text: &str) -> String {
        let redactor = Redactor::default();
        for secret in Secret::in_variable(name, value) {
            redactor.learn(&secret);
        }
        redactor.redact(text).into_owned()
    }

    #[test]
    fn a_variable_is_a_secret_by_its_name_or_by_what_it_holds() {
        for name in ["OPENAI_API_KEY", "HF_TOKEN", "PGPASSWORD", "db_pass", "GH_PAT", "SECRET_KEY_BASE", "API_KEY_2"] {
            assert_eq!(shown(name, KEY, KEY), REDACTED, "{name}");
        }
        for (name, value) in [
            ("DATABASE_URL", format!("postgres://app:{KEY}@db/x")),
            ("STORAGE", format!("Account=a;AccountKey={KEY};Suffix=b")),
            ("OTEL_EXPORTER_OTLP_HEADERS", format!("Authorization=Bearer {KEY}")),
            ("API_KEYS", format!("other-key,{KEY}")),
        ] {
            assert_eq!(shown(name, &value, KEY), REDACTED, "{name}");
        }
    }

    #[test]
    fn an_ordinary_variable_is_not() {
        for (name, value) in [
            ("MAX_TOKENS", "100000"),
            ("TOKENIZERS_PARALLELISM", "false"),
            ("TOKENIZER", "cl100k_base_v2"),
            ("OPENAI_API_KEY", "ollama"),
            ("OPENAI_API_KEY", "not-needed"),
            ("SSH_KEY", "/home/me/.ssh/id_ed25519"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "keys/service-account.json"),
            ("API_KEY_HEADER", "x-goog-api-key"),
            ("AUTH_SERVER", "https://login.example.com/v2"),
            ("PARTITION_KEY", "customer_number"),
            ("GIT_AUTHOR_NAME", "Ada Lovelace 2nd"),
            ("GITHUB_SHA", "160a8a8f3c9e4b7d2a51160a8a8f3c9e4b7d2a51"),
        ] {
            assert_eq!(shown(name, value, value), value, "{name}");
        }
    }

    #[test]
    fn debugging_shows_no_secret() {
        assert_eq!(format!("{:?}", Secret::new(KEY)), REDACTED);
    }
}
