//! The text of a gate.

use std::fmt;
use std::str::FromStr;

use scorebox_model::{NO_FAILED_ROWS, Threshold};

use crate::Error;
use crate::compare::MIN_PAIRED;

/// Conditions that a run must meet, such as `correctness >= 0.9 AND no_regression(safety[topic=*])`.
#[derive(Clone, Debug, PartialEq)]
pub struct Gate {
    text: String,
    pub(super) conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Condition {
    /// A metric, or a feedback, which stands for its mean.
    pub name: String,
    pub slices: Option<Selection>,
    pub rule: Rule,
}

/// The slice of `tag` that has `value`, or else each of them.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Selection {
    pub tag: String,
    pub value: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    Threshold(Threshold),
    NoRegression { margin: Option<f64>, min_paired: f64 },
}

impl Gate {
    /// Whether it is [`NO_FAILED_ROWS`], which has no conditions.
    pub(super) fn is_about_rows(&self) -> bool {
        self.text == NO_FAILED_ROWS
    }

    /// The metrics and feedbacks that it names, as written.
    pub fn metric_names(&self) -> impl Iterator<Item = &str> {
        self.conditions.iter().map(|condition| condition.name.as_str())
    }
}

impl fmt::Display for Gate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl FromStr for Gate {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text == NO_FAILED_ROWS {
            return Ok(Self { text: text.to_owned(), conditions: Vec::new() });
        }
        let conditions = Parser(text).conditions().map_err(|problem| Error::Gate { gate: text.to_owned(), problem })?;
        Ok(Self { text: text.to_owned(), conditions })
    }
}

/// What is left to read.
struct Parser<'a>(&'a str);

impl<'a> Parser<'a> {
    fn conditions(mut self) -> Result<Vec<Condition>, String> {
        let mut conditions = vec![self.condition()?];
        while !self.0.is_empty() {
            self.expect("AND ", "`AND` or the end")?;
            conditions.push(self.condition()?);
        }
        Ok(conditions)
    }

    fn condition(&mut self) -> Result<Condition, String> {
        let is_regression = self.take("no_regression(");
        let name = self.word("[<>=!,()", "the name of a metric")?;
        let slices = self.take("[").then(|| self.selection()).transpose()?;
        let rule = if is_regression { self.no_regression()? } else { self.threshold()? };
        Ok(Condition { name, slices, rule })
    }

    fn selection(&mut self) -> Result<Selection, String> {
        let tag = self.word("=]", "a tag")?;
        self.expect("=", "`=VALUE` for one slice or `=*` for each")?;
        let value = (!self.take("*")).then(|| self.word("]", "the value of the tag")).transpose()?;
        self.expect("]", "`]`")?;
        Ok(Selection { tag, value })
    }

    fn no_regression(&mut self) -> Result<Rule, String> {
        let mut margin = None;
        let mut min_paired = None;
        while self.take(",") {
            if margin.is_none() && self.take("margin") {
                margin = Some(self.margin()?);
            } else if min_paired.is_none() && self.take("min_paired") {
                min_paired = Some(self.min_paired()?);
            } else {
                return Err(self.expected("`margin=NUMBER` or `min_paired=N%`, once each,"));
            }
        }
        self.expect(")", "`)`")?;
        Ok(Rule::NoRegression { margin, min_paired: min_paired.unwrap_or(MIN_PAIRED) })
    }

    fn margin(&mut self) -> Result<f64, String> {
        let number = self.setting()?;
        let margin = number.parse().ok().filter(|margin| (0.0..f64::INFINITY).contains(margin));
        margin.ok_or_else(|| format!("the margin `{number}` is not a number of 0 or more, such as 0.02"))
    }

    fn min_paired(&mut self) -> Result<f64, String> {
        let text = self.setting()?;
        let share = match text.strip_suffix('%') {
            Some(percent) => percent.trim_end().parse().map(|percent: f64| percent / 100.0),
            None => text.parse(),
        };
        let share = share.ok().filter(|share| (0.0..=1.0).contains(share));
        share.ok_or_else(|| format!("`min_paired={text}` is not a share; write it as in `50%` or `0.5`"))
    }

