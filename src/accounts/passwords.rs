//! What a password must be, and its slow hash.

use crate::digest::{hex, random, unhex};
use crate::problem::{Problem, Result};
use crate::sync::Lock;
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA256};
use std::num::NonZeroU32;

/// OWASP's figure for this hash. Each stored hash names its own count, and scenarios log in hundreds of times.
const ROUNDS: NonZeroU32 = NonZeroU32::new(if cfg!(debug_assertions) { 2_000 } else { 600_000 }).unwrap();
const SCHEME: &str = "pbkdf2-sha256";
const MAX_BYTES: usize = 72;

/// Hashes take turns, so that logins use one core at most and downloads keep the rest.
static HASHING: Lock<()> = Lock::new(());

pub(super) fn check(username: &str, password: &str) -> Result<()> {
    let classes: [fn(char) -> bool; 4] =
        [char::is_lowercase, char::is_uppercase, char::is_numeric, |c| !c.is_alphanumeric()];
    let variety = classes.into_iter().filter(|class| password.chars().any(class)).count();
    let rule = if password.chars().count() < if variety >= 3 { 12 } else { 20 } {
        "needs 20 characters, or 12 that mix three of lower case, upper case, digits and symbols"
    } else if password.len() > MAX_BYTES {
        "may be 72 bytes at most"
    } else if password.to_lowercase().contains(&username.to_lowercase()) {
        "must not contain the username"
    } else {
        return Ok(());
    };
    Err(Problem::bad_request(format_args!("the password {rule}")))
}

pub(super) fn hash(password: &str) -> String {
    let (salt, mut hash) = (random::<16>(), [0; 32]);
    let _turn = HASHING.lock();
    pbkdf2::derive(PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut hash);
    format!("{SCHEME}${ROUNDS}${}${}", hex(&salt), hex(&hash))
}

/// With nothing stored it takes just as long, so that the time does not tell which usernames exist.
pub(super) fn matches(stored: Option<&str>, password: &str) -> bool {
    let parse = |stored: &str| {
        let [SCHEME, rounds, salt, hash] = stored.split('$').collect::<Vec<_>>()[..] else { return None };
        Some((rounds.parse().ok()?, unhex(salt)?, unhex(hash)?))
    };
    let (rounds, salt, hash) = stored.and_then(parse).unwrap_or((ROUNDS, vec![0; 16], vec![0; 32]));
    let _turn = HASHING.lock();
    pbkdf2::verify(PBKDF2_HMAC_SHA256, rounds, &salt, password.as_bytes(), &hash).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_long_or_varied_and_not_the_name() {
        for (password, is_accepted) in [
            ("Twelve-chars", true),
            ("Eleven-char", false),
            ("only lower case", false),
            ("twenty plain letters", true),
            ("I-am-ROBIN-12345", false),
            (&"é".repeat(36), true),
            (&"é".repeat(37), false),
        ] {
            assert_eq!(check("robin", password).is_ok(), is_accepted, "{password}");
        }
    }

    #[test]
    fn a_hash_is_salted_and_matches_only_its_password() {
        let stored = hash("one");
        assert_ne!(stored, hash("one"));
        assert!(matches(Some(&stored), "one"));
        assert!(!matches(Some(&stored), "two") && !matches(None, "one") && !matches(Some("$$$"), "one"));
    }
}
