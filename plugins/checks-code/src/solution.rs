//! Joining a prompt and the answer's code.

use std::borrow::Cow;

use scorebox_sdk::code::Language;

pub struct Solution<'a> {
    /// The prompt up to the definition that the answer completes.
    pub helpers: &'a str,
    /// Whether the source lacks those, as the answer has its own head.
    pub needs_helpers: bool,
    /// Whether the answer starts within the prompt's last definition.
    pub continues_prompt: bool,
    pub source: Cow<'a, str>,
}

impl<'a> Solution<'a> {
    pub fn new(prompt: &'a str, code: Cow<'a, str>, language: Language) -> Self {
        let Some((start, name)) = definitions(prompt, language).last() else {
            let source =
                if prompt.is_empty() { code } else { format!("{}\n{code}", prompt.trim_end_matches('\n')).into() };
            return Self { helpers: prompt, needs_helpers: false, continues_prompt: false, source };
        };
        let first_line = code.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        let continues_prompt = first_line.starts_with([' ', '\t']);
        let needs_helpers = !continues_prompt && definitions(&code, language).any(|(_, defined)| defined == name);
        let source = if needs_helpers { code } else { joined(prompt, &code).into() };
        Self { helpers: &prompt[..start], needs_helpers, continues_prompt, source }
    }
}

/// A spreadsheet or a trimming reader may have taken the prompt's last line break.
fn joined(prompt: &str, code: &str) -> String {
    let lost_break = !prompt.ends_with(['\n', ' ', '\t']) && code.starts_with("  ");
    [prompt, if lost_break { "\n" } else { "" }, code].concat()
}

/// Where each unindented definition starts, and what it names.
pub fn definitions(source: &str, language: Language) -> impl Iterator<Item = (usize, &str)> {
    let keywords: &[&str] = match language {
        Language::Python => &["def ", "class "],
        Language::JavaScript => &["function ", "function* ", "class ", "const ", "let ", "var "],
    };
    let mut next_start = 0;
    source.split_inclusive('\n').filter_map(move |line| {
        let start = next_start;
        next_start += line.len();
        let line = line.trim_start_matches("export ").trim_start_matches("default ").trim_start_matches("async ");
        let rest = keywords.iter().find_map(|keyword| line.strip_prefix(keyword))?.trim_start();
        let name = rest.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter)).next()?;
        (!name.is_empty()).then_some((start, name))
    })
}

/// Whether a prompt is the start of a source file, and not a task in words.
pub fn is_code(prompt: &str, language: Language) -> bool {
    const STARTS: [&str; 8] = ["import ", "from ", "# ", "#!", "\"\"\"", "/*", "//", "@"];
    let text = prompt.trim_start();
    let first_line = text.lines().next().unwrap_or_default();
    let is_assignment = first_line.split_once(" = ").is_some_and(|(name, _)| !name.contains(' '));
    let starts_as_code = STARTS.iter().any(|start| text.starts_with(start)) || is_assignment;
    let has_fence = prompt.lines().any(|line| line.starts_with("```"));
    definitions(text, language).next().is_some_and(|(start, _)| start == 0 || starts_as_code) && !has_fence
}
