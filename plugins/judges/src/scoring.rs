//! Puts a rubric's questions about one row, and turns the verdicts into feedback.

use common::{Decimal, zero_to_one};
use scorebox_sdk::trace::{Document, Retrieval, Turn};
use scorebox_sdk::{Failure, Feedback, FeedbackPlan, Plan, Result, Row, Scorer};
use serde_json::{Value, json};

use crate::material::{self, EXPECTED_FACTS, EXPECTED_RESPONSE, Part, Subject};
use crate::reply::Verdict;
use crate::rubric::{Each, Gives, Rubric};
use crate::schema::{one_of, range, record};
use crate::verdict::ask;

const PRECISION: &str = "retrieval_relevance/precision";
const FOUND_NOTHING: &str = "The retriever found nothing.";

impl Scorer for Rubric {
    fn plan(&self) -> Plan {
        let plan = self.shows.iter().fold(Plan::new(), |plan, part| part.plan(plan));
        let plan = if self.equality_decides { plan.needs("output_text") } else { plan };
        match &self.gives {
            // Only a judge that the user wrote chooses its own scale.
            Gives::Value(schema) if self.instructions.is_some() => plan.gives(declared(schema)),
            Gives::Precision => zero_to_one(plan).gives(FeedbackPlan::named(PRECISION).min(0).max(1)),
            Gives::Value(_) | Gives::Share | Gives::Ranking => zero_to_one(plan),
        }
    }

    fn score(&mut self, row: &Row) -> Result<Vec<Feedback>> {
        if let Some(feedback) = self.equality_decides.then(|| compare(row)).flatten() {
            return Ok(vec![feedback]);
        }
        let turns: Vec<Turn> = row.optional("turns")?.unwrap_or_default();
        let retrievals: Vec<Retrieval> = row.optional("retrievals")?.unwrap_or_default();
        if self.shows.contains(&Part::Documents) && retrievals.is_empty() {
            return Err(Failure::missing("the row's trace has no RETRIEVER span"));
        }
        let subject = Subject { row, guidelines: &self.guidelines, documents: &[], turns: &turns };
        match self.each {
            Each::Row => {
                let documents: Vec<Document> =
                    retrievals.into_iter().flat_map(|retrieval| retrieval.documents).collect();
                self.judge(Subject { documents: &documents, ..subject })
            }
            Each::Turn => self.judge_turns(subject),
            Each::Retrieval | Each::Document => {
                let of_span = |Retrieval { span_id, documents, .. }: &Retrieval| {
                    let subject = Subject { documents, ..subject };
                    let judged = match self.each {
                        Each::Document if !documents.is_empty() => Ok(self.judge_documents(subject)),
                        _ => self.judge(subject),
                    };
                    let feedback = judged.unwrap_or_else(|failure| self.failed(failure));
                    feedback.into_iter().map(|feedback| feedback.span_id(span_id)).collect::<Vec<_>>()
                };
                Ok(retrievals.iter().flat_map(of_span).collect())
            }
        }
    }
}

impl Rubric {
    fn judge(&self, subject: Subject) -> Result<Vec<Feedback>> {
        if self.shows.contains(&Part::Documents) && has_no_text(subject.documents) {
            return self.judge_empty_retrieval(subject);
        }
        let mut verdict = match &self.gives {
            Gives::Share => return self.judge_claims(subject),
            Gives::Value(schema) => ask(self, subject, schema)?,
            Gives::Precision | Gives::Ranking => self.yes_or_no(subject)?,
        };
        // Where the type allows null, it is the judge's way to say that the question does not apply.
        if verdict.result.is_null() {
            return Ok(Vec::new());
        }
        if let Some(instructions) = &self.instructions {
            verdict.metadata.insert("guideline".into(), json!(instructions));
        }
        Ok(vec![feedback(verdict)])
    }

    /// A search that found nothing is the app's failure. As an error it would drop out of the mean.
    fn judge_empty_retrieval(&self, subject: Subject) -> Result<Vec<Feedback>> {
        if self.shows.contains(&Part::Response) {
            return self.judge_response_without_documents(subject);
        }
        if self.shows.contains(&Part::GroundTruth) {
            material::required_ground_truth(subject.row)?;
        }
        let worst = match self.gives {
            Gives::Value(_) => vec![Feedback::new("no")],
            Gives::Precision => vec![Feedback::new("no"), Feedback::named(PRECISION, 0.0)],
            Gives::Share | Gives::Ranking => vec![Feedback::new(0.0)],
        };
        Ok(worst.into_iter().map(|feedback| feedback.rationale(FOUND_NOTHING).source("CODE", "retrieval")).collect())
    }

