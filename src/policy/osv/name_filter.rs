//! A Bloom filter of the names that records have, so that going through every cached package needs few queries.
//!
//! It is stored, and changed in the same transaction as the records, so it never lacks a name.

use crate::database::Sql;
use crate::problem::Result;
use rusqlite::Connection;

/// With 250,000 names, about one other in a thousand passes. Changing this or `places` needs a migration that empties
/// the table.
const BYTES: usize = 1 << 20;

pub(super) const MIGRATION: &str = "CREATE TABLE name_filter (id INTEGER PRIMARY KEY, bits BLOB NOT NULL)";

/// The default is that of an empty list.
#[derive(Default)]
pub struct NameFilter(Vec<u8>);

impl NameFilter {
    pub(super) fn load(sql: &Connection) -> Result<Self> {
        if let Some(bits) = sql.value::<Vec<u8>>("SELECT bits FROM name_filter", [])?.filter(|bits| bits.len() == BYTES)
        {
            return Ok(Self(bits));
        }
        let mut filter = Self(vec![0; BYTES]);
        sql.rows("SELECT name FROM packages", [], |row| {
            Ok(row.get_ref(0)?.as_bytes().map(|name| filter.add(name))?)
        })?;
        Ok(filter)
    }

    pub(super) fn save(&self, sql: &Connection) -> Result<()> {
        sql.run("INSERT OR REPLACE INTO name_filter VALUES (1, ?)", [&self.0]).map(drop)
    }

    pub(super) fn add(&mut self, name: &[u8]) {
        for (byte, bit) in places(name) {
            self.0[byte] |= bit;
        }
    }

    /// `name` need not be folded.
    pub fn may_have(&self, name: &[u8]) -> bool {
        let is_set = |(byte, bit): (usize, u8)| self.0.get(byte).is_some_and(|bits| bits & bit != 0);
        places(name).into_iter().all(is_set) || !name.is_ascii()
    }
}

/// From FNV-1a, which unlike the standard hasher is the same in every build. It leaves out what folding may change:
/// letter case and punctuation.
fn places(name: &[u8]) -> [(usize, u8); 3] {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for byte in name {
        if let letter @ (b'a'..=b'z' | b'0'..=b'9') = byte | 0x20 {
            hash = (hash ^ u64::from(letter)).wrapping_mul(0x100_0000_01b3);
        }
    }
    let place = |bits: u64| ((bits >> 3) as usize % BYTES, 1 << (bits & 7));
    [place(hash), place(hash >> 20), place(hash >> 41)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ecosystems, policy::fold};

    #[test]
    fn every_spelling_of_a_listed_name_passes_and_few_others_do() {
        let mut filter = NameFilter(vec![0; BYTES]);
        (0..250_000).for_each(|number| filter.add(format!("listed-{number}").as_bytes()));
        let passed = (0..100_000).filter(|number| filter.may_have(format!("other-{number}").as_bytes())).count();
        assert!(passed < 300, "{passed}");

        for ecosystem in ecosystems::ALL.iter().filter(|ecosystem| ecosystem.about().osv.is_some()) {
            for name in ["Tea_Pot", "tea.-pot2", "a.example/!tea", "@Tea/Urn", "\u{212a}ettle"] {
                let mut filter = NameFilter(vec![0; BYTES]);
                filter.add(fold(*ecosystem, name).as_bytes());
                assert!(filter.may_have(name.as_bytes()), "{name}");
            }
        }
    }
}
