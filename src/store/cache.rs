//! A content-keyed cache of small files, safe to share between processes.

use std::hash::{Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use anyhow::Result;

use super::{Home, Shared, files, write_atomic};
use crate::env;

const DEFAULT_MEBIBYTES: u64 = 2048;

/// A digest of everything that decides an entry's content.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Key(blake3::Hash);

impl Key {
    pub fn of(inputs: &impl Hash) -> Self {
        struct Digest(blake3::Hasher);
        impl Hasher for Digest {
            fn write(&mut self, bytes: &[u8]) {
                self.0.update(bytes);
            }

            fn finish(&self) -> u64 {
                unreachable!("the whole digest is used")
            }
        }
        let mut digest = Digest(blake3::Hasher::new());
        inputs.hash(&mut digest);
        Self(digest.0.finalize())
    }

    /// Eight hexadecimal digits, enough to tell names apart.
    pub fn short(self) -> String {
        self.0.to_hex()[..8].to_owned()
    }

    /// `content`, and then a hash of it under this key.
    pub(super) fn seal(self, content: &[u8]) -> Vec<u8> {
        [content, blake3::keyed_hash(self.0.as_bytes(), content).as_bytes()].concat()
    }

    /// The content of an entry, unless that is damaged or belongs to another key.
    pub(super) fn unseal(self, mut entry: Vec<u8>) -> Option<Vec<u8>> {
        let check = entry.split_off(entry.len().checked_sub(blake3::OUT_LEN)?);
        (blake3::keyed_hash(self.0.as_bytes(), &entry) == check[..]).then_some(entry)
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A damaged or misplaced entry is a miss. A cache that cannot be read or written only costs time.
pub struct Cache {
    dir: PathBuf,
    written: AtomicU64,
    shared: Option<Shared>,
}

impl Cache {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir, written: AtomicU64::new(0), shared: None }
    }

    /// Asks `shared` for what is not here, and offers it what is put.
    pub fn backed_by(self, shared: Option<Shared>) -> Self {
        Self { shared, ..self }
    }

    /// The cache of links and their parts.
    pub fn of_links(home: &Home) -> Self {
        Self::at(home.links_dir())
    }

    fn path(&self, key: Key) -> PathBuf {
        let name = key.0.to_hex();
        self.dir.join(&name[..1]).join(&name[1..32])
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        self.get_here(key)
            .or_else(|| self.shared.as_ref()?.get(key).inspect(|content| drop(self.put_here(key, content))))
    }

    fn get_here(&self, key: Key) -> Option<Vec<u8>> {
        let mut file = std::fs::File::open(self.path(key)).ok()?;
        let mut entry = Vec::new();
        file.read_to_end(&mut entry).ok()?;
        // The time of the last use decides what is evicted first.
        let _ = file.set_modified(SystemTime::now());
        key.unseal(entry)
    }

    /// Waits until no other process has its turn at `key`, or at a key in the same folder. The turn ends on drop.
    pub fn take_turn(&self, key: Key) -> std::io::Result<std::fs::File> {
        let mut shard = self.path(key);
        shard.pop();
        std::fs::create_dir_all(&shard)?;
        let shard = std::fs::File::open(shard)?;
        shard.lock().map(|()| shard)
    }

    pub fn put(&self, key: Key, content: &[u8]) -> Result<()> {
        self.shared.iter().for_each(|shared| shared.put(key, content));
        self.put_here(key, content)
    }

    fn put_here(&self, key: Key, content: &[u8]) -> Result<()> {
        let entry = key.seal(content);
        self.written.fetch_add(entry.len() as u64, Ordering::Relaxed);
        write_atomic(&self.path(key), entry)
    }

    /// Evicts the least recently used entries if what was put has taken the cache past `limit` bytes.
    ///
    /// A running total spares most links a walk over the entries.
    pub fn keep_within(&self, limit: u64) -> Result<()> {
        let written = self.written.swap(0, Ordering::Relaxed);
        if written == 0 {
            return Ok(());
        }
        self.update_total(|total| match total.map(|total| total + written) {
            Some(total) if total <= limit => total,
            _ => self.evict_down_to(limit / 5 * 4),
        })
    }

    fn update_total(&self, update: impl FnOnce(Option<u64>) -> u64) -> Result<()> {
        let mut options = fs_err::OpenOptions::new();
        let mut file = options.read(true).write(true).create(true).open(self.dir.join("size"))?.into_file();
        file.lock()?;
        let mut bytes = [0; 8];
        let total = update(file.read_exact(&mut bytes).ok().map(|()| u64::from_le_bytes(bytes)));
        file.rewind()?;
        Ok(file.write_all(&total.to_le_bytes())?)
    }

    /// Only files that are named as entries are: the home may be a folder that had a `cache` already.
    fn entries(&self) -> impl Iterator<Item = PathBuf> {
        let is_entry = |name: &str| name.len() == 31 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        let files =
            (0..16).flat_map(|shard| std::fs::read_dir(self.dir.join(format!("{shard:x}")))).flatten().flatten();
        files.filter(move |file| file.file_name().to_str().is_some_and(is_entry)).map(|file| file.path())
    }

    /// Gives the size of what stays.
    fn evict_down_to(&self, size: u64) -> u64 {
        let describe = |path: PathBuf| path.metadata().and_then(|file| Ok((file.modified()?, file.len(), path))).ok();
        let mut entries: Vec<_> = self.entries().filter_map(describe).collect();
        entries.sort_unstable();
        let mut total: u64 = entries.iter().map(|(_, length, _)| length).sum();
        for (_, length, path) in entries {
            if total > size && std::fs::remove_file(path).is_ok() {
                total -= length;
            }
        }
        total
    }
}

/// The size in bytes that the cache of links stays within.
pub fn size_limit() -> Result<u64> {
    Ok(env::CACHE_SIZE.number()?.unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20))
}