    /// No claim can be supported, so the model only lists them. A response that admits it does not know has none.
    fn judge_response_without_documents(&self, subject: Subject) -> Result<Vec<Feedback>> {
        let claims = Rubric::parse(include_str!("../prompts/faithfulness.txt"))?.check_claims(subject)?;
        let rationale = format!("{FOUND_NOTHING} Claims that the response makes: {}.", claims.len());
        let feedback = match (&self.gives, claims.is_empty()) {
            (Gives::Share, true) => return Ok(Vec::new()),
            (Gives::Share, false) => Feedback::new(0.0),
            (_, true) => Feedback::new("yes"),
            (_, false) => Feedback::new("no"),
        };
        Ok(vec![feedback.rationale(rationale)])
    }

    fn yes_or_no(&self, subject: Subject) -> Result<Verdict> {
        ask(self, subject, &one_of(["yes", "no"]))
    }

    fn failed(&self, failure: Failure) -> Vec<Feedback> {
        let precision = (self.gives == Gives::Precision).then(|| Feedback::named(PRECISION, failure.clone()));
        std::iter::once(Feedback::new(failure)).chain(precision).collect()
    }

    fn judge_claims(&self, subject: Subject) -> Result<Vec<Feedback>> {
        let claims = self.check_claims(subject)?;
        let unsupported: Vec<&Value> = claims.iter().filter(|claim| claim["supported"] == false).collect();
        let (supported, all) = (claims.len() - unsupported.len(), claims.len());
        let lines =
            unsupported.iter().map(|claim| format!("\nUnsupported: {}", claim["claim"].as_str().unwrap_or_default()));
        let rationale = format!("Claims supported: {supported} of {all}.{}", String::from_iter(lines));
        let share =
            Feedback::new(supported as f64 / all as f64).rationale(rationale).metadata(json!({ "claims": claims }));
        Ok(Vec::from_iter((all > 0).then_some(share)))
    }

    /// Each claim as `{ claim, evidence, supported }`. Where the row lists the claims, the model gets one slot for
    /// each, so that it can neither leave one out nor put another in its place.
    fn check_claims(&self, subject: Subject) -> Result<Vec<Value>> {
        let of_truth = self.shows.contains(&Part::GroundTruth);
        let facts = if of_truth { material::items(subject.row, EXPECTED_FACTS)? } else { Vec::new() };
        let text = json!({ "type": "string" });
        let finding = [("evidence", text.clone()), ("supported", json!({ "type": "boolean" }))];
        if facts.is_empty() {
            let claim = record([("claim", text)].into_iter().chain(finding));
            let schema = json!({ "type": "array", "items": claim, "minItems": u8::from(of_truth) });
            return Ok(serde_json::from_value(ask(self, subject, &schema)?.result)?);
        }
        let slots: Vec<String> = (1..=facts.len()).map(|number| format!("fact_{number}")).collect();
        let found = ask(self, subject, &record(slots.iter().map(|slot| (&**slot, record(finding.clone())))))?.result;
        let claim = |(fact, slot): (&String, &String)| json!({ "claim": fact, "evidence": found[slot]["evidence"], "supported": found[slot]["supported"] });
        Ok(facts.iter().zip(&slots).map(claim).collect())
    }

