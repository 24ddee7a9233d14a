//! Finds credentials that nobody has named as such, by where they stand and how they look.

use std::ops::Range;

use super::names::{Naming, holds_credential, naming};
use super::shapes;

const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "Token "];
/// `curl` and the tools that copy it take `USER:PASSWORD` after these.
const USER_FLAGS: [&str; 4] = ["-u", "-U", "--user", "--proxy-user"];
/// Looking further for the end of each value would make a plugin's long error take quadratic time.
const LONGEST_VALUE_IN_PROSE: usize = 512;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// What kind of text is searched, which decides how little evidence is enough.
#[derive(Clone, Copy, PartialEq)]
pub enum Context {
    /// A prompt, a traceback or source code, where ids and words such as "token" are ordinary.
    Prose,
    /// A setting or a command line, where anything that could be a key is taken for one.
    Setting,
}

/// Where `text` holds credentials. The ranges may overlap.
pub fn find_credentials(text: &str, context: Context) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let up_to_value_at = |start: usize| match context {
        Context::Prose => &text[..text.floor_char_boundary(start + LONGEST_VALUE_IN_PROSE)],
        Context::Setting => text,
    };
    for (scheme_end, separator) in text.match_indices("://") {
        found.extend(password_of_address(up_to_value_at(scheme_end), scheme_end + separator.len()));
    }
    for word in words(text) {
        let near = up_to_value_at(word.end);
        found.extend(value_after_name(near, word.clone(), context));
        if shapes::is_issued_key(&text[word.clone()]) {
            found.push(word.start..end_of_token(near, word.end));
        }
    }
    if context == Context::Setting {
        found.extend(guessed_keys(text));
    }
    found.retain(|range| !range.is_empty());
    found
}

/// Where the `value` of the setting `name` holds credentials.
pub fn find_in_setting(name: &str, value: &str, context: Context) -> Vec<Range<usize>> {
    let mut found = find_credentials(value, context);
    let is_password = context == Context::Setting && shapes::could_be_password(value);
    if is_password || holds_credential(name, value) {
        found.push(after_scheme(value, 0)..value.len());
    }
    found
}

/// Where a program's `argument` holds credentials, given the one before it.
pub fn find_in_argument(previous: &str, argument: &str) -> Vec<Range<usize>> {
    let takes_value = previous.starts_with('-') && !previous.contains('=') && !argument.starts_with("--");
    let mut found = find_in_setting(if takes_value { previous } else { "" }, argument, Context::Setting);
    if USER_FLAGS.contains(&previous) {
        found.extend(password_after_user(argument, 0..argument.len()));
    }
    found
}

/// The stretches of letters, digits, `-` and `_`.
fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    ranges_between(text, |character| !character.is_ascii_alphanumeric() && !"-_".contains(character))
}

fn ranges_between(text: &str, is_separator: fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    text.split(is_separator).filter(|part| !part.is_empty()).map(|part| {
        let start = part.as_ptr().addr() - text.as_ptr().addr();
        start..start + part.len()
    })
}

/// Where the text from `start` on first has a character that `ends` it.
fn end_at(text: &str, start: usize, ends: impl Fn(char) -> bool) -> usize {
    text[start..].find(ends).map_or(text.len(), |length| start + length)
}

fn is_in_token(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_+/=.~%".contains(character)
}

/// A full stop may end a sentence, but it also joins the parts of a JWT.
fn end_of_token(text: &str, start: usize) -> usize {
    let end = end_at(text, start, |character| !is_in_token(character));
    start + text[start..end].trim_end_matches('.').len()
}

fn after_scheme(text: &str, start: usize) -> usize {
    let is_at_start = |scheme: &&str| text[start..].get(..scheme.len()).is_some_and(|s| s.eq_ignore_ascii_case(scheme));
    start + SCHEMES.into_iter().find(is_at_start).map_or(0, str::len)
}

