//! Whether a stored entry may be served without asking the upstream: a function of the entry, the request and the time.
//!
//! A client's own `Cache-Control` plays no part. pip and apt send `max-age=0` with every index request.

use crate::clock::{MINUTE, NEVER, Time};
use crate::ecosystems::Resource;
use crate::store::{Class, Entry};

const ABSENCE_TTL: i64 = MINUTE;

#[derive(Debug, PartialEq)]
pub enum Freshness {
    Until(Time),
    /// To be revalidated, but better than nothing.
    Expired,
    /// Not what the index now promises, so never to be served.
    Superseded,
}

pub fn freshness(entry: &Entry, resource: &Resource, index_ttl: i64, now: Time) -> Freshness {
    let is_vouched_for = resource.checksum.is_some() && entry.blob.is_some();
    let matches = resource.checksum == entry.checksum || resource.checksum == entry.blob.map(|blob| blob.digest.into());
    let ttl = match (entry.blob, resource.class) {
        (None, _) => ABSENCE_TTL.min(index_ttl),
        (Some(_), Class::Immutable) => return Freshness::Until(NEVER),
        (Some(blob), _) if resource.size.is_some_and(|size| size != blob.size) => return Freshness::Superseded,
        _ if is_vouched_for => return if matches { Freshness::Until(NEVER) } else { Freshness::Superseded },
        _ => index_ttl,
    };
    // A time in the future means that the clock was set back, and says nothing of the copy's age.
    if (entry.checked_at..entry.checked_at + ttl).contains(&now) {
        Freshness::Until(entry.checked_at + ttl)
    } else {
        Freshness::Expired
    }
}
