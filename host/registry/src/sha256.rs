use crate::error::Error;

/// The hexadecimal digits of a SHA-256, with or without `sha256:` in front.
pub fn parse_digest(text: &str) -> Result<String, Error> {
    let digits = text.trim_start_matches("sha256:");
    let is_digest = digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_digest
        .then(|| digits.to_ascii_lowercase())
        .ok_or_else(|| Error::NotADigest(scorebox_model::text::excerpt(text, 80)))
}
