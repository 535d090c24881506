//! One entry of `NO_PROXY`: addresses that are reached without a proxy.

use std::net::IpAddr;

use url::{Host, Url};

/// The prefix length that stands for a single address, in either family.
const WHOLE_ADDRESS: u32 = u128::BITS;

pub(super) struct Bypass {
    /// `None` for any.
    scheme: Option<String>,
    hosts: Hosts,
    /// `None` for any.
    port: Option<u16>,
}

enum Hosts {
    /// `*`
    All,
    /// `example.com`: that name, and those below it.
    Domain(String),
    /// `.example.com` or `*.example.com`: only the names below it.
    Below(String),
    /// `10.0.0.0/8`, or a single address.
    Network { address: IpAddr, prefix_len: u32 },
}

impl Bypass {
    /// Parses `[SCHEME://]HOSTS[:PORT]`. `None` for an entry that means nothing, which is ignored.
    pub fn parse(entry: &str) -> Option<Self> {
        let entry = entry.trim().to_lowercase();
        let mut rest = entry.as_str();
        let mut scheme = None;
        if let Some((front, back)) = rest.split_once("://") {
            scheme = (front != "all").then(|| front.to_owned());
            rest = back.trim_end_matches('/');
        }
        let mut port = None;
        // The colons of a bare IPv6 address start no port.
        if let Some((front, back)) = rest.rsplit_once(':')
            && (front.ends_with(']') || !front.contains(':'))
        {
            port = Some(back.parse().ok()?);
            rest = front;
        }
        Some(Self {
            scheme,
            hosts: Hosts::parse(rest)?,
            port,
        })
    }

    pub fn covers(&self, url: &Url) -> bool {
        let has_scheme = self
            .scheme
            .as_ref()
            .is_none_or(|scheme| scheme == url.scheme());
        let has_port = self.port.is_none() || self.port == url.port_or_known_default();
        has_scheme && has_port && url.host().is_some_and(|host| self.hosts.contain(host))
    }
}

impl Hosts {
    fn parse(text: &str) -> Option<Self> {
        if text == "*" {
            return Some(Self::All);
        }
        if let Some((address, prefix_len)) = text.split_once('/') {
            return Some(Self::Network {
                address: parse_address(address)?,
                prefix_len: prefix_len.parse().ok()?,
            });
        }
        if let Some(address) = parse_address(text) {
            return Some(Self::Network {
                address,
                prefix_len: WHOLE_ADDRESS,
            });
        }
        match text.trim_start_matches('*').strip_prefix('.') {
            Some(domain) => Some(Self::Below(domain.to_owned())),
            None if text.is_empty() => None,
            None => Some(Self::Domain(text.to_owned())),
        }
    }

    fn contain(&self, host: Host<&str>) -> bool {
        match (self, host) {
            (Self::All, _) => true,
            (Self::Domain(domain), Host::Domain(name)) => name == domain || is_below(name, domain),
            (Self::Below(domain), Host::Domain(name)) => is_below(name, domain),
            (
                &Self::Network {
                    address,
                    prefix_len,
                },
                host,
            ) => shared_bits(address, host).is_some_and(|bits| bits >= prefix_len),
            _ => false,
        }
    }
}

fn parse_address(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok()
}

fn is_below(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain)
        .is_some_and(|front| front.ends_with('.'))
}

/// How many leading bits two addresses of one family share: [`WHOLE_ADDRESS`] if they are equal.
fn shared_bits(address: IpAddr, host: Host<&str>) -> Option<u32> {
    match (address, host) {
        (IpAddr::V4(ours), Host::Ipv4(theirs)) if ours == theirs => Some(WHOLE_ADDRESS),
        (IpAddr::V4(ours), Host::Ipv4(theirs)) => {
            Some((ours.to_bits() ^ theirs.to_bits()).leading_zeros())
        }
        (IpAddr::V6(ours), Host::Ipv6(theirs)) => {
            Some((ours.to_bits() ^ theirs.to_bits()).leading_zeros())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(entry: &str, host: &str) -> bool {
        let url = Url::parse(&format!("https://{host}/")).unwrap();
        Bypass::parse(entry).is_some_and(|bypass| bypass.covers(&url))
    }

    #[test]
    fn an_entry_covers_its_hosts_and_no_others() {
        for [entry, covered, other] in [
            [" Hub.test ", "hub.test", "myhub.test"],
            ["hub.test", "cdn.hub.test", "hub.test.other"],
            [".hub.test", "cdn.hub.test", "hub.test"],
            ["*.hub.test", "cdn.hub.test", "hub.test"],
            ["hub.test:8443", "hub.test:8443", "hub.test"],
            ["https://hub.test", "hub.test", "other.test"],
            ["127.0.0.2", "127.0.0.2", "127.0.0.3"],
            ["127.0.0.0/16", "127.0.255.1", "127.1.0.1"],
            ["::1", "[::1]", "[::2]"],
            ["[::1]", "[::1]", "127.0.0.1"],
            ["[::1]:8443", "[::1]:8443", "[::1]"],
            ["2001:db8::/32", "[2001:db8::5]", "[2001:db9::5]"],
        ] {
            assert!(covers(entry, covered), "{entry} {covered}");
            assert!(!covers(entry, other), "{entry} {other}");
        }
    }

    #[test]
    fn a_star_covers_every_host() {
        assert!(covers("*", "hub.test"));
    }

    #[test]
    fn an_entry_for_nothing_or_for_another_scheme_covers_nothing() {
        for entry in ["", "hub.test/8", "hub.test:x", "http://hub.test"] {
            assert!(!covers(entry, "hub.test"), "{entry}");
        }
    }
}