/// The password in the `USER:PASSWORD@HOST` at `start`, or the user if there is none, as that is then a token.
fn password_of_address(text: &str, start: usize) -> Option<Range<usize>> {
    let address = &text[start..end_at(text, start, |character| character.is_whitespace() || character == '"')];
    let authority = address.split(['/', '?', '#']).next()?;
    // People paste a password with a slash in it as it is. What follows the colon is then no port.
    let is_cut =
        authority.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
    let user_end = authority.rfind('@').or_else(|| address.find('@').filter(|_| is_cut))?;
    let password_start = address[..user_end].find(':').map_or(0, |colon| colon + 1);
    Some(start + password_start..start + user_end)
}

fn password_after_user(text: &str, pair: Range<usize>) -> Option<Range<usize>> {
    let colon = text[pair.clone()].find(':').filter(|_| !shapes::is_path(&text[pair.clone()]))?;
    Some(pair.start + colon + 1..pair.end)
}

/// The value in `NAME=VALUE`, `"NAME": "VALUE"`, `--NAME VALUE` or `Bearer VALUE`, if the name is a credential's.
fn value_after_name(text: &str, word: Range<usize>, context: Context) -> Option<Range<usize>> {
    let name = &text[word.clone()];
    let after_name = text[word.end..].trim_start_matches(QUOTES).trim_start_matches(' ');
    let stands_before_value = name.starts_with('-') || name.eq_ignore_ascii_case("bearer");
    let rest = match after_name.strip_prefix(['=', ':']) {
        Some(rest) => rest.trim_start_matches(' '),
        None if stands_before_value && !after_name.starts_with("--") => after_name,
        None => return None,
    };
    if USER_FLAGS.contains(&name) && context == Context::Setting {
        return password_after_user(text, value_at(text, text.len() - rest.len()));
    }
    if naming(name) == Naming::Ordinary {
        return None;
    }
    let range = value_at(text, text.len() - rest.len());
    let value = &text[range.clone()];
    // Code says `token = self.token`, and a prompt says "The secret: be brief".
    let is_code = value.len() >= 8 && value.chars().all(is_in_token) && value.contains(|c: char| c.is_ascii_digit());
    let is_believable = context == Context::Setting || is_code;
    (is_believable && holds_credential(name, value)).then_some(range)
}

/// The value that starts at `start`, without its quotes and its scheme.
fn value_at(text: &str, start: usize) -> Range<usize> {
    let quote = text[start..].chars().next().filter(|first| QUOTES.contains(first));
    let start = after_scheme(text, start + usize::from(quote.is_some()));
    let ends_value = |character: char| match quote {
        Some(quote) => character == quote,
        None => character.is_whitespace() || QUOTES.contains(&character) || "&;,)".contains(character),
    };
    start..end_at(text, start, ends_value)
}

fn guessed_keys(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for field in ranges_between(text, |character| character.is_whitespace() || QUOTES.contains(&character)) {
        let field_text = &text[field.clone()];
        let shifted = |range: Range<usize>| field.start + range.start..field.start + range.end;
        if let Some((scheme, rest)) = field_text.split_once("://") {
            // A webhook has its key in its path, but a host's name is no secret however it looks.
            let host_end = scheme.len() + "://".len() + rest.find(['/', '?']).unwrap_or(rest.len());
            let parts = ranges_between(field_text, |character| "/?&=#".contains(character));
            found.extend(parts.filter(|part| part.start > host_end).map(shifted));
        } else {
            found.extend(tokens_outside_paths(field_text).map(shifted));
        }
    }
    found.retain(|range| shapes::could_be_key(&text[range.clone()]));
    found
}

