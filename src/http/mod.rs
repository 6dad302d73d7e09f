//! HTTP/1.1 on tiny_http, with the limits and framing that it leaves to its user. Knows nothing of the product.
//!
//! One front thread takes every parsed request. It answers those that need no waiting itself and gives the rest to a
//! pool, so that slow clients and upstreams never hold up hits.

mod certificate;
mod conditional;
mod connections;
mod headers;
mod listener;
mod path;
mod reply;
mod request;
mod sending;
mod tls;
mod watch;

pub use certificate::Certificate;
pub use headers::Headers;
pub use listener::Listener;
pub use path::{CleanPath, encode_path, encode_segment};
pub use reply::{Body, Delivery, Growing, Reply};
pub use request::{Request, RequestId};
pub use sending::SMALL_BODY;
pub use tls::Https;

pub trait Handler: Send + Sync + 'static {
    /// The reply to a GET or HEAD, if it can be given without waiting for anything. Runs on the front thread.
    fn at_once(&self, request: &Request) -> Option<Reply>;

    /// The reply to any request. Runs on a thread of its own.
    fn answer(&self, request: &mut Request) -> Reply;
}
