//! `embed`. Each text is cached by itself, and those that are not go out together.

use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use indexmap::IndexSet;
use scorebox_model::{Failure, Json, code};
use serde::{Deserialize, Serialize};

use crate::cache::{self, Cache, CacheEntry, Key};
use crate::call::Call;
use crate::endpoint::FailedAttempt;
use crate::model::{Model, Paid};
use crate::prompt::Tokens;
use crate::shared::Shared;

const MAX_TEXTS: usize = 2048;
/// So many texts count as one of a row's calls, whatever the provider and the cache make of them.
const TEXTS_PER_CALL: usize = 64;

/// Nothing, where replies are not cached.
type CachePlace<'a> = Option<(&'a Cache, Key)>;

#[derive(Deserialize)]
struct EmbedRequest {
    texts: Vec<String>,
}

#[derive(Serialize)]
struct EmbedReply<'a> {
    embeddings: Vec<&'a [f32]>,
    usage: Tokens,
}

/// What the cache holds for a text.
#[derive(Serialize, Deserialize)]
struct Embedding {
    vector: Vec<f32>,
    /// Its share of its request's.
    tokens: u64,
}

impl Call {
    /// Gets a vector for each text from the step's model or an approved one. `docs/reference/interface.md` gives the JSON.
    pub async fn embed(&self, model: Option<&str>, request: &str) -> Result<String, Failure> {
        let model = self.model(model)?;
        self.count_call()?;
        self.count_bytes(request.len() as u64)?;
        let given = read_texts(request)?;
        let texts: IndexSet<&str> = given.iter().map(String::as_str).collect();
        for _ in 1..texts.len().div_ceil(TEXTS_PER_CALL) {
            self.count_call()?;
        }

        let started = Instant::now();
        let place = |text: &&str| self.cache(true, || cache::key([&model.identity[..], b"embed", text.as_bytes()]));
        let places: Vec<_> = texts.iter().map(place).collect();
        let mut found = join_all(places.iter().map(|place| self.cached_embedding(*place))).await;
        if found.iter().any(Option::is_some) {
            let input_tokens = found.iter().flatten().map(|embedding| embedding.tokens).sum();
            self.count_usage(model, Tokens { input_tokens, ..Tokens::default() }, true);
        }
        let missing: Vec<usize> = (0..texts.len()).filter(|index| found[*index].is_none()).collect();
        let batch_size = model.embeddings.as_ref().map_or(TEXTS_PER_CALL, |(wire, _)| wire.batch_size());
        let batches = missing
            .chunks(batch_size)
            .map(|batch| self.embed_batch(model, batch.iter().map(|&index| (texts[index], places[index])).collect()));
        let fetched = try_join_all(batches).await;
        self.count_time(started.elapsed(), started.elapsed());
        for (index, embedding) in missing.iter().zip(fetched?.into_iter().flatten()) {
            found[*index] = Some(embedding);
        }

        let of_text = |text: &String| Some(found[texts.get_index_of(text.as_str())?].as_ref()?.vector.as_slice());
        let embeddings = given.iter().map(|text| of_text(text).expect("each text was found or fetched")).collect();
        let input_tokens = found.iter().flatten().map(|embedding| embedding.tokens).sum();
        Ok(Json::of(&EmbedReply { embeddings, usage: Tokens { input_tokens, ..Tokens::default() } }).get().to_owned())
    }

    async fn cached_embedding(&self, place: CachePlace<'_>) -> Option<Embedding> {
        let (cache, key) = place.filter(|_| !self.context.fresh)?;
        serde_json::from_str(&cache.get(key).await?.reply).ok()
    }

    async fn embed_batch(&self, model: &Model, batch: Vec<(&str, CachePlace<'_>)>) -> Result<Vec<Embedding>, Failure> {
        let texts: Vec<&str> = batch.iter().map(|(text, _)| *text).collect();
        let embeddings = model.endpoint.retry(|| fetch(model, &self.access.shared, &texts)).await?;
        let input_tokens = embeddings.iter().map(|embedding| embedding.tokens).sum();
        self.count_usage(model, Tokens { input_tokens, ..Tokens::default() }, false);
        let store = |((_, place), embedding): (&(&str, CachePlace<'_>), &Embedding)| {
            let entry = CacheEntry { reply: Json::of(embedding).get().to_owned(), duration: Duration::ZERO };
            place.map(|(_, key)| (key, entry))
        };
        if let Some(cache) = &self.access.shared.cache {
            join_all(batch.iter().zip(&embeddings).filter_map(store).map(|(key, entry)| cache.put(key, entry))).await;
        }
        Ok(embeddings)
    }
}

fn read_texts(request: &str) -> Result<Vec<String>, Failure> {
    let malformed =
        |problem: String| Failure::new(code::SCORER_ERROR, format!("the embed request is malformed: {problem}"));
    let EmbedRequest { texts } = serde_json::from_str(request).map_err(|error| malformed(error.to_string()))?;
    if texts.len() > MAX_TEXTS {
        return Err(malformed(format!("it has more than {MAX_TEXTS} texts")));
    }
    match texts.iter().position(|text| text.trim().is_empty()) {
        Some(place) => Err(malformed(format!("text {} is blank, which providers refuse", place + 1))),
        None => Ok(texts),
    }
}

async fn fetch(model: &Model, shared: &Shared, texts: &[&str]) -> Result<Vec<Embedding>, FailedAttempt> {
    let Some((wire, url)) = &model.embeddings else {
        let message = format!("{} gives no embeddings; name a model such as openai:/text-embedding-3-small", model.uri);
        return Err(Failure::new(code::PROVIDER_ERROR, message).into());
    };
    let bytes: u64 = texts.iter().map(|text| text.len() as u64).sum();
    let reservation = shared.budget.reserve(bytes, 0).await?;
    let Paid { body, response, reservation } =
        model.post(shared, url, &wire.request(&model.name, texts), reservation).await?;
    let vectors = wire.vectors(&body).filter(|vectors| vectors.len() == texts.len());
    let vectors = vectors.ok_or_else(|| model.garbled(shared, "a vector for each text", &response))?;
    let input_tokens = wire.tokens(&body);
    reservation.settle_reported(Tokens { input_tokens, ..Tokens::default() }, 0);

    let (mut bytes_so_far, mut tokens_so_far) = (0, 0);
    let mut embeddings = Vec::new();
    for (text, vector) in texts.iter().zip(vectors) {
        bytes_so_far += text.len() as u64;
        let tokens = input_tokens * bytes_so_far / bytes - tokens_so_far;
        tokens_so_far += tokens;
        embeddings.push(Embedding { vector, tokens });
    }
    Ok(embeddings)
}
