//! ureq agents with our timeouts, trusted certificates and outbound proxy, each made when it is first needed.

use super::guard::Guard;
use crate::config::{Secret, UpstreamConfig};
use crate::sorting::Arrange;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::transport::DefaultConnector;
use ureq::{Agent, Proxy};
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_CONNECTIONS: usize = 32;

pub(super) struct Agents {
    proxy: Option<Secret>,
    pub is_direct: bool,
    /// Replaces every timeout.
    pub patience: Option<Duration>,
    guard: Guard,
    /// By whether the URL is HTTPS, then whether a proxy is used.
    made: [[OnceLock<Agent>; 2]; 2],
}

impl Agents {
    pub fn new(config: &UpstreamConfig) -> Self {
        Self {
            proxy: config.proxy.clone(),
            is_direct: false,
            patience: None,
            guard: Guard::new(config),
            made: Default::default(),
        }
    }

    pub fn choose(&self, url: &Url) -> Result<&Agent, String> {
        let is_secure = match url.scheme() {
            "https" => true,
            "http" => false,
            _ => return Err("it points to something that is not HTTP".into()),
        };
        self.guard.check_literal(url)?;
        let proxy = self.proxy.as_ref().map(|proxy| proxy.expose().to_owned()).or_else(|| proxy_from_environment(url));
        let proxy = proxy
            .filter(|_| !self.is_direct)
            .map(|address| Proxy::new(&address))
            .transpose()
            .map_err(|_| "the outbound proxy's URL cannot be read")?;
        Ok(self.made[usize::from(is_secure)][usize::from(proxy.is_some())].get_or_init(|| self.make(is_secure, proxy)))
    }

    fn make(&self, is_secure: bool, proxy: Option<Proxy>) -> Agent {
        let is_proxied = proxy.is_some();
        let mut builder = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(proxy)
            .user_agent(concat!("depsilo/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(self.patience.or(Some(CONNECT_TIMEOUT * 2)))
            .timeout_connect(self.patience.or(Some(CONNECT_TIMEOUT)))
            .timeout_per_read(self.patience.or(Some(SILENCE_TIMEOUT)))
            .timeout_per_write(self.patience.or(Some(SILENCE_TIMEOUT)))
            .input_buffer_size(64 * 1024)
            .output_buffer_size(16 * 1024)
            .max_idle_connections(IDLE_CONNECTIONS * 2)
            .max_idle_connections_per_host(IDLE_CONNECTIONS);
        if is_secure || is_proxied {
            builder = builder.tls_config(
                TlsConfig::builder()
                    .unversioned_rustls_crypto_provider(crypto_provider())
                    .root_certs(ROOTS.clone())
                    .build(),
            );
        }
        if is_proxied {
            builder.build().new_agent()
        } else {
            Agent::with_parts(builder.build(), DefaultConnector::default(), self.guard.clone())
        }
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange; the alternative would break the size budget")]
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// ureq's own reading of the variables takes no notice of the scheme.
fn proxy_from_environment(url: &Url) -> Option<String> {
    let names = [format!("{}_proxy", url.scheme()), "all_proxy".into()];
    let spellings = names.into_iter().flat_map(|name| [name.to_uppercase(), name]);
    let address = spellings.filter_map(|name| std::env::var(name).ok()).find(|address| !address.is_empty())?;
    let uri = url.as_str().parse().ok()?;
    (!Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(&uri))).then_some(address)
}

/// The system's certificates and those of `SSL_CERT_FILE`; the bundled roots on a box with none.
static ROOTS: LazyLock<RootCerts> = LazyLock::new(|| {
    let mut found = rustls_native_certs::load_native_certs().certs;
    if std::env::var_os("SSL_CERT_FILE").is_some() {
        // The variable would otherwise replace the system's certificates, and with them every public upstream.
        found.extend(rustls_native_certs::load_certs_from_paths(None, Some("/etc/ssl/certs".as_ref())).certs);
        found.arrange_by(|a, b| a.cmp(b));
        found.dedup();
    }
    let certificates: Vec<_> = found.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    if certificates.is_empty() { RootCerts::WebPki } else { RootCerts::Specific(certificates.into()) }
});