    fn judge_documents(&self, subject: Subject) -> Vec<Feedback> {
        let judge = |document: &[Document]| match document[0].text.trim() {
            "" => Ok(Verdict {
                result: "no".into(),
                rationale: Some("The document is blank.".to_owned()),
                ..Verdict::default()
            }),
            _ => self.yes_or_no(Subject { documents: document, ..subject }),
        };
        let verdicts: Vec<Result<Verdict>> = subject.documents.chunks(1).map(judge).collect();
        let is_hit =
            |verdict: &Result<Verdict>| verdict.as_ref().map(|verdict| verdict.result == "yes").map_err(Failure::clone);
        let hits = match verdicts.iter().map(is_hit).collect::<Result<Vec<bool>>>() {
            Ok(hits) if self.gives == Gives::Ranking => {
                let rationale = listed("Document", verdicts.iter().flatten());
                return vec![Feedback::new(average_precision(&hits)).rationale(rationale)];
            }
            Err(failure) if self.gives == Gives::Ranking => return self.failed(failure),
            hits => hits,
        };
        let precision = match hits {
            Ok(hits) => Feedback::named(PRECISION, hits.iter().filter(|hit| **hit).count() as f64 / hits.len() as f64),
            Err(failure) => Feedback::named(PRECISION, failure),
        };
        let of_document = |(index, verdict): (usize, Result<Verdict>)| match verdict {
            Ok(mut verdict) => {
                verdict.metadata.insert("chunk_index".into(), index.into());
                feedback(verdict)
            }
            Err(failure) => Feedback::new(failure).metadata(json!({ "chunk_index": index })),
        };
        verdicts.into_iter().enumerate().map(of_document).chain([precision]).collect()
    }

    fn judge_turns(&self, subject: Subject) -> Result<Vec<Feedback>> {
        let judge = |end: usize| self.yes_or_no(Subject { turns: &subject.turns[..end], ..subject });
        let verdicts = (1..=subject.turns.len()).map(judge).collect::<Result<Vec<_>>>()?;
        let passed = verdicts.iter().all(|verdict| verdict.result == "yes");
        Ok(vec![Feedback::new(if passed { "yes" } else { "no" }).rationale(listed("Turn", verdicts.iter()))])
    }
}

fn declared(schema: &Value) -> FeedbackPlan {
    let (least, most) = range(schema);
    let mut plan = FeedbackPlan::new();
    if let Some(least) = least {
        plan = plan.min(least);
    }
    if let Some(most) = most {
        plan = plan.max(most);
    }
    plan
}

fn has_no_text(documents: &[Document]) -> bool {
    documents.iter().all(|document| document.text.trim().is_empty())
}

fn feedback(Verdict { result, rationale, metadata }: Verdict) -> Feedback {
    let feedback = Feedback { rationale, ..Feedback::new(result) };
    if metadata.is_empty() { feedback } else { feedback.metadata(metadata) }
}

fn listed<'a>(noun: &str, verdicts: impl Iterator<Item = &'a Verdict>) -> String {
    let line = |(Verdict { result, rationale, .. }, number): (&Verdict, usize)| {
        format!(
            "{noun} {number}: {}. {}",
            result.as_str().unwrap_or_default(),
            rationale.as_deref().unwrap_or_default()
        )
    };
    verdicts.zip(1..).map(line).collect::<Vec<_>>().join("\n")
}

/// The mean, over the useful documents, of the share of useful ones down to each.
fn average_precision(hits: &[bool]) -> f64 {
    let ranks = hits.iter().zip(1u32..).filter(|(hit, _)| **hit).map(|(_, rank)| f64::from(rank));
    let precisions: Vec<f64> = ranks.zip(1u32..).map(|(rank, found)| f64::from(found) / rank).collect();
    if precisions.is_empty() { 0.0 } else { precisions.iter().sum::<f64>() / precisions.len() as f64 }
}

/// Equivalence where no model is needed: two numbers, or the same text.
fn compare(row: &Row) -> Option<Feedback> {
    let number = |field| match row.find(field)? {
        scorebox_sdk::Value::Json(json) => Decimal::parse(json),
        scorebox_sdk::Value::Text(_) => None,
    };
    let expected = row.text(EXPECTED_RESPONSE).ok()?;
    let (value, rationale) = match (number("outputs"), number(EXPECTED_RESPONSE)) {
        (Some(a), Some(b)) if is_same_number(&a, &b) => ("yes", "The numbers are equal."),
        (Some(_), Some(_)) => ("no", "The numbers differ."),
        _ if [row.text("outputs"), row.text("output_text")].contains(&Ok(expected)) => {
            ("yes", "The texts are identical.")
        }
        _ => return None,
    };
    Some(Feedback::new(value).rationale(rationale).source("CODE", "equivalence"))
}

/// Whole numbers must be equal. Others may differ by a float's rounding, but not by a cent of a large sum.
fn is_same_number(left: &Decimal, right: &Decimal) -> bool {
    if left.is_whole() && right.is_whole() {
        return left == right;
    }
    let (left, right) = (left.to_f64(), right.to_f64());
    (left - right).abs() <= (1e-9 * left.abs().max(right.abs())).min(1e-4)
}
