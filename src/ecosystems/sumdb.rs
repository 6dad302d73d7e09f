//! A Go checksum database: a signed Merkle tree, cut into tiles, that the client verifies. Every byte is relayed.
//!
//! - `supported` is answered here. A database has no such path, and after a 404 go contacts the database directly.
//! - A lookup ends in the tree's head at that moment, so it is revalidated and not immutable.

use super::*;
use crate::problem::IfFound;

/// Each tile holds 2^8 hashes.
const HEIGHT: u32 = 8;
const FULL: u64 = 1 << HEIGHT;
const HASH_BYTES: u64 = 32;
const TREE_HEAD: &str = "go.sum database tree";

pub(super) fn describe(path: &str) -> Option<Route> {
    Some(match path.split('/').collect::<Vec<_>>()[..] {
        ["supported"] => Route::Local(Reply::empty(200)),
        ["latest"] => Resource::index(path).into(),
        ["lookup", .., last] if last.contains('@') => Resource::index(path).in_both_spellings().into(),
        ["tile", _, _, _, ..] => Resource::immutable(path).into(),
        _ => return None,
    })
}

pub(super) fn check(resource: &Resource, document: &Document) -> Result<()> {
    let is_sound = match resource.class {
        Class::Index => tree_size(&document.small_text()?).is_some(),
        _ => resource.key.contains("/data/") || document.body.length().is_some_and(|size| size % HASH_BYTES == 0),
    };
    is_sound.then_some(()).ok_or(Problem::malformed("not a part of a checksum database"))
}

/// The lookup of `module@version` (escaped), and the tiles that prove it. Empty for a module that is not recorded.
pub(super) fn keys_for(release: &str, sources: &dyn Sources) -> Result<Vec<String>> {
    let lookup = Resource::index(format!("lookup/{release}")).in_both_spellings();
    let Some(document) = sources.read(&lookup).if_found()? else { return Ok(Vec::new()) };
    let text = document.small_text()?;
    let place = text.lines().next().and_then(|line| line.parse().ok()).zip(tree_size(&text));
    let (record, size) = place.ok_or(Problem::malformed("not a checksum database's record"))?;
    let tiles: Vec<_> = tiles(record, size).into_iter().map(Resource::immutable).collect();
    sources.prefetch(tiles.clone());
    let mut keys = vec![lookup.key];
    for tile in tiles {
        // A full tile may not exist yet, and a partial one no longer.
        keys.extend(sources.read(&tile).if_found()?.map(|_| tile.key));
    }
    Ok(keys)
}

fn tree_size(text: &str) -> Option<u64> {
    text.lines().skip_while(|line| *line != TREE_HEAD).nth(1)?.parse().ok().filter(|size| *size > 0)
}

/// The tiles above a record and above the tree's last leaf. Each partial one is named in full too, since a client that
/// has seen a larger tree, in another module's lookup, checks this one against that.
fn tiles(record: u64, size: u64) -> Vec<String> {
    let mut keys = Vec::new();
    for level in (0..u64::BITS / HEIGHT).take_while(|level| size >> (level * HEIGHT) > 0) {
        let mut numbers = [record, size - 1].map(|leaf| leaf >> (level * HEIGHT) >> HEIGHT).to_vec();
        numbers.dedup();
        for number in numbers {
            let key = format!("tile/{HEIGHT}/{level}/{}", tile_path(number));
            let width = (size >> (level * HEIGHT)).saturating_sub(number * FULL);
            keys.extend((1..FULL).contains(&width).then(|| format!("{key}.p/{width}")));
            keys.push(key);
        }
    }
    keys
}

/// 1234067 is `x001/x234/067`.
fn tile_path(mut number: u64) -> String {
    let mut path = format!("{:03}", number % 1000);
    while number >= 1000 {
        number /= 1000;
        path = format!("x{:03}/{path}", number % 1000);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_needs_the_tiles_above_the_record_and_on_the_edge() {
        assert_eq!(tile_path(1_234_067), "x001/x234/067");
        let expected =
            ["0/001", "0/x001/171.p/224", "0/x001/171", "1/000", "1/004.p/147", "1/004", "2/000.p/4", "2/000"];
        assert_eq!(tiles(300, 300_000), expected.map(|tile| format!("tile/8/{tile}")));
    }

    #[test]
    fn any_tree_has_few_tiles() {
        let mut random = crate::fuzz::Rng::new();
        for _ in 0..crate::fuzz::rounds(500) {
            let size = (random.next_u64() >> random.below(64)).max(1);
            assert!((1..=32).contains(&tiles(random.next_u64(), size).len()));
        }
    }
}
