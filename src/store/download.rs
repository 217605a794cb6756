//! Downloads that resume, retry and end verified.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail};
use fs_err::File;
use indicatif::ProgressBar;
use reqwest::blocking::Client;
use reqwest::header::{CONTENT_RANGE, RANGE, RETRY_AFTER};
use reqwest::{StatusCode, Url};
use sha2::{Digest, Sha256};

use super::files::hidden_sibling;
use super::{Lock, progress};
use crate::env;

/// Several times the largest download; it stops a server that never ends.
const SIZE_LIMIT: u64 = 2 << 30;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Downloader {
    client: Client,
    dir: PathBuf,
    offline: bool,
    retries: u64,
}

enum Failure {
    /// Worth another attempt, after the pause that the server may have asked for.
    Passing(Error, Option<Duration>),
    Lasting(Error),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Lasting(error.into())
    }
}

impl Downloader {
    /// A downloader into `dir`, with the patience that the environment asks for.
    pub fn new(dir: PathBuf, offline: bool) -> Result<Self> {
        let idle = Duration::from_secs(env::HTTP_TIMEOUT.number()?.unwrap_or(30));
        Self::with_patience(dir, offline, idle, env::HTTP_RETRIES.number()?.unwrap_or(5))
    }

    pub fn with_patience(dir: PathBuf, offline: bool, idle: Duration, retries: u64) -> Result<Self> {
        // This fails only when a provider is in place already.
        #[expect(deprecated, reason = "public files with pinned hashes need no post-quantum secrecy")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A blocking client applies its time-out to each read, not to the whole body.
        let client = Client::builder().user_agent(concat!("gpuroot/", env!("CARGO_PKG_VERSION"))).timeout(idle);
        Ok(Self { client: client.build().context("cannot set up downloads")?, dir, offline, retries })
    }

    /// The file `name` of the folder at the address `base`, with the given SHA-256.
    pub fn fetch(&self, base: &str, name: &str, sha256: &str) -> Result<PathBuf> {
        let url = Url::parse(&format!("{}/{name}", base.trim_end_matches('/')))
            .with_context(|| format!("'{base}' is not an address\nhint: start it with https://, http:// or file://"))?;
        let path = self.dir.join(name);
        let _lock = Lock::acquire(&path)?;
        if !(path.exists() && sha256_of(&path)? == sha256) {
            let partial = hidden_sibling(&path, "part");
            let mut shown = url.clone();
            let _ = shown.set_password(None);
            self.receive_verified(&url, &partial, name, sha256).with_context(|| format!("cannot download {shown}"))?;
            fs_err::rename(partial, &path)?;
        }
        Ok(path)
    }

    fn receive_verified(&self, url: &Url, partial: &Path, name: &str, sha256: &str) -> Result<()> {
        if self.offline && url.scheme() != "file" {
            bail!("gpuroot is offline\nhint: run `gpuroot install` once without --offline and {}", env::OFFLINE);
        }
        let bar = progress::bytes(name, 0);
        loop {
            let inherited = partial.exists();
            if let Ok(source) = url.to_file_path() {
                fs_err::copy(source, partial)?;
            } else {
                self.receive(url, partial, &bar)?;
            }
            let actual = sha256_of(partial)?;
            if actual == sha256 {
                return Ok(());
            }
            fs_err::remove_file(partial)?;
            // What an earlier run left may be at fault, so the server gets one clean chance.
            if !inherited {
                bail!("the file is corrupt: its SHA-256 is {actual}, and should be {sha256}");
            }
        }
    }

    fn receive(&self, url: &Url, partial: &Path, bar: &ProgressBar) -> Result<()> {
        let mut file = fs_err::OpenOptions::new().create(true).append(true).open(partial)?;
        let mut furthest = file.metadata()?.len();
        let mut failures = 0;
        loop {
            let (error, asked) = match self.attempt(url, &mut file, bar) {
                Ok(()) => return Ok(()),
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(error, asked)) => (error, asked),
            };
            let length = file.metadata()?.len();
            if length > furthest {
                (furthest, failures) = (length, 0);
            } else if failures == self.retries {
                return Err(error);
            } else {
                std::thread::sleep(asked.unwrap_or(FIRST_PAUSE * (1 << failures.min(8))).min(LONGEST_PAUSE));
                failures += 1;
            }
        }
    }

    fn attempt(&self, url: &Url, file: &mut File, bar: &ProgressBar) -> Result<(), Failure> {
        let mut offset = file.seek(io::SeekFrom::End(0))?;
        let mut request = self.client.get(url.clone());
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let mut response = request.send().map_err(|error| match error.is_builder() {
            true => Failure::Lasting(error.without_url().into()),
            false => Failure::Passing(error.without_url().into(), None),
        })?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let status = response.status();
        let refusal = anyhow!("the server answered {status}");
        match status {
            StatusCode::PARTIAL_CONTENT
                if header(CONTENT_RANGE).is_some_and(|range| range.starts_with(&format!("bytes {offset}-"))) => {}
            StatusCode::OK => {
                file.set_len(0)?;
                offset = 0;
            }
            // We hold at least the whole file; its hash tells whether it is the right one.
            StatusCode::RANGE_NOT_SATISFIABLE if offset > 0 => return Ok(()),
            StatusCode::PARTIAL_CONTENT => {
                file.set_len(0)?;
                return Err(Failure::Passing(refusal.context("the wrong range arrived"), None));
            }
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => {
                let asked = header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
                return Err(Failure::Passing(refusal, asked));
            }
            _ => return Err(Failure::Lasting(refusal)),
        }
        bar.set_length(offset.saturating_add(response.content_length().unwrap_or(0)));
        let mut buffer = vec![0; 1 << 16];
        while offset <= SIZE_LIMIT {
            bar.set_position(offset);
            let count = response
                .read(&mut buffer)
                .map_err(|error| Failure::Passing(Error::from(error).context("the transfer broke off"), None))?;
            if count == 0 {
                return Ok(());
            }
            file.write_all(&buffer[..count])?;
            offset += count as u64;
        }
        file.set_len(0)?;
        Err(Failure::Lasting(anyhow!("the server sent more than {} GiB", SIZE_LIMIT >> 30)))
    }
}

pub fn sha256_of(path: &Path) -> Result<String> {
    let mut reader = io::BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Sha256::new();
    loop {
        let chunk = io::BufRead::fill_buf(&mut reader)?;
        if chunk.is_empty() {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(chunk);
        let count = chunk.len();
        io::BufRead::consume(&mut reader, count);
    }
}
