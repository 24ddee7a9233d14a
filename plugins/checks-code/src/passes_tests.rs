//! Running the answer's code against the row's tests.

use common::{Reference, excerpt, zero_to_one};
use scorebox_sdk::code::{Code, CodeError, Language};
use scorebox_sdk::{Capabilities, Failure, Feedback, FieldPath, Result, Row, Scorer, config, scorer};
use serde::Deserialize;

use crate::fences::code_in;
use crate::solution::{Solution, definitions, is_code};

const ENTRY_POINT: &str = "expectations.entry_point";
const PROMPT: &str = "inputs.prompt";

#[config]
#[serde(default)]
pub struct TestsConfig {
    /// The language of the answer and of the tests.
    language: Language,
    /// The field with the code that the answer continues, or `""` for none. By default `inputs.prompt`, where that is
    /// code and not a task in words.
    prefix: Option<String>,
    /// The field with the tests.
    reference: Reference,
}

impl Default for TestsConfig {
    fn default() -> Self {
        Self { language: Language::Python, prefix: None, reference: Reference::new("test") }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Tests {
    Source(String),
    Statements(Vec<String>),
    Cases(Vec<Case>),
    Case(Case),
    Columns { inputs: Vec<String>, outputs: Vec<String> },
}

#[derive(Deserialize)]
struct Case {
    #[serde(alias = "stdin")]
    input: String,
    #[serde(alias = "stdout", alias = "expected_output")]
    output: String,
}

/// True when the answer's code passes the row's tests, which run apart from it.
///
/// The tests are source with asserts or a `check(candidate)`, which is given `expectations.entry_point`; or a list of
/// cases, each with an `input` and the `output` to print. A loop, a crash or an exit fails. Broken tests are an error,
/// and so is an import that the sandbox lacks.
#[scorer]
pub fn passes_tests(config: TestsConfig) -> Result<impl Scorer> {
    let prefix = config.prefix.as_deref().filter(|path| !path.is_empty()).map(FieldPath::new);
    let plan = config.reference.plan("answer").may_read(ENTRY_POINT);
    let plan = match &prefix {
        Some(prefix) => prefix.plan(plan),
        None if config.prefix.is_none() => plan.may_read(PROMPT),
        None => plan,
    };
    let plan = plan.capabilities(Capabilities { runs: Some(config.language), ..Capabilities::default() });
    Ok(zero_to_one(plan).scorer(move |row| {
        let prompt: String = match &prefix {
            Some(prefix) => prefix.find(row)?.parse()?,
            None => row
                .find(PROMPT)
                .map(|prompt| prompt.text())
                .filter(|prompt| is_code(prompt, config.language))
                .unwrap_or_default()
                .into(),
        };
        let failure = config.first_failure(row, &prompt)?;
        Ok(failure.map_or(Feedback::new(true), |reason| Feedback::new(false).rationale(reason)))
    }))
}

impl TestsConfig {
    fn first_failure(&self, row: &Row, prompt: &str) -> Result<Option<String>> {
        let reference = self.reference.find(row)?;
        // A spreadsheet holds a list as text.
        let tests = serde_json::from_str(reference.text()).or_else(|_| reference.parse());
        let shapes = "source code, a list of asserts, or a list of objects with the texts `input` and `output`";
        match tests.map_err(|_| self.reference.must_be(shapes))? {
            Tests::Source(source) => self.run_tests(row, prompt, &source),
            Tests::Statements(statements) => self.run_tests(row, prompt, &statements.join("\n")),
            Tests::Cases(cases) => self.run_cases(row, prompt, &cases),
            Tests::Case(case) => self.run_cases(row, prompt, &[case]),
            Tests::Columns { inputs, outputs } if inputs.len() == outputs.len() && !inputs.is_empty() => {
                let cases = inputs.into_iter().zip(outputs).map(|(input, output)| Case { input, output });
                self.run_cases(row, prompt, &Vec::from_iter(cases))
            }
            Tests::Columns { .. } => Err(self.reference.must_be("one or more `inputs`, and as many `outputs`")),
        }
    }

    fn solution<'a>(&self, row: &'a Row, prompt: &'a str, is_wanted: impl Fn(&str) -> bool) -> Result<Solution<'a>> {
        let marks: &[&str] = match self.language {
            Language::Python => &["python", "py", "python3"],
            Language::JavaScript => &["javascript", "js", "node", "mjs"],
        };
        Ok(Solution::new(prompt, code_in(row.text("answer")?, marks, is_wanted), self.language))
    }

    fn code<'a>(&self, solution: &'a Solution<'a>) -> Code<'a> {
        let setup = solution.needs_helpers.then_some(solution.helpers);
        Code { language: self.language, source: &solution.source, setup, ..Code::default() }
    }

    fn run_tests(&self, row: &Row, prompt: &str, tests: &str) -> Result<Option<String>> {
        if tests.trim().is_empty() {
            return Err(self.reference.must_be("at least one test"));
        }
        let entry_point = row.optional::<String>(ENTRY_POINT)?;
        let entry_point = entry_point.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let is_tested = |name: &str| {
            entry_point
                .unwrap_or(tests)
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .any(|word| word == name)
        };
        let solution =
            self.solution(row, prompt, |code| definitions(code, self.language).any(|(_, name)| is_tested(name)))?;
        let loaded = self.code(&solution).run()?;
        let error = match loaded.error {
            // A completion that ends its function and runs on into another file has gone wrong, whatever we lack.
            Some(error) if solution.continues_prompt && error.more.get("is_needless") == Some(&true.into()) => {
                let what = &error.message;
                return Ok(Some(format!("The code runs on past the function that it completes, and {what}.")));
            }
            Some(error) => Some(error),
            None => loaded.test(tests, entry_point, Some(solution.helpers))?.error,
        };
        error.map(|error| reason(&error, "")).transpose()
    }

    fn run_cases(&self, row: &Row, prompt: &str, cases: &[Case]) -> Result<Option<String>> {
        let reads_input =
            |code: &str| ["input(", "stdin", "open(0", "readFileSync"].iter().any(|sign| code.contains(sign));
        let solution = self.solution(row, prompt, reads_input)?;
        for (number, case) in (1..).zip(cases) {
            let place = format!(" in case {number} of {}", cases.len());
            let ran = Code { stdin: Some(&case.input), ..self.code(&solution) }.run()?;
            let is_normal_end = |error: &CodeError| error.kind == "exit" && error.more.get("status") == Some(&0.into());
            if let Some(error) = ran.error.filter(|error| !is_normal_end(error)) {
                return reason(&error, &place).map(Some);
            }
            if !printed_lines(&ran.stdout).eq(printed_lines(&case.output)) {
                let [printed, expected] = [&ran.stdout, &case.output].map(|text| excerpt(text.trim_end()));
                return Ok(Some(format!("The code printed {printed:?}{place}, and not {expected:?}.")));
            }
        }
        Ok(None)
    }
}

/// As contest judges compare them: white space at the end of a line or of the whole does not count.
fn printed_lines(text: &str) -> impl Iterator<Item = &str> {
    text.trim_end().lines().map(str::trim_end)
}

/// Why the answer fails, or the error if this says nothing about it.
fn reason(CodeError { kind, message, .. }: &CodeError, place: &str) -> Result<String> {
    match kind.as_str() {
        "tests" => Err(Failure::with_code("BROKEN_TESTS", format!("the row's tests are broken, as they {message}"))),
        "unsupported" => Err(Failure::with_code(
            "UNSUPPORTED_CODE",
            format!("the code {message}; to count such answers as failed, set on_error=\"fail\""),
        )),
        _ => Ok(format!("The code {message}{place}.")),
    }
}
