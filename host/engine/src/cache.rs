//! Keeps the user's cache within its size. Grants and sealed answers are never evicted, as `resume` needs them.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use scorebox_broker::{cached_reply_bytes, forget_replies};

/// Something that can be built or downloaded again.
pub struct CacheItem {
    path: PathBuf,
    pub bytes: u64,
    pub used: SystemTime,
}

impl CacheItem {
    fn at(path: PathBuf) -> io::Result<Self> {
        let file = path.symlink_metadata()?;
        let (bytes, used) =
            if file.is_dir() { scorebox_toolchain::folder_use(&path)? } else { (file.len(), file.modified()?) };
        Ok(Self { path, bytes, used })
    }

    /// Returns whether it went: a folder that a process is using stays.
    pub fn evict(&self) -> io::Result<bool> {
        if self.path.is_dir() {
            return scorebox_toolchain::evict_folder(&self.path);
        }
        match fs_err::remove_file(&self.path) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
            _ => Ok(true),
        }
    }
}

/// The least recently used first.
pub fn items(cache_dir: &Path) -> Vec<CacheItem> {
    let folders = [scorebox_sandbox::CACHE_FOLDER, scorebox_toolchain::CACHE_FOLDER, scorebox_registry::CACHE_FOLDER];
    let entries = folders.into_iter().filter_map(|folder| fs_err::read_dir(cache_dir.join(folder)).ok()).flatten();
    // Locks are empty, and a hidden file is still being written.
    let is_item = |name: &str| !name.ends_with(".lock") && !name.starts_with('.');
    let entries = entries.flatten().filter(|entry| is_item(&entry.file_name().to_string_lossy()));
    let mut items: Vec<CacheItem> = entries.filter_map(|entry| CacheItem::at(entry.path()).ok()).collect();
    items.sort_by_key(|item| item.used);
    items
}

/// Evicts until the cache has at most `max_bytes`. Replies were paid for, so half of that is theirs if they need it.
pub fn trim(cache_dir: &Path, max_bytes: u64) -> io::Result<()> {
    let items = items(cache_dir);
    let mut item_bytes: u64 = items.iter().map(|item| item.bytes).sum();
    let room = (max_bytes / 2).max(max_bytes.saturating_sub(item_bytes));
    if cached_reply_bytes(cache_dir) > room {
        // Well below, so that the file is not rewritten after every run.
        forget_replies(cache_dir, room / 2)?;
    }
    let room = max_bytes.saturating_sub(cached_reply_bytes(cache_dir));
    for item in items {
        if item_bytes > room && item.evict()? {
            item_bytes -= item.bytes;
        }
    }
    Ok(())
}
