//! What the replies of several providers have in common.

use serde_json::Value;

pub(super) fn count(tokens: &Value) -> u64 {
    tokens.as_u64().unwrap_or(0).min(u32::MAX.into())
}

/// The text of a list of typed blocks, without reasoning or tool use.
pub(super) fn text_of(blocks: &[Value]) -> String {
    blocks.iter().filter(|block| block["type"] == "text").filter_map(|block| block["text"].as_str()).collect()
}
