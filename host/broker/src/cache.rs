//! Replies in SQLite. One thread owns the connection and commits whatever has queued up as one transaction.

use std::collections::HashMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, mpsc};
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior};
use scorebox_model::Redactor;
use sha2::{Digest, Sha256};
use tokio::sync::{oneshot, watch};

use crate::Notify;
use crate::lock::lock;

const FOLDER: &str = "replies-v1";
/// With a write-ahead log a commit survives `kill -9` without waiting for the disk. Checkpoints do wait, so are rare.
const SETUP: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 10000;
    CREATE TABLE IF NOT EXISTS replies (key BLOB PRIMARY KEY, reply TEXT NOT NULL, micros INTEGER NOT NULL)";

/// The hash of everything that changes a reply.
pub(crate) type Key = [u8; 32];

pub(crate) fn key<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Key {
    let add = |hash: Sha256, part: &[u8]| hash.chain_update((part.len() as u64).to_le_bytes()).chain_update(part);
    parts.into_iter().fold(Sha256::new(), add).finalize().into()
}

/// A reply as the plugin gets it, and how long the server took.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CacheEntry {
    pub reply: String,
    pub duration: Duration,
}

enum Command {
    Get(Key),
    Put(Key, CacheEntry),
    Remove(Vec<Key>),
}

type Job = (Command, oneshot::Sender<Option<CacheEntry>>);

/// A cache that fails says so once and then misses: it never fails a run.
pub(crate) struct Cache {
    folder: PathBuf,
    notify: Notify,
    jobs: OnceLock<mpsc::Sender<Job>>,
    claims: Mutex<HashMap<Key, watch::Receiver<()>>>,
}

/// The right to ask for a key. Other rows with the same request wait until it is dropped.
pub(crate) struct Claim<'a> {
    cache: &'a Cache,
    key: Key,
    _held: watch::Sender<()>,
}

impl Cache {
    pub fn new(cache_dir: &Path, notify: Notify) -> Self {
        Self { folder: cache_dir.join(FOLDER), notify, jobs: OnceLock::new(), claims: Mutex::default() }
    }

    /// Claims `key`, or waits for the row that has. Equal rows so get equal replies at any concurrency.
    pub async fn claim(&self, key: Key) -> Option<Claim<'_>> {
        let mut other = {
            let mut claims = lock(&self.claims);
            let Some(other) = claims.get(&key) else {
                let (held, watcher) = watch::channel(());
                claims.insert(key, watcher);
                return Some(Claim { cache: self, key, _held: held });
            };
            other.clone()
        };
        other.changed().await.ok();
        None
    }

    pub async fn get(&self, key: Key) -> Option<CacheEntry> {
        self.run(Command::Get(key)).await
    }

    /// Returns once the entry is committed. A reply that holds a secret is not kept: redacted, it could score otherwise.
    pub async fn put(&self, key: Key, entry: CacheEntry) {
        if !Redactor::global().finds_any(&entry.reply) {
            self.run(Command::Put(key, entry)).await;
        }
    }

    pub async fn remove(&self, keys: Vec<Key>) {
        self.run(Command::Remove(keys)).await;
    }

    async fn run(&self, command: Command) -> Option<CacheEntry> {
        let start = || {
            let (jobs, queue) = mpsc::channel();
            let (folder, notify) = (self.folder.clone(), self.notify.clone());
            std::thread::spawn(move || {
                if let Err(error) = serve(&folder, &queue) {
                    notify(&format!("replies are not being cached, as {} cannot be used: {error}", folder.display()));
                }
            });
            jobs
        };
        let (done, result) = oneshot::channel();
        self.jobs.get_or_init(start).send((command, done)).ok()?;
        result.await.ok()?
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        lock(&self.cache.claims).remove(&self.key);
    }
}

fn open(folder: &Path) -> Result<Connection, Box<dyn Error>> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // SQLite does not wait for another process while it switches a new file to a write-ahead log.
    let setting_up = std::fs::File::create(folder.join("lock"))?;
    setting_up.lock()?;
    let connection = Connection::open(folder.join("replies.sqlite"))?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.execute_batch(SETUP)?;
    Ok(connection)
}

