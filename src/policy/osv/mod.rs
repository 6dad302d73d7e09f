//! OSV's records: `MAL-` ones, which block, and ordinary advisories, which are only shown.

mod archive;
mod feed;
mod list;
mod name_filter;
mod record;

pub use feed::Source;
pub use list::{Feed, List, Merged};
pub use record::{Advisory, Record, is_id};
