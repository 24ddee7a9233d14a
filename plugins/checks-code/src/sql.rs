//! Running the answer's query beside the reference's.

use common::{Reference, zero_to_one};
use scorebox_sdk::code::{Code, CodeError, Language, Ran};
use scorebox_sdk::{Capabilities, Failure, Feedback, FieldPath, Result, Row, Scorer, config, json, scorer, template};

use crate::fences::code_in;

const QUERIES: &str = include_str!("queries.py");

#[config]
pub struct SqlConfig {
    /// The SQLite file. It may hold `{{ variables }}` from the row's inputs, as in `dbs/{{ db_id }}.sqlite`.
    database: String,
    #[serde(default)]
    reference: Reference,
}

/// True when the answer's query gives the same rows as the reference's, on a private copy of a SQLite file.
///
/// Their order counts only if the reference ends in `ORDER BY`. The columns' order counts, and their names do not. A
/// query that fails, writes or runs away is false; such a reference is an error.
#[scorer]
pub fn sql_match(config: SqlConfig) -> Result<impl Scorer> {
    let SqlConfig { database, reference } = config;
    let variables: Vec<_> =
        template::variables(&database).map(|variable| (variable.span, FieldPath::of_input(variable.name))).collect();
    let granted = match variables.first() {
        Some((first, _)) => {
            database[..first.start].rsplit_once('/').map_or("./".to_owned(), |(folder, _)| format!("{folder}/"))
        }
        None => database.clone(),
    };
    let plan = variables.iter().fold(reference.plan("answer"), |plan, (_, input)| input.plan(plan));
    let asked = Capabilities { database: Some(granted), runs: Some(Language::Python), ..Capabilities::default() };
    Ok(zero_to_one(plan.capabilities(asked)).scorer(move |row: &Row| {
        let mut path = database.clone();
        for (span, input) in variables.iter().rev() {
            path.replace_range(span.clone(), &input.find(row)?.parse::<String>()?);
        }
        let answer = row.text("answer")?;
        let difference = reference.with_texts(row, answer, |references| {
            let references: Vec<_> = references.iter().map(|reference| query_in(reference)).collect();
            difference(&path, &query_in(answer), &references)
        })??;
        Ok(difference.map_or(Feedback::new(true), |how| Feedback::new(false).rationale(format!("The query {how}."))))
    }))
}

fn query_in(text: &str) -> String {
    let code = code_in(text, &["sql", "sqlite", "sqlite3"], |code| code.to_lowercase().contains("select"));
    let code = code.trim();
    code.strip_prefix('`').and_then(|code| code.strip_suffix('`')).unwrap_or(code).to_owned()
}

/// How `query` differs from the last of the `references`, unless it matches one.
fn difference(database: &str, query: &str, references: &[String]) -> Result<Option<String>> {
    let child = Code { source: QUERIES, database: Some(database), ..Code::default() }.run()?;
    if let Some(error) = &child.error {
        return Err(Failure::new(format!("the database {database} cannot be read: {}", said(error))));
    }
    let mut difference = None;
    for reference in references {
        let expected = child.call("expect", &[json!(reference)])?;
        if let Some(error) = &expected.error {
            let fix =
                if error.kind == "exception" { "correct it" } else { "correct it, or raise the scorer's `limits`" };
            return Err(Failure::with_code("BROKEN_TESTS", format!("the reference query {}; {fix}", said(error))));
        }
        let ran = child.call("difference", &[json!(query), json!(is_ordered(reference))])?;
        if let Some(error) = &ran.error {
            return failed(error, &expected).map(Some);
        }
        difference = ran.value()?;
        if difference.is_none() {
            break;
        }
    }
    Ok(difference)
}

fn failed(error: &CodeError, expected: &Ran) -> Result<String> {
    // The two share the row's fuel, and a right query may well be some times slower than the reference.
    if error.kind == "fuel" && expected.fuel_left < 3 * expected.fuel_used {
        return Err(Failure::new(
            "the reference query takes too much of the fuel to judge another; raise `limits.fuel`",
        ));
    }
    Ok(said(error))
}

fn said(error: &CodeError) -> String {
    match error.more.get("text").and_then(|text| text.as_str()) {
        Some("not authorized" | "authorization denied") => "does more than read".to_owned(),
        Some(text) => format!("fails: {}", text.trim_end_matches('.')),
        None => error.message.clone(),
    }
}

/// Whether it has an `ORDER BY` outside all brackets, quotes and comments.
fn is_ordered(query: &str) -> bool {
    const SKIPPED: [(&str, &str); 6] = [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]"), ("--", "\n"), ("/*", "*/")];
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut depth = 0;
    let mut rest = query;
    while let Some(first) = rest.chars().next() {
        if let Some((start, end)) = SKIPPED.iter().find(|(start, _)| rest.starts_with(start)) {
            rest = rest[start.len()..].split_once(end).map_or("", |(_, after)| after);
            continue;
        }
        let length = if is_in_word(first) {
            rest.find(|letter| !is_in_word(letter)).unwrap_or(rest.len())
        } else {
            first.len_utf8()
        };
        match &rest[..length] {
            "(" => depth += 1,
            ")" => depth -= 1,
            // It is a reserved word.
            word if depth == 0 && word.eq_ignore_ascii_case("order") => return true,
            _ => {}
        }
        rest = &rest[length..];
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_order_counts() {
        assert!(is_ordered("select a from t union select (1) /* ) */ ORDER\nBY 1 limit 2"));
        for query in [
            "select * from (select a from t order by a)",
            "select rank() over (order by a), 'it''s order by', \"order\", order_id from orders -- order by",
        ] {
            assert!(!is_ordered(query), "{query}");
        }
    }
}
