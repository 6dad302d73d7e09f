//! Who is calling, and by what address they know this server. Forwarded headers count only from a trusted proxy.

use crate::config::{self, BaseUrl};
use crate::http::Request;
use crate::problem::{Problem, Result};
use std::net::IpAddr;

pub struct Origin {
    pub url: BaseUrl,
    pub address: IpAddr,
}

impl Origin {
    pub fn of(request: &Request, settings: &config::Server) -> Result<Self> {
        let is_trusted = |address: IpAddr| settings.trusted_proxies.iter().any(|network| network.contains(address));
        let peer = request.client_address();
        let forwarded = |name| if is_trusted(peer) { request.header(name) } else { None };

        // Each proxy appends whom it heard from, so the nearest stranger is the client.
        let hops = forwarded("X-Forwarded-For").into_iter().flat_map(|list| list.rsplit(','));
        let address = hops.map_while(|hop| hop.trim().parse().ok()).find(|hop| !is_trusted(*hop)).unwrap_or(peer);
        if let Some(url) = &settings.external_url {
            return Ok(Self { url: url.clone(), address });
        }

        let first = |name| forwarded(name).and_then(|list| list.split(',').next()).map(str::trim);
        let is_secure = first("X-Forwarded-Proto").map_or(request.secure_client.is_some(), |scheme| scheme == "https");
        let scheme = if is_secure { "https://" } else { "http://" };
        let prefix = first("X-Forwarded-Prefix").filter(|prefix| prefix.starts_with('/')).unwrap_or_default();
        let own;
        let host = match first("X-Forwarded-Host").or(request.header("Host")) {
            Some(host) => host,
            None => {
                own = format!("localhost:{}", settings.port);
                &own
            }
        };
        let url = BaseUrl::try_from([scheme, host, prefix].concat()).ok().filter(|_| !host.contains('/'));
        Ok(Self { url: url.ok_or_else(|| Problem::bad_request("the Host header is not a host and port"))?, address })
    }
}
