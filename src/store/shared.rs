//! The cache that machines share: any server that answers GET and PUT.
//!
//! Nothing here fails. A server that is down, slow or corrupt costs a warning, and the work is done here instead.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, StatusCode, Url};

use super::cache::Key;
use super::{Home, Receipt, files, http, pack, progress, unpack, write_atomic};
use crate::env;

/// Twenty times the largest entry, which is a tree of sources.
const SIZE_LIMIT: u64 = 256 << 20;
const DEFAULT_PATIENCE_SECONDS: u64 = 3;
/// A server is slow once it lags these rates by more than the patience.
const TIME_A_REQUEST: Duration = Duration::from_millis(250);
const BYTES_A_SECOND: f64 = 250e3;
/// How long a slow server is left alone, so that not every link of a build waits for it.
const REST: Duration = Duration::from_secs(60);

pub struct Shared {
    url: Url,
    token: Option<HeaderValue>,
    patience: Duration,
    /// Its time is when the server was last found slow.
    slow_mark: PathBuf,
    client: OnceLock<Result<Client, String>>,
    /// How far the requests so far lag behind.
    lag: Mutex<Duration>,
    is_usable: AtomicBool,
    may_write: AtomicBool,
    has_warned: AtomicBool,
}

#[derive(Debug)]
struct Slow;

impl std::fmt::Display for Slow {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the server is too slow")
    }
}

impl Shared {
    /// The cache that the environment names, if any. No connection is opened before it is used.
    pub fn from_env(home: &Home, offline: bool) -> Result<Option<Self>> {
        let Some(address) = env::SHARED_CACHE.text().filter(|_| !offline) else { return Ok(None) };
        // Neither value is quoted in an error, as either may hold a secret.
        let url = Url::parse(&address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("{} must be an http:// or https:// address", env::SHARED_CACHE))?;
        let token =
            env::SHARED_CACHE_TOKEN.text().map(|token| HeaderValue::try_from(format!("Bearer {}", token.trim())));
        let mut token = token.transpose().with_context(|| format!("cannot use {}", env::SHARED_CACHE_TOKEN))?;
        token.iter_mut().for_each(|token| token.set_sensitive(true));
        let seconds = env::SHARED_CACHE_TIMEOUT.number()?.unwrap_or(DEFAULT_PATIENCE_SECONDS);
        Ok(Some(Self {
            slow_mark: home.downloads_dir().join(format!(".slow-{}", files::key([http::shown(&url).as_str()]))),
            url,
            token,
            patience: Duration::from_secs(seconds.min(u32::MAX.into())),
            client: OnceLock::new(),
            lag: Mutex::default(),
            is_usable: true.into(),
            may_write: env::SHARED_CACHE_WRITE.flag()?.into(),
            has_warned: false.into(),
        }))
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        if !self.is_usable.load(Ordering::Relaxed) {
            return None;
        }
        let entry = self.download(key).inspect_err(|error| self.give_up(error)).ok()??;
        let content = key.unseal(entry).and_then(|packed| zstd::decode_all(&packed[..]).ok());
        if content.is_none() {
            self.warn("ignoring a corrupt entry of", &anyhow!("{key} does not match its hash"));
        }
        content
    }

    pub fn put(&self, key: Key, content: &[u8]) {
        if !self.takes_writes() {
            return;
        }
        match self.upload(key, content) {
            Ok(status) if status.is_success() => {}
            Ok(status) => {
                self.may_write.store(false, Ordering::Relaxed);
                self.warn("cannot write to", &anyhow!("the server answered {status}"));
            }
            Err(error) => self.give_up(&error),
        }
    }

    /// Fills the empty folder `tree` from the entry, if there is one that passes `check`.
    pub fn get_tree(&self, key: Key, tree: &Path, check: impl Fn(&Path) -> Result<()>) -> Result<bool> {
        let Some(archive) = self.get(key) else { return Ok(false) };
        let Err(error) = unpack::whole(&archive[..], 0, tree).and_then(|()| check(tree)) else { return Ok(true) };
        self.warn("cannot use an entry of", &error);
        files::remove_tree(tree)?;
        fs_err::create_dir(tree)?;
        Ok(false)
    }

