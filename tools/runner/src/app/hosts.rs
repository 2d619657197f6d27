//! `allowed_outbound_hosts`: where a component may send requests.
//!
//! A grant is `scheme://host[:port]`. Each part may be `*`, a host may be `*.domain`, and a port may be a half-open
//! range `a..b`. No port means the scheme's own. Chaining needs a grant like any other destination. Spin's `self` and
//! CIDR grants are not implemented, and are refused.

use std::net::Ipv6Addr;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use http::Uri;

#[derive(Default)]
pub struct AllowedHosts(Vec<Grant>);

struct Grant {
    scheme: String,
    host: String,
    ports: Range<u32>,
}

impl AllowedHosts {
    pub fn add(&mut self, grant: &str) -> Result<()> {
        let (scheme, rest) = grant.trim().split_once("://").context("expected scheme://host[:port]")?;
        ensure!(scheme == "*" || scheme.bytes().all(|b| b.is_ascii_alphabetic()), "bad scheme");
        let authority = rest.strip_suffix('/').unwrap_or(rest);
        ensure!(!authority.contains('/'), "a grant cannot have a path or a network mask");
        let (host, port) = match authority.rsplit_once(':') {
            // The colons of an IPv6 address are inside its brackets.
            Some(split) if !authority.ends_with(']') => split,
            _ => (authority, ""),
        };
        ensure!(is_host_pattern(host), "bad host");
        ensure!(!matches!(host, "self" | "self.alt"), "requests to `self` are not implemented");
        let ports = ports(port, scheme)?;
        self.0.push(Grant { scheme: scheme.to_owned(), host: host.to_ascii_lowercase(), ports });
        Ok(())
    }

    pub fn allows(&self, uri: &Uri) -> bool {
        let (Some(scheme), Some(host)) = (uri.scheme_str(), uri.host()) else { return false };
        let Some(port) = uri.port_u16().or(default_port(scheme)) else { return false };
        let host = host.to_ascii_lowercase();
        self.0.iter().any(|grant| {
            (grant.scheme == "*" || grant.scheme == scheme)
                && grant.host.strip_prefix('*').map_or(grant.host == host, |suffix| host.ends_with(suffix))
                && grant.ports.contains(&port.into())
        })
    }

    pub fn names_a_component(&self) -> bool {
        self.0.iter().any(|grant| chained_component(&grant.host).is_some())
    }
}

/// The component that `<component>.spin.internal` stands for.
pub fn chained_component(host: &str) -> Option<&str> {
    host.strip_suffix(".spin.internal").filter(|component| !component.contains('.'))
}

pub fn default_port(scheme: &str) -> Option<u16> {
    match scheme {
        "http" => Some(80),
        "https" => Some(443),
        "postgres" => Some(5432),
        _ => None,
    }
}

fn is_host_pattern(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        return address.parse::<Ipv6Addr>().is_ok();
    }
    let name = host.strip_prefix("*.").unwrap_or(host);
    host == "*" || !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
}

fn ports(text: &str, scheme: &str) -> Result<Range<u32>> {
    let number = |text: &str| text.parse::<u16>().map(u32::from).context("bad port");
    let only = |port: u32| port..port + 1;
    Ok(match (text, text.split_once(".."), default_port(scheme)) {
        ("*", ..) => 0..1 << 16,
        ("", _, Some(port)) => only(port.into()),
        ("", _, None) => bail!("scheme `{scheme}` needs a port"),
        (_, Some((start, end)), _) => number(start)?..number(end)?,
        _ => only(number(text)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_must_match_scheme_host_and_port() {
        for (grant, uri, allowed) in [
            ("https://a.test", "https://A.test:443/x?y", true),
            ("https://a.test/", "https://a.test", true),
            ("https://a.test", "http://a.test", false),
            ("https://a.test", "https://a.test:8443", false),
            ("https://a.test", "https://b.a.test", false),
            ("https://a.test", "https://a.test@b.test", false),
            ("https://*.a.test", "https://c.b.a.test", true),
            ("https://*.a.test", "https://a.test", false),
            ("https://*.a.test", "https://ba.test", false),
            ("http://*:*", "http://a.test:65535", true),
            ("http://*:*", "http://drainer.spin.internal", true),
            ("http://*:*", "https://a.test", false),
            ("http://*", "http://a.test:81", false),
            ("*://a.test:10..12", "https://a.test:11", true),
            ("*://a.test:10..12", "https://a.test:12", false),
            ("http://127.0.0.1:3000", "http://localhost:3000", false),
            ("http://[::1]", "http://[::1]:80", true),
            ("http://[::1]:3000", "http://[::1]:3000", true),
            ("http://a.spin.internal", "http://b.spin.internal", false),
            ("*://*:*", "/relative", false),
        ] {
            let mut hosts = AllowedHosts::default();
            assert!(!hosts.allows(&uri.parse().unwrap()));
            hosts.add(grant).unwrap();
            assert_eq!(hosts.allows(&uri.parse().unwrap()), allowed, "{grant} {uri}");
        }
    }

    #[test]
    fn malformed_grants_are_refused() {
        for grant in [
            "*",
            "a.test",
            "http://",
            "*://a.test",
            "http://a.test/x",
            "http://a*.test",
            "http://a:65536",
            "http://self",
        ] {
            assert!(AllowedHosts::default().add(grant).is_err(), "{grant}");
        }
    }

    #[test]
    fn only_one_label_names_a_component() {
        assert_eq!(chained_component("drainer.spin.internal"), Some("drainer"));
        assert_eq!(chained_component("a.drainer.spin.internal"), None);
        assert_eq!(chained_component("drainer.spin.internal.test"), None);
    }
}
