//! An answer that gives a key away is stored without it, but scored as it was given: a check for leaks must fail.
//!
//! The original lies in the user's cache, encrypted with a key that follows from the prediction's stored trace, whose
//! ids are random. So the cache alone says nothing, and the original is found wherever the prediction is copied to.

use std::path::{Path, PathBuf};

use scorebox_model::secret::REDACTED;
use scorebox_model::{Failure, Redactor, code, digest};
use scorebox_store::{Prediction, private};
use sha2::{Digest, Sha256};

/// The originals of redacted answers.
#[derive(Clone)]
pub struct SealedAnswers {
    folder: PathBuf,
}

impl SealedAnswers {
    pub fn in_cache(cache_dir: &Path) -> Self {
        Self { folder: cache_dir.join("answers-v1") }
    }

    /// Takes the secrets out of `prediction`. If its original cannot be kept, it becomes an error, not another answer.
    pub fn redact(&self, prediction: &mut Prediction) {
        let redactor = Redactor::global();
        redactor.redact_json(&mut prediction.trace);
        match &mut prediction.answer {
            Err(failure) => redactor.redact_failure(failure),
            Ok(answer) if redactor.finds_any(&answer) => {
                let sealed = masked(answer.as_bytes(), &prediction.trace);
                redactor.redact_json(answer);
                let path = self.path(answer, &prediction.trace);
                if let Err(cause) = private::create_dir_all(&self.folder).and_then(|()| private::write(&path, &sealed))
                {
                    let message =
                        format!("its answer holds a key, which only a writable cache folder can keep: {cause}");
                    prediction.answer = Err(Failure::new(code::PREDICT_ERROR, message));
                }
            }
            Ok(_) => {}
        }
    }

    /// The stored `prediction` with the answer that the app gave, if that was redacted and this cache has it.
    #[inline]
    pub fn restored(&self, mut prediction: Prediction) -> Prediction {
        if let Ok(answer) = &mut prediction.answer
            && answer.contains(REDACTED)
            && let Ok(sealed) = fs_err::read(self.path(answer, &prediction.trace))
            && let Ok(original) = String::from_utf8(masked(&sealed, &prediction.trace))
        {
            *answer = original;
        }
        prediction
    }

    fn path(&self, redacted_answer: &str, trace: &str) -> PathBuf {
        self.folder.join(digest(format!("name {redacted_answer} {trace}").as_bytes()))
    }
}

/// SHA-256 in counter mode, which is its own reverse.
fn masked(bytes: &[u8], trace: &str) -> Vec<u8> {
    let key = Sha256::new().chain_update("key ").chain_update(trace).finalize();
    let stream =
        (0u64..).flat_map(|block| Sha256::new().chain_update(key).chain_update(block.to_le_bytes()).finalize());
    bytes.iter().zip(stream).map(|(byte, mask)| byte ^ mask).collect()
}
