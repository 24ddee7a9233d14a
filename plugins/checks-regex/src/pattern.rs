//! Matches the output against the user's regular expression.

use common::{canonical, zero_to_one};
use fancy_regex::{Regex, RegexBuilder};
use scorebox_sdk::{Failure, Feedback, Plan, Result, Scorer, config, scorer};

use crate::python;
use crate::verdicts::no_output;

#[config]
#[derive(Default)]
enum MatchType {
    #[default]
    Search,
    Fullmatch,
}

#[config]
pub struct RegexConfig {
    /// A regular expression in Python's syntax, with look-around and back-references.
    pattern: String,
    /// Match anywhere, or the whole text.
    #[serde(default)]
    match_type: MatchType,
    /// Ignore case.
    #[serde(default)]
    case_insensitive: bool,
}

/// `yes` when the output matches a pattern, as MLflow's `RegexMatch`. A row with no output gets `no`.
///
/// As in Python, `$` also matches before a final line break. `\N{…}` and a repeated look-around are refused.
#[scorer]
pub fn regex_match(config: RegexConfig) -> Result<impl Scorer> {
    // Python's `$` takes a look-ahead, and so the slower engine, but only for a text that ends in a line break.
    let plain = config.compile(r"\z")?;
    let mut before_line_break = None;
    Ok(zero_to_one(Plan::new().may_read("output_text")).scorer(move |row| {
        let Some(text) = row.optional::<&str>("output_text")? else { return Ok(no_output()) };
        let regex = match &mut before_line_break {
            _ if !text.ends_with('\n') => &plain,
            Some(regex) => regex,
            unset => unset.insert(config.compile(r"(?=\n?\z)")?),
        };
        Ok(Feedback::new(if regex.is_match(&*canonical(text))? { "yes" } else { "no" }))
    }))
}

impl RegexConfig {
    fn compile(&self, dollar: &str) -> Result<Regex> {
        let invalid = |cause: &str| Failure::new(format!("`pattern` is not a valid regular expression: {cause}"));
        let pattern = python::translate(&canonical(&self.pattern), dollar).map_err(|cause| invalid(&cause))?;
        let pattern = match self.match_type {
            MatchType::Search => pattern,
            MatchType::Fullmatch => format!(r"\A(?:{pattern})\z"),
        };
        // Fuel already bounds backtracking, and grows with the text. `\w{1,500}` needs more than the default size.
        let mut builder = RegexBuilder::new(&pattern);
        builder.case_insensitive(self.case_insensitive).backtrack_limit(usize::MAX).delegate_size_limit(64 << 20);
        builder.build().map_err(|error| match error {
            // Its position is one in the translation.
            fancy_regex::Error::ParseError(_, cause) => invalid(&cause.to_string()),
            other => invalid(&other.to_string()),
        })
    }
}