/// Evicts the least recently used links and units until the cache is within its limit.
pub fn prune(home: &Home) -> Result<()> {
    let (cache, limit) = (Cache::of_links(home), size_limit()?);
    if cache.dir.exists() { cache.update_total(|_| cache.evict_down_to(limit)) } else { Ok(()) }
}

/// Removes the links, and the downloads that no command is using.
pub fn clean(home: &Home) -> Result<()> {
    let cache = Cache::of_links(home);
    if cache.entries().next().is_some() {
        cache.update_total(|_| cache.evict_down_to(0))?;
    }
    files::remove_made_in(&home.downloads_dir())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_damaged_or_misplaced_entry_is_a_miss() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::at(dir.path().to_owned());
        let (first, second) = (Key::of(&1), Key::of(&2));
        cache.put(first, b"content").unwrap();
        assert_eq!(cache.get(first).unwrap(), b"content");

        let mut entry = std::fs::read(cache.path(first)).unwrap();
        write_atomic(&cache.path(second), &entry).unwrap();
        assert_eq!(cache.get(second), None);
        entry[0] ^= 1;
        for damaged in [&entry[..], &entry[..9], &[]] {
            write_atomic(&cache.path(first), damaged).unwrap();
            assert_eq!(cache.get(first), None);
        }
    }

    #[test]
    fn the_least_recently_used_entries_go_first() {
        let dir = tempfile::tempdir().unwrap();
        let cache = Cache::at(dir.path().to_owned());
        for age in 0..10u64 {
            cache.put(Key::of(&age), &[0; 968]).unwrap();
            let file = std::fs::File::open(cache.path(Key::of(&age))).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60 * (age + 1))).unwrap();
        }
        cache.get(Key::of(&9u64)).unwrap();
        cache.keep_within(5000).unwrap();
        let kept: Vec<u64> = (0..10).filter(|age| cache.get(Key::of(age)).is_some()).collect();
        assert_eq!(kept, [0, 1, 2, 9]);
    }
}
