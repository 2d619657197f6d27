//! HTTP in and out, confined to this machine: a stand-in signs purchases for anyone who asks.

use std::{
    net::{IpAddr, SocketAddr, TcpListener},
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context, ensure};
use axum::{Router, http::Uri};
use tokio::sync::oneshot;

const CALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Serves from a thread of its own until dropped.
pub(crate) struct Server {
    url: String,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// `router` is given the server's URL, which is known only once a port is bound.
    pub fn start(address: SocketAddr, router: impl FnOnce(&str) -> Router) -> anyhow::Result<Self> {
        ensure!(address.ip().is_loopback(), "{address} is not a loopback address");
        let listener = TcpListener::bind(address).with_context(|| format!("listening on {address}"))?;
        listener.set_nonblocking(true)?;
        let url = format!("http://{}", listener.local_addr()?);
        let router = router(&url);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            tokio::net::TcpListener::from_std(listener)?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::spawn(move || {
            runtime.spawn(axum::serve(listener, router).into_future());
            let _ = runtime.block_on(stopped);
            // Not graceful, because a held call would never end.
            runtime.shutdown_background();
        });
        Ok(Self { url, running: Some((stop, thread)) })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// A client for `url`, which must be on this machine.
pub(crate) fn client_for(url: &str) -> anyhow::Result<(Uri, ureq::Agent)> {
    let url: Uri = url.parse().with_context(|| format!("reading the URL {url}"))?;
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    ensure!(is_local && url.scheme_str() == Some("http"), "{url} is not an http URL on loopback");
    // A proxy or a redirect could lead off the machine.
    let config = ureq::Agent::config_builder().proxy(None).max_redirects(0).http_status_as_error(false);
    Ok((url, config.timeout_global(Some(CALL_TIMEOUT)).build().into()))
}

/// A URL on this machine that takes JSON.
#[derive(Clone)]
pub(crate) struct Webhook {
    url: Uri,
    agent: ureq::Agent,
}

impl Webhook {
    pub fn new(url: &str) -> anyhow::Result<Self> {
        client_for(url).map(|(url, agent)| Self { url, agent })
    }

    /// The HTTP status, or 0 if no answer came.
    pub fn post(&self, body: &serde_json::Value) -> u16 {
        let request = self.agent.post(&self.url).content_type("application/json");
        request.send(body.to_string()).map_or(0, |response| response.status().as_u16())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Making a webhook only reads its URL; nothing is sent.
    #[test]
    fn a_webhook_must_be_plain_http_on_loopback() {
        for url in ["http://127.0.0.1:1/hook", "http://localhost:1", "http://[::1]:1/"] {
            assert!(Webhook::new(url).is_ok(), "{url}");
        }
        for url in ["http://localhost.invalid/", "https://localhost/", "/hook", ""] {
            assert!(Webhook::new(url).is_err(), "{url}");
        }
    }
}
