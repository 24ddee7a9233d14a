//! What the name of a variable, setting, flag or header says about its value.

use super::shapes;

/// These count at the end of a word too, as in `PGPASSWORD`.
const CREDENTIAL_ENDINGS: [&str; 8] =
    ["apikey", "accesskey", "secretkey", "token", "secret", "password", "passwd", "passphrase"];
const CREDENTIAL_WORDS: &str = "auth authorization bearer cookie credential credentials creds jwt pat pwd secrets sig";
/// These as often name something else, as in `answer_key` and `pass_label`.
const AMBIGUOUS_WORDS: &str = "key keys pass pw signature tokens";
/// What a `key` is the key of, when it is that of a table.
const DATA_WORDS: &str = "answer cache column content context expected field foreign group id input json label memory \
    messages metadata output partition primary question reference response result row score sort tag target text";
/// A name that ends in one of these tells about a credential or a model's tokens, and holds neither.
const ATTRIBUTES: &str = "budget count dir domain encoding endpoint env error field file format header host length \
    level limit method mode model name path pattern prefix provider region scope sock strategy type unit user \
    username version";

/// How surely a name is that of a credential.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Naming {
    Ordinary,
    Ambiguous,
    Credential,
}

pub(super) fn naming(name: &str) -> Naming {
    let words = words_of(name);
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let has_any = |list: &str| words.iter().any(|word| is_listed(word, list));
    let has_ending = |word: &&str| CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending));
    match words[..] {
        [.., last] if is_listed(last, ATTRIBUTES) => Naming::Ordinary,
        _ if has_any(CREDENTIAL_WORDS) || words.iter().any(has_ending) => Naming::Credential,
        _ if !has_any(AMBIGUOUS_WORDS) => Naming::Ordinary,
        _ if has_any("api") => Naming::Credential,
        [.., owner, "key" | "pass" | "pw"] if !is_listed(owner, DATA_WORDS) => Naming::Credential,
        _ => Naming::Ambiguous,
    }
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether all of `value` is a credential, going by its `name`.
pub(super) fn holds_credential(name: &str, value: &str) -> bool {
    if shapes::is_never_a_key(value) {
        return false;
    }
    match naming(name) {
        Naming::Ordinary => false,
        Naming::Ambiguous => !shapes::is_identifier(value) && !value.trim().contains(' '),
        Naming::Credential => true,
    }
}

/// The words of `X-Api-Key`, `API_KEY_2` or `accessToken`, in lower case.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
        follows_lower_case = character.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
