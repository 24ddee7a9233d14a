//! What a value says about itself, whatever its name.

/// How well-known issuers start their keys.
const ISSUER_PREFIXES: [&str; 19] = [
    "sk-",
    "sk_",
    "rk_live_",
    "gsk_",
    "xai-",
    "hf_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "lsv2_",
    "dapi",
    "AKIA",
    "ASIA",
    "AIza",
    "eyJ",
];
const SHORTEST_ISSUED_KEY: usize = 16;
const SHORTEST_GUESSED_KEY: usize = 10;
const SHORTEST_SECRET: usize = 6;
/// A word or a number that is shorter occurs in ordinary text.
const SHORTEST_PLAIN_SECRET: usize = 12;
const KEY_FILE_ENDINGS: [&str; 8] = [".json", ".pem", ".key", ".p12", ".crt", ".txt", ".yaml", ".toml"];

/// Whether it is a stand-in such as `x`, `ollama` or `not-needed`, which local servers are given in place of a key.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_words = value.chars().all(|character| character.is_alphabetic() || "-_ ".contains(character));
    let is_plain = is_words || value.parse::<f64>().is_ok();
    value.len() < SHORTEST_SECRET || (is_plain && value.len() < SHORTEST_PLAIN_SECRET)
}

/// Whether it is no key even under a key's name: `false`, `100`, `$TOKEN`, a path or an address.
pub(super) fn is_never_a_key(value: &str) -> bool {
    let is_switch = ["", "true", "false", "none", "null"].contains(&value.to_ascii_lowercase().as_str());
    let is_small_number = value.len() < SHORTEST_SECRET && value.parse::<f64>().is_ok();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.chars().all(|character| character.is_ascii_uppercase() || character == '_')
    });
    let is_markup = value.starts_with("{{") || (value.starts_with('<') && value.ends_with('>'));
    is_switch || is_small_number || is_variable || is_markup || is_path(value) || value.contains("://")
}

pub(super) fn is_path(value: &str) -> bool {
    // One key in 64 that is written in base64 starts with a slash.
    let is_base64 = value.chars().all(|character| character.is_ascii_alphanumeric() || "+/=".contains(character));
    let capitals = value.bytes().filter(u8::is_ascii_uppercase).count();
    if is_base64 && capitals * 5 >= value.len() && could_be_key(value) {
        return false;
    }
    let has_drive = value.get(1..3) == Some(":\\");
    has_drive
        || ["/", "./", "../", "~/"].iter().any(|start| value.starts_with(start))
        || KEY_FILE_ENDINGS.iter().any(|ending| value.ends_with(ending))
}

/// Whether it reads like the name of a field or a number, as `final_answer`, `items[0].text` and `100000` do.
pub(super) fn is_identifier(value: &str) -> bool {
    let is_field = value.chars().all(|character| character.is_alphanumeric() || "_.[]".contains(character));
    let has_digit_in_word =
        value.as_bytes().windows(2).any(|pair| pair[0].is_ascii_alphanumeric() && pair[1].is_ascii_digit());
    let is_name = is_field && !has_digit_in_word && !could_be_key(value);
    is_name || (value.len() < SHORTEST_PLAIN_SECRET && value.parse::<f64>().is_ok())
}

/// Whether it starts as a well-known issuer's keys do.
pub(super) fn is_issued_key(token: &str) -> bool {
    let Some(prefix) = ISSUER_PREFIXES.iter().find(|prefix| token.starts_with(**prefix)) else { return false };
    let has_digit = token.contains(|character: char| character.is_ascii_digit());
    let is_lower_case = !token.contains(char::is_uppercase);
    let is_code = *prefix == "sk-" || has_digit || !is_lower_case;
    token.len() >= SHORTEST_ISSUED_KEY && is_code
}

/// Whether some stretch of it was made by a machine, and not of words, versions and dates as a model's name is.
pub(super) fn could_be_key(token: &str) -> bool {
    let mut runs = token.split(|character: char| !character.is_ascii_alphanumeric());
    let is_suspect = token.starts_with("sk-") || runs.any(|run| is_random(run.as_bytes()));
    is_issued_key(token) || (token.len() >= SHORTEST_GUESSED_KEY && is_suspect)
}

/// Whether it has all that a password policy asks for, and none of the brackets of a pattern or a template.
pub(super) fn could_be_password(value: &str) -> bool {
    let has = |test: fn(&u8) -> bool| value.as_bytes().iter().any(test);
    let is_mixed = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_digit);
    let has_symbol = value.contains(['!', '#', '$', '%', '&', '*', '^']);
    let is_pattern = value.contains(['[', '(', '{', '\\', '/', ' ', '\n']);
    value.len() >= SHORTEST_GUESSED_KEY && is_mixed && has_symbol && !is_pattern
}

/// `run` is letters and digits.
fn is_random(run: &[u8]) -> bool {
    let count = |test: fn(&u8) -> bool| run.iter().filter(|byte| test(byte)).count();
    let digits = count(u8::is_ascii_digit);
    if digits == run.len() {
        return digits >= 20;
    }
    let switches = run.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
    let capitals = count(u8::is_ascii_uppercase);
    let is_evenly_cased = capitals * 3 >= run.len() && count(u8::is_ascii_lowercase) * 4 >= run.len();
    let is_unspeakable = run.split(|byte| b"aeiouyAEIOUY".contains(byte)).any(|consonants| consonants.len() >= 7);
    match run.len() {
        0..8 => false,
        8..12 => switches >= 3,
        12..16 => switches >= 3 || digits >= 3,
        16..32 => switches >= 3 || digits >= 3 || is_evenly_cased || is_unspeakable,
        _ => true,
    }
}
