//! The inputs through which an app takes part in a conversation.

/// These get the whole conversation. They are the names in OpenAI's two APIs, and in MLflow.
pub const WHOLE_INPUTS: [&str; 2] = ["messages", "input"];
/// This gets the turns before the one under way.
pub const HISTORY_INPUT: &str = "history";
/// These get the conversation's id or, in a row that has one, give it.
pub const SESSION_INPUTS: [&str; 4] = ["session_id", "mlflow_session_id", "thread_id", "conversation_id"];

/// Whether a conversation supplies the input `name`.
pub fn is_supplied(name: &str) -> bool {
    WHOLE_INPUTS.contains(&name) || name == HISTORY_INPUT || SESSION_INPUTS.contains(&name)
}
