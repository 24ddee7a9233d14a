//! A verdict on material that the model cannot take at once.

use scorebox_sdk::host::{self, Chat, Message};
use scorebox_sdk::{Failure, Result};
use serde_json::Value;

use crate::material::{self, Section};
use crate::reply::{self, Verdict};
use crate::shelf::{self, Shelf};

const HOW_TO_BROWSE: &str = include_str!("../prompts/_browsing.txt");
const MAX_ROUNDS: usize = 30;
const MAX_CALLS_PER_ROUND: usize = 8;
const FIRST_PAGE_BYTES: usize = 24_000;
const SMALLEST_PAGE_BYTES: usize = 1500;
const FORGOTTEN: &str = "This was removed to make room. Ask again if you need it.";

/// Whether a call failed for the length of its prompt.
pub fn is_too_long(failure: &Failure) -> bool {
    failure.details.as_deref() == Some("prompt too long")
}

/// The verdict on the `shown` sections, `images` and `items`, whose result fits the JSON Schema `result`.
pub fn ask(
    instructions: &str,
    shown: &[Section],
    images: Vec<String>,
    items: Vec<String>,
    result: &Value,
) -> Result<Verdict> {
    let material = material::fenced(shown);
    let messages = [
        Message::system(format!("{instructions}\n\n{}", HOW_TO_BROWSE.trim())),
        Message { images, ..Message::user(&material) },
    ];
    // Some providers refuse a response schema beside tools.
    let chat = Chat { tools: shelf::tools(), ..Chat::new(messages) };
    let mut browser =
        Browser { chat, shelf: Shelf { items, page_bytes: FIRST_PAGE_BYTES }, seen: material, lookups: 0 };
    let mut was_reminded = false;
    for round in 1..=MAX_ROUNDS {
        if round == MAX_ROUNDS {
            browser.chat.tool_choice = Some("none".to_owned());
        }
        let reply = match host::chat(&browser.chat) {
            Err(failure) if is_too_long(&failure) && browser.make_room() => continue,
            reply => reply?,
        };
        if !reply.tool_calls.is_empty() && reply.finish_reason == "stop" {
            browser.look_up(reply.message());
            continue;
        }
        let verdict = match browser.lookups {
            0 => Err("it came before any look at the items".to_owned()),
            _ => reply::verdict_in(&reply, result, &browser.seen),
        };
        match verdict {
            Ok(verdict) => return Ok(browser.noted(verdict)),
            Err(problem) if was_reminded => return Err(reply::unusable(&problem, &reply.content)),
            Err(problem) => browser.chat.messages[0].content += &reply::reminder(&problem),
        }
        was_reminded = true;
    }
    Err(Failure::with_code("JUDGE_REPLY", format!("the judge had no verdict after {MAX_ROUNDS} rounds of look-ups")))
}

struct Browser {
    chat: Chat,
    shelf: Shelf,
    /// All the material that the model was shown.
    seen: String,
    lookups: usize,
}

impl Browser {
    fn look_up(&mut self, mut asking: Message) {
        asking.tool_calls.truncate(MAX_CALLS_PER_ROUND);
        let calls = asking.tool_calls.clone();
        self.chat.messages.push(asking);
        for call in &calls {
            let found = material::fenced(&[("found", self.shelf.answer(call))]);
            self.seen += &found;
            self.lookups += 1;
            self.chat.messages.push(Message::tool(call, found));
        }
    }

    /// Takes out the older half of what was looked up or, where that is the last thing, makes pages smaller.
    fn make_room(&mut self) -> bool {
        let is_kept = |message: &&mut Message| message.role == "tool" && message.content != FORGOTTEN;
        let kept: Vec<&mut Message> = self.chat.messages.iter_mut().filter(is_kept).collect();
        let count = kept.len();
        if count == 1 {
            self.shelf.page_bytes /= 4;
            self.lookups -= 1;
        }
        for message in kept.into_iter().take(count.div_ceil(2)) {
            message.content = FORGOTTEN.to_owned();
        }
        count > 0 && self.shelf.page_bytes >= SMALLEST_PAGE_BYTES
    }

    fn noted(&self, verdict: Verdict) -> Verdict {
        let (lookups, items) = (self.lookups, self.shelf.items.len());
        let note = format!("(Too long for the model, which browsed it. Items: {items}. Look-ups: {lookups}.)");
        Verdict { rationale: Some(verdict.rationale.map_or(note.clone(), |own| format!("{own}\n{note}"))), ..verdict }
    }
}
