//! The kinds of value that settings have, each checked as it is read.

use crate::clock;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::net::IpAddr;

/// Seconds, written as `5m` or `72h`.
#[derive(Clone, Copy, Default, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span(pub i64);

impl TryFrom<String> for Span {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        clock::parse_span(&text).map(Self).ok_or("must be a length of time, such as \"30s\", \"5m\", \"72h\" or \"7d\"")
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        clock::span(span.0)
    }
}

/// Text that prints and serialises as stars.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("***")
    }
}

impl Serialize for Secret {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("***")
    }
}

/// This server's address as clients write it, with no slash at its end.
///
/// It holds only characters that mean nothing to a shell, JSON, XML or YAML, so documents and snippets can take it as is.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(String);

impl BaseUrl {
    const MAX_LENGTH: usize = 400;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(mut text: String) -> Result<Self, Self::Error> {
        text.truncate(text.trim_end_matches('/').len());
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:[]/".contains(&byte);
        match text.strip_prefix("http://").or(text.strip_prefix("https://")) {
            Some(rest)
                if !rest.starts_with(['/', ':']) && rest.len() <= Self::MAX_LENGTH && rest.bytes().all(is_plain) =>
            {
                Ok(Self(text))
            }
            _ => Err("must be an http:// or https:// address with no user, query or special character"),
        }
    }
}

/// An address, or a range such as `10.0.0.0/8`.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Network {
    address: IpAddr,
    prefix: u32,
}

impl Network {
    pub fn contains(&self, other: IpAddr) -> bool {
        let shared_bits = match (self.address, other.to_canonical()) {
            (IpAddr::V4(own), IpAddr::V4(other)) => (own.to_bits() ^ other.to_bits()).leading_zeros(),
            (IpAddr::V6(own), IpAddr::V6(other)) => (own.to_bits() ^ other.to_bits()).leading_zeros(),
            _ => return false,
        };
        shared_bits >= self.prefix
    }
}

impl TryFrom<String> for Network {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = || {
            let (address, prefix) =
                text.split_once('/').map_or((&*text, None), |(address, bits)| (address, Some(bits)));
            let address: IpAddr = address.trim().parse().ok()?;
            let width = if address.is_ipv4() { 32 } else { 128 };
            let prefix = prefix.map_or(Some(width), |bits| bits.trim().parse().ok())?;
            (prefix <= width).then_some(Self { address, prefix })
        };
        parse().ok_or("must be an IP address, or a range such as \"127.0.0.0/8\"")
    }
}

impl From<Network> for String {
    fn from(network: Network) -> Self {
        format!("{}/{}", network.address, network.prefix)
    }
}