/// The bytes of the replies that are cached in `cache_dir`.
pub fn cached_reply_bytes(cache_dir: &Path) -> u64 {
    let files = std::fs::read_dir(cache_dir.join(FOLDER)).into_iter().flatten().flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// Forgets the oldest replies, until the rest have at most `kept_bytes`.
pub fn forget_replies(cache_dir: &Path, kept_bytes: u64) -> std::io::Result<()> {
    // A reply also takes a key in the table and one in its index.
    const OLDEST: &str = "DELETE FROM replies WHERE rowid IN (SELECT rowid FROM (
        SELECT rowid, sum(octet_length(reply) + 100) OVER (ORDER BY rowid DESC) AS newer FROM replies) WHERE newer > ?)";
    let forget = || -> Result<(), Box<dyn Error>> {
        let connection = open(&cache_dir.join(FOLDER))?;
        connection.execute(OLDEST, [i64::try_from(kept_bytes)?])?;
        Ok(connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?)
    };
    forget().map_err(|cause| std::io::Error::other(format!("cannot shorten the cache of replies: {cause}")))
}

fn serve(folder: &Path, queue: &mpsc::Receiver<Job>) -> Result<(), Box<dyn Error>> {
    let mut connection = open(folder)?;
    while let Ok(first) = queue.recv() {
        let batch: Vec<Job> = std::iter::once(first).chain(queue.try_iter()).collect();
        let only_reads = batch.iter().all(|(command, _)| matches!(command, Command::Get(_)));
        let behaviour = if only_reads { TransactionBehavior::Deferred } else { TransactionBehavior::Immediate };
        let transaction = connection.transaction_with_behavior(behaviour)?;
        let results = batch.iter().map(|(command, _)| execute(&transaction, command)).collect::<Result<Vec<_>, _>>()?;
        transaction.commit()?;
        for ((_, done), result) in batch.into_iter().zip(results) {
            done.send(result).ok();
        }
    }
    Ok(())
}

fn execute(connection: &Connection, command: &Command) -> rusqlite::Result<Option<CacheEntry>> {
    match command {
        Command::Get(key) => {
            let mut select = connection.prepare("SELECT reply, micros FROM replies WHERE key = ?")?;
            let entry = |row: &rusqlite::Row| {
                Ok(CacheEntry {
                    reply: row.get(0)?,
                    duration: Duration::from_micros(row.get::<_, i64>(1)?.unsigned_abs()),
                })
            };
            return select.query_row([key], entry).optional();
        }
        Command::Put(key, CacheEntry { reply, duration }) => {
            connection.execute("REPLACE INTO replies VALUES (?, ?, ?)", (key, reply, duration.as_micros() as i64))?;
        }
        Command::Remove(keys) => {
            for key in keys {
                connection.execute("DELETE FROM replies WHERE key = ?", [key])?;
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn entry() -> CacheEntry {
        CacheEntry { reply: "{}".into(), duration: Duration::from_millis(250) }
    }

    #[test]
    fn parts_of_a_key_do_not_run_together() {
        assert_ne!(key([b"ab".as_slice(), b"c"]), key([b"a".as_slice(), b"bc"]));
    }

    #[tokio::test]
    async fn another_process_sees_what_was_put_and_not_what_was_removed() {
        let folder = tempfile::tempdir().unwrap();
        let [one, other] = [(); 2].map(|()| Cache::new(folder.path(), Arc::new(|notice| panic!("{notice}"))));
        tokio::join!(one.put([1; 32], entry()), other.put([2; 32], entry()));
        one.remove(vec![[2; 32]]).await;
        assert_eq!((other.get([1; 32]).await, other.get([2; 32]).await), (Some(entry()), None));
    }

    #[tokio::test]
    async fn an_unusable_folder_is_reported_once_and_misses() {
        let not_a_folder = tempfile::NamedTempFile::new().unwrap();
        let (notify, notices) = mpsc::channel();
        let cache = Cache::new(not_a_folder.path(), Arc::new(move |notice| notify.send(notice.to_owned()).unwrap()));
        cache.put([1; 32], entry()).await;
        assert_eq!(cache.get([1; 32]).await, None);
        assert_eq!(notices.try_iter().count(), 1);
    }
}
