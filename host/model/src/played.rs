//! A conversation that was played against the app within one prediction. Its trace holds those of all its turns.

use serde::{Deserialize, Serialize};

use crate::{Fields, Json, Row, Span, Status, Trace, Usage};

/// The root's attribute that holds a [`Played`].
const CONVERSATION_KEY: &str = "scorebox.conversation";
/// The attribute with a span's turn, from 1.
const TURN_KEY: &str = "scorebox.turn";

/// What was said, and how it came about.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Played {
    /// In OpenAI's chat form.
    pub messages: Vec<serde_json::Value>,
    /// For each turn, how many of them the app was given.
    pub asked: Vec<usize>,
    /// The user was not the row's, but played too.
    pub is_simulated: bool,
    /// Why that user stopped.
    pub ending: Option<String>,
    /// What that user's model calls used.
    pub user_usage: Usage,
}

impl Played {
    /// Whether the JSON of a trace may be that of a played conversation.
    #[inline]
    pub fn may_be_in(trace: &str) -> bool {
        trace.contains(CONVERSATION_KEY)
    }

    /// The conversation that `trace` is of.
    pub fn of(trace: &Trace) -> Option<Self> {
        trace.root()?.attributes.get(CONVERSATION_KEY)?.to().ok()
    }

    /// The same from the JSON that a prediction stores, with the trace.
    pub fn read(trace: &str) -> Option<(Self, Trace)> {
        let trace: Trace = serde_json::from_str(Self::may_be_in(trace).then_some(trace)?).ok()?;
        Some((Self::of(&trace)?, trace))
    }

    /// One trace with the `turns` below `root`, one after another, so that it lasts as long as the app worked.
    pub fn join(&self, mut root: Span, turns: Vec<Trace>) -> Trace {
        let start_ms = turns.first().map_or(0, |turn| turn.start_ms);
        let tags = turns.iter().flat_map(|turn| turn.tags.clone()).collect();
        let mut spans = Vec::new();
        let mut elapsed_ns = 0;
        for (turn, number) in turns.into_iter().zip(1..) {
            let shift_ns = elapsed_ns - turn.root().map_or(0, |root| root.start_ns);
            elapsed_ns += (turn.duration_ms.unwrap_or(0.0) * 1e6) as i64;
            for mut span in turn.spans {
                shift(&mut span, shift_ns);
                span.parent.get_or_insert_with(|| root.id.clone());
                span.attributes.set(TURN_KEY, Json::of(&number));
                spans.push(span);
            }
        }
        root.end_ns = Some(elapsed_ns);
        root.attributes.set(CONVERSATION_KEY, Json::of(self));
        let state = state_of(&root);
        spans.insert(0, root);
        Trace { state, start_ms, duration_ms: Some(elapsed_ns as f64 / 1e6), tags, spans, ..Trace::default() }
    }

    /// The trace of each turn within the `whole`.
    pub fn turn_traces(&self, whole: &Trace) -> Vec<Trace> {
        let root_id = whole.root().map(|root| &root.id);
        let blank = Trace { session: whole.session.clone(), start_ms: whole.start_ms, ..Trace::default() };
        let mut turns = vec![blank; self.asked.len().min(whole.spans.len())];
        for span in &whole.spans {
            let number = span.attributes.get(TURN_KEY).and_then(|number| number.to::<usize>().ok());
            if let Some(turn) = number.and_then(|number| turns.get_mut(number.checked_sub(1)?)) {
                turn.spans.push(Span { parent: span.parent.clone().filter(|id| Some(id) != root_id), ..span.clone() });
            }
        }
        for (turn, number) in turns.iter_mut().zip(1..) {
            turn.id = format!("{}-{number}", whole.id);
            let Some(root) = turn.root() else { continue };
            let start_ms = root.start_ns / 1_000_000;
            let duration_ms = root.end_ns.map(|end| end.saturating_sub(root.start_ns) as f64 / 1e6);
            turn.state = state_of(root);
            turn.duration_ms = duration_ms;
            turn.start_ms = turn.start_ms.saturating_add(start_ms);
            turn.spans.iter_mut().for_each(|span| shift(span, -start_ms * 1_000_000));
        }
        turns
    }

    /// Each turn of `row`, whose trace is `whole`, as a row of its own.
    pub fn turn_rows(&self, row: &Row<'_>, whole: &Trace) -> Vec<Row<'static>> {
        let turn_row = |(trace, asked): (Trace, &usize)| {
            let mut inputs = Fields::default();
            inputs.set("messages", Json::of(self.messages.get(..*asked).unwrap_or_default()));
            Row {
                inputs,
                outputs: trace.root().and_then(|root| root.outputs.clone()),
                expectations: row.expectations.clone().into_owned(),
                tags: row.tags.clone().into_owned(),
                trace: Some(Json::of(&trace)),
                normalised_trace: Ok(Box::new(trace)).into(),
                ..Row::default()
            }
        };
        self.turn_traces(whole).into_iter().zip(&self.asked).map(turn_row).collect()
    }
}

fn state_of(root: &Span) -> String {
    if root.status == Status::Error { "ERROR" } else { "OK" }.to_owned()
}

fn shift(span: &mut Span, by_ns: i64) {
    let times = span.events.iter_mut().map(|event| &mut event.time_ns).chain(&mut span.end_ns);
    for time in times.chain([&mut span.start_ns]) {
        *time = time.saturating_add(by_ns);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_turns_come_back_out_of_the_whole() {
        let turn = |name: &str, milliseconds: i64| {
            let end_ns = Some(milliseconds * 1_000_000);
            let root = Span { id: name.into(), end_ns, outputs: Some(Json::of(name)), ..Span::default() };
            let tool = Span { id: "tool".into(), parent: Some(name.into()), start_ns: 5, ..Span::default() };
            Trace { duration_ms: Some(milliseconds as f64), spans: vec![tool, root], ..Trace::default() }
        };
        let played =
            Played { messages: vec!["a".into(), "b".into(), "c".into()], asked: vec![1, 3], ..Played::default() };
        let whole = played.join(Span { id: "root".into(), ..Span::default() }, vec![turn("one", 30), turn("two", 12)]);
        let (played, whole) = Played::read(Json::of(&whole).get()).unwrap();
        assert_eq!(whole.duration_ms, Some(42.0));

        let second = &played.turn_traces(&whole)[1];
        assert_eq!((second.start_ms, second.duration_ms, second.spans[0].start_ns), (30, Some(12.0), 5));
        let rows = played.turn_rows(&Row::default(), &whole);
        assert_eq!(Json::of(&rows[0].inputs).get(), r#"{"messages":["a"]}"#);
        assert_eq!(rows[1].outputs, Some(Json::of("two")));
    }
}