    fn setting(&mut self) -> Result<&'a str, String> {
        self.expect("=", "`=NUMBER`")?;
        Ok(self.until(|c| c == ',' || c == ')'))
    }

    fn threshold(&mut self) -> Result<Rule, String> {
        let operator = self.until(|c| !"<>=!".contains(c));
        if operator.is_empty() {
            return Err(self.expected("a threshold such as `>= 0.9`"));
        }
        format!("{operator} {}", self.until(char::is_whitespace)).parse().map(Rule::Threshold)
    }

    /// Text in back-quotes, or up to one of `ends`.
    fn word(&mut self, ends: &str, what: &str) -> Result<String, String> {
        if let Some(quoted) = self.0.strip_prefix('`') {
            let (word, rest) = quoted.split_once('`').ok_or("a back-quote is never closed")?;
            self.0 = rest.trim_start();
            return Ok(word.to_owned());
        }
        match self.until(|c| ends.contains(c)) {
            "" => Err(self.expected(what)),
            word => Ok(word.to_owned()),
        }
    }

    fn until(&mut self, is_end: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.find(is_end).unwrap_or(self.0.len()));
        self.0 = rest.trim_start();
        taken.trim_end()
    }

    fn take(&mut self, token: &str) -> bool {
        let is_next = self.0.get(..token.len()).is_some_and(|next| next.eq_ignore_ascii_case(token));
        if is_next {
            self.0 = self.0[token.len()..].trim_start();
        }
        is_next
    }

    fn expect(&mut self, token: &str, what: &str) -> Result<(), String> {
        if self.take(token) { Ok(()) } else { Err(self.expected(what)) }
    }

    fn expected(&self, what: &str) -> String {
        match self.0 {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let gate: Gate =
            "a>=0.5 and `b/p90` [topic = two words] <= 2 AND no_regression(c[`x=y`=*], margin=0.02)".parse().unwrap();
        let selection =
            |tag: &str, value: Option<&str>| Some(Selection { tag: tag.into(), value: value.map(Into::into) });
        let threshold = |text: &str| Rule::Threshold(text.parse().unwrap());
        let expected = [
            Condition { name: "a".into(), slices: None, rule: threshold(">= 0.5") },
            Condition { name: "b/p90".into(), slices: selection("topic", Some("two words")), rule: threshold("<= 2") },
            Condition {
                name: "c".into(),
                slices: selection("x=y", None),
                rule: Rule::NoRegression { margin: Some(0.02), min_paired: MIN_PAIRED },
            },
        ];
        assert_eq!(gate.conditions, expected);
    }

    #[test]
    fn mistakes_are_placed() {
        for (text, problem) in [
            ("", "the name of a metric"),
            ("a", "a threshold"),
            ("a = 1", "`= 1` is not a threshold"),
            ("a >= NaN", "not a threshold"),
            ("a >= 90%", "not a threshold"),
            ("a >= 1 OR b >= 1", "at `OR b >= 1`"),
            ("`a >= 1", "never closed"),
            ("a[topic] >= 1", "`=*` for each"),
            ("no_regression(a, margin=-1)", "0 or more"),
            ("no_regression(a, min_paired=50)", "not a share"),
            ("no_regression(a, margin=1, margin=2)", "once each"),
            ("no_regression(a", "`)` at the end"),
        ] {
            let message = text.parse::<Gate>().unwrap_err().to_string();
            assert!(message.contains(problem), "{message}");
        }
    }

    #[test]
    fn no_text_panics() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces = ["é", "`", "[", "]", "=", ">", "*", " AND ", "no_regression(", ")", ",", "margin", "1", " "];
        let texts =
            (0..20_000).map(|_| (0..random.usize(..8)).map(|_| random.choice(pieces).unwrap()).collect::<String>());
        for gate in texts.filter_map(|text| text.parse::<Gate>().ok()) {
            assert_eq!(gate.to_string().parse::<Gate>().unwrap(), gate);
        }
    }
}
