//! What downloads and the shared cache have in common.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use reqwest::blocking::Client;

/// A client for the server of `url`. It honours the proxy variables and the system's certificates, and waits `idle` for
/// each read. No secret leaves this machine in the clear: neither one in the address nor a token that `is_added`.
pub fn client(url: &Url, is_added: bool, idle: Duration) -> Result<Client> {
    let has_secret = is_added || url.password().is_some() || !url.username().is_empty() || token_in_path(url).is_some();
    let is_exposed = has_secret && url.scheme() != "https";
    ensure!(!is_exposed || is_local(url), "its password or token would travel in plain HTTP; use an https:// address");
    // This fails only when a provider is in place already.
    #[expect(deprecated, reason = "public files with pinned hashes need no post-quantum secrecy")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().user_agent(concat!("gpuroot/", env!("CARGO_PKG_VERSION"))).timeout(idle);
    let builder = if is_exposed { builder.no_proxy() } else { builder };
    builder.build().context("cannot set up connections")
}

pub fn is_local(url: &Url) -> bool {
    let is_loopback =
        |host: &str| host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
    url.host_str().is_none_or(|host| host == "localhost" || is_loopback(host))
}

/// conda's channels have theirs as `/t/TOKEN/`.
fn token_in_path(url: &Url) -> Option<&str> {
    url.path_segments().filter(|_| url.scheme() != "file")?.skip_while(|&segment| segment != "t").nth(1)
}

/// The address without the parts that may be secret.
pub fn shown(url: &Url) -> Url {
    let mut shown = url.clone();
    // An address that cannot have these has none to hide.
    let _ = (shown.set_username(""), shown.set_password(None));
    shown.set_query(None);
    token_in_path(url).inspect(|token| shown.set_path(&url.path().replace(&format!("/t/{token}"), "/t/TOKEN")));
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_neither_shown_nor_sent_in_the_clear() {
        let url = |address| Url::parse(address).unwrap();
        assert_eq!(
            shown(&url("https://me:secret@a.invalid/t/secret/b?secret")).as_str(),
            "https://a.invalid/t/TOKEN/b"
        );
        let is_allowed = |address, is_added| client(&url(address), is_added, Duration::ZERO).is_ok();
        assert!(is_allowed("http://a.invalid/b", false) && is_allowed("http://localhost/b", true));
        assert!(is_allowed("https://a.invalid/t/secret/b", true) && !is_allowed("http://a.invalid/b", true));
        assert!(!is_allowed("http://a.invalid/t/secret/b", false) && !is_allowed("http://me:secret@a.invalid", false));
    }
}
