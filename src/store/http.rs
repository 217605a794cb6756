//! What downloads and the shared cache have in common.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::Url;
use reqwest::blocking::Client;

/// A client that honours the proxy variables and the system's certificates, and waits `idle` for each read.
pub fn client(idle: Duration) -> Result<Client> {
    // This fails only when a provider is in place already.
    #[expect(deprecated, reason = "public files with pinned hashes need no post-quantum secrecy")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let builder = Client::builder().user_agent(concat!("gpuroot/", env!("CARGO_PKG_VERSION"))).timeout(idle);
    builder.build().context("cannot set up connections")
}

/// The address without the parts that may be secret.
pub fn shown(url: &Url) -> Url {
    let mut shown = url.clone();
    // An address that cannot have these has none to hide.
    let _ = (shown.set_username(""), shown.set_password(None));
    shown.set_query(None);
    shown
}
