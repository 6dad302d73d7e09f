//! Name resolution that keeps an upstream's links and redirects away from private addresses.

use crate::config::{Network, UpstreamConfig};
use crate::sync::Lock;
use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::NextTimeout;
use url::{Host, Url};

/// ureq resolves a name for every request, even on an open connection.
const REMEMBERED_FOR: Duration = Duration::from_secs(30);
const REMEMBERED_NAMES: usize = 64;

#[derive(Clone)]
pub(super) struct Guard {
    /// The upstream's own `host:port`, and its `allowed_hosts`: names with or without a port, or networks.
    allowed: Vec<String>,
    remembered: Arc<Lock<HashMap<String, Resolution>>>,
}

type Resolution = (Instant, Vec<SocketAddr>);

impl Guard {
    pub fn new(config: &UpstreamConfig) -> Self {
        let own = format!(
            "{}:{}",
            config.url.host_str().unwrap_or_default(),
            config.url.port_or_known_default().unwrap_or(0)
        );
        Self { allowed: [vec![own], config.allowed_hosts.clone()].concat(), remembered: Arc::default() }
    }

    /// Checks what the URL itself shows. Behind an outbound proxy, which resolves the names, that is all there is.
    pub fn check_literal(&self, url: &Url) -> Result<(), String> {
        let address = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            Some(Host::Domain(name)) if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") => {
                IpAddr::from([127, 0, 0, 1])
            }
            _ => return Ok(()),
        };
        let address = SocketAddr::new(address, url.port_or_known_default().unwrap_or(0));
        self.check(url.host_str().unwrap_or_default(), address)
    }

    fn check(&self, host: &str, address: SocketAddr) -> Result<(), String> {
        let with_port = format!("{host}:{}", address.port());
        let covers = |entry: &String| {
            entry.eq_ignore_ascii_case(host)
                || entry.eq_ignore_ascii_case(&with_port)
                || Network::try_from(entry.clone()).is_ok_and(|network| network.contains(address.ip()))
        };
        if is_private(address.ip()) && !self.allowed.iter().any(covers) {
            return Err(format!(
                "it points to {with_port}, a private address; if that is right, add it to `allowed_hosts`"
            ));
        }
        Ok(())
    }
}

impl Resolver for Guard {
    fn resolve(
        &self,
        uri: &ureq::http::Uri,
        config: &ureq::config::Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        let host = uri.host().unwrap_or_default();
        let name = format!("{:?} {host} {:?}", uri.scheme_str(), uri.port_u16());
        let known = self.remembered.lock().get(&name).filter(|(since, _)| since.elapsed() < REMEMBERED_FOR).cloned();
        let (since, addresses) = match known {
            Some(known) => known,
            None => (Instant::now(), DefaultResolver::default().resolve(uri, config, timeout)?.to_vec()),
        };
        let mut resolved = self.empty();
        for address in &addresses {
            self.check(host, *address).map_err(std::io::Error::other)?;
            resolved.push(*address);
        }
        let mut remembered = self.remembered.lock();
        if remembered.len() >= REMEMBERED_NAMES {
            remembered.clear();
        }
        remembered.insert(name, (since, addresses));
        Ok(resolved)
    }
}

impl std::fmt::Debug for Guard {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Guard")
    }
}

fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [first, second, ..] = v4.octets();
            let is_shared = first == 100 && second & 0xc0 == 64;
            first == 0 || first >= 224 || is_shared || v4.is_private() || v4.is_loopback() || v4.is_link_local()
        }
        IpAddr::V6(v6) => {
            v6.is_loopback()
                || v6.is_unspecified()
                || v6.is_unique_local()
                || v6.is_unicast_link_local()
                || v6.is_multicast()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_need_to_be_allowed() {
        let mut config = UpstreamConfig::new("npm", "", "http://127.0.0.1:81").unwrap();
        config.allowed_hosts = vec!["192.168.1.0/24".into(), "LOCALHOST:82".into()];
        let allows =
            |host: &str| Guard::new(&config).check_literal(&format!("http://{host}/").parse().unwrap()).is_ok();
        for host in ["127.0.0.1:81", "localhost:82", "192.168.1.9", "203.0.113.7", "upstream.example"] {
            assert!(allows(host), "{host}");
        }
        for host in [
            "127.0.0.1:82",
            "localhost",
            "0x7f.1",
            "[::1]",
            "[::ffff:10.0.0.1]",
            "169.254.0.9",
            "100.64.0.1",
            "0.0.0.0",
        ] {
            assert!(!allows(host), "{host}");
        }
    }
}
