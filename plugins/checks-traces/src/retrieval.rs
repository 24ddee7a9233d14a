//! Scorers that compare each retriever's ranking with the documents that are known to be relevant.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use common::{Json, Reference, integer_of, with_plain_spaces, zero_to_one};
use scorebox_sdk::{Failure, Feedback, Result, Scorer, config, scorer};
use serde::Deserialize;

/// An item of `rankings`.
#[derive(Deserialize)]
struct Retrieval {
    span_id: String,
    documents: Vec<Document>,
}

#[derive(Deserialize)]
struct Document {
    text: Option<String>,
    id: Option<String>,
    uri: Option<String>,
}

#[config]
pub struct RetrievalConfig {
    /// How many of the best-ranked documents count. By default, all.
    k: Option<NonZeroUsize>,
    /// The field with the relevant documents.
    #[serde(default = "expected_retrieved_context")]
    reference: Reference,
}

fn expected_retrieved_context() -> Reference {
    Reference::new("expected_retrieved_context")
}

/// The share of the relevant documents that are among the top `k`.
#[scorer]
pub fn retrieval_recall(config: RetrievalConfig) -> Result<impl Scorer> {
    Ok(ranked(config, |ranking| ranking.first_hits().count() as f64 / ranking.grades.len() as f64))
}

/// The share of the top `k` documents that are relevant. Where fewer were found, it is a share of those.
#[scorer]
pub fn retrieval_precision(config: RetrievalConfig) -> Result<impl Scorer> {
    Ok(ranked(config, |ranking| ranking.hits.iter().flatten().count() as f64 / ranking.hits.len().max(1) as f64))
}

/// The reciprocal of the first relevant document's rank, or 0 if the top `k` have none.
#[scorer]
pub fn mrr(config: RetrievalConfig) -> Result<impl Scorer> {
    Ok(ranked(config, |ranking| ranking.first_hits().next().map_or(0.0, |(rank, _)| 1.0 / (rank + 1) as f64)))
}

/// Normalised discounted cumulative gain at `k`. A document's gain is its `relevance`, or 1, and it earns that once.
#[scorer]
pub fn ndcg(config: RetrievalConfig) -> Result<impl Scorer> {
    Ok(ranked(config, |ranking| {
        let discounted = |sum: f64, (rank, grade): (usize, f64)| sum + grade / ((rank + 2) as f64).log2();
        let mut ideal = ranking.grades.to_vec();
        ideal.sort_unstable_by(|left, right| right.total_cmp(left));
        let best = ideal.into_iter().take(ranking.k).enumerate().fold(0.0, discounted);
        (ranking.first_hits().fold(0.0, discounted) / best).min(1.0)
    }))
}

/// What one retriever found.
struct Ranking<'a> {
    k: usize,
    /// The grade of each relevant document.
    grades: &'a [f64],
    /// For each of the top `k` documents, which relevant one it is.
    hits: Vec<Option<usize>>,
}

impl Ranking<'_> {
    /// The rank, from 0, and the grade of each relevant document. Further chunks of it are passed over.
    fn first_hits(&self) -> impl Iterator<Item = (usize, f64)> {
        let mut unseen: Vec<_> = self.grades.iter().copied().map(Some).collect();
        self.hits.iter().enumerate().filter_map(move |(rank, hit)| Some((rank, unseen[(*hit)?].take()?)))
    }
}

fn ranked(config: RetrievalConfig, measure: fn(&Ranking) -> f64) -> impl Scorer {
    const SHAPE: &str = "a list of ids, URIs or texts, or of objects with `id`, `doc_uri` or `content`";
    let k = config.k.map_or(usize::MAX, NonZeroUsize::get);
    zero_to_one(config.reference.plan("rankings")).scorer(move |row| {
        let relevant =
            Relevant::new(&config.reference.structured(row)?).ok_or_else(|| config.reference.must_be(SHAPE))?;
        if relevant.grades.is_empty() {
            return Ok(Vec::new());
        }
        let retrievals: Vec<Retrieval> = row.get("rankings")?;
        relevant.check_comparable(&retrievals)?;
        let score = |retrieval: &Retrieval| {
            let hits = retrieval.documents.iter().take(k).map(|document| relevant.find(document)).collect();
            Feedback::new(measure(&Ranking { k, grades: &relevant.grades, hits })).span_id(&retrieval.span_id)
        };
        Ok(retrievals.iter().map(score).collect())
    })
}

/// The documents that a row expects.
#[derive(Default)]
struct Relevant {
    /// An id, URI or text, and its index in `grades`.
    by_name: HashMap<String, usize>,
    grades: Vec<f64>,
    /// Whether one of them is given under `content` or `text` alone.
    has_texts: bool,
}

impl Relevant {
    fn new(expected: &Json) -> Option<Self> {
        let mut relevant = Self::default();
        for item in expected.items() {
            let under = |keys: &[&str]| keys.iter().find_map(|key| name_of(item.get(key)?));
            let (id, text) = (under(&["id", "doc_uri", "uri"]), under(&["content", "text"]));
            relevant.has_texts |= id.is_none() && text.is_some();
            let grade = match item.get("relevance") {
                None => 1.0,
                Some(Json::Number(grade)) => grade.parse().ok().filter(|grade: &f64| grade.is_finite())?,
                Some(_) => return None,
            };
            let name = id.or(text).or_else(|| name_of(item))?;
            if grade > 0.0 && !relevant.by_name.contains_key(&name) {
                relevant.by_name.insert(name, relevant.grades.len());
                relevant.grades.push(grade);
            }
        }
        Some(relevant)
    }

    /// Refuses to seek texts among documents that have none, which would score 0 whatever was found.
    fn check_comparable(&self, retrievals: &[Retrieval]) -> Result<()> {
        let documents = || retrievals.iter().flat_map(|retrieval| &retrieval.documents);
        if documents().all(|document| document.text.is_some()) {
            return Ok(());
        }
        let ids_have_spaces =
            documents().flat_map(|document| document.id.iter().chain(&document.uri)).any(|id| id.contains(' '));
        let has_sentences = !ids_have_spaces && self.by_name.keys().any(|name| name.contains(' '));
        if self.has_texts || has_sentences {
            return Err(Failure::missing(
                "the relevant documents are texts, and the retriever recorded only ids; list their ids",
            ));
        }
        Ok(())
    }

    fn find(&self, document: &Document) -> Option<usize> {
        let names = [document.id.as_deref(), document.uri.as_deref(), document.text.as_deref()];
        names.into_iter().flatten().find_map(|name| self.by_name.get(&comparable_name(name)).copied())
    }
}

fn name_of(value: &Json) -> Option<String> {
    match value {
        Json::Text(name) => Some(comparable_name(name)),
        Json::Number(number) => Some(integer_of(number).unwrap_or(number).to_owned()),
        _ => None,
    }
}

fn comparable_name(name: &str) -> String {
    with_plain_spaces(name.trim()).into_owned()
}
