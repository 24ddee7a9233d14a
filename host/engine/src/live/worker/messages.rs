//! What goes through the worker's pipes. A frame is a length in four bytes, and that many bytes.
//!
//! The first frame is the [`Briefing`], and each of the next is a plugin. All others are messages, in postcard.

use std::path::PathBuf;

use scorebox_data::OwnedArguments;
use scorebox_model::{Failure, Step};
use scorebox_sandbox::Entropy;
use scorebox_store::Call;
use serde::{Deserialize, Serialize};

use crate::backend::Outcall;
use crate::live::job::Lane;

/// Far more than the results of a batch may take.
pub const MAX_FRAME_BYTES: u32 = 1 << 30;

/// All that the worker knows, as JSON.
#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub cache_dir: PathBuf,
    pub readable: Vec<PathBuf>,
    pub scratch: PathBuf,
    pub plugins: usize,
    /// By position. Those outside the sandbox are absent.
    pub scorers: Vec<Option<ScorerBriefing>>,
}

#[derive(Serialize, Deserialize)]
pub struct ScorerBriefing {
    /// Without its way to models and servers.
    pub step: Step,
    pub plugin: usize,
    /// Those that it was granted.
    pub variables: Vec<(String, String)>,
    /// Where its script is.
    pub folder: Option<PathBuf>,
}

/// To the worker. Each has a number, which its reply repeats.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Pure(Vec<Lane>),
    /// One call that may go out. Its result is not settled.
    Connected {
        scorer: usize,
        entropy: Entropy,
        arguments: OwnedArguments,
    },
    /// This one has the number of a [`Question`].
    Answer(Result<String, Failure>),
}

/// From the worker, which may have been taken over by a guest.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Done(Result<Vec<Call>, Failure>),
    Asks(Question),
}

#[derive(Serialize, Deserialize)]
pub enum Question {
    /// For the `Connected` order of that number. `delegated` is a `BuiltinUse` as JSON.
    Outcall { order: u64, outcall: Outcall, delegated: Option<String> },
    /// Whether what a script has looked for in vain exists outside.
    Lookup { scorer: usize, lookup: String },
}

pub fn frame(number: u64, message: &impl Serialize) -> Vec<u8> {
    let mut frame = Vec::with_capacity(1024);
    frame.extend([0; 4]);
    postcard::to_io(&(number, message), &mut frame).expect("a message has a binary form");
    let length = (frame.len() - 4) as u32;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame
}