/// The tokens of `NAME=TOKEN`, each with the padding that base64 ends in.
fn tokens_outside_paths(field: &str) -> impl Iterator<Item = Range<usize>> {
    let tokens = ranges_between(field, |character| character == '=' || !is_in_token(character));
    let padded = tokens.map(|token| {
        let end = end_at(field, token.end, |character| character != '=');
        if field[end..].starts_with(is_in_token) { token } else { token.start..end }
    });
    padded.filter(|token| !shapes::is_path(&field[token.clone()]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::secret::{REDACTED, replace_ranges};

    fn setting(name: &str, value: &str, context: Context) -> String {
        replace_ranges(value, find_in_setting(name, value, context)).replace(REDACTED, "#")
    }

    #[test]
    fn a_key_is_found_by_its_place() {
        for (value, expected) in [
            ("postgres://u:hush@db/x", "postgres://u:#@db/x"),
            ("redis://:hu/sh@db:6379", "redis://:#@db:6379"),
            ("https://h/x?v=2&sig=hush&n=1", "https://h/x?v=2&sig=#&n=1"),
            ("app --accessToken hush --max-tokens 77", "app --accessToken # --max-tokens 77"),
            ("curl -u me:hush -H 'Authorization: Bearer hush' h", "curl -u me:# -H 'Authorization: Bearer #' h"),
            ("API_KEY=\"hu sh\" app", "API_KEY=\"#\" app"),
            ("Server=db;Pwd=hush;", "Server=db;Pwd=#;"),
            (r#"{"client_secret": "hush"}"#, r##"{"client_secret": "#"}"##),
        ] {
            assert_eq!(setting("odd", value, Context::Setting), expected);
        }
    }

    #[test]
    fn a_random_key_is_found_under_any_name() {
        let mut random = fastrand::Rng::with_seed(4);
        let alphabets = ["0123456789abcdef", "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"];
        for _ in 0..2000 {
            let alphabet = random.choice(alphabets).unwrap().as_bytes();
            let key: String =
                (0..random.usize(24..64)).map(|_| char::from(*random.choice(alphabet).unwrap())).collect();
            assert_eq!(setting("odd", &key, Context::Setting), "#", "{key}");
        }
    }

    #[test]
    fn ordinary_settings_stay() {
        for (name, value) in [
            ("model", "us.anthropic.claude-3-5-sonnet-20241022-v2:0"),
            ("model", "Qwen/Qwen3-235B-A22B-Instruct-2507-FP8"),
            ("model", "openai:/gpt-4.1-mini-2025-04-14"),
            ("since", "2024-01-31T10:00:00Z"),
            ("pattern", "^[A-Za-z0-9]{32}$"),
            ("call", "app.agents:RetrievalAugmentedAgent"),
            ("answer_key", "final_answer"),
            ("stop_token", "</s>"),
            ("private_key", "~/.ssh/id_ed25519"),
            ("run", "/tmp/tmpa8f3k2x9q1/app.py --token $TOKEN --key-file k.pem --max-tokens 100000"),
            ("url", "https://a1b2c3d4e5f6.example.com:8443/v1/users/@me"),
        ] {
            assert_eq!(setting(name, value, Context::Setting), value);
        }
    }

    #[test]
    fn prose_needs_more_evidence() {
        let prose = "The secret: be brief about order 8f3a9c21d07e. token = self.token; KeyError: 'user_2024'";
        assert_eq!(setting("prompt", prose, Context::Prose), prose);
        let leak = "Client(api_key='f3a9c21d07e') with sk-proj-Ab12Cd34Ef56.";
        assert_eq!(setting("prompt", leak, Context::Prose), "Client(api_key='#') with #.");
    }

    #[test]
    fn any_text_can_be_searched() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces =
            ["://", "@", ":", "=", "token", "-u", " ", "é", "'", "Bearer ", "sk-", "a1b2c3d4e5", "/", "?", "\\"];
        for _ in 0..5000 {
            let text: String = (0..random.usize(..12)).map(|_| random.choice(pieces).unwrap()).collect();
            for range in find_in_argument("-u", &text) {
                assert!(text.get(range).is_some(), "{text}");
            }
        }
    }
}
