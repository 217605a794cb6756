//! Downloads that resume, retry and end verified.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use fs_err::File;
use indicatif::ProgressBar;
use reqwest::blocking::{Client, RequestBuilder};
use reqwest::header::{CONTENT_RANGE, RANGE, RETRY_AFTER};
use reqwest::{StatusCode, Url};

use super::files::{self, hidden_sibling};
use super::{Lock, http, progress, sha256_of};
use crate::env;

/// Several times the largest download; it stops a server that never ends.
const SIZE_LIMIT: u64 = 2 << 30;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Downloader {
    /// Made on first use: a machine that needs no connection may have no certificates.
    client: OnceLock<Result<Client>>,
    dir: PathBuf,
    offline: bool,
    idle: Duration,
    retries: u64,
}

/// Where a file may come from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Any,
    /// Over TLS, or from this machine.
    Authentic,
}

impl Origin {
    fn admit(self, url: &Url) -> Result<()> {
        ensure!(
            self == Self::Any || url.scheme() == "https" || http::is_local(url),
            "nothing vouches for a file that comes over plain HTTP\nhint: give its hash with --sha256"
        );
        Ok(())
    }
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
        Ok(Self::with_patience(dir, offline, idle, env::HTTP_RETRIES.number()?.unwrap_or(5)))
    }

    pub fn with_patience(dir: PathBuf, offline: bool, idle: Duration, retries: u64) -> Self {
        Self { client: OnceLock::new(), dir, offline, idle, retries }
    }

    /// The file `name` of the folder at the address `base`, with the given SHA-256.
    pub fn fetch(&self, base: &str, name: &str, sha256: &str) -> Result<PathBuf> {
        self.fetch_for(base, name, sha256, |file| Ok(file.to_owned()))
    }

    /// The same, for `work`, during which no other gpuroot removes the file.
    pub fn fetch_for<T>(
        &self,
        base: &str,
        name: &str,
        sha256: &str,
        work: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        let url = Url::parse(&format!("{}/{name}", base.trim_end_matches('/'))).with_context(|| {
            format!("the mirror of {name} is not an address\nhint: start it with https://, http:// or file://")
        })?;
        let path = self.dir.join(name);
        let _lock = Lock::acquire(&path)?;
        if !(path.exists() && check_sha256(&path, sha256).is_ok()) {
            let partial = hidden_sibling(&path, "part");
            self.receive_checked(&url, &partial, name, Origin::Any, |file| check_sha256(file, sha256))?;
            fs_err::rename(partial, &path)?;
        }
        work(&path)
    }

    /// Opens the file at `url` once `check` has passed it. It takes no room after it is closed.
    ///
    /// Without a `sha256`, only the connection vouches for the file, and nothing tells whether an earlier run left part
    /// of this file or of another.
    pub fn open(&self, url: &Url, sha256: Option<&str>, check: impl Fn(&Path) -> Result<()>) -> Result<File> {
        let path = self.dir.join(files::key([sha256.unwrap_or(url.as_str())]));
        let (_lock, partial) = (Lock::acquire(&path)?, hidden_sibling(&path, "part"));
        if sha256.is_none() && partial.exists() {
            fs_err::remove_file(&partial)?;
        }
        let origin = if sha256.is_some() { Origin::Any } else { Origin::Authentic };
        let check =
            |file: &Path| sha256.iter().try_for_each(|sha256| check_sha256(file, sha256)).and_then(|()| check(file));
        self.receive_checked(url, &partial, "Downloading", origin, check)?;
        let file = File::open(&partial)?;
        fs_err::remove_file(partial)?;
        Ok(file)
    }

    fn receive_checked(
        &self,
        url: &Url,
        partial: &Path,
        label: &str,
        origin: Origin,
        check: impl Fn(&Path) -> Result<()>,
    ) -> Result<()> {
        let receive = || {
            if self.offline && url.scheme() != "file" {
                bail!("gpuroot is offline\nhint: run `gpuroot install` once without --offline and {}", env::OFFLINE);
            }
            origin.admit(url)?;
            let bar = progress::bytes(label, 0);
            loop {
                let inherited = partial.exists();
                if url.scheme() == "file" {
                    let source = url.to_file_path().ok().context("it names no local file\nhint: write file:///PATH")?;
                    // Copying the file would copy its mode too, and a mirror may be read-only.
                    io::copy(&mut File::open(source)?, &mut File::create(partial)?)?;
                } else {
                    self.receive(url, partial, origin, &bar)?;
                }
                let Err(error) = check(partial) else { return Ok(()) };
                fs_err::remove_file(partial)?;
                // What an earlier run left may be at fault, so the server gets one clean chance.
                if !inherited {
                    return Err(error);
                }
            }
        };
        receive().with_context(|| format!("cannot download {}", http::shown(url)))
    }

    fn receive(&self, url: &Url, partial: &Path, origin: Origin, bar: &ProgressBar) -> Result<()> {
        let client = self.client.get_or_init(|| http::client(url, false, self.idle));
        let client = client.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let mut file = fs_err::OpenOptions::new().create(true).append(true).open(partial)?;
        let mut furthest = file.metadata()?.len();
        let mut failures = 0;
        loop {
            let (error, asked) = match Self::attempt(client.get(url.clone()), &mut file, origin, bar) {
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

    fn attempt(mut request: RequestBuilder, file: &mut File, origin: Origin, bar: &ProgressBar) -> Result<(), Failure> {
        let mut offset = file.seek(io::SeekFrom::End(0))?;
        if offset > 0 {
            request = request.header(RANGE, format!("bytes={offset}-"));
        }
        let mut response = request.send().map_err(|error| match error.is_builder() {
            true => Failure::Lasting(error.without_url().into()),
            false => Failure::Passing(error.without_url().into(), None),
        })?;
        origin.admit(response.url()).map_err(Failure::Lasting)?;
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

pub fn check_sha256(file: &Path, wanted: &str) -> Result<()> {
    let actual = sha256_of(file)?;
    ensure!(
        actual.eq_ignore_ascii_case(wanted),
        "the file is corrupt: its SHA-256 is {actual}, and should be {wanted}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_without_a_hash_needs_tls_or_this_machine() {
        let is_admitted = |address| Origin::Authentic.admit(&Url::parse(address).unwrap()).is_ok();
        assert!(
            ["https://a.invalid/b", "http://localhost/b", "http://[::1]:8/b", "file:///b"].into_iter().all(is_admitted)
        );
        assert!(!["http://a.invalid/b", "http://127.0.0.1.invalid/b"].into_iter().any(is_admitted));
    }
}