    pub fn put_tree(&self, key: Key, tree: &Path) -> Result<()> {
        if self.takes_writes() {
            let mut archive = tar::Builder::new(Vec::new());
            pack::tree(&mut archive, Path::new(""), tree, &Receipt::of_tree(tree)?)?;
            self.put(key, &archive.into_inner()?);
        }
        Ok(())
    }

    fn takes_writes(&self) -> bool {
        self.may_write.load(Ordering::Relaxed) && self.is_usable.load(Ordering::Relaxed)
    }

    fn download(&self, key: Key) -> Result<Option<Vec<u8>>> {
        let (request, started) = (self.request(Method::GET, key)?, Instant::now());
        let mut response = request.send().map_err(explain)?;
        let status = response.status();
        // S3 answers 403 for a missing key to those who may not list the bucket.
        ensure!(
            matches!(status, StatusCode::OK | StatusCode::NOT_FOUND | StatusCode::FORBIDDEN),
            "the server answered {status}"
        );
        let (mut entry, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
        loop {
            match response.read(&mut buffer) {
                Ok(0) => break,
                _ if started.elapsed() > self.patience + time_for(entry.len()) => bail!(Slow),
                Ok(count) => entry.extend_from_slice(&buffer[..count]),
                Err(error) => bail!("the transfer broke off: {}", Error::from(error).root_cause()),
            }
            ensure!(entry.len() as u64 <= SIZE_LIMIT, "the server sent more than {} MiB", SIZE_LIMIT >> 20);
        }
        self.account(started, entry.len());
        Ok((status == StatusCode::OK).then_some(entry))
    }

    fn upload(&self, key: Key, content: &[u8]) -> Result<StatusCode> {
        let entry = key.seal(&zstd::encode_all(content, 0)?);
        let size = entry.len();
        if size as u64 > SIZE_LIMIT {
            return Ok(StatusCode::PAYLOAD_TOO_LARGE);
        }
        let (request, started) = (self.request(Method::PUT, key)?, Instant::now());
        let response = request.timeout(self.patience + time_for(size)).body(entry).send().map_err(explain)?;
        self.account(started, size);
        Ok(response.status())
    }

    /// All entries lie in one folder, as plain WebDAV makes none by itself.
    fn request(&self, method: Method, key: Key) -> Result<RequestBuilder> {
        let connect = || {
            let since_slow = self.slow_mark.metadata().and_then(|mark| mark.modified()).ok().map(|time| time.elapsed());
            if let Some(Ok(since)) = since_slow {
                ensure!(since > REST, "the server was too slow {} s ago", since.as_secs());
            }
            http::client(&self.url, self.token.is_some(), self.patience)
        };
        let client = self.client.get_or_init(|| connect().map_err(|error| format!("{error:#}")));
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{key}", self.url.path().trim_end_matches('/')));
        let request = client.as_ref().map_err(|message| anyhow!("{message}"))?.request(method, url);
        Ok(self.token.iter().fold(request, |request, token| request.header(AUTHORIZATION, token)))
    }

    fn account(&self, started: Instant, size: usize) {
        let mut lag = self.lag.lock().expect("adding times does not panic");
        *lag = (*lag + started.elapsed()).saturating_sub(TIME_A_REQUEST + time_for(size));
        if *lag > self.patience {
            self.give_up(&anyhow!(Slow));
        }
    }

    fn give_up(&self, error: &Error) {
        if self.is_usable.swap(false, Ordering::Relaxed) {
            if error.is::<Slow>() {
                // Without the mark, the next command only waits again.
                let _ = write_atomic(&self.slow_mark, "");
            }
            self.warn("doing without", error);
        }
    }

    fn warn(&self, what: &str, cause: &Error) {
        if !self.has_warned.swap(true, Ordering::Relaxed) {
            progress::warn(format_args!("{what} the shared cache at {}: {cause:#}", http::shown(&self.url)));
        }
    }
}

fn time_for(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND)
}

fn explain(error: reqwest::Error) -> Error {
    if error.is_timeout() { anyhow!(Slow) } else { anyhow!("{}", Error::from(error.without_url()).root_cause()) }
}
